package zonecfg

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sledctl/sledctl/internal/names"
)

const (
	maxName      = 63
	maxAttrValue = 255
	maxBootArgs  = 255
)

var errEmpty = errors.New("it sets nothing")

// globals are the global properties that are not aliases, in the order in which they must be set.
var globals = []string{
	"zonename", "zonepath", "brand", "autoboot", "ip-type", "bootargs", "pool", "limitpriv", "scheduling-class", "hostid", "fs-allowed",
}

// Check applies zonecfg's own rules, and refuses text that a script cannot carry. Any global property may be absent.
// A name that it does not know passes, unless it is a slip from one that it does. Each of the joined errors starts
// with its setting's key.
func (c Config) Check() error {
	c = c.Normalize()
	var problems []error
	for _, name := range sortedKeys(c.Properties) {
		problems = append(problems, checkGlobal(name, c.Properties[name]))
	}
	for _, r := range c.Resources {
		problems = append(problems, r.check())
	}
	return errors.Join(append(problems, c.conflicts()...)...)
}

func checkGlobal(name, value string) error {
	if a, ok := aliasNamed("", name); ok {
		_, err := a.parse(value)
		return err
	}
	known := slices.Clone(globals)
	for _, a := range aliases {
		if a.in == "" {
			known = append(known, a.property)
		}
	}
	if Type(name).known() {
		return fmt.Errorf("%s: this is a resource, which has properties of its own", name)
	}
	return about(name, cmp.Or(checkName("property", name, known), names.CheckZonecfgValue(value), checkGlobalValue(name, value)))
}

func checkGlobalValue(name, value string) error {
	switch name {
	case "zonepath":
		if value == "/" {
			return errors.New("/ cannot be a zonepath")
		}
		return cmp.Or(checkAbsolute(value), names.CheckHookWord(value))
	case "brand":
		return names.CheckName("brand", value, maxName, "-_.")
	case "autoboot":
		return oneOf(value, "true", "false")
	case "ip-type":
		return oneOf(value, "exclusive", "shared")
	case "bootargs":
		return checkLength(value, maxBootArgs)
	case "pool":
		if strings.HasPrefix(value, "SUNW") {
			return errors.New("names that start with SUNW are reserved")
		}
	case "limitpriv":
		if privileges := strings.Split(value, ","); slices.Contains(privileges, "") || slices.Contains(privileges[1:], "default") {
			return fmt.Errorf("%q must be privileges joined by commas, with default only in first place", value)
		}
	case "hostid":
		if id, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(value), "0x"), 16, 32); err != nil || id == 1<<32-1 {
			return fmt.Errorf("%q is not a hexadecimal number below ffffffff", value)
		}
	case "fs-allowed":
		for fsType := range strings.SplitSeq(strings.TrimPrefix(value, "-,"), ",") {
			if err := names.CheckWord("filesystem type", fsType, maxName, ""); err != nil && value != "-" {
				return err
			}
		}
	}
	return nil
}

func (r Resource) check() error {
	return about(string(r.Key()), cmp.Or(r.checkText(), r.checkValues()))
}

// checkText covers all that goes into a script.
func (r Resource) checkText() error {
	var types []string
	for _, k := range kinds {
		types = append(types, string(k.Type))
	}
	problems := []error{checkName("resource", string(r.Type), types)}
	k := r.Type.kind()
	for _, name := range sortedKeys(r.Properties) {
		problems = append(problems, checkName("property", name, slices.Concat(k.required, k.optional)),
			about(name, names.CheckZonecfgValue(r.Properties[name])))
	}
	for _, option := range r.Options {
		problems = append(problems, about("options", names.CheckZonecfgValue(option)))
	}
	for _, value := range r.Values {
		problems = append(problems, about("priv", oneOf(value.Priv, privileged)), about("action", oneOf(value.Action, "deny", "none")))
	}
	for _, name := range sortedKeys(r.Attributes) {
		problems = append(problems, names.CheckWord("property", name, maxAttrValue, "-_.:/"))
		if value := r.Attributes[name]; value != "" {
			problems = append(problems, about("property "+name, names.CheckZonecfgValue(value)))
		}
	}
	return cmp.Or(problems...)
}

func (r Resource) checkValues() error {
	if r.Addition {
		return nil
	}
	if err := r.checkShape(); err != nil {
		return err
	}
	p := r.Properties
	switch r.Type {
	case FS:
		return cmp.Or(about("dir", checkAbsolute(p["dir"])), names.CheckName("filesystem type", p["type"], maxName, "-_."))
	case Net:
		return r.checkNet()
	case Dataset:
		return names.CheckDataset(p["name"])
	case Attr:
		return cmp.Or(names.CheckName("attr name", p["name"], maxAttrValue, "-."), checkAttrValue(p["type"], p["value"]))
	case Rctl:
		if !strings.HasPrefix(p["name"], "zone.") {
			return errors.New("the name must be a zone's rctl, such as zone.max-lwps")
		}
	case dedicatedCPU:
		return checkDedicated(p["ncpus"], cmp.Or(p["importance"], "1"))
	case cappedCPU, cappedMemory:
		_, err := r.rctls()
		return err
	default:
	}
	return nil
}

// checkShape checks that r has the parts that its type needs, and no others.
func (r Resource) checkShape() error {
	for _, name := range r.Type.kind().required {
		if r.Properties[name] == "" {
			return fmt.Errorf("%s is not set", name)
		}
	}
	switch {
	case !r.Type.known():
	case len(r.Properties) == 0:
		return errEmpty
	case r.Type == Rctl && len(r.Values) == 0:
		return errors.New("it has no value")
	case r.Type != Rctl && len(r.Values) > 0:
		return errors.New("only an rctl has a list of values")
	case r.Type != FS && len(r.Options) > 0:
		return errors.New("only an fs has options")
	case r.Type != Net && r.Type != Device && len(r.Attributes) > 0:
		return errors.New("only a net or a device takes added properties")
	}
	return nil
}

func (r Resource) checkNet() error {
	p := r.Properties
	switch {
	case p["address"] != "" && p["allowed-address"] != "":
		return errors.New("address is for a shared IP stack and allowed-address for an exclusive one; it has both")
	case p["defrouter"] != "" && r.Address() == "":
		return errors.New("defrouter needs an address beside it")
	}
	if ip, err := netip.ParseAddr(r.Address()); err == nil && ip.Is6() {
		return fmt.Errorf("an IPv6 address needs its prefix length, as in %s/64", ip)
	}
	problems := []error{names.CheckLink(p["physical"])}
	for _, name := range []string{"address", "allowed-address", "defrouter"} {
		problems = append(problems, about(name, checkHost(p[name])))
	}
	return cmp.Or(problems...)
}

// checkHost takes nothing, an address or a host name, with a prefix length or without.
func checkHost(text string) error {
	_, err := names.ParseAddress(text)
	host, _, _ := strings.Cut(text, "/")
	isName := strings.Trim(host, "0123456789.") != "" && names.CheckName("host", host, maxAttrValue, "-.") == nil
	if err == nil || text == "" || isName {
		return nil
	}
	return fmt.Errorf("%.80q is %w", text, err)
}

func checkAttrValue(attrType, value string) (err error) {
	switch attrType {
	case "string":
		return checkLength(value, maxAttrValue)
	case "boolean":
		return oneOf(value, "true", "false")
	case "int":
		_, err = strconv.ParseInt(value, 10, 64)
	case "uint":
		_, err = strconv.ParseUint(value, 10, 64)
	default:
		return about("type", oneOf(attrType, "string", "boolean", "int", "uint"))
	}
	if err != nil {
		return fmt.Errorf("%.40q is not of type %s", value, attrType)
	}
	return nil
}

func checkDedicated(ncpus, importance string) error {
	lowText, highText, isRange := strings.Cut(ncpus, "-")
	if !isRange {
		highText = lowText
	}
	low, lowErr := strconv.ParseUint(lowText, 10, 32)
	high, highErr := strconv.ParseUint(highText, 10, 32)
	if lowErr != nil || highErr != nil || low < 1 || high < low {
		return fmt.Errorf("ncpus: %.40q is not a count such as 2 or a range such as 2-4", ncpus)
	}
	if _, err := strconv.ParseUint(importance, 10, 63); err != nil {
		return fmt.Errorf("importance: %.40q is not a whole number", importance)
	}
	return nil
}

// conflicts applies the rules that join several settings.
func (c Config) conflicts() (problems []error) {
	seen := map[string]bool{}
	ipType := c.Properties["ip-type"]
	for _, r := range c.Resources {
		id := r.unique()
		switch {
		case seen[id] && r.Type.known():
			problems = append(problems, fmt.Errorf("%s: it is there twice", id))
		case r.Type == Net && ipType == "exclusive" && r.Properties["address"] != "":
			problems = append(problems, fmt.Errorf("%s: with an exclusive IP stack, use allowed-address in place of address", r.Key()))
		case r.Type == Net && ipType == "shared" && r.Properties["address"] == "" && !r.Addition:
			problems = append(problems, fmt.Errorf("%s: with a shared IP stack it needs address, and takes no allowed-address", r.Key()))
		}
		seen[id] = true
	}
	for _, other := range []Key{Rctl.Key(CPUCap), Rctl.Key(CPUShares), "pool"} {
		if seen[string(dedicatedCPU)] && (seen[string(other)] || c.Properties[string(other)] != "") {
			problems = append(problems, fmt.Errorf("%s: a zone cannot have both it and %s", dedicatedCPU, other))
		}
	}
	if class := c.Properties["scheduling-class"]; class != "" && class != "FSS" && seen[string(Rctl.Key(CPUShares))] {
		problems = append(problems, fmt.Errorf("scheduling-class: CPU shares need FSS, not %.80s", class))
	}
	return problems
}

// unique returns what no two resources may share.
func (r Resource) unique() string { return strings.TrimSpace(string(r.Key()) + " " + r.Address()) }

// checkName lets through a name that a later zonecfg may have, but not a likely slip.
func checkName(what, name string, known []string) error {
	if slices.Contains(known, name) {
		return nil
	}
	if err := names.CheckName(what, name, maxName, "-_"); err != nil {
		return err
	}
	for _, near := range known {
		if levenshtein.ComputeDistance(strings.ToLower(name), near) <= 1+len(near)/8 {
			return fmt.Errorf("zonecfg has no %s %s; did you mean %s?", what, name, near)
		}
	}
	return nil
}

func checkAbsolute(file string) error {
	if !path.IsAbs(file) {
		return fmt.Errorf("%.200q is not an absolute path", file)
	}
	return nil
}

func checkLength(value string, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("the value has %d bytes; zonecfg's limit is %d", len(value), limit)
	}
	return nil
}

func oneOf(value string, choices ...string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%.40q is not %s", value, strings.Join(choices, " or "))
	}
	return nil
}

func about(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%.200s: %w", what, err)
	}
	return nil
}
