package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// Quote makes a name safe to paste into a shell; a set's has a $ in it.
func Quote(name string) string {
	if strings.Contains(name, "$") && !strings.Contains(name, "'") {
		return "'" + name + "'"
	}
	return shellquote.Join(name)
}

func stopsOnBoot(in ledger.Intent) bool { return in.Spec.OnBoot == spec.StopOnBoot }

// NewIntent is the first record of a zone or set, not yet placed.
func (w World) NewIntent(zone spec.Zone, id ledger.ID) ledger.Intent {
	return newIntent(zone.Name, id, zone, w.Boot)
}

func newIntent(name string, id ledger.ID, zone spec.Zone, boot ledger.BootID) ledger.Intent {
	return ledger.Intent{
		Name: name, ID: id, Want: ledger.Running, Spec: zone, Links: linksOf(id, zone),
		Revision: 1, Incarnation: 1, Launches: 1, LaunchBoot: boot,
	}
}

func linksOf(id ledger.ID, zone spec.Zone) map[string]string {
	if len(zone.NICs) == 0 {
		return nil
	}
	links := map[string]string{}
	for _, nic := range zone.NICs {
		links[nic.Name] = linkName(id, nic)
	}
	return links
}

const linkDigits = 20

// linkName is unguessable, as the record's id is, and changes with the NIC, so
// that a link made for an earlier spec never passes for this one's.
func linkName(id ledger.ID, nic spec.NIC) string {
	return "sled" + Hash(string(id), fmt.Sprint(nic))[:linkDigits] + "_0"
}

func looksLikeOurLink(name string) bool {
	matched, _ := path.Match("sled"+strings.Repeat("[0-9a-f]", linkDigits)+"_0", name)
	return matched
}

// Relaunch says how an existing record is to be launched again.
type Relaunch struct {
	// Spec is nil to keep the record's.
	Spec *spec.Zone
	// Replace allows a change that needs a new zone; Afresh makes one regardless.
	Replace, Afresh bool
	// Links are the host's; they matter only to a record with an adopted link.
	Links map[string]zonex.Link
}

// Relaunch gives the intent after an explicit launch; equal to the record's if
// that asks for nothing new.
func (w World) Relaunch(record *ledger.Record, how Relaunch) (ledger.Intent, *Verdict) {
	in := record.Intent
	if in.Disposal == ledger.Purge {
		return in, refuse("its purge is unfinished").advise("sledctl rm --purge --yes %s", Quote(in.Name))
	}
	failure := w.Failure(record)
	neverCameUp := failure != nil && !failure.Live
	down := in.Want != ledger.Running || w.Lapsed(in) && record.Freed == in.Launches
	afresh := how.Afresh || (down || neverCameUp) && in.Spec.Root == spec.Disposable

	if how.Spec != nil && spec.Diff(in.Spec, *how.Spec) != "" {
		if why := unchangeable(record, *how.Spec); why != "" {
			return in, refuse("%s", why).advise("keep that part of the spec, or start over after sledctl rm %s; its data and a kept root then need --keep-data or --purge", Quote(in.Name))
		}
		if fields := spec.NeedsReplace(in.Spec, *how.Spec); len(fields) > 0 {
			if in.Root != "" && !how.Replace && !how.Afresh && !down && !neverCameUp {
				return in, refuse("a change of %s needs a new zone", strings.Join(fields, ", ")).
					advise("see the change with --dry-run --replace; make it with --replace, which restarts the zone; data and a kept root stay")
			}
			afresh = true
		}
		in = respec(in, *how.Spec)
	}
	if down && record.Freed == in.Launches {
		in, afresh = withFreeLinks(in, how.Links, afresh)
	}
	if afresh && !IsSet(in) {
		in.Incarnation++
		if in.Spec.Root == spec.Disposable {
			in.Retired.Services = nil
		}
	}
	if in.Want != ledger.Running || w.Lapsed(in) {
		in.Want, in.LaunchBoot, in.Grace, in.Disposal = ledger.Running, w.Boot, nil, ""
		in.Launches++
	}
	if how.Spec != nil && slices.ContainsFunc(in.Seats, func(s ledger.Seat) bool { return s.Excluded }) {
		in.Seats = slices.Clone(in.Seats)
		for i := range in.Seats {
			in.Seats[i].Excluded = false
		}
	}
	return in, nil
}

// withFreeLinks is for a zone whose links were freed. An adopted link keeps its
// name unless another has taken that since; the zone is then made afresh.
func withFreeLinks(in ledger.Intent, existing map[string]zonex.Link, afresh bool) (ledger.Intent, bool) {
	in.Links, in.OldLinks = maps.Clone(in.Links), nil
	for _, nic := range in.Spec.NICs {
		if _, taken := existing[in.Links[nic.Name]]; taken && !looksLikeOurLink(in.Links[nic.Name]) {
			in.Links[nic.Name], afresh = linkName(in.ID, nic), true
		}
	}
	return in, afresh
}

// HasAdoptedLink reports whether one of the record's links has a name that sledctl did not give it.
func HasAdoptedLink(in ledger.Intent) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(in.Links)), func(link string) bool { return !looksLikeOurLink(link) })
}

// unchangeable names a change that no launch can make, or "".
func unchangeable(record *ledger.Record, next spec.Zone) string {
	old := record.Spec
	switch {
	case old.IsSet() != next.IsSet() || record.Set != "" && old.Name != next.Name:
		return "a zone cannot become a set, nor a set a zone"
	case record.Root == "":
		return ""
	case old.Root != next.Root:
		return fmt.Sprintf("its root cannot change from %s to %s", old.Root, next.Root)
	case next.Pool != "" && next.Pool != record.Pool.Name:
		return fmt.Sprintf("it cannot move from pool %s to %s", record.Pool.Name, next.Pool)
	case old.Brand != next.Brand:
		return fmt.Sprintf("its brand cannot change from %s to %s", old.Brand, next.Brand)
	case slices.Contains(record.Made, record.Root) && (!slices.Equal(old.Images, next.Images) || !slices.Equal(old.InstallArgs, next.InstallArgs)):
		return "its root is kept and is never installed again, so its images and install_args cannot change"
	}
	for _, data := range next.Data {
		volume, ok := findVolume(record.Intent, data.Name)
		switch {
		case !ok || volume.Attached:
		case data.Dataset != "":
			return fmt.Sprintf("data %s is sledctl's own %s, and cannot become an attached dataset", data.Name, volume.Dataset)
		case cmp.Or(data.Pool, volume.Pool.Name) != volume.Pool.Name:
			return fmt.Sprintf("data %s cannot move from pool %s to %s", data.Name, volume.Pool.Name, data.Pool)
		case data.Mount != volume.Mount:
			return fmt.Sprintf("data %s is delegated, so only the zone can change its mount from %q", data.Name, volume.Mount)
		}
	}
	return ""
}

const mostOldSecrets = 64

// respec moves an intent to a new spec, keeping track of all that the old one made.
func respec(old ledger.Intent, next spec.Zone) ledger.Intent {
	in := old
	in.Spec, in.Links, in.OldLinks = next, linksOf(in.ID, next), slices.Clone(old.OldLinks)
	in.Revision++
	in.Volumes = slices.DeleteFunc(slices.Clone(old.Volumes), func(v ledger.Volume) bool {
		return v.Attached && !slices.ContainsFunc(next.Data, func(d spec.Data) bool { return d.Name == v.Name && d.Dataset == v.Dataset })
	})
	for _, nic := range next.NICs {
		if slices.ContainsFunc(old.Spec.NICs, func(n spec.NIC) bool { return reflect.DeepEqual(n, nic) }) {
			in.Links[nic.Name] = old.Links[nic.Name]
		}
	}
	if old.Root != "" {
		current := slices.Collect(maps.Values(in.Links))
		in.OldLinks = slices.DeleteFunc(append(in.OldLinks, slices.Sorted(maps.Values(old.Links))...),
			func(link string) bool { return slices.Contains(current, link) })
		before, after := Expand(old), Expand(in)
		in.Retired = old.Retired.After(before, after)
		gone := slices.DeleteFunc(slices.Concat(old.OldSecrets, before.Secrets()), func(s string) bool { return slices.Contains(after.Secrets(), s) })
		in.OldSecrets = gone[max(0, len(gone)-mostOldSecrets):]
	}
	return in
}

// HoldsState reports whether removing the record would leave data or a kept root.
func HoldsState(in ledger.Intent) bool {
	return len(Holdings(in)) > 1 || in.Root != "" && in.Spec.Root == spec.Keep
}

// Exclude keeps a set from making the member again.
func Exclude(set, member ledger.Intent) ledger.Intent {
	if i := seatOf(set, member.Pool.GUID); i >= 0 {
		set.Seats = slices.Clone(set.Seats)
		set.Seats[i].Excluded = true
	}
	return set
}

// DependencyCycle gives a cycle among the records, or nil. A set depends on its members.
func DependencyCycle(state *ledger.State) []string {
	after := map[string][]string{}
	for name, record := range state.Records {
		if record.Want == ledger.Removed {
			continue
		}
		after[name] = append(after[name], record.Spec.After...)
		if record.Set != "" {
			after[record.Set] = append(after[record.Set], name)
		}
	}
	return spec.Cycle(after)
}
