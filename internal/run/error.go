package run

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

var (
	// ErrTimeout means a deadline passed: the command's own, or its context's.
	ErrTimeout = errors.New("timed out")
	// ErrNoTool means the command's program was not found.
	ErrNoTool = errors.New("tool not found")
)

// NoExit is the exit code of a command that did not exit by itself: it never started, or was killed.
const NoExit = -1

// Error is a command's failure.
type Error struct {
	Command string // quoted for a shell, secrets masked
	Exit    int    // or NoExit
	Stderr  string // as printed, for classifying the failure; Error masks it
	Cause   error

	secrets []string
}

func newError(ctx context.Context, c Command, stderr string, cause error) *Error {
	secrets := secretsOf(ctx)
	e := &Error{Command: c.masked(secrets), Exit: NoExit, Stderr: stderr, Cause: cause, secrets: secrets}
	if exit, ok := errors.AsType[*exec.ExitError](cause); ok {
		e.Exit = exit.ExitCode()
	}
	return e
}

// Error gives the command, how it ended and what it complained of, with secrets masked.
func (e *Error) Error() string {
	text := e.Command + ": "
	if e.Cause != nil {
		text += e.Cause.Error()
	} else {
		text += fmt.Sprintf("exit status %d", e.Exit)
	}
	if complaint := strings.TrimSpace(Mask(e.Stderr, e.secrets)); complaint != "" {
		text += ": " + complaint
	}
	return text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// interruption turns a context's error into the cause of a failure.
func interruption(err error, after time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w after %s", ErrTimeout, after.Round(time.Millisecond))
	}
	return err
}
