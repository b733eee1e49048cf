package zonecfg

import (
	"cmp"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	// globals is in the order that info and export print.
	globals         = "zonepath brand autoboot bootargs pool limitpriv scheduling-class ip-type hostid fs-allowed"
	optionalGlobals = "bootargs pool limitpriv scheduling-class hostid fs-allowed"
	maxAttrValue    = 255
)

// checkGlobal returns a global property's value as it is stored.
func (s *session) checkGlobal(name, value string) (string, error) {
	switch {
	case !among(globals, name):
		return "", failf("Cannot set a resource-specific property from the global scope.")
	case name == "zonepath":
		return checkZonepath(value)
	case name == "autoboot" && value != "true" && value != "false":
		return "", failf("autoboot value must be 'true' or 'false'.")
	case name == "ip-type" && value != "shared" && value != "exclusive":
		return "", failf("ip-type value must be 'shared' or 'exclusive'.")
	case name == "ip-type" && value == "exclusive":
		return value, s.checkBrand()
	case name == "pool" && strings.HasPrefix(value, "SUNW"):
		return "", failf("pool names starting with SUNW are reserved.")
	case name == "pool" && s.has("dedicated-cpu"):
		return "", failf("The dedicated-cpu resource already exists.  A persistent pool is incompatible\nwith the dedicated-cpu resource.")
	case name == "hostid":
		if id, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(value), "0x"), 16, 32); err != nil || len(value) > 10 || id == math.MaxUint32 {
			return "", failf("hostid: Specified property is invalid")
		}
	case name == "fs-allowed" && strings.Trim(value, zones.Alphanumerics+",-") != "":
		return "", failf("%s: Specified property is invalid", s.zone)
	}
	return value, nil
}

func checkZonepath(path string) (string, error) {
	if !strings.HasPrefix(path, "/") {
		return "", failf("%s is not an absolute path.", path)
	}
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) == 0 {
		return "", failf("/ is not allowed as a zonepath.")
	}
	return "/" + strings.Join(parts, "/"), nil
}

func (s *session) checkBrand() error {
	if !s.store.HasBrand(s.config.Props["brand"]) {
		return failf("%s: unknown brand.", s.zone)
	}
	return nil
}

func (s *session) checkResourceProp(resourceType, name, value string) error {
	switch resourceType + " " + name {
	case "net address", "net allowed-address", "net defrouter":
		return checkAddress(value, name == "defrouter")
	case "net physical":
		return checkPhysical(value)
	case "fs type":
		if value == "" || value == "." || value == ".." || strings.Contains(value, "/") {
			return failf("%q is not a valid type.", value)
		}
	case "rctl name":
		if rest, ok := strings.CutPrefix(value, "zone."); !ok || rest == "" || strings.Trim(rest, zones.Alphanumerics+"-") != "" {
			return failf("'%s' is not a valid zone rctl name.", value)
		}
	case "dedicated-cpu ncpus":
		low, high, _ := strings.Cut(value, "-")
		least, lowErr := strconv.ParseUint(low, 10, 32)
		most, highErr := strconv.ParseUint(cmp.Or(high, low), 10, 32)
		if lowErr != nil || highErr != nil || least < 1 || least > most {
			return outOfRange(name)
		}
	case "dedicated-cpu importance":
		if _, err := strconv.ParseUint(value, 10, 64); err != nil {
			return outOfRange(name)
		}
	}
	return nil
}

func outOfRange(name string) error { return failf("%s property is out of range.", name) }

func checkPhysical(name string) error {
	if !dladm.ValidName(name) {
		return failf("%s: invalid physical interface name", name)
	}
	return nil
}

// checkAddress takes an address or a host's name. A router needs no prefix length.
func checkAddress(text string, router bool) error {
	host, length, hasLength := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	family, most := "IPv4", 32
	if address.Is6() {
		family, most = "IPv6", 128
	}
	switch bits, _ := strconv.Atoi(length); {
	case address.Is6() && !hasLength && !router:
		return failf("%s: IPv6 addresses require /prefix-length suffix.", text)
	case !router && (bits < 0 || bits > most):
		return failf("%s: %s address prefix lengths must be 0 - %d.", text, family, most)
	case err != nil && (host == "" || !strings.ContainsAny(host[:1], zones.Alphanumerics) || strings.Trim(host, zones.Alphanumerics+"-.") != ""):
		return failf("%s: bogus host name or network address syntax", host)
	}
	return nil
}

func required(r zones.Resource, names ...string) error {
	var missing []error
	for _, name := range names {
		if r.Props[name] == "" {
			missing = append(missing, failf("%s: %s not specified", r.Type, name))
		}
	}
	return errors.Join(missing...)
}

// checkResource is what `end` checks.
func (s *session) checkResource(r zones.Resource) error {
	kind := s.kindOf(r.Type)
	if err := required(r, strings.Fields(kind.required)...); err != nil {
		return err
	}
	switch r.Type {
	case "fs":
		if r.Props["dir"][0] != '/' {
			return failf("dir %s is not an absolute path.", r.Props["dir"])
		}
	case "attr":
		if err := checkAttr(r); err != nil {
			return err
		}
	case "rctl":
		if len(r.Values) == 0 {
			return failf("no value specified")
		}
	case "admin":
		if err := s.checkAdmin(r); err != nil {
			return err
		}
	case "security-flags":
		return checkSecurityFlags(r)
	case "capped-memory":
		return s.checkMemory()
	}
	return s.checkUnique(r, strings.Fields(kind.keys))
}

// checkUnique looks, as libzonecfg does, for a resource that has every key that r sets.
func (s *session) checkUnique(r zones.Resource, keys []string) error {
	for i, other := range s.config.Resources {
		differs := func(key string) bool { return r.Props[key] != "" && r.Props[key] != other.Props[key] }
		if len(keys) == 0 || i == s.replaces || other.Type != r.Type || slices.ContainsFunc(keys, differs) {
			continue
		}
		key := keys[0]
		switch r.Type {
		case "net":
			address := "allowed-address"
			if r.Props["address"] != "" {
				address = "address"
			}
			return failf("A net resource with the physical '%s', and %s '%s' already exists.", r.Props[key], address, r.Props[address])
		case "attr", "rctl", "admin":
			return failf("An %s resource with the %s '%s' already exists.", r.Type, key, r.Props[key])
		default:
			return failf("A %s resource with the %s '%s' already exists.", r.Type, key, r.Props[key])
		}
	}
	return nil
}

func checkAttr(r zones.Resource) error {
	name, value := r.Props["name"], r.Props["value"]
	if strings.IndexByte(zones.Alphanumerics, name[0]) < 0 {
		return failf("Invalid attr name %s: must start with an alpha-numeric character.", name)
	}
	if strings.Trim(name, zones.Alphanumerics+"-.") != "" {
		return failf("Invalid attr name %s: can only contain alpha-numeric characters, plus '-' and '.'.", name)
	}
	_, intErr := strconv.ParseInt(value, 10, 64)
	_, uintErr := strconv.ParseUint(value, 10, 64)
	valid, known := map[string]bool{
		"boolean": value == "true" || value == "false", "int": intErr == nil, "uint": uintErr == nil, "string": len(value) <= maxAttrValue,
	}[r.Props["type"]]
	if !known {
		return failf("invalid attr type '%s'", r.Props["type"])
	}
	if !valid {
		return failf("invalid attr value for type=%s", r.Props["type"])
	}
	return nil
}
