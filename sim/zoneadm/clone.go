package zoneadm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

func (c command) clone() error {
	options, operands, err := c.parse("m:s:", 1)
	if err != nil {
		return err
	}
	if err := c.checkConfigured(); err != nil {
		return err
	}
	source, err := c.store.Get(operands[0])
	switch {
	case err != nil:
		return problemf("zoneadm: %s: %v", operands[0], err)
	case source.Kernel != "":
		return c.failf("clone operation is invalid for %s zones.", source.Kernel)
	case !source.AtLeastInstalled():
		return problemf("zoneadm: zone %s is %s; installed is required.", source.Name, source.Stored)
	case source.Brand != c.entry.Brand:
		return problemf("zoneadm: Zones '%s' and '%s' have different brand types.", c.entry.Name, source.Name)
	case options.Has('m'):
		return tool.NotModelled("zoneadm clone -m")
	}
	snapshot := options.Value('s')
	return c.throughIncomplete(func() error {
		switch {
		case c.entry.Brand == zones.Omicron1:
			return c.missingHook()
		case zones.FromPackages(c.entry.Brand):
			return c.clonePackages(source, snapshot[strings.Index(snapshot, "@")+1:])
		}
		return c.cloneZonepath(source, snapshot)
	}, zones.Installed)
}

func (c command) missingHook() error { return problemf("Error: unrecognised command Some(%q)", c.name) }

// needsSimulatedZFS refuses what moves a root's dataset, which the machine's own zfs cannot mount.
func (c command) needsSimulatedZFS() error {
	if c.facts.RealZFS {
		return tool.NotModelled("the %s brand's %s with the machine's zfs", c.entry.Brand, c.name)
	}
	return nil
}

// freeSnapshot takes the first snapshot that a dataset lacks, of the name, then of that and 1 to 99.
func (c command) freeSnapshot(command, dataset, first, stem string) (string, error) {
	var err error
	for name, n := first, 1; n <= 100; name, n = fmt.Sprint(stem, n), n+1 {
		if err = c.zfs(command + " " + dataset + "@" + name); err == nil {
			return name, nil
		}
	}
	return "", err
}

func (c command) clonePackages(source zones.Entry, snapshot string) error {
	if err := c.needsSimulatedZFS(); err != nil {
		return err
	}
	root, err := c.activeRoot(source)
	if err != nil {
		return c.fatal("%s", strings.TrimPrefix(err.Error(), "ERROR: "))
	}
	if _, err := c.storage.Lookup(root.Name + "@" + snapshot); snapshot != "" && err != nil {
		return c.fatal("Error: specified snapshot is invalid for this source zone.")
	}
	parent, err := c.datasetAt(filepath.Dir(c.entry.Path))
	if err != nil {
		return err
	}
	dataset := parent + "/" + filepath.Base(c.entry.Path)
	c.call.Exit(c.zfs("create " + dataset)) // one that exists is kept, after the complaint
	uuid, err := c.Environments().RunningUUID()
	if err = errors.Join(err, os.Chmod(c.entry.Path, 0o700), c.createContainer(dataset)); err == nil && snapshot == "" {
		snapshot, err = c.freeSnapshot("snapshot -r", root.Name, c.entry.Name+"_snap", c.entry.Name+"_snap")
	}
	if err == nil {
		err = c.Environments().CloneRoot(root.Name, snapshot, c.Environments().FreeRoot(dataset), beadm.RootOptions(uuid)...)
	}
	if c.call.Exit(err) != 0 {
		return c.fatal("Unable to create the zone's ZFS dataset.")
	}
	if err := c.mountRoot(c.entry); err != nil {
		return err
	}
	return c.inRoot(c.entry, c.unconfigure)
}

// unconfigure takes a clone's identity away, and makes root's password blank.
func (c command) unconfigure(root *rootfs.Root) error {
	err := errors.Join(
		shell.ChangePassword(root, "root", func(string) string { return BlankPassword }),
		smf.SetProperty(smf.Zone{Root: rootOf(c.entry)}, smf.IPManagement, firstBootDone, smf.Value{}),
		root.PutText(ipadmStore, ""), root.PutText("/etc/inet/hosts", stockHosts),
	)
	for _, name := range strings.Fields("nodename resolv.conf defaultrouter defaultdomain inet/static_routes") {
		err = errors.Join(err, root.RemoveAll("/etc/"+name))
	}
	for _, kind := range []string{"rsa", "ecdsa", "ed25519"} {
		key := "/etc/ssh/ssh_host_" + kind + "_key"
		err = errors.Join(err, root.RemoveAll(key), root.RemoveAll(key+".pub"))
	}
	return err
}

// cloneZonepath is zoneadm's own clone: of the zonepath's dataset alone, with nothing unconfigured.
func (c command) cloneZonepath(source zones.Entry, snapshot string) error {
	dataset, sourceErr := c.storage.MountedAt(source.Path)
	parent, parentErr := c.storage.MountedAt(filepath.Dir(c.entry.Path))
	if err := errors.Join(sourceErr, parentErr); err != nil {
		return err
	}
	if snapshot == "" && dataset != "" {
		name, err := c.freeSnapshot("snapshot", dataset, "SUNWzone1", "SUNWzone")
		if err != nil {
			return err
		}
		snapshot = dataset + "@" + name
	}
	if parent != "" && c.zfs("clone "+snapshot+" "+parent+"/"+filepath.Base(c.entry.Path)) == nil {
		c.call.Printf("Cloning snapshot %s\nInstead of copying, a ZFS clone has been created for this zone.\n", snapshot)
		return os.Chmod(c.entry.Path, 0o700)
	}
	if err := c.createZonepathDataset(); err != nil {
		return err
	}
	c.call.Printf("Copying %s...\n", source.Path)
	return os.CopyFS(rootOf(c.entry), os.DirFS(rootOf(source)))
}
