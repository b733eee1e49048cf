package rig

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/sim/tool"
)

const markerFile = "rig-marker"

type kind string

const (
	aZone    kind = "zone"
	aLink    kind = "link"
	aDataset kind = "dataset"
)

// thing is a zone, a link or a dataset.
type thing struct {
	kind kind
	name string
}

func (t thing) String() string { return string(t.kind) + " " + t.name }

// protection is what a protected dataset must go on having.
type protection struct {
	guid   uint64
	marked bool
}

// known is what the test has told the checker, and the processes it has running.
type known struct {
	foreign   map[thing]string
	protected map[string]protection

	mutex   sync.Mutex
	running map[*Process]bool
}

func newKnown() *known { return &known{protected: map[string]protection{}} }

func (k *known) clone() *known {
	return &known{foreign: maps.Clone(k.foreign), protected: maps.Clone(k.protected)}
}

// started has the process killed when the test ends, and lets go of those that have ended.
func (k *known) started(t testing.TB, p *Process) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.running == nil {
		k.running = map[*Process]bool{}
		t.Cleanup(func() {
			k.mutex.Lock()
			defer k.mutex.Unlock()
			for p := range k.running {
				p.kill()
			}
			k.running = nil
		})
	}
	maps.DeleteFunc(k.running, func(p *Process, _ bool) bool { return p.Exited() })
	k.running[p] = true
}

// fingerprints describes each thing by all that sledctl could change in it. Physical links and the underlay are left out,
// as they come and go with the host; so is `zoned`, which booting a zone sets on an attached dataset.
func fingerprints(view sim.View) map[thing]string {
	prints := map[thing]string{}
	for _, z := range view.Zones {
		prints[thing{aZone, z.Name}] = fmt.Sprintf("%s id=%d uuid=%s boots=%d %v", z.State, z.ID, z.UUID, z.Boots, z.Config)
	}
	for _, l := range view.Links {
		if l.Class != "phys" && l.Name != sim.Underlay && l.Name != sim.UnderlayStub {
			prints[thing{aLink, l.Name}] = fmt.Sprintf("over=%s mac=%s vlan=%d mtu=%d %s %s", l.Over, l.MAC, l.VLAN, l.MTU, l.Protection, l.AllowedIPs)
		}
	}
	for _, d := range view.Datasets {
		local := maps.Clone(d.Local)
		delete(local, "zoned")
		prints[thing{aDataset, d.Name}] = fmt.Sprintf("guid=%d origin=%s holds=%d %v", d.GUID, d.Origin, d.Holds, local)
	}
	return prints
}

// Plant runs do as another tool would. The zones, links and datasets that it makes are foreign: sledctl must leave
// them just as they are. It may change or remove foreign things too.
func (r *Rig) Plant(do func()) {
	r.T.Helper()
	before := fingerprints(r.View())
	r.fail(touched(r.known.foreign, before))
	do()
	after := fingerprints(r.View())
	maps.DeleteFunc(after, func(t thing, _ string) bool {
		_, existed := before[t]
		_, foreign := r.known.foreign[t]
		return existed && !foreign
	})
	r.known.foreign = after
}

// Reboot reboots the host, and tells the checker what that did to foreign zones and links.
func (r *Rig) Reboot(options sim.RebootOptions) {
	r.T.Helper()
	r.Plant(func() { r.Must(sim.Reboot(r.Dir, options)) })
}

// Protect tells the checker that these datasets, and the filesystems below them, hold data. Each gets a marker file
// where its files can be reached. They may outlive their record.
func (r *Rig) Protect(datasets ...string) {
	r.T.Helper()
	view := r.View()
	for _, name := range datasets {
		if _, ok := view.Dataset(name); !ok {
			r.T.Fatalf("the host has no dataset %s to protect", name)
		}
		for _, d := range view.Datasets {
			if !within(d.Name, name) || strings.Contains(d.Name, "@") {
				continue
			}
			folder, reachable := r.filesOf(view, d)
			if reachable {
				r.Must(os.WriteFile(filepath.Join(folder, markerFile), []byte(d.Name), 0o644))
			}
			r.known.protected[d.Name] = protection{d.GUID, reachable}
		}
	}
}

// ProtectZone protects a record's data, and its root if that is kept.
func (r *Rig) ProtectZone(name string) {
	r.T.Helper()
	r.Protect(precious(r.Record(name))...)
}

// Release makes the checker forget that these things, and the datasets below them, are protected or foreign: before
// a purge, or an adoption.
func (r *Rig) Release(names ...string) {
	for _, name := range names {
		maps.DeleteFunc(r.known.protected, func(dataset string, _ protection) bool { return within(dataset, name) })
		maps.DeleteFunc(r.known.foreign, func(t thing, _ string) bool { return within(t.name, name) })
	}
}

// ReleaseZone undoes ProtectZone.
func (r *Rig) ReleaseZone(name string) {
	r.T.Helper()
	record := r.Record(name)
	names := slices.Concat(precious(record), slices.Collect(maps.Values(record.Moves)))
	r.Release(names...)
	// Some may have been protected under an earlier name.
	for _, d := range r.View().Datasets {
		if slices.ContainsFunc(names, func(name string) bool { return within(d.Name, name) }) {
			maps.DeleteFunc(r.known.protected, func(_ string, was protection) bool { return was.guid == d.GUID })
		}
	}
}

// filesOf finds a dataset's files: at its mountpoint, or where the simulated ZFS keeps them meanwhile.
func (r *Rig) filesOf(view sim.View, d sim.Dataset) (folder string, reachable bool) {
	if d.Place != sim.Imported {
		return "", false
	}
	for _, pool := range view.Pools {
		if pool.Name == d.Pool {
			folder = tool.StatePath(r.Dir, path.Join("zfs/pools", strconv.FormatUint(pool.GUID, 10), "store", strconv.FormatUint(d.GUID, 10)))
		}
	}
	if _, err := os.Stat(folder); err == nil {
		return folder, true
	}
	if zonepath, ok := view.Dataset(strings.TrimSuffix(d.Name, "/ROOT/zbe")); ok && zonepath.Name != d.Name {
		return filepath.Join(zonepath.Mountpoint, "root"), d.Mounted && within(zonepath.Mountpoint, r.Dir)
	}
	return d.Mountpoint, d.Mounted && !d.Zoned && within(d.Mountpoint, r.Dir)
}

// within reports whether a dataset, snapshot or path is parent or lies below it.
func within(name, parent string) bool {
	return name == parent || strings.HasPrefix(name, parent+"/") || strings.HasPrefix(name, parent+"@")
}

// Protects reports whether the dataset is protected, under this name or an earlier one.
func (r *Rig) Protects(dataset string) bool {
	d, _ := r.View().Dataset(dataset)
	_, ok := r.known.protected[dataset]
	return ok || slices.ContainsFunc(slices.Collect(maps.Values(r.known.protected)), func(was protection) bool { return was.guid == d.GUID })
}

// Disown tells the checker that these things, and the datasets below them, are now foreign: after a release.
func (r *Rig) Disown(names ...string) {
	r.T.Helper()
	for t, print := range fingerprints(r.View()) {
		if slices.ContainsFunc(names, func(name string) bool { return within(t.name, name) }) {
			r.known.foreign[t] = print
		}
	}
}
