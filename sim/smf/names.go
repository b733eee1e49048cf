package smf

import (
	"path"
	"slices"
	"strings"
)

const maxNameLength = 119

// name identifies an instance, or with no Instance a service.
type name struct{ Service, Instance string }

func (n name) String() string {
	if n.Instance == "" {
		return "svc:/" + n.Service
	}
	return "svc:/" + n.Service + ":" + n.Instance
}

func (n name) parent() name { return name{Service: n.Service} }

// parseName reads an exact FMRI, whose "svc:/" is optional.
func parseName(fmri string) (name, bool) {
	for _, prefix := range []string{"svc://localhost/", "svc:///", "svc:/", "/"} {
		if rest, ok := strings.CutPrefix(fmri, prefix); ok {
			fmri = rest
			break
		}
	}
	service, instance, hasInstance := strings.Cut(fmri, ":")
	return name{service, instance}, validServiceName(service) && (!hasInstance || validName(instance))
}

// validName is uu_check_name: an identifier, after at most one "provider,".
func validName(s string) bool {
	if len(s) > maxNameLength {
		return false
	}
	if provider, rest, ok := strings.Cut(s, ","); ok {
		return validIdentifier(provider, "_-.") && validIdentifier(rest, "_-")
	}
	return validIdentifier(s, "_-")
}

func validIdentifier(s, punctuation string) bool {
	for i, c := range s {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		inner := '0' <= c && c <= '9' || strings.ContainsRune(punctuation, c)
		if !letter && (i == 0 || !inner) {
			return false
		}
	}
	return s != ""
}

func validServiceName(s string) bool {
	return len(s) <= maxNameLength &&
		!slices.ContainsFunc(strings.Split(s, "/"), func(part string) bool { return !validName(part) })
}

// pattern is an FMRI operand: exact if something has that name, else a glob or an abbreviation.
type pattern struct {
	text  string
	exact name
	glob  string
}

// hideSlashes lets path.Match's wildcards cross a slash, as fnmatch's do.
func hideSlashes(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

func newPattern(operand string) pattern {
	p := pattern{text: operand}
	if n, ok := parseName(operand); ok {
		p.exact = n
	}
	if strings.ContainsAny(operand, "*?[") {
		if operand[0] != '*' && !strings.HasPrefix(operand, "svc:") {
			operand = "svc:/" + operand
		}
		p.glob = hideSlashes(strings.ReplaceAll(operand, "[!", "[^"))
	}
	return p
}

func newPatterns(operands []string) []pattern {
	patterns := make([]pattern, len(operands))
	for i, operand := range operands {
		patterns[i] = newPattern(operand)
	}
	return patterns
}

// resembles reports whether the pattern, as a glob or an abbreviation, matches n.
func (p pattern) resembles(n name) bool {
	if p.glob != "" {
		matched, _ := path.Match(p.glob, hideSlashes(n.String())) // A malformed glob matches nothing.
		return matched
	}
	if p.text == "" || strings.HasPrefix(p.text, "svc:/") {
		return false
	}
	before, ok := strings.CutSuffix(n.String(), p.text)
	return ok && (p.text[0] == '/' || strings.HasSuffix(before, "/") || strings.HasSuffix(before, ":"))
}

// among returns the indexes of the instances that the pattern selects. A
// service stands for all its instances.
func (p pattern) among(instances []name) []int {
	var found []int
	for i, n := range instances {
		if n == p.exact || n.parent() == p.exact {
			found = append(found, i)
		}
	}
	if found != nil {
		return found
	}
	for i, n := range instances {
		if p.resembles(n) || p.resembles(n.parent()) {
			found = append(found, i)
		}
	}
	return found
}

// preference says what an inexact pattern that matches a service selects.
type preference int

const (
	preferService preference = iota
	preferInstances
)

// entities returns the services and instances that the pattern selects.
func (p pattern) entities(r *repository, prefer preference) []name {
	if r.groupsOf(p.exact) != nil {
		return []name{p.exact}
	}
	var found []name
	for _, s := range r.Services {
		whole := p.resembles(name{Service: s.Name})
		if whole && (prefer == preferService || len(s.Instances) == 0) {
			found = append(found, name{Service: s.Name})
			continue
		}
		for _, inst := range s.Instances {
			if whole || p.resembles(inst.name()) {
				found = append(found, inst.name())
			}
		}
	}
	return found
}

func (p pattern) noMatch(what string) string {
	return "Pattern '" + p.text + "' doesn't match any " + what
}

// ambiguous words the complaint about several matches; kind is "Pattern" or "Partial FMRI".
func (p pattern) ambiguous(kind string, matches []name) string {
	lines := []string{kind + " '" + p.text + "' matches multiple instances:"}
	for _, n := range matches {
		lines = append(lines, "\t"+n.String())
	}
	return strings.Join(lines, "\n")
}
