package smf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// These tests hold the simulator to what illumos's own tools were seen to do.

func (f *fixture) mentions(text string, wanted ...string) {
	f.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			f.Errorf("want %q in:\n%s", want, text)
		}
	}
}

func TestAScanMeetsADeletedObject(t *testing.T) {
	deleted := fails(1, "svcs: failed to iterate over instances: object has been deleted")
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		f.must(BreakScans(f.dir, 1))
		f.expectState(app, "online")
		f.expect("svcs -H "+app+" svc:/site/absent:default", deleted)
		f.expectState("app", "online")
	})
	broken := 0
	for seed := range uint64(8) {
		scenario(t, func(f *fixture) {
			f.facts.Seed = seed + 1
			f.boot()
			time.Sleep(700 * time.Millisecond)
			if f.run("svcs -H svc:/site/absent:default") == deleted {
				broken++
			}
			settle()
			f.expectState("app", "online")
		})
	}
	equal(t, broken, 1)
}

func TestDisableNeverReturnsIfTheStopMethodFails(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(appManifest, manifest("app", "<exec_method type='method' name='stop' exec='/usr/bin/false' timeout_seconds='0'/>", ":true"))
		f.bootAndSettle()
		done := make(chan result, 1)
		go func() { done <- f.run("svcadm disable -s " + app) }()
		time.Sleep(200 * time.Millisecond)
		f.expectState(app, "maintenance")
		equal(f, len(done), 0)
		f.expect("svcadm disable "+app, result{})
		equal(f, <-done, result{})
		f.expectState(app, "disabled")
	})
}

func TestADependencyInMaintenance(t *testing.T) {
	const broken, middle = "svc:/site/broken:default", "svc:/site/middle:default"
	needs := func(fmri string) string {
		return strings.Replace(afterImports, "svc:/milestone/multi-user:default", fmri, 1)
	}
	scenario(t, func(f *fixture) {
		f.write("var/svc/manifest/site/broken.xml", manifest("broken", "", "/usr/bin/false"))
		f.write("var/svc/manifest/site/middle.xml", manifest("middle", needs(broken), ":true"))
		f.write(appManifest, manifest("app", needs(middle), ":true"))
		f.bootAndSettle()
		f.expect("svcadm enable -s "+broken, fails(3, `svcadm: Instance "`+broken+`" is in maintenance state.`))
		f.expect("svcadm enable -s "+app, fails(4, `svcadm: Instance "`+app+`" has unsatisfied dependencies.`))
		f.expect("svcs -H -o state,fmri -d "+middle, prints("maintenance     "+broken+"\n"))
		f.expect("svcs -H -o state,fmri -D "+middle, prints("offline         "+app+"\n"))
		f.mentions(f.run("svcs -l "+middle).Stdout, "require_all/none "+broken+" (maintenance)")
		f.mentions(f.run("svcs -x "+app).Stdout, "Service "+broken+"\n        is not running because a method failed repeatedly.")
		all := f.run("svcs -x").Stdout
		f.mentions(all, broken, "Impact: 2 dependent services are not running.")
		equal(f, strings.Count(all, "State:"), 1)
	})
}

func TestAProfileIsAppliedOnceForEachRealPath(t *testing.T) {
	scenario(t, func(f *fixture) {
		link := filepath.Join(f.zone("z").Root, siteProfile)
		for _, step := range [][2]string{{"one.xml", "a"}, {"one.xml", "edited"}, {"/var/svc/profile/two.xml", "b"}} {
			f.write("var/svc/profile/"+filepath.Base(step[0]), profile("default", step[1]))
			f.must(os.RemoveAll(link))
			f.must(os.Symlink(step[0], link))
			f.bootAndSettle()
			f.must(CatchUp(f.zone("z")))
		}
		equal(f, f.addresses(app), []string{"a", "a", "b"})
	})
}

func TestOneBadValueAbortsAProfile(t *testing.T) {
	bad := []string{"<propval name='port' value='many'/>"}
	for _, fmri := range []string{"file:/", "file:///", "file://other/x", "svc:/a/b", "svc:/ab/:properties/", "svc:/ab/:properties/c/d/e"} {
		bad = append(bad, "<propval name='peer' type='fmri' value='"+fmri+"'/>")
	}
	for _, value := range bad {
		scenario(t, func(f *fixture) {
			f.write(siteProfile, strings.Replace(profile("default", "a"), "</service_bundle>", `<service name='site/app' type='service' version='1'>
				<property_group name='config' type='application'>`+value+`</property_group></service></service_bundle>`, 1))
			f.bootAndSettle()
			equal(f, f.addresses(app), []string{"unknown"})
		})
	}
	equal(t, typeFMRI.accepts("svc:/ab/c:d/:properties/e/f"), true)
}

func TestTypesAndDeletedValues(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(appManifest, bundle("manifest", `<service name='site/app' type='service' version='1'>
			<exec_method type='method' name='start' exec=':true' timeout_seconds='0'/>
			<instance name='default' enabled='true'>
			<property_group name='config' type='application'><propval name='own' type='astring' value='x'/></property_group>
			<template><common_name><loctext xml:lang='C'>app</loctext></common_name>
			<pg_pattern name='config' type='application'><prop_pattern name='size' type='count'/></pg_pattern></template>
			</instance></service>`))
		f.bootAndSettle()
		equal(f, f.batch("select "+app+"\ndelprop config/own\nsetprop config/size = 010\nsetprop general/single_instance = t\nrefresh"), result{})
		f.bootAndSettle()
		f.expect("svcprop -c -t -p config -p general/single_instance "+app, prints("config/size count 8\ngeneral/single_instance boolean true\n"))
		equal(f, f.batch("select "+app+"\naddpg method_context framework\nsetprop method_context/use_profile = astring: false\nrefresh"), result{})
		f.expect("svcadm restart "+app, result{})
		settle()
		f.expectState(app, "maintenance")
		for length, code := range map[int]int{1022: 0, 1023: 1} {
			equal(f, f.batch("select "+app+"\nsetprop config/long = astring: \""+strings.Repeat("x", length)+`"`).Code, code)
		}
	})
}

func TestAHaltedRootIsEditedFromTheHost(t *testing.T) {
	scenario(t, func(f *fixture) {
		root := f.zone("z").Root
		database := filepath.Join(root, repositoryFile)
		offline := func(script string) string {
			f.Setenv("SVCCFG_REPOSITORY", database)
			f.Setenv("SVCCFG_CHECKHASH", "1")
			f.Setenv("PKG_INSTALL_ROOT", root)
			f.must(Halt(f.zone("z")))
			got := f.call("", "svccfg -f -", script+"\n")
			equal(f, got.Stderr, "")
			return got.Stdout
		}
		f.write(appManifest, manifest("app", "", "/opt/app"))
		offline("import " + root + "/var/svc/manifest\napply " + f.write(siteProfile, profile("default", "secret")))
		f.write(siteProfile, profile("default", "skipped"))
		f.boot()
		time.Sleep(300 * time.Millisecond)
		f.expectState(app, "online")
		time.Sleep(400 * time.Millisecond)
		f.expect("svcs -H -o fmri svc:/TEMP/*", fails(1, "svcs: Pattern 'svc:/TEMP/*' doesn't match any instances"))
		settle()

		equal(f, offline("select "+app+"\nsetprop config/address = unrefreshed\nlistprop config/address"), "config/address  astring  unrefreshed\n")
		f.bootAndSettle()
		offline("select " + app + "\ndelprop config/address\nrefresh")
		if data, _ := os.ReadFile(database); !strings.Contains(string(data), "secret") {
			f.Error("the snapshot start lost its value without a start")
		}
		f.bootAndSettle()
		equal(f, f.addresses(app), []string{"secret", "secret", "unknown"})
		if data, _ := os.ReadFile(database); strings.Contains(string(data), "secret") || !strings.Contains(string(data), "unknown") {
			f.Error("the repository does not hold just the manifest's value")
		}
	})
}

func TestPropertiesFromGo(t *testing.T) {
	const done = "ipmgmtd/first_boot_done"
	scenario(t, func(f *fixture) {
		has := func(want Value) {
			got, err := Property(f.zone("z"), IPManagement, done)
			f.must(err)
			equal(f, got, want)
		}
		yes := Value{"boolean", []string{"true"}}
		f.must(SetProperty(f.zone("z"), IPManagement, done, yes))
		has(yes)
		f.bootAndSettle()
		f.expect("svccfg -s network/ip-interface-management:default delprop "+done, result{})
		has(Value{})
		f.must(SetProperty(f.zone("z"), IPManagement, done, yes))
		f.must(Halt(f.zone("z")))
		has(yes)
	})
}

func TestReplayServiceInTheGlobalZone(t *testing.T) {
	scenario(t, func(f *fixture) {
		global, ask := f.zone(GlobalZone), "svcs -H -o state "+Replay
		equal(f, f.call("", ask, ""), prints("online\n"))
		for presence, want := range map[Presence]string{Disabled: "disabled\n", Absent: ""} {
			f.must(SetService(global, Replay, presence))
			f.must(Boot(global, f.facts, 1))
			equal(f, f.call("", ask, "").Stdout, want)
		}
	})
}
