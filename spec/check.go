package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/brand"
)

const (
	// maxHookArgs leaves the rest of a hook's line to the hook's own command, the zone's name and its path.
	maxHookArgs = names.MaxHookLine - 323
	maxKey      = 63
	maxText     = 1000
	minMTU      = 576
	maxMTU      = 65535
)

func brands() []brand.Name  { return brand.Names() }
func rootKinds() []RootKind { return []RootKind{Disposable, Keep} }
func bootChoices() []OnBoot { return []OnBoot{StartOnBoot, StopOnBoot} }

// WithDefaults fills Brand, Root and OnBoot, and checks what depends on the brand.
func (z Zone) WithDefaults(name brand.Name) (Zone, error) {
	z.Brand = cmp.Or(z.Brand, name)
	root := Keep
	if brand.Of(z.Brand).Disposable {
		root = Disposable
	}
	z.Root, z.OnBoot = cmp.Or(z.Root, root), cmp.Or(z.OnBoot, StartOnBoot)
	var c checker
	if z.Brand == "" {
		c.failf("brand", "this host has no default brand; %s", advise("", brands()))
	}
	c.brand(z)
	return z, joinErrors(c.problems)
}

// Check checks the values of an expanded zone as Load does. Its errors are *Error values joined, with no position.
func (z Zone) Check() error { return joinErrors(z.problems()) }

func (z Zone) problems() []*Error {
	var c checker
	c.check("name", names.CheckZone(z.Name))
	c.checkIfSet("pool", z.Pool, names.CheckPool)
	c.checkIfSet("each_pool", z.EachPool, checkPoolGlob)
	c.check("root", checkChoice(z.Root, rootKinds()))
	c.check("on_boot", checkChoice(z.OnBoot, bootChoices()))
	c.brand(z)
	c.hookArgs("images", z.ImagePaths())
	c.hookArgs("install_args", z.InstallArgs)
	c.uniqueList("after", z.After, checkZoneName)
	c.uniqueList("devices", z.Devices, checkDevice)
	c.uniqueList("limitpriv", z.LimitPriv, checkPrivilege)
	if i := slices.Index(z.LimitPriv, "default"); i > 0 {
		c.failf(fieldPath("limitpriv").index(i), "default must come first")
	}
	if len(strings.Join(z.LimitPriv, ",")) > maxText {
		c.failf("limitpriv", "the list is longer than %d bytes, which is zonecfg's limit", maxText)
	}
	for _, key := range slices.Sorted(maps.Keys(z.Labels)) {
		c.check(fieldPath("labels").key(key), cmp.Or(names.CheckName("label", key, maxKey, "-_./"), checkLine(z.Labels[key])))
	}
	for i, mount := range z.Mounts {
		at := fieldPath("mounts").index(i)
		c.check(at.key("source"), checkPath(mount.Source))
		c.mountPoint(at.key("dir"), mount.Dir)
	}
	for i, nic := range z.NICs {
		c.nic(fieldPath("nics").index(i), nic)
	}
	for i, data := range z.Data {
		c.data(fieldPath("data").index(i), data, z.IsSet())
	}
	for i, service := range z.Services {
		c.service(fieldPath("services").index(i), service)
	}
	return c.problems
}

type checker struct {
	problems []*Error
	seen     map[claim]fieldPath
}

// claim is a value that only one field of its kind may have.
type claim struct{ kind, value string }

func (c *checker) failf(at fieldPath, format string, args ...any) {
	c.check(at, fmt.Errorf(format, args...))
}

func (c *checker) check(at fieldPath, err error) {
	if err != nil {
		c.problems = append(c.problems, &Error{Field: string(at), Cause: err.Error()})
	}
}

func (c *checker) checkIfSet(at fieldPath, value string, check func(string) error) {
	if value != "" {
		c.check(at, check(value))
	}
}

func (c *checker) unique(at fieldPath, kind, value string) {
	if first, taken := c.seen[claim{kind, value}]; taken {
		c.failf(at, "%.200q is already used by %s", value, first)
		return
	}
	if c.seen == nil {
		c.seen = map[claim]fieldPath{}
	}
	c.seen[claim{kind, value}] = at
}

func (c *checker) uniqueList(at fieldPath, values []string, check func(string) error) {
	for i, value := range values {
		c.check(at.index(i), check(value))
		c.unique(at.index(i), string(at), value)
	}
}

func checkChoice[T ~string](value T, choices []T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("unknown value %.40q; %s", value, advise(string(value), choices))
}

func (c *checker) brand(z Zone) {
	err := checkChoice(z.Brand, brands())
	switch {
	case err != nil:
		c.check("brand", err)
	case len(z.Images) > 0 && z.Brand != "" && brand.Of(z.Brand).Source != brand.Layers:
		c.failf("images", "brand %s installs from packages and takes no images; set brand: omicron1, or use install_args", z.Brand)
	case len(z.InstallArgs) > 0 && (brand.Of(z.Brand).Source == brand.Layers || len(z.Images) > 0):
		c.failf("install_args", "brand omicron1 installs from images and takes no install_args")
	}
}

func (c *checker) hookArgs(at fieldPath, words []string) {
	total := 0
	for i, word := range words {
		c.check(at.index(i), names.CheckHookWord(word))
		total += 1 + len(word)
	}
	if total > maxHookArgs {
		c.failf(at, "these add %d bytes to the brand hook's command line; the limit is %d", total, maxHookArgs)
	}
}

// checkZoneName also takes a set's unexpanded name.
func checkZoneName(name string) error { return names.CheckZone(exampleBindings().expand(name)) }

func checkPoolGlob(glob string) error {
	if err := names.CheckWord("pattern", glob, names.MaxDataset, "-_.:*?[]^"); err != nil {
		return err
	}
	if _, err := path.Match(glob, ""); err != nil || glob[0] == '-' {
		return fmt.Errorf("%q is not a pattern of pool names such as oxp_*", glob)
	}
	return nil
}

func checkDevice(match string) error {
	if err := names.CheckZonecfgValue(match); err != nil {
		return err
	}
	if match[0] == '-' || slices.Contains(strings.Split(match, "/"), "..") {
		return fmt.Errorf("%q is not a device pattern such as /dev/vmm/*", match)
	}
	return nil
}

// checkPrivilege allows the ! or - that takes a privilege away.
func checkPrivilege(privilege string) error {
	if strings.HasPrefix(privilege, "!") || strings.HasPrefix(privilege, "-") {
		privilege = privilege[1:]
	}
	return names.CheckName("privilege", privilege, maxKey, "_")
}

// checkLine checks text that is printed in a table or read back from one.
func checkLine(text string) error {
	if len(text) > maxText {
		return fmt.Errorf("the value has %d bytes; the limit is %d", len(text), maxText)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("the value must be one line, with no tab or control character")
	}
	return names.CheckXMLText(text)
}

func checkPath(text string) error {
	if err := names.CheckZonecfgValue(text); err != nil {
		return err
	}
	if !path.IsAbs(text) || slices.Contains(strings.Split(text, "/"), "..") {
		return fmt.Errorf("%q must be an absolute path with no .. in it", text)
	}
	return nil
}

func (c *checker) mountPoint(at fieldPath, dir string) {
	if err := checkPath(dir); err != nil {
		c.check(at, err)
	} else if dir = path.Clean(dir); dir == "/" {
		c.failf(at, "nothing can be mounted over the zone's root")
	} else {
		c.unique(at, "mount point", dir)
	}
}

func (c *checker) nic(at fieldPath, nic NIC) {
	c.check(at.key("name"), names.CheckName("name", nic.Name, maxKey, "-_."))
	c.unique(at.key("name"), "nic", nic.Name)
	c.check(at.key("over"), names.CheckLink(nic.Over))
	c.checkIfSet(at.key("mac"), nic.MAC, checkMAC)
	if nic.MTU != 0 && (nic.MTU < minMTU || nic.MTU > maxMTU) {
		c.failf(at.key("mtu"), "%d is not from %d to %d", nic.MTU, minMTU, maxMTU)
	}
	if nic.VLAN < 0 || nic.VLAN > names.MaxVLAN {
		c.failf(at.key("vlan"), "%d is not from 1 to %d", nic.VLAN, names.MaxVLAN)
	}
	address, addressErr := names.ParseAddress(strings.Join(nic.Addresses, ","))
	if strings.Join(nic.Addresses, ",") != "" && addressErr != nil {
		c.failf(at.key("address"), "%.80q is %w", strings.Join(nic.Addresses, ","), addressErr)
	} else if address.Is6() && !strings.Contains(strings.Join(nic.Addresses, ","), "/") {
		c.failf(at.key("address"), "an IPv6 address needs its prefix length, as in %s/64", strings.Join(nic.Addresses, ","))
	}
	switch gateway, err := names.ParseAddress(strings.Join(nic.Gateways, ",")); {
	case strings.Join(nic.Gateways, ",") == "":
	case strings.Join(nic.Addresses, ",") == "":
		c.failf(at.key("gateway"), "a gateway needs an address beside it")
	case err != nil || strings.Contains(strings.Join(nic.Gateways, ","), "/"):
		c.failf(at.key("gateway"), "%.80q is not an IP address without a prefix length", strings.Join(nic.Gateways, ","))
	case addressErr == nil && gateway.Is4() != address.Is4():
		c.failf(at.key("gateway"), "the gateway and the address must both be IPv4 or both IPv6")
	}
}

func checkMAC(mac string) error {
	address, err := names.ParseMAC(mac)
	if err != nil {
		return err
	}
	if address[0]&1 != 0 || address == [6]byte{} {
		return fmt.Errorf("%s is a multicast or zero address, which a VNIC cannot have", mac)
	}
	return nil
}

func (c *checker) service(at fieldPath, service Service) {
	_, err := names.ParseFMRI(string(service.FMRI))
	c.check(at.key("fmri"), err)
	c.unique(at.key("fmri"), "fmri", string(service.FMRI))
	for _, property := range service.Properties {
		c.property(at.key("properties").key(string(property.Name)), property)
	}
}

func (c *checker) property(at fieldPath, p Property) {
	if err := checkPropertyName(p.Name); err != nil {
		c.check(at, err)
		return
	}
	if err := checkChoice(p.Type, names.ValueTypes()); err != nil {
		c.check(at.key("type"), err)
		return
	}
	for i, value := range p.Values {
		_, typeErr := cmp.Or(p.Type, names.AString).Normalize(value)
		_, err := names.QuoteSvccfg(value)
		if err = cmp.Or(err, typeErr); p.Secret && value == hiddenSecret {
			err = errors.New("this is the mask that stands for a hidden secret; give the secret itself")
		}
		if err != nil && len(p.Values) > 1 {
			err = fmt.Errorf("item %d: %w", i+1, err)
		}
		c.check(at, err)
	}
}

func checkPropertyName(name names.Property) error {
	if _, err := names.ParseProperty(string(name)); err != nil {
		return err
	}
	switch {
	case name == "general/enabled":
		return errors.New("set enabled on the service instead")
	case slices.Contains([]string{"restarter", "restarter_actions", "general_ovr", "deathrow", "manifestfiles"}, name.Group()):
		return fmt.Errorf("SMF itself keeps the property group %s", name.Group())
	}
	return nil
}

// ImagePaths returns the paths of the images that are files on the host.
func (z Zone) ImagePaths() []string {
	var paths []string
	for _, image := range z.Images {
		if image.Path != "" {
			paths = append(paths, image.Path)
		}
	}
	return paths
}
