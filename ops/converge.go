package ops

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

const (
	// beat is how often a convergence looks for new intent, pools and deaths.
	beat = 900 * time.Millisecond
	// sweep is how often --follow judges every zone, whatever it has noticed.
	sweep = time.Minute
)

// job is what sets one verb's convergence apart from another's.
type job struct {
	// names selects records, and with a set its members; nil selects all.
	names []string
	// amended are those whose intent the verb has just changed.
	amended map[string]bool
	mode    plan.Mode
	// unattended keeps off paused zones; cleanupOnly never starts one.
	unattended, cleanupOnly, follow bool
}

// convergence runs a driver for each selected record, side by side.
type convergence struct {
	*invocation
	job
	slots chan struct{}
	gate  observe.Gate
	// wake says that a driver has made new records.
	wake    chan struct{}
	settled chan *driver
	// active holds the names that have a driver now.
	active sync.Map

	// The rest belongs to the supervising goroutine.
	running  int
	selected map[string]bool
	ended    map[string]*driver
	// outdated are to be judged again, as something they rest on has changed.
	outdated map[string]bool
	pools    []ledger.Pool
	state    *ledger.State
	hasSets  bool
}

// converge brings the selected records to their intent, as far as can be.
func (inv *invocation) converge(ctx context.Context, j job) *Result {
	j.mode.Rehearse = inv.DryRun
	c := &convergence{
		invocation: inv, job: j, slots: make(chan struct{}, inv.settings.Parallel),
		wake: make(chan struct{}, 1), settled: make(chan *driver),
		ended: map[string]*driver{}, outdated: map[string]bool{},
	}
	if j.names != nil {
		c.selected = map[string]bool{}
		for _, name := range j.names {
			c.selected[name] = true
		}
	}
	if j.names != nil && len(j.names) == 0 {
		inv.warn("no zone matches")
	}
	c.supervise(ctx)
	result := &Result{}
	for _, d := range c.ended {
		if !d.skipped {
			result.add(d.report)
		}
		if !j.unattended && d.report.Paused != nil && d.report.Changed {
			inv.warn("%s is paused %s; that keeps off only replay and gc", d.name, PauseText(d.report.Paused))
		}
	}
	return result
}

func (c *convergence) supervise(ctx context.Context) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	swept := time.Now()
	c.dispatch(ctx, time.Now(), nil)
	for done := ctx.Done(); c.running > 0 || c.follow && done != nil; {
		select {
		case <-done:
			done = nil
		case <-c.wake:
			c.dispatch(ctx, time.Now(), nil)
		case d := <-c.settled:
			if c.retire(d); c.running == 0 {
				c.dispatch(ctx, time.Now(), nil)
			}
		case now := <-ticker.C:
			c.flush(ctx)
			if c.follow && now.Sub(swept) >= sweep {
				swept = now
				c.outdate(true)
				c.heal(ctx)
			}
			c.dispatch(ctx, now, c.glance(ctx, now))
		}
	}
}

// glance gives the host's zones with --follow, and notices a new pool for a set.
// A zone that lacks a pool has a driver of its own that watches for it.
func (c *convergence) glance(ctx context.Context, now time.Time) (zones map[string]zonex.Zone) {
	// A listing that hangs must not keep the supervisor from its other duties.
	ctx, cancel := context.WithTimeout(ctx, beat)
	defer cancel()
	if c.follow {
		zones, _ = c.look.ZoneList(ctx, now)
	}
	if !c.hasSets {
		return zones
	}
	imported, err := c.look.PoolList(ctx, now)
	if err != nil {
		return zones
	}
	if pools := usablePools(imported); !slices.Equal(pools, c.pools) {
		c.pools = pools
		c.outdate(false)
	}
	return zones
}

func usablePools(imported []zfsx.Pool) []ledger.Pool {
	var pools []ledger.Pool
	for _, pool := range imported {
		if pool.Health.Usable() {
			pools = append(pools, plan.Identify(pool))
		}
	}
	return pools
}

// outdate has the sets judged again, and the zones too if asked.
func (c *convergence) outdate(zones bool) {
	if c.state == nil {
		return
	}
	for name, record := range c.state.Records {
		if zones || plan.IsSet(record.Intent) {
			c.outdated[name] = true
		}
	}
}

// dispatch starts a driver for each selected record that is due one.
func (c *convergence) dispatch(ctx context.Context, since time.Time, zones map[string]zonex.Zone) {
	world, err := c.look.World(ctx, since)
	if err != nil || ctx.Err() != nil {
		return
	}
	amended := world.Ledger != c.state
	c.state = world.Ledger
	var drivers []*driver
	for name, record := range c.state.Records {
		if c.selected != nil && !c.selected[name] && !c.selected[record.Set] {
			continue
		}
		c.hasSets = c.hasSets || plan.IsSet(record.Intent) && record.Want == ledger.Running
		// A set is forgotten only after its members are.
		if amended && plan.IsSet(record.Intent) && (c.follow || record.Want == ledger.Removed) {
			c.outdated[name] = true
		}
		if _, busy := c.active.Load(name); busy || !c.due(record, zones) {
			continue
		}
		delete(c.outdated, name)
		c.active.Store(name, true)
		drivers = append(drivers, c.newDriver(record))
	}
	if amended && c.follow {
		c.dropForgotten()
	}
	c.running += len(drivers)
	c.look.Watching(len(drivers))
	for _, d := range drivers {
		go func() {
			d.drive(ctx, since)
			c.settled <- d
		}()
	}
}

func (c *convergence) due(record *ledger.Record, zones map[string]zonex.Zone) bool {
	last := c.ended[record.Name]
	switch {
	case last == nil || c.outdated[record.Name]:
		return true
	case !c.follow:
		return false
	case !sameRecord(last.record, record):
		return true
	}
	last.record = record
	return zones != nil && !last.skipped && zones[record.Name] != last.zone
}

func sameRecord(a, b *ledger.Record) bool { return a == b || reflect.DeepEqual(a, b) }

func sameIntent(a, b ledger.Intent) bool { return reflect.DeepEqual(a, b) }

func (c *convergence) dropForgotten() {
	for name := range c.ended {
		if c.state.Records[name] == nil {
			delete(c.ended, name)
			delete(c.outdated, name)
		}
	}
}

func (c *convergence) retire(d *driver) {
	c.running--
	c.look.Watching(-1)
	c.active.Delete(d.name)
	last := c.ended[d.name]
	news := last == nil || d.report.Changed || last.report.State != d.report.State || last.report.Reason != d.report.Reason
	if last != nil && !c.follow {
		d.report.Changed = d.report.Changed || last.report.Changed
	}
	c.ended[d.name] = d
	if news && !d.skipped && !d.interrupted {
		c.emit(Event{Kind: Settled, Zone: d.name, Report: &d.report, Took: time.Since(d.began)})
	}
}

// heal brings a copy that has come back up to date.
func (inv *invocation) heal(ctx context.Context) {
	if inv.DryRun {
		return
	}
	state, err := inv.Ledger.Heal(ctx)
	if err == nil {
		inv.warnOfCopies(state)
	} else if ctx.Err() == nil {
		inv.warn("the ledger was not healed: %v", err)
	}
}
