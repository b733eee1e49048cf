package e2e_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// asFirstRelease leaves a zone as the first release made it: its root in the pool's own zone
// dataset, temporary links with random MACs, and a record of format 1 that knows none of that.
func asFirstRelease(r *rig.Rig, name string) {
	r.T.Helper()
	record := r.Record(name)
	zone, configured := r.View().Zone(name)
	if zone.State == sim.Running {
		r.Tool("zoneadm", "-z", name, "halt")
	}
	root := strings.Replace(record.Root, "/sledctl/zone/", "/zone/", 1)
	if old, exists := r.View().Dataset(record.Root); exists && root != record.Root {
		r.Plant(func() { r.Tool("zfs", "create", "-p", path.Dir(root)) })
		_, packages := r.View().Dataset(old.Name + "/ROOT")
		if packages {
			r.Tool("zfs", "set", "zoned=off", old.Name+"/ROOT")
		}
		r.Tool("zfs", "rename", old.Name, root)
		if packages {
			r.Tool("zfs", "set", "zoned=on", root+"/ROOT")
		}
		r.Tool("zfs", "set", "sledctl:owner="+strings.TrimSuffix(old.Local["sledctl:owner"], old.Name)+root, root)
		if configured {
			script := r.Tool("zonecfg", "-z", name, "export")
			r.Tool("zonecfg", "-z", name, "delete", "-F")
			r.Tool("zonecfg", "-z", name, strings.Replace(script, "/sledctl/zone/", "/zone/", 1))
			r.Tool("zoneadm", "-z", name, "attach", "-F")
		}
	}
	for _, link := range record.Links {
		if old, exists := r.View().Link(link); exists && strings.HasPrefix(link, "sled") {
			r.Tool("dladm", "delete-vnic", link)
			r.Tool("dladm", "create-vnic", "-t", "-l", old.Over, link)
		}
	}
	r.Rewrite(name, func(now *ledger.Record) {
		for i, dataset := range now.Made {
			now.Made[i] = strings.Replace(dataset, "/sledctl/zone/", "/zone/", 1)
		}
		slices.Sort(now.Made)
		now.Root, now.MACs, now.Extra, now.Digests, now.Earlier = root, nil, zonecfg.Config{}, nil, nil
	})
	if zone.State == sim.Running {
		r.Tool("zoneadm", "-z", name, "boot")
	}
}

func (s *scene) isOfFormat1(after ...string) {
	s.T.Helper()
	if format := s.Ledger().Format; format != 1 {
		s.T.Fatalf("after %v the ledger has format %d", after, format)
	}
}

func TestZonesOfTheFirstReleaseComeThrough(t *testing.T) {
	onEachHost(t, func(s *scene, kept func(string, ...string) string) {
		const nic = "nics: [{name: net, over: igb0}]"
		s.Tool("dladm", "create-vnic", "-l", "igb0", "-m", "2:8:20:1:2:3", "hand0")
		s.buildByHand("hand", "add net; set physical=hand0; end")
		s.Tool("zoneadm", "-z", "hand", "boot")
		s.OK("adopt", "-f", s.Spec(kept("hand", nic)))
		specs := []string{kept("db", nic, specData), kept("off", nic, specData)}
		if !s.isPlainHost() {
			specs = append(specs, s.spec("cru${index}", specEachU2, nic, specData))
		}
		file := s.Spec(specs...)
		s.OK("launch", "-f", file)
		s.OK("stop", "off")
		for name, record := range s.Ledger().Records {
			if record.Root != "" {
				asFirstRelease(s.Rig, name)
				s.ProtectZone(name)
			}
		}
		if s.isPlainHost() {
			ledgerInBootEnvironment(s.Rig)
		} else {
			s.untilOnline("cru1")
		}
		s.isOfFormat1()

		s.forgetCommands()
		s.OK("replay", "--verify", "--wait", "0")
		s.OK("status", "--check", "--verify")
		s.OK("gc")
		s.isOfFormat1("replay")
		sceneEqual(s, "the changes", s.Changes(s.mark), s.changesAbout("sledctl-ledger"))

		s.OK("restart", "db", "hand")
		sceneEqual(s, "the adopted link's MAC", s.vnicOf("hand", "net").MAC, "2:8:20:1:2:3")
		s.isOfFormat1("restart")
		s.OK("stop", "hand")
		s.rebootAndReplay()
		s.OK("launch", "off", "hand")
		s.OK("status", "--check", "--verify")
		sceneEqual(s, "the adopted link's MAC", s.vnicOf("hand", "net").MAC, "2:8:20:1:2:3")
		for name, record := range s.Ledger().Records {
			if !s.isPlainHost() && record.Root != "" && !strings.HasSuffix(record.Root, "/sledctl/zone/"+name) {
				s.T.Errorf("the root of %s is still %s", name, record.Root)
			}
		}
	})
}

func TestRootsLieOutOfTheSledAgentsReach(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1, Crypt: true})
	s.Must(sim.SetBrand(s.Dir, "sparse", true))
	s.launch(0, s.spec("web"), s.spec("db", "root: keep"), "{name: pkg, brand: sparse}")
	s.Reboot(sim.RebootOptions{})
	s.Tool("zfs", "load-key", "-a")
	s.Tool("zfs", "mount", "-a")
	for _, name := range []string{"web", "db", "pkg"} {
		sceneEqual(s, "a new root", s.Record(name).Root, s.U2(0)+"/crypt/sledctl/zone/"+name)
		asFirstRelease(s.Rig, name)
		s.ProtectZone(name)
	}
	s.OK("replay", "--wait", "0")
	sceneEqual(s, "what is left for the agent", s.Tool("zfs", "list", "-Hr", "-o", "name", s.U2(0)+"/crypt/zone"), s.U2(0)+"/crypt/zone\n")
	sceneEqual(s, "zoned", s.dataset(s.Record("pkg").Root+"/ROOT").Zoned, true)
	s.isOfFormat1("the moves")
}

func TestALedgerThatUsesNothingNewStaysAtFormat1(t *testing.T) {
	onEachHost(t, func(s *scene, kept func(string, ...string) string) {
		s.Write("share/file", "")
		specs := func(more ...string) string {
			specs := []string{kept("db", append(more, specData, "mounts: [{source: "+s.Path("share")+", dir: /share, read_only: true}]")...)}
			if !s.isPlainHost() {
				specs = append(specs, s.spec("cru${index}", append(more, specEachU2, specData)...))
			}
			return s.Spec(specs...)
		}
		for _, command := range [][]string{
			{"launch", "-f", specs(specNIC, "caps: {cpus: 1, memory: 1G}", "limitpriv: [default, dtrace_user]", "devices: [/dev/null]")},
			{"stop", "--all"}, {"start", "db"}, {"restart", "db"},
			{"launch", "--replace", "-f", specs("nics: [{name: other, over: igb0, vlan: 7, mtu: 1500}]")},
			{"pause", "db"}, {"resume", "db"}, {"replay", "--verify", "--wait", "0"}, {"gc"}, {"rm", "--keep-data", "db"}, {"rm", "--purge", "--yes", "--all"}, {"gc"},
		} {
			if command[0] == "replay" {
				s.ProtectZone("db")
				s.Reboot(sim.RebootOptions{})
			}
			s.OK(command...)
			s.isOfFormat1(command...)
		}
	})
}
