package ledger

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sledctl/sledctl/test/testhost"
)

func TestFullPoolShowsBeforeAnyWrite(t *testing.T) {
	testhost.RealZFS(t)
	s := &sled{TB: t, root: t.TempDir()}
	must := func(tool string, args ...string) {
		t.Helper()
		if output, err := exec.Command(tool, args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", tool, err, output)
		}
	}
	pool, device := "sledctl-test-"+rand.Text()[:10], filepath.Join(s.root, "disk")
	s.must(errors.Join(os.WriteFile(device, nil, 0o600), os.Truncate(device, 128<<20)))
	must("zpool", "create", "-m", filepath.Join(s.root, "int"), pool, device)
	t.Cleanup(func() { s.await(func() bool { return exec.Command("zpool", "destroy", pool).Run() == nil }) })
	s.addDisk("a")
	s.addDisk("b")
	s.init()
	must("zfs", "snapshot", pool+"@synced")
	must("zfs", "set", "refquota=300K", pool)
	s.wantHealth(s.verify(), Unwritable, Unwritable)
	must("zfs", "set", "refquota=none", pool)
	s.wantHealth(s.verify(), Good, Good)
}
