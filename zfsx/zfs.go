// Package zfsx runs zfs, zpool and diskinfo: it builds each command, parses its output and turns its complaints into
// typed errors. It works on illumos, OpenZFS and zfs-fuse, which gets a slower way where it lacks one. It holds no
// policy: it retries nothing, and never forces an import, an unmount or a destroy.
package zfsx

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	zfs "github.com/mistifyio/go-zfs/v3"

	"github.com/sledctl/sledctl/internal/run"
)

// ZFS is the host's ZFS. It is safe for concurrent use.
type ZFS struct {
	runner  *run.Runner
	endMark string // see table
	// What the host's zfs was found to lack.
	noEncryption, noTypeFilter, noPrograms atomic.Bool
}

// New returns the ZFS whose tools runner finds.
func New(runner *run.Runner) *ZFS {
	return &ZFS{runner: runner, endMark: "end:" + strings.ToLower(rand.Text()[:12])}
}

// Setup prepares the process for go-zfs, which has one global deadline and passes on the process's own environment.
// Call it once, at start.
func Setup(toolPath string, timeouts run.Timeouts) {
	runner := run.New(toolPath, timeouts)
	for _, variable := range runner.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // fails only for a NUL, and then no tool is found either
	}
	zfs.SetRunner(&zfs.Runner{Timeout: runner.Timeouts().Change, Grace: run.Grace / 2})
}

func (z *ZFS) query(ctx context.Context, tool string, args ...string) (run.Output, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: tool, Args: args})
	return out, classify(err)
}

func (z *ZFS) change(ctx context.Context, tool string, args ...string) error {
	_, err := z.runner.Run(ctx, run.Command{Tool: tool, Args: args, Class: run.Change})
	return classify(err)
}

// changeByLibrary makes a go-zfs call that runs zfs with args.
func (z *ZFS) changeByLibrary(ctx context.Context, call func() error, args ...string) error {
	// go-zfs runs the zfs on the process's PATH. If that is not the runner's, it may reach other pools.
	ours, _ := z.runner.Find("zfs")
	if theirs, _ := exec.LookPath("zfs"); theirs != ours {
		return z.change(ctx, "zfs", args...)
	}
	_, err := z.runner.Delegate(ctx, run.Command{Tool: "zfs", Args: args, Class: run.Change}, func() (run.Output, error) {
		err := call()
		if failure, ok := errors.AsType[*zfs.Error](err); ok {
			return run.Output{Stderr: failure.Stderr}, failure.Err
		}
		return run.Output{}, err
	})
	return classify(err)
}
