package run

import (
	"encoding/xml"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Masked stands in for a secret.
const Masked = "********"

// The characters before which each tool's text has a backslash.
const (
	svccfgSpecials  = `\"`
	svcpropSpecials = ";&()|^<>\\\"'` \t\n"
)

// The least lengths at which a part of a secret is hidden. Shorter ones turn up by chance, and give little away.
const (
	leastAtEdge = 4  // a secret's or line's start at the end of a line of text, or its end at the start of one
	leastLine   = 8  // a line of a secret, within a line of text
	leastInside = 12 // a secret's or line's start or end, anywhere
)

// Mask hides each secret in text, also where it is escaped for svccfg, by svcprop, for XML or by %q. It also hides
// each line of a secret by itself, and the piece of either that is left where text was cut.
func Mask(text string, secrets []string) string { return mask(text, secrets, true) }

func mask(text string, secrets []string, mayBeCut bool) string {
	if text == "" || len(secrets) == 0 {
		return text
	}
	// All matches are marked before any is replaced, so that hiding one secret cannot expose part of another.
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		for _, part := range parts(secret) {
			for _, form := range forms(part) {
				mark(hidden, text, form)
				if mayBeCut {
					markPieces(hidden, text, form)
				}
			}
		}
	}
	if mayBeCut {
		markWholeLines(hidden, text, secrets)
	}
	var masked strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			masked.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			masked.WriteString(Masked)
		}
	}
	return masked.String()
}

// occurrences yields each place where part starts in text, overlapping ones too.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			at := strings.Index(text[from:], part)
			if from += at; at < 0 || !yield(from) {
				return
			}
		}
	}
}

func mark(hidden []bool, text, form string) {
	marked := 0
	for from := range occurrences(text, form) {
		for marked = max(marked, from); marked < from+len(form); marked++ {
			hidden[marked] = true
		}
	}
}

// markPieces marks the starts and ends of form, and a text that lies wholly inside it.
func markPieces(hidden []bool, text, form string) {
	if len(form) <= leastAtEdge {
		return
	}
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	atEdge := func(i int) bool { return i < 0 || i == len(text) || text[i] == '\n' || text[i] == '\r' }
	for from := range occurrences(text, form[:leastAtEdge]) {
		n := leastAtEdge
		for n < len(form) && from+n < len(text) && text[from+n] == form[n] {
			n++
		}
		if n >= leastInside || atEdge(from+n) {
			hide(from, from+n)
		}
	}
	for from := range occurrences(text, form[len(form)-leastAtEdge:]) {
		to, n := from+leastAtEdge, leastAtEdge
		for n < min(len(form), to) && text[to-n-1] == form[len(form)-n-1] {
			n++
		}
		if n >= leastInside || atEdge(to-n-1) {
			hide(to-n, to)
		}
	}
	if middle := strings.TrimSpace(text); len(middle) >= leastLine && strings.Contains(form, middle) {
		mark(hidden, text, middle)
	}
}

// markWholeLines marks each line of text that is a line of a secret, however short.
func markWholeLines(hidden []bool, text string, secrets []string) {
	secretLines := map[string]bool{}
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			secretLines[strings.TrimSpace(line)] = true
		}
	}
	at := 0
	for line := range strings.Lines(text) {
		if words := strings.TrimSpace(line); words != "" && secretLines[words] {
			mark(hidden[at:], line, words)
		}
		at += len(line)
	}
}

// parts returns a secret and those of its lines that are long enough to be told from other text.
func parts(secret string) []string {
	if secret == "" {
		return nil
	}
	parts := []string{secret}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= leastLine && line != secret {
			parts = append(parts, line)
		}
	}
	return parts
}

func forms(secret string) []string {
	var inXML strings.Builder
	_ = xml.EscapeText(&inXML, []byte(secret)) // a Builder never fails
	quoted := strconv.Quote(secret)
	return slices.Compact([]string{
		secret,
		backslashed(secret, svccfgSpecials),
		backslashed(secret, svcpropSpecials),
		inXML.String(),
		quoted[1 : len(quoted)-1],
	})
}

func backslashed(text, specials string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if strings.IndexByte(specials, text[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}

// masked is String with secrets hidden before quoting can disguise them.
func (c Command) masked(secrets []string) string {
	if c.Shown != nil {
		c.Args = c.Shown
	}
	c.Args = slices.Clone(c.Args)
	for i, arg := range c.Args {
		c.Args[i] = mask(arg, secrets, false)
	}
	return c.String()
}
