package sim

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/packages"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zoneadm"
	"github.com/sledctl/sledctl/sim/zones"
)

type (
	// Package is what a repository offers.
	Package = packages.Package
	// System is what a seed holds: "debian", "alpine", "redhat" or "illumos".
	System string
	// Reach says who can reach the package repositories.
	Reach string
	// GuestEvent is something that a virtual machine does.
	GuestEvent string
)

// BlankPassword is the hash of the empty password that a package brand's install or clone gives root.
const BlankPassword = zoneadm.BlankPassword

// The values for SetRepositories.
const (
	Reachable   Reach = "reachable"
	HostOnly    Reach = "host-only"
	Unreachable Reach = "unreachable"
)

// The values for Guest.
const (
	PowerOff     GuestEvent = "poweroff"
	Crash        GuestEvent = "crash"
	FailsToStart GuestEvent = "fails-to-start" // at each boot, until StartsAgain
	StartsAgain  GuestEvent = "starts"
)

// Guest makes a virtual machine end itself, or decides whether it falls over after each boot.
func Guest(dir, zone string, event GuestEvent) error {
	return with(dir, func(b *sandbox) error {
		switch event {
		case PowerOff:
			return b.zones.EndGuest(zone, "")
		case Crash:
			return b.zones.EndGuest(zone, "vm exit[0]\n\treason\t\tVMX\n\texit_reason\t2 (Triple fault)\n")
		case FailsToStart, StartsAgain:
			return zones.Open(b.dir).Change(zone, func(entry *zones.Entry) { entry.FailsToStart = event == FailsToStart })
		}
		return fmt.Errorf("a guest's event is poweroff, crash, fails-to-start or starts, not %q", event)
	})
}

// Publish adds a package to the repositories. By default it is an IPS package.
func Publish(dir string, p Package) error {
	return with(dir, func(b *sandbox) error { return packages.Publish(b.dir, p) })
}

// SetProxy makes the repositories reachable only with this URL in the proxy variables, or with "" directly.
func SetProxy(dir, url string) error {
	return setFact(dir, func(facts *tool.Host) { facts.Proxy = url })
}

// SetRepositories decides who can reach the package repositories.
func SetRepositories(dir string, reach Reach) error {
	if reach != Reachable && reach != HostOnly && reach != Unreachable {
		return fmt.Errorf("the repositories are reachable, host-only or unreachable, not %q", reach)
	}
	return setFact(dir, func(facts *tool.Host) { facts.Offline, facts.ZonesOffline = reach == Unreachable, reach == HostOnly })
}

// WriteSeed builds a gzipped tar of a small system for the lx or the illumos brand, with the image's files added.
// A file that starts with #! is executable.
func WriteSeed(path string, system System, image Image) error {
	files := map[string]string{
		"sbin/init": "", "etc/passwd": "root:x:0:0:root:/root:/bin/sh\nwww-data:x:33:33::/var/www:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
		"etc/group": "root:x:0:\nwww-data:x:33:\nnogroup:x:65534:\n", "etc/shadow": "root:*:19000:0:99999:7:::\n", "root/.profile": "",
	}
	if release := packages.Distribution(system).ReleaseFile(); release != "" {
		files[release[1:]], files["etc/os-release"] = "1\n", fmt.Sprintf("ID=%s\n", system)
	} else if system == zones.Illumos {
		files["etc/svc/.keep"], files["var/svc/log/.keep"] = "", ""
	} else {
		return fmt.Errorf("a seed holds debian, alpine, redhat or illumos, not %q", system)
	}
	maps.Copy(files, image.Files)
	for name, manifest := range image.Manifests {
		files["var/svc/manifest/site/"+name] = manifest
	}
	var seed bytes.Buffer
	zipper := gzip.NewWriter(&seed)
	archive := tar.NewWriter(zipper)
	var err error
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}
		if strings.HasPrefix(files[name], "#!") {
			header.Mode = 0o755
		}
		err = errors.Join(err, archive.WriteHeader(&header))
		_, writeErr := archive.Write([]byte(files[name]))
		err = errors.Join(err, writeErr)
	}
	for _, name := range slices.Sorted(maps.Keys(image.Symlinks)) {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: image.Symlinks[name]}))
	}
	if err := errors.Join(err, archive.Close(), zipper.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, seed.Bytes(), 0o644)
}
