package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

const mostOldSecrets = 64

// NewIntent is the first record of a zone or set, not yet placed.
func NewIntent(zone spec.Zone, id ledger.ID, boot ledger.BootID) ledger.Intent {
	return first(ledger.Intent{Name: zone.Name, ID: id}, zone, boot)
}

func first(in ledger.Intent, zone spec.Zone, boot ledger.BootID) ledger.Intent {
	in.Want, in.Spec, in.LaunchBoot = ledger.Running, zone, boot
	in.Revision, in.Epoch, in.Launches = 1, 1, 1
	in.Links = linksOf(in, nil)
	return in
}

// linksOf names each NIC's link. One that the spec leaves open keeps its name for life.
func linksOf(in ledger.Intent, had map[string]string) (links map[string]string) {
	for _, nic := range facts.Expand(in).NICs {
		links = facts.With(links, nic.Name, cmp.Or(nic.Link, had[nic.Name], facts.GeneratedLink(in.ID, nic.Name)))
	}
	return links
}

// Relaunch says how an existing record is to be launched again.
type Relaunch struct {
	// Spec is nil to keep the record's.
	Spec *spec.Zone
	// Back, unless nil, is a revision to return to, with its images. It replaces the zone
	// only if that differs, and leaves a stopped one stopped.
	Back *ledger.Revision
	// Unapplied, unless nil, is the record as it was at Back, for a zone that has had nothing of the later revision.
	Unapplied *ledger.Record
	// Replace allows a change that needs a new zone; Afresh makes one regardless.
	Replace, Afresh bool

	// Files are the digests of what the spec's images hold now, and nil if that is unknown.
	Files []string
	// Storage shows which images each root was made from, for Replace and Back.
	Storage facts.Pools
	// LastSeen has, for Back, each zone's note of when it last ran.
	LastSeen map[string]facts.Verified

	// set is what a member takes its revision from, and stay leaves a stopped one stopped.
	set  *ledger.Intent
	stay bool
}

// Apply returns the record after an explicit launch. Its intent is the same if that asks for nothing new.
func (how Relaunch) Apply(world facts.World, old *ledger.Record) (ledger.Record, *facts.Obstacle) {
	record, name := *old, facts.Quote(old.Name)
	if record.Disposal == ledger.Purge {
		return record, facts.Refuse("its purge is unfinished").Advise("sledctl rm --purge --yes %s", name)
	}
	if record.Disposal == ledger.Release {
		return record, facts.Refuse("its release is unfinished").Advise("sledctl release %[1]s, then sledctl adopt %[1]s", name)
	}
	failure := world.Failure(old)
	neverCameUp := failure != nil && !failure.Live
	down := record.Want != ledger.Running || world.Lapsed(record.Intent) && facts.Freed(old)
	starts := how.Back == nil && !how.stay
	epoch, unreplaced := how.unreplaced(old)
	if unreplaced {
		record.Epoch = epoch
	}
	oldImage := how.hasOldImage(world, &record)
	afresh := how.Afresh || (down && starts || neverCameUp) && record.Spec.Root == spec.Disposable
	if down && facts.Freed(old) {
		record.Intent = withFreeLinks(record.Intent)
	}
	next := how.target(old.Intent)
	revised := (how.Spec != nil || how.Back != nil || how.set != nil) && spec.Diff(record.Spec, next) != ""
	if revised {
		if o := unchangeable(old, next); o != nil {
			return record, o
		}
		if fields := spec.NeedsReplace(record.Spec, next); len(fields) > 0 {
			if record.Root != "" && !how.Replace && !how.Afresh && how.Back == nil && !down && !neverCameUp {
				return record, facts.Refuse("a change of %s needs a new zone", strings.Join(fields, ", ")).
					Advise("see the change with --dry-run --replace; make it with --replace, which restarts the zone; data and a kept root stay")
			}
			afresh = true
		}
		record = respec(record, next, !down || !facts.Freed(old))
		if how.Unapplied != nil {
			record.Retired, record.Dropped = how.Unapplied.Retired, how.Unapplied.Dropped
		}
	}
	afresh = afresh && !unreplaced || oldImage
	record.Digests, record.Pinned = how.images(old.Intent, next, afresh)
	if revised || !slices.Equal(record.Digests, old.Digests) && (old.Digests != nil || oldImage) {
		if succeed(&record.Intent, old.Intent); how.Back != nil && record.Set == "" {
			record.Restores = how.Back.Number
		}
	}
	if how.set != nil {
		record.Revision = max(record.Revision, how.set.Revision)
	}
	if afresh && !facts.IsSet(record.Intent) {
		if record.Epoch = old.Epoch + 1; record.Spec.Root == spec.Disposable {
			record.Retired.Services, record.Retired.Files = nil, nil
		}
	}
	if starts && (record.Want != ledger.Running || world.Lapsed(record.Intent)) {
		record.Want, record.LaunchBoot, record.Grace, record.Disposal = ledger.Running, world.Boot, nil, ""
		record.Launches, record.Autoboot = record.Launches+1, false
	}
	if how.Spec != nil && slices.ContainsFunc(record.MemberPools, func(s ledger.MemberPool) bool { return s.Excluded }) {
		record.MemberPools = slices.Clone(record.MemberPools)
		for i := range record.MemberPools {
			record.MemberPools[i].Excluded = false
		}
	}
	if failure != nil {
		record.Failure = nil
	}
	return record, nil
}

// withFreeLinks is for a zone whose links are gone. From now on its MAC tells an adopted link from another of that name.
func withFreeLinks(in ledger.Intent) ledger.Intent {
	macs := in.MACs
	in.OldLinks, in.MACs = nil, nil
	for _, nic := range facts.Expand(in).NICs {
		adopted := facts.ManagesLink(nic) && nic.Link == "" && !facts.IsGeneratedLink(in.Links[nic.Name])
		if mac := macs[nic.Name]; mac != "" || adopted {
			in.MACs = facts.With(in.MACs, nic.Name, cmp.Or(mac, facts.MACOf(in, nic)))
		}
	}
	return in
}

// unchangeable refuses a change that no launch can make.
func unchangeable(record *ledger.Record, next spec.Zone) *facts.Obstacle {
	refuse := func(format string, args ...any) *facts.Obstacle {
		return facts.Refuse(format, args...).
			Advise("keep that part of the spec, or start over after sledctl rm %s; its data and a kept root then need --keep-data or --purge", facts.Quote(record.Name))
	}
	guessed := IsStandIn(record.Spec) && facts.Freed(record)
	switch old := record.Spec; {
	case old.IsSet() != next.IsSet() || record.Set != "" && old.Name != next.Name:
		return refuse("a zone cannot become a set, nor a set a zone")
	case record.Root == "":
		return nil
	case old.Root != next.Root && !guessed:
		return refuse("its root cannot change from %s to %s", old.Root, next.Root)
	case next.Pool != "" && next.Pool != record.Pool.Name:
		return refuse("it cannot move from pool %s to %s", record.Pool.Name, next.Pool)
	case next.Zonepath != "" && next.Zonepath != old.Zonepath:
		return refuse("its zonepath cannot change to %s", next.Zonepath)
	case old.Brand != next.Brand && !guessed:
		return refuse("its brand cannot change from %s to %s", old.Brand, next.Brand)
	case slices.Contains(record.Made, record.Root) && (!slices.Equal(old.Images, next.Images) || old.CloneOf != next.CloneOf || !slices.Equal(old.InstallArgs, next.InstallArgs)):
		return refuse("its root is kept and is never installed again, so its images, install_args and clone_of cannot change")
	}
	for _, wish := range facts.Wishes(next) {
		volume, ok := facts.FindVolume(record.Intent, formerName(record.Intent, next, wish.Name))
		_, moving := record.Moves[volume.Dataset]
		switch {
		case (!ok || volume.Attached) && wish.Dataset == "":
			if o := looksRenamed(record, next, wish); o != nil {
				return o
			}
		case !ok || volume.Attached:
		case volume.Name != wish.Name && moving:
			return facts.Refuse("the last renaming of %s is unfinished", volume.Dataset).Advise("sledctl launch %s", facts.Quote(record.Name))
		case wish.Dataset != "":
			return refuse("data %s is sledctl's own %s, and cannot become an attached dataset", wish.Name, volume.Dataset)
		case wish.Disk != volume.Disk:
			return refuse("%s cannot change between data and a disk", wish.Name)
		case cmp.Or(wish.Pool, volume.Pool.Name) != volume.Pool.Name:
			return refuse("data %s cannot move from pool %s to %s", wish.Name, volume.Pool.Name, wish.Pool)
		case wish.Unencrypted && facts.CryptAbove(volume.Dataset) != "":
			return refuse("data %s lies in %s, and cannot become unencrypted", wish.Name, facts.CryptAbove(volume.Dataset))
		case !wish.Unencrypted && slices.ContainsFunc(facts.Wishes(record.Spec), func(w facts.Wish) bool { return w.Name == volume.Name && w.Unencrypted }):
			return refuse("data %s was made with encrypted: false, and cannot become encrypted", wish.Name)
		}
	}
	return nil
}

// formerName is the name under which the record has a volume of the next spec.
func formerName(in ledger.Intent, next spec.Zone, name string) string {
	if _, has := facts.FindVolume(in, name); !has {
		for _, data := range next.Data {
			if data.Name == name && data.Was != "" {
				return data.Was
			}
		}
	}
	return name
}

// looksRenamed refuses new, empty data in the place of data that leaves the spec.
func looksRenamed(record *ledger.Record, next spec.Zone, wish facts.Wish) *facts.Obstacle {
	supplants := func(what string) *facts.Obstacle {
		return facts.Refuse("%s would be new and empty, in the place of %s", wish.Name, what).Advise("keep that; to start empty, launch once without either")
	}
	for _, mount := range record.Spec.Mounts {
		if facts.SameMount(wish.Mount, mount.Dir) {
			return supplants(mount.Source)
		}
	}
	for _, volume := range record.Volumes {
		stays := slices.ContainsFunc(facts.Wishes(next), func(w facts.Wish) bool {
			return formerName(record.Intent, next, w.Name) == volume.Name && (w.Dataset != "" || !volume.Attached)
		})
		leavesNow := slices.ContainsFunc(facts.Wishes(record.Spec), func(w facts.Wish) bool { return w.Name == volume.Name })
		samePlace := facts.SameMount(volume.Mount, wish.Mount) || volume.Mount+wish.Mount == "" && leavesNow
		switch {
		case stays || volume.Disk != wish.Disk:
		// Only the host knows where an attached dataset appears.
		case volume.Attached:
			return supplants(volume.Dataset)
		case !samePlace || !slices.Contains(record.Made, volume.Dataset):
		case volume.Disk:
			return supplants(volume.Dataset)
		default:
			return supplants(volume.Dataset).Advise("to rename the data, add was: %s; to start empty, give it another mount", volume.Name)
		}
	}
	return nil
}

// respec moves a record to a new spec, keeping track of all that the old one made. linked says that its links may exist.
func respec(old ledger.Record, next spec.Zone, linked bool) ledger.Record {
	record := old
	record.Spec, record.Volumes = next, nil
	wishes := facts.Wishes(facts.Expand(record.Intent))
	for _, volume := range old.Volumes {
		i := slices.IndexFunc(wishes, func(w facts.Wish) bool { return formerName(old.Intent, next, w.Name) == volume.Name })
		if volume.Attached && (i < 0 || wishes[i].Dataset != volume.Dataset) {
			continue
		}
		if i >= 0 && wishes[i].Name != volume.Name {
			from := volume.Dataset
			if volume.Name = wishes[i].Name; !volume.Attached {
				volume.Dataset = path.Join(path.Dir(from), volume.Name)
				record.Moves = facts.With(record.Moves, volume.Dataset, from)
			}
			if slices.Contains(old.Made, from) {
				record.Made = facts.Union(facts.Without(record.Made, from), []string{volume.Dataset})
			}
		}
		if i >= 0 && !volume.Attached {
			volume.Mount = mountOf(next, volume.Name)
		}
		record.Volumes = append(record.Volumes, volume)
	}
	before := facts.Expand(old.Intent)
	had := maps.Clone(old.Links)
	for _, nic := range before.NICs {
		if nic.Link != "" {
			delete(had, nic.Name)
		}
	}
	record.Links = linksOf(record.Intent, had)
	if old.Root == "" {
		return record
	}
	after := facts.Expand(record.Intent)
	if linked {
		retireLinks(&record, old.Intent, before, after)
	}
	record.Retired = old.Retired.After(before, after)
	record.Dropped = facts.Union(old.Dropped, changedSettings(facts.SpecConfig(old.Intent), facts.SpecConfig(record.Intent)))
	if before.Caps.RootBytes > 0 && after.Caps.RootBytes == 0 {
		record.Dropped = facts.Union(record.Dropped, []zonecfg.Key{facts.RootQuota})
	}
	gone := facts.Without(slices.Concat(old.OldSecrets, before.Secrets()), after.Secrets()...)
	record.OldSecrets = gone[max(0, len(gone)-mostOldSecrets):]
	return record
}

// retireLinks remembers the VNICs that the new spec has no use for, and what tells those with a chosen name from another's.
func retireLinks(record *ledger.Record, old ledger.Intent, before, after spec.Zone) {
	record.OldLinks = slices.Clone(old.OldLinks)
	for _, nic := range before.NICs {
		if !facts.ManagesLink(nic) {
			continue
		}
		link, mac := old.Links[nic.Name], facts.MACOf(old, nic)
		record.OldLinks = facts.Union(record.OldLinks, []string{link})
		same := slices.ContainsFunc(after.NICs, func(n spec.NIC) bool {
			return record.Links[n.Name] == link && facts.ManagesLink(n) && facts.MACOf(record.Intent, n) == mac
		})
		if !same && cmp.Or(nic.Link, old.MACs[nic.Name]) != "" {
			record.MACs = facts.With(record.MACs, facts.FormerMAC(link), mac)
		}
	}
	for _, nic := range after.NICs {
		if !nic.GlobalNIC {
			record.OldLinks = facts.Without(record.OldLinks, record.Links[nic.Name])
		}
	}
}

// changedSettings lists what of one configuration the next lacks, wholly or in part.
func changedSettings(before, after zonecfg.Config) (keys []zonecfg.Key) {
	for _, difference := range after.Drift(before) {
		keys = append(keys, difference.Key)
	}
	return keys
}

// DependencyCycle describes a cycle among the records, or returns "". A set depends on its members.
func DependencyCycle(state *ledger.State) string {
	return strings.Join(spec.Cycle(dependencyGraph(state)), " -> ")
}

func dependencyGraph(state *ledger.State) map[string][]string {
	after := map[string][]string{}
	for name, record := range state.Records {
		if record.Want == ledger.Removed {
			continue
		}
		if after[name] = append(after[name], record.Spec.After...); record.Set != "" {
			after[record.Set] = append(after[record.Set], name)
		}
	}
	return after
}

// StartOrder numbers the records so that each comes after those that it waits for.
func StartOrder(state *ledger.State) map[string]int {
	after, order := dependencyGraph(state), map[string]int{}
	var depth func(name string) int
	depth = func(name string) int {
		if order[name] == 0 {
			order[name] = 1
			for _, dependency := range after[name] {
				order[name] = max(order[name], depth(dependency)+1)
			}
		}
		return order[name]
	}
	for name := range after {
		depth(name)
	}
	return order
}

// HasOldImage reports whether the zone's disposable root was made from other images than these.
func HasOldImage(world facts.World, record *ledger.Record, storage facts.Pools, now facts.ImageID) bool {
	root := storage.Dataset(facts.RootPlace(record.Intent))
	stamp, ready := facts.StampOf(root)
	return ready && record.Spec.Root == spec.Disposable && world.Owns(record.ID, root) &&
		stamp.Epoch == record.Epoch && stamp.Digest != "" && now.Digest != "" && stamp.Digest != now.Digest
}

// DescribeState names what removing the record would leave.
func DescribeState(in ledger.Intent) string {
	var held []string
	for _, at := range facts.Stateful(in) {
		what := "data in"
		if at.Dataset == in.Root {
			what = "the kept root"
		}
		held = append(held, fmt.Sprint(what, " ", at.Dataset))
	}
	return strings.Join(held, " and ")
}
