package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// onTmpfs moves the copy onto a small filesystem of its own, at the same path.
func (m m2) onTmpfs() {
	content, dir := m.read(), filepath.Dir(m.file)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m,mode=0700"); err != nil {
		m.r.T.Skipf("cannot mount a tmpfs: %v", err)
	}
	m.r.T.Cleanup(func() { m.r.Must(syscall.Unmount(dir, syscall.MNT_DETACH)) })
	m.write(content)
}

// m2Unwritable has ways to make a copy on a tmpfs refuse writes, each giving the way back.
var m2Unwritable = map[string]func(m m2) (fix func()){
	"full": func(m m2) func() {
		filler := filepath.Join(filepath.Dir(m.file), "filler")
		if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			m.r.T.Fatalf("filling the disk gave %v", err)
		}
		return func() { m.r.Must(os.Remove(filler)) }
	},
	"read-only": func(m m2) func() {
		remount := func(flags uintptr) {
			// A process that another test is starting may hold the file open for an instant.
			m.r.Until("the remount", func() bool { return syscall.Mount("", filepath.Dir(m.file), "", syscall.MS_REMOUNT|flags, "") == nil })
		}
		remount(syscall.MS_RDONLY)
		return func() { remount(0) }
	},
}

// m2BigSpec is too large for the free pages of a small ledger.
func m2BigSpec(r *rig.Rig) string {
	labels := []string{"labels:"}
	for i := range 200 {
		labels = append(labels, fmt.Sprintf("  l%d: x%0900d", i, i))
	}
	return r.Spec(rig.Demo("web", labels...))
}

func TestLedgerWithOneCopyUnwritable(t *testing.T) {
	for name, refuse := range m2Unwritable {
		t.Run(name, func(t *testing.T) {
			eitherM2(t, func(r *rig.Rig, one, other m2) {
				one.onTmpfs()
				fix := refuse(one)
				r.OK("launch", "-f", m2BigSpec(r)).Says("warning", one.file)
				r.OK("stop", "db")
				r.Check()
				fix()
				r.OK("gc")
				one.wantHealth(ledger.Good)
				m2Alone(r, other, "web")
			})
		})
	}
}

func TestLedgerWithBothCopiesUnwritable(t *testing.T) {
	for name, refuse := range m2Unwritable {
		t.Run(name, func(t *testing.T) {
			r, _ := safeSled(t, rig.Demo("db", safeData))
			r.ProtectZone("db")
			var fixes []func()
			for _, m := range m2sOf(r) {
				m.onTmpfs()
				fixes = append(fixes, refuse(m))
			}
			spec, mark := m2BigSpec(r), r.Mark()
			r.Run("launch", "-f", spec).Exits(5)
			if changes := r.Changes(mark); len(changes) > 0 {
				t.Errorf("these ran with no intent recorded: %q", changes)
			}
			r.Reboot(sim.RebootOptions{})
			r.OK("replay", "--wait", "0s")
			m2WantRunning(r, "db")
			for _, fix := range fixes {
				fix()
			}
			r.OK("launch", "-f", spec)
			r.Check()
		})
	}
}

func TestFullM2sAreNotCalledGood(t *testing.T) {
	r, _ := safeSled(t)
	for _, m := range m2sOf(r) {
		m.onTmpfs()
		m2Unwritable["full"](m)
		m.wantHealth(ledger.Unwritable)
	}
	r.Run("doctor").Exits(1).Says("unwritable")
}
