package spec

import (
	"maps"
	"slices"
)

// Cycle returns a dependency cycle, with its first name repeated at the end, or nil. after maps each name to those
// that it waits for.
func Cycle(after map[string][]string) []string {
	var path []string
	onPath, done := map[string]bool{}, map[string]bool{}
	var visit func(name string) []string
	visit = func(name string) []string {
		if onPath[name] {
			return append(path[slices.Index(path, name):], name)
		}
		if done[name] {
			return nil
		}
		path, onPath[name] = append(path, name), true
		for _, next := range after[name] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		path, onPath[name], done[name] = path[:len(path)-1], false, true
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if cycle := visit(name); cycle != nil {
			return cycle
		}
	}
	return nil
}
