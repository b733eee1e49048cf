package e2e_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const sparseDB = "name: db\nbrand: sparse\n"

func TestAnUnmountedLedgerDatasetIsNamed(t *testing.T) {
	t.Parallel()
	const dataset = "rpool/sledctl-ledger"
	const cure = "zfs mount " + dataset
	s := newScene(t, sim.Options{Plain: true})
	s.launch(0, sparseDB)
	s.forgetCommands()
	s.OK("history")
	sceneEqual(s, "the commands while the ledger is there", len(s.Since(s.mark)), 0)

	s.Tool("zfs", "unmount", dataset)
	s.forgetCommands()
	for _, line := range []string{
		"status", "status --metrics", "history", "history db", "logs db", "snapshot --list", "ledger status", "ledger export", "edit db",
	} {
		said := s.run(5, strings.Fields(line)...)
		if s.mentions(said, cure); strings.Contains(said, "sledctl init") || strings.Contains(said, "repair") {
			t.Errorf("%s gives other advice too: %s", line, said)
		}
	}
	s.mentions(s.run(1, "doctor"), cure)
	s.mentions(s.run(3, "pools"), cure)
	for _, line := range []string{"start db", "stop db", "rm db", "gc", "replay", "pause db", "ledger repair"} {
		s.mentions(s.run(5, strings.Fields(line+" --dry-run")...), cure)
	}
	s.OK("init", "--dry-run").Says("would be mounted")
	sceneEqual(s, "the changes", len(s.changes()), 0)
	s.OK("init").Says("is mounted")
	s.OK("status", "--check", "db")

	s.Tool("zfs", "unmount", dataset)
	service := s.Start("replay", "--follow")
	s.Until("the service to mount the ledger", func() bool { return s.Run("status").Exit == 0 })
	s.terminate(service)

	s.Tool("zfs", "set", "mountpoint="+s.Path("elsewhere"), dataset)
	s.mentions(s.run(5, "status"), "zfs set mountpoint=", dataset)
	s.Tool("zfs", "set", "mountpoint="+s.Path("var/sledctl"), dataset)
}

func TestStatusShowsTheLostStateOfAStoppedZone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string][]string{"destroyed": {"destroy", "-r"}, "untagged": {"inherit", "sledctl:owner"}} {
		for what, dataset := range map[string]string{"data": "rpool/data/db/d", "root": "rpool/zone/db"} {
			t.Run(name+" "+what, func(t *testing.T) {
				t.Parallel()
				s := &scene{Rig: rig.New(t, sim.Options{Plain: true})}
				s.launch(0, sparseDB+specData)
				s.OK("stop", "db")
				s.OK("status", "--check")
				s.Tool("zfs", append(slices.Clone(damage), dataset)...)
				s.OK("status").Says(dataset)
				zone := s.json(4, "status", "--check").zone("db")
				s.mentions(zone.Reason, dataset)
				sceneEqual(s, "the state", zone.State, "stopped")
				for _, line := range []string{"stop db", "gc", "replay", "rm --keep-data db"} {
					s.OK(strings.Fields(line)...)
				}
			})
		}
	}
}

func TestPoolsExitsZeroOnlyIfItSawAll(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	for _, fault := range []sim.Fault{{Tool: "zfs"}, {Tool: "diskinfo"}, {Tool: "zpool", Match: "import"}, {Tool: "zpool"}} {
		fault.Effect, fault.Stderr = sim.Fail, "I/O error"
		s.Fault(fault)
		s.mentions(s.run(3, "pools"), "I/O error")
		said := rig.Decode[struct {
			Error      string
			Incomplete bool
		}](s.Run("pools", "--json").Exits(3))
		sceneEqual(s, "whether the JSON says so", said.Incomplete || said.Error != "", true)
		s.ClearFaults()
	}
	s.OK("pools")
	s.Must(os.Remove(sim.ToolPath(s.Dir, "diskinfo")))
	s.OK("pools").Says("the disks are unknown")
}

func TestPoolsSaysWhyAPoolGetsNoZone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	problem := func() string { return rig.Decode[ops.PoolsReport](s.OK("pools", "--json")).Pools[0].Problem }
	for property, words := range map[string]string{"zoned=on": "zoned=on", "readonly=on": "read-only", "mountpoint=none": "no mountpoint"} {
		s.Tool("zfs", "create", "-o", property, "rpool/zone")
		s.mentions(problem(), "rpool/zone", words)
		s.OK("doctor").Says(words)
		s.mentions(s.run(3, "launch", "--dry-run", "-f", s.Spec(sparseDB)), "no pool that may hold zones is ready: rpool/zone", words)
		s.Tool("zfs", "destroy", "rpool/zone")
	}
	sceneEqual(s, "the problem", problem(), "")
}

func TestARootQuotaBelowItsUseIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	// The simulator weighs the files of a root only under a quota.
	s.launch(0, s.spec("db", "root: keep", "caps: {root: 2G}"))
	s.Must(os.WriteFile(s.dataset(s.Record("db").Root).Mountpoint+"/root/big", slices.Repeat([]byte("sledctl"), 1<<19), 0o600))
	small := s.Spec(s.spec("db", "root: keep", "caps: {root: 1M}"))
	s.refuses("caps.root", "launch", "-f", small)
	s.refuses("caps.root", "launch", "--restart", "-f", small)
	s.OK("stop", "db")
	s.refuses("caps.root", "launch", "-f", small)
	s.Reboot(sim.RebootOptions{})
	s.refuses("caps.root", "launch", "-f", small)
	s.launch(0, s.spec("db", "root: keep", "caps: {root: 1G}"))
}

func TestAnMTUAboveThatOfTheLinkIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	nic := func(over, mtu string) string { return s.spec("db", "nics: [{name: n, over: "+over+", mtu: "+mtu+"}]") }
	for _, over := range []string{"underlay0", "underlay_stub0"} {
		s.refuses("underlay_stub0", "launch", "-f", s.Spec(nic(over, "9001")))
	}
	s.launch(0, nic("underlay0", "9000"))
	s.refuses("MTU", "launch", "--replace", "-f", s.Spec(nic("underlay0", "9001")))
}
