package smfx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// State is an instance's state, as svcs spells it.
type State string

// The states that callers tell apart. An instance is Unseen until svc.startd has noticed it.
const (
	Online      State = "online"
	Degraded    State = "degraded"
	Maintenance State = "maintenance"
	Disabled    State = "disabled"
	Unseen      State = "-"
)

// Status is where an instance stands.
type Status struct {
	State State
	// Moving means that it has a next state: an online instance that is moving may be stopping.
	Moving bool
}

// States returns, by zone, every instance of the services that fmris belong to, from one command. zone is a zone's
// name, Global, or "" for all of them.
//
// A service, instance or zone that is absent, or a zone whose repository does not answer yet, is only missing from
// the result. But one zone that halts at the wrong moment can end a listing of all zones: that is ErrUnavailable.
func (s *SMF) States(ctx context.Context, zone string, fmris []names.FMRI) (map[string]map[names.FMRI]Status, error) {
	services := make([]string, len(fmris))
	for i, fmri := range fmris {
		if err := checkFMRI(fmri); err != nil {
			return nil, err
		}
		services[i] = fmri.Service()
	}
	if len(services) == 0 {
		return parseStates("")
	}
	slices.Sort(services)
	c := run.Command{Tool: "svcs", Args: append([]string{"-H", "-o", "zone,state,nstate,fmri"}, slices.Compact(services)...)}

	var out run.Output
	var err error
	if zone == "" {
		c.Args = slices.Insert(c.Args, 0, "-Z")
		out, err = s.run(ctx, c)
	} else {
		out, err = s.runIn(ctx, zone, c)
	}
	switch {
	case zone != "" && errors.Is(err, ErrUnavailable):
		return parseStates("")
	case err != nil && (exitCode(err) != 1 || !onlyUnmatched(out.Stderr, zone == "")):
		return nil, err
	}
	return parseStates(out.Stdout)
}

// onlyUnmatched reports whether svcs exited 1 only because a pattern matched nothing. With -Z it does so in silence,
// unless some zone matches every pattern, and may also warn of zones that it skipped.
func onlyUnmatched(stderr string, allZones bool) bool {
	for line := range strings.Lines(stderr) {
		skipped := strings.Contains(line, "Could not bind to repository server for zone ") ||
			strings.Contains(line, "could not get name for zone ")
		if !strings.Contains(line, noMatch) && (!allZones || !skipped) {
			return false
		}
	}
	return allZones || stderr != ""
}

func parseStates(text string) (map[string]map[names.FMRI]Status, error) {
	zones := map[string]map[names.FMRI]Status{}
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") {
			return nil, errors.New("svcs: the listing is cut short")
		}
		fields := strings.Fields(line)
		if len(fields) != 4 {
			return nil, fmt.Errorf("svcs: cannot read the line %.200q", line)
		}
		zone, state, next, fmri := fields[0], fields[1], fields[2], names.FMRI(fields[3])
		if zones[zone] == nil {
			zones[zone] = map[names.FMRI]Status{}
		}
		zones[zone][fmri] = Status{State: State(state), Moving: next != "-"}
	}
	return zones, nil
}

// Explain returns SMF's prose on why an instance is in its state. The text is the zone's, so it is not safe for a
// terminal as it is.
func (s *SMF) Explain(ctx context.Context, zone string, fmri names.FMRI) (string, error) {
	out, err := s.runOn(ctx, zone, fmri, run.Command{Tool: "svcs", Args: []string{"-x"}})
	if err != nil {
		return "", err
	}
	return strings.TrimSpace(out.Stdout), nil
}

// LogFile returns the path of an instance's log, relative to its zone's root.
func LogFile(fmri names.FMRI) string {
	return "var/svc/log/" + strings.ReplaceAll(strings.TrimPrefix(string(fmri), "svc:/"), "/", "-") + ".log"
}
