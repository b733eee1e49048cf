package plan

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// ForgetShared drops the ledger's entry of a dataset that belongs to no one zone.
const ForgetShared step.Kind = "forget"

// Survey is the whole host, as gc and adopt see it.
type Survey struct {
	World   facts.World
	Storage facts.Pools
	Zones   map[string]zonex.Zone
	Links   map[string]zonex.Link
	// Lent are the links of zones without a record. They are read only if a link would otherwise look leaked.
	Lent map[string]bool
	// Users, Snapshots and Filled must be read for what is about to be destroyed.
	Users     []facts.Use
	Snapshots []*zfsx.Dataset
	// Filled has the parents that hold files of their own.
	Filled map[string]bool
	// TemplateKeys returns the keys of the templates that a record needs, and false if they cannot be known.
	TemplateKeys func(ledger.Intent) ([]string, bool)
}

// Candidate is a dataset that gc has judged. It has steps if it can go.
type Candidate struct {
	report.Finding
	// Dataset is nil where only an entry in the ledger is left.
	Dataset *zfsx.Dataset
	Steps   step.Chain
}

// Unlisted reports whether the listing of a pool that matches the glob failed.
func (s Survey) Unlisted(glob string) bool {
	for name, listing := range s.Storage.Listings {
		if matched, _ := path.Match(glob, name); matched && listing.Err != nil {
			return true
		}
	}
	return false
}

// ScratchZones plans the deletion of the zones of template builds that were cut short.
func (s Survey) ScratchZones() (steps []step.Step) {
	for _, shared := range s.World.Ledger.Shared {
		if _, there := s.Zones[shared.Zone]; there {
			steps = append(steps, resource.DeleteScratchStep(s.World, shared))
		}
	}
	return steps
}

// Unneeded returns, in the order in which they can go, a pool's templates that nothing
// needs, the parents that this leaves empty, and the entries of what is gone.
func (s Survey) Unneeded(pool ledger.Pool) (unneeded []Candidate) {
	tree, away := s.Storage.Tree(pool)
	if away != nil || s.World.Ledger.Forked {
		return nil
	}
	named := s.recorded()
	going := map[string]bool{}
	// Backwards, so that each dataset comes before its parent.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.World.Ledger.Shared))) {
		shared := s.World.Ledger.Shared[name]
		if _, scratch := s.Zones[shared.Zone]; shared.Pool != pool || scratch {
			continue
		}
		dataset, exists := tree.Get(name)
		c := Candidate{Finding: report.Finding{Name: name}, Dataset: dataset}
		switch {
		case shared.Kind == ledger.Kept && exists && !named[name]:
			continue
		case shared.Kind == ledger.Origin && s.originIsFree(tree, shared):
			c.Dataset, c.Reason = &zfsx.Dataset{Name: name}, "a snapshot whose clone is gone"
			c.Steps = step.Chain{resource.DropOriginStep(shared)}
		case shared.Kind == ledger.Origin:
			continue
		case !exists || !s.World.Owns(facts.SharedID, dataset):
			c.Dataset = nil
		case dataset.KeyMissing:
			continue
		case shared.Kind == ledger.Template && s.templateIsFree(tree, shared, dataset):
			c.Bytes, c.Reason = dataset.Used, "a template that nothing needs"
			c.Steps = step.Chain{resource.DestroyStep(tree, s.Snapshots, dataset)}
		case shared.Kind == ledger.Image && s.imageIsFree(tree, shared, dataset):
			c.Bytes, c.Reason = dataset.Used, "an image that nothing needs"
			c.Steps = step.Chain{resource.DestroyStep(tree, s.Snapshots, dataset)}
		case shared.Kind == ledger.Container && s.parentIsFree(tree, pool, dataset, going):
			c.Reason, c.Steps = "an empty parent that sledctl made", step.Chain{resource.DestroyStep(nil, nil, dataset)}
		default:
			continue
		}
		c.Steps = append(c.Steps, step.New(ForgetShared, name, func(ctx context.Context, h *step.Host) error {
			return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
				tx.DropShared(name)
				return nil
			})
		}))
		for i := range c.Steps {
			c.Steps[i].Lock = step.PoolLock(pool)
		}
		going[name], unneeded = c.Dataset != nil, append(unneeded, c)
	}
	return unneeded
}

func (s Survey) templateIsFree(tree *zfsx.Tree, template ledger.Shared, dataset *zfsx.Dataset) bool {
	if len(tree.Clones(dataset.Name+facts.TemplateSnapshot)) > 0 || cmp.Or(resource.Inhabited(tree, dataset, s.Users, nil), resource.Pinned(tree, s.Snapshots, dataset)) != "" {
		return false
	}
	for _, record := range s.World.Ledger.Records {
		if record.Pool != template.Pool || record.Want == ledger.Removed || !s.World.UsesTemplate(record.Spec) {
			continue
		}
		if keys, known := s.TemplateKeys(record.Intent); !known || slices.Contains(keys, path.Base(template.Dataset)) {
			return false
		}
	}
	return true
}

func (s Survey) parentIsFree(tree *zfsx.Tree, pool ledger.Pool, parent *zfsx.Dataset, going map[string]bool) bool {
	// One that is not mounted could hide files.
	return !s.World.HasRecordOn(pool) && parent.Mounted && !s.Filled[parent.Name] &&
		!slices.ContainsFunc(s.Snapshots, func(snapshot *zfsx.Dataset) bool { return strings.HasPrefix(snapshot.Name, parent.Name+"@") }) &&
		resource.Inhabited(tree, parent, s.Users, func(d *zfsx.Dataset) bool { return going[d.Name] }) == ""
}

// recorded returns every dataset and link that a record accounts for.
func (s Survey) recorded() map[string]bool {
	named := map[string]bool{}
	for _, record := range s.World.Ledger.Records {
		for _, at := range facts.Owned(record.Intent) {
			named[at.Dataset] = true
		}
		for _, volume := range record.Volumes {
			named[volume.Dataset] = true
		}
		for _, name := range slices.Concat(record.Aside, record.OldLinks, slices.Collect(maps.Values(record.Links)), slices.Collect(maps.Values(record.Moves))) {
			named[name] = true
		}
	}
	return named
}

// accounted is recorded, with the datasets that zones share.
func (s Survey) accounted() map[string]bool {
	named := s.recorded()
	for name, shared := range s.World.Ledger.Shared {
		named[name] = named[name] || shared.Kind != ledger.Kept
	}
	return named
}

func (s Survey) zonesByPath() map[string]string {
	byPath := make(map[string]string, len(s.Zones))
	for name, zone := range s.Zones {
		byPath[zone.Path] = name
	}
	return byPath
}

func isOwn(tag zfsx.Tag) bool { return tag.Local || tag.Received }

// Leaks returns what looks leaked and is not provably ours.
func (s Survey) Leaks() []report.Finding {
	named, byPath := s.accounted(), s.zonesByPath()
	var leaks []report.Finding
	for _, tree := range s.Storage.Trees {
		for _, d := range tree.All() {
			leak := report.Finding{Name: d.Name, Bytes: d.Used}
			switch {
			case named[d.Name] || byPath[d.Mountpoint] != "" && !isOwn(d.Owner):
			case isOwn(d.Owner) && !facts.IsRootName(d.Name) && byPath[d.Mountpoint] == "" && len(tree.Children(d.Name)) > 0:
				// A parent says nothing that its children do not.
			case d.Owner.Local && strings.HasPrefix(d.Owner.Value, string(s.World.Ledger.ID)+":") && strings.HasSuffix(d.Owner.Value, ":"+d.Name):
				leak.Reason = "no record names it, as after rm --keep-data; sledctl adopt takes it back"
			case isOwn(d.Owner):
				leak.Reason = "its tag is another ledger's, or it was copied or renamed"
			case facts.IsRootName(d.Name) && !isOwn(d.OxideUUID):
				leak.Reason = "no zone uses it; see gc --unowned"
			}
			if leak.Reason != "" {
				leaks = append(leaks, leak)
			}
		}
	}
	for _, name := range s.StrayLinks() {
		leaks = append(leaks, report.Finding{Name: name, Reason: "a link that no record names"})
	}
	report.SortFindings(leaks)
	return leaks
}

// StrayLinks lists the links that sledctl has named, and that neither a record nor a released zone has.
func (s Survey) StrayLinks() []string {
	named := s.recorded()
	return slices.DeleteFunc(slices.Collect(maps.Keys(s.Links)), func(name string) bool { return named[name] || s.Lent[name] || !facts.IsGeneratedLink(name) })
}
