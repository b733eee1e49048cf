package facts

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
)

// IsSet tells a set from its members, which share its spec.
func IsSet(in ledger.Intent) bool { return in.Set == "" && in.Spec.IsSet() }

// Members returns a set's records in the order of their indexes.
func Members(state *ledger.State, set string) []*ledger.Record {
	var members []*ledger.Record
	for _, record := range state.Records {
		if record.Set == set {
			members = append(members, record)
		}
	}
	slices.SortFunc(members, func(a, b *ledger.Record) int { return a.Index - b.Index })
	return members
}

// SameIntent reports whether two records ask for the same.
func SameIntent(a, b *ledger.Record) bool {
	return a == b || a != nil && b != nil && reflect.DeepEqual(a.Intent, b.Intent)
}

// Bindings are the values that a record's placement gives its spec's variables.
func Bindings(in ledger.Intent) spec.Bindings {
	b := spec.Bindings{Name: in.Name, Pool: in.Pool.Name, Index: in.Index, NICs: in.Links}
	if len(in.Volumes) > 0 {
		b.Data, b.Disks = map[string]string{}, map[string]string{}
	}
	for _, volume := range in.Volumes {
		if volume.Disk {
			b.Disks[volume.Name] = volume.Dataset
		} else {
			b.Data[volume.Name] = volume.Dataset
		}
	}
	return b
}

// Expand returns a record's spec with its placement filled in.
func Expand(in ledger.Intent) spec.Zone {
	if IsSet(in) {
		return in.Spec
	}
	return in.Spec.Expand(Bindings(in))
}

// Wish is what a spec says of where a volume, be it data or a disk, is to lie.
type Wish struct {
	Name, Pool, Dataset, Mount string
	Disk, Unencrypted          bool
}

// Wishes lists a spec's data, then its disks.
func Wishes(zone spec.Zone) []Wish {
	wishes := make([]Wish, 0, len(zone.Data)+len(zone.Disks))
	for _, data := range zone.Data {
		wishes = append(wishes, Wish{Name: data.Name, Pool: data.Pool, Dataset: data.Dataset, Mount: data.Mount, Unencrypted: data.Unencrypted})
	}
	for _, disk := range zone.Disks {
		wishes = append(wishes, Wish{Name: disk.Name, Pool: disk.Pool, Dataset: disk.Dataset, Disk: true})
	}
	return wishes
}

// FindVolume returns the record's volume of that name.
func FindVolume(in ledger.Intent, name string) (ledger.Volume, bool) {
	i := slices.IndexFunc(in.Volumes, func(v ledger.Volume) bool { return v.Name == name })
	if i < 0 {
		return ledger.Volume{}, false
	}
	return in.Volumes[i], true
}

// Volumes are the record's volumes that its spec still uses.
func (f *Zone) Volumes() []ledger.Volume {
	var used []ledger.Volume
	for _, wish := range Wishes(f.Spec) {
		if volume, ok := FindVolume(f.Record.Intent, wish.Name); ok {
			used = append(used, volume)
		}
	}
	return used
}

// Placed reports whether every dataset of the record has its name and pool.
func Placed(in ledger.Intent) bool {
	return in.Root != "" && !slices.ContainsFunc(Wishes(in.Spec), func(wish Wish) bool {
		_, placed := FindVolume(in, wish.Name)
		return !placed
	})
}

// NeedsChoice reports whether a pool is still to be chosen for the record.
func NeedsChoice(in ledger.Intent) bool {
	return !IsSet(in) && cmp.Or(in.Pool.Name, in.Spec.Pool, in.Spec.Zonepath) == ""
}

// RecordedPools are the pools on which a record has datasets.
func RecordedPools(in ledger.Intent) []ledger.Pool {
	var pools []ledger.Pool
	if in.Root != "" {
		pools = append(pools, in.Pool)
	}
	for _, volume := range in.Volumes {
		if !slices.Contains(pools, volume.Pool) {
			pools = append(pools, volume.Pool)
		}
	}
	return pools
}

// Place is a dataset's name on a pool.
type Place struct {
	Pool    ledger.Pool
	Dataset string
}

// RootPlace is where the record's root lies.
func RootPlace(in ledger.Intent) Place { return Place{in.Pool, in.Root} }

// VolumePlace is where a volume lies.
func VolumePlace(volume ledger.Volume) Place { return Place{volume.Pool, volume.Dataset} }

// Parent is the place above.
func (p Place) Parent() Place { return Place{p.Pool, path.Dir(p.Dataset)} }

// Owned lists what a record makes for itself: its root, then each volume after its parent.
func Owned(in ledger.Intent) []Place {
	if in.Root == "" {
		return nil
	}
	owned := []Place{RootPlace(in)}
	for _, volume := range in.Volumes {
		if volume.Attached {
			continue
		}
		if parent := VolumePlace(volume).Parent(); !slices.Contains(owned, parent) {
			owned = append(owned, parent)
		}
		owned = append(owned, VolumePlace(volume))
	}
	return owned
}

// Stateful lists the datasets of a record that only a purge may destroy.
func Stateful(in ledger.Intent) []Place {
	var places []Place
	if in.Root != "" && in.Spec.Root == spec.Keep {
		places = append(places, RootPlace(in))
	}
	for _, volume := range in.Volumes {
		if !volume.Attached {
			places = append(places, VolumePlace(volume))
		}
	}
	return places
}

// WantsState reports whether a zone of this spec holds state of its own.
func WantsState(zone spec.Zone) bool {
	return zone.Root == spec.Keep || slices.ContainsFunc(Wishes(zone), func(wish Wish) bool { return wish.Dataset == "" })
}

// HoldsState reports whether removing the record would leave data or a kept root.
func HoldsState(in ledger.Intent) bool { return len(Stateful(in)) > 0 }

// RecordedUses lists what records attach or mount, whether or not they run now.
func RecordedUses(state *ledger.State) []Use {
	var uses []Use
	for name, record := range state.Records {
		if record.Want == ledger.Removed || IsSet(record.Intent) {
			continue
		}
		for _, volume := range record.Volumes {
			if volume.Attached {
				uses = append(uses, Use{Zone: name, Dataset: volume.Dataset})
			}
		}
		if len(record.Spec.Mounts)+len(record.Spec.Zonecfg.Resources) > 0 {
			zone := Expand(record.Intent)
			uses = append(uses, UsesOf(name, zone.Zonecfg)...)
			for _, mount := range zone.Mounts {
				uses = append(uses, Use{Zone: name, Path: mount.Source})
			}
		}
		uses = append(uses, UsesOf(name, record.Extra)...)
	}
	return uses
}

// Failure is the record's failure if it still holds.
func (w World) Failure(record *ledger.Record) *ledger.Failure {
	if record.Failure != nil && record.Failure.Boot == w.Boot {
		return record.Failure
	}
	return nil
}

// Lapsed reports whether an on_boot: stop zone was launched in an earlier boot.
func (w World) Lapsed(in ledger.Intent) bool {
	return in.Want == ledger.Running && in.Spec.OnBoot == spec.StopOnBoot && in.LaunchBoot != w.Boot
}

// Freed reports whether the cleanup after the record's last launch was seen complete.
func Freed(record *ledger.Record) bool { return record.Freed == record.Launches }

// UsesTemplate reports whether a new root of this spec is a clone of a template.
func (w World) UsesTemplate(zone spec.Zone) bool {
	return w.Policy.Templates && zone.Root == spec.Disposable && zone.CloneOf == "" && brand.Of(zone.Brand).Portable
}

// Union returns the sorted items of both lists, without repeats.
func Union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// With returns a copy of a map, with one more entry.
func With[V string | uint64](m map[string]V, key string, value V) map[string]V {
	with := map[string]V{}
	maps.Copy(with, m)
	with[key] = value
	return with
}

// Without returns the items of all that are not in some.
func Without[T comparable](all []T, some ...T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return slices.Contains(some, item) })
}
