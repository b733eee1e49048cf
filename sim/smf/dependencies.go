package smf

import (
	"os"
	"slices"
	"strings"
)

type grouping string

const (
	requireAll  grouping = "require_all"
	requireAny  grouping = "require_any"
	optionalAll grouping = "optional_all"
	excludeAll  grouping = "exclude_all"
)

type dependency struct {
	grouping  grouping
	restartOn string
	fmris     []string
}

func (d dependency) group(name, kind string) *group {
	return &group{Name: name, Type: groupDependency, Props: []property{
		text("grouping", string(d.grouping)), text("restart_on", d.restartOn), text("type", kind), {"entities", typeFMRI, d.fmris},
	}}
}

func (d dependency) names(inst *instance) bool {
	return slices.ContainsFunc(d.fmris, func(fmri string) bool {
		n, _ := parseName(fmri)
		return n == inst.name() || n == inst.name().parent()
	})
}

func (i *instance) dependsOn(other *instance) bool {
	return slices.ContainsFunc(i.dependencies(), func(d dependency) bool { return d.names(other) })
}

// dependencies reads them as svc.startd does, from the running snapshot.
func (i *instance) dependencies() []dependency {
	source := i.Running
	if !i.HasRunning {
		source = i.composed()
	}
	var all []dependency
	for _, g := range source {
		if entities := g.prop("entities"); g.Type == groupDependency && entities != nil {
			all = append(all, dependency{grouping(g.first("grouping")), g.first("restart_on"), entities.Values})
		}
	}
	return all
}

// outlook is how something that is depended on stands. Better is greater.
type outlook int

const (
	hopeless outlook = iota // It will not run unless an administrator acts.
	coming
	ready
)

// survey holds the outlooks worked out for one question. An instance is
// hopeless while its own is being worked out, which settles cycles.
type survey struct {
	*system
	known map[*instance]outlook
}

func (s *system) survey() survey { return survey{s, map[*instance]outlook{}} }

func (v survey) ofInstance(inst *instance) outlook {
	if inst.Status.up() {
		return ready
	}
	if result, ok := v.known[inst]; ok {
		return result
	}
	v.known[inst] = hopeless
	if !inst.enabled() || inst.Status.State == stateMaintenance {
		return hopeless
	}
	result := coming
	for _, d := range inst.dependencies() {
		result = min(result, v.ofDependency(d))
	}
	v.known[inst] = result
	return result
}

func (v survey) ofFMRI(fmri string) outlook {
	best := hopeless
	if file, ok := filePath(fmri); ok && v.hasFile(file) {
		best = ready
	}
	n, _ := parseName(fmri)
	for _, inst := range v.Repo.instancesOf(n) {
		best = max(best, v.ofInstance(inst))
	}
	return best
}

func (v survey) ofDependency(d dependency) outlook {
	worst, best, anyComing := ready, hopeless, false
	for _, fmri := range d.fmris {
		o := v.ofFMRI(fmri)
		worst, best, anyComing = min(worst, o), max(best, o), anyComing || o == coming
	}
	switch {
	case d.grouping == requireAll || len(d.fmris) == 0:
		return worst
	case d.grouping == requireAny:
		return best
	case d.grouping == optionalAll && anyComing:
		return coming
	case d.grouping == excludeAll && best != hopeless:
		return hopeless
	}
	return ready
}

// hasFile takes the system's own files, which a simulated root lacks, as present.
func (s *system) hasFile(file string) bool {
	if top, _, _ := strings.Cut(file, "/"); oneOf("usr|lib|sbin|bin", top) {
		return true
	}
	root, err := os.OpenRoot(s.Zone.Root)
	if err != nil {
		return false
	}
	defer root.Close()
	_, err = root.Stat(file)
	return err == nil
}

// unmet returns the dependencies that keep an instance from starting now.
func (s *system) unmet(inst *instance) []dependency {
	v := s.survey()
	return slices.DeleteFunc(inst.dependencies(), func(d dependency) bool { return v.ofDependency(d) == ready })
}

// stopDependents restarts what depends on inst with one of the given restart_on values.
func (s *system) stopDependents(inst *instance, restartOn string) {
	follows := func(d dependency) bool {
		return d.grouping != excludeAll && oneOf(restartOn, d.restartOn) && d.names(inst)
	}
	for _, other := range s.Repo.instances() {
		if other.Status.up() && slices.ContainsFunc(other.dependencies(), follows) {
			s.stop(other, stateOffline, "dependency activity requires stop")
		}
	}
}
