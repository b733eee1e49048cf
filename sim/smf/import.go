package smf

import (
	"cmp"
	"slices"
	"strings"
)

// temporaryPrefix names the copy of a service that exists while it is imported.
const temporaryPrefix = "TEMP/"

// manifestFiles is the group that names a service's manifests.
const manifestFiles = "manifestfiles"

// importJob is one manifest on its way into the repository.
type importJob struct {
	File     string
	Hash     fileHash
	Services []declaration
	// Fresh says that the service in hand did not exist before.
	Fresh bool
	// Passed says that it takes no properties, since an instance has general/enabled and none has the snapshot last-import.
	Passed bool
	Failed bool
}

// stage is one step in importing a service. Others may write between any two.
type stage int

const (
	stageTemporary stage = iota
	stageService
	stageServiceGroups
	stageInstances
	stageInstanceGroups
	stageFinish
	stageCount
)

type importStep struct {
	Job, Service int
	Stage        stage
}

// steps lists the work for the job, which has the given index in system.Importing.
func (j *importJob) steps(index int) []importStep {
	var steps []importStep
	for service := range j.Services {
		for st := range stageCount {
			steps = append(steps, importStep{index, service, st})
		}
	}
	return steps
}

// importAtOnce imports a manifest with no chance for a race.
func (s *system) importAtOnce(job *importJob) error {
	for _, step := range job.steps(0) {
		if err := s.importStep(job, step); err != nil {
			return err
		}
	}
	return nil
}

// importStep does one step. A failure abandons the manifest, undoing nothing.
func (s *system) importStep(job *importJob, step importStep) error {
	if job.Failed {
		return nil
	}
	d := job.Services[step.Service]
	err := s.importStage(job, d, step.Stage)
	if err != nil || step.Stage == stageFinish {
		s.Repo.removeService(temporaryPrefix + d.Name.Service)
	}
	job.Failed = err != nil
	if job.Hash.Path != "" && !job.Failed && step.Stage == stageFinish && step.Service == len(job.Services)-1 {
		s.Repo.setHash(job.Hash)
	}
	return err
}

func (s *system) importStage(job *importJob, d declaration, st stage) error {
	svc := s.Repo.service(d.Name.Service)
	switch {
	case st == stageTemporary:
		temporary := s.Repo.addService(temporaryPrefix + d.Name.Service)
		for _, inst := range d.Instances {
			temporary.addInstance(inst.Name.Instance)
		}
	case st == stageService:
		if job.Fresh = svc == nil; job.Fresh {
			svc = s.Repo.addService(d.Name.Service)
		}
		for _, inst := range svc.Instances {
			inst.Previous = inst.composed().copyOf(false)
		}
		upgrade := svc.Stock || slices.ContainsFunc(svc.Instances, func(i *instance) bool { return i.HasLastImport })
		job.Passed = !upgrade && slices.ContainsFunc(svc.Instances, (*instance).managed)
		if files := svc.Groups.find(manifestFiles); job.Fresh || files != nil || svc.Stock {
			if files != nil && !upgrade {
				files.Props = nil
			}
			key := strings.NewReplacer("/", "_", ".", "_").Replace(strings.TrimPrefix(job.File, "/"))
			svc.Groups.overlay(&group{Name: manifestFiles, Type: groupFramework, Props: []property{text(key, job.File)}})
		}
		svc.Description, svc.Patterns, svc.Stock = d.Description, d.Patterns, false
		for _, inst := range d.Instances {
			svc.Patterns.overlay(inst.Patterns...)
		}
	case svc == nil:
		return refusef("%s changed unexpectedly (deleted).", d.Name)
	case job.Passed:
		svc.Imported = d.Groups.copyOf(false)
		for _, declared := range d.Instances {
			if inst := svc.instance(declared.Name.Instance); inst != nil {
				inst.Imported, inst.HasLastImport = declared.Groups.copyOf(false), true
			}
		}
	case st == stageServiceGroups:
		return importGroups(job.Fresh, d, &svc.Groups, &svc.Imported)
	case st == stageInstances:
		for _, inst := range d.Instances {
			if svc.instance(inst.Name.Instance) == nil {
				svc.addInstance(inst.Name.Instance)
			} else if job.Fresh {
				return refusef(`%s changed unexpectedly (instance "%s" added).`, d.Name, inst.Name.Instance)
			}
		}
	case st == stageInstanceGroups:
		for _, declared := range d.Instances {
			inst := svc.instance(declared.Name.Instance)
			if inst == nil {
				return refusef("%s changed unexpectedly (deleted).", declared.Name)
			}
			if err := importGroups(job.Fresh, declared, &inst.Groups, &inst.Imported); err != nil {
				return err
			}
			inst.HasLastImport = true
			s.addDependents(declared)
			s.request(eventNotice, inst)
		}
	default:
		s.addDependents(d)
		if !job.Fresh || s.offline {
			s.refreshAll(d.Name)
		}
	}
	return nil
}

// importGroups writes a manifest's groups. In a service that was there before,
// it keeps what has been changed since the last import.
func importGroups(fresh bool, d declaration, current, imported *groups) error {
	for _, g := range d.Groups {
		if fresh && current.find(g.Name) != nil {
			return refusef("%s changed unexpectedly (property group added).", d.Name)
		}
		target, old := current.ensure(g), imported.find(g.Name)
		for _, p := range g.Props {
			keepsEnabled := g.Name == "general" && p.Name == "enabled" && target.prop(p.Name) != nil
			if !keepsEnabled && target.prop(p.Name).equal(old.prop(p.Name)) {
				target.set(p)
			}
		}
	}
	for _, old := range *imported {
		target, declared := current.find(old.Name), d.Groups.find(old.Name)
		for _, p := range old.Props {
			if declared.prop(p.Name) == nil && p.equal(target.prop(p.Name)) {
				target.remove(p.Name)
			}
		}
		if declared == nil && target != nil && len(target.Props) == 0 {
			current.remove(old.Name)
		}
	}
	*imported = d.Groups.copyOf(false)
	return nil
}

func (s *system) addDependents(d declaration) {
	for _, dep := range d.Dependents {
		if target := s.Repo.groupsOf(dep.Target); target != nil {
			target.overlay(dep.Group)
			s.refreshAll(dep.Target)
		}
	}
}

func (s *system) refreshAll(n name) {
	for _, inst := range s.Repo.instancesOf(n) {
		s.request(eventRefresh, inst)
	}
}

// applyProfile sets a profile's values. It skips, silently, what does not
// exist, and enables before it refreshes. One bad value aborts it all.
func (s *system) applyProfile(services []declaration) error {
	for _, d := range services {
		for _, entity := range append([]declaration{d}, d.Instances...) {
			if err := s.Repo.settleTypes(entity); err != nil {
				return err
			}
		}
	}
	for _, d := range services {
		svc := s.Repo.service(d.Name.Service)
		if svc == nil {
			continue
		}
		s.applyGroups(d)
		for _, declared := range d.Instances {
			inst := svc.instance(declared.Name.Instance)
			if inst == nil || !inst.managed() {
				continue
			}
			s.applyGroups(declared)
			s.request(eventNotice, inst)
			if len(d.Groups) == 0 {
				s.request(eventRefresh, inst)
			}
		}
		if len(d.Groups) > 0 {
			s.refreshAll(d.Name)
		}
	}
	return nil
}

// settleTypes takes the types that a profile leaves out from the repository, and checks the values.
func (r *repository) settleTypes(d declaration) error {
	if r.groupsOf(d.Name) == nil {
		return nil
	}
	for _, g := range d.Groups {
		for _, known := range r.typeSources(d.Name, g.Name) {
			g.Type = cmp.Or(g.Type, known.Type)
		}
		for i, p := range g.Props {
			g.Props[i].Type = cmp.Or(p.Type, r.knownType(d.Name, g.Name, p.Name))
		}
		if err := g.normalise(); err != nil {
			return err
		}
	}
	return nil
}

// applyGroups writes a profile's groups, or nothing if one of their types is unknown.
func (s *system) applyGroups(d declaration) {
	for _, g := range d.Groups {
		if g.Type == "" || slices.ContainsFunc(g.Props, func(p property) bool { return p.Type == "" }) {
			return
		}
	}
	s.Repo.groupsOf(d.Name).overlay(d.Groups...)
}

// typeSources returns the groups that can supply a missing type, best first:
// the entity's own, its service's, and its template's.
func (r *repository) typeSources(n name, groupName string) groups {
	svc := r.service(n.Service)
	sources := groups{r.groupsOf(n).find(groupName), svc.Groups.find(groupName), svc.Patterns.find(groupName)}
	return slices.DeleteFunc(sources, func(g *group) bool { return g == nil })
}

func (r *repository) knownType(n name, groupName, propName string) valueType {
	for _, g := range r.typeSources(n, groupName) {
		if p := g.prop(propName); p != nil && p.Type != "" {
			return p.Type
		}
	}
	// The system's own templates fix these.
	switch full := groupName + "/" + propName; {
	case propName == "use_profile" || full == "general/single_instance" || full == "general/enabled":
		return typeBoolean
	case full == "general/restarter":
		return typeFMRI
	}
	return ""
}
