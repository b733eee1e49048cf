// Package smf simulates a zone's service management: the repository,
// svc.startd, the manifest import, and the commands svccfg, svcadm, svcs and
// svcprop. It runs no service and no background process: svc.startd is a queue
// of timed events, worked off by whichever command looks next. It knows nothing
// of zone states, and imports only package tool.
package smf

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// GlobalZone is the global zone's name.
const GlobalZone = "global"

// Instances that the simulator knows by name.
const (
	// SledAgent runs Oxide's sled agent in a sled's global zone.
	SledAgent = "svc:/oxide/sled-agent:default"
	// Replay runs sledctl at boot. A new global zone has it online.
	Replay = "svc:/site/sledctl/replay:default"
	// IPManagement is in every zone, with the group ipmgmtd on the instance.
	IPManagement = "svc:/network/ip-interface-management:default"
)

// Zone says where one zone's SMF lives.
type Zone struct {
	// Name is the zone's name, or GlobalZone.
	Name string
	// Root is the zone's root directory, ZONEPATH/root. It holds the manifests,
	// the profiles, the logs and etc/svc/repository.db. If it vanishes while
	// the zone runs, nothing is written there.
	Root string
	// StateDir is a folder for this package alone, made by Boot and removed by Halt.
	StateDir string
}

// Host finds zones. The commands need only a Zone's Name and StateDir: Boot
// records the rest.
type Host interface {
	// Zone returns a configured zone, running or not, or the global zone.
	Zone(name string) (zone Zone, configured bool, err error)
	// ActiveZones returns the non-global zones that are in the kernel.
	ActiveZones() ([]Zone, error)
}

// Boot starts a zone's SMF, dropping any earlier volatile state. Call it as
// `zoneadm boot` is about to return: the timetable counts from now. It reads
// Gimlet, Seed and ClockOffset from facts; boots, the number of times the zone
// has booted, varies the timetable with the seed.
//
// The global zone needs a Boot too, at creation and at each reboot, with any
// private folder as Root. It has finished booting when Boot returns.
func Boot(zone Zone, facts tool.Host, boots int) error {
	repo, err := loadRepository(zone.Root, repositoryFile)
	if err != nil {
		return err
	}
	unlock, err := tool.Lock(lockPath(zone))
	if err != nil {
		return err
	}
	defer unlock()
	s := &system{Zone: zone, Boots: boots, ClockOffset: facts.ClockOffset, Repo: repo}
	now := present()
	if zone.Name == GlobalZone {
		if err := os.MkdirAll(zone.Root, 0o755); err != nil {
			return err
		}
		if _, err := os.Stat(filepath.Join(zone.Root, repositoryFile)); errors.Is(err, fs.ErrNotExist) {
			s.Repo.addStock(stock{fmri: Replay})
			s.Repo.addStock(stock{fmri: "svc:/system/rcap:default", disabled: true})
		}
		s.powerOn(tool.Host{}, now.add(-time.Second))
	} else {
		s.powerOn(facts, now)
	}
	s.advance(now)
	return s.save()
}

// Halt works off the events that are due, leaves the persistent repository in
// the zone's root, and removes StateDir. Call it while the root is still
// mounted. It does nothing to a zone that is not booted.
func Halt(zone Zone) error {
	err := locked(zone, func(s *system) error {
		s.StoredSum = 0
		s.writeRoot()
		return os.Remove(statePath(zone))
	})
	if err != nil && !errors.Is(err, errUnavailable) {
		return err
	}
	_ = os.RemoveAll(zone.StateDir) // A command that is just making a lock there removes the folder itself.
	return nil
}

// CatchUp works off the events that are due, so that the logs in the zone's
// root are current. It does nothing to a zone that is not booted.
func CatchUp(zone Zone) error {
	if _, err := readSummary(zone); !errors.Is(err, errUnavailable) {
		return err
	}
	return nil
}

// Run runs call.Name, one of svccfg, svcadm, svcs and svcprop, in the zone
// call.Zone, and returns its exit code. It reads OldSvccfg, Plain and Seed from facts.
// `svcadm enable -s` and `svcprop -w` block, holding no lock.
func Run(call *tool.Call, host Host, facts tool.Host) int {
	c := &command{Call: call, host: host, omnios: facts.Plain, seed: facts.Seed}
	var err error
	switch call.Name {
	case "svccfg":
		err = c.svccfg(facts.OldSvccfg)
	case "svcadm":
		err = c.svcadm()
	case "svcs":
		err = c.svcs()
	case "svcprop":
		err = c.svcprop()
	default:
		err = tool.NotModelled("%s", call.Name)
	}
	return max(call.Exit(err), c.status)
}

// Changes reports whether a command line may change anything. stdin is what
// svccfg would read as a batch; a batch in a file counts as changing.
func Changes(name string, args []string, stdin string) bool {
	if name != "svccfg" {
		return name == "svcadm"
	}
	options, operands, err := tool.Getopt(args, svccfgOptions)
	switch {
	case err != nil:
		return false
	case ReadsStdin(name, args):
		return scriptChanges(stdin)
	}
	return options.Has('f') || scriptChanges(argvScript(operands))
}

// ReadsStdin reports whether a command line takes a batch on standard input.
func ReadsStdin(name string, args []string) bool {
	options, operands, err := tool.Getopt(args, svccfgOptions)
	return name == "svccfg" && err == nil && (options.Value('f') == "-" || !options.Has('f') && len(operands) == 0)
}

// Presence is how a service stands on a host.
type Presence string

// The values for SetService.
const (
	Online   Presence = "online"
	Disabled Presence = "disabled"
	Absent   Presence = "absent"
)

// SetService puts the instance fmri, such as SledAgent, in a booted zone, at
// once online or disabled; or removes its service. Each outlasts a reboot.
func SetService(zone Zone, fmri string, presence Presence) error {
	n, ok := parseName(fmri)
	if !ok || n.Instance == "" {
		return errors.New(fmri + " is not the FMRI of an instance")
	}
	if presence != Online && presence != Disabled && presence != Absent {
		return errors.New("a service is online, disabled or absent, not " + string(presence))
	}
	return update(zone, func(s *system) error {
		s.Repo.removeService(n.Service)
		if presence != Absent {
			inst := s.Repo.addStock(stock{fmri: fmri, disabled: presence == Disabled})
			inst.takeSnapshot()
			inst.Status = status{State: state(presence), Enabled: presence == Online, Since: s.now}
		}
		s.evaluate()
		return nil
	})
}

// Start is one run of a service's start method.
type Start struct {
	// FMRI is the instance, as svc:/S:I.
	FMRI string
	// Time is when the method ran, on the real clock.
	Time time.Time
	// Boot is the count given to Boot.
	Boot int
	// Exec is the method's command line, with its tokens expanded.
	Exec string
	// Failed is set if the method failed. It then runs three times in all.
	Failed bool
	// Values holds, by "group/property", the running snapshot's groups other
	// than methods, dependencies, templates and framework ones.
	Values map[string]Value
}

// Value is a property's type and values, as the repository normalises them.
type Value struct {
	Type   string
	Values []string
}

// Starts parses every start out of the logs under root/var/svc/log, oldest
// first. A stock service logs its starts only if it has a config group, as
// svc:/system/system-log:default has. Call CatchUp first if the zone runs.
func Starts(root string) ([]Start, error) {
	starts, err := readStarts(root)
	slices.SortStableFunc(starts, func(a, b Start) int { return a.Time.Compare(b.Time) })
	return starts, err
}
