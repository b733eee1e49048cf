package engine

import (
	"context"
	"reflect"
	"runtime/debug"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/zonex"
)

const (
	// beat is how often the supervisor looks for new intent, pools and deaths.
	beat = 900 * time.Millisecond
	// sweep is how often --follow judges every zone, whatever it has noticed.
	sweep = time.Minute
)

// A crowd's time goes to its commands, so collecting garbage more often costs it little, and saves a third of its memory.
const largeCrowd, crowdGCPercent = 256, 25

// Job is what sets one verb's convergence apart from another's.
type Job struct {
	Mode facts.Mode
	// Names selects records, and with a set its members; nil selects all.
	Names []string
	// Asked is the ledger as the verb has amended it, if it has.
	Asked *facts.Draft
	// Follow goes on until the context ends.
	Follow bool
}

// covers reports whether the job would start the record's zone.
func (job *Job) covers(record *ledger.Record) bool {
	selected := job.Names == nil || slices.Contains(job.Names, record.Name) || slices.Contains(job.Names, record.Set)
	return selected && (record.Pause == nil || !job.Mode.Actor.Unattended())
}

// supervisor runs a driver for each selected record, side by side. Only its own goroutine touches it.
type supervisor struct {
	session *Session
	job     Job
	crew    *crew
	settled chan *driver

	selected, active map[string]bool
	ended            map[string]ending
	// outdated are to be judged again, as something they rest on has changed.
	outdated map[string]bool
	pools    []ledger.Pool
	state    *ledger.State
	hasSets  bool
	// commands are those that status has been told are running.
	commands map[string]string
}

// crew is what the drivers of one job share.
type crew struct {
	slots chan struct{}
	gate  observe.Gate
}

// Converge brings the selected records to their intent, as far as can be.
// Its error says that some of them could not even be looked at.
func (s *Session) Converge(ctx context.Context, job Job) (*report.Result, error) {
	job.Mode.Forecast = s.Request.DryRun
	s.Judge.job.Store(&job)
	c := &supervisor{
		session: s, job: job, crew: &crew{slots: make(chan struct{}, s.setup.Parallel)}, settled: make(chan *driver),
		active: map[string]bool{}, ended: map[string]ending{}, outdated: map[string]bool{},
	}
	if job.Names != nil {
		c.selected = map[string]bool{}
		for _, name := range job.Names {
			c.selected[name] = true
		}
		if len(job.Names) == 0 {
			s.Journal.Warn("no zone matches")
		}
	}
	s.Judge.board.reset()
	began := time.Now()
	err := c.supervise(ctx)
	result := &report.Result{}
	var order map[string]int
	if s.Request.DryRun && c.state != nil {
		order = plan.StartOrder(c.state)
	}
	for name, end := range c.ended {
		if end.report.Order = order[name]; !end.skipped {
			result.Add(end.report)
		}
		if !job.Mode.Actor.Unattended() && end.report.Paused != nil && end.report.Changed {
			s.Journal.Warn("%s is paused %s; that keeps off only replay and gc", name, plan.PauseText(end.report.Paused))
		}
	}
	result.RankSets()
	for i, set := range result.Sets {
		if !job.Follow && ctx.Err() == nil {
			s.Journal.Tell(report.Event{Kind: report.Settled, Zone: set.Name, Report: &result.Sets[i], Took: time.Since(began)})
		}
	}
	return result, err
}

func (c *supervisor) supervise(ctx context.Context) error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	defer c.publishCommands()
	swept := time.Now()
	err := c.dispatch(ctx, time.Now(), nil)
	for done := ctx.Done(); len(c.active) > 0 || c.job.Follow && done != nil; {
		select {
		case <-done:
			done = nil
		case <-c.session.Journal.amended:
			err = c.dispatch(ctx, time.Now(), nil)
		case d := <-c.settled:
			// The roll-out may have reached a member just as its driver ended.
			if c.retire(d); len(c.active) == 0 || c.hasMovedOn(d) {
				err = c.dispatch(ctx, time.Now(), nil)
			}
		case now := <-ticker.C:
			c.publishCommands()
			c.session.Journal.Flush(ctx)
			if c.job.Follow && now.Sub(swept) >= sweep {
				swept = now
				c.outdate(func(*ledger.Record) bool { return true })
				c.session.Heal(ctx)
			}
			err = c.dispatch(ctx, now, c.poll(ctx, now))
		}
		if err != nil && c.job.Follow && ctx.Err() == nil {
			c.session.Journal.Warn("%v", err)
		}
	}
	return err
}

// publishCommands lets status show the commands that take a while. Without the note it only shows less.
func (c *supervisor) publishCommands() {
	folder, now := c.session.setup.Host.Notes.Command, c.session.Journal.runningCommands()
	delete(now, "")
	for zone := range c.commands {
		if now[zone] == "" {
			folder.Clear(zone)
		}
	}
	for zone, command := range now {
		if c.commands[zone] != command {
			_ = c.session.Local(func() error { return folder.Put(zone, command) })
		}
	}
	c.commands = now
}

// poll returns the host's zones with --follow, and notices a new pool for a set. A zone that lacks
// a pool has a driver of its own that watches for it. A listing that fails is tried again at the next beat.
func (c *supervisor) poll(ctx context.Context, now time.Time) (zones map[string]zonex.Zone) {
	// A listing that hangs must not keep the supervisor from its other duties.
	ctx, cancel := context.WithTimeout(ctx, beat)
	defer cancel()
	if c.job.Follow {
		zones, _ = c.session.Look.ZoneList(ctx, now)
	}
	if !c.hasSets {
		return zones
	}
	imported, err := c.session.Look.PoolList(ctx, now)
	var pools []ledger.Pool
	for _, pool := range imported {
		if pool.Health.Usable() {
			pools = append(pools, facts.Identify(pool))
		}
	}
	if err == nil && !slices.Equal(pools, c.pools) {
		c.pools = pools
		c.outdate(func(record *ledger.Record) bool { return facts.IsSet(record.Intent) })
	}
	return zones
}

func (c *supervisor) outdate(which func(*ledger.Record) bool) {
	if c.state == nil {
		return
	}
	for name, record := range c.state.Records {
		if which(record) {
			c.outdated[name] = true
		}
	}
}

// dispatch starts a driver for each selected record that is due one.
func (c *supervisor) dispatch(ctx context.Context, since time.Time, zones map[string]zonex.Zone) error {
	world, err := c.session.Look.World(ctx, since)
	if err != nil || ctx.Err() != nil {
		return err
	}
	amended, records := world.Ledger != c.state, world.Ledger.Records
	c.state = world.Ledger
	var drivers []*driver
	start := func(record *ledger.Record) {
		_, again := c.ended[record.Name]
		delete(c.outdated, record.Name)
		c.active[record.Name] = true
		c.session.Judge.board.working(record)
		drivers = append(drivers, newDriver(c.session, c.job, c.crew, facts.New(world, record, c.job.Mode), !again))
	}
	for name, record := range records {
		if c.selected != nil && !c.selected[name] && !c.selected[record.Set] {
			continue
		}
		isSet := facts.IsSet(record.Intent)
		c.hasSets = c.hasSets || isSet && record.Want == ledger.Running
		// A set is forgotten only after its members are.
		if amended && isSet && (c.job.Follow || record.Want == ledger.Removed && !c.session.Request.DryRun) {
			c.outdated[name] = true
		}
		if !c.active[name] && c.due(record, zones) {
			start(record)
		}
	}
	for name := range c.selected {
		// Another command has forgotten it already, which its driver is to judge.
		if _, ended := c.ended[name]; records[name] == nil && !ended && !c.active[name] && c.job.Asked != nil && c.job.Asked.Record(name) != nil {
			start(c.job.Asked.Record(name))
		}
	}
	for name := range c.ended {
		if amended && c.job.Follow && records[name] == nil && !c.active[name] {
			delete(c.ended, name)
			delete(c.outdated, name)
			c.session.Judge.board.drop(name)
		}
	}
	if len(c.active) > largeCrowd {
		debug.SetGCPercent(crowdGCPercent)
	}
	c.session.Look.Watching(len(drivers))
	for _, d := range drivers {
		go func() {
			d.drive(ctx, since)
			c.settled <- d
		}()
	}
	return nil
}

func (c *supervisor) due(record *ledger.Record, zones map[string]zonex.Zone) bool {
	last, ended := c.ended[record.Name]
	switch {
	case !ended || c.outdated[record.Name] || versionOf(last.record) != versionOf(record):
		return true
	case !c.job.Follow:
		return false
	case !sameRecord(last.record, record):
		return true
	}
	last.record = record
	c.ended[record.Name] = last
	return zones != nil && !last.skipped && zones[record.Name] != last.zone
}

func (c *supervisor) hasMovedOn(d *driver) bool {
	now := c.state.Records[d.name]
	return now != nil && versionOf(now) != versionOf(d.ending.record)
}

func sameRecord(a, b *ledger.Record) bool { return a == b || reflect.DeepEqual(a, b) }

func (c *supervisor) retire(d *driver) {
	c.session.Look.Watching(-1)
	delete(c.active, d.name)
	end := d.ending
	last, again := c.ended[d.name]
	news := !again || end.report.Changed || last.report.State != end.report.State || last.report.Reason != end.report.Reason
	if again && !c.job.Follow {
		end.report.Changed, end.report.Steps = end.report.Changed || last.report.Changed, append(last.report.Steps, end.report.Steps...)
	}
	c.ended[d.name] = end
	// A set is told of after its members, and a member after its turn.
	early := !c.job.Follow && (end.report.IsSet || end.report.Outcome == report.Done && (plan.AwaitsTurn(c.state, end.record) || c.hasMovedOn(d)))
	if news && !early && !end.skipped && !end.interrupted {
		c.session.Journal.Tell(report.Event{Kind: report.Settled, Zone: d.name, Report: &end.report, Took: time.Since(d.began)})
	}
}
