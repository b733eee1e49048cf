// Package zonex owns the commands for zones and their links: zoneadm, zonecfg, zlogin, dladm and a few more. It checks
// each value, builds a command, parses its output and turns its complaints into typed errors. It holds no policy: it
// never waits, retries, or decides whether a zone is sledctl's.
package zonex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// The failures that callers tell apart, with errors.Is. One that a command reported also wraps its *run.Error.
var (
	ErrNoZone = errors.New("no such zone")
	ErrNoLink = errors.New("no such link")
	ErrExists = errors.New("already exists")
	// ErrBusy may pass: a link is in use, or a teardown left the zone shutting_down or down.
	ErrBusy  = errors.New("busy")
	ErrState = errors.New("not possible in the zone's state")
	// ErrTemporary means that a persistent VNIC, or setting, was asked of a link that a reboot removes.
	ErrTemporary = errors.New("the link is temporary")
	ErrNoRoute   = errors.New("no route")
	// ErrKilled means that a command in a zone did not reach its end, although zlogin exited 0.
	ErrKilled = errors.New("killed before it had finished")
)

// alreadyInstalled is a complaint after which zonecfg may still exit 0.
const alreadyInstalled = " already installed; "

var zoneComplaints = []run.Complaint{
	{Text: alreadyInstalled, Means: ErrExists},
	{Text: "remain in zone after shutdown", Means: ErrBusy},
	{Text: "': unable to unconfigure network interfaces in zone", Means: ErrBusy},
	{Text: "': unable to unmount file systems in zone", Means: ErrBusy},
	{Text: "': unable to destroy zone", Means: ErrBusy},
	{Text: "': shutdown already in progress", Means: ErrBusy},
	{Text: " failed: Device busy", Means: ErrBusy}, // a mount at boot, while some svcs -Z looks into the zone
	{Text: " operation is invalid for ", Means: ErrState},
	{Text: ": Zone state is invalid", Means: ErrState},
	{Text: "': is already ", Means: ErrState},
	{Text: "': must be installed before ", Means: ErrState},
	{Text: "': must be mounted before ", Means: ErrState},
	{Text: "': not running", Means: ErrState},
	{Text: "': zone is incomplete; ", Means: ErrState},
	{Text: "cannot manage a zone which is in state", Means: ErrState},
}

var linkComplaints = []run.Complaint{
	{Text: "invalid link name '", Means: ErrNoLink}, // names are checked first, so this one is well formed but absent
	{Text: "is not valid: object not found", Means: ErrNoLink},
	{Text: "failed: object already exists", Means: ErrExists},
	{Text: ": link busy", Means: ErrBusy},
	{Text: "persistent object on top of temporary object", Means: ErrTemporary},
}

// Zones runs the host's zone and link commands. It is safe for concurrent use, but the caller must serialise the
// commands on one zone: zoneadm checks a zone's state before it takes the zone's lock.
type Zones struct {
	runner   *run.Runner
	hostRoot string

	mu      sync.Mutex
	configs map[string]parsedConfig
}

// New returns a Zones that starts its commands with runner, and finds the host's own files under hostRoot.
func New(runner *run.Runner, hostRoot string) *Zones {
	return &Zones{runner: runner, hostRoot: cmp.Or(hostRoot, "/"), configs: map[string]parsedConfig{}}
}

// runOn runs c with -z zone before its arguments.
func (z *Zones) runOn(ctx context.Context, zone string, c run.Command) (run.Output, error) {
	if err := checkZone(zone); err != nil {
		return run.Output{}, err
	}
	c.Args = append([]string{"-z", zone}, c.Args...)
	out, err := z.runner.Run(ctx, c)
	// Only the whole line counts: the same words also end complaints about other zones.
	absent := zone + ": No such zone configured\n"
	for line := range strings.Lines(out.Stderr) {
		if err != nil && strings.TrimPrefix(line, "zoneadm: ") == absent {
			return out, fmt.Errorf("%w: %w", ErrNoZone, err)
		}
	}
	return out, run.Classify(err, zoneComplaints...)
}

// checkZone applies the rules for a user's zone, but lets the prefix of sledctl's own scratch zones through.
func checkZone(name string) error {
	if rest, ok := strings.CutPrefix(name, names.ScratchPrefix); ok {
		name = strings.ToUpper(names.ScratchPrefix) + rest
	}
	return names.CheckZone(name)
}

// cutField returns the text before the first colon that has no backslash before it, and the text after that colon.
// A backslash is dropped before a colon and, if escapesItself, before another backslash.
func cutField(line string, escapesItself bool) (field, rest string) {
	field, rest, _ = strings.Cut(line, ":")
	if !strings.Contains(field, `\`) {
		return field, rest
	}
	var text strings.Builder
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == ':':
			return text.String(), line[i+1:]
		case strings.HasPrefix(line[i:], `\:`), escapesItself && strings.HasPrefix(line[i:], `\\`):
			i++
		}
		text.WriteByte(line[i])
	}
	return text.String(), ""
}
