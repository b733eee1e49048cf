package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FileName is the name of a copy within its folder.
const FileName = "ledger.db"

// Places returns the folders that Options.Paths give now: for a glob, those whose
// parent exists; for any other path, the folder itself.
func (l *Ledger) Places() []string {
	var places []string
	for _, pattern := range l.options.Paths {
		for _, place := range expand(folderOf(pattern)) {
			if place = absolute(place); !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	return places
}

func (l *Ledger) files() []string {
	paths := l.Places()
	for i, place := range paths {
		paths[i] = filepath.Join(place, FileName)
	}
	return paths
}

func expand(pattern string) []string {
	if !isGlob(pattern) {
		return []string{pattern}
	}
	if isGlob(filepath.Base(pattern)) {
		return globFolders(pattern)
	}
	places := globFolders(filepath.Dir(pattern))
	for i, parent := range places {
		places[i] = filepath.Join(parent, filepath.Base(pattern))
	}
	return places
}

func globFolders(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	return slices.DeleteFunc(matches, func(path string) bool { return !isFolder(path) })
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
