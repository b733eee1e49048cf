package zoneadm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/packages"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

// BlankPassword is the hash of the empty password that an install or a clone gives root.
const BlankPassword = "$5$kr1VgdIt$OUiUAyZCDogH/uaxH71rMeQxvpDEY2yX.x0ZQRnmeb9"

const (
	releaseFile = "/etc/release"
	stockHosts  = "::1\t\tlocalhost\n127.0.0.1\tlocalhost loghost\n"
	filesOnly   = "hosts:      files\n"
)

// fatal is a package brand's fatal error, which goes to standard output.
func (c command) fatal(format string, args ...any) error {
	c.call.Printf("ERROR: "+format+"\n", args...)
	return problemf("")
}

// datasetAt is the dataset that a package brand insists on finding at a path.
func (c command) datasetAt(path string) (string, error) {
	dataset, err := c.storage.MountedAt(path)
	if err == nil && dataset == "" {
		err = c.fatal("the zonepath must be a ZFS dataset.\nThe parent directory of the zonepath must be a ZFS dataset so that the\nzonepath ZFS dataset can be created properly.")
	}
	return dataset, err
}

func (h *Host) image(root *rootfs.Root, brand string) packages.Image {
	return packages.Image{Root: root, Facts: h.facts, Sparse: zones.IsSparse(brand), Getenv: os.Getenv}
}

func (c command) installPackages() error {
	start := time.Now()
	letters, synopsis := "a:c:d:e:k:P:psuv", "[-P publisher=uri] [-e extrapkg [...]]"
	if zones.IsSparse(c.entry.Brand) {
		letters, synopsis = "sv", "[-s|-v]"
	}
	options, operands, err := tool.Getopt(c.args, letters)
	if err != nil || len(operands) > 0 {
		return problemf("Usage: install %s", synopsis)
	}
	if options.Has('a') || options.Has('d') {
		return tool.NotModelled("installing from an archive or a directory")
	}
	dataset, err := c.datasetAt(c.entry.Path)
	if err != nil {
		return err
	}
	if err := c.createRoot(dataset); err != nil {
		c.call.Warnf("%v", err)
		return c.fatal("Unable to create the zone's ZFS dataset.")
	}
	c.call.Printf("       Image: Preparing at %s.\nSanity Check: Looking for 'entire' incorporation.\n", rootOf(c.entry))
	err = c.inRoot(c.entry, func(root *rootfs.Root) error {
		image := c.image(root, c.entry.Brand)
		if !image.Reachable(false, "https_proxy") {
			return c.fatal("Unable to locate the incorporation 'entire@11' in the preferred publisher 'omnios'.\nUse -P to supply a publisher which contains this package.")
		}
		c.call.Printf("  Installing: Packages (output follows)\n")
		c.Spend(Installing)
		if extra := options.Values('e'); len(extra) > 0 {
			pkg := *c.call
			pkg.Args = append([]string{"install"}, extra...)
			if _, err := image.Pkg(&pkg); c.call.Exit(err) != 0 {
				return c.fatal("failed to install package")
			}
		}
		return c.fillRoot(root)
	})
	if err == nil {
		c.call.Printf("        Done: Installation completed in %.3f seconds.\n", time.Since(start).Seconds())
	}
	return err
}

func (c command) fillRoot(root *rootfs.Root) error {
	err := root.Put("/etc/shadow", strings.NewReader("root:"+BlankPassword+":6445::::::\n"), 0o600)
	for _, name := range append([]string{"root", "opt", "var/tmp"}, rootDirs...) {
		err = errors.Join(err, root.MkdirAll(name, 0o755))
	}
	for name, text := range map[string]string{
		"/etc/passwd": shell.StockUsers, "/etc/group": shell.StockGroups, "/etc/inet/hosts": stockHosts,
		"/etc/nsswitch.conf": filesOnly, "/etc/nsswitch.dns": "hosts:      files dns\n",
	} {
		err = errors.Join(err, root.PutText(name, text))
	}
	return errors.Join(err, smf.Install(rootOf(c.entry)), c.writeSystemFiles(root))
}

func (c command) createContainer(dataset string) error {
	if _, err := c.storage.Lookup(dataset + beadm.Container); err == nil {
		return nil
	}
	return c.zfs("create -o mountpoint=legacy -o zoned=on " + dataset + beadm.Container)
}

// zfs runs command lines, whose words hold no space, until one fails.
func (h *Host) zfs(lines ...string) error {
	for _, line := range lines {
		if _, err := h.storage.ZFS(strings.Fields(line)...); err != nil {
			return err
		}
	}
	return nil
}

func (c command) createRoot(dataset string) error {
	uuid, err := c.Environments().RunningUUID()
	if err := errors.Join(err, c.createContainer(dataset)); err != nil {
		return err
	}
	name := c.Environments().FreeRoot(dataset)
	lines := []string{fmt.Sprintf("create -o canmount=noauto %s %s", strings.Join(beadm.RootOptions(uuid), " "), name)}
	if zones.IsSparse(c.entry.Brand) {
		lines = append(lines, "create -o canmount=noauto "+name+"/svc", "create -o canmount=noauto "+name+"/fm")
	}
	if err := c.zfs(lines...); err != nil {
		return err
	}
	return c.storage.MountAt(name, rootOf(c.entry))
}

// activeRoot is the dataset that a zone boots from. It has no name for an illumos zone of the kind that has none.
func (h *Host) activeRoot(entry zones.Entry) (root zfs.Dataset, err error) {
	dataset, err := h.storage.MountedAt(entry.Path)
	if err != nil {
		return root, err
	}
	uuid, err := h.Environments().RunningUUID()
	if entry.Brand == zones.Illumos {
		uuid = h.Environments().UUIDOf(dataset)
	}
	if err != nil || uuid == "" {
		return root, err
	}
	return h.Environments().ActiveRoot(dataset, uuid)
}

// mountRoot mounts a zone's boot environment, if its brand has one. It stays mounted after a halt.
func (h *Host) mountRoot(entry zones.Entry) error {
	if !zones.FromPackages(entry.Brand) && entry.Brand != zones.Illumos {
		return nil
	}
	active, err := h.activeRoot(entry)
	if err != nil || active.Name == "" {
		return err
	} else if active.Mountpoint != "legacy" {
		return problemf("filesystem '%s' cannot be mounted using 'mount -F zfs'\nERROR: Unable to mount the zone's ZFS dataset.", active.Name)
	}
	if mounted, err := h.storage.MountedAt(rootOf(entry)); err != nil || mounted == active.Name {
		return err
	}
	if err := h.storage.UnmountAt(rootOf(entry)); err != nil {
		return err
	}
	return h.storage.MountAt(active.Name, rootOf(entry))
}

// uninstallPackages destroys the roots of the host's running environment, then
// each dataset above them up to the zonepath's that has no child filesystem left.
func (c command) uninstallPackages(dataset string) error {
	defer c.Spend(Uninstalling)
	uuid, err := c.Environments().RunningUUID()
	if err != nil || dataset == "" {
		return err
	}
	roots := c.Environments().Roots(dataset, uuid)
	if _, absent := c.storage.Lookup(dataset + beadm.Container); absent == nil && zones.IsSparse(c.entry.Brand) && len(roots) != 1 {
		c.call.Printf("Error: Found %d top-level filesystems.\n", len(roots))
		return problemf("")
	}
	if err := errors.Join(c.storage.UnmountAt(rootOf(c.entry)), os.RemoveAll(rootOf(c.entry))); err != nil {
		return err
	}
	for _, root := range roots {
		if err := c.Environments().DestroyRoot(root.Name, dataset+beadm.Container+"/"); err != nil {
			return problemf("%v\nError: unable to destroy %s.", err, root.Name)
		}
	}
	if gone, err := c.Environments().DestroyIfEmpty(dataset); !gone {
		return err
	}
	return os.RemoveAll(c.entry.Path)
}

// Pkg is the host's pkg command. With -R, a zone that runs imports the new manifests at once.
func (h *Host) Pkg(call *tool.Call) error {
	top := packages.RootOption(call.Args)
	if top == "" {
		return h.image(nil, "").HostPkg(call)
	}
	entries, err := h.store.List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := os.Stat(top + releaseFile); err == nil && rootOf(entry) == filepath.Clean(top) && zones.FromPackages(entry.Brand) {
			return h.inRoot(entry, func(root *rootfs.Root) error {
				manifests, err := h.image(root, entry.Brand).Pkg(call)
				if len(manifests) == 0 || entry.Kernel != zones.Running {
					return err
				}
				inside := *call
				inside.Zone, inside.Name, inside.Args = entry.Name, "svccfg", append([]string{"import"}, manifests...)
				return errors.Join(err, tool.Exitf(smf.Run(&inside, h, h.facts), ""))
			})
		}
	}
	return problemf("pkg: No image rooted at '%s'", top)
}
