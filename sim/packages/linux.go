package packages

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/tool"
)

// Distribution is a family of Linux systems.
type Distribution string

// The distributions that have a package manager here.
const (
	Debian Distribution = "debian"
	Alpine Distribution = "alpine"
	RedHat Distribution = "redhat"
)

// ReleaseFile is the file by which the lx brand knows a distribution, or "".
func (d Distribution) ReleaseFile() string {
	return map[Distribution]string{Debian: "/etc/debian_version", Alpine: "/etc/alpine-release", RedHat: "/etc/redhat-release"}[d]
}

// DistributionOf is "" for a root of any other.
func DistributionOf(root *rootfs.Root) Distribution {
	for _, d := range []Distribution{RedHat, Debian, Alpine} {
		if root.Exists(d.ReleaseFile()) {
			return d
		}
	}
	return ""
}

// Programs are the distribution's package managers.
func (d Distribution) Programs() map[string]shell.Program {
	switch d {
	case Debian:
		return map[string]shell.Program{"apt-get": apt, "apt": apt, "dpkg-query": dpkgQuery, "dpkg": dpkgQuery}
	case Alpine:
		return map[string]shell.Program{"apk": apk}
	case RedHat:
		return map[string]shell.Program{"dnf": dnf, "yum": dnf, "rpm": rpm}
	}
	return nil
}

// install adds packages, or with no names only reaches the repository. complaint precedes a name that nothing has.
func (d Distribution) install(p *shell.Process, names []string, failure int, complaint string) error {
	image, proxy := imageOf(p, false), "https_proxy"
	if d == Debian {
		proxy = "http_proxy"
	}
	wanted, unknown, err := image.plan(p.Dir, Linux, names)
	switch {
	case err != nil:
		return err
	case (len(wanted) > 0 || len(names) == 0) && !image.Reachable(true, proxy):
		return tool.Exitf(failure, "%s: Failed to fetch from the repository: Connection timed out", p.Name)
	case len(unknown) > 0:
		return tool.Exitf(failure, "%s %s", complaint, unknown[0])
	case d == Debian && len(wanted) > 0 && !p.Root.Exists(aptLists):
		return tool.Exitf(failure, "%s %s", complaint, wanted[0].Name)
	}
	if _, err := image.add(p.Call, wanted); err != nil {
		return err
	}
	for _, added := range wanted {
		p.Printf("Setting up %s (%s) ...\n", added.Name, added.Version)
		switch {
		case added.Unit == "":
		case d == Alpine:
			err = errors.Join(err, p.Root.PutText("/etc/init.d/"+added.Unit, script))
		default:
			err = errors.Join(err, p.Root.PutText("/lib/systemd/system/"+added.Unit+".service", "[Service]\n"))
			if d == Debian { // its maintainer scripts go on if the service does not start
				p.Exit(p.Run("/usr/bin/systemctl", "enable", "--now", added.Unit))
			}
		}
	}
	return err
}

// aptLists is what an image lacks until `apt-get update`.
const aptLists = "/var/lib/apt/lists/Packages"

func apt(p *shell.Process) error {
	const failure = 100
	switch _, words := options(p.Args, "-o"); words[0] {
	case "update":
		if imageOf(p, false).Reachable(true, "http_proxy") {
			return p.Root.PutText(aptLists, "")
		}
		return tool.Exitf(0, "W: Some index files failed to download. They have been ignored, or old ones used instead.")
	case "install":
		return Debian.install(p, words[1:], failure, "E: Unable to locate package")
	default:
		return tool.NotModelled("%s %s", p.Name, words[0])
	}
}

func dpkgQuery(p *shell.Process) error {
	flags, names := options(p.Args, "-f", "--showformat")
	format := cmp.Or(flags["-f"], flags["--showformat"], `${Package}\t${Version}\n`)
	if flags["-s"]+flags["--status"] != "" {
		format = `Package: ${Package}\nStatus: ${Status}\nVersion: ${Version}\n`
	} else if flags["-W"]+flags["--show"] == "" {
		return tool.NotModelled("%s without -W or -s", p.Name)
	}
	return query(p, Linux, orAll(p, names), "dpkg-query: no packages found matching", func(found Package) {
		p.Printf("%s", strings.NewReplacer(`\n`, "\n", `\t`, "\t", "${Package}", found.Name, "${binary:Package}", found.Name, "${Version}", found.Version,
			"${Status}", "install ok installed", "${db:Status-Status}", "installed", "${db:Status-Abbrev}", "ii ").Replace(format))
	})
}

// orAll is the names, or if there is none, those of every installed package.
func orAll(p *shell.Process, names []string) []string {
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) == 0 {
		for _, each := range Installed(p.Root) {
			names = append(names, each.Name)
		}
	}
	return names
}

func apk(p *shell.Process) error {
	switch _, words := options(p.Args); words[0] {
	case "update", "add":
		return Alpine.install(p, words[1:], 1, "ERROR: unable to select packages: no such package")
	case "info":
		return query(p, Linux, orAll(p, words[1:]), "", func(found Package) { p.Printf("%s\n", found.Name) })
	default:
		return tool.NotModelled("apk %s", words[0])
	}
}

func dnf(p *shell.Process) error {
	_, words := options(p.Args)
	if words[0] != "install" && words[0] != "makecache" {
		return tool.NotModelled("%s %s", p.Name, words[0])
	}
	return RedHat.install(p, words[1:], 1, "Error: Unable to find a match:")
}

func rpm(p *shell.Process) error {
	flags, names := options(p.Args)
	if flags["-q"] == "" {
		return tool.NotModelled("rpm without -q")
	}
	return query(p, Linux, orAll(p, names), "", func(found Package) { p.Printf("%s-%s-1.x86_64\n", found.Name, found.Version) })
}
