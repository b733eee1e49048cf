package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ops/report"
)

// longWait is how long a wait that should end by itself goes unmentioned.
const longWait = 5 * time.Second

// progress shows events: a line for each zone and for each cause of a wait, and
// with -v for each step. On a terminal, what is under way is redrawn below them.
type progress struct {
	app    *app
	dryRun bool

	mu sync.Mutex
	// live is nil until a terminal has something to show.
	live    *live
	stopped bool
	settled int
	steps   map[string][]step
	// waits are by cause, and causes by zone.
	waits  map[string]*wait
	causes map[string]string
}

// step is a step or a transfer that is under way.
type step struct {
	text       string
	isTransfer bool
	line       *liveLine
}

// wait is what some zones wait for.
type wait struct {
	zones     int
	mentioned bool
	line      *liveLine
}

func (a *app) newProgress(dryRun bool) *progress {
	return &progress{app: a, dryRun: dryRun, steps: map[string][]step{}, waits: map[string]*wait{}, causes: map[string]string{}}
}

func (p *progress) chatty() bool { return p.app.verbose || !p.app.quiet && !p.app.json }

func (p *progress) addLine(zone, text string) *liveLine {
	if p.live == nil && p.app.err.isTerminal() && !p.app.quiet && !p.app.json {
		p.live = startLive(p.app.out, p.app.err)
	}
	return p.live.add(yellow, zone, text)
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for zone := range p.steps {
		p.endSteps(zone, func(step) bool { return true })
	}
	for zone := range p.causes {
		p.endWait(zone)
	}
	p.live.stop()
	p.stopped = true
}

func about(zone, text string) string {
	if zone == "" {
		return text
	}
	return zone + ": " + text
}

func (p *progress) show(event report.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	zone, text := event.Zone, event.Text
	detail := func(c colour, text string) {
		if p.app.verbose {
			p.app.err.paint(c, "%s (%s)\n", about(zone, text), took(event.Took))
		}
	}
	switch event.Kind {
	case report.CommandRan:
		detail(dim, "$ "+text)
	case report.StepBegan:
		p.endWait("")
		if p.endWait(zone); !p.dryRun {
			p.steps[zone] = append(p.steps[zone], step{text: text, line: p.addLine(zone, text)})
		}
	case report.StepEnded, report.StepFailed:
		if p.endSteps(zone, func(s step) bool { return s.text == text || s.isTransfer }); event.Kind == report.StepFailed {
			detail(yellow, text+" did not succeed")
		} else {
			detail(dim, text)
		}
	case report.Progressed:
		p.transfer(event)
	case report.Noted:
		if p.app.verbose || p.app.showNotes && p.chatty() {
			p.app.err.paint(dim, "%s\n", about(zone, text))
		}
	case report.Warned:
		p.app.printWarnings([]string{text})
	case report.WaitBegan:
		p.beginWait(event)
	case report.PoolSettled:
		if p.endWait(zone); !p.dryRun && !p.app.json {
			p.app.printNewPool(*event.Pool, false)
		}
	case report.Settled:
		p.endWait("")
		p.endWait(zone)
		p.endSteps(zone, func(step) bool { return true })
		p.settle(event)
	}
}

func (p *progress) endSteps(zone string, ended func(step) bool) {
	p.steps[zone] = slices.DeleteFunc(p.steps[zone], func(s step) bool {
		if ended(s) {
			s.line.remove()
		}
		return ended(s)
	})
	if len(p.steps[zone]) == 0 {
		delete(p.steps, zone)
	}
}

// transfer shows how far an image has come. Off a terminal it only says that it has begun.
func (p *progress) transfer(event report.Event) {
	this := func(s step) bool { return s.isTransfer && s.text == event.Text }
	if event.Total > 0 && event.Done >= event.Total {
		p.endSteps(event.Zone, this)
		return
	}
	text := event.Text + ": " + size(uint64(event.Done))
	if event.Total > 0 {
		text += fmt.Sprintf(" of %s, %d%%", size(uint64(event.Total)), 100*event.Done/event.Total)
	}
	if i := slices.IndexFunc(p.steps[event.Zone], this); i >= 0 {
		p.steps[event.Zone][i].line.set(event.Zone, text)
		return
	}
	line := p.addLine(event.Zone, text)
	if p.steps[event.Zone] = append(p.steps[event.Zone], step{event.Text, true, line}); line == nil && p.chatty() {
		p.app.err.printf("%s\n", about(event.Zone, text))
	}
}

// beginWait mentions each cause once: at once if someone must act on it, and else when it has lasted.
func (p *progress) beginWait(event report.Event) {
	cause := cmp.Or(event.Cause, event.Text)
	if old, waiting := p.causes[event.Zone]; !waiting || old != cause {
		p.endWait("")
		p.endWait(event.Zone)
		if p.waits[cause] == nil {
			p.waits[cause] = &wait{line: p.addLine(event.Zone, event.Text)}
		}
		p.causes[event.Zone] = cause
		p.countWaiting(cause, 1)
	}
	w := p.waits[cause]
	mention := func() {
		if p.app.verbose || p.chatty() && !w.mentioned {
			w.mentioned = true
			p.app.err.printf("%s\n", about(event.Zone, event.Text))
			printHiddenCause(p.app.err, event.Text, event.Cause)
			printAdvice(p.app.err, event.Advice)
		}
	}
	if p.app.verbose || event.Advice != "" || event.Zone == "" {
		mention()
	} else if w.line == nil {
		time.AfterFunc(longWait, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.waits[cause] == w {
				mention()
			}
		})
	}
}

func (p *progress) endWait(zone string) {
	if cause, waiting := p.causes[zone]; waiting {
		delete(p.causes, zone)
		p.countWaiting(cause, -1)
	}
}

func (p *progress) countWaiting(cause string, more int) {
	w := p.waits[cause]
	if w.zones += more; w.zones == 0 {
		w.line.remove()
		delete(p.waits, cause)
	} else if w.zones > 1 || more < 0 {
		w.line.set(count(w.zones, "zone"), cause)
	}
}

// settle shows at once what became of a zone. One that is still waiting is left for the result, which knows who shares its cause.
func (p *progress) settle(event report.Event) {
	zone := *event.Report
	if p.settled++; p.live != nil {
		p.live.footer.set("", fmt.Sprintf("working, %d finished", p.settled))
	}
	switch {
	case p.app.streaming && p.app.json:
		printJSONLine(p.app, zone)
	case p.dryRun || p.app.json, zone.Outcome == report.StillWaiting && !p.app.streaming:
	case zone.Outcome != report.Done:
		printZone(p.app.err, zone)
	case p.app.quiet:
	case zone.Changed:
		p.app.out.paint(green, "%s (%s)\n", headline(zone), took(event.Took))
	case zone.Reason != "":
		p.app.out.printf("%s\n", headline(zone))
	}
}
