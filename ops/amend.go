package ops

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
)

// draft is the ledger with a verb's changes, before they are written.
type draft struct {
	plan.World
	before *ledger.State
	// touched are the names whose record differs from before.
	touched map[string]bool
}

func newDraft(world plan.World) *draft {
	state := *world.Ledger
	state.Records = make(map[string]*ledger.Record, len(world.Ledger.Records))
	maps.Copy(state.Records, world.Ledger.Records)
	d := &draft{World: world, before: world.Ledger, touched: map[string]bool{}}
	d.Ledger = &state
	return d
}

// edit changes a copy of the record, which is empty if there is none.
func (d *draft) edit(name string, change func(*ledger.Record)) {
	var record ledger.Record
	old := d.Ledger.Records[name]
	if old != nil {
		record = *old
	}
	if change(&record); old == nil || !reflect.DeepEqual(record, *old) {
		d.Ledger.Records[name], d.touched[name] = &record, true
	}
}

func (d *draft) put(in ledger.Intent) { d.edit(in.Name, func(r *ledger.Record) { r.Intent = in }) }

func (d *draft) names() []string { return slices.Sorted(maps.Keys(d.touched)) }

// refuseCycle rejects a draft in which zones would wait for one another.
func (d *draft) refuseCycle() error {
	if len(d.touched) == 0 {
		return nil
	}
	if cycle := plan.DependencyCycle(d.Ledger); cycle != nil {
		return Usagef("after: a dependency cycle: %s", strings.Join(cycle, " -> "))
	}
	return nil
}

// amend records intent: all of edit's changes in one transaction, or none.
func (inv *invocation) amend(ctx context.Context, edit func(*draft) error) (*draft, error) {
	return inv.amendAs(ctx, inv.Text, edit)
}

func (inv *invocation) amendAs(ctx context.Context, request string, edit func(*draft) error) (d *draft, err error) {
	attempt := func(state *ledger.State) error {
		d = newDraft(inv.worldOf(state))
		if err := edit(d); err != nil {
			return err
		}
		if state.Forked && len(d.touched) > 0 {
			return ledger.ErrForked
		}
		return nil
	}
	if inv.DryRun {
		world, err := inv.world(ctx)
		if err == nil {
			err = attempt(world.Ledger)
		}
		if err == nil {
			inv.rehearsal.Store(d.Ledger)
		}
		return d, err
	}
	err = inv.update(ctx, func(tx *ledger.Tx) error {
		if err := attempt(tx.State()); err != nil {
			return err
		}
		for _, name := range d.names() {
			record := d.Ledger.Records[name]
			tx.PutIntent(record.Intent)
			tx.PutProgress(name, record.Progress)
			tx.Log(inv.stamp(ledger.Event{Kind: ledger.Request, Zone: name, Text: request}))
		}
		return nil
	})
	return d, err
}

// place fixes the pools of these records and seats their sets, as far as the
// storage allows. keys has the template key of each zone for which it is known.
func (d *draft) place(records []string, storage plan.Pools, keys map[string]string) (objections map[string]*plan.Verdict) {
	objections = map[string]*plan.Verdict{}
	placer := plan.NewPlacer(d.World, storage)
	for _, name := range records {
		record := d.Ledger.Records[name]
		if record == nil || record.Want != ledger.Running || plan.Placed(record.Intent) {
			continue
		}
		var in ledger.Intent
		var members []ledger.Intent
		var v *plan.Verdict
		if plan.IsSet(record.Intent) {
			in, members, v = placer.Seat(record.Intent)
		} else {
			in, v = placer.Place(record.Intent, keys[name])
		}
		for _, placed := range append(members, in) {
			d.put(placed)
		}
		if v != nil && v.Refused {
			objections[name] = v
		}
	}
	return objections
}
