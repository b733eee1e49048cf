package smf

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

func TestGimletTimetable(t *testing.T) {
	for seed := range uint64(10) {
		scenario(t, func(f *fixture) {
			f.facts.Seed = seed
			f.boot()
			equal(f, f.call("", "svcs -z z", ""), fails(1, "svcs: Could not bind to repository server for zone z: repository server unavailable"))
			time.Sleep(200 * time.Millisecond)
			f.expectState("manifest-import", "-")
			f.expect("svcs -H "+app, fails(1, "svcs: Pattern '"+app+"' doesn't match any instances"))
			time.Sleep(1099 * time.Millisecond)
			f.expectState("manifest-import", "offline*")
			f.expectState(app, "offline")
			time.Sleep(time.Millisecond)
			f.expectState("manifest-import", "online")
			time.Sleep(25 * time.Millisecond)
			f.expectState(app, "online")
		})
	}
}

func TestProfileReachesAServiceThatWaitsForTheImport(t *testing.T) {
	for seed := range uint64(40) {
		scenario(t, func(f *fixture) {
			f.facts = tool.Host{Gimlet: seed%4 == 3, Seed: seed}
			f.write(siteProfile, profile("default", "a"))
			f.bootAndSettle()
			equal(f, f.addresses(app), []string{"a"})
		})
	}
}

func TestProfileIsTooLateForAServiceThatDoesNotWait(t *testing.T) {
	for _, enabled := range []string{"true", "false"} {
		scenario(t, func(f *fixture) {
			f.facts = tool.Host{}
			f.write(appManifest, strings.Replace(manifest("app", "", "/opt/app"), "true", enabled, 1))
			f.write(siteProfile, profile("default", "a"))
			f.bootAndSettle()
			equal(f, f.addresses(app), []string{"unknown"})
			f.expect("svcprop -s running -p config/address "+app, prints("a\n"))
		})
	}
}

func TestProfileWrittenAfterTheImportIsNotApplied(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		f.write(siteProfile, profile("default", "a"))
		equal(f, f.addresses(app), []string{"unknown"})
	})
}

func TestProfileIsAppliedOnceAtBootAndAlwaysByHand(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write("etc/svc/profile/site/one.xml", profile("default", "a"))
		f.bootAndSettle()
		equal(f, f.addresses(app), []string{"a"})
		path := f.write("etc/svc/profile/site/one.xml", profile("default", "edited"))
		f.bootAndSettle()
		equal(f, f.addresses(app), []string{"a", "a"})
		equal(f, f.call("", "svccfg -z z apply "+path, ""), result{})
		f.expect("svcprop -p config/address "+app, prints("a\n"))
		settle()
		f.expect("svcprop -p config/address "+app, prints("edited\n"))

		equal(f, f.batch("select site/app\nadd bare"), result{})
		for _, instance := range []string{"bare", "absent"} {
			f.write("tmp/p.xml", profile(instance, "b"))
			f.expect("svccfg apply /tmp/p.xml", result{})
		}
		f.expect("svcprop -C site/app:bare", result{})
		f.expect("svcs -H site/app:absent", fails(1, "svcs: Pattern 'site/app:absent' doesn't match any instances"))
	})
}

func TestRetryingAWriteBreaksTheImport(t *testing.T) {
	for script, want := range map[string]string{
		"select svc:/site/app\nadd default":              `svc:/site/app changed unexpectedly (instance "default" added).`,
		"select svc:/site/app\naddpg config application": "svc:/site/app changed unexpectedly (property group added).",
		"select " + app + "\naddpg general framework":    app + " changed unexpectedly (property group added).",
		"select app\nadd other":                          "", // The abbreviation hits svc:/TEMP/site/app.
	} {
		scenario(t, func(f *fixture) {
			f.boot()
			for f.batch(script).Code != 0 {
				time.Sleep(10 * time.Millisecond)
			}
			settle()
			f.expectState("manifest-import", "online")
			log := f.importLog()
			if !strings.Contains(log, want) || strings.Contains(log, "failed") != (want != "") {
				f.Errorf("after %q the log is:\n%s", script, log)
			}
			f.expect("svcs -H svc:/TEMP/* app:other", fails(1,
				"svcs: Pattern 'svc:/TEMP/*' doesn't match any instances\nsvcs: Pattern 'app:other' doesn't match any instances"))
		})
	}
}

func TestAServiceThatIsMadeBeforeItsImport(t *testing.T) {
	const made = "add site/late\nselect site/late\naddpg manifestfiles framework\n"
	const support = "setprop manifestfiles/support = boolean: false\n"
	const enabled = "add default\nselect default\naddpg general framework\nsetprop general/enabled = boolean: false"
	imports := func(f *fixture) {
		f.write("var/svc/manifest/site/late.xml", manifest("late", "", "/opt/late"))
		f.expect("svccfg import /var/svc/manifest/site/late.xml", result{})
	}
	has := func(f *fixture, property string) bool {
		return f.run("svcprop -p "+property+" svc:/site/late").Code == 0
	}
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		equal(f, f.batch(made), result{})
		f.bootAndSettle()
		equal(f, f.batch(made+support), result{}) // the boot has deleted it
		f.bootAndSettle()
		equal(f, has(f, "manifestfiles/support"), true)
		imports(f)
		equal(f, []bool{has(f, "manifestfiles/support"), has(f, "config/port")}, []bool{false, true})
	})
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		equal(f, f.batch(made+support+enabled), result{})
		for range 2 { // the first takes only last-import, and the second finds nothing new
			imports(f)
			equal(f, has(f, "config/port"), false)
		}
	})
}

func TestBadAndMisplacedManifestsAreLeftOut(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write("var/svc/manifest/direct.xml", manifest("direct", "", ":true"))
		f.write("var/svc/manifest/site/bad.xml", manifest("bad", "<nonsense/>", ":true"))
		f.write("lib/svc/manifest/system/early.xml", manifest("early", "", ":true"))
		f.boot()
		time.Sleep(300 * time.Millisecond)
		f.expectState("site/early", "online")
		settle()
		f.expect("svcs -H -s fmri -o fmri site/*", prints(app+"\nsvc:/site/early:default\n"))
		if log := f.importLog(); !strings.Contains(log, "Import of /var/svc/manifest/site/bad.xml failed.") {
			f.Error(log)
		}
	})
}

func TestWhatOutlastsAHalt(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		equal(f, f.batch("select svc:/site/app\nsetprop config/address = mine\nselect default\naddpg scratch application P\nrefresh"), result{})
		f.expect("svcadm disable -t "+app, result{})
		f.expect("svcadm disable cron", result{})
		settle()
		f.must(Halt(f.zone("z")))
		if _, err := os.Stat(f.zone("z").StateDir); !errors.Is(err, fs.ErrNotExist) {
			f.Errorf("the state folder is left: %v", err)
		}

		f.write(appManifest, strings.NewReplacer("unknown", "newer", "value='1'", "value='2'").Replace(manifest("app", afterImports, "/opt/app")))
		f.bootAndSettle()
		equal(f, f.addresses(app), []string{"unknown", "mine"})
		f.expect("svcprop -p config/port "+app, prints("2\n"))
		f.expect("svcprop -q -p scratch "+app, result{Code: 1})
		f.expectState("cron", "disabled")

		f.must(Halt(f.zone("z")))
		f.must(os.Remove(filepath.Join(f.zone("z").Root, repositoryFile)))
		f.bootAndSettle()
		f.expect("svcprop -p config/address "+app, prints("newer\n"))
		f.expectState("cron", "online")
	})
}

func TestAVanishedRootIsNotWrittenTo(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		f.expectState(app, "online")
		f.must(os.RemoveAll(f.zone("z").Root))
		f.expect("svcadm disable -s "+app, result{})
		f.must(Halt(f.zone("z")))
		left, err := os.ReadDir(filepath.Join(f.dir, "z"))
		f.must(err)
		equal(f, len(left), 0)
	})
}

func TestAKilledCommandLogsNoStartTwice(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.facts.Seed = 7
		f.bootAndSettle()
		before, err := os.ReadFile(statePath(f.zone("z")))
		f.must(err)
		f.must(CatchUp(f.zone("z")))
		f.must(os.WriteFile(statePath(f.zone("z")), before, 0o644))
		equal(f, f.addresses(app), []string{"unknown"})
	})
}

func TestSledAgentInTheGlobalZone(t *testing.T) {
	scenario(t, func(f *fixture) {
		global, ask := f.zone(GlobalZone), "svcs -H -o state "+SledAgent
		equal(f, f.call("", ask, "").Code, 1)
		f.must(SetService(global, SledAgent, Online))
		equal(f, f.call("", ask, ""), prints("online\n"))
		f.must(Boot(global, f.facts, 1))
		equal(f, f.call("", ask, ""), prints("online\n"))
		f.must(SetService(global, SledAgent, Absent))
		equal(f, f.call("", ask, "").Code, 1)
	})
}

func TestOmicronManifests(t *testing.T) {
	files, _ := filepath.Glob("../../../shared/samples/manifests/*.xml")
	if len(files) == 0 {
		t.Skip("../shared/samples/manifests is absent")
	}
	scenario(t, func(f *fixture) {
		for _, file := range files {
			data, err := os.ReadFile(file)
			f.must(err)
			f.write("var/svc/manifest/site/"+filepath.Base(file), string(data))
		}
		f.boot()
		time.Sleep(1330 * time.Millisecond)
		f.expect("svcs -H -o state oxide/*", prints(strings.Repeat("online\n", len(files))))
		f.expect("svcs -x", result{})
	})
}
