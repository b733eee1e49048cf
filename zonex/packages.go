package zonex

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/brand"
)

// Exit statuses of pkg.
const (
	nothingToDo = 4
	imageBusy   = 7
)

// ErrUnreachable means that the zone could not reach a package repository.
var ErrUnreachable = errors.New("the package repository cannot be reached")

var repositoryComplaints = []run.Complaint{
	{Text: "Unable to contact ", Means: ErrUnreachable},
	{Text: "Framework error: ", Means: ErrUnreachable},
	{Text: "Framework stall", Means: ErrUnreachable},
	{Text: "Could not fetch ", Means: ErrUnreachable},
}

// packager is how one tool lists and installs packages.
type packager struct {
	list, install string
	// provides reports whether a line of the listing, split into fields, is the package that name asks for.
	provides func(fields []string, name string) bool
}

var packagers = map[brand.Packager]packager{
	brand.IPS:   {list: "pkg list -H", install: "pkg install", provides: ipsProvides},
	brand.Pkgin: {list: "/opt/local/bin/pkgin list", install: "/opt/local/bin/pkgin -y install", provides: pkginProvides},
}

func findPackager(name brand.Packager, packages []string) (packager, error) {
	tool, ok := packagers[name]
	if !ok {
		return packager{}, errors.New("the zone's brand has no package tool that sledctl knows")
	}
	for _, name := range packages {
		if err := checkOperand("package", name); err != nil {
			return packager{}, err
		}
	}
	return tool, nil
}

// MissingPackages returns those of packages that a running zone lacks.
func (z *Zones) MissingPackages(ctx context.Context, zone string, with brand.Packager, packages []string) ([]string, error) {
	if len(packages) == 0 {
		return nil, nil
	}
	tool, err := findPackager(with, packages)
	if err != nil {
		return nil, err
	}
	out, err := z.Exec(ctx, zone, tool.list, run.Query)
	if err != nil {
		return nil, err
	}
	missing := slices.Clone(packages)
	for line := range strings.Lines(out.Stdout) {
		if fields := strings.Fields(line); len(fields) > 0 {
			missing = slices.DeleteFunc(missing, func(name string) bool { return tool.provides(fields, name) })
		}
	}
	return missing, nil
}

// InstallPackages installs packages in a running zone, over the zone's network and through this process's proxy.
// It succeeds if they are there already. ErrBusy means that another pkg is at work in the zone.
func (z *Zones) InstallPackages(ctx context.Context, zone string, with brand.Packager, packages []string) error {
	if len(packages) == 0 {
		return nil
	}
	tool, err := findPackager(with, packages)
	if err != nil {
		return err
	}
	ctx, proxy := withProxy(ctx)
	line := tool.install + " " + quote(packages...)
	if len(proxy) > 0 {
		line = "export " + quote(proxy...) + "\n" + line
	}
	// As a script, since ps would show the proxy's password in a command line.
	_, err = z.runScript(ctx, zone, line, tool.install+" "+strings.Join(packages, " "), run.Install)
	if err = run.Classify(err, repositoryComplaints...); with == brand.IPS {
		switch run.ExitCode(err) {
		case nothingToDo:
			return nil
		case imageBusy:
			return fmt.Errorf("%w: %w", ErrBusy, err)
		}
		return err
	}
	if err != nil || run.IsDryRun(ctx) {
		return err
	}
	// pkgin does not document its exit status.
	missing, err := z.MissingPackages(ctx, zone, with, packages)
	if len(missing) > 0 {
		return fmt.Errorf("pkgin exited 0 in zone %s, but did not install %s", zone, strings.Join(missing, ", "))
	}
	return err
}

// ipsProvides reads NAME [(PUBLISHER)] VERSION FLAGS. A pattern with no slash or pkg: before it may be any last part of
// the name, and one with a version asks for a version that starts so.
func ipsProvides(fields []string, pattern string) bool {
	pattern, version, _ := strings.Cut(strings.TrimPrefix(pattern, "pkg:"), "@")
	if rest, ok := strings.CutPrefix(pattern, "//"); ok {
		_, rest, _ = strings.Cut(rest, "/")
		pattern = "/" + rest
	}
	if len(fields) < 3 || version != "" && version != "latest" && !versionStarts(fields[len(fields)-2], version) {
		return false
	}
	pattern, rooted := strings.CutPrefix(pattern, "/")
	for name, more := fields[0], true; more; _, name, more = strings.Cut(name, "/") {
		// pkg's wildcards also match a slash.
		matches, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(name, "/", " "))
		if matches || rooted {
			return matches
		}
	}
	return false
}

// versionStarts compares release and branch, the parts that a listing shows, each by its leading numbers.
func versionStarts(have, want string) bool {
	want, _, _ = strings.Cut(want, ":")
	haveRelease, haveBranch, _ := strings.Cut(have, "-")
	release, branch, _ := strings.Cut(want, "-")
	release, _, _ = strings.Cut(release, ",")
	return startsWithNumbers(haveRelease, release) && startsWithNumbers(haveBranch, branch)
}

func startsWithNumbers(have, want string) bool {
	want = strings.TrimRight(want, ".*")
	return want == "" || strings.HasPrefix(have+".", want+".")
}

// pkginProvides reads NAME-VERSION COMMENT, which is NAME-VERSION;COMMENT off a terminal. A name may have a version.
func pkginProvides(fields []string, name string) bool {
	installed, _, _ := strings.Cut(fields[0], ";")
	dash := strings.LastIndexByte(installed, '-')
	if dash < 0 {
		return false
	}
	version, versioned := strings.CutPrefix(name, installed[:dash+1])
	have, _, _ := strings.Cut(installed[dash+1:], "nb") // the package's own revision
	return name == installed[:dash] || name == installed || versioned && startsWithNumbers(have, version)
}
