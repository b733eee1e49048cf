package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// deviceOf finds a zvol's device by asking each for its name, as udev does. It is "" until there is one.
func deviceOf(volume string) string {
	const blkZName = 0x8100127d
	devices, _ := filepath.Glob("/dev/zd*")
	for _, device := range devices {
		file, err := os.Open(device)
		if err != nil {
			continue
		}
		var name [256]byte
		_, _, failed := unix.Syscall(unix.SYS_IOCTL, file.Fd(), blkZName, uintptr(unsafe.Pointer(&name)))
		if file.Close(); failed == 0 && unix.ByteSliceToString(name[:]) == volume && !strings.Contains(device, "p") {
			return device
		}
	}
	return ""
}

func TestADiskOnARealZvol(t *testing.T) {
	if _, err := os.Stat("/sys/module/zfs"); err != nil {
		t.Skip("only OpenZFS has zvols here; see test/openzfs")
	}
	s := newScene(t, sim.Options{Plain: true, RealZFS: true})
	s.Must(sim.SetBrand(s.Dir, "bhyve", true))
	contents := bootCode + strings.Repeat("\x00", 1<<20) + "an end that fills no sector"
	s.Write("os.raw", contents)
	spec := func(size string) string {
		return s.Spec(vmSpec("{name: boot, size: " + size + ", image: os.raw, properties: {volblocksize: 16K, compression: lz4}}, " +
			"{name: spare, size: 1G, properties: {refreservation: none}}"))
	}
	volume := s.rootPool() + "/data/app/boot"
	link := func() {
		s.Until("the zvol's device", func() bool { return deviceOf(volume) != "" })
		path := zvolPath(s.Rig, volume)
		s.Must(os.MkdirAll(filepath.Dir(path), 0o755))
		s.Must(os.RemoveAll(path))
		s.Must(os.Symlink(deviceOf(volume), path))
	}

	s.Fault(sim.Fault{Tool: "zfs", Match: "-V", ChangingOnly: true, Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", spec("4M")).Exits(rig.Killed)
	s.ClearFaults()
	s.Quiet()
	link()
	s.writeDisk(volume, strings.Repeat("half-written", 50000))

	// The new zvol may have another device, which sledctl must not look for until it is linked.
	pause := s.Fault(sim.Fault{Tool: "zfs", Match: "-V", ChangingOnly: true, Effect: sim.Hang, After: true})
	replay := s.Start("replay")
	s.Until("the zvol to be made again", func() bool { return s.Fired(pause) > 0 && deviceOf(volume) != "" || replay.Exited() })
	link()
	s.ClearFaults()
	s.ends(replay, 0)
	if s.onDisk(volume) != contents {
		t.Error("the zvol does not hold just the image")
	}

	s.writeDisk(volume, "A")
	s.OK("launch", "-f", spec("8M"))
	sceneEqual(s, "the size", s.Tool("zfs", "get", "-Hpo", "value", "volsize", volume), "8388608\n")
	s.Run("launch", "-f", spec("6M")).Exits(4).Says("only grows")
	s.OK("restart", "app")
	if s.onDisk(volume) != "A"+contents[1:] {
		t.Error("the zvol has lost what the guest wrote")
	}
	s.changesNothing(0, "replay", "--verify")
	s.purgeAll()
}
