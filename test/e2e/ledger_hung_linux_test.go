package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// hang covers the copy's folder with a FUSE mount that nothing serves, so that every call on it waits in the kernel.
func (m m2) hang() (answer func()) {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		m.r.T.Skipf("cannot use FUSE: %v", err)
	}
	folder := filepath.Dir(m.file)
	if err := syscall.Mount("hung", folder, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", device.Fd())); err != nil {
		m.r.Must(device.Close())
		m.r.T.Skipf("cannot mount with FUSE: %v", err)
	}
	answer = sync.OnceFunc(func() {
		m.r.Must(device.Close())
		m.r.Must(syscall.Unmount(folder, syscall.MNT_DETACH))
	})
	m.r.T.Cleanup(answer)
	return answer
}

func TestTheTwinServesWhileAnM2Hangs(t *testing.T) {
	onM2(t, 0, func(r *rig.Rig, one, other m2) {
		answer := one.hang()
		r.OK("stop", "db").Says("warning", one.file)
		one.wantHealth(ledger.Hung)
		answer()
		r.OK("gc")
		one.wantHealth(ledger.Good)
		m2Alone(r, other)
	})
}

func TestFollowObeysSIGTERMWhileAnM2Hangs(t *testing.T) {
	onM2(t, 1, func(r *rig.Rig, one, _ m2) {
		answer := one.hang()
		follower := r.Start("replay", "--follow")
		follower.Await("is hung")
		follower.Signal(syscall.SIGTERM).Exits(0)
		answer()
		r.Check()
	})
}
