package zoneadm

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

// seed is what the lx and illumos brands install from. One field is set.
type seed struct {
	snapshot        string
	stream, archive io.Reader
}

// hookFailure is a fatal error that a hook reports before it has logged a line.
func (c command) hookFailure(format string, args ...any) error {
	c.logf(c.entry, "ERROR: "+format, args...)
	return problemf("ERROR: "+format, args...)
}

func (c command) installSeed() error {
	options, _, err := tool.Getopt(c.args, "s:t:v")
	source := cmp.Or(options.Value('s'), options.Value('t'))
	if err != nil || source == "" {
		c.call.Printf("The installation source must be specified.\n")
		return problemf("")
	}
	dataset, err := c.storage.MountedAt(c.entry.Path)
	if err != nil {
		return err
	} else if dataset == "" {
		return c.hookFailure("Could not find the ZFS dataset of %s", c.entry.Path)
	}
	var from seed
	// Hooks run in /, so that is what a relative path starts from.
	if file, absent := os.Open(filepath.Join("/", source)); absent == nil {
		defer file.Close()
		from, err = c.fileSeed(source, file)
	} else {
		from, err = c.datasetSeed(source)
	}
	if err != nil {
		return err
	}
	c.Spend(Installing)
	plant := c.plantLX
	if c.entry.Brand == zones.Illumos {
		plant = c.plantIllumos
	}
	if err := plant(from, dataset); err != nil {
		c.logf(c.entry, "ERROR: %v", err) // by now the hook's standard error is its log
		return problemf("")
	}
	return nil
}

func (c command) fileSeed(name string, file io.Reader) (seed, error) {
	const tarMagicAt = 257
	contents, err := rootfs.Decompress(file)
	if _, notModelled := errors.AsType[*tool.ExitError](err); notModelled {
		return seed{}, err
	} else if err != nil {
		contents = bufio.NewReader(strings.NewReader(""))
	}
	switch head, _ := contents.Peek(2 * tarMagicAt); {
	case zfs.IsStream(head):
		c.call.Printf("Installing zone from ZFS stream\n")
		return seed{stream: contents}, nil
	case len(head) > tarMagicAt && bytes.HasPrefix(head[tarMagicAt:], []byte("ustar")):
		c.call.Printf("Installing zone from tar file %s\n", name)
		return seed{archive: contents}, nil
	}
	return seed{}, c.hookFailure("Seed file %s not in a supported format (data)", name)
}

func (c command) datasetSeed(name string) (seed, error) {
	found, err := c.storage.Lookup(name)
	switch {
	case filepath.IsAbs(name):
		return seed{}, c.hookFailure("Source file '%s' not found", name)
	case err != nil && strings.Contains(name, "@"):
		return seed{}, c.hookFailure("Could not find ZFS snapshot %s", name)
	case err != nil || found.Type == zfs.Volume:
		return seed{}, c.hookFailure("Could not find ZFS filesystem %s", name)
	case found.Type == zfs.Filesystem:
		name += c.facts.Now().UTC().Format("@2006-01-02:15:04:05")
		if c.call.Exit(c.zfs("snapshot "+name)) != 0 {
			return seed{}, c.hookFailure("ZFS snapshot (%s) failed (1)", name)
		}
	}
	c.call.Printf("Installing zone from ZFS filesystem %[1]s\nCloning from snapshot %[1]s\n", name)
	return seed{snapshot: name}, nil
}

// makeDataset makes a dataset that is absent, from a snapshot or a stream, or else empty.
func (c command) makeDataset(from seed, name string) error {
	switch {
	case from.snapshot != "":
		return c.zfs("clone " + from.snapshot + " " + name)
	case from.archive != nil:
		return c.zfs("create " + name)
	}
	var complaint strings.Builder
	if c.storage.Run(&tool.Call{Dir: c.dir, Name: "zfs", Args: []string{"recv", "-F", name}, Stdin: from.stream, Stdout: io.Discard, Stderr: &complaint}) != 0 {
		return fmt.Errorf("ZFS receive command failed: %s", strings.TrimSpace(complaint.String()))
	}
	return nil
}

func (c command) unpack(from seed) error {
	if err := os.MkdirAll(rootOf(c.entry), 0o755); err != nil || from.archive == nil {
		return err
	}
	return c.inRoot(c.entry, func(root *rootfs.Root) error { return root.Untar(from.archive, "/") })
}

// plantLX keeps the zonepath's dataset only for a tar file. Otherwise its properties and children are lost.
func (c command) plantLX(from seed, dataset string) error {
	if from.archive == nil {
		if err := c.zfs("destroy -fr " + dataset); err != nil {
			return err
		}
		if err := c.makeDataset(from, dataset); err != nil {
			return err
		}
	}
	return errors.Join(c.unpack(from), os.Chmod(c.entry.Path, 0o700), c.zfs("set devices=off "+dataset))
}

// plantIllumos makes a root that belongs to no environment of the host, but to a uuid of its own.
func (c command) plantIllumos(from seed, dataset string) error {
	own, name := uuid.NewString(), dataset+beadm.Container+"/illumos"
	if err := errors.Join(c.createContainer(dataset), c.makeDataset(from, name)); err != nil {
		return err
	}
	return errors.Join(c.zfs(
		"set "+beadm.UUIDProperty+"="+own+" "+dataset+beadm.Container, "set "+beadm.ParentProperty+"="+own+" "+name,
		"set "+beadm.ActiveProperty+"=on "+name, "set canmount=noauto "+name,
	), c.mountRoot(c.entry), c.unpack(from))
}

// uninstallAll destroys the zonepath's dataset with all its children, delegated data too.
func (c command) uninstallAll(dataset string) error {
	defer c.Spend(Uninstalling)
	if _, err := os.Stat(c.entry.Path); err != nil {
		// The hook's log makes the zonepath again, so a second try passes.
		return errors.Join(os.MkdirAll(c.entry.Path, 0o755), c.hookFailure("%s is not a directory", c.entry.Path))
	}
	if dataset == "" {
		return os.RemoveAll(c.entry.Path)
	}
	return c.zfs("destroy -r " + dataset)
}
