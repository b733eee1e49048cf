package zfsx

import (
	"path"
	"slices"
	"strings"
)

// Tree is an index of datasets at one moment. Nothing that it returns may be changed. A nil Tree is empty.
type Tree struct {
	all    []*Dataset
	byName map[string]*Dataset
	below  map[string][]*Dataset // direct children and snapshots
	clones map[string][]*Dataset
	byPath map[string]*Dataset // by mountpoint on the host
}

// NewTree indexes datasets, and keeps the slice. Every list that the Tree returns is in order of name.
func NewTree(datasets []Dataset) *Tree {
	t := &Tree{
		all:    make([]*Dataset, len(datasets)),
		byName: make(map[string]*Dataset, len(datasets)),
		below:  map[string][]*Dataset{},
		clones: map[string][]*Dataset{},
		byPath: map[string]*Dataset{},
	}
	for i := range datasets {
		t.all[i] = &datasets[i]
	}
	slices.SortFunc(t.all, compareNames)
	for _, d := range t.all {
		t.byName[d.Name] = d
		if parent := parentOf(d.Name); parent != "" {
			t.below[parent] = append(t.below[parent], d)
		}
		if d.Origin != "" {
			t.clones[d.Origin] = append(t.clones[d.Origin], d)
		}
		if at := path.Clean(d.Mountpoint); d.mountsOnHost() {
			if rival := t.byPath[at]; rival == nil || d.Mounted && !rival.Mounted {
				t.byPath[at] = d
			}
		}
	}
	return t
}

// mountsOnHost reports whether the dataset's mountpoint is a place on the host where it is, or is meant to be.
func (d *Dataset) mountsOnHost() bool {
	_, inPool, _ := strings.Cut(d.Name, "/")
	otherBootEnvironment := d.CanMount == CanMountNoAuto && strings.HasPrefix(inPool, "ROOT/")
	return path.IsAbs(d.Mountpoint) && !d.Zoned && (d.Mounted || d.CanMount != CanMountOff && !otherBootEnvironment)
}

// Holder returns the filesystem, mounted or not, whose mountpoint is the longest prefix of a path on the host, or nil.
// Of two with one mountpoint it takes the mounted one. It passes over those that never mount there: zoned ones, those
// with canmount=off, and boot environments that are not in use. Symlinks are the caller's to resolve.
func (t *Tree) Holder(hostPath string) *Dataset {
	if t == nil || !path.IsAbs(hostPath) {
		return nil
	}
	for at := path.Clean(hostPath); ; at = path.Dir(at) {
		if d := t.byPath[at]; d != nil || at == "/" {
			return d
		}
	}
}

func compareNames(a, b *Dataset) int { return strings.Compare(a.Name, b.Name) }

// parentOf returns a snapshot's dataset or a dataset's parent, and "" for a pool.
func parentOf(name string) string { return name[:max(strings.LastIndexAny(name, "/@"), 0)] }

func poolOf(name string) string { return name[:strings.IndexAny(name+"/", "/@")] }

// Get finds a dataset or snapshot.
func (t *Tree) Get(name string) (*Dataset, bool) {
	if t == nil {
		return nil, false
	}
	d, ok := t.byName[name]
	return d, ok
}

// Children returns the filesystems and volumes directly below name.
func (t *Tree) Children(name string) []*Dataset {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.below[name]), func(d *Dataset) bool { return d.Type == Snapshot })
}

// Below returns what a recursive destroy of name would take with it: its descendants, and their snapshots and its own.
func (t *Tree) Below(name string) []*Dataset {
	if t == nil {
		return nil
	}
	found := slices.Clone(t.below[name])
	for i := 0; i < len(found); i++ {
		found = append(found, t.below[found[i].Name]...)
	}
	slices.SortFunc(found, compareNames)
	return found
}

// Clones returns the datasets whose origin is snapshot, which need not be in the tree.
func (t *Tree) Clones(snapshot string) []*Dataset {
	if t == nil {
		return nil
	}
	return slices.Clip(t.clones[snapshot])
}

// All returns every dataset and snapshot.
func (t *Tree) All() []*Dataset {
	if t == nil {
		return nil
	}
	return t.all
}
