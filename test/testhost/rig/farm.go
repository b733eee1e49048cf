package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// Farm makes sandboxes for tests that run thousands of commands: in memory, where the machine allows it.
type Farm struct{ dir, sledsim string }

// NewFarm makes a farm that is removed, with its sandboxes, when the test ends.
func NewFarm(t testing.TB) *Farm {
	t.Helper()
	program, err := os.ReadFile(testhost.Binary(t, "sledsim"))
	if err != nil {
		t.Fatal(err)
	}
	// /dev/shm may be absent, small, or mounted noexec.
	for _, parent := range []string{"/dev/shm", os.TempDir()} {
		var dir string
		if dir, err = os.MkdirTemp(parent, "farm"); err != nil {
			continue
		}
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		farm := &Farm{dir, filepath.Join(dir, "sledsim")}
		// A child forked while the file is open for writing would make it busy.
		syscall.ForkLock.RLock()
		err = os.WriteFile(farm.sledsim, program, 0o755)
		syscall.ForkLock.RUnlock()
		if err = errors.Join(err, exec.Command(farm.sledsim, "--help").Run()); err == nil {
			return farm
		}
	}
	t.Fatal(err)
	return nil
}

// New is rig.New, with simulated ZFS only.
func (f *Farm) New(t testing.TB, options sim.Options) *Rig {
	t.Helper()
	dir, err := os.MkdirTemp(f.dir, "sled")
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		options.Binary = f.sledsim
		err = sim.Create(dir, options)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := At(t, dir)
	r.OK("init")
	return r
}

// Quiet waits until no process is at work in the sandbox, such as a command that outlived a killed sledctl. It needs
// Linux's /proc to see them.
func (r *Rig) Quiet() {
	r.T.Helper()
	r.Until("the sandbox's commands to end", func() bool {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		return !slices.ContainsFunc(processes, func(process string) bool {
			program, err := os.Readlink(process + "/exe")
			if err != nil {
				return false
			}
			// A child that is yet to exec has its parent's folder.
			folder, _ := os.Readlink(process + "/cwd")
			return within(program, r.Dir) || folder == r.Dir
		})
	})
}
