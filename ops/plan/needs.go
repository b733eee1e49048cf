package plan

import (
	"path"
)

// BaselineAdvice leads to the service that makes the omicron1 baseline.
const BaselineAdvice = "svcs -x svc:/system/omicron/baseline:default"

func (p *planner) poolsThere() *Verdict {
	if v := p.pool(p.Record.Pool); v != nil {
		return v
	}
	for _, volume := range p.Volumes() {
		if v := p.pool(volume.Pool); v != nil {
			return v
		}
	}
	return nil
}

// storageReady checks the way to the root, and the root too unless it is about to go.
func (p *planner) storageReady(rootStays bool) *Verdict {
	way := p.Record.Root
	if !rootStays {
		way = path.Dir(way)
	}
	if v := p.writable(p.Record.Pool, way); v != nil {
		return v
	}
	p.meet(NeedMount, way)
	for _, volume := range p.Volumes() {
		if v := p.unlocked(volume.Pool, volume.Dataset); v != nil {
			return v
		}
		if !volume.Attached {
			if v := p.writable(volume.Pool, path.Dir(volume.Dataset)); v != nil {
				return v
			}
		} else if p.Storage.Dataset(volume.Pool, volume.Dataset) == nil {
			return wait(NeedDataset, Storage, "the attached dataset %s does not exist", volume.Dataset)
		}
		p.meet(NeedDataset, volume.Dataset)
	}
	return nil
}

func (p *planner) linksThere() *Verdict {
	for _, nic := range p.Spec.NICs {
		if _, ok := p.Links[nic.Over]; !ok {
			return wait(NeedLink, Links, "link %s, under NIC %s, does not exist", nic.Over, nic.Name).advise("dladm show-link")
		}
		p.meet(NeedLink, nic.Over)
	}
	return nil
}

func (p *planner) mountSourcesThere() *Verdict {
	if len(p.Spec.Mounts) == 0 {
		return nil
	}
	if v := p.ask(Files); v != nil {
		return v
	}
	if missing := p.Files.Mounts; len(missing) > 0 {
		return wait(NeedPath, Files, "%s, the source of a mount, does not exist", missing[0])
	}
	for _, mount := range p.Spec.Mounts {
		p.meet(NeedPath, mount.Source)
	}
	return nil
}

func (p *planner) installable() *Verdict {
	if p.Spec.Brand != "omicron1" {
		return nil
	}
	if v := p.ask(Files); v != nil {
		return v
	}
	if missing := p.Files.Images; len(missing) > 0 {
		return wait(NeedImage, Files|Image, "image %s does not exist", missing[0]).
			advise("put it back, or launch a spec with its new path and --replace")
	}
	for _, image := range p.Spec.ImagePaths() {
		p.meet(NeedImage, image)
	}
	if p.Files.Baseline {
		return wait(NeedBaseline, Files|Image, "the omicron1 brand has no baseline yet").
			advise(BaselineAdvice)
	}
	p.meet(NeedBaseline, "omicron1")
	return p.ask(Image)
}

func (p *planner) clockSynced() *Verdict {
	if !p.Spec.NeedsTime {
		return nil
	}
	if v := p.ask(Clock); v != nil {
		return v
	}
	if !p.Clock.Synced {
		return wait(NeedClock, Clock, "the clock is not synchronised: %s", p.Clock.Why).advise("start NTP, or check the setting time_check")
	}
	p.meet(NeedClock, "synchronised")
	return nil
}

func (p *planner) dependenciesRunning() *Verdict {
	if len(p.Spec.After) == 0 {
		return nil
	}
	if v := p.ask(Dependencies); v != nil {
		return v
	}
	for _, dep := range p.Dependencies {
		if dep.Obstacle != "" {
			v := wait(NeedDependency, Dependencies, "it starts after %s, which %s", dep.Name, dep.Obstacle).
				advise("sledctl status %s", Quote(dep.Name))
			if p.Ledger.Records[dep.Name] == nil {
				v.Advice = "launch it, or take it out of after"
			}
			v.Coming, v.Stuck = dep.Coming, dep.Stuck
			return v
		}
		p.meet(NeedDependency, dep.Name)
	}
	return nil
}
