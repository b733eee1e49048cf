package plan

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// stop plans all the cleanup that can be done now. What cannot stays owed, and
// its first obstacle is the verdict once nothing else is left.
func (p *planner) stop() *Verdict {
	record := p.Record
	removing := record.Want == ledger.Removed
	// A pool that is away, or a name that another has taken, hides nothing of
	// ours once cleanup was seen complete, or once the operator has given it up.
	excused := record.Freed == record.Launches || record.Disposal == ledger.KeepData
	var obstacles []*Verdict

	zone, dropZone := p.Zones[record.Name]
	dropZone = dropZone && (removing || p.Spec.Root == spec.Disposable)
	var stages []Stage
	if dropZone || zone.State.InKernel() || zone.State == zonex.Unreadable {
		switch v := p.zoneIsOurs(); {
		case v != nil && !v.Refused:
			return v
		case v != nil:
			dropZone = false
			if !excused {
				obstacles = append(obstacles, v)
			}
		case zone.State.InKernel():
			stages = append(stages, p.bringDown(zone), only(LookAgain))
		}
	}

	var last Stage
	root, obstacle := p.rootToDiscard(excused)
	purge, purgeObstacle := p.purgeData()
	// A purge destroys all that holds state or none of it, so that it can be called off.
	if p.Spec.Root == spec.Keep && cmp.Or(obstacle, purgeObstacle) != nil {
		root, purge = false, nil
	}
	if root {
		clearing, destroy := p.discardRoot(dropZone)
		stages, last = append(stages, clearing...), Stage{destroy}
	} else if dropZone {
		stages = append(stages, only(DeleteZone))
	}
	links := slices.Concat(slices.Sorted(maps.Values(record.Links)), record.OldLinks)
	if record.Freed == record.Launches {
		// An adopted link's name is anyone's once it has been freed.
		links = slices.DeleteFunc(links, func(name string) bool { return !looksLikeOurLink(name) })
	}
	last = append(last, p.deleteLinks(links)...)
	stages = append(append(stages, last), purge...)

	obstacle = cmp.Or(append(obstacles, obstacle, purgeObstacle)...)
	if obstacle != nil && obstacle.Ask != 0 {
		return obstacle
	}
	switch {
	case obstacle != nil:
		stages = append(stages, obstacle.Stages...)
	case removing:
		stages = append(stages, only(Forget))
	case record.Freed != record.Launches || record.Debt != "":
		stages = append(stages, only(RecordFreed))
	}
	v := do(stages...)
	if len(v.Stages) > 0 {
		v.Reason = record.Debt
		return v
	}
	return cmp.Or(obstacle, &Verdict{State: Stopped})
}

// rootToDiscard says whether the root exists, is to go and can go now.
func (p *planner) rootToDiscard(excused bool) (bool, *Verdict) {
	record := p.Record
	held := Holding{record.Pool, record.Root}
	switch {
	case record.Root == "":
		return false, nil
	case p.Spec.Root == spec.Disposable:
		return p.destroyable(held, excused)
	case record.Disposal == ledger.Purge:
		return p.purgeable(held)
	}
	return false, nil
}

// destroyable is the one gate before any of a record's datasets is destroyed.
func (p *planner) destroyable(held Holding, excused bool) (bool, *Verdict) {
	tree, obstacle := p.Storage.Tree(held.Pool)
	if obstacle == nil {
		dataset, exists := tree.Get(held.Dataset)
		if !exists {
			return false, nil
		}
		if p.Owns(p.Record.ID, dataset) {
			obstacle = firstObjection(
				func() *Verdict { return p.writable(held.Pool, path.Dir(held.Dataset)) },
				func() *Verdict { return p.unblocked(held) },
			)
			return obstacle == nil, obstacle
		}
		obstacle = notOurs("dataset", held.Dataset)
	}
	// A pool that is here and failed to be listed is not dead.
	if unlisted := p.Storage.Listings[held.Pool.Name].Err != nil; excused && (!unlisted || p.Record.Freed == p.Record.Launches) {
		return false, nil
	} else if unlisted {
		return false, obstacle
	}
	if tree == nil && p.Mode.Import {
		obstacle = p.pool(held.Pool)
	}
	return false, obstacle.advise("once it is back, sledctl replay finishes; or give it up with sledctl rm --keep-data %s", p.Record.Name)
}

// purgeable is destroyable for what holds state, which only a foreground rm may destroy.
func (p *planner) purgeable(held Holding) (bool, *Verdict) {
	if _, away := p.Storage.Tree(held.Pool); !p.Mode.Purge && (away != nil || p.Storage.Dataset(held.Pool, held.Dataset) != nil) {
		return false, refuse("its purge is unfinished: %s is left", held.Dataset).advise("%s", p.commandToGoOn())
	}
	return p.destroyable(held, false)
}

// purgeData destroys the volumes, then their parents; none unless all can go.
func (p *planner) purgeData() ([]Stage, *Verdict) {
	held := Holdings(p.Record.Intent)
	if p.Record.Disposal != ledger.Purge || len(held) == 0 {
		return nil, nil
	}
	var volumes, parents Stage
	for _, h := range held[1:] {
		due, obstacle := p.purgeable(h)
		switch {
		case obstacle != nil:
			return nil, obstacle
		case due && p.isVolume(h.Dataset):
			volumes = append(volumes, p.destroy(h))
		case due:
			parents = append(parents, p.destroy(h))
		}
	}
	return []Stage{volumes, parents}, nil
}

func (p *planner) isVolume(dataset string) bool {
	return slices.ContainsFunc(p.Record.Volumes, func(v ledger.Volume) bool { return v.Dataset == dataset })
}

func (p *planner) destroy(held Holding) Step {
	tree, _ := p.Storage.Tree(held.Pool)
	dataset, _ := tree.Get(held.Dataset)
	return DestroyStep(held.Pool, tree, dataset, held.Dataset != p.Record.Root && !p.isVolume(held.Dataset))
}

// discardRoot gives the step that destroys the root, and what must precede it. omicron1's
// uninstall only deletes files one by one, so it is skipped; other brands undo more.
func (p *planner) discardRoot(dropZone bool) (stages []Stage, destroy Step) {
	stages = []Stage{only(SaveLogs)}
	zone := p.Zones[p.Record.Name]
	switch {
	case !dropZone:
	case p.Spec.Brand == "omicron1" || zone.State != zonex.Installed && !zone.State.InKernel() || zone.Path != p.Zonepath():
		stages[0] = append(stages[0], Step{Kind: DeleteZone})
	default:
		stages = append(stages, only(Uninstall), only(DeleteZone), only(LookAgain))
	}
	return stages, p.destroy(Holding{p.Record.Pool, p.Record.Root})
}

// bringDown takes a zone out of the kernel, gently if it holds state.
func (p *planner) bringDown(zone zonex.Zone) Stage {
	stateful := p.Spec.Root == spec.Keep || len(p.Record.Volumes) > 0
	switch {
	case zone.State == zonex.Mounted:
		return only(UnmountZone)
	case zone.State == zonex.Running && stateful && p.Grace() > 0:
		return only(Shutdown)
	}
	return only(Halt)
}

// Grace is how long the zone may take to shut down before it is halted.
func (f *Facts) Grace() time.Duration {
	if f.Record.Grace != nil {
		return *f.Record.Grace
	}
	return f.Policy.StopTimeout
}

func (p *planner) deleteLinks(links []string) Stage {
	var stage Stage
	for _, name := range links {
		if _, ok := p.Links[name]; ok {
			stage = append(stage, Step{Kind: DeleteLink, Target: name})
		}
	}
	return stage
}
