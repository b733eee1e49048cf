package ledger

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/internal/watchdog"
)

// FileName is the name of a copy within its folder.
const FileName = "ledger.db"

// Places returns the folders that Options.Paths give now: for a glob, those whose
// parent exists; for any other path, the folder itself.
func (l *Ledger) Places() []string { return l.places(context.Background()) }

func (l *Ledger) places(ctx context.Context) []string {
	var places []string
	for _, pattern := range l.options.Paths {
		for _, place := range l.expand(ctx, absolute(folderOf(pattern))) {
			if !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	return places
}

func (l *Ledger) files(ctx context.Context) []string {
	paths := l.places(ctx)
	for i, place := range paths {
		paths[i] = filepath.Join(place, FileName)
	}
	return paths
}

// expand follows each match of a wildcard by itself, since each may be a disk that
// hangs. A place that cannot be looked at is returned, to be reported as hung.
func (l *Ledger) expand(ctx context.Context, pattern string) []string {
	if !isGlob(pattern) {
		return []string{pattern}
	}
	return l.expandBelow(ctx, "/", strings.Split(pattern, "/")[1:])
}

func (l *Ledger) expandBelow(ctx context.Context, dir string, rest []string) (places []string) {
	wild := slices.IndexFunc(rest, isGlob)
	if wild < 0 {
		place, needed := filepath.Join(dir, filepath.Join(rest...)), dir
		if len(rest) > 0 {
			needed = filepath.Dir(place)
		}
		if found, err := watchdog.Do(ctx, l.watchdog, place, func(*watchdog.Pulse) bool { return isFolder(needed) }); found || err != nil {
			return []string{place}
		}
		return nil
	}
	dir = filepath.Join(dir, filepath.Join(rest[:wild]...))
	// Below a folder that cannot be listed, the copies count as away.
	entries, _ := watchdog.Do(ctx, l.watchdog, dir, func(*watchdog.Pulse) []string { return namesIn(dir) })
	for _, name := range entries {
		if matched, _ := filepath.Match(rest[wild], name); matched { // a malformed pattern matches nothing
			places = append(places, l.expandBelow(ctx, filepath.Join(dir, name), rest[wild+1:])...)
		}
	}
	return places
}

// namesIn touches no entry, as os.ReadDir does where entries come without a type.
func namesIn(dir string) []string {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	slices.Sort(names)
	return names
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[") }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// folderOf accepts a copy's folder or its file.
func folderOf(path string) string {
	if path = filepath.Clean(path); filepath.Base(path) == FileName {
		return filepath.Dir(path)
	}
	return path
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}
