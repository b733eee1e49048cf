package zoneadm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sledctl/sledctl/sim/layer"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
)

const (
	baselineArchive = "files.tar.gz"
	baselineList    = "gzonly.txt"
)

// rootDirs are the directories that a root of any brand has.
var rootDirs = []string{"etc/svc", "var/svc/log", "var/svc/manifest/site", "var/svc/profile"}

// BaselineDir is where a sandbox keeps the omicron1 brand's baseline.
func BaselineDir(dir string) string { return filepath.Join(dir, "var/run/brand/omicron1/baseline") }

// WriteBaseline makes the baseline. Its bytes, and etc/baseline in a root
// installed from it, depend on the edition alone.
func WriteBaseline(dir string, edition int) error {
	entries := []layer.Entry{layer.File("etc/baseline", fmt.Sprintln(edition))}
	for _, name := range rootDirs {
		entries = append(entries, layer.Dir(name))
	}
	archive, err := layer.Build(layer.Baseline, entries)
	if err != nil {
		return err
	}
	return errors.Join(
		tool.WriteFile(filepath.Join(BaselineDir(dir), baselineArchive), archive),
		tool.WriteFile(filepath.Join(BaselineDir(dir), baselineList), []byte("usr/sbin/zoneadm\nusr/sbin/zonecfg\n")),
	)
}

// writeSystemFiles stands for the operating system that an install puts in a root.
func (h *Host) writeSystemFiles(root *rootfs.Root) error {
	return errors.Join(root.Chmod("/", 0o755), root.PutText(releaseFile, h.facts.Build+"\n"), root.PutText(initPath, ""))
}

func (c command) installOmicron1() error {
	c.call.Printf("INFO: omicron: installing zone %s @ %q...\n", c.entry.Name, c.entry.Path)
	if err := c.fillOmicron1Root(); err != nil {
		return problemf("Error: %v", err)
	}
	c.call.Printf("INFO: omicron: install complete, probably!\n")
	return nil
}

func (c command) fillOmicron1Root() error {
	if err := os.Mkdir(rootOf(c.entry), 0o755); err != nil {
		return fmt.Errorf("creating zone root: %s", rootfs.Strerror(err))
	}
	root, err := os.OpenRoot(rootOf(c.entry))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := c.inRoot(c.entry, c.writeSystemFiles); err != nil {
		return err
	}
	for _, name := range []string{baselineList, baselineArchive} {
		if _, err := os.Stat(filepath.Join(BaselineDir(c.dir), name)); err != nil {
			return fmt.Errorf("could not locate %q in any baseline directory", name)
		}
	}
	if err := layer.Unpack(filepath.Join(BaselineDir(c.dir), baselineArchive), layer.Baseline, root); err != nil {
		return err
	}
	// The real baseline holds a repository.
	if err := smf.Install(rootOf(c.entry)); err != nil {
		return err
	}
	// The images come last, so a root whose install was killed lacks them.
	c.Spend(Installing)
	for _, image := range c.args {
		c.call.Printf("INFO: omicron: unpacking image %q...\n", image)
		// Hooks run in /, so that is what a relative path starts from.
		if err := layer.Unpack(filepath.Join("/", image), layer.Layer, root); err != nil {
			return err
		}
	}
	return nil
}

// uninstallOmicron1 leaves the zonepath's dataset, and all in it but the root.
func (c command) uninstallOmicron1() error {
	c.call.Printf("INFO: omicron: uninstalling zone %s...\n", c.entry.Name)
	defer c.Spend(Uninstalling)
	return os.RemoveAll(rootOf(c.entry))
}
