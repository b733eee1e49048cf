package sim

import (
	"fmt"
	"path/filepath"

	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/zones"
)

type (
	// Service is an SMF instance, with its state and values.
	Service = smf.Instance
	// Presence is "online", "disabled" or "absent".
	Presence = smf.Presence
)

// Services lists the instances of the global zone, of a running zone, or of a halted one whose root is mounted.
func Services(dir, zone string) (services []Service, err error) {
	err = with(dir, func(b *sandbox) error {
		where, configured, err := b.zones.Zone(zone)
		if err != nil {
			return err
		} else if !configured {
			return fmt.Errorf("the sandbox has no zone %s", zone)
		}
		entries, err := zones.Open(b.dir).List()
		if err != nil {
			return err
		}
		if entry, ok := find(entries, func(e zones.Entry) bool { return e.Name == zone }); ok {
			where.Root = filepath.Join(entry.Path, "root")
		}
		services, err = smf.Instances(where)
		return err
	})
	return services, err
}

func setService(dir, fmri string, presence Presence) error {
	return with(dir, func(b *sandbox) error { return smf.SetService(b.zones.GlobalZone(), fmri, presence) })
}

// SetReplayService decides how sledctl's replay service stands in the global zone. It starts online.
func SetReplayService(dir string, presence Presence) error {
	return setService(dir, smf.Replay, presence)
}

// BreakScans makes svcs fail with "object has been deleted" the next count
// times that an operand names nothing exactly in a non-global zone.
func BreakScans(dir string, count int) error {
	return with(dir, func(b *sandbox) error { return smf.BreakScans(b.dir, count) })
}
