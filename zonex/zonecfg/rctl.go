package zonecfg

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/internal/names"
)

// The resource controls that sledctl has fields for. CPUCap counts hundredths of a CPU.
const (
	CPUCap         = "zone.cpu-cap"
	CPUShares      = "zone.cpu-shares"
	PhysicalMemory = "zone.max-physical-memory"
	Swap           = "zone.max-swap"
	LockedMemory   = "zone.max-locked-memory"
	LWPs           = "zone.max-lwps"
	Processes      = "zone.max-processes"
)

const privileged = "privileged"

// alias is a property that zonecfg stores as an rctl with one value.
type alias struct {
	// in is the resource that has the property, or "" for a global one.
	in                     Type
	property, rctl, action string
	bytes                  bool
	least                  uint64
}

var aliases = []alias{
	{"", "max-lwps", LWPs, "deny", false, 100},
	{"", "max-processes", Processes, "deny", false, 100},
	{"", "max-shm-memory", "zone.max-shm-memory", "deny", true, 0},
	{"", "max-shm-ids", "zone.max-shm-ids", "deny", false, 0},
	{"", "max-msg-ids", "zone.max-msg-ids", "deny", false, 0},
	{"", "max-sem-ids", "zone.max-sem-ids", "deny", false, 0},
	{"", "cpu-shares", CPUShares, "none", false, 0},
	{"", "zfs-io-priority", "zone.zfs-io-priority", "none", false, 1},
	{cappedCPU, "ncpus", CPUCap, "deny", false, 1},
	{cappedMemory, "physical", PhysicalMemory, "deny", true, 1 << 20},
	{cappedMemory, "swap", Swap, "deny", true, 50 << 20},
	{cappedMemory, "locked", LockedMemory, "deny", true, 0},
}

func aliasNamed(in Type, property string) (alias, bool) {
	i := slices.IndexFunc(aliases, func(a alias) bool { return a.in == in && a.property == property })
	return aliases[max(i, 0)], i >= 0
}

func aliasFor(rctl string) alias {
	if i := slices.IndexFunc(aliases, func(a alias) bool { return a.rctl == rctl }); i >= 0 {
		return aliases[i]
	}
	return alias{rctl: rctl, action: "deny"}
}

// Cap returns the rctl that zonecfg makes of a limit.
func Cap(rctl string, limit uint64) Resource {
	r := Named(Rctl, rctl)
	r.Values = []RctlValue{{Priv: privileged, Limit: limit, Action: aliasFor(rctl).action}}
	return r
}

// Limit returns an rctl's limit, if the rctl is as Cap makes it.
func (c Config) Limit(rctl string) (uint64, bool) {
	r, _ := c.Find(Rctl, rctl)
	return r.limit()
}

func (r Resource) limit() (uint64, bool) {
	if len(r.Values) != 1 || r.Values[0].Priv != privileged || r.Values[0].Action != aliasFor(r.Name()).action {
		return 0, false
	}
	return r.Values[0].Limit, true
}

// Alias returns the global property that says the same as an rctl, if there is one.
func (r Resource) Alias() (property, value string, ok bool) {
	a := aliasFor(r.Name())
	limit, ok := r.limit()
	return a.property, a.format(limit), ok && a.in == "" && a.property != "" && limit >= a.least
}

func (a alias) parse(text string) (r Resource, err error) {
	var limit uint64
	switch {
	case a.bytes:
		if limit, err = names.ParseSize(text); err != nil {
			return r, fmt.Errorf("%s: %w", a.property, err)
		}
	case a.rctl == CPUCap:
		cpus, err := strconv.ParseFloat(text, 64)
		if inRange := cpus >= 0.01 && cpus*100 < math.MaxUint32; err != nil || !inRange {
			return r, fmt.Errorf("%s: %.40q is not a number of CPUs from 0.01 up", a.property, text)
		}
		limit = uint64(math.Round(cpus * 100))
	default:
		if limit, err = strconv.ParseUint(text, 10, 64); err != nil {
			return r, fmt.Errorf("%s: %.40q is not a whole number", a.property, text)
		}
	}
	if limit < a.least {
		return r, fmt.Errorf("%s: %s is too small; the least is %s", a.property, text, a.format(a.least))
	}
	return Cap(a.rctl, limit), nil
}

// format writes a limit so that parse reads it back exactly.
func (a alias) format(limit uint64) string {
	switch {
	case a.bytes:
		return names.FormatSize(limit, "KMGT")
	case a.rctl == CPUCap:
		return strconv.FormatFloat(float64(limit)/100, 'f', -1, 64)
	}
	return strconv.FormatUint(limit, 10)
}

func (t Type) capped() bool { return t == cappedCPU || t == cappedMemory }

// rctls returns what zonecfg stores for a capped-cpu or capped-memory.
func (r Resource) rctls() ([]Resource, error) {
	var made Config
	for _, property := range sortedKeys(r.Properties) {
		a, ok := aliasNamed(r.Type, property)
		if !ok {
			return nil, fmt.Errorf("it has no property %.40q", property)
		}
		rctl, err := a.parse(r.Properties[property])
		if err != nil {
			return nil, err
		}
		made.Resources = append(made.Resources, rctl)
	}
	locked, _ := made.Limit(LockedMemory)
	if physical, ok := made.Limit(PhysicalMemory); ok && locked > physical {
		return nil, fmt.Errorf("locked: %s is more than physical, %s", r.Properties["locked"], r.Properties["physical"])
	}
	if made.IsZero() {
		return nil, errEmpty
	}
	return made.Resources, nil
}

// capped is the inverse of rctls. The resource has no properties where c has no such caps.
func (c Config) capped(t Type) Resource {
	r := Resource{Type: t, Properties: map[string]string{}}
	for _, a := range aliases {
		if limit, ok := c.Limit(a.rctl); ok && a.in == t {
			r.Properties[a.property] = a.format(limit)
		}
	}
	return r
}

// asExported returns the size that illumos-gate's export prints for physical memory: a whole number of the largest
// unit, or tenths below ten of it.
func asExported(bytes uint64) uint64 {
	var shift uint
	var before uint64
	for ; bytes >= 1024 && shift < 40; shift += 10 {
		before, bytes = bytes, (bytes+512)>>10
	}
	if before%1024 != 0 && before>>10 < 10 {
		return uint64(math.RoundToEven(float64(before)*10/1024)) << shift / 10
	}
	return bytes << shift
}
