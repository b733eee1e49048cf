package tool

import "time"

// Host holds the facts about a sandbox that all its commands share.
// Package sim writes it; commands only read it.
type Host struct {
	// Plain is an OmniOS box rather than a sled.
	Plain bool
	// RealZFS selects the machine's zfs over the simulated one.
	RealZFS bool
	// Gimlet selects the gimlet latency model. The dispatcher pads each
	// command's run time; only SMF's timetable is another package's job.
	Gimlet bool
	// Seed varies SMF's import stages and refresh lag; 0 makes them near zero.
	Seed uint64
	// OldSvccfg is a host whose svccfg has no -z.
	OldSvccfg bool
	// Build is what `uname -v` prints.
	Build string
	// ClockUnsynchronised makes timesync fail.
	ClockUnsynchronised bool
	// ClockOffset is added to the real time wherever a command records or prints a date.
	ClockOffset time.Duration
	// Proxy is the URL that a package manager needs in its proxy variable, or "".
	Proxy string
	// Offline puts the package repositories out of reach, and ZonesOffline only out of the zones'.
	Offline, ZonesOffline bool
	// Boots counts the host's reboots.
	Boots int
	// NoCommandLog switches off DIR/commands.log.
	NoCommandLog bool
}

// HostPath is the file that holds a sandbox's Host.
func HostPath(dir string) string { return StatePath(dir, "host.json") }

// LoadHost reads a sandbox's facts.
func LoadHost(dir string) (Host, error) { return Load[Host](HostPath(dir)) }

// Now is the time on the simulated host's clock.
func (h Host) Now() time.Time { return time.Now().Add(h.ClockOffset) }
