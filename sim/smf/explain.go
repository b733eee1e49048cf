package smf

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// describe is svcs -x, -l and -L for one zone. It reports whether every pattern matched.
func (l *listing) describe(zone Zone) (bool, error) {
	s, err := view(zone)
	if err != nil {
		return false, err
	}
	all := s.Repo.instances()
	indexes, matched := l.match(s.summary().names)
	for _, i := range indexes {
		switch inst := all[i]; {
		case l.options.Has('l'):
			l.printDetails(s, inst)
		case l.options.Has('L') && inst.Status.Logged:
			l.Printf("%s\n", logPath(inst.name()))
		case l.options.Has('x') && (len(l.patterns) > 0 || s.isRootCause(inst)):
			l.explain(s, inst)
		}
	}
	return matched, nil
}

func (s *system) since(inst *instance) string {
	return inst.Status.Since.add(s.ClockOffset).time().UTC().Format(time.ANSIC)
}

func (l *listing) printDetails(s *system, inst *instance) {
	line := func(label, value string) { l.Printf("%-12s %s\n", label, value) }
	line("fmri", inst.name().String())
	if inst.service.Description != "" {
		line("name", inst.service.Description)
	}
	line("enabled", flag("", inst.enabled()).Values[0])
	if inst.Status.State != stateUnseen {
		line("state", string(inst.Status.State))
		line("next_state", string(cmp.Or(inst.Status.Next, "none")))
		line("state_time", s.since(inst))
	}
	if inst.Status.Logged {
		line("logfile", logPath(inst.name()))
	}
	line("restarter", restarterFMRI)
	for _, d := range inst.dependencies() {
		words := []string{string(d.grouping) + "/" + d.restartOn}
		for _, fmri := range d.fmris {
			words = append(words, fmri, "("+s.standing(fmri)+")")
		}
		line("dependency", strings.Join(words, " "))
	}
}

// standing is the state of something that is depended on, or "absent".
func (s *system) standing(fmri string) string {
	if file, ok := filePath(fmri); ok && s.hasFile(file) {
		return string(stateOnline)
	}
	n, _ := parseName(fmri)
	if instances := s.Repo.instancesOf(n); len(instances) > 0 {
		return string(cmp.Or(instances[0].Status.State, stateUninitialized))
	}
	return "absent"
}

func (l *listing) explain(s *system, inst *instance) {
	if l.explained {
		l.Printf("\n")
	}
	l.explained = true
	l.Printf("%s (%s)\n", inst.name(), cmp.Or(inst.service.Description, "?"))
	if l.options.Has('z') || l.options.Has('Z') {
		l.Printf("  Zone: %s\n", s.Zone.Name)
	}
	l.Printf(" State: %s since %s\n", cmp.Or(inst.Status.State, "-"), s.since(inst))
	for _, why := range s.reasons(inst) {
		l.Printf("Reason: %s\n   See: http://illumos.org/msg/SMF-8000-%s\n", why.text, why.code)
	}
	if inst.Status.Logged {
		l.Printf("   See: %s\n", logPath(inst.name()))
	}
	held := s.heldBy(inst)
	count := fmt.Sprintf("%d dependent services are", len(held))
	if len(held) == 1 {
		count = "1 dependent service is"
	}
	switch {
	case inst.Status.running():
		l.Printf("Impact: None.\n")
	case len(held) == 0:
		l.Printf("Impact: This service is not running.\n")
	case l.options.Has('v'):
		l.Printf("Impact: %s not running:\n", count)
		for _, other := range held {
			l.Printf("        %s\n", other.name())
		}
	default:
		l.Printf("Impact: %s not running.  (Use -v for list.)\n", count)
	}
}

// waiting reports whether only its dependencies keep the instance from starting.
func (s status) waiting() bool { return s.State == stateOffline && s.Next == "" }

// blockers follows unmet dependencies to the instances that wait for no other.
func (s *system) blockers(inst *instance, seen map[*instance]bool) (roots []*instance) {
	if !inst.Status.waiting() {
		return nil
	}
	for _, d := range s.unmet(inst) {
		for _, other := range s.Repo.instances() {
			if d.grouping == excludeAll || seen[other] || other.Status.up() || !d.names(other) {
				continue
			}
			seen[other] = true
			if deeper := s.blockers(other, seen); len(deeper) > 0 {
				roots = append(roots, deeper...)
			} else {
				roots = append(roots, other)
			}
		}
	}
	return roots
}

func (s *system) heldBy(root *instance) []*instance {
	return slices.DeleteFunc(s.Repo.instances(), func(other *instance) bool {
		return !slices.Contains(s.blockers(other, map[*instance]bool{}), root)
	})
}

// isRootCause picks what svcs -x explains without operands.
func (s *system) isRootCause(inst *instance) bool {
	troubled := inst.Status.State == stateMaintenance || inst.enabled() && inst.Status.State != stateOnline
	return troubled && len(s.blockers(inst, map[*instance]bool{})) == 0 || inst.Status.State == stateDisabled && len(s.heldBy(inst)) > 0
}

// blame words why a blocker holds another back. A long line is broken after the name.
func blame(blocker *instance) cause {
	why := "is not running."
	switch st := blocker.Status; {
	case st.State == stateDisabled:
		why = "is disabled."
	case st.Reason == reasonFaults:
		why = "is not running because a method failed repeatedly."
	case st.Reason == reasonMethod:
		why = "is not running because a method failed."
	case st.Reason == reasonAdministrator:
		why = "was taken down for maintenance by an administrator."
	case st.Next == stateOnline:
		why = "is starting."
	}
	text := "Service " + blocker.name().String()
	if len("Reason: "+text+" "+why) > 80 {
		text += "\n       "
	}
	return cause{text + " " + why, "GE"}
}

// cause is a reason that svcs -x gives, with the end of its message ID.
type cause struct{ text, code string }

func (s *system) reasons(inst *instance) []cause {
	switch st := inst.Status; {
	case st.State == stateOnline:
		return nil
	case st.State == stateDegraded:
		return []cause{{"Degraded by an administrator.", "DX"}}
	case st.State == stateDisabled:
		return []cause{{"Disabled by an administrator.", "05"}}
	case st.Reason == reasonFaults && st.Stuck:
		return []cause{{"Method failed repeatedly.", "8Q"}}
	case st.Reason == reasonFaults:
		return []cause{{"Start method failed repeatedly, last exited with status 1.", "KS"}}
	case st.Reason == reasonMethod:
		return []cause{{"Method failed.", "8Q"}}
	case st.Reason == reasonAdministrator:
		return []cause{{"Maintenance requested by an administrator.", "63"}}
	case st.Next == stateOnline:
		return []cause{{"Start method is running.", "C4"}}
	case st.State != stateOffline:
		return []cause{{"Restarter " + restarterFMRI + " has not initialized service state.", "4D"}}
	}
	var causes []cause
	for _, blocker := range s.blockers(inst, map[*instance]bool{}) {
		causes = append(causes, blame(blocker))
	}
	for _, d := range s.unmet(inst) {
		for _, fmri := range d.fmris {
			standing := s.standing(fmri)
			n, _ := parseName(fmri)
			if instances := s.Repo.instancesOf(n); len(instances) > 0 {
				fmri = instances[0].name().String()
			}
			switch {
			case standing == "absent" && d.grouping != excludeAll:
				causes = append(causes, cause{"Dependency " + fmri + " is absent.", "E2"})
			case standing == string(stateOnline) && d.grouping == excludeAll:
				causes = append(causes, cause{"Service " + fmri + " is running.", "FJ"})
			}
		}
	}
	return causes
}
