package zonecfg

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/zones"
)

// An alias is a property that stands for an rctl with one value of the usual form.

const (
	// globalAliases is in the order that info prints.
	globalAliases = "max-lwps max-processes max-shm-memory max-shm-ids max-msg-ids max-sem-ids cpu-shares zfs-io-priority"
	mebibyte      = 1 << 20
)

func isCap(resourceType string) bool { return strings.HasPrefix(resourceType, "capped-") }

func rctlOf(alias string) (name, action string) {
	name = map[string]string{"ncpus": "cpu-cap", "physical": "max-physical-memory", "swap": "max-swap", "locked": "max-locked-memory"}[alias]
	if alias == "cpu-shares" || alias == "zfs-io-priority" {
		return "zone." + alias, "none"
	}
	return "zone." + cmp.Or(name, alias), "deny"
}

// isMcap is true of the one cap that illumos-gate does not keep as an rctl.
func (s *session) isMcap(alias string) bool { return alias == "physical" && !s.omniOS }

// alias returns an alias's limit, if it is set.
func (s *session) alias(alias string) (limit uint64, set bool) {
	text := strings.Join(s.config.Values("capped-memory", "physical"), "")
	if !s.isMcap(alias) {
		name, action := rctlOf(alias)
		rctl, _ := s.config.Named("rctl", name)
		if len(rctl.Values) != 1 || rctl.Values[0].Priv != "privileged" || rctl.Values[0].Action != action {
			return 0, false
		}
		text = rctl.Values[0].Limit
	}
	limit, err := strconv.ParseUint(text, 10, 64)
	return limit, err == nil
}

// dropAlias reports whether there was one to drop.
func (s *session) dropAlias(alias string) bool {
	if _, set := s.alias(alias); !set {
		return false
	}
	name, _ := rctlOf(alias)
	s.config.Resources = slices.DeleteFunc(s.config.Resources, func(r zones.Resource) bool {
		if s.isMcap(alias) {
			return r.Type == "capped-memory"
		}
		return r.Type == "rctl" && r.Props["name"] == name
	})
	s.dirty = true
	return true
}

func (s *session) clearAlias(alias string) error {
	if !s.dropAlias(alias) {
		return failf("clear %s: No such property type", alias)
	}
	return nil
}

func (s *session) setAlias(alias string, limit uint64) error {
	name, action := rctlOf(alias)
	text := strconv.FormatUint(limit, 10)
	s.dropAlias(alias)
	resource := zones.Resource{Type: "rctl", Props: map[string]string{"name": name}, Values: []zones.RctlValue{{Priv: "privileged", Limit: text, Action: action}}}
	if s.isMcap(alias) {
		resource = zones.Resource{Type: "capped-memory", Props: map[string]string{"physical": text}}
	} else if _, other := s.config.Named("rctl", name); other {
		return failf("%s: An incompatible rctl already exists for this property", alias)
	}
	s.config.Resources, s.dirty = append(s.config.Resources, resource), true
	return nil
}

func (s *session) setGlobalAlias(alias, text string) error {
	if alias == "max-shm-memory" {
		return s.setCap(alias, text)
	}
	limit, err := strconv.ParseUint(text, 10, 64)
	if err != nil || limit < 100 && among("max-lwps max-processes", alias) {
		return outOfRange(alias)
	}
	return s.setAlias(alias, limit)
}

func (s *session) setCap(alias, text string) error {
	if alias == "ncpus" {
		if limit := s.cpuCap(text); limit > 0 {
			return s.setAlias(alias, limit)
		}
		return outOfRange(alias)
	}
	size, ok := ParseSize(text)
	switch {
	case !ok:
		return failf("A non-negative number with a required scale suffix (K, M, G or T) was expected here.")
	case s.isMcap(alias) && size < mebibyte:
		return failf("physical value is too small.  It must be at least 1M.")
	case alias == "swap" && size < 50*mebibyte:
		return failf("swap value is too small.  It must be at least 50M.")
	}
	return s.setAlias(alias, size)
}

// capView is capped-cpu or capped-memory, with values as info prints them.
func (s *session) capView(resourceType string) zones.Resource {
	view := zones.Resource{Type: resourceType, Props: map[string]string{}}
	for alias := range strings.FieldsSeq(s.kindOf(resourceType).props) {
		if limit, set := s.alias(alias); set && alias == "ncpus" {
			view.Props[alias] = fmt.Sprintf("%.2f", float64(limit)/100)
		} else if set {
			view.Props[alias] = roundedSize(limit)
		}
	}
	return view
}

func (s *session) checkMemory() error {
	if !s.has("capped-memory") {
		return failf("No property was specified.  One of physical, swap or locked is required.")
	}
	physical, capped := s.alias("physical")
	if locked, _ := s.alias("locked"); capped && locked > physical {
		return failf("The physical cap must be greater than or equal to the locked cap.")
	}
	return nil
}

// ParseSize reads a number of bytes, which may have a fraction and then K, M, G or T.
func ParseSize(text string) (size uint64, ok bool) {
	number := strings.TrimRight(text, "kKmMgGtT")
	value, err := strconv.ParseFloat(number, 64)
	if len(text) > len(number) {
		value = math.Ldexp(value, 10*strings.Index(" KMGT", strings.ToUpper(text[len(number):])))
	}
	if err != nil || len(text) > len(number)+1 || !(value >= 0 && value < math.MaxUint64) {
		return 0, false
	}
	return uint64(value), true
}

// roundedSize prints a size in its largest unit, with a decimal only below ten.
func roundedSize(size uint64) string {
	if size < 1024 {
		return strconv.FormatUint(size, 10)
	}
	var finer uint64
	unit := -1
	for ; size >= 1024 && unit < 3; unit++ {
		finer, size = size, (size+512)>>10
	}
	if finer%1024 != 0 && finer>>10 < 10 {
		return fmt.Sprintf("%.1f%c", float64(finer)/1024, "KMGT"[unit])
	}
	return fmt.Sprintf("%d%c", size, "KMGT"[unit])
}

// cpuCap is ncpus in hundredths. illumos-gate truncates in single precision, and OmniOS rounds in double.
func (s *session) cpuCap(ncpus string) uint64 {
	cpus, err := strconv.ParseFloat(ncpus, 64)
	switch {
	case err != nil || !(cpus > 0 && cpus < 1e7):
		return 0
	case !s.omniOS:
		return uint64(float32(float32(cpus) * 100))
	case cpus*100 < 1:
		return 0
	}
	return uint64(math.Round(cpus * 100))
}
