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
	Absent      State = ""
	Offline     State = "offline"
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

// up reports whether the instance satisfies those that depend on it.
func (s Status) up() bool { return s.State == Online || s.State == Degraded }

// rests reports whether the instance is in state, and staying there.
func (s Status) rests(state State) bool { return s == Status{State: state} }

// States returns, by zone, the states of fmris, from one command. zone is a zone's name, Global, or "" for all of
// them. Ask only for instances that exist there: one that is absent makes svcs scan the whole repository.
//
// An instance or zone that is absent, or a zone whose repository does not answer yet, is only missing from the result.
// But one zone that halts at the wrong moment can end a listing of all zones: that is ErrUnavailable.
func (s *SMF) States(ctx context.Context, zone string, fmris []names.FMRI) (map[string]map[names.FMRI]Status, error) {
	operands := make([]string, len(fmris))
	for i, fmri := range fmris {
		if err := checkFMRI(fmri); err != nil {
			return nil, err
		}
		operands[i] = string(fmri)
	}
	if len(operands) == 0 {
		return map[string]map[names.FMRI]Status{}, nil
	}
	slices.Sort(operands)
	return s.answering(ctx, zone, slices.Compact(operands), nil)
}

// AllStates is States for the instances that keep accepts, or all if it is nil. It names none to svcs, so it suits
// zones that have different services, and holds only what it keeps.
func (s *SMF) AllStates(ctx context.Context, zone string, keep func(names.FMRI) bool) (map[string]map[names.FMRI]Status, error) {
	return s.answering(ctx, zone, nil, keep)
}

// answering is svcs, where one zone that does not answer has no instances.
func (s *SMF) answering(ctx context.Context, zone string, operands []string, keep func(names.FMRI) bool) (map[string]map[names.FMRI]Status, error) {
	states, err := s.svcs(ctx, zone, operands, keep)
	if zone != "" && errors.Is(err, ErrUnavailable) {
		return map[string]map[names.FMRI]Status{}, nil
	}
	return states, err
}

// status returns the state of one instance, or ErrUnavailable.
func (s *SMF) status(ctx context.Context, zone string, fmri names.FMRI) (Status, error) {
	states, err := s.svcs(ctx, zone, []string{string(fmri)}, nil)
	return states[zone][fmri], err
}

// svcs lists the operands, or with none every instance.
func (s *SMF) svcs(ctx context.Context, zone string, operands []string, keep func(names.FMRI) bool) (map[string]map[names.FMRI]Status, error) {
	const tries = 4
	c := run.Command{Tool: "svcs", Args: append([]string{"-H", "-o", "zone,state,nstate,fmri"}, operands...)}
	if len(operands) == 0 {
		c.Args = slices.Insert(c.Args, 0, "-a")
	}
	within := zone
	if zone == "" {
		c.Args, within = slices.Insert(c.Args, 0, "-Z"), Global
	}
	for try := 1; ; try++ {
		zones := map[string]map[names.FMRI]Status{}
		// A thousand zones print megabytes, of which little is kept.
		c.Lines = func(line []byte) error { return addState(zones, string(line), keep) }
		out, err := s.runIn(ctx, within, c)
		if run.ExitCode(err) == 1 && strings.Contains(out.Stderr, vanished) && try < tries {
			continue
		}
		unmatched := run.ExitCode(err) == 1 && len(operands) > 0 && onlyUnmatched(out.Stderr, zone == "")
		if err != nil && !unmatched || errors.Is(err, run.ErrCutShort) {
			return nil, err
		}
		return zones, nil
	}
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

func addState(zones map[string]map[names.FMRI]Status, line string, keep func(names.FMRI) bool) error {
	fields := slices.AppendSeq(make([]string, 0, 4), strings.FieldsSeq(line))
	if len(fields) != 4 {
		return fmt.Errorf("cannot read the line %.200q", line)
	}
	zone, state, next, fmri := fields[0], fields[1], fields[2], names.FMRI(fields[3])
	if keep != nil && !keep(fmri) {
		return nil
	}
	if zones[zone] == nil {
		zones[zone] = map[names.FMRI]Status{}
	}
	zones[zone][fmri] = Status{State: State(state), Moving: next != "-"}
	return nil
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
