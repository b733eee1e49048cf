package smf

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type state string

const (
	stateUnseen        state = ""
	stateUninitialized state = "uninitialized"
	stateOffline       state = "offline"
	stateOnline        state = "online"
	stateDegraded      state = "degraded"
	stateMaintenance   state = "maintenance"
	stateDisabled      state = "disabled"
)

// reason says why an instance is in maintenance: restarter/auxiliary_state.
type reason string

const (
	reasonFaults        reason = "fault_threshold_reached"
	reasonMethod        reason = "method_failed"
	reasonAdministrator reason = "administrative_request"
)

const (
	restarterFMRI  = "svc:/system/svc/restarter:default"
	faultThreshold = 3
)

// status is what svc.startd knows of an instance. It dies at halt.
type status struct {
	// Next is empty unless a method is running.
	State, Next state
	Since       instant
	Enabled     bool
	Reason      reason
	// Failing says that the start method in progress will fail; Faults counts such failures in a row.
	Failing bool
	// Stuck says that it is the stop method that failed.
	Stuck  bool
	Faults int
	Logged bool
}

func (s status) running() bool { return s.State == stateOnline || s.State == stateDegraded }

// up reports whether the instance is running and not being stopped.
func (s status) up() bool { return s.running() && s.Next == "" }

func (i *instance) restarterGroup() *group {
	since, _ := normaliseTime(fmt.Sprintf("%d.%09d", i.Status.Since/1e9, i.Status.Since%1e9))
	g := &group{Name: "restarter", Type: groupFramework, Volatile: true, Props: []property{
		text("auxiliary_state", string(cmp.Or(i.Status.Reason, "none"))),
		text("next_state", string(cmp.Or(i.Status.Next, "none"))),
		text("state", string(i.Status.State)),
		{"state_timestamp", typeTime, []string{since}},
	}}
	if i.Status.Logged {
		g.set(text("logfile", logPath(i.name())))
	}
	return g
}

func (s *system) enter(inst *instance, to state) {
	inst.Status.State, inst.Status.Next, inst.Status.Since, inst.Status.Reason = to, "", s.now, ""
}

func (s *system) enterMaintenance(inst *instance, why reason) {
	s.enter(inst, stateMaintenance)
	inst.Status.Reason, inst.Status.Faults = why, 0
}

// notice reads general/enabled, and takes on an instance that has just got one.
func (s *system) notice(inst *instance) {
	if !inst.managed() {
		return
	}
	inst.Status.Enabled = inst.enabled()
	switch {
	case inst.Status.State == stateUnseen:
		s.enter(inst, stateUninitialized)
		s.afterStep(eventAdopt, inst)
	case inst.Status.State == stateMaintenance && !inst.Status.Enabled:
		s.enter(inst, stateDisabled)
	}
}

// handle acts on an event for one instance. One that no longer fits its state is dropped.
func (s *system) handle(kind eventKind, inst *instance) {
	st := &inst.Status
	switch {
	case kind == eventNotice:
		s.notice(inst)
	case st.State == stateUnseen:
	case kind == eventAdopt && st.State == stateUninitialized:
		if !inst.HasRunning {
			inst.takeSnapshot()
		}
		s.enter(inst, stateOffline)
	case kind == eventStarted && st.Next == stateOnline:
		s.finishStart(inst)
	case kind == eventStopped && st.Next != "":
		s.finishStop(inst)
	case kind == eventRefresh:
		s.refresh(inst)
	case kind == eventRestart && st.up():
		s.stop(inst, stateOffline, "service restarting")
	case kind == eventClear && st.State == stateMaintenance:
		s.log(inst, "Leaving maintenance because clear requested.")
		s.enter(inst, stateOffline)
	case kind == eventClear && st.State == stateDegraded && st.up():
		s.enter(inst, stateOnline)
	case kind == eventMarkMaintenance:
		s.stopDependents(inst, "restart|refresh")
		s.enterMaintenance(inst, reasonAdministrator)
	case kind == eventMarkDegraded && st.up():
		s.enter(inst, stateDegraded)
	}
}

// evaluate moves each idle instance towards what it should be.
func (s *system) evaluate() {
	for _, inst := range s.Repo.instances() {
		switch st := inst.Status; {
		case st.Enabled && st.State == stateDisabled:
			s.enter(inst, stateOffline)
		case !st.Enabled && st.up():
			s.stop(inst, stateDisabled, "service disabled")
		case !st.Enabled && st.State == stateOffline && st.Next == "":
			s.enter(inst, stateDisabled)
		}
	}
	for _, inst := range s.Repo.instances() {
		if inst.Status.State == stateOffline && inst.Status.Next == "" && len(s.unmet(inst)) == 0 {
			s.start(inst)
		}
	}
}

func (s *system) start(inst *instance) {
	exec, err := expandTokens(inst, inst.Running.find("start").first("exec"))
	for _, context := range []string{"start", "method_context"} {
		if p := inst.Running.find(context).prop("use_profile"); p != nil && p.Type != typeBoolean {
			err = errors.New(`"use_profile" is not a boolean`)
		}
	}
	if err != nil {
		s.log(inst, "Could not run the start method: "+err.Error()+".")
		s.enterMaintenance(inst, reasonMethod)
		return
	}
	inst.Status.Next, inst.Status.Failing, inst.Status.Stuck = stateOnline, willFail(exec), false
	s.logStart(inst, exec)
	if inst.name() == manifestImport {
		s.lateImport()
	} else {
		s.afterStep(eventStarted, inst)
	}
}

func willFail(exec string) bool {
	program, _, _ := strings.Cut(exec, " ")
	return oneOf("/usr/bin/false|/bin/false|false", program)
}

func (s *system) finishStart(inst *instance) {
	if !inst.Status.Failing {
		s.log(inst, `Method "start" exited with status 0.`)
		inst.Status.Faults, inst.Started = 0, inst.Running.copyOf(false)
		s.enter(inst, stateOnline)
		return
	}
	s.log(inst, `Method "start" exited with status 1.`)
	if inst.Status.Faults++; inst.Status.Faults < faultThreshold {
		s.enter(inst, stateOffline)
	} else {
		s.enterMaintenance(inst, reasonFaults)
	}
}

func (s *system) stop(inst *instance, to state, why string) {
	inst.Status.Next = to
	s.stopDependents(inst, "restart|refresh")
	s.log(inst, "Stopping because "+why+".")
	s.afterStep(eventStopped, inst)
}

// finishStop tries a failing stop method as often as a start method. The
// instance then stays in maintenance, disabled or not, until the next request.
func (s *system) finishStop(inst *instance) {
	exec := inst.Running.find("stop").first("exec")
	if !willFail(exec) {
		s.enter(inst, inst.Status.Next)
		return
	}
	s.log(inst, `Executing stop method ("`+exec+`").`)
	s.log(inst, `Method "stop" exited with status 1.`)
	if inst.Status.Faults++; inst.Status.Faults < faultThreshold {
		s.afterStep(eventStopped, inst)
		return
	}
	s.enterMaintenance(inst, reasonFaults)
	inst.Status.Stuck = true
}

// refresh retakes the running snapshot. It does not restart the instance.
func (s *system) refresh(inst *instance) {
	inst.takeSnapshot()
	if !inst.Status.up() {
		return
	}
	s.log(inst, "Rereading configuration.")
	if exec := inst.Running.find("refresh").first("exec"); exec != "" {
		s.log(inst, `Executing refresh method ("`+exec+`").`)
	}
	s.stopDependents(inst, "refresh")
}

// expandTokens replaces the % tokens of smf_method(7) in a start method.
func expandTokens(inst *instance, exec string) (string, error) {
	if exec == "" {
		return "", fmt.Errorf("%s has no start/exec", inst.name())
	}
	if !strings.Contains(exec, "%") {
		return strings.TrimSpace(exec), nil
	}
	simple := map[string]string{
		"%%": "%", "%r": "svc.startd", "%m": "start", "%s": inst.service.Name, "%i": inst.Name, "%f": inst.name().String(),
	}
	var failure error
	expanded := regexp.MustCompile(`%(\{[^}]*\}|.?)`).ReplaceAllStringFunc(exec, func(token string) string {
		value, ok := simple[token]
		if !ok && strings.HasPrefix(token, "%{") {
			value, ok = expandProperty(inst.Running, strings.Trim(token, "%{}"))
		}
		if !ok {
			failure = fmt.Errorf("the token %s has no expansion", token)
		}
		return value
	})
	return strings.TrimSpace(expanded), failure
}

func expandProperty(running groups, reference string) (string, bool) {
	separator := " "
	if bare := strings.TrimRight(reference, ",:"); bare != reference {
		reference, separator = bare, reference[len(bare):]
	}
	groupName, propName, qualified := strings.Cut(reference, "/")
	if !qualified {
		groupName, propName = "application", reference
	}
	p := running.find(groupName).prop(propName)
	if p == nil {
		return "", false
	}
	return joinForShell(p.Values, separator), true
}
