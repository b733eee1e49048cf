package smf

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

func TestANewInstance(t *testing.T) {
	const other = "svc:/site/app:other"
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		equal(f, f.batch("select svc:/site/app\nadd other\nselect other\naddpg config application\nsetprop config/address = a\nrefresh"), result{})
		settle()
		f.expectState(other, "-")
		f.expect("svcprop -s running "+other, fails(1, "svcprop: No such snapshot."))
		f.expect("svcprop -p config/address "+other, prints("a\n"))
		f.expect("svcadm enable -s "+other, fails(3, "svcadm: "+other+` is misconfigured (lacks "restarter" property group).`))
		settle()
		equal(f, f.addresses(other), []string{"a"})
		f.expect("svcadm restart app", fails(1, "svcadm: Partial FMRI 'app' matches multiple instances:\n\t"+app+"\n\t"+other))
		f.expect("svcadm disable -s site/a*", result{})
		f.expectState("svc:/site/app", "disabled\ndisabled")
		f.expect("svcprop -p config/port app", prints(app+"/:properties/config/port count 1\n"+other+"/:properties/config/port count 1\n"))
		f.expect("svccfg delete "+other, result{})
		f.expectState("svc:/site/app", "disabled")
	})
}

func TestOnlyARefreshChangesTheSnapshot(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		f.expect("svccfg -s svc:/site/app setprop config/address = a", result{})
		f.expect("svcadm restart "+app, result{})
		time.Sleep(27 * time.Millisecond)
		f.expectState(app, "online*")
		f.expect("svcs -H -o state,nstate,fmri "+app, prints("online          offline       "+app+"\n"))
		settle()
		f.expect("svcadm refresh -s "+app, fails(1, "svcadm: Pattern '-s' doesn't match any instances"))
		f.expect("svcprop -s running -p config/address "+app, prints("unknown\n"))
		settle()
		f.expect("svcprop -s running -p config/address "+app, prints("a\n"))
		equal(f, f.run("svcadm restart -s "+app).Code, 2)
		f.expect("svcadm disable -s "+app, result{})
		f.expect("svcadm enable -s "+app, result{})
		equal(f, f.addresses(app), []string{"unknown", "unknown", "a"})
	})
}

func TestMaintenance(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(appManifest, manifest("app", afterImports, "/usr/bin/false"))
		f.write("var/svc/manifest/site/token.xml", manifest("token", "", "/opt/x %{config/none}"))
		f.bootAndSettle()
		f.expectState("site/*", "maintenance\nmaintenance")
		equal(f, len(f.addresses(app)), 3)
		f.expect("svcs -L "+app, prints("/var/svc/log/site-app:default.log\n"))
		if got := f.run("svcs -x"); got.Code != 0 || !strings.Contains(got.Stdout, "Reason: Start method failed repeatedly") {
			f.Errorf("%+v", got)
		}
		f.expect("svcadm enable -s "+app, fails(3, `svcadm: Instance "`+app+`" is in maintenance state.`))
		f.expect("svcadm disable -s token", result{})
		equal(f, f.batch("select svc:/site/app\nsetprop start/exec = :true\nselect default\nrefresh"), result{})
		f.expect("svcadm clear "+app, result{})
		f.expectState(app, "maintenance")
		settle()
		f.expectState(app, "online")
		f.expect("svcadm clear "+app, fails(1, `svcadm: Instance "`+app+`" is not in a maintenance or degraded state.`))
		f.expect("svcadm mark maintenance "+app, result{})
		settle()
		f.expectState(app, "maintenance")
	})
}

func needs(kind grouping, restartOn string, fmris ...string) string {
	return fmt.Sprintf("<dependency name='d' grouping='%s' restart_on='%s' type='service'><service_fmri value='%s'/></dependency>",
		kind, restartOn, strings.Join(fmris, "'/><service_fmri value='"))
}

func TestDependencies(t *testing.T) {
	const online, disabled, absent = "svc:/system/cron", "svc:/network/ssh:default", "svc:/none"
	for dependency, want := range map[string]string{
		needs(requireAll, "none", online, disabled):            "offline",
		needs(requireAll, "none", absent):                      "offline",
		needs(requireAll, "none", app):                         "offline",
		needs(requireAll, "none", "file://localhost/etc/none"): "offline",
		needs(requireAll, "none", "file:///"+appManifest):      "online",
		needs(requireAny, "none", absent, online):              "online",
		needs(optionalAll, "none", absent, disabled, online):   "online",
		needs(excludeAll, "none", disabled, absent):            "online",
		needs(excludeAll, "none", "svc:/network/loopback"):     "offline",
	} {
		scenario(t, func(f *fixture) {
			f.write(appManifest, manifest("app", dependency, ":true"))
			f.bootAndSettle()
			f.expectState(app, want)
		})
	}
}

func TestEnablingAndRestartingThroughADependency(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(appManifest, manifest("app", needs(requireAll, "restart", "svc:/network/ssh"), ":true"))
		f.bootAndSettle()
		f.expect("svcadm enable -s "+app, fails(4, `svcadm: Instance "`+app+`" has unsatisfied dependencies.`))
		if got := f.run("svcs -x " + app); !strings.Contains(got.Stdout, "Reason: Service svc:/network/ssh:default is disabled.\n   See: http://illumos.org/msg/SMF-8000-GE\n") {
			f.Errorf("%+v", got)
		}
		f.expect("svcadm enable -rs "+app, result{})
		f.expect("svcadm restart ssh", result{})
		settle()
		equal(f, len(f.addresses(app)), 2)
	})
}

func TestBlockedCommands(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.boot()
		time.Sleep(400 * time.Millisecond)
		done := make(chan result)
		go func() { done <- f.run("svcadm enable -s multi-user") }()
		time.Sleep(101 * time.Millisecond)
		f.bootAndSettle()
		equal(f, <-done, fails(1, "svcadm: Connection to repository server broken.  Exiting."))

		go func() { done <- f.run("svcprop -w -p config/port svc:/site/app") }()
		settle()
		f.expect("svccfg -s svc:/site/app setprop config/address = unknown", result{})
		equal(f, <-done, prints("1\n"))
	})
}

func TestSvcprop(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		f.expect("svcprop -p restarter/state "+app, prints("online\n"))
		f.expect("svcprop -t -p config/none -p config/port "+app,
			result{1, "config/port count 1\n", "svcprop: Couldn't find property `config/none' for instance `" + app + "'.\n"})
		f.expect("svcprop -C -p config "+app, fails(1, "svcprop: Couldn't find property group `config' for instance `"+app+"'."))
		f.expect("svcprop "+app+"/:properties/general/enabled", prints("true\n"))
		f.expect("svcprop -s running svc:/site/app", fails(1, "svcprop: Only instances have snapshots."))
		f.expect("svcprop -p 1a "+app, fails(2, "svcprop: Invalid component name `1a'."))
		f.expect("svcprop none", fails(1, "svcprop: Pattern 'none' doesn't match any entities"))
		equal(f, f.run("svcprop -c -C "+app).Code, 2)
	})
}

func TestAllZones(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.names = append(f.names, "down")
		f.bootAndSettle()
		const (
			warning = "svcs: Could not bind to repository server for zone down: repository server unavailable\n"
			rows    = "global           cron\nz                cron\nz                app\n"
		)
		list := func(operands string) result {
			got := f.call("", "svcs -Z -H -o zone,svc "+operands, "")
			got.Stdout = strings.NewReplacer("system/", "", "site/", "").Replace(got.Stdout)
			return got
		}
		equal(f, list("cron "+app), result{0, rows, warning})
		equal(f, list("cron none "+app), result{1, rows, warning})
		equal(f, f.call("", "svcs -Z -z z", "").Code, 2)
		equal(f, f.call("", "svcadm -Z disable -s cron", ""), result{})
		equal(f, f.call("", "svcs -ZHo state cron", "").Stdout, "disabled\ndisabled\n")
		if strings.Contains(f.run("svcs").Stdout, "cron") || !strings.Contains(f.run("svcs -a").Stdout, "cron") {
			f.Error("only -a should list a disabled instance")
		}
	})
}

func bootedZones(b *testing.B, count int) *fixture {
	f := newFixture(b)
	f.facts, f.names = tool.Host{}, nil
	for i := range count {
		zone := f.zone(fmt.Sprint("z", i))
		f.names = append(f.names, zone.Name)
		f.must(os.MkdirAll(zone.Root, 0o755))
		f.must(Boot(zone, f.facts, 0))
	}
	time.Sleep(time.Millisecond)
	equal(b, f.call("", "svcs -Z", "").Code, 0)
	return f
}

func BenchmarkList1000Zones(b *testing.B) {
	f := bootedZones(b, 1000)
	for b.Loop() {
		f.call("", "svcs -Z -H -o zone,state,nstate,fmri svc:/system/manifest-import:default svc:/system/cron:default", "")
	}
}

func BenchmarkSetprop(b *testing.B) {
	f := bootedZones(b, 1)
	for b.Loop() {
		f.call("z0", "svccfg -s system-log setprop config/log_from_remote = true", "")
	}
}
