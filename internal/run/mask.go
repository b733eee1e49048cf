package run

import (
	"encoding/xml"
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

// Mask hides each secret in text, also where it is escaped for svccfg, by svcprop, for XML or by %q.
func Mask(text string, secrets []string) string {
	if text == "" || len(secrets) == 0 {
		return text
	}
	// All matches are marked before any is replaced, so that hiding one secret cannot expose part of another.
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		for _, form := range forms(secret) {
			mark(hidden, text, form)
		}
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

func mark(hidden []bool, text, form string) {
	for from, marked := 0, 0; ; from++ {
		at := strings.Index(text[from:], form)
		if at < 0 {
			return
		}
		from += at
		for marked = max(marked, from); marked < from+len(form); marked++ {
			hidden[marked] = true
		}
	}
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
	c.Args = slices.Clone(c.Args)
	for i, arg := range c.Args {
		c.Args[i] = Mask(arg, secrets)
	}
	return c.String()
}
