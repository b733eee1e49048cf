package ledger

import (
	"fmt"
	"slices"
	"strings"
)

// claim is the case that the files of one ledger make for being this host's.
type claim struct {
	id     ID
	files  []*file
	listed []string
}

// identify returns the ID of this host's ledger, of which at least one file then
// has a content.
func identify(files []*file) (ID, error) {
	found := filter(files, (*file).exists)
	if len(found) == 0 {
		return "", ErrAbsent
	}
	if newer := filter(found, (*file).isNewer); len(newer) > 0 {
		return "", fmt.Errorf("%s: %w", newer[0].path, newer[0].damage)
	}
	if len(filter(found, (*file).isHung)) == len(found) {
		return "", fmt.Errorf("%w: %s", ErrHung, describe(found))
	}
	claims := claimsOf(found)
	listsAll := func(c *claim) bool { return len(filter(found, c.lists)) == len(found) }
	for _, telling := range []func(*claim) bool{(*claim).isAtHome, listsAll, (*claim).hasTwin} {
		if better := filter(claims, telling); len(better) > 0 {
			claims = better
		}
	}
	if len(claims) > 1 || len(claims) == 1 && claims[0].mayBeGuest(found) {
		return "", fmt.Errorf("%w: cannot tell which of these is this host's: %s; name it with `sledctl ledger repair --from PATH`",
			ErrUnusable, describe(found))
	}
	if len(claims) == 0 || !slices.ContainsFunc(found, func(f *file) bool { return f.holds(claims[0].id) }) {
		return "", fmt.Errorf("%w: no copy of it can be read: %s", ErrUnusable, describe(found))
	}
	return claims[0].id, nil
}

func claimsOf(found []*file) []*claim {
	var claims []*claim
	for _, f := range found {
		if f.head == nil {
			continue
		}
		i := slices.IndexFunc(claims, func(c *claim) bool { return c.id == f.head.ID })
		if i < 0 {
			i, claims = len(claims), append(claims, &claim{id: f.head.ID})
		}
		claims[i].files = append(claims[i].files, f)
		claims[i].listed = union(claims[i].listed, f.head.Copies)
	}
	return claims
}

func (c *claim) lists(f *file) bool { return slices.Contains(c.listed, f.path) }
func (c *claim) isAtHome() bool     { return slices.ContainsFunc(c.files, c.lists) }
func (c *claim) hasTwin() bool      { return len(c.files) > 1 }

// mayBeGuest reports a lone copy, parted from its twin, beside an unreadable file
// that it does not list: that file could be this host's ledger.
func (c *claim) mayBeGuest(found []*file) bool {
	return !c.hasTwin() && len(filter(found, c.lists)) < len(c.listed) &&
		slices.ContainsFunc(found, func(f *file) bool { return f.head == nil && !c.lists(f) })
}

func describe(files []*file) string {
	parts := make([]string, len(files))
	for i, f := range files {
		if f.damage != nil {
			parts[i] = fmt.Sprintf("%s (%v)", f.path, f.damage)
		} else {
			parts[i] = fmt.Sprintf("%s (ledger %s, %d records)", f.path, f.head.ID, len(f.content.records))
		}
	}
	return strings.Join(parts, ", ")
}

func filter[T *file | *claim](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
