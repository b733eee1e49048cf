package cmd

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/sledctl/sledctl/ops/report"
)

// screen is an output stream. All text goes through printf, so that nothing a
// zone wrote can reach a terminal as a control character.
type screen struct {
	w io.Writer
	// fd is that of a terminal, or -1.
	fd     int
	colour bool
	// failure is the first write that failed; onFailure, unless nil, is called then.
	failure   error
	onFailure func()
}

// Write is for text that is known to be safe.
func (s *screen) Write(text []byte) (int, error) {
	n, err := s.w.Write(text)
	if err != nil && s.failure == nil {
		if s.failure = err; s.onFailure != nil {
			s.onFailure()
		}
	}
	return n, err
}

type colour string

const (
	plain  colour = ""
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	dim    colour = "2"
)

func newScreen(w io.Writer) *screen {
	s := &screen{w: w, fd: -1}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		s.fd, s.colour = int(file.Fd()), os.Getenv("NO_COLOR") == ""
	}
	return s
}

func (s *screen) isTerminal() bool { return s.fd >= 0 }

// width is 0 where lines may be of any length.
func (s *screen) width() int {
	if width, _, err := term.GetSize(s.fd); err == nil && width > 0 {
		return width
	}
	width, _ := strconv.Atoi(os.Getenv("COLUMNS"))
	return max(width, 0)
}

// top returns as much of the text as a terminal shows without scrolling.
func (s *screen) top(text string) string {
	width, height, err := term.GetSize(s.fd)
	if err != nil || width == 0 {
		return text
	}
	lines := slices.Collect(strings.Lines(text))
	for i, line := range lines {
		if height -= 1 + max(utf8.RuneCountInString(line)-2, 0)/width; height < 2 {
			return fmt.Sprintf("%sand %d more lines\n", strings.Join(lines[:i], ""), len(lines)-i)
		}
	}
	return text
}

func (s *screen) printf(format string, args ...any) { s.paint(plain, format, args...) }

func (s *screen) paint(c colour, format string, args ...any) {
	fmt.Fprint(s, s.tint(c, escapeControls(fmt.Sprintf(format, args...), textEscape)))
}

func (s *screen) tint(c colour, text string) string {
	if !s.colour || c == plain {
		return text
	}
	line := strings.TrimSuffix(text, "\n")
	return "\x1b[" + string(c) + "m" + line + "\x1b[0m" + text[len(line):]
}

const (
	textEscape = `\x%02x`
	jsonEscape = `\u%04x`
)

func escapeControls(text, format string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&out, format, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func printJSON[T any](a *app, value T) { writeJSON(a, value, "  ") }

// printJSONLine is for a stream of values.
func printJSONLine[T any](a *app, value T) { writeJSON(a, value, "") }

func writeJSON[T any](a *app, value T, indent string) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		a.err.printf("sledctl: %v\n", err)
	}
	// The encoder leaves DEL and the C1 controls raw.
	fmt.Fprint(a.out, escapeControls(text.String(), jsonEscape))
	a.wroteJSON = true
}

func colourOf(outcome report.Outcome) colour {
	switch outcome {
	case report.Done:
		return green
	case report.StillWaiting:
		return yellow
	default:
		return red
	}
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+by) + "\n"
}

func took(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return d.Round(100 * time.Millisecond).String()
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (a *app) printWarnings(warnings []string) {
	for _, warning := range warnings {
		a.err.paint(yellow, "warning: %s\n", warning)
	}
}
