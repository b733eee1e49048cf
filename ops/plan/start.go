package plan

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// A zone is booted again at most MaxDeaths times in any DeathWindow.
const (
	MaxDeaths   = 3
	DeathWindow = 10 * time.Minute
)

// Failure is the record's failure if it still holds.
func (w World) Failure(record *ledger.Record) *ledger.Failure {
	if record.Failure != nil && record.Failure.Boot == w.Boot {
		return record.Failure
	}
	return nil
}

func (p *planner) start() *Verdict {
	failure := p.Failure(p.Record)
	if failure == nil {
		return p.bringUp()
	}
	// Someone may have mended a service by hand.
	if p.isUp() {
		if v := p.bringUp(); v.Ask != 0 || v.State == Running {
			return v
		}
	}
	return &Verdict{State: Failed, Reason: failure.Reason, Detail: failure.Detail, Advice: RetryAdvice(p.Record.Name)}
}

// RetryAdvice says how to go on from a failure.
func RetryAdvice(name string) string { return "mend the cause, then: sledctl launch " + name }

func (p *planner) bringUp() *Verdict {
	if !Placed(p.Record.Intent) {
		return p.place()
	}
	conflict := func() *Verdict { return p.DatasetConflict(p.Record.Intent, p.Storage) }
	if v := firstObjection(p.poolsThere, conflict, p.dataIntact); v != nil {
		return v
	}
	if p.isUp() {
		return p.services()
	}
	return p.build()
}

// isUp reports whether this incarnation of the zone is running on its own root.
func (p *planner) isUp() bool {
	zone, root := p.Zones[p.Record.Name], p.Root()
	stamp, ready := StampOf(root)
	return zone.State == zonex.Running && ready && stamp.Incarnation == p.Record.Incarnation && zone.Path == root.Mountpoint
}

// rootFate is what a start does about the root.
type rootFate int

const (
	// makeRoot: there is none, or the one there is of no use.
	makeRoot rootFate = iota
	// reuseRoot: it is complete and belongs to this incarnation.
	reuseRoot
	// rewrapRoot: it is kept, and the zone around it is made afresh.
	rewrapRoot
)

func (p *planner) rootFate() rootFate {
	root := p.Root()
	stamp, ready := StampOf(root)
	current := ready && stamp.Incarnation == p.Record.Incarnation
	if p.Spec.Root == spec.Disposable {
		if current && (stamp.Boot == p.Boot || p.Zones[p.Record.Name].State.InKernel()) {
			return reuseRoot
		}
		return makeRoot
	}
	switch {
	case current:
		return reuseRoot
	case ready, root != nil && (root.Ready.Local || slices.Contains(p.Record.Made, root.Name)):
		return rewrapRoot
	}
	return makeRoot
}

// build plans all that lies between any half-made state and a booted zone.
// Every need is checked, and the template made, before a running zone is stopped.
func (p *planner) build() *Verdict {
	fate := p.rootFate()
	checks := []func() *Verdict{
		p.zoneIsOurs, p.keepsDying, p.usableZonepath,
		func() *Verdict { return p.storageReady(fate != makeRoot) },
		p.linksThere, p.mountSourcesThere,
	}
	if fate == makeRoot {
		checks = append(checks, p.installable, p.templateWritable, p.oldRootFree)
	}
	if v := firstObjection(append(checks, p.clockSynced, p.dependenciesRunning)...); v != nil {
		return v
	}

	zone, exists := p.Zones[p.Record.Name]
	if fate == reuseRoot && zone.State == zonex.Ready {
		return do(only(Boot))
	}
	stages := p.parents(fate)
	if zone.State.InKernel() {
		stages = append(stages, p.bringDown(zone), only(LookAgain))
	}
	installed := fate == reuseRoot && (zone.State == zonex.Installed || zone.State.InKernel()) && zone.Path == p.Zonepath()
	dataParents, second := p.newVolumes()
	first := slices.Concat(p.newLinks(), dataParents)
	if !installed {
		first = append(first, Step{Kind: Configure})
	}
	switch {
	case fate == makeRoot && p.Root() != nil:
		// Only the new root has to wait for the old one to go.
		clearing, destroy := p.discardRoot(exists)
		stages, first, second = append(stages, clearing...), append(first, destroy), append(second, p.newRoot())
	case exists && !installed:
		stages = append(stages, only(DeleteZone))
		fallthrough
	default:
		if fate == makeRoot {
			first = append(first, p.newRoot())
		}
	}
	// A new NIC may take the MAC of an old one.
	stages = append(stages, p.deleteLinks(p.Record.OldLinks), first, second)
	stages = append(stages, p.fillRoot(fate, installed)...)
	if !isSubset(p.Keepsakes(), p.Record.Made) {
		stages = append(stages, only(RecordMade))
	}
	return do(append(stages, only(Boot))...)
}

// fillRoot takes a configured zone to installed.
func (p *planner) fillRoot(fate rootFate, installed bool) []Stage {
	ready := Stage{{Kind: MarkReady, Target: p.Record.Root}}
	if fate == makeRoot && !p.UsesTemplate(p.Spec) {
		return []Stage{only(Install), only(WriteProfile), ready}
	}
	var stage Stage
	if !installed {
		stage = only(Attach)
	}
	// A clone is ready from birth, so its profile is written before each boot.
	// SMF would not apply a kept root's profile a second time.
	if p.Spec.Root == spec.Disposable {
		stage = append(stage, Step{Kind: WriteProfile})
	}
	if fate == rewrapRoot {
		return []Stage{stage, ready}
	}
	return []Stage{stage}
}

// Keepsakes are the record's datasets that hold state.
func (f *Facts) Keepsakes() []string {
	var kept []string
	if f.Spec.Root == spec.Keep {
		kept = append(kept, f.Record.Root)
	}
	for _, volume := range f.Volumes() {
		if !volume.Attached {
			kept = append(kept, volume.Dataset)
		}
	}
	return kept
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

func (p *planner) keepsDying() *Verdict {
	life := p.Notes.Life
	if p.Mode.Retry || !life.Booted || p.Zones[p.Record.Name].State == zonex.Running || len(p.RecentDeaths()) < MaxDeaths {
		return nil
	}
	return fail("it keeps dying: it was booted again %d times within %s", MaxDeaths, DeathWindow)
}

// RecentDeaths are those that still count against the zone.
func (f *Facts) RecentDeaths() []time.Duration {
	return slices.DeleteFunc(slices.Clone(f.Notes.Life.Deaths), func(at time.Duration) bool { return f.Notes.Now-at > DeathWindow })
}

func (p *planner) usableZonepath() *Verdict {
	parent := path.Dir(p.Record.Root)
	zonepath := p.Zonepath()
	if zonepath == "" {
		return wait(NeedMount, Storage, "%s has no mountpoint to hold zone roots", parent).
			advise("zfs create -o mountpoint=PATH %[1]s, or zfs set mountpoint=PATH %[1]s", parent)
	}
	if err := names.CheckHookWord(zonepath); err != nil {
		return refuse("its zonepath would be unsafe: %v", err).advise("give %s a plainer mountpoint", parent)
	}
	return nil
}

// UsesTemplate reports whether a new root of this record is a clone.
func (w World) UsesTemplate(zone spec.Zone) bool {
	return w.Policy.Templates && zone.Brand == "omicron1" && zone.Root == spec.Disposable
}

// Template is the one that the record's root is cloned from.
func (f *Facts) Template() ledger.Shared {
	tree, _ := f.Storage.Tree(f.Record.Pool)
	return TemplateOn(f.Record.Pool, tree, f.Image.Key)
}

func (p *planner) needsTemplate() bool {
	tree, _ := p.Storage.Tree(p.Record.Pool)
	return p.UsesTemplate(p.Spec) && !p.TemplateReady(tree, p.Template().Dataset)
}

func (p *planner) templateWritable() *Verdict {
	if !p.needsTemplate() {
		return nil
	}
	return p.writable(p.Record.Pool, path.Dir(p.Template().Dataset))
}

func (p *planner) oldRootFree() *Verdict {
	if p.Root() == nil {
		return nil
	}
	return p.unblocked(Holding{p.Record.Pool, p.Record.Root})
}

// parents makes what this zone shares with others.
func (p *planner) parents(fate rootFate) []Stage {
	pool := p.Record.Pool
	containers := p.container(pool, path.Dir(p.Record.Root))
	for _, volume := range p.Volumes() {
		name := path.Dir(path.Dir(volume.Dataset))
		if !volume.Attached && !slices.ContainsFunc(containers, func(s Step) bool { return s.Target == name }) {
			containers = append(containers, p.container(volume.Pool, name)...)
		}
	}
	if fate != makeRoot || !p.needsTemplate() {
		return []Stage{containers}
	}
	tree, _ := p.Storage.Tree(pool)
	template := p.Template().Dataset
	stages := []Stage{
		append(containers, p.container(pool, path.Dir(template))...),
		{{Kind: BuildTemplate, Target: template, Pool: pool, Path: mountpointOf(tree, template)}},
	}
	if p.Root() != nil {
		stages = append(stages, only(LookAgain))
	}
	return stages
}

func (p *planner) newRoot() Step {
	root := p.Record.Root
	step := Step{Kind: CreateDataset, Target: root, Properties: p.Tagged(p.Record.ID, root)}
	if p.UsesTemplate(p.Spec) {
		step.Kind = CloneRoot
		step.Properties[zfsx.ReadyProperty] = p.Stamp().String()
	}
	return step
}

func (p *planner) newVolumes() (parents, volumes Stage) {
	for _, data := range p.Spec.Data {
		volume, _ := findVolume(p.Record.Intent, data.Name)
		if volume.Attached || p.Storage.Dataset(volume.Pool, volume.Dataset) != nil {
			continue
		}
		parent := path.Dir(volume.Dataset)
		if p.Storage.Dataset(volume.Pool, parent) == nil && !slices.ContainsFunc(parents, func(s Step) bool { return s.Target == parent }) {
			parents = append(parents, Step{Kind: CreateDataset, Target: parent, Properties: p.Tagged(p.Record.ID, parent)})
		}
		properties := p.Tagged(p.Record.ID, volume.Dataset)
		maps.Copy(properties, data.Properties)
		// zoned keeps it off the host's own paths; zoneadm rejects an inherited mountpoint.
		properties["zoned"], properties["mountpoint"] = "on", "none"
		if data.Mount != "" {
			properties["mountpoint"] = data.Mount
		}
		volumes = append(volumes, Step{Kind: CreateDataset, Target: volume.Dataset, Properties: properties})
	}
	return parents, volumes
}

func (p *planner) newLinks() Stage {
	var stage Stage
	for _, nic := range p.Spec.NICs {
		name := p.Record.Links[nic.Name]
		if link, ok := p.Links[name]; !ok {
			stage = append(stage, Step{Kind: CreateLink, Target: name})
		} else if nic.MTU != 0 && link.MTU != nic.MTU {
			stage = append(stage, Step{Kind: SetMTU, Target: name})
		}
	}
	return stage
}

// ZoneConfig is the zonecfg configuration that the record calls for.
func (f *Facts) ZoneConfig() zonex.Config {
	zone := f.Spec
	config := zonex.Config{
		Name: f.Record.Name, Path: f.Zonepath(), Brand: string(zone.Brand), Owner: f.OwnerTag(f.Record.ID, f.Record.Name),
		LimitPriv: zone.LimitPriv, Devices: zone.Devices, CPUPercent: zone.Caps.CPUPercent, MemoryBytes: zone.Caps.MemoryBytes,
	}
	for _, volume := range f.Volumes() {
		config.Datasets = append(config.Datasets, volume.Dataset)
	}
	for _, mount := range zone.Mounts {
		config.Mounts = append(config.Mounts, zonex.Mount(mount))
	}
	for _, nic := range zone.NICs {
		config.Nets = append(config.Nets, zonex.Net{Link: f.Record.Links[nic.Name], Address: strings.Join(nic.Addresses, ","), Gateway: strings.Join(nic.Gateways, ",")})
	}
	return config
}
