package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Blocker says what would be harmed by destroying a dataset with all below it,
// or "" for nothing. expected tells the child filesystems that may go with it.
func Blocker(tree *zfsx.Tree, dataset *zfsx.Dataset, users []Use, expected func(*zfsx.Dataset) bool) string {
	for _, below := range tree.Below(dataset.Name) {
		if below.Type != zfsx.Snapshot {
			if !expected(below) {
				return fmt.Sprintf("%s lies under it, and sledctl did not make it", below.Name)
			}
			continue
		}
		if below.Holds > 0 {
			return fmt.Sprintf("snapshot %s has a hold, which zfs holds lists", below.Name)
		}
		for _, clone := range tree.Clones(below.Name) {
			if !within(clone.Name, dataset.Name) {
				return fmt.Sprintf("%s is a clone of %s", clone.Name, below.Name)
			}
		}
	}
	return usedBy(dataset, users)
}

func usedBy(dataset *zfsx.Dataset, users []Use) string {
	for _, use := range users {
		if use.Touches(dataset) {
			return fmt.Sprintf("zone %s uses %s", use.Zone, cmp.Or(use.Dataset, use.Path))
		}
	}
	return ""
}

// Touches reports whether the zone would lose something with the dataset.
func (u Use) Touches(dataset *zfsx.Dataset) bool {
	if u.Dataset != "" {
		return within(u.Dataset, dataset.Name) || within(dataset.Name, u.Dataset)
	}
	return !dataset.Zoned && path.IsAbs(dataset.Mountpoint) && within(u.Path, dataset.Mountpoint)
}

// NoChild expects no child filesystem.
func NoChild(*zfsx.Dataset) bool { return false }

// unblocked objects if one of the record's own datasets has a blocker.
func (p *planner) unblocked(held Holding) *Verdict {
	if v := p.ask(Users); v != nil {
		return v
	}
	tree, _ := p.Storage.Tree(held.Pool)
	dataset, _ := tree.Get(held.Dataset)
	if why := Blocker(tree, dataset, p.Users, p.expectedUnder(held.Dataset)); why != "" {
		return refuse("%s cannot be destroyed: %s", held.Dataset, why).advise("remove that blocker, then: %s", p.commandToGoOn())
	}
	return nil
}

func (p *planner) commandToGoOn() string {
	switch {
	case p.Record.Disposal == ledger.Purge:
		return "sledctl rm --purge --yes " + p.Record.Name
	case p.Record.Want == ledger.Running:
		return "sledctl replay"
	}
	return "sledctl gc"
}

func (p *planner) expectedUnder(parent string) func(*zfsx.Dataset) bool {
	return func(child *zfsx.Dataset) bool {
		if parent == p.Record.Root {
			return p.Spec.Brand != "omicron1" && within(child.Name, path.Join(parent, "ROOT"))
		}
		// A zone may make what it likes under a volume.
		for _, volume := range p.Record.Volumes {
			if !volume.Attached && within(child.Name, volume.Dataset) {
				return true
			}
		}
		return false
	}
}

// RecordedUses lists what records attach or mount, whether or not they run now.
func RecordedUses(state *ledger.State, zones map[string]zonex.Zone, except string) []Use {
	var uses []Use
	for name, record := range state.Records {
		if record.Want == ledger.Removed && (name == except || zones[name].Name == "") || IsSet(record.Intent) {
			continue
		}
		for _, volume := range record.Volumes {
			if volume.Attached {
				uses = append(uses, Use{Zone: name, Dataset: volume.Dataset})
			}
		}
		if len(record.Spec.Mounts) > 0 {
			for _, mount := range Expand(record.Intent).Mounts {
				uses = append(uses, Use{Zone: name, Path: mount.Source})
			}
		}
	}
	return uses
}

// DestroyStep destroys a dataset, and removes its mountpoint if that is left empty.
// emptied says that earlier steps destroy its child filesystems.
func DestroyStep(pool ledger.Pool, tree *zfsx.Tree, dataset *zfsx.Dataset, emptied bool) Step {
	step := Step{Kind: Destroy, Target: dataset.Name, Pool: pool}
	step.Recursive = slices.ContainsFunc(tree.Below(dataset.Name), func(below *zfsx.Dataset) bool {
		return !emptied || strings.HasPrefix(below.Name, dataset.Name+"@")
	})
	if !dataset.Zoned && path.IsAbs(dataset.Mountpoint) && path.Base(dataset.Mountpoint) == path.Base(dataset.Name) {
		step.Path = dataset.Mountpoint
	}
	return step
}
