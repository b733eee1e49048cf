package zonex

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// State is a zone's state, as zoneadm spells it.
type State string

// A zone's states. Unreadable is not zoneadm's: it marks a zone that exists but that zoneadm could not describe.
const (
	Configured   State = "configured"
	Incomplete   State = "incomplete"
	Installed    State = "installed"
	Ready        State = "ready"
	Running      State = "running"
	ShuttingDown State = "shutting_down"
	Down         State = "down"
	Mounted      State = "mounted"
	Unreadable   State = "unreadable"
)

// InKernel reports whether the kernel holds a zone in this state.
func (s State) InKernel() bool {
	return s == Ready || s == Running || s == ShuttingDown || s == Down || s == Mounted
}

func (s State) known() bool {
	return s == Configured || s == Incomplete || s == Installed || s.InKernel()
}

// NoID is the ID of a zone that is not in the kernel.
const NoID = -1

// Zone is one line of zoneadm's listing.
type Zone struct {
	ID    int // or NoID
	Name  string
	State State
	Path  string
	Brand string
}

// List returns every zone but the global one, by name. A zone that zoneadm leaves out with a complaint is there too,
// as Unreadable, so that it never looks absent.
func (z *Zones) List(ctx context.Context) (map[string]Zone, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: "zoneadm", Args: []string{"list", "-cp"}})
	if err != nil {
		return nil, err
	}
	zones, err := parseList(out)
	if err != nil {
		return nil, fmt.Errorf("zoneadm list: %w", err)
	}
	return zones, nil
}

// Get returns one zone, or ErrNoZone. Unlike List, it costs the same however many zones the host has.
func (z *Zones) Get(ctx context.Context, name string) (Zone, error) {
	out, err := z.runOn(ctx, name, run.Command{Tool: "zoneadm", Args: []string{"list", "-p"}})
	if err != nil {
		return Zone{}, err
	}
	line, whole := strings.CutSuffix(out.Stdout, "\n")
	zone, err := parseZone(line)
	if err != nil || !whole || zone.Name != name {
		return Zone{}, fmt.Errorf("zoneadm list: %.200q does not describe zone %s", out.Stdout+out.Stderr, name)
	}
	return zone, nil
}

func parseList(out run.Output) (map[string]Zone, error) {
	if !strings.HasPrefix(out.Stdout, "0:global:") || !strings.HasSuffix(out.Stdout, "\n") {
		return nil, errors.New("the listing is cut short")
	}
	zones := make(map[string]Zone, strings.Count(out.Stdout, "\n"))
	for line := range strings.Lines(out.Stderr) {
		subject, _, complains := strings.Cut(line, ": could not ")
		name, ok := strings.CutPrefix(subject, "zoneadm: ")
		if complains && ok && name != "" && !strings.Contains(name, " ") {
			zones[name] = unreadable(name)
		}
	}
	for line := range strings.Lines(out.Stdout) {
		// A copy, so that a Zone that is kept does not keep the whole listing alive.
		zone, err := parseZone(strings.Clone(strings.TrimSuffix(line, "\n")))
		if err != nil {
			return nil, err
		}
		zones[zone.Name] = zone
	}
	delete(zones, "global")
	return zones, nil
}

// parseZone reads id:name:state:zonepath:uuid:brand:ip-type, and ignores the fields that some distributions add.
func parseZone(line string) (Zone, error) {
	var fields [7]string
	rest := line
	for i := range fields {
		fields[i], rest = cutField(rest, false)
	}
	zone := Zone{ID: NoID, Name: fields[1], State: State(fields[2]), Path: fields[3], Brand: fields[5]}
	id, err := strconv.ParseUint(fields[0], 10, 31)
	if err == nil {
		zone.ID = int(id)
	}
	if err != nil && fields[0] != "-" || zone.Name == "" || zone.Path == "" {
		return Zone{}, fmt.Errorf("cannot read the line %.200q", line)
	}
	// A path that ends in a backslash shifts the later fields. One odd zone must not hide the others.
	if ipType := fields[6]; !zone.State.known() || ipType != "excl" && ipType != "shared" {
		return unreadable(zone.Name), nil
	}
	return zone, nil
}

func unreadable(name string) Zone { return Zone{ID: NoID, Name: name, State: Unreadable} }
