package zfs

import (
	"fmt"
	"strings"
)

const maxNameLength = 255

// nameFault says what is wrong with a dataset's name, or "".
func nameFault(name string) string {
	switch {
	case len(name) > maxNameLength:
		return "name is too long"
	case strings.HasPrefix(name, "/"):
		return "leading slash in name"
	case strings.HasSuffix(name, "/"):
		return "trailing slash in name"
	case strings.Count(name, "@") > 1:
		return "multiple '@' and/or '#' delimiters in name"
	}
	filesystem, snapshot, isSnapshot := strings.Cut(name, "@")
	parts := strings.Split(filesystem, "/")
	if isSnapshot {
		parts = append(parts, snapshot)
	}
	for _, part := range parts {
		switch part {
		case "":
			return "empty component in name"
		case ".":
			return "self reference, '.' is found in name"
		case "..":
			return "parent reference, '..' is found in name"
		}
		for _, c := range []byte(part) {
			if !isLowerOrDigit(c) && (c < 'A' || c > 'Z') && !strings.ContainsRune("-_.: ", rune(c)) {
				return fmt.Sprintf("invalid character '%c' in name", c)
			}
		}
	}
	return ""
}

func isLowerOrDigit(c byte) bool { return c >= 'a' && c <= 'z' || c >= '0' && c <= '9' }

func isUserProperty(name string) bool {
	for _, c := range []byte(name) {
		if !isLowerOrDigit(c) && !strings.ContainsRune("-_.:", rune(c)) {
			return false
		}
	}
	return strings.Contains(name, ":")
}

func isSnapshot(name string) bool { return strings.Contains(name, "@") }

func poolOf(name string) string {
	if i := strings.IndexAny(name, "/@"); i >= 0 {
		return name[:i]
	}
	return name
}

// labelOf is a snapshot's own name, or "".
func labelOf(name string) string {
	_, label, _ := strings.Cut(name, "@")
	return label
}

// filesystemOf drops a snapshot's own name.
func filesystemOf(name string) string {
	filesystem, _, _ := strings.Cut(name, "@")
	return filesystem
}

// parentOf is a snapshot's filesystem, a filesystem's parent, or "" at the top.
func parentOf(name string) string { return name[:max(0, strings.LastIndexAny(name, "/@"))] }

// descends reports whether name is top, or a filesystem or snapshot below it.
func descends(name, top string) bool { return name == top || within(filesystemOf(name), top) }

func errNoDataset(name string) error { return fail("cannot open '%s': dataset does not exist", name) }

func errNoPool(name string) error { return fail("cannot open '%s': no such pool", name) }

func errWrongType(name string) error {
	return fail("cannot open '%s': operation not applicable to datasets of this type", name)
}

func errBusy(path string) error { return fail("cannot unmount '%s': Device busy", path) }
