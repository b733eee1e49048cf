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
	Stdout  string // as printed, if the command complains there; Error masks it and gives its end
	Cause   error

	secrets []string
}

// NewError returns the failure of c. Callers need it for a command that exits 0 although its output shows it failed.
func NewError(ctx context.Context, c Command, out Output, cause error) *Error {
	secrets := c.secrets(ctx)
	e := &Error{Command: c.masked(secrets), Exit: NoExit, Stderr: out.Stderr, Cause: cause, secrets: secrets}
	if c.ComplainsOnStdout {
		e.Stdout = out.Stdout
	}
	if exit, ok := errors.AsType[*exec.ExitError](cause); ok {
		e.Exit = exit.ExitCode()
	}
	return e
}

// Error returns the command, how it ended and what it complained of, with secrets masked.
func (e *Error) Error() string {
	text := e.Command + ": "
	if e.Cause != nil {
		text += e.Cause.Error()
	} else {
		text += fmt.Sprintf("exit status %d", e.Exit)
	}
	complaint := strings.TrimSpace(Mask(e.Stderr, e.secrets)) + "\n" + tail(Mask(e.Stdout, e.secrets))
	if complaint = strings.TrimSpace(complaint); complaint != "" {
		text += ": " + complaint
	}
	return text
}

// tail returns the last lines of text, as many as make a readable message.
func tail(text string) string {
	const mostLines, mostBytes = 20, 4096
	text = strings.ToValidUTF8(text[max(0, len(text)-mostBytes):], "")
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-mostLines):], "\n")
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// ExitCode is NoExit unless err is the failure of a command that exited by itself.
func ExitCode(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Exit
	}
	return NoExit
}

// Complains reports whether err is the failure of a command that exited by itself, with text on stderr.
func Complains(err error, text string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Exit != NoExit && strings.Contains(failure.Stderr, text)
}

// Complaint is a text on stderr, and the failure that it means.
type Complaint struct {
	Text  string
	Means error
}

// Classify wraps err in the meaning of the first of complaints that its command made.
func Classify(err error, complaints ...Complaint) error {
	for _, complaint := range complaints {
		if Complains(err, complaint.Text) {
			return fmt.Errorf("%w: %w", complaint.Means, err)
		}
	}
	return err
}

// interruption turns a context's error into the cause of a failure.
func interruption(err error, after time.Duration) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w after %s", ErrTimeout, after.Round(time.Millisecond))
	}
	return err
}
