package cmd

import (
	"cmp"
	"io"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// liveLines is the most that is redrawn.
const liveLines = 10

// live redraws what is under way at the foot of a terminal, below all that is printed meanwhile.
type live struct {
	bars    *mpb.Progress
	screen  *screen
	footer  *liveLine
	added   int
	writers map[*screen]io.Writer
}

// liveLine is one thing under way. A nil one shows nothing.
type liveLine struct {
	bar  *mpb.Bar
	text atomic.Pointer[[2]string]
}

// console bounds the display, and has a size for a serial line, which reports none.
type console struct {
	*cupwriter.Writer
	screen *screen
}

func (console) IsTerminal() bool { return true }

func (c console) GetTermSize() (width, height int, err error) {
	_, height, _ = term.GetSize(c.screen.fd)
	return cmp.Or(c.screen.width(), 80), min(cmp.Or(height, 24)-1, liveLines), nil
}

func startLive(out, err *screen) *live {
	l := &live{screen: err, writers: map[*screen]io.Writer{}}
	l.bars = mpb.New(mpb.WithConsoleWriter(console{cupwriter.New(err.w, true), err}), mpb.WithRefreshRate(100*time.Millisecond))
	for _, s := range []*screen{out, err} {
		if s.isTerminal() && l.writers[s] == nil {
			l.writers[s], s.w = s.w, l.bars
		}
	}
	l.footer = l.add(dim, "", "working")
	return l
}

// add puts a line above the others, so that those that have lasted longest stay in sight.
func (l *live) add(c colour, zone, text string) *liveLine {
	if l == nil {
		return nil
	}
	line, began := &liveLine{}, time.Now()
	line.set(zone, text)
	draw := decor.Any(func(s decor.Statistics) string {
		now := line.text.Load()
		return fitted(now[0], now[1], s.AvailableWidth) + " (" + took(time.Since(began)) + ")"
	})
	l.added++
	line.bar = l.bars.New(0, nil, mpb.BarPriority(-l.added), mpb.BarFillerTrim(),
		mpb.PrependDecorators(decor.Meta(draw, func(text string) string { return l.screen.tint(c, text) })))
	return line
}

// stop needs every line to have been removed. Removing the footer draws once more, which flushes what was printed.
func (l *live) stop() {
	if l == nil {
		return
	}
	l.footer.remove()
	l.bars.Wait()
	for s, w := range l.writers {
		s.w = w
	}
}

func (line *liveLine) set(zone, text string) {
	if line != nil {
		line.text.Store(&[2]string{zone, text})
	}
}

func (line *liveLine) remove() {
	if line != nil {
		line.bar.Abort(true)
	}
}

// fitted leaves room for a time. The zone and the step are cut apart, so that a long name cannot crowd the step out.
func fitted(zone, text string, width int) string {
	const timeWidth, leastWidth = 12, 30
	room := max(width-timeWidth, leastWidth)
	text = strings.Join(strings.Fields(escapeControls(text, textEscape)), " ")
	zone = elide(zone, max(room/3, room-len(": ")-len(text)))
	return about(zone, elide(text, room-len(": ")-utf8.RuneCountInString(zone)))
}
