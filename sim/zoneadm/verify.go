package zoneadm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

func problemf(format string, args ...any) error { return tool.Exitf(1, format, args...) }

func below(path, dir string) bool { return strings.HasPrefix(path, dir+"/") }

// confined keeps a mistaken zonepath from reaching the machine's own files.
func (h *Host) confined(zonepath string) error {
	path := resolveExisting(zonepath)
	if !below(path, h.dir) || below(path+"/", tool.StatePath(h.dir)) {
		return tool.NotModelled("the zonepath %s is outside the sandbox %s", zonepath, h.dir)
	}
	return nil
}

// resolveExisting follows the symbolic links in as much of an absolute path as exists.
func resolveExisting(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(resolveExisting(filepath.Dir(path)), filepath.Base(path))
}

func (c command) verifyOnly() error {
	if _, _, err := c.parse("", 0); err != nil {
		return err
	}
	return c.verify()
}

// verify checks the zonepath and the resources against the host.
func (c command) verify() error {
	if err := c.confined(c.entry.Path); err != nil {
		return err
	}
	config, err := c.store.Config(c.entry.Name)
	if err != nil {
		return err
	}
	var problems []error
	if err := c.checkZonepath(); err != nil {
		problems = append(problems, err, problemf("could not verify zonepath %s because of the above errors.", c.entry.Path))
	}
	problems = append(problems, c.checkNets(config), c.checkFilesystems(config), c.checkDatasets(config), checkPrivileges(config))
	if err := errors.Join(problems...); err != nil {
		return problemf("%v\nzoneadm: zone %s failed to verify", err, c.entry.Name)
	}
	return nil
}

func (c command) checkZonepath() error {
	path := c.entry.Path
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		switch c.name {
		case "verify":
			c.call.Warnf("WARNING: %s does not exist, so it could not be verified.", path)
			return nil
		case "install", "clone":
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Mkdir(path, 0o700)); err != nil {
				return problemf("zoneadm: %s: %s", path, rootfs.Strerror(err))
			}
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err != nil {
		return problemf("zoneadm: %s: %s", path, rootfs.Strerror(err))
	} else if resolved != path {
		return problemf("zoneadm: %s: Resolved path mismatch", path)
	}
	mode, err := ownedDirMode(path)
	if err != nil {
		return err
	}
	if err := wrongBits(path, mode, 0o700, 0o777); err != nil {
		if c.name == "verify" {
			return err
		}
		c.call.Warnf("%v\n%s: changing permissions to 0700.", err, path)
		if err := os.Chmod(path, 0o700); err != nil {
			return err
		}
	}
	parent := filepath.Dir(path)
	if mode, err = ownedDirMode(parent); err != nil {
		return err
	}
	return errors.Join(wrongBits(parent, mode, 0o700, 0o722), c.checkExistingRoot(), c.checkOverlap())
}

// ownedDirMode treats the user who runs the sandbox as root.
func ownedDirMode(path string) (fs.FileMode, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, problemf("zoneadm: %s: %s", path, rootfs.Strerror(err))
	}
	if !info.IsDir() {
		return 0, problemf("%s is not a directory.", path)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return 0, problemf("%s is not owned by root.", path)
	}
	return info.Mode().Perm(), nil
}

// wrongBits complains of each bit in mask where mode differs from want.
func wrongBits(path string, mode, want, mask fs.FileMode) error {
	var problems []error
	for i := range 9 {
		bit := fs.FileMode(0o400) >> i
		if (mode^want)&mask&bit == 0 {
			continue
		}
		must := "must"
		if want&bit == 0 {
			must = "must not"
		}
		problems = append(problems, problemf("%s %s be %s %s.", path, must,
			[]string{"owner", "group", "world"}[i/3], []string{"readable", "writable", "executable"}[i%3]))
	}
	return errors.Join(problems...)
}

func (c command) checkExistingRoot() error {
	root := rootOf(c.entry)
	if _, err := os.Lstat(root); err != nil || c.entry.AtLeastInstalled() || c.name == "attach" {
		return nil
	}
	mode, err := ownedDirMode(root)
	if err == nil && mode != 0o755 {
		return problemf("%s mode is not 0755.", root)
	}
	return err
}

func (c command) checkOverlap() error {
	others, err := c.store.List()
	for _, other := range others {
		if other.Name == c.entry.Name || !other.AtLeastInstalled() {
			continue
		}
		if below(other.Path+"/", c.entry.Path) || below(c.entry.Path, other.Path) {
			return problemf("%s zonepath (%s) and %s zonepath (%s) overlap.", c.entry.Name, c.entry.Path, other.Name, other.Path)
		}
		if errors.Is(syscall.Access(other.Path, 0), fs.ErrNotExist) {
			c.call.Printf("WARNING: zone %s is installed, but its zonepath %s does not exist.\n", other.Name, other.Path)
		}
	}
	return err
}

// checkNets only warns: a missing link fails the boot itself.
func (c command) checkNets(config zones.Config) error {
	names := config.Values("net", "physical")
	if len(names) == 0 {
		return nil
	}
	links, err := dladm.Links(c.dir)
	for _, name := range names {
		if !slices.ContainsFunc(links, func(l dladm.Link) bool { return l.Name == name }) {
			c.call.Warnf("WARNING: skipping network interface '%s': object not found", name)
		}
	}
	return err
}

func (c command) checkFilesystems(config zones.Config) error {
	var problems []error
	for _, mount := range config.All("fs") {
		dir, special := mount.Props["dir"], mount.Props["special"]
		switch mount.Props["type"] {
		case "tmpfs":
		case "zfs":
			if dataset, err := c.storage.Lookup(special); err != nil {
				problems = append(problems, problemf("could not verify fs %s: could not access zfs dataset '%s'", dir, special))
			} else if dataset.Mountpoint != "legacy" {
				problems = append(problems, problemf("could not verify fs %s: zfs '%s' mountpoint is not \"legacy\"", dir, special))
			}
		default:
			if _, err := os.Stat(special); err != nil {
				problems = append(problems, problemf("could not verify fs %s: could not access %s: %s", dir, special, rootfs.Strerror(err)))
			}
		}
	}
	return errors.Join(problems...)
}

func (c command) checkDatasets(config zones.Config) error {
	var problems []error
	for _, name := range config.Values("dataset", "name") {
		if dataset, err := c.storage.Lookup(name); err != nil {
			reason := strings.TrimPrefix(strings.TrimSpace(err.Error()), fmt.Sprintf("cannot open '%s': ", name))
			problems = append(problems, problemf("could not verify zfs dataset %s: %s", name, reason))
		} else if dataset.MountpointInherited {
			problems = append(problems, problemf("could not verify zfs dataset %s: mountpoint cannot be inherited", name))
		}
	}
	return errors.Join(problems...)
}

func checkPrivileges(config zones.Config) error {
	prohibited := strings.Fields("dtrace_kernel proc_zone sys_config sys_devices sys_linkdir sys_net_config sys_res_config sys_suser_compat xvm_control virt_manage")
	for name := range strings.SplitSeq(config.Props["limitpriv"], ",") {
		if slices.Contains(prohibited, name) {
			return problemf("privilege %q is not permitted within the zone's privilege set", name)
		}
	}
	return nil
}
