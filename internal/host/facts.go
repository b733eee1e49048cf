package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/internal/run"
)

// Uptime reads the monotonic clock, which all processes of one boot share and setting the date does not move.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return time.Duration(now.Nano())
}

// Build returns the operating system's build, as uname -v prints it. It is read once in a boot.
func (d *RunDir) Build(ctx context.Context, runner *run.Runner) (string, error) {
	path := d.Path("build")
	if known, err := os.ReadFile(path); err == nil && len(known) > 0 {
		return string(known), nil
	}
	out, err := runner.Run(ctx, run.Command{Tool: "uname", Args: []string{"-v"}})
	if err != nil {
		return "", err
	}
	build, whole := strings.CutSuffix(out.Stdout, "\n")
	if !whole || build == "" {
		return "", errors.New("uname -v printed no whole line")
	}
	_ = publish(path, build) // a full run_dir only costs time
	return build, nil
}

// ClockSynced runs timeCheck, a command line that is split as a shell would but not given to one. The clock is
// synchronised if it exits 0; if not, why says what happened.
func ClockSynced(ctx context.Context, runner *run.Runner, timeCheck string) (ok bool, why string) {
	words, err := shellquote.Split(timeCheck)
	if err != nil {
		return false, fmt.Sprintf("time_check %q: %v", timeCheck, err)
	}
	if len(words) == 0 {
		return false, "time_check is not set"
	}
	if _, err := runner.Run(ctx, run.Command{Tool: words[0], Args: words[1:]}); err != nil {
		return false, err.Error()
	}
	return true, ""
}

// FreeBytes returns the room left on the filesystem that holds dir.
func FreeBytes(dir string) (uint64, error) {
	free, err := freeBytes(dir)
	if err != nil {
		return 0, fmt.Errorf("free space of %s: %w", dir, err)
	}
	return free, nil
}
