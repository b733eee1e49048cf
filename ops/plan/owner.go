package plan

import (
	"path"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Holding is a dataset that a record makes for itself.
type Holding struct {
	Pool    ledger.Pool
	Dataset string
}

// Holdings lists a record's root, then each owned volume after its parent.
func Holdings(in ledger.Intent) []Holding {
	if in.Root == "" {
		return nil
	}
	held := []Holding{{in.Pool, in.Root}}
	for _, volume := range in.Volumes {
		if volume.Attached {
			continue
		}
		if parent := (Holding{volume.Pool, path.Dir(volume.Dataset)}); !slices.Contains(held, parent) {
			held = append(held, parent)
		}
		held = append(held, Holding{volume.Pool, volume.Dataset})
	}
	return held
}

// Present gives those of the record's datasets that exist.
func (s Pools) Present(in ledger.Intent) []*zfsx.Dataset {
	var present []*zfsx.Dataset
	for _, held := range Holdings(in) {
		if dataset := s.Dataset(held.Pool, held.Dataset); dataset != nil {
			present = append(present, dataset)
		}
	}
	return present
}

// DatasetConflict objects if something else holds a name that the record wants.
func (w World) DatasetConflict(in ledger.Intent, storage Pools) *Verdict {
	for _, held := range Holdings(in) {
		if dataset := storage.Dataset(held.Pool, held.Dataset); dataset != nil && !w.Owns(in.ID, dataset) {
			return notOurs("dataset", held.Dataset)
		}
	}
	return nil
}

// ZoneConflict is the refusal to use a name that another's zone has.
func ZoneConflict(name string) *Verdict { return notOurs("zone", name) }

func notOurs(kind, name string) *Verdict {
	return refuse("%s %s exists and does not carry this record's tag, so it is left alone", kind, name).
		advise("take it in with sledctl adopt -f FILE, or remove or rename it")
}

// zoneIsOurs objects unless the zone of this name is absent or has our attr.
func (p *planner) zoneIsOurs() *Verdict {
	name := p.Record.Name
	zone, exists := p.Zones[name]
	if !exists {
		return nil
	}
	if zone.State == zonex.Unreadable {
		return wait(NeedHost, Zones, "zoneadm cannot read the configuration of %s", name).advise("zonecfg -z %s info", name)
	}
	if v := p.ask(Owner); v != nil {
		return v
	}
	if p.Owner != p.OwnerTag(p.Record.ID, name) {
		return ZoneConflict(name)
	}
	return nil
}

// dataIntact objects if data that once existed is gone from a pool that is here.
func (p *planner) dataIntact() *Verdict {
	held := []Holding{{p.Record.Pool, p.Record.Root}}
	for _, volume := range p.Volumes() {
		held = append(held, Holding{volume.Pool, volume.Dataset})
	}
	for _, h := range held {
		if slices.Contains(p.Record.Made, h.Dataset) && p.Storage.Dataset(h.Pool, h.Dataset) == nil {
			return refuse("%s held data and is gone; it will not be made again empty", h.Dataset).
				advise("restore it and run sledctl adopt -f FILE, or start over after sledctl rm --purge --yes %s", p.Record.Name)
		}
	}
	return nil
}
