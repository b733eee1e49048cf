package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const (
	safeOwner = "sledctl:owner"
	safeData  = "data: [{name: d, mount: /data}]"
)

// safeSled is a sled with one U.2, on which these specs run.
func safeSled(t *testing.T, specs ...string) (r *rig.Rig, pool string) {
	t.Helper()
	t.Parallel()
	r = rig.New(t, sim.Options{U2: 1})
	if len(specs) > 0 {
		r.OK("launch", "-f", r.Spec(specs...))
	}
	return r, r.U2(0)
}

func safeDataset(r *rig.Rig, name string) sim.Dataset {
	r.T.Helper()
	dataset, ok := r.View().Dataset(name)
	if !ok {
		r.T.Fatalf("the host has no dataset %s", name)
	}
	return dataset
}

// safeZFS runs zfs command lines as another tool would.
func safeZFS(r *rig.Rig, lines ...string) {
	r.T.Helper()
	r.Plant(func() {
		for _, line := range lines {
			r.Tool("zfs", strings.Fields(line)...)
		}
	})
}

// safeStranger configures another tool's zone.
func safeStranger(r *rig.Rig, name, zonepath, more string) {
	r.T.Helper()
	r.Plant(func() { r.Tool("zonecfg", "-z", name, "create -b; set brand=sparse; set zonepath="+zonepath+more) })
}

func safeDelegates(dataset string) string { return "; add dataset; set name=" + dataset + "; end" }

func safeNames(findings []rig.Finding) (names []string) {
	for _, finding := range findings {
		names = append(names, finding.Name)
	}
	return names
}

func safePurge(r *rig.Rig, name string) {
	r.T.Helper()
	r.ReleaseZone(name)
	r.OK("rm", "--purge", "--yes", name)
}

func TestNamesThatPrefixOneAnother(t *testing.T) {
	zones := []string{"db", "db1", "db-1", "d"}
	var specs []string
	for _, name := range zones {
		specs = append(specs, rig.Demo(name, safeData))
	}
	r, pool := safeSled(t, specs...)
	safeZFS(r, "create "+pool+"/sledctl/zone/db2", "create "+pool+"/data/db_", "create "+pool+"/zones")
	safeStranger(r, "db2", safeDataset(r, pool+"/sledctl/zone/db2").Mountpoint, "")
	boots := map[string]int{}
	for _, name := range zones {
		r.ProtectZone(name)
		boots[name] = r.Zone(name).ID
	}
	for i, name := range zones {
		r.OK("stop", name)
		safePurge(r, name)
		r.OK("gc")
		r.Check()
		for _, other := range zones[i+1:] {
			if r.Zone(other).ID != boots[other] {
				t.Errorf("removing %s restarted %s", name, other)
			}
		}
	}
	r.CheckEmpty()
}

// Each case puts another dataset where a running zone's root was before a reboot.
func TestOnlyItsOwnLocalTagProvesARoot(t *testing.T) {
	for name, replace := range map[string]func(r *rig.Rig, pool, root, tag string){
		"none": func(r *rig.Rig, _, root, _ string) { safeZFS(r, "create "+root) },
		"inherited": func(r *rig.Rig, pool, root, tag string) {
			safeZFS(r, "create "+root, "set "+safeOwner+"="+tag+" "+pool+"/sledctl/zone")
		},
		"received": func(r *rig.Rig, pool, root, tag string) {
			safeZFS(r, "create -o "+safeOwner+"="+tag+" "+pool+"/backup", "snapshot "+pool+"/backup@s")
			r.Plant(func() { r.Stdin(r.Tool("zfs", "send", "-p", pool+"/backup@s")).Tool("zfs", "receive", root) })
		},
		"renamed": func(r *rig.Rig, pool, root, tag string) {
			safeZFS(r, "create -o "+safeOwner+"="+tag+"2 "+root+"2", "rename "+root+"2 "+pool+"/sledctl/zone/db")
		},
		"another ledger's": func(r *rig.Rig, _, root, tag string) { safeZFS(r, "create -o "+safeOwner+"=0"+tag+" "+root) },
	} {
		t.Run(name, func(t *testing.T) {
			r, pool := safeSled(t)
			safeZFS(r, "create -p "+pool+"/sledctl/zone")
			r.OK("launch", "-f", r.Spec(rig.Demo("db")))
			r.Reboot(sim.RebootOptions{})
			root := r.Record("db").Root
			tag := safeDataset(r, root).Local[safeOwner]
			r.Tool("zfs", "destroy", root)
			replace(r, pool, root, tag)
			r.Protect(root)
			for _, line := range []string{"replay", "launch --replace db", "stop db", "rm db", "rm --purge --yes db"} {
				r.Run(strings.Fields(line)...).Exits(4).Says(root, "tag")
			}
			r.OK("gc")
			r.OK("rm", "--keep-data", "db")
			r.CheckEmpty()
		})
	}
}

func TestARootRenamedAsideIsOnlyReported(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("db"))
	r.Reboot(sim.RebootOptions{})
	root := r.Record("db").Root
	safeZFS(r, "rename "+root+" "+root+".old")
	r.OK("replay")
	r.OK("rm", "db")
	if leaked := safeNames(r.OK("gc", "--json").Report().Leaked); !slices.Equal(leaked, []string{root + ".old"}) {
		t.Errorf("gc reports %v", leaked)
	}
	r.OK("gc", "--unowned", "*/sledctl/zone/*", "--min-age", "0s", "--yes")
	r.Check()
}

func TestAU2FromAnotherSledIsLeftAlone(t *testing.T) {
	spec := rig.Demo("db", safeData)
	r, _ := safeSled(t, spec)
	other := rig.New(t, sim.Options{U2: 1})
	other.OK("launch", "-f", other.Spec(spec, rig.Demo("web")))
	theirs := other.U2(0)
	other.Reboot(sim.RebootOptions{Cold: true})
	r.Plant(func() {
		r.Must(sim.Move(r.Dir, theirs, other.Dir))
		r.Must(sim.Insert(r.Dir, theirs, sim.Insertion{}))
	})
	r.Protect(theirs + "/data/db/d")

	r.Run("launch", "-f", r.Spec(rig.Demo("web", "pool: "+theirs))).Exits(4).Says(theirs + "/sledctl/zone/web")
	r.OK("launch", "-f", r.Spec(rig.Demo("new", "pool: "+theirs)))
	r.OK("rm", "--all", "--purge", "--yes")
	if leaked := safeNames(r.OK("gc", "--json").Report().Leaked); !slices.Contains(leaked, theirs+"/sledctl/zone/db") {
		t.Errorf("gc reports %v", leaked)
	}
	r.OK("gc", "--unowned", "*/*/*/*", "--min-age", "0s", "--yes")
	r.CheckEmpty()
}

func TestAPoolOfTheSameNameIsAnotherPool(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData))
	record := r.Record("db")
	tag := safeDataset(r, record.Root).Local[safeOwner]
	r.Reboot(sim.RebootOptions{Cold: true})
	facts, err := tool.LoadHost(r.Dir)
	r.Must(err)
	twin, err := zfs.Open(r.Dir, facts).CreatePool(zfs.PoolSpec{Name: pool, Mountpoint: r.Path("pool/ext/twin"), Removable: true})
	r.Must(err)
	r.Tool("zfs", "create", "-p", pool+"/sledctl/zone")
	r.Tool("zfs", "create", "-o", safeOwner+"="+tag, record.Root)

	mark := r.Mark()
	for _, line := range []string{"replay --wait 0s", "stop db", "gc", "rm --purge --yes db"} {
		r.Run(strings.Fields(line)...).Exits(3).Says("is not the recorded one")
	}
	if changes := r.Changes(mark); len(changes) > 0 {
		t.Errorf("these ran: %q", changes)
	}
	r.Tool("zfs", "destroy", "-r", pool+"/sledctl")
	r.Must(sim.Pull(r.Dir, fmt.Sprint(twin.GUID)))
	r.Must(sim.Move(rig.Bare(t, sim.Options{}).Dir, fmt.Sprint(twin.GUID), r.Dir))
	r.Must(sim.Insert(r.Dir, fmt.Sprint(record.Pool.GUID), sim.Insertion{}))
	safePurge(r, "db")
	r.CheckEmpty()
}

func TestBlockersArePendingUntilTheyGo(t *testing.T) {
	type blocker struct {
		put, remove func(r *rig.Rig, dataset string)
	}
	byZFS := func(lines ...string) func(*rig.Rig, string) {
		return func(r *rig.Rig, dataset string) {
			for _, line := range lines {
				safeZFS(r, strings.NewReplacer("DATASET", dataset, "POOL", r.U2(0)).Replace(line))
			}
		}
	}
	stranger := func(name string, more func(*rig.Rig, string) string) blocker {
		return blocker{
			func(r *rig.Rig, dataset string) { safeStranger(r, name, r.Path("zone", name), more(r, dataset)) },
			func(r *rig.Rig, _ string) { r.Plant(func() { r.Tool("zonecfg", "-z", name, "delete", "-F") }) },
		}
	}
	delegates := func(_ *rig.Rig, dataset string) string { return safeDelegates(dataset) }
	for says, b := range map[string]blocker{
		"has a hold":     {byZFS("snapshot DATASET@s", "hold k DATASET@s"), byZFS("release k DATASET@s", "destroy DATASET@s")},
		"is a clone":     {byZFS("snapshot DATASET@s", "clone DATASET@s POOL/copy"), byZFS("destroy POOL/copy", "destroy DATASET@s")},
		"lies under it":  {byZFS("create DATASET/mine"), byZFS("destroy DATASET/mine")},
		"zone vm uses":   stranger("vm", delegates),
		"zone idle uses": stranger("idle", delegates),
		"zone viewer uses": stranger("viewer", func(r *rig.Rig, dataset string) string {
			return "; add fs; set dir=/mnt; set type=lofs; set special=" + safeDataset(r, dataset).Mountpoint + "; end"
		}),
	} {
		t.Run(says, func(t *testing.T) {
			r, pool := safeSled(t, rig.Demo("web"), rig.Demo("idle"), rig.Demo("db", "root: keep", safeData))
			r.OK("stop", "idle")
			root, data := pool+"/sledctl/zone/web", pool+"/data/db"
			b.put(r, root)
			// A root that is only held or cloned is set aside, which has a test of its own.
			if says != "has a hold" && says != "is a clone" {
				r.Run("launch", "--restart", "web").Exits(4).Says(says)
			}
			for _, line := range []string{"stop web", "rm web", "gc"} {
				r.Run(strings.Fields(line)...).Exits(3).Says(says)
			}
			if text := r.Record("web").Blocker; !strings.Contains(text, says) {
				t.Errorf("the blocker is %q", text)
			}
			r.Check("web")
			b.remove(r, root)
			r.OK("gc")

			// A blocked purge takes nothing, not even the root, which has no blocker.
			r.ProtectZone("db")
			b.put(r, data)
			r.Run("rm", "--purge", "--yes", "db").Exits(4).Says(says)
			r.Check()
			b.remove(r, data)
			safePurge(r, "db")
			r.OK("rm", "idle")
			r.CheckEmpty()
		})
	}
}

func TestAStrangerWithTheRecordsNameIsLeftAlone(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData))
	r.ProtectZone("db")
	r.OK("stop", "db")
	safeStranger(r, "db", r.Path("zone/db"), safeDelegates(pool+"/data/db/d"))
	r.Run("launch", "db").Exits(4).Says("zone db exists")
	r.Run("rm", "--purge", "--yes", "db").Exits(4)
	r.OK("rm", "--keep-data", "db")
	r.CheckEmpty()
}

func TestAChildMadeDuringAStopSurvives(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("bare"), rig.Demo("backedup"), rig.Demo("kept", "root: keep"))
	roots := pool + "/sledctl/zone/"
	r.Tool("zfs", "snapshot", roots+"backedup@daily")
	r.Tool("zfs", "snapshot", roots+"kept@daily")
	for _, command := range [][]string{{"stop", "bare"}, {"stop", "backedup"}, {"rm", "kept", "--purge", "--yes"}} {
		name := command[1]
		fault := r.Fault(sim.Fault{Tool: "zfs", Match: "destroy", Effect: sim.Hang, Times: 1})
		stop := r.Start(command...)
		r.Until("the destroy", func() bool { return r.Fired(fault) > 0 })
		safeZFS(r, "create "+roots+name+"/mine")
		r.ClearFaults()
		stop.Wait().Exits(3, 1).Says(name + "/mine")
	}
	r.Check("bare", "backedup", "kept")
}

func TestAnAdoptedLinksNameIsGivenUpWithTheLink(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("seed"))
	r.Tool("zfs", "create", pool+"/sledctl/zone/old")
	zonepath := safeDataset(r, pool+"/sledctl/zone/old").Mountpoint
	r.Must(os.Chmod(zonepath, 0o700))
	r.Tool("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "web0")
	r.Tool("zonecfg", "-z", "old", "create -b; set brand=omicron1; set ip-type=exclusive; set zonepath="+zonepath+"; add net; set physical=web0; end")
	r.Tool("zoneadm", "-z", "old", "install", r.Path("demo.tar.gz"))
	r.Tool("zoneadm", "-z", "old", "boot")
	r.OK("adopt", "-f", r.Spec("{name: old, images: [demo.tar.gz], nics: [{name: n, over: underlay0}]}"))
	r.OK("stop", "old")
	r.OK("launch", "old")
	if link := r.Record("old").Links["n"]; link != "web0" {
		t.Errorf("the link came back as %s, though its name was free", link)
	}
	r.OK("stop", "old")
	r.Plant(func() { r.Tool("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "web0") })
	r.OK("gc")
	r.Run("launch", "old").Exits(4).Says("link web0 exists")
	r.OK("rm", "--all")
	r.CheckEmpty()
}
