package zfs_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// These tests hold the model and OpenZFS to the same expectations. zfs-fuse is too old for them.

// TestMain lets the test binary serve as a sandbox's tools.
func TestMain(m *testing.M) {
	if exit, isTool := sim.RunAsTool(); isTool {
		os.Exit(exit)
	}
	os.Exit(m.Run())
}

func onModernHosts(t *testing.T, test func(*testing.T, tool.Host)) {
	t.Run("sim", func(t *testing.T) { test(t, tool.Host{}) })
	t.Run("real", func(t *testing.T) {
		if _, err := os.Stat("/sys/module/zfs"); err != nil {
			t.Skip("needs OpenZFS: make test-openzfs")
		}
		test(t, tool.Host{RealZFS: true})
	})
}

func withCrypt(t *testing.T, test func(*rig)) {
	onModernHosts(t, func(t *testing.T, host tool.Host) { test(newRig(t, host, zfs.PoolSpec{Crypt: true})) })
}

func (r *rig) reinsert(how zfs.Insertion) {
	r.Helper()
	r.ok(r.Pull(r.pool.Name))
	r.ok(r.Insert(r.pool.Name, how))
}

func TestKeys(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.do("zfs create $P/crypt/a")
		r.write("tank/crypt/a/f", "secret")
		r.prints("zfs get -H -o value,source keyformat $P $P/crypt/a", "none\tdefault", "raw\t-")
		r.fails("zfs unload-key $P/crypt", 255, "Key unload error: '$P/crypt' is busy.")
		r.fails("zfs load-key $P/crypt", 255, "Key load error: Key already loaded for '$P/crypt'.")
		r.fails("zfs rename $P/crypt/a $P/a", 1, "cannot rename '$P/crypt/a': cannot move encrypted child outside of its encryption root")
		r.do("zfs snapshot $P/crypt/a@s", "zfs rename $P/crypt/a@s @t")

		r.reinsert(zfs.Insertion{Locked: true})
		r.prints("zfs list -H -o keystatus,encryption,mounted", "-\toff\tyes", "unavailable\taes-256-gcm\tno", "unavailable\taes-256-gcm\tno")
		r.fails("zfs create $P/crypt/b", 1, "cannot create '$P/crypt/b': encryption root's key is not loaded or provided")
		r.fails("zfs mount $P/crypt", 1, "cannot mount '$P/crypt': encryption key not loaded")
		r.fails("zfs load-key $P/crypt/a", 255, "Keys must be loaded for encryption root")
		if _, stderr, _ := r.pipe(strings.Repeat("x", 32), "zfs load-key -L prompt $P/crypt"); !strings.Contains(stderr, "Incorrect key") {
			r.Errorf("with a wrong key: %q", stderr)
		}

		r.do("zfs load-key $P/crypt")
		r.holds("tank/crypt/a/f", "")
		r.do("zfs mount $P/crypt", "zfs mount $P/crypt/a")
		r.holds("tank/crypt/a/f", "secret")
		r.reinsert(zfs.Insertion{})
		r.holds("tank/crypt/a/f", "secret")
	})
}

func TestCloneNeedsNoKeyUntilItMounts(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.do("zfs create $P/crypt/a")
		r.write("tank/crypt/a/f", "secret")
		r.do("zfs snapshot $P/crypt/a@s")
		r.reinsert(zfs.Insertion{Locked: true})
		r.fails("zfs clone $P/crypt/a@s $P/crypt/c", 1, "cannot mount '$DIR/tank/crypt/c': encryption key not loaded")
		r.do("zfs clone -o canmount=noauto $P/crypt/a@s $P/crypt/d", "zfs load-key $P/crypt", "zfs mount $P/crypt", "zfs mount $P/crypt/c")
		r.holds("tank/crypt/c/f", "secret")
	})
}

func TestImportSkipsWholeSubtrees(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.do("zfs create -o encryption=off $P/crypt/clear", "zfs create -o canmount=noauto $P/noauto", "zfs create $P/noauto/a",
			"zfs create -o canmount=off $P/off", "zfs create $P/off/a")
		const line = "zfs get -H -o value mounted $P/crypt/clear $P/noauto/a $P/off/a"
		r.reinsert(zfs.Insertion{Locked: true})
		r.prints(line, "no", "no", "yes")
		r.reinsert(zfs.Insertion{})
		r.prints(line, "yes", "no", "yes")
		r.ok(r.Reboot(false))
		r.prints(line, "yes", "yes", "yes")
	})
}

func TestSnapshotOfNothingIsAUsageError(t *testing.T) {
	withCrypt(t, func(r *rig) { r.fails("zfs snapshot $P/x@s", 2, "cannot open '$P/x': dataset does not exist\nusage:") })
}

func TestSandboxGetsItsKeyLate(t *testing.T) {
	onModernHosts(t, func(t *testing.T, host tool.Host) {
		r := &rig{TB: t, dir: t.TempDir()}
		binary, err := os.Executable()
		r.ok(err)
		r.ok(sim.Create(r.dir, sim.Options{Binary: binary, U2: 1, Crypt: true, RealZFS: host.RealZFS}))
		t.Cleanup(func() { r.ok(sim.Destroy(r.dir)) })
		view, err := sim.Inspect(r.dir)
		r.ok(err)
		pool := view.U2s()[0].Name
		prints := func(want string, args ...string) {
			t.Helper()
			out, err := exec.Command(sim.ToolPath(r.dir, "zfs"), append(args, pool+"/crypt")...).CombinedOutput()
			if err != nil || string(out) != want {
				t.Fatalf("zfs %s: %q, %v; want %q", args, out, err, want)
			}
		}
		state := []string{"list", "-H", "-o", "keystatus,mounted"}
		prints("available\tyes\n", state...)
		r.ok(sim.Reboot(r.dir, sim.RebootOptions{Cold: true}))
		r.ok(sim.Insert(r.dir, pool, sim.Insertion{Locked: true}))
		prints("unavailable\tno\n", state...)
		prints("", "load-key")
		prints("available\tno\n", state...)
		prints("", "mount")
		prints("available\tyes\n", state...)
	})
}
