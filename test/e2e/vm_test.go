package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const (
	bootDisk = "rpool/data/app/boot"
	bootCode = "a boot sector"
)

func vmSpec(disks string, lines ...string) string {
	return fmt.Sprintf("name: app\nbrand: bhyve\ndisks: [%s]\n%s\n", disks, strings.Join(lines, "\n"))
}

func zvolPath(r *rig.Rig, volume string) string { return r.Path("dev/zvol/dsk", volume) }

// onDisk is what a zvol holds up to its last byte that is not zero.
func (s *scene) onDisk(volume string) string {
	return strings.TrimRight(s.read(zvolPath(s.Rig, volume)), "\x00")
}

func (s *scene) writeDisk(volume, text string) {
	s.T.Helper()
	disk, err := os.OpenFile(zvolPath(s.Rig, volume), os.O_WRONLY, 0)
	s.Must(err)
	defer disk.Close()
	_, err = disk.WriteString(text)
	s.Must(err)
}

func TestADiskIsFilledOnceAndOnlyGrows(t *testing.T) {
	s := brandScene(t, "bhyve")
	image := s.Write("os.raw", bootCode)
	disk := func(size, image, compression string) string {
		return s.Spec(vmSpec(fmt.Sprintf("{name: boot, size: %s, image: %s, properties: {volblocksize: 16K, compression: %s}}", size, image, compression), specNIC))
	}
	s.Unchanged(func() {
		s.OK("launch", "--dry-run", "-f", disk("2M", image, "lz4")).Says("zfs create -V 2097152", "fill disk")
	})

	s.Fault(sim.Fault{Tool: "zfs", Match: "-V", ChangingOnly: true, Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", disk("2M", image, "lz4")).Exits(rig.Killed)
	s.ClearFaults()
	s.Quiet()
	s.writeDisk(bootDisk, "half of some other, longer image")
	s.OK("replay")
	sceneEqual(s, "the disk", s.onDisk(bootDisk), bootCode)

	s.writeDisk(bootDisk, "what the guest has written")
	s.Protect(bootDisk)
	s.Must(os.Remove(image))
	s.OK("launch", "-f", disk("3M", image, "gzip"))
	sceneEqual(s, "the size", s.Tool("zfs", "get", "-Hpo", "value", "volsize,compression", bootDisk), "3145728\ngzip\n")
	sceneEqual(s, "the boots", s.Zone("app").Boots, 1)
	s.Unchanged(func() {
		s.Run("launch", "--replace", "-f", disk("2M", image, "gzip")).Exits(4).Says("only grows")
		s.Run("launch", "-f", disk("900T", image, "gzip")).Exits(4).Says("cannot grow")
		s.Run("launch", "--replace", "-f", disk("3M", "/other.raw", "gzip")).Exits(4).Says("never filled again")
	})
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")
	sceneEqual(s, "the disk", s.onDisk(bootDisk), "what the guest has written")
	s.Check()
	s.ReleaseZone("app")
	s.purgeAll()
}

func TestAVMWaitsForWhatItIsGivenAndFailsOnABadImage(t *testing.T) {
	s := brandScene(t, "bhyve")
	spec := s.Spec(vmSpec("{name: boot, size: 1M, image: os.raw}, {name: old, dataset: rpool/old}", "cdroms: "+s.Path("os.iso")))
	s.waits(s.json(3, "launch", "--wait", "0", "-f", spec), "app", facts.NeedDataset, "rpool/old")
	s.Plant(func() { s.Tool("zfs", "create", "-V", "1M", "rpool/old") })
	s.waits(s.json(3, "replay", "--wait", "0"), "app", facts.NeedImage, "os.raw")
	s.Write("os.raw", "QFI\xfb")
	s.waits(s.json(3, "replay", "--wait", "0"), "app", facts.NeedPath, "os.iso")
	s.Write("os.iso", "a CD")
	s.Run("replay").Exits(1).Says("qemu-img convert")
	sceneEqual(s, "the boots", s.Zone("app").Boots, 0)
	s.Write("os.raw", bootCode)
	s.OK("launch", "app")
	s.purgeAll()
}

func TestAVMThatFallsOverFailsAndOneThatPowersOffIsFreed(t *testing.T) {
	s := brandScene(t, "bhyve")
	zone := s.launch(1, vmSpec("{name: boot, size: 1M}", specNIC, "attrs: {ram: 9T}")).zone("app")
	s.mentions(zone.Detail, "init.log", "Unable to setup memory")
	s.Run("replay").Exits(1)
	sceneEqual(s, "the boots", s.Zone("app").Boots, 1)

	s.launch(0, vmSpec("{name: boot, size: 1M}", specNIC))
	isFreed := func() bool {
		_, linked := s.View().Link(s.Record("app").Links["net"])
		return !linked && s.Zone("app").State == sim.Installed
	}
	s.Must(sim.Guest(s.Dir, "app", sim.PowerOff))
	s.OK("gc")
	sceneEqual(s, "freed by gc", isFreed(), true)
	s.mentions(s.changesNothing(0, "replay").zone("app").Reason, "halted by itself")

	s.Must(sim.Guest(s.Dir, "app", sim.FailsToStart))
	s.Run("launch", "app").Exits(1).Says("Unable to setup memory")
	s.Must(sim.Guest(s.Dir, "app", sim.StartsAgain))
	follower := s.Start("replay", "--follow")
	s.OK("launch", "app")
	boots := s.Zone("app").Boots
	s.Must(sim.Guest(s.Dir, "app", sim.PowerOff))
	s.Until("the follower to free it", isFreed)
	s.terminate(follower)
	sceneEqual(s, "the boots", s.Zone("app").Boots, boots)
	s.OK("stop", "app")
}

func TestAnAdoptedVMThatPowersOffStaysOff(t *testing.T) {
	s := brandScene(t, "bhyve")
	byHand(s.Rig, "app", "bhyve")
	s.Release("app", "rpool/hand/app")
	s.Tool("zoneadm", "-z", "app", "boot")
	s.OK("adopt", "-f", s.Spec("name: app\nbrand: bhyve"))
	s.Must(sim.Guest(s.Dir, "app", sim.PowerOff))
	s.changesNothing(0, "replay")
	s.OK("stop", "app")
}

func TestAVMsStopIsGracefulUntilNow(t *testing.T) {
	s := brandScene(t, "bhyve")
	s.setting("timeouts.stop", "1h")
	s.launch(0, vmSpec("{name: boot, size: 1M}"))
	s.Must(sim.IgnoreShutdown(s.Dir, "app", time.Hour))
	s.forgetCommands()
	patient := s.Start("stop", "app")
	s.Until("the shutdown", func() bool { return len(s.ran("zoneadm", "shutdown")) > 0 })
	sceneEqual(s, "power cuts", len(s.ran("bhyvectl", "")), 0)
	s.OK("stop", "--now", "app")
	s.ends(patient, 0)
	s.Check()

	s.OK("start", "app")
	s.forgetCommands()
	s.OK("stop", "--now", "app")
	sceneEqual(s, "shutdowns", len(s.ran("zoneadm", "shutdown")), 0)
	sceneEqual(s, "power cuts", len(s.ran("bhyvectl", "--force-poweroff")), 1)
}
