package packages

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	exitPartial     = 3
	exitNothingToDo = 4
	brandPrefix     = "system/zones/brand/"
	release         = "-151054.0"
)

// Unreachable is what pkg says when it cannot reach a repository.
const Unreachable = "pkg: 0/1 catalogs successfully updated:\n\nUnable to contact valid package repository: https://pkg.omnios.org/r151054/core\n" +
	"Encountered the following error(s):\nFramework error: code: E_COULDNT_CONNECT (7) reason: Failed to connect to pkg.omnios.org port 443"

// RootOption is the image that a pkg command line names with -R, or "".
func RootOption(args []string) string {
	flags, _ := options(args, "-R")
	return flags["-R"]
}

// pkgLine is a parsed pkg command line.
type pkgLine struct {
	*tool.Call
	flags map[string]string
	verb  string
	names []string
}

func parsePkg(call *tool.Call) pkgLine {
	flags, words := options(call.Args, "-R")
	return pkgLine{call, flags, words[0], words[1:]}
}

// Pkg is the pkg command on a zone's root. It returns the manifests that it delivered.
func (i Image) Pkg(call *tool.Call) (manifests []string, err error) {
	line := parsePkg(call)
	switch line.verb {
	case "list":
		return nil, line.list(append(Installed(i.Root), Package{Repository: IPS, Name: "entire", Version: "11"}))
	case "refresh", "install":
		wanted, unknown, err := i.plan(call.Dir, IPS, line.names)
		if err = cmp.Or(err, line.check(i, len(wanted), unknown)); err != nil || line.flags["-n"] != "" {
			return nil, err
		}
		return i.add(call, wanted)
	}
	return nil, tool.NotModelled("pkg %s", line.verb)
}

// check ends an install that cannot go on, or has nothing to do.
func (l pkgLine) check(image Image, count int, unknown []string) error {
	switch {
	case (count+len(unknown) > 0 || l.verb == "refresh") && !image.Reachable(l.Zone != "", "https_proxy"):
		return tool.Exitf(1, Unreachable)
	case l.verb == "refresh":
		return nil
	case len(l.names) == 0:
		return tool.Exitf(2, "pkg install: at least one package name required")
	case len(unknown) > 0:
		return tool.Exitf(1, "\npkg install: The following pattern(s) did not match any allowable packages.  Try\n"+
			"using a different matching pattern, or refreshing publisher information:\n\n\t%s", strings.Join(unknown, "\n\t"))
	case count > 0:
		l.say("           Packages to install: %3d\n", count)
		return nil
	}
	if l.say("No updates necessary for this image.\n"); image.Getenv("PKG_SUCCESS_ON_NOP") == "1" {
		return tool.Exitf(0, "")
	}
	return tool.Exitf(exitNothingToDo, "")
}

func (l pkgLine) say(format string, args ...any) {
	if l.flags["-q"] == "" {
		l.Printf(format, args...)
	}
}

func (l pkgLine) list(installed []Package) error {
	if l.flags["-a"]+l.flags["-u"]+l.flags["-F"] != "" {
		return tool.NotModelled("pkg list -a, -u and -F")
	}
	var shown []Package
	var missing []string
	for _, name := range l.names {
		if p, found := matching(installed, IPS, name); found {
			shown = append(shown, p)
		} else {
			missing = append(missing, name)
		}
	}
	if len(l.names) == 0 {
		shown = installed
	}
	const columns = "%-49s %-26s %s\n"
	if len(shown) > 0 && l.flags["-H"] == "" {
		l.say(columns, "NAME (PUBLISHER)", "VERSION", "IFO")
	}
	for _, p := range shown {
		publisher, name := "omnios", p.Name
		if strings.HasPrefix(name, "ooce/") {
			publisher, name = "extra.omnios", name+" (extra.omnios)"
		}
		if p.Repository == IPS && l.flags["-v"] != "" {
			l.say("%-76s i--\n", fmt.Sprintf("pkg://%s/%s@%s%s:20250501T000000Z", publisher, p.Name, p.Version, release))
		} else if p.Repository == IPS {
			l.say(columns, name, p.Version+release, "i--")
		}
	}
	code, text := 1, "\npkg list: no packages matching the following patterns are installed:\n  "+strings.Join(missing, "\n  ")
	if len(missing) == 0 {
		return nil
	} else if len(shown) > 0 {
		code = exitPartial
	}
	if l.flags["-q"] != "" {
		text = ""
	}
	return tool.Exitf(code, "%s", text)
}

// HostPkg is the pkg command on the host, whose only packages are the brands.
func (i Image) HostPkg(call *tool.Call) error {
	line, store := parsePkg(call), zones.Open(call.Dir)
	var offered, installed []Package
	for _, brand := range []string{zones.Ipkg, zones.Lipkg, zones.Sparse, zones.Pkgsrc, zones.Illumos, zones.LX, zones.Bhyve, zones.KVM} {
		p := Package{Repository: IPS, Name: brandPrefix + brand, Version: "0.5.11"}
		if offered = append(offered, p); store.HasBrand(brand) {
			installed = append(installed, p)
		}
	}
	if line.verb == "list" {
		return line.list(installed)
	} else if line.verb != "install" {
		return tool.NotModelled("pkg %s on the host", line.verb)
	}
	var brands, unknown []string
	for _, name := range line.names {
		p, found := matching(offered, IPS, name)
		if brand := strings.TrimPrefix(p.Name, brandPrefix); !found {
			unknown = append(unknown, name)
		} else if !store.HasBrand(brand) {
			brands = append(brands, brand)
		}
	}
	err := line.check(i, len(brands), unknown)
	if err != nil || line.flags["-n"] != "" {
		return err
	}
	for _, brand := range brands {
		err = errors.Join(err, store.SetBrand(brand, true))
	}
	return err
}

func imageOf(p *shell.Process, sparse bool) Image {
	return Image{Root: p.Root, Facts: p.Facts, Sparse: sparse, Getenv: func(name string) string { return p.Env[name] }}
}

func importManifests(p *shell.Process, manifests []string, err error) error {
	for _, file := range manifests {
		err = errors.Join(err, p.Run("/usr/sbin/svccfg", "import", file))
	}
	return err
}

// IllumosPrograms are the package managers in a zone of a package brand.
func IllumosPrograms(brand string) map[string]shell.Program {
	programs := map[string]shell.Program{"pkg": func(p *shell.Process) error {
		if RootOption(p.Args) != "" {
			return tool.NotModelled("pkg -R in a zone")
		}
		manifests, err := imageOf(p, zones.IsSparse(brand)).Pkg(p.Call)
		return importManifests(p, manifests, err)
	}}
	if brand == zones.Pkgsrc {
		programs["/opt/local/bin/pkgin"], programs["/opt/local/sbin/pkg_info"] = pkgin, pkgInfo
	}
	return programs
}

func pkgin(p *shell.Process) error {
	flags, words := options(p.Args)
	image := imageOf(p, false)
	switch words[0] {
	case "list", "ls":
		format := "%-20s %s\n"
		if flags["-p"] != "" {
			format = "%s;%s\n"
		}
		for _, each := range Installed(p.Root) {
			if each.Repository == Pkgsrc {
				p.Printf(format, each.Name+"-"+each.Version, each.Name)
			}
		}
		return nil
	case "update", "up", "install", "in":
	default:
		return tool.NotModelled("pkgin %s", words[0])
	}
	wanted, unknown, err := image.plan(p.Dir, Pkgsrc, words[1:])
	switch {
	case err != nil:
		return err
	case (len(wanted) > 0 || len(words) == 1) && !image.Reachable(true, "https_proxy"):
		return tool.Exitf(1, "pkgin: Could not fetch pkg_summary: Connection timed out")
	case len(unknown) > 0:
		return tool.Exitf(1, "%s is not available in the repository", unknown[0])
	case len(wanted) == 0:
		p.Printf("nothing to do.\n")
	case flags["-y"] == "":
		return tool.NotModelled("pkgin install without -y")
	}
	manifests, err := image.add(p.Call, wanted)
	return importManifests(p, manifests, err)
}

func pkgInfo(p *shell.Process) error {
	flags, names := options(p.Args)
	if flags["-e"]+flags["-E"] == "" {
		return tool.NotModelled("pkg_info without -e")
	}
	return query(p, Pkgsrc, names, "", func(found Package) {
		if flags["-q"] == "" {
			p.Printf("%s-%s\n", found.Name, found.Version)
		}
	})
}

// query shows the named packages that are installed, and fails if one is not. complaint precedes such a name.
func query(p *shell.Process, repository Repository, names []string, complaint string, show func(Package)) (err error) {
	installed := Installed(p.Root)
	for _, name := range names {
		if found, present := matching(installed, repository, name); present {
			show(found)
		} else if err = tool.Exitf(1, ""); complaint != "" {
			p.Warnf("%s %s", complaint, name)
		}
	}
	return err
}
