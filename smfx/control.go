package smfx

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Enable asks for an instance to be enabled, and does not wait for it to start.
func (s *SMF) Enable(ctx context.Context, zone string, fmri names.FMRI) error {
	return s.svcadm(ctx, zone, "enable", fmri)
}

// Restart asks for an instance to be restarted if it is running, and does not wait.
func (s *SMF) Restart(ctx context.Context, zone string, fmri names.FMRI) error {
	return s.svcadm(ctx, zone, "restart", fmri)
}

// Disable disables an instance and waits until it is, also if it is in maintenance or its stop method fails.
func (s *SMF) Disable(ctx context.Context, zone string, fmri names.FMRI) error {
	ctx, cancel := context.WithTimeout(ctx, s.runner.Timeouts().Change)
	defer cancel()
	// Not disable -s, which never returns if a failing stop method leads to maintenance.
	if err := s.svcadm(ctx, zone, "disable", fmri); err != nil || run.IsDryRun(ctx) {
		return err
	}
	return poll(ctx, "waiting for "+string(fmri)+" to stop", 5*time.Millisecond, func() (bool, error) {
		status, err := s.status(ctx, zone, fmri)
		if status.rests(Maintenance) {
			return false, s.svcadm(ctx, zone, "disable", fmri)
		}
		return status.rests(Disabled) || status.State == Absent, err
	})
}

func (s *SMF) svcadm(ctx context.Context, zone, verb string, fmri names.FMRI) error {
	_, err := s.runOn(ctx, zone, fmri, run.Command{Tool: "svcadm", Args: []string{verb}, Class: run.Change})
	return err
}

// BlockedError says that an instance will not come online by itself.
type BlockedError struct {
	FMRI   names.FMRI
	Status Status
}

func (e *BlockedError) Error() string {
	if e.Status.State == Maintenance {
		return fmt.Sprintf("%s is in maintenance", e.FMRI)
	}
	return fmt.Sprintf("%s is %s", e.FMRI, e.Status.State)
}

// AwaitImport blocks until ManifestImport is online in a zone whose boot has returned, or ctx ends. It returns a
// *BlockedError if that instance, or one that it requires, is in maintenance, and ErrUnavailable if the repository goes
// away after it has answered. A dry run does not wait.
func (s *SMF) AwaitImport(ctx context.Context, zone string) error {
	if run.IsDryRun(ctx) {
		return nil
	}
	answered := false
	return poll(ctx, "waiting for "+string(ManifestImport), 25*time.Millisecond, func() (bool, error) {
		status, err := s.status(ctx, zone, ManifestImport)
		switch {
		case errors.Is(err, ErrUnavailable) && (!answered || strings.Contains(err.Error(), vanished)):
			return false, nil
		case err != nil || status.up():
			return true, err
		case status.rests(Maintenance), status.rests(Disabled):
			return true, &BlockedError{ManifestImport, status}
		}
		answered = true
		// Until svc.startd has seen the instance the early import may be at work, and a write would break it.
		if status.State == Absent || status.State == Unseen {
			return false, nil
		}
		return s.blockOnImport(ctx, zone)
	})
}

// blockOnImport waits with svcadm enable -s, which changes nothing in an instance that is enabled.
func (s *SMF) blockOnImport(ctx context.Context, zone string) (online bool, err error) {
	const exitService, exitDependency = 3, 4
	_, err = s.runOn(ctx, zone, ManifestImport, run.Command{Tool: "svcadm", Args: []string{"enable", "-s"}})
	switch {
	case run.ExitCode(err) == exitDependency:
		// This early, a dependency that is absent or disabled may be about to be imported or enabled.
		blocker, status, err := s.BlockedBy(ctx, zone, ManifestImport)
		if status.State == Maintenance {
			return false, &BlockedError{blocker, status}
		}
		return false, err
	case run.ExitCode(err) == exitService, errors.Is(err, ErrNoInstance), errors.Is(err, run.ErrTimeout):
		return false, nil // the next look tells why
	}
	return true, err
}

// poll calls try until it is done or fails, with pauses that double up to half a second.
func poll(ctx context.Context, what string, pause time.Duration, try func() (done bool, err error)) error {
	for ; ; pause = min(2*pause, 500*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("%s: %w", what, run.ErrTimeout)
			}
			return fmt.Errorf("%s: %w", what, ctx.Err())
		}
	}
}
