package smf

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	svcadmSynopsis = "[-v] [-Z | -z zone] [cmd [args ... ]]"

	exitServiceError    = 3
	exitDependencyError = 4
)

// order is one svcadm subcommand with its options.
type order struct {
	*command
	verb     string
	verbose  bool
	options  tool.Options
	patterns []pattern
	// mark is the state that `mark` asks for.
	mark state
}

func (c *command) svcadm() error {
	options, operands, err := tool.Getopt(c.Args, "S:vZz:")
	if err != nil || len(operands) == 0 || options.Has('z') && options.Has('Z') {
		return c.usage(err, svcadmSynopsis)
	}
	if err := c.refuseOptions(options, "S"); err != nil {
		return err
	}
	zones, err := c.zones(options)
	if err != nil {
		return err
	}
	o := &order{command: c, verb: operands[0], verbose: options.Has('v')}
	if err := o.parse(operands[1:]); err != nil {
		return err
	}
	matchedSomewhere := false
	for _, zone := range zones {
		matched, err := o.runIn(zone, options.Has('Z'))
		if errors.Is(err, errUnavailable) && options.Has('Z') {
			continue
		} else if err != nil {
			return c.unavailable(err, "Couldn't bind to configuration repository: %v.")
		}
		matchedSomewhere = matchedSomewhere || matched
	}
	if !matchedSomewhere {
		c.status = max(c.status, exitFatal)
	}
	return nil
}

func (o *order) parse(args []string) (err error) {
	switch o.verb {
	case "enable":
		o.options, args, err = tool.Getopt(args, "rst")
	case "disable":
		o.options, args, err = tool.Getopt(args, "c:st")
	case "restart":
		o.options, args, err = tool.Getopt(args, "d")
	case "mark":
		if o.options, args, err = tool.Getopt(args, "It"); len(args) == 0 || !oneOf("maintenance|degraded", args[0]) {
			return o.usage(err, svcadmSynopsis)
		}
		o.mark, args = state(args[0]), args[1:]
	case "refresh", "clear":
	case "milestone":
		return tool.NotModelled("svcadm milestone")
	default:
		return o.usage(nil, svcadmSynopsis)
	}
	if err != nil || len(args) == 0 {
		return o.usage(err, svcadmSynopsis)
	}
	o.patterns = newPatterns(args)
	return o.refuseOptions(o.options, "d")
}

// runIn stores the requests and, with -s, waits. It reports whether every pattern matched.
func (o *order) runIn(zone Zone, quiet bool) (matched bool, err error) {
	var acted *system
	var targets []*instance
	err = update(zone, func(s *system) error {
		acted = s
		targets, matched = o.targets(s, quiet)
		for _, inst := range targets {
			o.act(s, inst)
		}
		return nil
	})
	if err != nil || !o.options.Has('s') {
		return matched, err
	}
	for _, inst := range targets {
		err := watch(acted, func(s *system) bool { return o.settled(s, inst.name()) })
		if errors.Is(err, errUnavailable) {
			return matched, o.fatal(exitFatal, "Connection to repository server broken.  Exiting.")
		} else if err != nil {
			return matched, err
		}
	}
	return matched, nil
}

func (o *order) targets(s *system, quiet bool) (targets []*instance, matched bool) {
	all, names := s.Repo.instances(), s.summary().names
	matched = true
	for _, p := range o.patterns {
		var found []name
		indexes := p.among(names)
		for _, i := range indexes {
			found = append(found, names[i])
		}
		complaint := ""
		if len(found) == 0 {
			complaint = p.noMatch("instances")
		} else if len(found) > 1 && p.glob == "" && found[0].parent() != p.exact {
			complaint, indexes = p.ambiguous("Partial FMRI", found), nil
		}
		if matched = matched && complaint == ""; complaint != "" && !quiet {
			o.warn(exitFatal, complaint)
		}
		for _, i := range indexes {
			if !slices.Contains(targets, all[i]) {
				targets = append(targets, all[i])
			}
		}
	}
	return targets, matched
}

func (o *order) act(s *system, inst *instance) {
	kind, action := eventRefresh, o.verb
	switch o.verb {
	case "enable", "disable":
		o.setEnabled(s, inst, map[*instance]bool{})
		return
	case "restart":
		kind = eventRestart
	case "clear":
		if inst.Status.State == stateUnseen {
			o.warn(exitFatal, misconfigured(inst.name()))
			return
		} else if inst.Status.State != stateMaintenance && inst.Status.State != stateDegraded {
			o.warn(exitFatal, fmt.Sprintf(`Instance "%s" is not in a maintenance or degraded state.`, inst.name()))
			return
		}
		kind, action = eventClear, "maint_off"
	case "mark":
		kind, action = eventMarkMaintenance, "maint_on"
		if o.mark == stateDegraded && inst.Status.State != stateOnline {
			o.warn(exitFatal, fmt.Sprintf(`Instance "%s" is not online.`, inst.name()))
			return
		} else if o.mark == stateDegraded {
			kind, action = eventMarkDegraded, "degraded"
		}
	}
	s.request(kind, inst)
	if o.verbose {
		o.Printf("Action %s set for %s.\n", action, inst.name())
	}
}

// setEnabled writes the wish, with -r for the dependencies too.
func (o *order) setEnabled(s *system, inst *instance, visited map[*instance]bool) {
	if visited[inst] {
		return
	}
	visited[inst] = true
	wish, manner := generalGroup(o.verb == "enable"), ""
	if o.options.Has('t') {
		if !inst.managed() {
			inst.Groups.overlay(generalGroup(false))
		}
		wish.Name, wish.Volatile, manner = "general_ovr", true, "temporarily "
	} else {
		inst.Groups.remove("general_ovr")
	}
	if o.options.Has('c') {
		wish.set(text("comment", o.options.Value('c')))
	}
	inst.Groups.overlay(wish)
	s.request(eventNotice, inst)
	if o.verbose {
		o.Printf("%s %s%sd.\n", inst.name(), manner, o.verb)
	}
	for _, d := range inst.dependencies() {
		if !o.options.Has('r') || d.grouping == excludeAll {
			continue
		}
		for _, fmri := range d.fmris {
			n, _ := parseName(fmri)
			if needed := s.Repo.instancesOf(n); len(needed) == 1 {
				o.setEnabled(s, needed[0], visited)
			}
		}
	}
}

func misconfigured(n name) string {
	return n.String() + ` is misconfigured (lacks "restarter" property group).`
}

// settled reports whether -s has no more to wait for, and complains if it has failed.
func (o *order) settled(s *system, n name) bool {
	inst, enabling := s.Repo.instance(n), o.verb == "enable"
	complain := func(code int, what string) { o.warn(code, fmt.Sprintf(`Instance "%s" %s.`, n, what)) }
	switch {
	case inst == nil:
		complain(exitFatal, "has been deleted")
	case inst.Status.State == stateUnseen:
		o.warn(exitServiceError, misconfigured(n))
	case enabling && inst.Status.running(), !enabling && inst.Status.State == stateDisabled:
	case enabling && inst.Status.State == stateMaintenance:
		complain(exitServiceError, "is in maintenance state")
	case enabling && !inst.enabled():
		complain(exitServiceError, "has been disabled by another entity")
	case !enabling && inst.enabled():
		complain(exitServiceError, "has been enabled by another entity")
	case enabling && inst.Status.State == stateOffline && s.survey().ofInstance(inst) == hopeless:
		complain(exitDependencyError, "has unsatisfied dependencies")
	default:
		return false
	}
	return true
}
