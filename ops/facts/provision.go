package facts

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// setupFolder has, in a zone's root, an empty file for each setup line that has run. It is a lasting format.
const setupFolder = "/etc/sledctl/setup"

// Shortfall is how the contents of a running zone fall short of its spec.
type Shortfall struct {
	Packages []string
	Files    []spec.File
	// Retired are the files that have left the spec and are as it had them; Altered, the paths of those that are not.
	Retired []spec.RetiredFile
	Altered []string
	Setup   []SetupLine
}

// None reports whether nothing is to be installed, written, removed or run.
func (s Shortfall) None() bool { return len(s.Packages)+len(s.Files)+len(s.Retired)+len(s.Setup) == 0 }

// HasContents reports whether the record says anything of what the zone's root holds.
func (f *Zone) HasContents() bool {
	return len(f.Spec.Packages)+len(f.Spec.Files)+len(f.Spec.Setup)+len(f.Record.Retired.Files) > 0
}

// PathsInside are the files whose state shows what the zone lacks.
func (f *Zone) PathsInside() (paths []string) {
	for _, file := range f.Spec.Files {
		paths = append(paths, path.Clean(file.Path))
	}
	for _, file := range f.Record.Retired.Files {
		paths = append(paths, file.Path)
	}
	for _, line := range f.OwedLines() {
		paths = append(paths, line.Mark())
	}
	return paths
}

// Shortfall compares the states of those of PathsInside that exist with the record.
func (f *Zone) Shortfall(missingPackages []string, states map[string]zonex.FileState) Shortfall {
	s := Shortfall{Packages: missingPackages}
	for _, file := range f.Spec.Files {
		if written := ZoneFile(file); !states[written.Path].Matches(written) {
			s.Files = append(s.Files, file)
		}
	}
	for _, file := range f.Record.Retired.Files {
		if state, exists := states[file.Path]; state.SHA256 == file.SHA256 {
			s.Retired = append(s.Retired, file)
		} else if exists {
			s.Altered = append(s.Altered, file.Path)
		}
	}
	s.Setup = slices.DeleteFunc(f.OwedLines(), func(line SetupLine) bool { return states[line.Mark()].SHA256 != "" })
	return s
}

// ZoneFile is a spec's file as it is written.
func ZoneFile(file spec.File) zonex.File {
	const root = "0"
	return zonex.File{
		Path: path.Clean(file.Path), Content: file.Content, Mode: file.Mode, Secret: file.Secret,
		Owner: cmp.Or(file.Owner, root), Group: cmp.Or(file.Group, root),
	}
}

// SetupLine is one of the spec's setup lines.
type SetupLine struct {
	// Number counts from 1.
	Number int
	Text   string
	// ID follows from the text, wherever in the list that is, and from the record, so that a clone is set up afresh.
	ID string
}

// Mark is the file that shows that the line has run.
func (l SetupLine) Mark() string { return path.Join(setupFolder, l.ID) }

// SetupLines lists the spec's.
func (f *Zone) SetupLines() []SetupLine {
	lines, repeats := make([]SetupLine, len(f.Spec.Setup)), map[string]int{}
	for i, text := range f.Spec.Setup {
		lines[i] = SetupLine{i + 1, text, Hash(string(f.Record.ID), text, strconv.Itoa(repeats[text]))}
		repeats[text]++
	}
	return lines
}

// AdoptedLine stands, in the record, for a line that the present root is taken to have had when it was adopted.
func (f *Zone) AdoptedLine(line SetupLine) string {
	root := f.Storage.Dataset(RootPlace(f.Record.Intent))
	if root == nil {
		return ""
	}
	return Hash(strconv.FormatUint(root.GUID, 10), line.ID)
}

// OwedLines are the setup lines that are to run unless their marks are there.
func (f *Zone) OwedLines() []SetupLine {
	return slices.DeleteFunc(f.SetupLines(), func(line SetupLine) bool { return slices.Contains(f.Record.AdoptedSetup, f.AdoptedLine(line)) })
}

// Provisioned is what is recorded of a kept root once it lacks nothing.
func (f *Zone) Provisioned() ledger.Provisioned {
	var p ledger.Provisioned
	if len(f.Spec.Packages) > 0 {
		p.Packages = Hash(f.Spec.Packages...)
	}
	for _, file := range f.Spec.Files {
		written := ZoneFile(file)
		p.Files = Hash(p.Files, written.Path, written.SHA256(), fmt.Sprint(uint32(written.Mode)), written.Owner, written.Group)
	}
	for _, line := range f.SetupLines() {
		p.Setup = append(p.Setup, line.ID)
	}
	return p
}
