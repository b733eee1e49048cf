package sim

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zoneadm"
	"github.com/sledctl/sledctl/sim/zones"
)

// Baseline is what to do with the omicron1 brand's baseline.
type Baseline string

// The values for SetBaseline.
const (
	BaselinePresent Baseline = "present" // with the bytes it last had
	BaselineAbsent  Baseline = "absent"
	BaselineChanged Baseline = "changed" // present, with new bytes
)

// SetBaseline makes, removes or changes the omicron1 baseline.
func SetBaseline(dir string, baseline Baseline) error {
	return with(dir, func(b *sandbox) error { return b.setBaseline(baseline) })
}

func (b *sandbox) setBaseline(baseline Baseline) error {
	switch baseline {
	case BaselineAbsent:
		return os.RemoveAll(zoneadm.BaselineDir(b.dir))
	case BaselinePresent, BaselineChanged:
		return tool.Update(b.setupPath(), func(s *setup) error {
			if baseline == BaselineChanged {
				s.BaselineEdition++
			}
			return zoneadm.WriteBaseline(b.dir, s.BaselineEdition)
		})
	default:
		return fmt.Errorf("the baseline is present, absent or changed, not %q", baseline)
	}
}

func (b *sandbox) changeFacts(change func(*tool.Host)) error {
	return tool.Update(tool.HostPath(b.dir), func(facts *tool.Host) error {
		change(facts)
		*b = *newSandbox(b.dir, *facts)
		return nil
	})
}

func setFact(dir string, change func(*tool.Host)) error {
	return with(dir, func(b *sandbox) error { return b.changeFacts(change) })
}

// SetBuild changes what `uname -v` prints, and what an install writes to etc/release.
func SetBuild(dir, build string) error {
	return setFact(dir, func(facts *tool.Host) { facts.Build = build })
}

// SetClockSynchronised decides whether DIR/bin/timesync succeeds.
func SetClockSynchronised(dir string, synchronised bool) error {
	return setFact(dir, func(facts *tool.Host) { facts.ClockUnsynchronised = !synchronised })
}

// SetClockOffset shifts the dates that commands record from now on, such as ZFS's creation.
func SetClockOffset(dir string, offset time.Duration) error {
	return setFact(dir, func(facts *tool.Host) { facts.ClockOffset = offset })
}

// SetCommandLog switches DIR/commands.log on or off.
func SetCommandLog(dir string, on bool) error {
	return setFact(dir, func(facts *tool.Host) { facts.NoCommandLog = !on })
}

// SetGimlet switches the gimlet latency model on or off, so that a benchmark
// can set its host up quickly.
func SetGimlet(dir string, on bool) error {
	return setFact(dir, func(facts *tool.Host) { facts.Gimlet = on })
}

// SetSledAgent puts Oxide's sled agent online in the global zone, or removes it.
func SetSledAgent(dir string, online bool) error {
	if online {
		return setService(dir, smf.SledAgent, smf.Online)
	}
	return setService(dir, smf.SledAgent, smf.Absent)
}

// SetBrand installs or removes a brand.
func SetBrand(dir, brand string, present bool) error {
	return with(dir, func(b *sandbox) error { return zones.Open(b.dir).SetBrand(brand, present) })
}

// ForceZone puts a zone in a state behind its owner's back: Down, ShuttingDown,
// Mounted, Ready, Incomplete, or Installed for a zone that died. `zoneadm halt`
// gets it out of the first two, unless a fault makes that fail.
func ForceZone(dir, zone string, state ZoneState) error {
	return with(dir, func(b *sandbox) error { return b.zones.Force(zone, state) })
}

// IgnoreShutdown makes `zoneadm shutdown` of a zone wait for timeout (100 s on
// illumos) and then fail, and a bhyve zone's halt wait as long (1,800 s). With 0 the zone obeys again.
func IgnoreShutdown(dir, zone string, timeout time.Duration) error {
	return with(dir, func(b *sandbox) error {
		return zones.Open(b.dir).Change(zone, func(entry *zones.Entry) { entry.IgnoresShutdown = timeout })
	})
}

// Set changes a host fact by the key and value that `sledsim set` takes.
func Set(dir, key, value string) error {
	either := func(yes, no string, set func(string, bool) error) error {
		if value != yes && value != no {
			return fmt.Errorf("%s is %s or %s, not %q", key, yes, no, value)
		}
		return set(dir, value == yes)
	}
	switch kind, name, _ := strings.Cut(key, "/"); {
	case key == "baseline":
		return SetBaseline(dir, Baseline(value))
	case key == "build":
		return SetBuild(dir, value)
	case key == "clock":
		return either("synchronised", "unsynchronised", SetClockSynchronised)
	case key == "clock-offset":
		offset, err := time.ParseDuration(value)
		if err != nil {
			return err
		}
		return SetClockOffset(dir, offset)
	case key == "sled-agent":
		return either("online", "absent", SetSledAgent)
	case key == "replay-service":
		return SetReplayService(dir, Presence(value))
	case key == "svcs-scan-errors":
		count, err := strconv.Atoi(value)
		if err != nil {
			return err
		}
		return BreakScans(dir, count)
	case key == "command-log":
		return either("on", "off", SetCommandLog)
	case key == "latency":
		return either("gimlet", "none", SetGimlet)
	case key == "proxy" && value == "none":
		return SetProxy(dir, "")
	case key == "proxy":
		return SetProxy(dir, value)
	case key == "repositories":
		return SetRepositories(dir, Reach(value))
	case kind == "guest":
		return Guest(dir, name, GuestEvent(value))
	case kind == "brand":
		return either("present", "absent", func(dir string, present bool) error { return SetBrand(dir, name, present) })
	case kind == "route" && value == "absent":
		return SetRoute(dir, name, "")
	case kind == "route":
		return SetRoute(dir, name, value)
	case kind == "link" && value == "misc":
		return AddPort(dir, name)
	case kind == "link":
		return either("present", "absent", func(dir string, present bool) error { return SetLink(dir, name, present) })
	case kind == "pool":
		return SetHealth(dir, name, Health(strings.ToUpper(value)))
	case kind == "zone" && value == "died":
		return ForceZone(dir, name, Installed)
	case kind == "zone":
		return ForceZone(dir, name, ZoneState(value))
	case kind == "ignore-shutdown":
		timeout, err := time.ParseDuration(value)
		if err != nil {
			return err
		}
		return IgnoreShutdown(dir, name, timeout)
	default:
		return errors.New("unknown key " + strconv.Quote(key) + "; see: sledsim set --help")
	}
}
