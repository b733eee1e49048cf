package cmd

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/sledctl/sledctl/ops"
)

// progress shows events as lines. On a terminal, what is under way is also
// redrawn below them.
type progress struct {
	*app
	dryRun bool

	mu       sync.Mutex
	underWay []activity
	drawn    int
	// done is nil unless there is a live display.
	done chan struct{}
}

type activity struct {
	zone, text string
	isWait     bool
	began      time.Time
}

func (a *app) newProgress(dryRun bool) *progress {
	p := &progress{app: a, dryRun: dryRun}
	if a.err.isTerminal() && !a.quiet && !a.json && !dryRun {
		p.done = make(chan struct{})
		go p.animate(p.done)
	}
	return p
}

func (p *progress) animate(done <-chan struct{}) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
			p.mu.Lock()
			p.erase()
			p.draw()
			p.mu.Unlock()
		}
	}
}

func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	if p.underWay = nil; p.done != nil {
		close(p.done)
		p.done = nil
	}
}

func (p *progress) erase() {
	if p.drawn > 0 {
		fmt.Fprintf(p.err.w, "\x1b[%dA\r\x1b[J", p.drawn)
		p.drawn = 0
	}
}

func (p *progress) draw() {
	const mostLines = 10
	if p.done == nil {
		return
	}
	for i, a := range p.underWay {
		p.drawn++
		if i == mostLines {
			p.err.paint(dim, "and %d more\n", len(p.underWay)-i)
			return
		}
		// A line that wrapped would not be erased.
		p.err.paint(yellow, "%s (%s)\n", p.fitted(a.zone, a.text), took(time.Since(a.began)))
	}
}

// fitted is a step's line, which on a terminal leaves room for its time. The zone
// and the step are cut apart, so that a long name cannot crowd the step out.
func (p *progress) fitted(zone, text string) string {
	const timeWidth, leastWidth = 12, 30
	if !p.err.isTerminal() {
		return about(zone, text)
	}
	room := max(p.err.width()-timeWidth, leastWidth)
	text = strings.Join(strings.Fields(escapeControls(text, textEscape)), " ")
	zone = elide(zone, max(room/3, room-len(": ")-len(text)))
	return about(zone, elide(text, room-len(": ")-utf8.RuneCountInString(zone)))
}

func about(zone, text string) string {
	if zone == "" {
		return text
	}
	return zone + ": " + text
}

func (p *progress) show(event ops.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Kind == ops.CommandRan && !p.verbose {
		return
	}
	p.erase()
	defer p.draw()
	p.track(event)
	chatty := p.verbose || !p.quiet && !p.json
	switch event.Kind {
	case ops.CommandRan:
		p.err.paint(dim, "%s (%s)\n", about(event.Zone, "$ "+event.Text), took(event.Took))
	case ops.StepEnded:
		if chatty {
			p.err.paint(dim, "%s (%s)\n", p.fitted(event.Zone, event.Text), took(event.Took))
		}
	case ops.StepFailed:
		if chatty {
			p.err.paint(yellow, "%s did not succeed (%s)\n", about(event.Zone, event.Text), took(event.Took))
		}
	case ops.Noted:
		if chatty {
			p.err.paint(dim, "%s\n", about(event.Zone, event.Text))
		}
	case ops.Warned:
		p.printWarnings([]string{event.Text})
	case ops.WaitBegan:
		if chatty && (p.done == nil || event.Advice != "") {
			p.err.printf("%s\n", about(event.Zone, event.Text))
			printAdvice(p.err, event.Advice)
		}
	case ops.Settled:
		p.settle(event)
	case ops.StepBegan:
	}
}

func (p *progress) track(event ops.Event) {
	if p.done == nil || event.Kind == ops.CommandRan || event.Kind == ops.Noted || event.Kind == ops.Warned {
		return
	}
	p.underWay = slices.DeleteFunc(p.underWay, func(a activity) bool {
		mine := a.zone == event.Zone
		return a.isWait && (mine || a.zone == "") || mine && (a.text == event.Text || event.Kind == ops.Settled)
	})
	if event.Kind == ops.StepBegan || event.Kind == ops.WaitBegan {
		p.underWay = append(p.underWay, activity{event.Zone, event.Text, event.Kind == ops.WaitBegan, time.Now()})
	}
}

// settle shows at once what became of a zone.
func (p *progress) settle(event ops.Event) {
	zone := *event.Report
	switch {
	case p.streaming && p.json:
		printJSONLine(p.app, zone)
	case p.dryRun || p.json:
	case zone.Outcome != ops.Done:
		printZone(p.err, zone)
	case p.quiet:
	case zone.Changed:
		p.out.paint(green, "%s (%s)\n", headline(zone), took(event.Took))
	case zone.Reason != "":
		p.out.printf("%s\n", headline(zone))
	}
}
