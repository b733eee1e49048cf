package facts

import (
	"maps"
	"reflect"
	"slices"

	"github.com/sledctl/sledctl/ledger"
)

// Draft is the ledger with changes that are not written yet.
type Draft struct {
	World  World
	Before *ledger.State
	// Touched are the names whose record differs from Before.
	Touched map[string]bool
}

// NewDraft starts with no change.
func NewDraft(world World) *Draft {
	before, state := world.Ledger, *world.Ledger
	state.Records = make(map[string]*ledger.Record, len(before.Records))
	maps.Copy(state.Records, before.Records)
	world.Ledger = &state
	return &Draft{World: world, Before: before, Touched: map[string]bool{}}
}

// Record returns the record as the draft has it, or nil.
func (d *Draft) Record(name string) *ledger.Record { return d.World.Ledger.Records[name] }

// Edit changes a shallow copy of the record, which is empty if there is none.
func (d *Draft) Edit(name string, change func(*ledger.Record)) {
	var record ledger.Record
	old := d.Record(name)
	if old != nil {
		record = *old
	}
	if change(&record); old == nil || !reflect.DeepEqual(record, *old) {
		d.World.Ledger.Records[name], d.Touched[name] = &record, true
	}
}

// Put sets a record's intent.
func (d *Draft) Put(in ledger.Intent) { d.Edit(in.Name, func(r *ledger.Record) { r.Intent = in }) }

// Names lists Touched, sorted.
func (d *Draft) Names() []string { return slices.Sorted(maps.Keys(d.Touched)) }
