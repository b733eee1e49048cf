// Package packages simulates the package managers, and the repositories that they install from.
package packages

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
)

// Repository is where a package comes from.
type Repository string

// The repositories. Every Linux distribution has the same one.
const (
	IPS    Repository = "ips"
	Pkgsrc Repository = "pkgsrc"
	Linux  Repository = "linux"
)

// Package is what a repository offers.
type Package struct {
	Repository    Repository
	Name, Version string
	// Files holds contents by absolute path. One that starts with #! is executable,
	// and one that ends in .xml under svc/manifest is imported.
	Files map[string]string
	// Unit is the service that a Linux package brings.
	Unit string
	// User is an account, with a group of its name, that the package makes.
	User string
}

const manifest = `<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="%[1]s">
  <service name="%[1]s" type="service" version="1">
    <instance name="%[2]s" enabled="false">
      <dependency name="network" grouping="require_all" restart_on="none" type="service">
        <service_fmri value="svc:/milestone/network:default"/>
      </dependency>
      <exec_method type="method" name="start" exec="%[3]s" timeout_seconds="60"/>
      <exec_method type="method" name="stop" exec=":kill" timeout_seconds="60"/>
      <exec_method type="method" name="refresh" exec=":kill -HUP" timeout_seconds="60"/>
      <property_group name="%[4]s" type="application">
        <propval name="%[5]s" type="astring" value="%[6]s"/>
      </property_group>
    </instance>
  </service>
</service_bundle>
`

const script = "#!/bin/sh\n"

// daemon is a package with a program, a disabled service, and a "group/property" that holds a path.
func daemon(repository Repository, name, version, fmri, program, property, value string) Package {
	service, instance, _ := strings.Cut(fmri, ":")
	group, property, _ := strings.Cut(property, "/")
	files := map[string]string{
		program: script,
		"/lib/svc/manifest/" + service + "-" + instance + ".xml": fmt.Sprintf(manifest, service, instance, program, group, property, value),
	}
	if path.Ext(value) == ".conf" {
		files[value] = "# as packaged\n"
	}
	return Package{Repository: repository, Name: name, Version: version, Files: files}
}

func stock() []Package {
	var all []Package
	for _, major := range []string{"16", "17"} {
		bin, fmri := "/opt/ooce/pgsql-"+major+"/bin/", "ooce/database/postgresql"+major+":default"
		postgres := daemon(IPS, "ooce/database/postgresql-"+major, major+".4", fmri, bin+"pg_ctl", "application/datadir", "/var/opt/ooce/pgsql/pgsql-"+major)
		postgres.Files[bin+"pg_isready"] = script + `[ "$(svcs -H -o state svc:/` + fmri + `)" = online ] || exit 2` + "\n"
		postgres.Files[bin+"initdb"] = script + `for dir; do :; done; mkdir -p "$dir" && echo ` + major + ` >"$dir/PG_VERSION"` + "\n"
		postgres.User = "postgres"
		all = append(all, postgres)
	}
	all = append(all,
		daemon(IPS, "ooce/server/nginx", "1.28.0", "network/http:nginx", "/opt/ooce/sbin/nginx", "config/file", "/etc/opt/ooce/nginx/nginx.conf"),
		daemon(IPS, "service/network/chrony", "4.6.1", "network/chrony:default", "/usr/sbin/chronyd", "config/file", "/etc/inet/chrony.conf"),
		daemon(Pkgsrc, "nginx", "1.28.0", "pkgsrc/nginx:default", "/opt/local/sbin/nginx", "application/config_file", "/opt/local/etc/nginx/nginx.conf"),
		Package{Linux, "nginx", "1.22.1", map[string]string{"/usr/sbin/nginx": script, "/etc/nginx/nginx.conf": "# as packaged\n"}, "nginx", ""},
		Package{Linux, "postgresql", "15.8", nil, "postgresql", ""},
		Package{Linux, "openssh-server", "9.2", nil, "ssh", ""},
		Package{Linux, "curl", "7.88.1", nil, "", ""},
		Package{IPS, "web/curl", "8.14.1", nil, "", ""},
	)
	for _, name := range []string{"developer/versioning/git", "network/rsync", "terminal/tmux", "editor/vim", "ooce/text/jq"} {
		base, bin := path.Base(name), "/usr/bin/"
		if strings.HasPrefix(name, "ooce/") {
			bin = "/opt/ooce/bin/"
		}
		all = append(all,
			Package{IPS, name, "1.0", map[string]string{bin + base: script}, "", ""},
			Package{Pkgsrc, base, "1.0", map[string]string{"/opt/local/bin/" + base: script}, "", ""},
			Package{Linux, base, "1.0", map[string]string{"/usr/bin/" + base: script}, "", ""})
	}
	return all
}

func publishedPath(dir string) string { return tool.StatePath(dir, "packages.json") }

// Publish adds a package to a sandbox's repositories, ahead of any of its name.
func Publish(dir string, p Package) error {
	p.Repository, p.Version = cmp.Or(p.Repository, IPS), cmp.Or(p.Version, "1.0")
	return tool.Update(publishedPath(dir), func(all *[]Package) error {
		*all = slices.Insert(*all, 0, p)
		return nil
	})
}

// matching finds a package by its name, or in IPS by an FMRI or the end of its name.
func matching(all []Package, repository Repository, pattern string) (Package, bool) {
	pattern, _, _ = strings.Cut(pattern, "@")
	if rest, hasPublisher := strings.CutPrefix(pattern, "pkg://"); hasPublisher {
		_, pattern, _ = strings.Cut(rest, "/")
	}
	pattern = strings.TrimPrefix(strings.TrimPrefix(pattern, "pkg:"), "/")
	for _, p := range all {
		if p.Repository == repository && strings.HasSuffix("/"+p.Name, "/"+pattern) {
			return p, true
		}
	}
	return Package{}, false
}

// database lists a root's packages, a line each.
const database = "/var/pkg/installed"

// Installed lists the packages that were added to a root, without their files.
func Installed(root *rootfs.Root) []Package {
	var all []Package
	for line := range strings.Lines(root.Text(database)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			all = append(all, Package{Repository: Repository(fields[0]), Name: fields[1], Version: fields[2]})
		}
	}
	return all
}

// Image is a root that packages go into.
type Image struct {
	Root  *rootfs.Root
	Facts tool.Host
	// Sparse is set if /usr and /sbin are the host's.
	Sparse bool
	// Getenv reads the package manager's environment.
	Getenv func(string) string
}

// Reachable reports whether a command with this environment can reach the repositories through a proxy variable.
func (i Image) Reachable(inZone bool, variable string) bool {
	return !i.Facts.Offline && (!inZone || !i.Facts.ZonesOffline) && (i.Facts.Proxy == "" || i.Getenv(variable) == i.Facts.Proxy)
}

// plan sorts names into the packages that are to be installed and the names that nothing has.
func (i Image) plan(dir string, repository Repository, names []string) (wanted []Package, unknown []string, err error) {
	published, err := tool.Load[[]Package](publishedPath(dir))
	offered, installed := slices.Concat(published, stock()), Installed(i.Root)
	for _, name := range names {
		if p, found := matching(offered, repository, name); !found {
			unknown = append(unknown, name)
		} else if _, present := matching(slices.Concat(installed, wanted), repository, p.Name); !present {
			wanted = append(wanted, p)
		}
	}
	return wanted, unknown, err
}

// add unpacks packages, keeping a configuration file that is there, and returns their manifests.
func (i Image) add(call *tool.Call, wanted []Package) (manifests []string, err error) {
	for _, p := range wanted {
		for _, name := range slices.Sorted(maps.Keys(p.Files)) {
			mode := fs.FileMode(0o644)
			if strings.HasPrefix(p.Files[name], "#!") {
				mode = 0o755
			}
			switch {
			case i.Sparse && (strings.HasPrefix(name, "/usr/") || strings.HasPrefix(name, "/sbin/")):
				call.Warnf("WARNING: %s is in a part of the image that the host provides, and was skipped", name)
			case strings.Contains(name, "/etc/") && i.Root.Exists(name):
			default:
				err = errors.Join(err, i.Root.Put(name, strings.NewReader(p.Files[name]), mode))
			}
			if strings.Contains(name, "/svc/manifest/") && path.Ext(name) == ".xml" {
				manifests = append(manifests, name)
			}
		}
		if users := i.Root.Text("/etc/passwd"); p.User != "" && !strings.Contains(users, "\n"+p.User+":") {
			err = errors.Join(err, i.Root.PutText("/etc/passwd", users+p.User+":x:90:90::/:/bin/sh\n"),
				i.Root.PutText("/etc/group", i.Root.Text("/etc/group")+p.User+"::90:\n"))
		}
		if err != nil {
			return nil, err
		}
		err = i.Root.PutText(database, fmt.Sprintf("%s%s %s %s\n", i.Root.Text(database), p.Repository, p.Name, p.Version))
	}
	return manifests, err
}

// options splits a command line whose options may come anywhere. Each of valued takes the next word.
func options(args []string, valued ...string) (flags map[string]string, words []string) {
	flags = map[string]string{}
	for i := 0; i < len(args); i++ {
		name, value, _ := strings.Cut(args[i], "=")
		switch {
		case slices.Contains(valued, args[i]) && i+1 < len(args):
			flags[name] = args[i+1]
			i++
		case strings.HasPrefix(name, "--"):
			flags[name] = cmp.Or(value, "set")
		case strings.HasPrefix(name, "-"):
			for _, letter := range name[1:] {
				flags["-"+string(letter)] = cmp.Or(value, "set")
			}
		default:
			words = append(words, args[i])
		}
	}
	return flags, append(words, make([]string, max(0, 1-len(words)))...)
}

// Changing reports whether a package manager's command line may change anything.
func Changing(name string, args []string) bool {
	flags, words := options(args, "-R")
	return flags["-n"] == "" && !slices.Contains([]string{"pkg_info", "dpkg", "dpkg-query", "rpm"}, name) &&
		!slices.Contains([]string{"list", "info"}, words[0])
}
