// Package names holds each of illumos's rules for names and values once: zones, links, pools, datasets, FMRIs, SMF
// properties, sizes, and the text that zonecfg, svccfg and brand hooks can carry. It does no I/O and holds no policy
// about specs or hosts.
package names

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ScratchPrefix starts the names of the zones that sledctl makes for its own use.
const ScratchPrefix = "sledctl-"

// MaxVLAN is the highest VLAN id; the lowest is 1.
const MaxVLAN = 4094

// The longest names and lines that illumos takes, in bytes.
const (
	maxZone     = 63
	maxLink     = 31
	MaxDataset  = 255
	MaxHookLine = 1023

	maxZonecfgValue = 1000
)

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }
func isDigit(r rune) bool  { return r >= '0' && r <= '9' }

func startsWithLetter(s string) bool { return s != "" && isLetter(rune(s[0])) }

// CheckWord checks that s has 1 to limit bytes, each an ASCII letter, a digit or one of extra. Errors call it a kind.
func CheckWord(kind, s string, limit int, extra string) error {
	if s == "" {
		return fmt.Errorf("the %s is empty", kind)
	}
	if len(s) > limit {
		return fmt.Errorf("the %s has %d bytes; the limit is %d", kind, len(s), limit)
	}
	for _, r := range s {
		if !isLetter(r) && !isDigit(r) && !strings.ContainsRune(extra, r) {
			return fmt.Errorf("%s %q has %q; use only letters, digits and any of %q", kind, s, r, extra)
		}
	}
	return nil
}

// CheckName is CheckWord for a name that starts with a letter or a digit, and so is never taken for an option.
func CheckName(kind, name string, limit int, extra string) error {
	if err := CheckWord(kind, name, limit, extra); err != nil {
		return err
	}
	if !startsWithLetter(name) && !isDigit(rune(name[0])) {
		return fmt.Errorf("%s %q must start with a letter or a digit", kind, name)
	}
	return nil
}

// CheckZone checks a name for a user's zone. Names under ScratchPrefix are refused.
func CheckZone(name string) error {
	if err := CheckName("zone name", name, maxZone, "-_."); err != nil {
		return err
	}
	switch {
	case name == "global":
		return errors.New(`zone name "global" is the host's own`)
	case strings.TrimFunc(name, isDigit) == "":
		return fmt.Errorf("zone name %q is all digits, which zoneadm reads as a zone id", name)
	case strings.HasPrefix(name, "SUNW"), strings.HasPrefix(name, "OMNI"):
		return fmt.Errorf("zone name %q starts with %s, which is reserved for the system's templates", name, name[:4])
	case strings.HasPrefix(name, ScratchPrefix):
		return fmt.Errorf("zone name %q starts with %s, which is reserved for sledctl's scratch zones", name, ScratchPrefix)
	}
	return nil
}

// CheckLink checks a datalink's name as dladm does.
func CheckLink(name string) error {
	if err := CheckWord("link name", name, maxLink, "_."); err != nil {
		return err
	}
	number := name[len(strings.TrimRightFunc(name, isDigit)):]
	switch {
	case isDigit(rune(name[0])):
		return fmt.Errorf("link name %q must not start with a digit", name)
	case number == "", len(number) > 1 && number[0] == '0':
		return fmt.Errorf("link name %q must end in a number without a leading zero, as in net0", name)
	}
	return nil
}

// CheckPool checks a pool's name. ZFS allows spaces too, but a zone's path cannot have them.
func CheckPool(name string) error {
	if err := CheckWord("pool name", name, MaxDataset, "-_.:"); err != nil {
		return err
	}
	if !startsWithLetter(name) {
		return fmt.Errorf("pool name %q must start with a letter", name)
	}
	return nil
}

// CheckDataset checks the whole name of a filesystem or volume.
func CheckDataset(name string) error {
	if err := CheckWord("dataset name", name, MaxDataset, "-_.:/ "); err != nil {
		return err
	}
	parts := strings.Split(name, "/")
	for _, part := range parts {
		if part == "" || part == "." || part == ".." {
			return fmt.Errorf("dataset name %q must be POOL/NAME, with no empty, . or .. part", name)
		}
	}
	return CheckPool(parts[0])
}

// CheckHookWord checks that a word is safe to paste, unquoted, into the shell line that runs a brand's hook.
func CheckHookWord(word string) error {
	if word == "" {
		return errors.New("an empty word cannot be passed to a brand's hook")
	}
	if len(word) > MaxHookLine {
		return fmt.Errorf("the word has %d bytes; a brand hook's whole line is limited to %d", len(word), MaxHookLine)
	}
	for _, r := range word {
		plain := isLetter(r) || isDigit(r) || strings.ContainsRune("-_./:,=+@%", r)
		if !plain && (r < utf8.RuneSelf || r == utf8.RuneError || !unicode.IsPrint(r)) {
			return fmt.Errorf("%q has %q, but zoneadm pastes it unquoted into a shell line; use only letters, digits and -_./:,=+@%%", word, r)
		}
	}
	return nil
}

// CheckZonecfgValue checks that a value can stand between zonecfg's double quotes, which have no escape.
func CheckZonecfgValue(value string) error {
	switch {
	case value == "":
		return errors.New("the value is empty")
	case len(value) > maxZonecfgValue:
		return fmt.Errorf("the value has %d bytes; zonecfg's limit is %d", len(value), maxZonecfgValue)
	case strings.Contains(value, `"`):
		return fmt.Errorf("%q has a double quote, which zonecfg cannot carry", value)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("%q has a line break or control character, which zonecfg cannot carry", value)
	}
	return CheckXMLText(value)
}

// CheckXMLText checks that XML 1.0 can hold a text. The error never quotes the text.
func CheckXMLText(text string) error {
	if !utf8.ValidString(text) {
		return errors.New("the value is not valid UTF-8")
	}
	if strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	}) {
		return errors.New("the value has a control character that XML cannot carry")
	}
	return nil
}
