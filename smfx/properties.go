package smfx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// maxValue is the longest value of every type that the repository keeps whole. It cuts a longer astring in silence.
const maxValue = 4094

// Value is a property's type and its values, in order. It may have none.
type Value struct {
	Type   names.ValueType
	Values []string
}

// Properties are an instance's properties, by name.
type Properties map[names.Property]Value

// View selects which of an instance's values are read.
type View int

const (
	// RunningView is the running snapshot, over the service's values: what the instance's next start will see.
	RunningView View = iota
	// ComposedView is the current values, over the service's.
	ComposedView
	// OwnView is the current values of the instance alone.
	OwnView
	// PreviousView is the snapshot that was taken before the last import of a service that was there already.
	PreviousView
)

// Properties reads all of an instance's properties with one command. Its errors never hold a value.
func (s *SMF) Properties(ctx context.Context, zone string, fmri names.FMRI, view View) (Properties, error) {
	c := run.Command{Tool: "svcprop"}
	switch view {
	case RunningView:
		c.Args = []string{"-s", "running"}
	case PreviousView:
		c.Args = []string{"-s", "previous"}
	case ComposedView:
		c.Args = []string{"-c"}
	case OwnView:
		c.Args = []string{"-C"}
	}
	out, err := s.runOn(ctx, zone, fmri, c)
	if err != nil {
		return nil, err
	}
	properties, err := parseProperties(out.Stdout)
	if err != nil {
		return nil, fmt.Errorf("svcprop of %s in zone %s: %w", fmri, zone, err)
	}
	return properties, nil
}

// parseProperties reads records of the form PG/P TYPE VALUE..., which an escaped newline carries over several lines.
func parseProperties(text string) (Properties, error) {
	properties := Properties{}
	for record := 1; text != ""; record++ {
		words, rest, whole := cutRecord(text)
		if !whole {
			return nil, errors.New("the output is cut short")
		}
		if len(words) < 2 || !strings.Contains(words[0], "/") {
			return nil, fmt.Errorf("record %d is not of the form GROUP/NAME TYPE VALUES", record)
		}
		value := Value{Type: names.ValueType(words[1])}
		value.Values = append(value.Values, words[2:]...)
		properties[names.Property(words[0])] = value
		text = rest
	}
	return properties, nil
}

// cutRecord returns the words before the first unescaped newline. Real quotes are escaped, so "" is an empty word.
func cutRecord(text string) (words []string, rest string, whole bool) {
	var word []byte
	start := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			word = append(word, text[i])
		case c == ' ' || c == '\n':
			if text[start:i] == `""` {
				words = append(words, "")
			} else if len(word) > 0 {
				words = append(words, string(word))
			}
			if c == '\n' {
				return words, text[i+1:], true
			}
			word, start = word[:0], i+1
		default:
			word = append(word, c)
		}
	}
	return nil, "", false
}

// normalized checks every name, type and value, and returns the values as SMF will hold them.
func (p Properties) normalized() (Properties, error) {
	normal := make(Properties, len(p))
	for _, name := range p.sortedNames() {
		if _, err := names.ParseProperty(string(name)); err != nil {
			return nil, err
		}
		if name == enabledProperty {
			return nil, fmt.Errorf("property %s is set by enabling or disabling the instance", name)
		}
		value, err := p[name].normalized()
		if err != nil {
			return nil, fmt.Errorf("property %s: %w", name, err)
		}
		normal[name] = value
	}
	return normal, nil
}

func (v Value) normalized() (Value, error) {
	if !slices.Contains(names.ValueTypes(), v.Type) {
		return Value{}, fmt.Errorf("%q is not an SMF type", v.Type)
	}
	normal := Value{Type: v.Type}
	for _, text := range v.Values {
		if len(text) > maxValue {
			return Value{}, fmt.Errorf("the value has %d bytes; the limit is %d", len(text), maxValue)
		}
		text, err := v.Type.Normalize(text)
		if err != nil {
			return Value{}, err
		}
		normal.Values = append(normal.Values, text)
	}
	return normal, nil
}

func (p Properties) sortedNames() []names.Property { return slices.Sorted(maps.Keys(p)) }

// groups returns the names of the groups that have a property, sorted.
func (p Properties) groups() []string {
	groups := make([]string, 0, len(p))
	for name := range p {
		groups = append(groups, name.Group())
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// groupTypes gives property groups' types, by name. An instance's group is laid over its service's only if both have
// the same type; otherwise it hides the service's.
type groupTypes map[string]string

func (g groupTypes) of(group string) (string, error) {
	kind, ok := g[group]
	switch {
	case !ok && (group == "general" || group == "startd" || group == "method_context"):
		return "framework", nil
	case !ok:
		return "application", nil
	}
	// The type comes from inside the zone. It follows the rule for a group's name.
	if _, err := names.ParseProperty(kind + "/type"); err != nil {
		return "", fmt.Errorf("the service's group %s has the invalid type %.40q", group, kind)
	}
	return kind, nil
}
