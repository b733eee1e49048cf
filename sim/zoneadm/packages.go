package zoneadm

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

// The brands that install from packages (sparse, lipkg, ipkg and pkgsrc) keep
// the root in a boot environment below the zonepath's dataset.
const (
	environments    = "/ROOT"
	bootEnvironment = environments + "/zbe"
	// hostEnvironment is the UUID of the host's only boot environment.
	hostEnvironment = "5ed51b00-0000-4000-8000-000000000001"
)

func (c command) isSparse() bool { return c.entry.Brand == "sparse" || c.entry.Brand == "pkgsrc" }

func (c command) installPackages() error {
	start := time.Now()
	letters, synopsis := "a:c:d:e:k:P:psuv", "[-P publisher=uri] [-e extrapkg [...]]"
	if c.isSparse() {
		letters, synopsis = "sv", "[-s|-v]"
	}
	options, operands, err := tool.Getopt(c.args, letters)
	if err != nil || len(operands) > 0 {
		return problemf("Usage: install %s", synopsis)
	}
	if options.Has('a') || options.Has('d') {
		return tool.NotModelled("installing from an archive or a directory")
	}
	dataset, err := c.storage.MountedAt(c.entry.Path)
	if err != nil {
		return err
	} else if dataset == "" {
		return problemf("ERROR: the zonepath must be a ZFS dataset.\nThe parent directory of the zonepath must be a ZFS dataset so that the\nzonepath ZFS dataset can be created properly.")
	}
	if err := c.createBootEnvironment(dataset); err != nil {
		return problemf("%v\nERROR: Unable to create the zone's ZFS dataset.", err)
	}
	if err := c.mountRoot(c.entry); err != nil {
		return err
	}
	root, err := os.OpenRoot(rootOf(c.entry))
	if err != nil {
		return err
	}
	defer root.Close()
	c.Spend(Installing)
	for _, name := range rootDirs {
		if err := root.MkdirAll(name, 0o755); err != nil {
			return err
		}
	}
	if err := c.writeSystemFiles(root); err != nil {
		return err
	}
	c.call.Printf("Done: Installation completed in %.3f seconds.\n", time.Since(start).Seconds())
	return nil
}

func (c command) createBootEnvironment(dataset string) error {
	var commands [][]string
	if _, err := c.storage.Lookup(dataset + environments); err != nil {
		commands = append(commands, []string{"-o", "mountpoint=legacy", "-o", "zoned=on", dataset + environments})
	}
	commands = append(commands, []string{
		"-o", "canmount=noauto", "-o", "org.opensolaris.libbe:active=on",
		"-o", "org.opensolaris.libbe:parentbe=" + hostEnvironment, dataset + bootEnvironment,
	})
	if c.isSparse() {
		for _, child := range []string{"/svc", "/fm"} {
			commands = append(commands, []string{"-o", "canmount=noauto", dataset + bootEnvironment + child})
		}
	}
	for _, args := range commands {
		if _, err := c.storage.ZFS(append([]string{"create"}, args...)...); err != nil {
			return err
		}
	}
	return nil
}

// mountRoot mounts a zone's boot environment, if its brand has one. It stays mounted after a halt.
func (h *Host) mountRoot(entry zones.Entry) error {
	if entry.Brand == zones.Omicron1 {
		return nil
	}
	if mounted, err := h.storage.MountedAt(rootOf(entry)); err != nil || mounted != "" {
		return err
	}
	dataset, err := h.storage.MountedAt(entry.Path)
	if err != nil {
		return err
	}
	if _, err := h.storage.Lookup(dataset + bootEnvironment); dataset == "" || err != nil {
		return problemf("ERROR: no active dataset.")
	}
	return h.storage.MountAt(dataset+bootEnvironment, rootOf(entry))
}

// uninstallPackages destroys the boot environment, then each dataset above it
// up to the zonepath's that has no child filesystem left.
func (c command) uninstallPackages(dataset string) error {
	defer c.Spend(Uninstalling)
	if dataset == "" {
		return nil
	}
	if err := errors.Join(c.storage.UnmountAt(rootOf(c.entry)), os.RemoveAll(rootOf(c.entry))); err != nil {
		return err
	}
	for _, name := range []string{dataset + bootEnvironment, dataset + environments, dataset} {
		tree, err := c.storage.Tree(name)
		if err != nil {
			continue // an install that failed early did not make it
		}
		isChild := func(d zfs.Dataset) bool { return d.Name != name && !strings.Contains(d.Name, "@") }
		if name != dataset+bootEnvironment && slices.ContainsFunc(tree, isChild) {
			return nil
		}
		if err := c.destroy(name); err != nil {
			return problemf("%v\nError: unable to destroy %s.", err, name)
		}
	}
	return os.RemoveAll(c.entry.Path)
}

func (c command) destroy(name string) error {
	_, err := c.storage.ZFS("destroy", "-r", name)
	// zfs-fuse often calls a dataset busy just after unmounting it. illumos does not.
	for try := 0; err != nil && c.facts.RealZFS && try < 5; try++ {
		time.Sleep(50 * time.Millisecond)
		_, err = c.storage.ZFS("destroy", "-r", name)
	}
	return err
}
