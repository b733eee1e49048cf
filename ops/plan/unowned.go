package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// Unowned is a request to collect the zone roots that other tools leaked.
type Unowned struct {
	Glob   string
	MinAge time.Duration
	Now    time.Time
	Clock  facts.ClockState
}

// Unowned judges each dataset that the glob matches. One that stays has a reason.
func (s Survey) Unowned(request Unowned) []Candidate {
	named, byPath := s.accounted(), s.zonesByPath()
	var candidates []Candidate
	for _, tree := range s.Storage.Trees {
		for _, d := range tree.All() {
			if matched, _ := path.Match(request.Glob, d.Name); !matched {
				continue
			}
			c := Candidate{Finding: report.Finding{Name: d.Name, Bytes: d.Used}, Dataset: d}
			switch {
			case d.Type != zfsx.Filesystem || !facts.IsRootName(d.Name):
				c.Reason = "it is not a filesystem directly in a pool's zone-root parent"
			case byPath[d.Mountpoint] != "":
				c.Reason = "it is the zonepath of " + byPath[d.Mountpoint]
			case isOwn(d.Owner):
				c.Reason = "it carries " + zfsx.OwnerProperty
			case isOwn(d.OxideUUID):
				c.Reason = "it carries oxide:uuid"
			case named[d.Name]:
				c.Reason = "a record names it"
			case d.Zoned || !path.IsAbs(d.Mountpoint):
				c.Reason = "it has no mountpoint on the host, so it cannot be told from a zone's dataset"
			default:
				c.Reason = cmp.Or(resource.Inhabited(tree, d, s.Users, nil), resource.Pinned(tree, s.Snapshots, d), request.tooYoung(d.Created))
			}
			if c.Reason == "" {
				c.Steps = step.Chain{resource.DestroyStep(tree, s.Snapshots, d)}
			}
			candidates = append(candidates, c)
		}
	}
	slices.SortFunc(candidates, func(a, b Candidate) int { return cmp.Compare(a.Name, b.Name) })
	return candidates
}

// DestroyLeaks takes a pool's leaked roots in one transaction.
const DestroyLeaks step.Kind = "destroy the leaked roots on"

// DestroyTogether plans, a step for each pool, the end of the candidates that can go. ZFS checks each once more
// as it goes, and one that stays fails no step: left is told why, from any goroutine.
func (s Survey) DestroyTogether(candidates []Candidate, left func(byName map[string]error)) (stage step.Stage) {
	going, byPool := map[string]bool{}, map[string][]*zfsx.Dataset{}
	add := func(d *zfsx.Dataset) { byPool[facts.PoolOf(d.Name)] = append(byPool[facts.PoolOf(d.Name)], d) }
	for _, c := range candidates {
		if going[c.Name] = c.Steps != nil; going[c.Name] {
			add(c.Dataset)
		}
	}
	for _, snapshot := range s.Snapshots {
		if of, _, _ := strings.Cut(snapshot.Name, "@"); going[of] {
			add(snapshot)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		stage = append(stage, step.Chain{step.New(DestroyLeaks, pool, func(ctx context.Context, h *step.Host) error {
			left(h.ZFS.DestroyAll(ctx, byPool[pool]))
			return nil
		})})
	}
	return stage
}

// MayPass reports whether a dataset stayed only because it was busy, or no longer as it was judged.
func MayPass(err error) bool {
	return slices.ContainsFunc([]error{zfsx.ErrBusy, zfsx.ErrChanged, zfsx.ErrHeld, zfsx.ErrHasChildren, zfsx.ErrHasClones, zfsx.ErrNotFound}, func(kind error) bool {
		return errors.Is(err, kind)
	})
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
