package ledger

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"testing"
)

func (s *sled) wasRemoved(name string) bool {
	s.Helper()
	removed, err := s.open().WasRemoved(s.Context(), name)
	s.must(err)
	return removed
}

func event(kind EventKind, zone, text string) func(*Tx) {
	return func(tx *Tx) { tx.Log(Event{Kind: kind, Who: "who " + text, Zone: zone, Text: text}) }
}

func TestRequestsAndOutcomesOutlastCommands(t *testing.T) {
	s := newSled(t)
	s.historyLimit = 3
	s.update(event(Request, "z", "launch"), event(Outcome, "z", "running"))
	s.update(log("1", "2", "3", "4"))
	equal(t, s.texts(), []string{"launch", "running", "2", "3", "4"})
}

func TestRepeatsDoNotPushOutOtherEvents(t *testing.T) {
	s := newSled(t)
	s.historyLimit = 2 * repeatLimit
	s.update(log("first"), log(slices.Repeat([]string{"again"}, 100)...))
	equal(t, s.texts(), append([]string{"first"}, slices.Repeat([]string{"again"}, repeatLimit)...))
}

func TestLastRequestAndRemovalOutlastTheHistory(t *testing.T) {
	s := newSled(t)
	s.historyLimit = 3
	s.update(put("z", Running), put("gone", Running), event(Request, "z", "launch"), event(Request, "z", "stop"))
	s.without("b", func() { s.update(forget("gone"), event(Request, "gone", "rm")) })
	for i := range 5 {
		s.update(event(Request, "", fmt.Sprint("gc ", i)))
	}
	equal(t, s.texts(), []string{"stop", "gc 2", "gc 3", "gc 4"})
	last, found, err := s.open().LastRequest(t.Context(), "z")
	s.must(err)
	equal(t, []any{last.Who, found}, []any{"who stop", true})
	s.without("a", func() {
		equal(t, []bool{s.wasRemoved("gone"), s.wasRemoved("z"), s.wasRemoved("never")}, []bool{true, false, false})
	})
	s.update(put("gone", Running))
	equal(t, s.wasRemoved("gone"), false)
}

func TestWhoNamesTheUser(t *testing.T) {
	self, err := user.LookupId(fmt.Sprint(os.Getuid()))
	if err != nil {
		t.Skip(err)
	}
	for _, c := range []struct{ sudo, login, want string }{{"ops", "root", "ops"}, {"", "ops", "ops"}, {"", "", self.Username}} {
		for name, value := range map[string]string{"SUDO_USER": c.sudo, "LOGNAME": c.login, "USER": "", "SMF_FMRI": ""} {
			t.Setenv(name, value)
		}
		equal(t, Who(), c.want)
	}
}
