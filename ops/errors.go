package ops

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// Errors that decide an exit code.
var (
	ErrUsage   = errors.New("bad usage")
	ErrRefused = errors.New("refused")
	// ErrUnknown is a listing that failed, so that the work is still to do.
	ErrUnknown = errors.New("the host's state is unknown")
	// ErrChanged marks an error that came after the command had changed the ledger or the host.
	ErrChanged = errors.New("something was changed")
)

// Usagef returns an error that matches ErrUsage.
func Usagef(format string, args ...any) error {
	return step.Mark(fmt.Errorf(format, args...), ErrUsage)
}

func refusedf(format string, args ...any) error {
	return step.Mark(fmt.Errorf(format, args...), ErrRefused)
}

func unknown(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnknown, err)
}

// unlisted is the error for a pool whose listing failed, or nil.
func unlisted(storage facts.Pools) error {
	if o := storage.Unknown(); o != nil {
		return step.Mark(errors.New(o.Reason), ErrUnknown)
	}
	return nil
}

func refusal(name string, o *facts.Obstacle) error {
	if o.Advice == "" {
		return refusedf("%s: refused: %s", name, o.Reason)
	}
	return refusedf("%s: refused: %s\n  %s", name, o.Reason, o.Advice)
}

func refusals(byName map[string]*facts.Obstacle) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		errs = append(errs, refusal(name, byName[name]))
	}
	return errors.Join(errs...)
}
