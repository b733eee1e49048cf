package smf

import (
	"slices"
	"strconv"
	"strings"
)

// Fields in this package are exported where gob has to see them.

type property struct {
	Name   string
	Type   valueType
	Values []string
}

func (p *property) equal(other *property) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.Type == other.Type && slices.Equal(p.Values, other.Values)
}

func text(name, value string) property { return property{name, typeAstring, []string{value}} }

func flag(name string, value bool) property {
	return property{name, typeBoolean, []string{strconv.FormatBool(value)}}
}

// The types of property group that mean something to svc.startd.
const (
	groupFramework  = "framework"
	groupDependency = "dependency"
	groupMethod     = "method"
	groupTemplate   = "template"
)

type group struct {
	Name, Type string
	// Volatile groups are in no snapshot and die at halt.
	Volatile bool
	// Writes counts changes, so that `svcprop -w` sees one that keeps the value.
	Writes int
	Props  []property
}

// prop returns the named property, or nil. The group may be nil.
func (g *group) prop(name string) *property {
	if g == nil {
		return nil
	}
	if i := slices.IndexFunc(g.Props, func(p property) bool { return p.Name == name }); i >= 0 {
		return &g.Props[i]
	}
	return nil
}

// first returns the property's first value, or "".
func (g *group) first(name string) string {
	if p := g.prop(name); p != nil && len(p.Values) > 0 {
		return p.Values[0]
	}
	return ""
}

func (g *group) set(p property) {
	g.Writes++
	if old := g.prop(p.Name); old != nil {
		*old = p
	} else {
		g.Props = append(g.Props, p)
	}
}

func (g *group) remove(name string) {
	g.Writes++
	g.Props = slices.DeleteFunc(g.Props, func(p property) bool { return p.Name == name })
}

type groups []*group

func (gs groups) find(name string) *group {
	if i := slices.IndexFunc(gs, func(g *group) bool { return g.Name == name }); i >= 0 {
		return gs[i]
	}
	return nil
}

// ensure returns the group named as like is, adding an empty one of its kind if needed.
func (gs *groups) ensure(like *group) *group {
	g := gs.find(like.Name)
	if g == nil {
		g = &group{Name: like.Name, Type: like.Type, Volatile: like.Volatile}
		*gs = append(*gs, g)
	}
	return g
}

func (gs *groups) remove(name string) {
	*gs = slices.DeleteFunc(*gs, func(g *group) bool { return g.Name == name })
}

// overlay copies every property of from into gs.
func (gs *groups) overlay(from ...*group) {
	for _, source := range from {
		g := gs.ensure(source)
		for _, p := range source.Props {
			g.set(p)
		}
	}
}

// copyOf returns a copy of the volatile groups, or of the persistent ones.
func (gs groups) copyOf(volatile bool) groups {
	var copied groups
	for _, g := range gs {
		if g.Volatile == volatile {
			copied.overlay(g)
		}
	}
	return copied
}

type service struct {
	Name, Description string
	Stock             bool
	Groups            groups
	// Imported is what the manifest last said; Patterns are its template's types.
	Imported, Patterns groups
	Instances          []*instance
}

func (s *service) instance(name string) *instance {
	if i := slices.IndexFunc(s.Instances, func(i *instance) bool { return i.Name == name }); i >= 0 {
		return s.Instances[i]
	}
	return nil
}

func (s *service) addInstance(name string) *instance {
	inst := &instance{Name: name, service: s}
	s.Instances = append(s.Instances, inst)
	return inst
}

type instance struct {
	Name             string
	Groups, Imported groups
	// Running is the running snapshot, already composed.
	Running    groups
	HasRunning bool
	// HasLastImport says that it has the snapshot last-import, which is Imported and its service's.
	HasLastImport bool
	// Previous and Started are the snapshots taken before its last import, and at its last start.
	Previous, Started groups
	Status            status
	service           *service
}

func (i *instance) name() name { return name{i.service.Name, i.Name} }

// own returns the instance's current groups, with the one svc.startd keeps.
func (i *instance) own() groups {
	if i.Status.State == stateUnseen {
		return i.Groups
	}
	return append(slices.Clone(i.Groups), i.restarterGroup())
}

// composed lays the current values over the service's. A group of another
// type hides the service's group instead.
func (i *instance) composed() groups {
	var view groups
	own := i.own()
	for _, g := range i.service.Groups {
		if mine := own.find(g.Name); mine == nil || mine.Type == g.Type {
			view.overlay(g)
		}
	}
	view.overlay(own...)
	return view
}

func (i *instance) takeSnapshot() { i.Running, i.HasRunning = i.composed().copyOf(false), true }

// managed reports whether general/enabled exists, without which svc.startd ignores the instance.
func (i *instance) managed() bool { return i.Groups.find("general").prop("enabled") != nil }

// enabled is the repository's wish, which svc.startd may not have seen yet.
func (i *instance) enabled() bool {
	if value := i.Groups.find("general_ovr").first("enabled"); value != "" {
		return value == "true"
	}
	return i.Groups.find("general").first("enabled") == "true"
}

func generalGroup(enabled bool) *group {
	return &group{Name: "general", Type: groupFramework, Props: []property{flag("enabled", enabled)}}
}

// fileHash remembers a manifest or profile that has been read.
type fileHash struct {
	Path           string
	Size, Modified int64
	Sum            uint32
	// Repeat marks a profile applied by the early import, which the late one applies again.
	Repeat bool
}

type repository struct {
	Services []*service
	Hashes   []fileHash
}

// link restores the pointers that gob leaves out.
func (r *repository) link() {
	for _, s := range r.Services {
		for _, inst := range s.Instances {
			inst.service = s
		}
	}
}

func (r *repository) service(name string) *service {
	if i := slices.IndexFunc(r.Services, func(s *service) bool { return s.Name == name }); i >= 0 {
		return r.Services[i]
	}
	return nil
}

func (r *repository) addService(name string) *service {
	s := &service{Name: name}
	r.Services = append(r.Services, s)
	return s
}

func (r *repository) removeService(name string) {
	r.Services = slices.DeleteFunc(r.Services, func(s *service) bool { return s.Name == name })
}

func (r *repository) instance(n name) *instance {
	if s := r.service(n.Service); s != nil {
		return s.instance(n.Instance)
	}
	return nil
}

// instancesOf returns the instance n, or every instance of the service n.
func (r *repository) instancesOf(n name) []*instance {
	if inst := r.instance(n); inst != nil {
		return []*instance{inst}
	}
	if s := r.service(n.Service); s != nil && n.Instance == "" {
		return s.Instances
	}
	return nil
}

// groupsOf returns the current groups of a service or instance, or nil if it is absent.
func (r *repository) groupsOf(n name) *groups {
	if inst := r.instance(n); inst != nil {
		return &inst.Groups
	}
	if s := r.service(n.Service); s != nil && n.Instance == "" {
		return &s.Groups
	}
	return nil
}

func (r *repository) instances() []*instance {
	var all []*instance
	for _, s := range r.Services {
		all = append(all, s.Instances...)
	}
	return all
}

func (r *repository) hash(path string) *fileHash {
	if i := slices.IndexFunc(r.Hashes, func(h fileHash) bool { return h.Path == path }); i >= 0 {
		return &r.Hashes[i]
	}
	return nil
}

// imported reports whether a manifest is as it was when it was last read.
func (r *repository) imported(h fileHash) bool {
	old := r.hash(h.Path)
	return old != nil && (old.Sum == h.Sum || old.Size == h.Size && old.Modified == h.Modified)
}

func (r *repository) setHash(h fileHash) {
	if old := r.hash(h.Path); old != nil {
		*old = h
	} else {
		r.Hashes = append(r.Hashes, h)
	}
}

// persistent returns what outlasts a halt. An import cut short leaves no temporary service.
func (r *repository) persistent() repository {
	kept := repository{Hashes: r.Hashes}
	for _, s := range r.Services {
		if strings.HasPrefix(s.Name, temporaryPrefix) {
			continue
		}
		svc := *s
		svc.Groups, svc.Instances = s.Groups.copyOf(false), nil
		for _, i := range s.Instances {
			inst := *i
			inst.Groups, inst.Status = i.Groups.copyOf(false), status{}
			svc.Instances = append(svc.Instances, &inst)
		}
		kept.Services = append(kept.Services, &svc)
	}
	return kept
}
