package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Survey is the whole host, as gc sees it.
type Survey struct {
	World
	Storage Pools
	Zones   map[string]zonex.Zone
	Links   map[string]zonex.Link
	// Users must be filled before anything is destroyed.
	Users []Use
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

// Spare is a shared dataset that nothing needs. Dataset is nil where only its
// entry in the ledger is left.
type Spare struct {
	ledger.Shared
	Dataset *zfsx.Dataset
}

// Spares gives a pool's unneeded templates, then the containers left empty.
// keyOf gives a record's template key, and false if that cannot be known.
func (s Survey) Spares(pool ledger.Pool, keyOf func(ledger.Intent) (string, bool)) []Spare {
	tree, away := s.Storage.Tree(pool)
	if away != nil {
		return nil
	}
	var templates, containers []Spare
	for _, name := range slices.Sorted(maps.Keys(s.Ledger.Shared)) {
		shared := s.Ledger.Shared[name]
		if _, scratch := s.Zones[shared.Zone]; shared.Pool != pool || scratch {
			continue
		}
		dataset, exists := tree.Get(name)
		switch {
		case !exists || !s.Owns(SharedID, dataset):
			templates = append(templates, Spare{Shared: shared})
		case dataset.KeyMissing:
		case shared.Kind == ledger.Container:
			containers = append(containers, Spare{shared, dataset})
		case Blocker(tree, dataset, s.Users, NoChild) == "" && !s.wantsTemplate(shared, keyOf):
			templates = append(templates, Spare{shared, dataset})
		}
	}
	staying := func(d *zfsx.Dataset) bool {
		return !slices.ContainsFunc(templates, func(t Spare) bool { return t.Dataset != nil && within(d.Name, t.Dataset.Name) })
	}
	// An unmounted container could hide files.
	containers = slices.DeleteFunc(containers, func(c Spare) bool {
		return !c.Dataset.Mounted || slices.ContainsFunc(tree.Below(c.Dataset.Name), staying) ||
			s.hasRecordOn(pool) || usedBy(c.Dataset, s.Users) != ""
	})
	return append(templates, containers...)
}

func (s Survey) wantsTemplate(template ledger.Shared, keyOf func(ledger.Intent) (string, bool)) bool {
	for _, record := range s.Ledger.Records {
		if record.Pool != template.Pool || record.Want == ledger.Removed || !s.UsesTemplate(record.Spec) {
			continue
		}
		if key, known := keyOf(record.Intent); !known || key == path.Base(template.Dataset) {
			return true
		}
	}
	return false
}

func (s Survey) hasRecordOn(pool ledger.Pool) bool {
	for _, record := range s.Ledger.Records {
		if slices.Contains(RecordedPools(record.Intent), pool) {
			return true
		}
	}
	return false
}

// Finding is a dataset or link that gc has something to say about.
type Finding struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
	// Reason is why it is reported, or was left alone.
	Reason string `json:"reason,omitempty"`
}

// named gives every dataset and link that the ledger accounts for.
func (s Survey) named() map[string]bool {
	named := map[string]bool{}
	for _, record := range s.Ledger.Records {
		for _, held := range Holdings(record.Intent) {
			named[held.Dataset] = true
		}
		for _, volume := range record.Volumes {
			named[volume.Dataset] = true
		}
		for _, link := range slices.AppendSeq(slices.Clone(record.OldLinks), maps.Values(record.Links)) {
			named[link] = true
		}
	}
	for name := range s.Ledger.Shared {
		named[name] = true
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

// eachDataset visits the filesystems and volumes of every pool that is known.
func (s Survey) eachDataset(visit func(ledger.Pool, *zfsx.Tree, *zfsx.Dataset)) {
	for _, pool := range s.Storage.Imported {
		if tree, away := s.Storage.Tree(Identify(pool)); away == nil {
			for _, dataset := range tree.All() {
				if dataset.Type != zfsx.Snapshot {
					visit(Identify(pool), tree, dataset)
				}
			}
		}
	}
}

func inZoneContainer(pool, dataset string) bool {
	parent := path.Dir(dataset)
	return parent == path.Join(pool, zoneContainer) || parent == path.Join(pool, cryptDataset, zoneContainer)
}

func isOwn(tag zfsx.Tag) bool { return tag.Local || tag.Received }

// Leaks gives what looks leaked and is not provably ours.
func (s Survey) Leaks() []Finding {
	named, byPath := s.named(), s.zonesByPath()
	var leaks []Finding
	s.eachDataset(func(pool ledger.Pool, tree *zfsx.Tree, d *zfsx.Dataset) {
		leak := Finding{Name: d.Name, Bytes: d.Used}
		hasZone := byPath[d.Mountpoint] != ""
		switch {
		case named[d.Name] || hasZone && !isOwn(d.Owner):
			return
		case isOwn(d.Owner) && !inZoneContainer(pool.Name, d.Name) && len(tree.Children(d.Name)) > 0:
			// A parent says nothing that its children do not.
			return
		case d.Owner.Local && strings.HasPrefix(d.Owner.Value, string(s.Ledger.ID)+":") && strings.HasSuffix(d.Owner.Value, ":"+d.Name):
			leak.Reason = "no record names it, as after rm --keep-data; sledctl adopt takes it back"
		case isOwn(d.Owner):
			leak.Reason = "its tag is another ledger's, or it was copied or renamed"
		case inZoneContainer(pool.Name, d.Name) && !isOwn(d.OxideUUID):
			leak.Reason = "no zone uses it; see gc --unowned"
		default:
			return
		}
		leaks = append(leaks, leak)
	})
	for name := range s.Links {
		if !named[name] && looksLikeOurLink(name) {
			leaks = append(leaks, Finding{Name: name, Reason: "a link that no record names"})
		}
	}
	SortFindings(leaks)
	return leaks
}

// SortFindings orders them by name.
func SortFindings(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Name, b.Name) })
}

// Unowned is a request to collect the zone roots that other tools leaked.
type Unowned struct {
	Glob   string
	MinAge time.Duration
	Now    time.Time
	Clock  ClockState
}

// Candidate is a dataset that matches; Reason is empty if it may be destroyed.
type Candidate struct {
	Finding
	Step Step
}

// Candidates judges each dataset that the glob matches.
func (s Survey) Candidates(request Unowned) []Candidate {
	named, byPath := s.named(), s.zonesByPath()
	var candidates []Candidate
	s.eachDataset(func(pool ledger.Pool, tree *zfsx.Tree, d *zfsx.Dataset) {
		if matched, _ := path.Match(request.Glob, d.Name); !matched {
			return
		}
		var why string
		switch {
		case d.Type != zfsx.Filesystem || !inZoneContainer(pool.Name, d.Name):
			why = "it is not a filesystem directly in a pool's zone-root parent"
		case byPath[d.Mountpoint] != "":
			why = "it is the zonepath of " + byPath[d.Mountpoint]
		case isOwn(d.Owner):
			why = "it carries " + zfsx.OwnerProperty
		case isOwn(d.OxideUUID):
			why = "it carries oxide:uuid"
		case named[d.Name]:
			why = "a record names it"
		case d.Zoned || !path.IsAbs(d.Mountpoint):
			why = "it has no mountpoint on the host, so it cannot be told from a zone's dataset"
		default:
			why = cmp.Or(Blocker(tree, d, s.Users, NoChild), request.tooYoung(d.Created))
		}
		candidates = append(candidates, Candidate{Finding{d.Name, d.Used, why}, DestroyStep(pool, tree, d, false)})
	})
	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Compare(a.Name, b.Name) })
	return candidates
}

// tooYoung objects unless the dataset is provably older than MinAge. A sled
// boots in 1986, so what it makes before its clock is set only looks old.
func (r Unowned) tooYoung(created time.Time) string {
	const zfsReleased, longestCredible = 2005, 20 * 365 * 24 * time.Hour
	age := r.Now.Sub(created)
	switch {
	case r.MinAge == 0:
		return ""
	case !r.Clock.Synced:
		return "its age is unknown, as the clock is not synchronised: " + r.Clock.Why
	case created.Year() < zfsReleased || age < 0 || age > longestCredible:
		return fmt.Sprintf("its age is unknown, as it was made by a clock that read %s", created.UTC().Format(time.DateOnly))
	case age < r.MinAge:
		return fmt.Sprintf("it is only %s old", age.Round(time.Second))
	}
	return ""
}
