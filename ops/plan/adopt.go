package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Locate places a new record where the host already has its zone or datasets.
// config is that of the zone with its name, if there is one. The intent is
// running if the zone is, or has left a disposable root; adopting starts nothing.
func (s Survey) Locate(in ledger.Intent, config zonex.Config) (ledger.Intent, *Verdict) {
	zone, exists := s.Zones[in.Name]
	var homes []Holding
	s.eachDataset(func(pool ledger.Pool, tree *zfsx.Tree, d *zfsx.Dataset) {
		root := path.Join(base(pool.Name, tree), zoneContainer, in.Name)
		switch {
		case exists && d.Mountpoint == zone.Path && d.Mounted && !d.Zoned && d.Name != pool.Name:
			homes = append(homes, Holding{pool, d.Name})
		case exists, pool.Name != cmp.Or(in.Pool.Name, in.Spec.Pool, pool.Name), slices.Contains(homes, Holding{pool, root}):
		case d.Name == root, slices.ContainsFunc(in.Spec.Data, func(data spec.Data) bool {
			return data.Pool == "" && d.Name == path.Join(base(pool.Name, tree), dataContainer, in.Name, data.Name)
		}):
			homes = append(homes, Holding{pool, root})
		}
	})
	switch {
	case exists && len(homes) == 0:
		return in, refuse("its zonepath %s is not the mountpoint of a dataset of its own", zone.Path)
	case len(homes) > 1:
		return in, refuse("it has datasets on both %s and %s", homes[0].Pool.Name, homes[1].Pool.Name).advise("name the pool in the spec")
	case len(homes) == 1:
		if want := cmp.Or(in.Pool.Name, in.Spec.Pool); want != "" && want != homes[0].Pool.Name {
			return in, refuse("its root is on pool %s, not %s", homes[0].Pool.Name, want)
		}
		if s.named()[homes[0].Dataset] {
			return in, refuse("its root %s is another record's", homes[0].Dataset)
		}
		in.Pool, in.Root = homes[0].Pool, homes[0].Dataset
	}
	in, v := NewPlacer(s.World, s.Storage).Place(in, "")
	if v != nil {
		return in, v
	}
	if exists && len(config.Nets) == len(in.Spec.NICs) {
		in.Links = maps.Clone(in.Links)
		for i, nic := range in.Spec.NICs {
			in.Links[nic.Name] = config.Nets[i].Link
		}
	}
	if !zone.State.InKernel() && (in.Spec.Root == spec.Keep || s.Storage.Dataset(in.Pool, in.Root) == nil) {
		in.Want = ledger.Stopped
	}
	return in, nil
}

// Mismatch says how an existing zone is not what the record would have made, or "".
func (f *Facts) Mismatch(have zonex.Config) string {
	if state := f.Zones[f.Record.Name].State; state == zonex.Incomplete || state.InKernel() && state != zonex.Running {
		return fmt.Sprintf("the zone is %s", state)
	}
	want := f.ZoneConfig()
	unordered := func(list []string) string { return "[" + strings.Join(slices.Sorted(slices.Values(list)), " ") + "]" }
	// zonecfg prints memory rounded.
	if want.MemoryBytes > have.MemoryBytes-have.MemoryBytes/16 && want.MemoryBytes < have.MemoryBytes+have.MemoryBytes/16 {
		have.MemoryBytes = want.MemoryBytes
	}
	for _, field := range [][3]string{
		{"zonepath", have.Path, want.Path},
		{"brand", have.Brand, want.Brand},
		{"data", unordered(have.Datasets), unordered(want.Datasets)},
		{"nics", fmt.Sprint(have.Nets), fmt.Sprint(want.Nets)},
		{"mounts", fmt.Sprint(have.Mounts), fmt.Sprint(want.Mounts)},
		{"devices", unordered(have.Devices), unordered(want.Devices)},
		{"limitpriv", unordered(have.LimitPriv), unordered(want.LimitPriv)},
		{"caps.cpus", fmt.Sprint(float64(have.CPUPercent) / 100), fmt.Sprint(float64(want.CPUPercent) / 100)},
		{"caps.memory", fmt.Sprint(have.MemoryBytes), fmt.Sprint(want.MemoryBytes)},
	} {
		if field[1] != field[2] {
			return fmt.Sprintf("%s: the zone has %s and the spec %s", field[0], field[1], field[2])
		}
	}
	for _, nic := range f.Spec.NICs {
		if link, ok := f.Links[f.Record.Links[nic.Name]]; ok && (link.Class != "vnic" || link.Over != nic.Over) {
			return fmt.Sprintf("nics: link %s is not a VNIC over %s", link.Name, nic.Over)
		}
	}
	return ""
}
