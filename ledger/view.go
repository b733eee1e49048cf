package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// view is what a set of files amounts to. It never changes once published.
type view struct {
	files  []*file
	copies []Copy
	// err says why there are no sides and no state.
	err error
	// sides has one element unless the copies have forked; the furthest ahead is first.
	sides []side
	state *State
}

// side is a group of files that agree, and their merged content.
type side struct {
	content *content
	files   []*file
	// overruled are the files of the sides that a repair decided against.
	overruled []*file
}

func newView(files []*file) *view {
	v := &view{files: files}
	var id ID
	if id, v.err = identify(files); v.err == nil {
		v.sides = sidesOf(files, id)
	}
	v.copies = v.describeCopies()
	if v.err == nil {
		v.state = newState(v.sides, v.copies)
	}
	return v
}

func sidesOf(files []*file, id ID) []side {
	var sides []side
	for _, f := range files {
		if !f.holds(id) {
			continue
		}
		joined := side{content: f.content, files: []*file{f}}
		sides = slices.DeleteFunc(sides, func(s side) bool {
			merged := merge(s.content, joined.content)
			if merged != nil {
				joined = side{content: merged, files: slices.Concat(s.files, joined.files)}
			}
			return merged != nil
		})
		sides = append(sides, joined)
	}
	// Beside a sound copy, one that may be a commit old can only add to it.
	for _, f := range files {
		if len(sides) == 1 && f.doubtful != nil && f.doubtful.ID == id {
			sides[0].content = cmp.Or(merge(sides[0].content, f.doubtful), sides[0].content)
		}
	}
	// Not by Writes, so that progress during a fork does not swap the sides.
	slices.SortStableFunc(sides, func(a, b side) int { return cmp.Compare(b.content.Generation, a.content.Generation) })
	return sides
}

// shown is the content that callers see. Across a fork it has every name, from
// the first side that has it, and all progress.
func shown(sides []side) *content {
	c := sides[0].content
	for _, s := range sides[1:] {
		other := *s.content
		other.history = nil
		c = blend(c, &other, true)
		addMissing(c.records, other.records)
	}
	return c
}

func newState(sides []side, copies []Copy) *State {
	c := shown(sides)
	state := &State{
		ID: c.ID, Host: c.Host, Format: c.format(), Generation: c.Generation,
		Records: make(map[string]*Record, len(c.records)), Shared: make(map[string]Shared, len(c.shared)),
		Copies: copies, Forked: len(sides) > 1,
	}
	for name, e := range c.records {
		state.Records[name] = &e.value
	}
	for dataset, e := range c.shared {
		state.Shared[dataset] = e.value
	}
	if state.Forked {
		state.Disputed = map[string]bool{}
	}
	for _, s := range sides[1:] {
		for _, name := range disputes(sides[0].content, s.content) {
			state.Disputed[name] = true
		}
	}
	return state
}

func (v *view) hasHistory() bool {
	return !slices.ContainsFunc(v.sides, func(s side) bool { return s.content.history == nil })
}

func (v *view) showsSameAs(old *view) bool {
	return v.err == nil && old.err == nil && slices.Equal(v.copies, old.copies) &&
		slices.EqualFunc(v.files, old.files, func(a, b *file) bool {
			return a.stamp == b.stamp && (a.content == nil) == (b.content == nil)
		})
}

// listed returns the files that the ledger expects; if it is unusable, those that
// any copy does.
func (v *view) listed() (paths []string) {
	for _, s := range v.sides {
		paths = union(paths, s.content.Copies)
	}
	// A plain host's only copy, found by another path, is not also away.
	if len(paths) == 1 && v.sides[0].content.Host == Plain && fileAt(v.files, paths[0]) == nil {
		return nil
	}
	for _, f := range v.files {
		if v.err != nil && f.head != nil {
			paths = union(paths, f.head.Copies)
		}
	}
	return paths
}

func (v *view) describeCopies() []Copy {
	listed := v.listed()
	var copies []Copy
	for _, f := range v.files {
		if f.exists() || slices.Contains(listed, f.path) {
			c := Copy{Path: f.path}
			c.Health, c.Detail = v.judge(f)
			c.Unread = c.Health == Damaged && f.content == nil && slices.Contains(listed, f.path)
			if f.head != nil {
				c.Generation = f.head.Generation
			}
			if f.refusal != nil && c.Health != Unwritable && c.Health != Hung {
				c.Detail += "; a write failed: " + f.refusal.Error()
			}
			copies = append(copies, c)
		}
	}
	for _, path := range listed {
		if fileAt(v.files, path) == nil {
			copies = append(copies, Copy{Path: path, Health: Away, Detail: awayDetail})
		}
	}
	slices.SortFunc(copies, func(a, b Copy) int { return strings.Compare(a.Path, b.Path) })
	return copies
}

const awayDetail = "its disk is not mounted, or ledger.paths leaves it out"

func (v *view) judge(f *file) (health Health, detail string) {
	switch {
	case f.stamp.absence == Away:
		return Away, awayDetail
	case f.stamp.absence == Missing:
		return Missing, "there is no file; `sledctl ledger repair` makes one"
	case f.isHung():
		return Hung, f.damage.Error()
	case f.isNewer():
		return Newer, f.damage.Error()
	case v.err == nil && f.head != nil && f.head.ID != v.sides[0].content.ID:
		return Foreign, fmt.Sprintf("it belongs to ledger %s, and is left alone", f.head.ID)
	case v.err == nil && f.head != nil && f.head.Generation > v.sides[0].content.Generation:
		return Damaged, fmt.Sprintf("%v; it held changes of intent that no readable copy has", f.damage)
	case f.content == nil || f.damage != nil && len(v.sides) < 2:
		return Damaged, f.damage.Error()
	case v.err != nil && slices.ContainsFunc(v.files, (*file).isNewer):
		return Stale, "another copy has a newer format"
	case v.err != nil:
		return Foreign, fmt.Sprintf("it belongs to ledger %s, which may be another host's", f.head.ID)
	case len(v.sides) > 1:
		return Forked, "its intent and another copy's changed apart; `sledctl ledger repair --from PATH` decides"
	case f.refusal != nil:
		return Unwritable, f.refusal.Error()
	case f.stamp.unwritable != "":
		return Unwritable, f.stamp.unwritable
	case !f.matches(v.sides[0].content):
		return Stale, "it lacks changes that another copy holds"
	}
	return Good, ""
}

// matches reports whether the file holds just c, undamaged.
func (f *file) matches(c *content) bool {
	return f.content != nil && f.damage == nil && !c.isDraft() && f.content.mark() == c.mark()
}

func fileAt(files []*file, path string) *file {
	if i := slices.IndexFunc(files, func(f *file) bool { return f.path == path }); i >= 0 {
		return files[i]
	}
	return nil
}
