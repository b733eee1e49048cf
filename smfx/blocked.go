package smfx

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// The groupings of the dependencies that can keep an instance offline for good.
const (
	requireAll = "require_all"
	requireAny = "require_any"
)

// BlockedBy returns the required dependency, however deep, that keeps an offline instance from ever starting: one that
// is in Maintenance, Disabled or Absent. It returns "" if there is none. Ask once the import is over and all that is to
// be enabled has been. It runs svcs once, and svcprop for each offline instance on the way.
func (s *SMF) BlockedBy(ctx context.Context, zone string, fmri names.FMRI) (names.FMRI, Status, error) {
	if err := checkFMRI(fmri); err != nil {
		return "", Status{}, err
	}
	states, err := s.svcs(ctx, zone, nil, nil)
	if err != nil || !states[zone][fmri].rests(Offline) {
		return "", Status{}, err
	}
	g := graph{states: states[zone], blockers: map[names.FMRI]names.FMRI{}, read: func(fmri names.FMRI) (Properties, error) {
		return s.Properties(ctx, zone, fmri, RunningView)
	}}
	blocker, err := g.blocker(fmri)
	return blocker, g.states[blocker], err
}

// graph is one zone's dependencies, read as they are needed.
type graph struct {
	states   map[names.FMRI]Status
	read     func(names.FMRI) (Properties, error)
	blockers map[names.FMRI]names.FMRI // of the instances visited
}

// blocker returns the instance that keeps fmri down, which may be itself.
func (g graph) blocker(fmri names.FMRI) (names.FMRI, error) {
	status := g.states[fmri]
	if status.rests(Absent) || status.rests(Maintenance) || status.rests(Disabled) {
		return fmri, nil
	}
	if known, visited := g.blockers[fmri]; visited || !status.rests(Offline) {
		return known, nil
	}
	g.blockers[fmri] = "" // ends a cycle
	properties, err := g.read(fmri)
	if errors.Is(err, ErrNoSnapshot) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	for _, group := range properties.groups() {
		for _, choices := range g.requirements(properties, group) {
			if blocker, err := g.blockerOfAll(choices); blocker != "" || err != nil {
				g.blockers[fmri] = blocker
				return blocker, err
			}
		}
	}
	return "", nil
}

// requirements returns what a group requires: lists, of each of which one instance must be up.
func (g graph) requirements(properties Properties, group string) [][]names.FMRI {
	values := func(name string) []string { return properties[names.Property(group+"/"+name)].Values }
	if !slices.Contains(values("type"), "service") {
		return nil
	}
	var lists [][]names.FMRI
	for _, target := range values("entities") {
		lists = append(lists, g.instances(target))
	}
	switch {
	case slices.Contains(values("grouping"), requireAll):
		return lists
	case slices.Contains(values("grouping"), requireAny):
		return [][]names.FMRI{slices.Concat(lists...)}
	}
	return nil
}

// instances returns those that can satisfy a dependency on target, which is an instance or a whole service.
func (g graph) instances(target string) []names.FMRI {
	fmri := names.WholeFMRI(target)
	if strings.HasSuffix(target, ":"+fmri.Instance()) {
		return []names.FMRI{fmri}
	}
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(g.states)), func(other names.FMRI) bool { return other.Service() != fmri.Service() })
	if len(found) == 0 {
		return []names.FMRI{fmri}
	}
	return found
}

// blockerOfAll returns a blocker only if every choice has one. One in maintenance tells most.
func (g graph) blockerOfAll(choices []names.FMRI) (names.FMRI, error) {
	var worst names.FMRI
	for _, choice := range choices {
		blocker, err := g.blocker(choice)
		if blocker == "" || err != nil {
			return "", err
		}
		if worst == "" || g.states[blocker].State == Maintenance {
			worst = blocker
		}
	}
	return worst, nil
}
