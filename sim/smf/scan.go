package smf

import (
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// An operand that names nothing exactly makes svcs walk the whole repository,
// where it can meet an import's temporary service as that is deleted.

func brokenScansPath(dir string) string { return tool.StatePath(dir, "broken-scans.json") }

// BreakScans makes that happen to the next count walks in the sandbox dir's non-global zones.
func BreakScans(dir string, count int) error { return tool.Save(brokenScansPath(dir), count) }

// scanBreaks reports whether svcs has failed in that way, and says so. With a
// seed, one zone in eight fails whenever it has a temporary service.
func (l *listing) scanBreaks(zone Zone, names []name) (broken bool, err error) {
	inexact := func(p pattern) bool {
		return !slices.ContainsFunc(names, func(n name) bool { return n == p.exact || n.parent() == p.exact })
	}
	if zone.Name == GlobalZone || !slices.ContainsFunc(l.patterns, inexact) {
		return false, nil
	}
	broken = l.seed != 0 && (l.seed+uint64(crc32.ChecksumIEEE([]byte(zone.Name))))%8 == 0 &&
		slices.ContainsFunc(names, func(n name) bool { return strings.HasPrefix(n.Service, temporaryPrefix) })
	left, err := tool.Load[int](brokenScansPath(l.Dir))
	if left > 0 {
		err = tool.Update(brokenScansPath(l.Dir), func(left *int) error {
			broken, *left = broken || *left > 0, max(0, *left-1)
			return nil
		})
	}
	if broken {
		l.warn(exitFatal, "failed to iterate over instances: object has been deleted")
	}
	return broken, err
}
