// Package beadm simulates boot environments: the host's, and the zone roots that belong to each.
package beadm

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// The properties that tie a zone's root to a boot environment of the host.
const (
	UUIDProperty   = "org.opensolaris.libbe:uuid"
	ParentProperty = "org.opensolaris.libbe:parentbe"
	ActiveProperty = "org.opensolaris.libbe:active"
	// Container is the child, of the root pool or of a zonepath's dataset, that holds the roots.
	Container = "/ROOT"
)

const firstName, firstUUID = "be", "5ed51b00-0000-4000-8000-000000000001"

type environment struct {
	Name, UUID string
	Created    time.Time
}

type state struct {
	// Container is empty on a host that has only its first environment, unmounted.
	Container     string
	Running, Next string
	All           []environment
}

func (s *state) find(name string) (environment, bool) {
	if i := slices.IndexFunc(s.All, func(e environment) bool { return e.Name == name }); i >= 0 {
		return s.All[i], true
	}
	return environment{}, false
}

// Host is a sandbox's boot environments. Of each, only /var/lib is modelled.
type Host struct {
	Dir     string
	Facts   tool.Host
	Storage zfs.Storage
}

func (h Host) statePath() string { return tool.StatePath(h.Dir, "environments.json") }

func (h Host) varLib() string { return filepath.Join(h.Dir, "var/lib") }

func (h Host) load() (state, error) {
	s, err := tool.Load[state](h.statePath())
	if s.All == nil {
		s = state{Running: firstName, Next: firstName, All: []environment{{Name: firstName, UUID: firstUUID}}}
	}
	return s, err
}

// Init mounts a new host's first environment. The machine's own zfs cannot.
func (h Host) Init(rootPool string) error {
	if h.Facts.RealZFS {
		return os.MkdirAll(h.varLib(), 0o755)
	}
	s, err := h.load()
	if err != nil {
		return err
	}
	s.Container, s.All[0].Created = rootPool+Container, h.Facts.Now()
	_, err = h.Storage.ZFS("set", UUIDProperty+"="+firstUUID, s.Container+"/"+firstName)
	return errors.Join(err, tool.Save(h.statePath(), s), h.Storage.MountAt(s.Container+"/"+firstName, h.varLib()))
}

// RunningUUID names the environment that the host booted from.
func (h Host) RunningUUID() (string, error) {
	s, err := h.load()
	running, _ := s.find(s.Running)
	return running.UUID, err
}

// Reboot runs the storage's reboot, and puts the activated environment's /var/lib under what is mounted there.
func (h Host) Reboot(storage func() error) error {
	s, err := h.load()
	if err != nil || s.Container == "" {
		return errors.Join(err, storage())
	}
	if _, err := h.uncover(); err != nil {
		return err
	}
	if err := storage(); err != nil {
		return err
	}
	covering, err := h.uncover()
	if err != nil {
		return err
	}
	removeEmpty(h.varLib())
	s.Running = s.Next
	if err := errors.Join(tool.Save(h.statePath(), s), h.Storage.MountAt(s.Container+"/"+s.Running, h.varLib())); err != nil {
		return err
	}
	for _, name := range slices.Backward(covering) {
		_, _ = h.Storage.ZFS("mount", name) // as on illumos, it stays unmounted if this environment has files there
	}
	return nil
}

// uncover unmounts the filesystems below /var/lib, and returns them deepest first.
func (h Host) uncover() (names []string, err error) {
	all, err := h.Storage.Inspect()
	inside := func(d zfs.Dataset) string { return strings.TrimPrefix(d.Mountpoint, h.Dir) }
	slices.SortFunc(all, func(a, b zfs.Dataset) int { return cmp.Compare(inside(b), inside(a)) })
	for _, d := range all {
		if d.Mounted && !d.Zoned && strings.HasPrefix(inside(d), "/var/lib/") {
			names = append(names, d.Name)
			err = errors.Join(err, h.Storage.UnmountAt(h.Dir+inside(d)))
		}
	}
	return names, err
}

func removeEmpty(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmpty(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}

// Roots lists the roots under a zonepath's dataset that belong to an environment, or with "" to any.
func (h Host) Roots(zonepathDataset, uuid string) []zfs.Dataset {
	tree, _ := h.Storage.Tree(zonepathDataset + Container) // with no container there is no root
	return slices.DeleteFunc(tree, func(d zfs.Dataset) bool {
		return d.Type != zfs.Filesystem || path.Dir(d.Name) != zonepathDataset+Container || uuid != "" && property(d, ParentProperty) != uuid
	})
}

func property(d zfs.Dataset, name string) string { return cmp.Or(d.Local[name], d.Received[name]) }

// ActiveRoot is the one root that a zone boots from under an environment. The error is the brands' text.
func (h Host) ActiveRoot(zonepathDataset, uuid string) (zfs.Dataset, error) {
	roots := slices.DeleteFunc(h.Roots(zonepathDataset, uuid), func(d zfs.Dataset) bool { return property(d, ActiveProperty) != "on" })
	switch len(roots) {
	case 0:
		return zfs.Dataset{}, tool.Exitf(1, "ERROR: no active dataset.")
	case 1:
		return roots[0], nil
	}
	return zfs.Dataset{}, tool.Exitf(1, "ERROR: multiple active datasets.")
}

// UUIDOf reads the uuid that the illumos brand keeps on a zone's container in place of the host's.
func (h Host) UUIDOf(zonepathDataset string) string {
	container, _ := h.Storage.Lookup(zonepathDataset + Container)
	return property(container, UUIDProperty)
}
