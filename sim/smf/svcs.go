package smf

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

const svcsSynopsis = "[-aHpv] [-o col[,col ... ]] [-R restarter] [-sS col] [-Z | -z zone ]\n" +
	"            [<service> ...]\n       svcs [-l | -L] [-Z | -z zone] <service> ...\n       svcs -x [-v] [-Z | -z zone] [<service> ...]"

// listed is a row and the zone it is from.
type listed struct {
	row
	zone string
}

// listing is one run of svcs.
type listing struct {
	*command
	explained bool // svcs -x has printed an entry
	options   tool.Options
	patterns  []pattern
	rows      []listed
}

func (c *command) svcs() error {
	options, operands, err := tool.Getopt(c.Args, "aHpvno:R:s:S:dDlLxZz:")
	if err != nil || conflicting(options) || (options.Has('l') || options.Has('d') || options.Has('D')) && len(operands) == 0 {
		return c.usage(err, svcsSynopsis)
	}
	if err := c.refuseOptions(options, "pnR"); err != nil {
		return err
	}
	if options.Has('a') && len(operands) > 0 {
		c.warn(0, "-a ignored when used with arguments.")
	}
	zones, err := c.zones(options)
	if err != nil {
		return err
	}
	l := &listing{command: c, options: options, patterns: newPatterns(operands)}
	// With -Z a pattern that matches nothing is not reported, and svcs
	// succeeds only if some one zone matches every pattern.
	matchedSomewhere := false
	for _, zone := range zones {
		matched, err := l.visit(zone)
		switch {
		case err == nil:
			matchedSomewhere = matchedSomewhere || matched
		case !errors.Is(err, errUnavailable):
			return err
		case options.Has('Z') && c.omnios: // skipped in silence
		case options.Has('Z'):
			c.warn(0, "Could not bind to repository server for zone "+zone.Name+": "+err.Error())
		case options.Has('z'):
			return c.fatal(exitFatal, "Could not bind to repository server for zone "+zone.Name+": "+err.Error())
		default:
			return c.unavailable(err, "Could not bind to repository server: %v.  Exiting.")
		}
	}
	if !matchedSomewhere {
		c.status = exitFatal
	}
	if l.describes() {
		return nil
	}
	return l.print()
}

func conflicting(options tool.Options) bool {
	for _, pair := range strings.Fields("dD dl dL dx Dl DL Dx zZ lL lx Lx al aL ax Hl Hx ol ox px sl sL sx Sl SL Sx") {
		if options.Has(pair[0]) && options.Has(pair[1]) {
			return true
		}
	}
	return false
}

// describes reports whether svcs prints something other than a table.
func (l *listing) describes() bool {
	return l.options.Has('x') || l.options.Has('l') || l.options.Has('L')
}

// visit collects or describes a zone's instances, and reports whether every pattern matched.
func (l *listing) visit(zone Zone) (bool, error) {
	if l.describes() {
		return l.describe(zone)
	}
	if l.options.Has('d') || l.options.Has('D') {
		return l.collectRelated(zone)
	}
	sum, err := readSummary(zone)
	if err != nil {
		return false, err
	}
	if broken, err := l.scanBreaks(zone, sum.names); broken || err != nil {
		return false, err
	}
	indexes, matched := l.match(sum.names)
	for _, i := range indexes {
		if r := sum.row(i); r.enabled || len(l.patterns) > 0 || l.options.Has('a') {
			l.rows = append(l.rows, listed{r, zone.Name})
		}
	}
	return matched, nil
}

// collectRelated is -d, what the operands depend on, or -D, what depends on them.
func (l *listing) collectRelated(zone Zone) (bool, error) {
	s, err := view(zone)
	if err != nil {
		return false, err
	}
	all, sum := s.Repo.instances(), s.summary()
	indexes, matched := l.match(sum.names)
	for i, other := range all {
		if slices.ContainsFunc(indexes, func(operand int) bool {
			return l.options.Has('d') && all[operand].dependsOn(other) || l.options.Has('D') && other.dependsOn(all[operand])
		}) {
			l.rows = append(l.rows, listed{sum.row(i), zone.Name})
		}
	}
	return matched, nil
}

// match returns the indexes of the instances that the operands select: all, if there are none.
func (l *listing) match(names []name) (indexes []int, matched bool) {
	if len(l.patterns) == 0 {
		for i := range names {
			indexes = append(indexes, i)
		}
	}
	matched = true
	for _, p := range l.patterns {
		found := p.among(names)
		if matched = matched && found != nil; found == nil && !l.options.Has('Z') {
			l.warn(exitFatal, p.noMatch("instances"))
		}
		indexes = append(indexes, found...)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), matched
}

type column struct {
	width int
	value func(listed) string
}

// findColumn returns a column by its name in upper case. star marks a state in transition.
func findColumn(title, star string) (column, bool) {
	moving := func(r listed) string {
		if r.next == "" {
			return ""
		}
		return star
	}
	switch title {
	case "ZONE":
		return column{16, func(r listed) string { return r.zone }}, true
	case "FMRI":
		return column{50, func(r listed) string { return r.name.String() }}, true
	case "SCOPE":
		return column{10, func(listed) string { return "localhost" }}, true
	case "SVC":
		return column{20, func(r listed) string { return r.name.Service }}, true
	case "INST":
		return column{20, func(r listed) string { return r.name.Instance }}, true
	case "DESC":
		return column{50, func(r listed) string { return cmp.Or(r.description, "-") }}, true
	case "CTID":
		return column{6, func(listed) string { return "     -" }}, true
	case "STATE":
		return column{15, func(r listed) string { return string(cmp.Or(r.state, "-")) + moving(r) }}, true
	case "NSTATE":
		return column{13, func(r listed) string { return string(cmp.Or(r.next, "-")) }}, true
	case "STA":
		return column{4, func(r listed) string { return r.state.abbreviations()[1] + moving(r) }}, true
	case "NSTA":
		return column{4, func(r listed) string { return r.next.abbreviations()[1] }}, true
	case "S":
		return column{2, func(r listed) string { return r.state.abbreviations()[0] + moving(r) }}, true
	case "N":
		return column{1, func(r listed) string { return r.next.abbreviations()[0] }}, true
	case "SN":
		return column{2, func(r listed) string { return r.state.abbreviations()[0] + r.next.abbreviations()[0] }}, true
	case "STIME":
		return column{8, func(r listed) string {
			if r.state == stateUnseen {
				return "-"
			}
			return r.since.time().UTC().Format(time.TimeOnly)
		}}, true
	}
	return column{}, false
}

// abbreviations returns a state in one letter, and in up to three.
func (s state) abbreviations() [2]string {
	switch s {
	case stateUninitialized:
		return [2]string{"u", "UN"}
	case stateOffline:
		return [2]string{"0", "OFF"}
	case stateOnline:
		return [2]string{"1", "ON"}
	case stateMaintenance:
		return [2]string{"m", "MNT"}
	case stateDisabled:
		return [2]string{"d", "DIS"}
	case stateDegraded:
		return [2]string{"D", "DGD"}
	default:
		return [2]string{"-", "-"}
	}
}

func (l *listing) titles() []string {
	titles := "state,stime,fmri"
	if l.options.Has('v') {
		titles = "state,nstate,stime,ctid,fmri"
	}
	if l.options.Has('Z') {
		titles = "zone," + titles
	}
	return strings.Split(cmp.Or(l.options.Value('o'), titles), ",")
}

// sort orders the rows by -s and -S. With -o alone their order is not defined.
func (l *listing) sort() error {
	keys := slices.DeleteFunc(slices.Clone(l.options), func(o tool.Option) bool { return o.Letter != 's' && o.Letter != 'S' })
	if len(keys) == 0 && !l.options.Has('o') {
		keys = tool.Options{{Value: "zone"}, {Value: "state"}, {Value: "stime"}, {Value: "fmri"}}
	}
	for _, key := range slices.Backward(keys) {
		col, ok := findColumn(strings.ToUpper(key.Value), "")
		if !ok {
			return l.fatal(exitFatal, `Unrecognized sort column "`+key.Value+`".`)
		}
		slices.SortStableFunc(l.rows, func(a, b listed) int {
			if key.Letter == 'S' {
				a, b = b, a
			}
			return strings.Compare(col.value(a), col.value(b))
		})
	}
	return nil
}

func (l *listing) print() error {
	titles, star := l.titles(), "*"
	if slices.ContainsFunc(titles, func(t string) bool { return oneOf("N|SN|NSTA|NSTATE", strings.ToUpper(t)) }) {
		star = ""
	}
	columns := make([]column, len(titles))
	for i, title := range titles {
		var ok bool
		if columns[i], ok = findColumn(strings.ToUpper(title), star); !ok {
			return l.fatal(exitFatal, `Unknown column "`+title+`".`)
		}
	}
	if err := l.sort(); err != nil {
		return err
	}
	var out strings.Builder
	writeLine := func(cell func(i int) string) {
		padding := 0
		for i, col := range columns {
			value := cell(i)
			out.WriteString(strings.Repeat(" ", padding))
			out.WriteString(value)
			padding = max(0, col.width-len(value)) + 1
		}
		out.WriteByte('\n')
	}
	if !l.options.Has('H') {
		writeLine(func(i int) string { return strings.ToUpper(titles[i]) })
	}
	for _, r := range l.rows {
		writeLine(func(i int) string { return columns[i].value(r) })
	}
	l.Printf("%s", out.String())
	return nil
}
