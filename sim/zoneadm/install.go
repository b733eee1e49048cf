package zoneadm

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	// initPath is the file in a root that a boot needs.
	initPath = "sbin/init"
	// maxHookLength limits a brand hook's whole command line.
	maxHookLength = 1024
)

// SpecialToShell reports whether a shell would take word as anything but itself.
func SpecialToShell(word string) bool { return strings.ContainsAny(word, " \t\n\"'`\\$&|;<>()*?[]{}") }

// checkHookArguments stands in for the shell that a brand's hook runs through, unquoted.
func (c command) checkHookArguments(args []string) error {
	words := append([]string{"/usr/lib/brand/" + c.entry.Brand + "/brand", "-z", c.entry.Name, "-R", c.entry.Path, c.name}, args...)
	if len(strings.Join(words, " ")) >= maxHookLength {
		return c.failf("Install command line too long")
	}
	for _, word := range words {
		if SpecialToShell(word) {
			return tool.NotModelled("illumos would paste %q into a shell command unquoted", word)
		}
	}
	return nil
}

// checkConfigured is the state check and verification before a zone gets a root.
func (c command) checkConfigured() error {
	switch c.entry.State() {
	case zones.Configured:
		return c.verify()
	case zones.Incomplete:
		return c.failf("zone is incomplete; uninstall required.")
	case zones.Installed:
		return c.failf("is already installed.")
	default:
		return c.invalid()
	}
}

// throughIncomplete runs a hook with the zone incomplete, where a failure or a kill leaves it.
func (c command) throughIncomplete(hook func() error, end zones.State) error {
	return c.locked(func() error {
		if err := c.setStored(zones.Incomplete); err != nil {
			return err
		}
		if err := hook(); err != nil {
			return err
		}
		return c.setStored(end)
	})
}

func (c command) install() error {
	if err := c.checkHookArguments(c.args); err != nil {
		return err
	}
	if err := c.checkConfigured(); err != nil {
		return err
	}
	return c.throughIncomplete(func() error {
		if err := c.createZonepathDataset(); err != nil {
			return err
		}
		switch brand := c.entry.Brand; {
		case brand == zones.Omicron1:
			return c.installOmicron1()
		case zones.FromPackages(brand):
			return c.installPackages()
		case zones.IsVM(brand):
			return c.installVM()
		}
		return c.installSeed()
	}, zones.Installed)
}

// createZonepathDataset makes the dataset that nothing records and omicron1 never destroys.
func (c command) createZonepathDataset() error {
	parent, err := c.storage.MountedAt(filepath.Dir(c.entry.Path))
	if err != nil || parent == "" {
		return err
	}
	name := parent + "/" + filepath.Base(c.entry.Path)
	if _, err := c.storage.Lookup(name); err == nil {
		return nil
	}
	if _, err := c.storage.ZFS("create", "-o", "sharenfs=off", "-o", "sharesmb=off", name); err != nil {
		// The install goes on in a plain directory.
		c.call.Warnf("cannot create ZFS dataset %s: %v", name, err)
		_, _ = c.storage.ZFS("destroy", name)
		return os.MkdirAll(c.entry.Path, 0o700)
	}
	c.call.Printf("A ZFS file system has been created for this zone.\n")
	return os.Chmod(c.entry.Path, 0o700)
}

func (c command) uninstall() error {
	options, _, err := c.parse("F", 0)
	switch {
	case err != nil:
		return err
	case c.entry.Kernel != "":
		return c.invalid()
	case c.entry.Stored == zones.Configured:
		return c.failf("is already in state 'configured'.")
	case !options.Has('F'):
		return c.failf("Input not from terminal and -F not specified: uninstall not done.")
	}
	if err := c.confined(c.entry.Path); err != nil {
		return err
	}
	if err := c.checkHookArguments(nil); err != nil {
		return err
	}
	dataset, err := c.storage.MountedAt(c.entry.Path)
	if err != nil {
		return err
	}
	if err := c.checkNothingMountedInRoot(dataset); err != nil {
		return err
	}
	return c.throughIncomplete(func() error {
		if c.entry.Brand == zones.Omicron1 {
			return c.uninstallOmicron1()
		} else if zones.FromPackages(c.entry.Brand) {
			return c.uninstallPackages(dataset)
		}
		return c.uninstallAll(dataset)
	}, zones.Configured)
}

// checkNothingMountedInRoot looks through the pool that the zonepath is a dataset of.
func (c command) checkNothingMountedInRoot(zonepathDataset string) error {
	if zonepathDataset == "" {
		return nil
	}
	pool, _, _ := strings.Cut(zonepathDataset, "/")
	datasets, err := c.storage.Tree(pool)
	var mounts []string
	for _, dataset := range datasets {
		if dataset.Mounted && below(dataset.Mountpoint, rootOf(c.entry)) {
			mounts = append(mounts, dataset.Mountpoint)
		}
	}
	if len(mounts) > 0 {
		return c.failf("These file systems are mounted on subdirectories of %s.\n  %s", rootOf(c.entry), strings.Join(mounts, "\n  "))
	}
	return err
}
