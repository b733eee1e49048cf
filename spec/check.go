package spec

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sledctl/sledctl/internal/names"
)

const (
	// maxHookArgs leaves the rest of a hook's line to the hook's own command, the zone's name and its path.
	maxHookArgs  = names.MaxHookLine - 323
	maxKey       = 63
	maxText      = 1000
	digestLength = 64
)

var (
	rootKinds      = []RootKind{Disposable, Keep}
	bootChoices    = []OnBoot{StartOnBoot, StopOnBoot}
	restartChoices = []Restart{RestartAlways, RestartNever}
	valueTypes     = names.ValueTypes()
)

// Check checks the values of an expanded zone as Load does. Its errors are *Error values joined, with no position.
func (z Zone) Check() error { return joinErrors(z.problems()) }

func (z Zone) problems() []*Error {
	var c checker
	c.check("name", names.CheckZone(z.Name))
	c.checkIfSet("pool", z.Pool, names.CheckPool)
	c.checkIfSet("each_pool", z.EachPool, checkPoolGlob)
	c.check("root", checkChoice(z.Root, rootKinds))
	c.check("on_boot", checkChoice(z.OnBoot, bootChoices))
	c.check("restart", checkChoice(z.Restart, restartChoices))
	c.root(z)
	c.brand(z)
	c.caps(z.Caps)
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
	isOther := func(name string) bool { return name != z.Name && !z.IsSet() }
	c.refuse("stopped", slices.ContainsFunc(z.Stopped, isOther), "outside a set it takes only the zone's own name")
	c.refuse("paused", slices.ContainsFunc(slices.Collect(maps.Keys(z.Paused)), isOther), "outside a set it takes only the zone's own name")
	for i, mount := range z.Mounts {
		at := fieldPath("mounts").index(i)
		c.check(at.key("source"), checkPath(mount.Source))
		c.mountPoint(at.key("dir"), mount.Dir)
	}
	for i, nic := range z.NICs {
		c.nic(fieldPath("nics").index(i), nic)
	}
	for i, data := range z.Data {
		c.data(fieldPath("data").index(i), data)
	}
	for i, disk := range z.Disks {
		c.disk(fieldPath("disks").index(i), disk)
	}
	for i, data := range z.Data {
		c.was(fieldPath("data").index(i).key("was"), data.Was)
	}
	c.uniqueList("cdroms", z.CDROMs, checkPath)
	c.dns(z.DNS)
	c.provisioning(z)
	c.configuration(z)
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
	if err != nil && len(c.problems) <= maxProblems {
		c.problems = append(c.problems, &Error{Field: string(at), Cause: err.Error()})
	}
}

func (c *checker) checkIfSet(at fieldPath, value string, check func(string) error) {
	if value != "" {
		c.check(at, check(value))
	}
}

// refuse reports a field if it is there.
func (c *checker) refuse(at fieldPath, given bool, cause string) {
	if given {
		c.check(at, errors.New(cause))
	}
}

// within checks a number that may be left out.
func within[T int | uint64](n, least, most T) error {
	if n != 0 && (n < least || n > most) {
		return fmt.Errorf("%d is not from %d to %d", n, least, most)
	}
	return nil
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

// root checks where the root lies and what it is made from.
func (c *checker) root(z Zone) {
	if z.Zonepath != "" {
		c.check("zonepath", cmp.Or(checkPath(z.Zonepath), names.CheckHookWord(z.Zonepath)))
		c.refuse("zonepath", z.Zonepath == "/", "it must be a folder of the zone's own, such as /zones/web1")
		c.refuse("zonepath", z.Pool != "" || z.IsSet(), "the zonepath decides the pool; a zone has one of zonepath, pool and each_pool")
	}
	if z.CloneOf != "" {
		c.check("clone_of", names.CheckZone(z.CloneOf))
		c.refuse("clone_of", z.CloneOf == z.Name, "a zone cannot be a clone of itself")
		c.refuse("clone_of", len(z.Images)+len(z.InstallArgs) > 0, "a clone is not installed, so it takes no images or install_args")
	}
	words := make([]string, len(z.Images))
	for i, image := range z.Images {
		c.image(fieldPath("images").index(i), image)
		// A fetched image is kept under its digest.
		words[i] = cmp.Or(image.Path, strings.Repeat("0", digestLength))
	}
	c.hookArgs("images", words)
}

func (c *checker) image(at fieldPath, image Image) {
	c.refuse(at, (image.Path == "") == (image.URL == ""), "an image has either path or url")
	if _, err := hex.DecodeString(image.SHA256); err != nil || image.SHA256 != "" && len(image.SHA256) != digestLength {
		c.failf(at.key("sha256"), "it must be %d hex digits, as digest -a sha256 prints them", digestLength)
	}
	if image.URL == "" {
		return
	}
	c.refuse(at, image.SHA256 == "", "an image with a url needs its sha256, as in {url: URL, sha256: DIGEST}")
	if address, err := url.Parse(image.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		c.failf(at.key("url"), "it must be an address that starts with http:// or https://")
	} else {
		c.refuse(at.key("url"), address.User != nil, "it has a user or password, which would show in logs; fetch the file and give its path")
	}
}

// caps applies zonecfg's least values, which it does not check in a bare rctl.
func (c *checker) caps(caps Caps) {
	c.check("caps.cpus", within(caps.CPUPercent, 1, 1_000_000))
	c.refuse("caps.memory", caps.MemoryBytes != 0 && caps.MemoryBytes < 1<<20, "it must be at least 1M")
	c.refuse("caps.locked", caps.LockedBytes != 0 && caps.LockedBytes < 1<<20, "it must be at least 1M")
	c.refuse("caps.swap", caps.SwapBytes != 0 && caps.SwapBytes < 50<<20, "it must be at least 50M")
	c.refuse("caps.locked", caps.MemoryBytes != 0 && caps.LockedBytes > caps.MemoryBytes, "it is more than caps.memory")
	c.check("caps.shares", within(caps.Shares, 1, math.MaxUint16))
	c.check("caps.lwps", within(caps.LWPs, 100, math.MaxInt32))
	c.check("caps.processes", within(caps.Processes, 100, math.MaxInt32))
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

func checkPath(text string) error { return cmp.Or(names.CheckZonecfgValue(text), checkAbsolute(text)) }

func checkAbsolute(text string) error {
	if !path.IsAbs(text) || slices.Contains(strings.Split(text, "/"), "..") {
		return fmt.Errorf("%.200q must be an absolute path with no .. in it", text)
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
	if err := checkChoice(p.Type, valueTypes); err != nil {
		c.check(at.key("type"), err)
		return
	}
	for i, value := range p.Values {
		_, typeErr := cmp.Or(p.Type, names.AString).Normalize(value)
		_, err := names.QuoteSvccfg(value)
		if err = cmp.Or(err, typeErr); p.Secret && value == hiddenSecret {
			err = errMask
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
