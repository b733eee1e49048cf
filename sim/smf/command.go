package smf

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	exitFatal = 1
	exitUsage = 2
	// pollInterval is how often a blocked command looks for another's changes.
	pollInterval = 5 * time.Millisecond
)

// refusal is a message of SMF's that still lacks its command's prefix.
type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// command is one run of one of the four commands.
type command struct {
	*tool.Call
	host Host
	// omnios selects the ways of OmniOS's svcs.
	omnios bool
	seed   uint64
	// status is the exit code earned by failures that did not end the command.
	status int
}

// fatal is a failure that ends the command.
func (c *command) fatal(code int, message string) error {
	return tool.Exitf(code, "%s: %s", c.Name, message)
}

// warn reports a failure and lets the command go on.
func (c *command) warn(code int, message string) {
	c.Warnf("%s: %s", c.Name, message)
	c.status = max(c.status, code)
}

// usage is the failure for a bad command line; cause may be nil.
func (c *command) usage(cause error, synopsis string) error {
	if cause != nil {
		c.Warnf("%s: %v", c.Name, cause)
	}
	return tool.Exitf(exitUsage, "Usage: %s %s", c.Name, synopsis)
}

// refuseOptions fails loudly if one of the given real options is used.
func (c *command) refuseOptions(options tool.Options, letters string) error {
	for _, letter := range []byte(letters) {
		if options.Has(letter) {
			return tool.NotModelled("%s -%c", c.Name, letter)
		}
	}
	return nil
}

// zones returns the zones that -z or -Z select, or else the command's own.
func (c *command) zones(options tool.Options) ([]Zone, error) {
	here := cmp.Or(c.Zone, GlobalZone)
	for _, letter := range []byte("zZ") {
		if options.Has(letter) && here != GlobalZone {
			return nil, c.fatal(exitFatal, fmt.Sprintf("%s -%c may only be used from the global zone", c.Name, letter))
		}
	}
	zoneName := here
	if options.Has('z') {
		zoneName = options.Value('z')
	}
	zone, configured, err := c.host.Zone(zoneName)
	switch {
	case err != nil:
		return nil, err
	case !configured && (c.Name == "svccfg" || c.Name == "svcs" && c.omnios):
		return nil, c.fatal(exitFatal, "zone '"+zoneName+"': entity not found")
	case !configured:
		return nil, c.fatal(exitFatal, "invalid zone '"+zoneName+"'")
	case !options.Has('Z'):
		return []Zone{zone}, nil
	}
	active, err := c.host.ActiveZones()
	return append([]Zone{zone}, active...), err
}

// unavailable gives errUnavailable the command's own words, in which %v is libscf's.
func (c *command) unavailable(err error, format string) error {
	if errors.Is(err, errUnavailable) {
		return c.fatal(exitFatal, fmt.Sprintf(format, err))
	}
	return err
}

// watch calls done with each new state of the zone until it reports true. It
// returns errUnavailable if the boot that first belongs to ends.
func watch(first *system, done func(*system) bool) error {
	for s := first; !done(s); {
		time.Sleep(min(pollInterval, time.Duration(s.nextDue()-present())))
		var err error
		if s, err = view(first.Zone); err != nil {
			return err
		}
		if s.Timetable.Boot != first.Timetable.Boot {
			return errUnavailable
		}
	}
	return nil
}
