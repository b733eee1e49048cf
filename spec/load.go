package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one Load. Values and expanded bytes count an alias or a variable each time it is used.
const (
	// MaxInputBytes bounds all the specs of one command.
	MaxInputBytes    = 16 << 20
	maxValueBytes    = 2 << 20
	maxAnchored      = 100_000
	maxZones         = 10_000
	maxDepth         = 32
	maxZoneValues    = 50_000
	maxValues        = 2_000_000
	maxExpandedBytes = 64 << 20
	maxMemory        = 200 << 20
	maxProblems      = 200
	// mapBytes is about what a map takes in memory, however little it holds.
	mapBytes = 256
)

// Source says where specs come from.
type Source struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Vars are the values of ${var.X}. One that nothing uses is ignored.
	Vars map[string]string
}

// Load reads and checks specs, and returns every problem as *Error values joined. It replaces ${var.X} and makes
// images absolute; the variables that placement decides stay for Expand, and defaults for WithDefaults.
func Load(source Source) ([]Zone, error) {
	// The limits bound what is in use. Left alone, the collector would let the heap grow to twice that.
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(maxMemory))
	l := loader{Source: source, origins: map[string]origin{}}
	if len(source.Paths) == 0 {
		l.report(&Error{Cause: "no spec file was given"})
	}
	for _, path := range source.Paths {
		zones, problems := len(l.zones), len(l.problems)
		l.loadPath(path)
		if !l.stopped && len(l.zones) == zones && len(l.problems) == problems {
			l.file = displayName(path)
			l.report(&Error{Cause: "no zone is defined here: the input is empty"})
		}
	}
	l.checkCycle()
	if len(l.problems) > 0 {
		return nil, joinErrors(l.problems)
	}
	return l.zones, nil
}

// origin is where a zone's name and its after field stand.
type origin struct {
	file                string
	nameLine, afterLine int
}

type loader struct {
	Source
	zones    []Zone
	origins  map[string]origin
	problems []*Error
	// stopped means that a limit was passed, and nothing more is read.
	stopped bool

	// file is the one being read, and dir the folder that its images are relative to.
	file, dir string

	inputBytes, values, expandedBytes int
	// anchored counts the values under anchors, which the parser keeps until the file ends.
	anchors  map[*yaml.Node]bool
	anchored int
}

func (l *loader) report(problem *Error) {
	if l.stopped {
		return
	}
	if len(l.problems) == maxProblems {
		problem, l.stopped = &Error{Cause: fmt.Sprintf("stopped after %d problems", maxProblems)}, true
	}
	problem.File = l.file
	l.problems = append(l.problems, problem)
}

func (l *loader) stop(problem *Error) {
	l.report(problem)
	l.stopped = true
}

func (l *loader) reportIO(err error) {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	l.report(&Error{Cause: "cannot read it: " + err.Error()})
}

func displayName(path string) string {
	if path == "-" {
		return "<stdin>"
	}
	return path
}

func (l *loader) loadPath(path string) {
	l.file = displayName(path)
	if path == "-" {
		if l.Stdin != nil {
			l.loadText(l.Stdin, ".")
		}
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		l.loadFile(path)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		l.reportIO(err)
		return
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		return entry.IsDir() || entry.Name()[0] == '.' || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
	})
	if len(entries) == 0 {
		l.report(&Error{Cause: "the folder has no *.yaml, *.yml or *.json file"})
	}
	for _, entry := range entries {
		l.file = filepath.Join(path, entry.Name())
		if info, err := os.Stat(l.file); err == nil && !info.Mode().IsRegular() {
			l.report(&Error{Cause: "not a regular file"})
		} else {
			l.loadFile(l.file)
		}
	}
}

func (l *loader) loadFile(path string) {
	file, err := os.Open(path)
	if err != nil {
		l.reportIO(err)
		return
	}
	defer file.Close()
	l.loadText(file, filepath.Dir(path))
}

func (l *loader) loadText(input io.Reader, dir string) {
	if l.stopped {
		return
	}
	input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(input, int64(MaxInputBytes-l.inputBytes+1)))
	if err == nil {
		l.dir, err = filepath.Abs(dir)
	}
	if err != nil {
		l.reportIO(err)
		return
	}
	if l.inputBytes += len(text); l.inputBytes > MaxInputBytes {
		l.stop(&Error{Cause: fmt.Sprintf("the input is larger than %d MiB, which is the limit", MaxInputBytes>>20)})
		return
	}
	l.anchors, l.anchored = map[*yaml.Node]bool{}, 0
	if !bytes.HasSuffix(text, []byte("\n")) {
		// A block of text that ends the file would lack it.
		text = append(text, '\n')
	}
	for document, problem := range documents(l.file, text) {
		if problem != nil {
			l.report(problem)
			return
		}
		nodes := []*yaml.Node{document}
		if document.Kind == yaml.SequenceNode {
			nodes = document.Content
		}
		for _, node := range nodes {
			if l.loadZone(node); l.stopped {
				return
			}
		}
	}
}

func (l *loader) loadZone(node *yaml.Node) {
	if problem := l.measure(node, 0, l.values+maxZoneValues); problem != nil {
		problem.Line = node.Line
		l.stop(problem)
		return
	}
	if definesNoZone(resolve(node)) {
		return
	}
	if len(l.zones) == maxZones {
		l.stop(&Error{Line: node.Line, Cause: fmt.Sprintf("the input has more than %d zones, which is the limit", maxZones)})
		return
	}
	d := decoder{vars: l.Vars, dir: l.dir, room: maxExpandedBytes - l.expandedBytes}
	zone := d.zone(node)
	if l.expandedBytes = maxExpandedBytes - d.room; d.room < 0 {
		l.stop(tooLarge(node.Line))
		return
	}
	for _, problem := range d.problems {
		l.report(problem)
	}
	here := origin{l.file, d.line("name"), d.line("after")}
	if first, taken := l.origins[zone.Name]; !taken {
		l.origins[zone.Name] = here
	} else if !d.failed["name"] && !d.failed[""] {
		cause := fmt.Sprintf("%q is already defined at %s:%d", zone.Name, first.file, first.nameLine)
		l.report(&Error{Line: here.nameLine, Field: "name", Cause: cause})
	}
	l.zones = append(l.zones, zone)
}

// definesNoZone reports an empty document, or one that only holds anchors for later ones.
func definesNoZone(node *yaml.Node) bool {
	if node.Kind != yaml.MappingNode {
		return node.Tag == nullTag
	}
	for i := 0; i < len(node.Content); i += 2 {
		if !isExtension(node.Content[i].Value) {
			return false
		}
	}
	return len(node.Content) > 0
}

func tooLarge(line int) *Error {
	cause := "with its aliases and variables replaced, the input is larger than %d MiB or %d values, which is the limit"
	return &Error{Line: line, Cause: fmt.Sprintf(cause, maxExpandedBytes>>20, maxValues)}
}

// measure charges a node to the limits before anything is built from it. It follows aliases, and so also ends those
// that multiply or hold themselves.
func (l *loader) measure(node *yaml.Node, depth, zoneLimit int) *Error {
	node = resolve(node)
	l.values++
	if l.expandedBytes += len(node.Value); node.Kind == yaml.MappingNode {
		l.expandedBytes += mapBytes
	}
	switch {
	case depth > maxDepth:
		return tooDeep(0)
	case l.values > zoneLimit:
		return tooManyValues(0)
	case len(node.Value) > maxValueBytes:
		return &Error{Cause: fmt.Sprintf("a value is larger than %d MiB, which is the limit", maxValueBytes>>20)}
	case l.values > maxValues, l.expandedBytes > maxExpandedBytes:
		return tooLarge(0)
	}
	before := l.values - 1
	for _, child := range node.Content {
		if problem := l.measure(child, depth+1, zoneLimit); problem != nil {
			return problem
		}
	}
	if node.Anchor != "" && !l.anchors[node] {
		if l.anchors[node], l.anchored = true, l.anchored+l.values-before; l.anchored > maxAnchored {
			return &Error{Cause: fmt.Sprintf("the file's anchors hold more than %d values, which is the limit", maxAnchored)}
		}
	}
	return nil
}

func (l *loader) checkCycle() {
	after := map[string][]string{}
	for _, zone := range l.zones {
		if zone.Name != "" {
			after[zone.Name] = zone.After
		}
	}
	if cycle := Cycle(after); cycle != nil {
		first := l.origins[cycle[0]]
		l.file = first.file
		l.report(&Error{Line: first.afterLine, Field: "after", Cause: fmt.Sprintf("a dependency cycle: %.500q", strings.Join(cycle, " -> "))})
	}
}
