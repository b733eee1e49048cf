package zoneadm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const detachedConfig = "SUNWdetached.xml"

// attach with -F runs no hook and looks at nothing in the root.
func (c command) attach() error {
	options, _, err := c.parse("Fu", 0)
	if err != nil {
		return err
	}
	if err := c.checkConfigured(); err != nil {
		return err
	}
	return c.locked(func() (err error) {
		switch {
		case options.Has('F'):
		case c.entry.Brand == zones.Omicron1:
			err = c.missingHook()
		case zones.FromPackages(c.entry.Brand):
			err = c.attachPackages(options.Has('u'))
		}
		if err != nil {
			return err
		}
		return errors.Join(c.setStored(zones.Installed), os.RemoveAll(filepath.Join(c.entry.Path, detachedConfig)))
	})
}

// attachPackages makes the dataset that is mounted on the root the running environment's.
// Like the hook, it gives its reasons only in a log file, which it names.
func (c command) attachPackages(update bool) error {
	if err := c.needsSimulatedZFS(); err != nil {
		return err
	}
	log := filepath.Join(c.dir, "var/tmp", c.entry.Name+".attach_log")
	c.call.Printf("Log File: %s\n", log)
	err := c.adoptRoot(update)
	if err == nil {
		return tool.WriteFile(log, []byte("Result: Attach Succeeded.\n"))
	}
	return errors.Join(tool.WriteFile(log, []byte(err.Error()+"\nResult: Attach Failed.\n")), problemf(""))
}

func (c command) adoptRoot(update bool) error {
	name, err := c.storage.MountedAt(rootOf(c.entry))
	if err != nil {
		return err
	} else if name == "" {
		return problemf("ERROR: Failed to locate any dataset mounted at %s.  Attach requires a mounted dataset.", rootOf(c.entry))
	}
	err = c.inRoot(c.entry, func(root *rootfs.Root) error {
		switch current := c.facts.Build + "\n"; {
		case root.Text(releaseFile) == current:
			return nil
		case !update:
			return problemf("Evaluation: Packages in zone %s are out of sync with the global zone. To proceed, retry with the -u flag.", c.entry.Name)
		case !c.image(root, c.entry.Brand).Reachable(false, "https_proxy"):
			return problemf("ERROR: Could not update attaching zone")
		default:
			return root.PutText(releaseFile, current)
		}
	})
	uuid, uuidErr := c.Environments().RunningUUID()
	if err := errors.Join(err, uuidErr); err != nil {
		return err
	}
	settings := []string{"set " + beadm.ParentProperty + "=" + uuid, "set " + beadm.ActiveProperty + "=on", "set canmount=noauto", "set zoned=off", "inherit mountpoint", "inherit zoned"}
	return c.changeRoot(name, settings...)
}

// changeRoot runs zfs commands on the root's dataset, which is unmounted meanwhile.
func (c command) changeRoot(name string, commands ...string) error {
	if err := c.storage.UnmountAt(rootOf(c.entry)); err != nil {
		return err
	}
	for i := range commands {
		commands[i] += " " + name
	}
	if err := c.zfs(commands...); err != nil {
		return err
	}
	if mounted, err := c.storage.MountedAt(rootOf(c.entry)); err != nil || mounted != "" {
		return err
	}
	return c.storage.MountAt(name, rootOf(c.entry))
}

func (c command) detach() error {
	switch _, _, err := c.parse("", 0); {
	case err != nil:
		return err
	case c.entry.Kernel != "":
		return c.invalid()
	case !c.entry.AtLeastInstalled():
		return c.failf("must be installed before detach.")
	case c.entry.Brand == zones.Omicron1:
		return c.missingHook()
	}
	config, err := os.ReadFile(c.store.ConfigPath(c.entry.Name))
	if err := errors.Join(err, c.confined(c.entry.Path)); err != nil {
		return err
	}
	return c.locked(func() error {
		if zones.FromPackages(c.entry.Brand) {
			if err := c.detachPackages(); err != nil {
				return err
			}
		}
		if err := os.WriteFile(filepath.Join(c.entry.Path, detachedConfig), config, 0o644); err != nil {
			return err
		}
		return c.setStored(zones.Configured)
	})
}

func (c command) detachPackages() error {
	if err := c.needsSimulatedZFS(); err != nil {
		return err
	}
	root, err := c.activeRoot(c.entry)
	if err != nil {
		return c.fatal("%s", strings.TrimPrefix(err.Error(), "ERROR: "))
	}
	return c.changeRoot(root.Name, "set zoned=off", "set canmount=on", "set mountpoint="+rootOf(c.entry))
}
