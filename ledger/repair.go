package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sledctl/sledctl/internal/watchdog"
)

// Init makes a ledger with a copy in each of dirs, which are among Places. It
// returns false if a readable ledger is there already, and an error if any other
// file is. As with any write, one copy is enough.
func (l *Ledger) Init(ctx context.Context, dirs []string, host HostKind) (created bool, err error) {
	s, err := l.begin(ctx, exclusive, readRecords)
	if err != nil {
		return false, err
	}
	defer s.end()
	v := s.view
	if !errors.Is(v.err, ErrAbsent) {
		return false, v.err
	}
	files, err := v.filesIn(dirs)
	if err != nil {
		return false, err
	}
	if len(files) == 0 {
		return false, fmt.Errorf("%w, and no folder to make one in", ErrAbsent)
	}
	id := NewID()
	c := &content{
		head:    head{ID: id, Host: host, Copies: pathsOf(files)},
		lineage: firstLineage(id), records: table[Record]{}, shared: table[Shared]{}, history: &history{},
	}
	if _, taken, refusals := s.commit(ctx, s.planWrites([]side{{content: c}}, files)); !taken {
		return false, fmt.Errorf("%w: cannot make it: %w", ErrUnusable, refusals)
	}
	return true, nil
}

// Repair does what healing may not do unasked. It makes a copy in each of dirs
// that lacks one, and a new folder takes the place of a listed copy that is away.
//
// from, a file or its folder, decides a fork or which ledger is this host's; the
// files that lose are kept aside. It may be a backup, and may be empty. It never
// undoes changes that came after it. If some copy could not be written, Repair
// returns both the state and an error.
func (l *Ledger) Repair(ctx context.Context, from string, dirs []string) (*State, error) {
	s, err := l.begin(ctx, exclusive, readAfresh)
	if err != nil {
		return nil, err
	}
	defer s.end()
	writes, err := s.planRepair(ctx, from, dirs)
	if err != nil {
		return nil, err
	}
	after, _, refusals := s.commit(ctx, writes)
	return repaired(after, refusals)
}

// RehearseRepair returns what Repair would, and writes nothing.
func (l *Ledger) RehearseRepair(ctx context.Context, from string, dirs []string) (*State, error) {
	s, err := l.begin(ctx, shared, readAfresh)
	if err != nil {
		return nil, err
	}
	defer s.end()
	writes, err := s.planRepair(ctx, from, dirs)
	if err != nil {
		return nil, err
	}
	files := slices.Clone(s.view.files)
	var refusals []error
	for _, w := range writes {
		result := w.done(stamp{}, time.Time{})
		if w.obstacle != nil {
			result = w.refused(w.file, w.obstacle)
		}
		files[w.index], refusals = result.file, append(refusals, result.err)
	}
	return repaired(newView(files), errors.Join(refusals...))
}

func repaired(after *view, refusals error) (*State, error) {
	if refusals != nil {
		return after.state, fmt.Errorf("%w: the repair is incomplete: %w", ErrUnusable, refusals)
	}
	return after.state, after.err
}

// planRepair makes every decision of a repair.
func (s *session) planRepair(ctx context.Context, from string, dirs []string) ([]write, error) {
	v := s.view
	asked, err := v.filesIn(dirs)
	if err != nil {
		return nil, err
	}
	kept, replaced, err := s.decide(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, f := range asked {
		// Without a parent the disk is away, and a folder made here would lie under it.
		if f.head == nil && f.stamp.absence != Away && !f.isHung() && !slices.Contains(replaced, f) {
			replaced = append(replaced, f)
		}
	}
	if len(kept.files)+len(replaced) == 0 {
		return nil, fmt.Errorf("%w, and no folder to make one in", ErrAbsent)
	}
	copies := v.relist(kept.content.Copies, pathsOf(slices.Concat(kept.files, replaced)))
	if !slices.Equal(copies, kept.content.Copies) {
		kept.content = kept.content.draft()
		kept.content.Copies = copies
		kept.content.CopiesRevision++
	}
	writes := s.planWrites([]side{kept}, replaced)
	for i, w := range writes {
		obstacle, err := watchdog.Do(ctx, s.ledger.watchdog, folderOf(w.file.path), func(*watchdog.Pulse) error { return w.foresee() })
		writes[i].obstacle = cmp.Or(err, obstacle)
	}
	return writes, nil
}

// foresee tells why the write would fail, as far as that shows without trying.
func (w write) foresee() error {
	dir := filepath.Dir(w.file.path)
	switch _, err := os.Lstat(dir); {
	case !w.whole:
		return checkWritable(w.file.path)
	case isFolder(w.file.path):
		return syscall.EISDIR
	case isFolder(dir):
		return checkWritable(dir)
	case err == nil:
		return fmt.Errorf("%s is not a folder, or leads to none", dir)
	}
	return checkWritable(filepath.Dir(dir))
}

// decide returns the side that a repair keeps and the files that give way to it.
func (s *session) decide(ctx context.Context, from string) (kept side, replaced []*file, err error) {
	v := s.view
	switch {
	case errors.Is(v.err, ErrNewer), from == "" && v.err != nil:
		return side{}, nil, v.err
	case from == "" && len(v.sides) > 1:
		return side{}, nil, fmt.Errorf("%w; name the one to keep with --from: %s", ErrForked, describe(filter(v.files, (*file).exists)))
	case from == "":
		return v.sides[0], v.healable(), nil
	}
	if kept.content, err = s.source(ctx, from); err != nil {
		return side{}, nil, err
	}
	var losers []*content
	for _, s := range sidesOf(v.files, kept.content.ID) {
		// A source from before the fork agrees with every side, and decides nothing.
		if merged := merge(s.content, kept.content); merged == nil {
			losers, kept.overruled = append(losers, s.content), append(kept.overruled, s.files...)
		} else if len(kept.files) > 0 {
			return side{}, nil, fmt.Errorf("%w, and %s is older than the fork; name one of its sides", ErrForked, from)
		} else {
			kept.files = s.files
		}
	}
	for _, f := range kept.files {
		kept.content = cmp.Or(merge(f.content, kept.content), kept.content)
	}
	for _, loser := range losers {
		kept.content = overrule(kept.content, loser)
	}
	return kept, filter(v.files, func(f *file) bool {
		return f.exists() && f.stamp.unopenable == "" && !slices.Contains(kept.files, f)
	}), nil
}

func (s *session) source(ctx context.Context, from string) (*content, error) {
	from = absolute(from)
	f, err := watchdog.Do(ctx, s.ledger.watchdog, folderOf(from), func(pulse *watchdog.Pulse) *file {
		path := from
		if isFolder(path) {
			path = filepath.Join(path, FileName)
		}
		if f := fileAt(s.view.files, path); f != nil {
			return f
		}
		return loadFile(path, readAfresh, s.view.files, pulse)
	})
	if err != nil {
		f = hungFile(from)
	}
	if c := cmp.Or(f.content, f.doubtful); c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("%w: cannot repair from %s: %w", ErrUnusable, f.path, cmp.Or(f.damage, os.ErrNotExist))
}

// relist returns the list of copies after a repair that leaves copies at present.
func (v *view) relist(listed, present []string) []string {
	newcomers := 0
	for _, path := range present {
		if !slices.Contains(listed, path) {
			newcomers++
		}
	}
	for _, path := range listed {
		switch f := fileAt(v.files, path); {
		case f != nil && f.stamp.absence == Missing:
		case (f == nil || f.stamp.absence == Away) && newcomers > 0:
			newcomers--
		default:
			present = append(present, path)
		}
	}
	return union(present)
}

// filesIn refuses a folder outside Places, where no later call would find a copy.
func (v *view) filesIn(dirs []string) ([]*file, error) {
	var files []*file
	for _, dir := range dirs {
		f := fileAt(v.files, filepath.Join(absolute(folderOf(dir)), FileName))
		if f == nil {
			return nil, fmt.Errorf("%s is not among the folders that ledger.paths gives", dir)
		}
		files = append(files, f)
	}
	return files, nil
}

func pathsOf(files []*file) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.path
	}
	return union(paths)
}
