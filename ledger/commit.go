package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// absorbedLimit bounds the marks kept from before a copy went away.
const absorbedLimit = 6

// commit writes each side to its files, and the first side to a new file in place
// of each of replaced, all in parallel. A file that already matches is not
// touched. taken reports whether any write succeeded.
func (l *Ledger) commit(v *view, sides []side, replaced []*file) (after *view, taken bool, refusals error) {
	targets := map[*file]*content{}
	for i, s := range sides {
		c := s.storable(l.options.HistoryLimit)
		for _, f := range s.files {
			if !f.matches(c) {
				targets[f] = c
			}
		}
		if i == 0 {
			for _, f := range replaced {
				targets[f] = c
			}
		}
	}
	files := slices.Clone(v.files)
	errs := make([]error, len(files))
	var writers sync.WaitGroup
	for i, f := range v.files {
		if c := targets[f]; c != nil {
			whole := f.damage != nil || slices.Contains(replaced, f)
			writers.Go(func() { files[i], errs[i] = f.write(c, whole) })
		}
	}
	writers.Wait()
	for i, f := range v.files {
		taken = taken || targets[f] != nil && errs[i] == nil
	}
	return l.publish(files), taken, errors.Join(errs...)
}

// storable returns the side's content, as a new commit unless it is stored already.
func (s side) storable(historyLimit int) *content {
	if !s.content.isDraft() && !s.content.isTorn() {
		return s.content
	}
	var marks []uint64
	// While a copy is away the oldest marks stay: it holds one of them.
	if slices.ContainsFunc(s.content.Copies, func(path string) bool { return fileAt(s.files, path) == nil }) {
		marks = slices.Clone(s.content.Absorbed[:min(absorbedLimit, len(s.content.Absorbed))])
	}
	for _, f := range slices.Concat(s.files, s.overruled) {
		if !slices.Contains(marks, f.content.mark()) {
			marks = append(marks, f.content.mark())
		}
	}
	c := *s.content // finish changes no table, so these need no clone
	c.finish(marks, historyLimit)
	return &c
}

// write stores c, in a new file if whole is set, and returns the file as it then is.
func (f *file) write(c *content, whole bool) (*file, error) {
	var err error
	checked := f.checked
	if whole {
		checked, err = time.Now(), replaceFile(f.path, c, f.asideKind(c))
	} else {
		err = patchFile(f.path, f.content, c)
	}
	if err == nil {
		return &file{path: f.path, stamp: stampOf(f.path), checked: checked, head: &c.head, content: c}, nil
	}
	refused := *loadFile(f.path, readAll, []*file{f})
	refused.refusal = err
	return &refused, fmt.Errorf("%s: %w", f.path, err)
}

// asideKind says why the file gives way to c.
func (f *file) asideKind(c *content) Health {
	switch {
	case !f.exists():
		return Missing
	case f.head != nil && f.head.ID != c.ID:
		return Foreign
	case f.damage != nil:
		return Damaged
	}
	return Forked
}
