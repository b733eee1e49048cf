package smfx_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
)

const web names.FMRI = "svc:/site/web:a"

var enabled = smfx.Properties{"general/enabled": value(names.Boolean, "true")}

func TestStatesTellsAbsenceFromFailure(t *testing.T) {
	const (
		line      = "z                online         -             svc:/site/web:a\n"
		unmatched = "svcs: Pattern 'svc:/site/db' doesn't match any instances\n"
		unbound   = "svcs: Could not bind to repository server for zone y: repository server unavailable\n"
		failure   = -1
	)
	for name, tc := range map[string]struct {
		zone  string
		reply zonehost.Reply
		zones int
	}{
		"one unmatched":          {"z", zonehost.Reply{Stdout: line, Stderr: unmatched, Exit: 1}, 1},
		"no repository":          {"y", zonehost.Reply{Stderr: unbound, Exit: 1}, 0},
		"no zone":                {"y", zonehost.Fails("svcs: invalid zone 'y'"), 0},
		"no zone, on OmniOS":     {"y", zonehost.Fails("svcs: zone 'y': entity not found"), 0},
		"halts meanwhile":        {"z", zonehost.Fails("svcs: Unexpected libscf error: connection to repository broken.  Exiting."), 0},
		"silent failure":         {"z", zonehost.Reply{Exit: 1}, failure},
		"unmatched and more":     {"z", zonehost.Fails(unmatched + "svcs: Out of memory"), failure},
		"cut":                    {"z", zonehost.Reply{Stdout: line[:len(line)-1]}, failure},
		"cut, one unmatched":     {"z", zonehost.Reply{Stdout: line[:len(line)-1], Stderr: unmatched, Exit: 1}, failure},
		"all, cut and mismatch":  {"", zonehost.Reply{Stdout: line[:len(line)-1], Exit: 1}, failure},
		"all, one skipped":       {"", zonehost.Reply{Stdout: line, Stderr: unbound}, 1},
		"all, silent mismatch":   {"", zonehost.Reply{Stdout: line, Exit: 1}, 1},
		"all, skip and mismatch": {"", zonehost.Reply{Stdout: line, Stderr: unbound, Exit: 1}, 1},
		"all, ended by one zone": {"", zonehost.Fails(unbound + "svcs: invalid zone 'x'"), failure},
		"all, usage":             {"", zonehost.Reply{Exit: 2}, failure},
	} {
		host := zonehost.NewCanned(t, tc.reply)
		states, err := smfx.New(host.Runner).States(host.Ctx, tc.zone, []names.FMRI{web})
		if (err != nil) != (tc.zones == failure) || len(states) != max(tc.zones, 0) {
			t.Errorf("%s: got %v, %v", name, states, err)
		}
	}
}

func TestStatesAsksOnce(t *testing.T) {
	host := zonehost.NewCanned(t)
	for _, fmris := range [][]names.FMRI{nil, {web, "svc:/site/db:default", "svc:/site/web:b"}} {
		_, err := smfx.New(host.Runner).States(host.Ctx, "", fmris)
		zonehost.Is(t, err, nil)
	}
	zonehost.Equal(t, host.Calls, []string{"svcs -Z -H -o zone,state,nstate,fmri svc:/site/db:default svc:/site/web:a svc:/site/web:b"})
}

func TestApplyCreatesWithTheServicesGroupTypes(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Reply{Stdout: "general  framework\ntuning   knobs\tNONPERSISTENT\n"})
	zonehost.Is(t, smfx.New(host.Runner).Apply(host.Ctx, "z", smfx.Edit{FMRI: web, Create: true, Set: smfx.Properties{
		"tuning/n": value(names.Count, "0x10"), "config/list": value(names.AString, `a"\`, ""), "config/none": value(names.Host),
	}}), nil)
	zonehost.Equal(t, host.Calls, []string{"svccfg -z z -f -\nselect svc:/site/web\nlistpg", `svccfg -z z -f -
select svc:/site/web
add a
select svc:/site/web:a
addpg config application
addpg general framework
addpg tuning knobs
setprop config/list = astring: ("a\"\\" "")
setprop config/none = host: ()
setprop tuning/n = count: "16"
setprop general/enabled = boolean: "false"
refresh`})
}

func TestApplyResumesOnlyPastWorkAlreadyDone(t *testing.T) {
	const selected = "svccfg -z z -f -\nselect svc:/site/web\nselect svc:/site/web:a\n"
	const rest = "setprop b/p = astring: \"v\"\nrefresh"
	own := smfx.Properties{"a/p": value(names.AString), "general/enabled": enabled["general/enabled"]}
	edit := smfx.Edit{FMRI: web, Own: own, Composed: own, Delete: []names.Property{"a/p"}, Set: smfx.Properties{"b/p": value(names.AString, "v")}}

	host := zonehost.NewCanned(t, zonehost.Fails("svccfg (<stdin>, line 4): Property group already exists."))
	zonehost.Is(t, smfx.New(host.Runner).Apply(host.Ctx, "z", edit), nil)
	zonehost.Equal(t, host.Calls, []string{selected + "delprop a/p\naddpg b application\n" + rest, selected + rest})

	for _, reply := range []zonehost.Reply{
		zonehost.Fails("svccfg (<stdin>, line 4): Permission denied."),
		zonehost.Fails(`svccfg (<stdin>, line 5): No such property group "b".`),
		zonehost.Fails("svccfg (<stdin>, line 99): Property group already exists."),
		{Stderr: "svccfg: Could not refresh svc:/site/web:a (permission denied).\n"},
	} {
		host := zonehost.NewCanned(t, reply)
		if err := smfx.New(host.Runner).Apply(host.Ctx, "z", edit); err == nil || len(host.Calls) != 1 {
			t.Errorf("%q gave %v after %d commands", reply.Stderr, err, len(host.Calls))
		}
	}
}

func TestApplyRemembersAnOldSvccfg(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Reply{Stderr: "Usage:\n", Exit: 2})
	smf := smfx.New(host.Runner)
	for range 2 {
		zonehost.Is(t, smf.Apply(host.Ctx, "z", smfx.Edit{FMRI: web, Own: enabled}), nil)
	}
	const batch = " -f -\nselect svc:/site/web\nselect svc:/site/web:a\nrefresh"
	zonehost.Equal(t, host.Calls, []string{"svccfg -z z" + batch, "zlogin z /usr/sbin/svccfg" + batch, "zlogin z /usr/sbin/svccfg" + batch})
	if err := smf.Apply(host.Ctx, "-l", smfx.Edit{FMRI: web}); err == nil {
		t.Error("zlogin was given a bad zone name")
	}
}

func TestDryRunOfApplyNeedsNoZone(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Fails("svccfg: zone 'z': entity not found"), zonehost.Fails("ran"))
	zonehost.Is(t, smfx.New(host.Runner).Apply(run.WithDryRun(host.Ctx), "z", smfx.Edit{FMRI: web, Create: true, Set: awkward()}), nil)
	zonehost.Equal(t, len(host.Calls), 2)
}

func TestBadValuesRunNothingAndAreNotQuoted(t *testing.T) {
	host := zonehost.NewCanned(t)
	ctx, smf := host.Ctx, smfx.New(host.Runner)
	set := func(name names.Property, v smfx.Value) error {
		return smf.Apply(ctx, "z", smfx.Edit{FMRI: web, Composed: enabled, Set: smfx.Properties{name: v}})
	}
	_, statesErr := smf.States(ctx, "", []names.FMRI{"svc:/*:default"})
	for i, tc := range []struct {
		err   error
		cause string
	}{
		{statesErr, "'*'"},
		{smf.Enable(ctx, "z", "web"), "not a whole FMRI"},
		{smf.Enable(ctx, "z", "svc:/site/web"), "not a whole FMRI"},
		{smf.Enable(ctx, "", web), "empty"},
		{smf.Disable(ctx, "-Z", web), "must start with"},
		{smf.Apply(ctx, "z", smfx.Edit{FMRI: web + "\nrefresh"}), `'\n'`},
		{smf.Apply(ctx, "z", smfx.Edit{FMRI: web, Delete: []names.Property{"config"}}), "GROUP/NAME"},
		{set("a/b\nrefresh", value(names.AString, "s3cret")), `'\n'`},
		{set("a/b", value("astring: x\n")), "not an SMF type"},
		{set("a/b", value(names.Count, "s3cret")), "not a valid count"},
		{set("a/b", value(names.Count, "-1")), "not a valid count"},
		{set("a/b", value(names.AString, "s3cret\x00")), "control character"},
		{set("a/b", value(names.AString, strings.Repeat("s3cret", 200))), "limit is 1000"},
	} {
		if tc.err == nil || !strings.Contains(tc.err.Error(), tc.cause) || strings.Contains(tc.err.Error(), "s3cret") {
			t.Errorf("case %d: got %v, want an error with %q", i, tc.err, tc.cause)
		}
	}
	zonehost.Equal(t, host.Calls, nil)
}

func TestPropertiesErrorsHoldNoValue(t *testing.T) {
	for _, reply := range []zonehost.Reply{
		{Stdout: "a/b astring s3cret"},
		{Stdout: "s3cret\n"},
		{Stdout: "a/b astring s3cret\n", Stderr: "svcprop: Out of memory.\n", Exit: 1},
	} {
		host := zonehost.NewCanned(t, reply)
		_, err := smfx.New(host.Runner).Properties(host.Ctx, "z", web, smfx.OwnView)
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v gave %v", reply, err)
		}
	}
}

func TestComplaintsAreTyped(t *testing.T) {
	for complaint, want := range map[string]error{
		"svcprop: No such snapshot.":                                    smfx.ErrNoSnapshot,
		"svccfg: Repository connection broken.  Exiting.":               smfx.ErrUnavailable,
		"svcadm: Connection to repository server broken.  Exiting.":     smfx.ErrUnavailable,
		"zlogin: cannot login to a zone which is 'configured'":          smfx.ErrUnavailable,
		"svcprop: Pattern 'svc:/site/web:a' doesn't match any entities": smfx.ErrNoInstance,
	} {
		host := zonehost.NewCanned(t, zonehost.Fails(complaint))
		_, err := smfx.New(host.Runner).Properties(host.Ctx, "z", web, smfx.RunningView)
		if _, wraps := errors.AsType[*run.Error](err); !wraps || !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", complaint, err, want)
		}
	}
}

// stateOf is what svcs prints of one instance in the zone z.
func stateOf(fmri names.FMRI, state, next string) zonehost.Reply {
	return zonehost.Reply{Stdout: "z " + state + " " + next + " " + string(fmri) + "\n"}
}

func TestDisableAsksAgainAfterAFailedStop(t *testing.T) {
	const disable, look = "svcadm -z z disable svc:/site/web:a", "svcs -z z -H -o zone,state,nstate,fmri svc:/site/web:a"
	var ok zonehost.Reply
	host := zonehost.NewCanned(t, ok, stateOf(web, "online", "disabled"), stateOf(web, "maintenance", "-"), ok, stateOf(web, "disabled", "-"))
	zonehost.Is(t, smfx.New(host.Runner).Disable(host.Ctx, "z", web), nil)
	zonehost.Equal(t, host.Calls, []string{disable, look, look, disable, look})

	host = zonehost.NewCanned(t, ok, stateOf(web, "online", "disabled"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx = run.WithReporter(ctx, func(run.Report) { cancel() })
	zonehost.Is(t, smfx.New(host.Runner).Disable(ctx, "z", web), context.Canceled)
}

const deleted = "svcs: failed to iterate over instances: object has been deleted"

func TestAScanThatMeetsADeletedObjectIsRepeated(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Fails(deleted), zonehost.Reply{Stdout: stateOf(web, "online", "-").Stdout + stateOf(absent, "online", "-").Stdout})
	states, err := smfx.New(host.Runner).AllStates(host.Ctx, "z", func(fmri names.FMRI) bool { return fmri == web })
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states["z"], map[names.FMRI]smfx.Status{web: {State: smfx.Online}})
	zonehost.Equal(t, host.Calls, slices.Repeat([]string{"svcs -z z -a -H -o zone,state,nstate,fmri"}, 2))
}

func TestAwaitImport(t *testing.T) {
	down := zonehost.Fails("svcs: Could not bind to repository server for zone z: repository server unavailable")
	state := func(state string) zonehost.Reply { return stateOf(smfx.ManifestImport, state, "-") }
	for name, tc := range map[string]struct {
		replies []zonehost.Reply
		want    string
	}{
		"blocks once it may": {[]zonehost.Reply{down, state("-"), state("offline"), {}}, ""},
		"maintenance":        {[]zonehost.Reply{state("offline"), {Exit: 3}, state("maintenance")}, "manifest-import:default is in maintenance"},
		"halted":             {[]zonehost.Reply{state("-"), down}, "does not answer"},
		"dependency": {[]zonehost.Reply{
			state("offline"), {Exit: 4}, {Stdout: state("offline").Stdout + stateOf(web, "maintenance", "-").Stdout},
			{Stdout: "d/entities fmri svc:/site/web:a\nd/grouping astring require_all\nd/type astring service\n"},
		}, "web:a is in maintenance"},
	} {
		host := zonehost.NewCanned(t, tc.replies...)
		err := smfx.New(host.Runner).AwaitImport(host.Ctx, "z")
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) || len(host.Calls) != len(tc.replies) {
			t.Errorf("%s: got %v after %q", name, err, host.Calls)
		}
	}
}
