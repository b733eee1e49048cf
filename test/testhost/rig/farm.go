package rig

import (
	"errors"
	"io/fs"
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

// Save remembers an idle sandbox of simulated ZFS, and returns what puts it back so.
func (r *Rig) Save() (restore func() error) {
	r.T.Helper()
	var steps []func() error
	sledsim, err := filepath.EvalSymlinks(sim.ToolPath(r.Dir, "zfs"))
	r.Must(err)
	r.Must(filepath.Walk(r.Dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || path == sledsim:
		case info.IsDir():
			steps = append(steps, func() error { return errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, info.Mode())) })
		case info.Mode().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			steps = append(steps, func() error {
				return errors.Join(os.WriteFile(path, content, info.Mode()), os.Chtimes(path, info.ModTime(), info.ModTime()))
			})
		default:
			var target string
			target, err = os.Readlink(path)
			steps = append(steps, func() error { return os.Symlink(target, path) })
		}
		return err
	}))
	return func() error {
		for _, folder := range []string{r.Dir, filepath.Dir(sledsim)} {
			entries, err := os.ReadDir(folder)
			for _, entry := range entries {
				if path := filepath.Join(folder, entry.Name()); !within(sledsim, path) {
					err = errors.Join(err, os.RemoveAll(path))
				}
			}
			if err != nil {
				return err
			}
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

// Quiet waits until no process is at work in the sandbox, such as a command that outlived a killed sledctl. It needs
// Linux's /proc to see them.
func (r *Rig) Quiet() {
	r.T.Helper()
	r.Until("the sandbox's commands to end", func() bool {
		processes, _ := filepath.Glob("/proc/[0-9]*")
		return !slices.ContainsFunc(processes, func(process string) bool {
			program, _ := os.Readlink(process + "/exe")
			// A child that is yet to exec has its parent's folder.
			folder, _ := os.Readlink(process + "/cwd")
			return within(program, r.Dir) || folder == r.Dir
		})
	})
}
