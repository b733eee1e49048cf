package zfsx

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/sledctl/sledctl/internal/run"
)

// What a failed command complained of. Such an error also wraps the *run.Error.
var (
	ErrExists = errors.New("already exists")
	// ErrNotFound does not prove a dataset gone: ZFS says the same when its pool is not imported.
	ErrNotFound = errors.New("does not exist")
	ErrNoParent = errors.New("parent does not exist")
	ErrBusy     = errors.New("busy")
	ErrMounted  = errors.New("already mounted")
	ErrNoKey    = errors.New("encryption key not loaded")

	ErrNotMounted = errors.New("not mounted")
	// ErrHasChildren is a plain destroy that met children or snapshots.
	ErrHasChildren = errors.New("has children or snapshots")
	ErrHasClones   = errors.New("has clones")
	ErrNotLatest   = errors.New("more recent snapshots exist")
	// ErrRejected is a property or a value that ZFS refuses.
	ErrRejected = errors.New("property refused")
	ErrNoSpace  = errors.New("out of space")
	// ErrInUse is a disk that zpool will not make a pool on without force.
	ErrInUse = errors.New("the disk may be in use")

	ErrWrongKey  = errors.New("wrong key")
	errKeyLoaded = errors.New("key already loaded")
)

// What may be found without a command that fails.
var (
	ErrKeyAbsent = errors.New("the key is not there")
	ErrChanged   = errors.New("changed since it was listed")
	ErrHeld      = errors.New("has a held snapshot")
	// ErrNoPrograms means that DestroyAll left a tree untouched, for Destroy: the host has no channel programs, or the
	// tree has a volume or a filesystem that is mounted by hand or in a zone.
	ErrNoPrograms = errors.New("no channel program can destroy it")
)

// ErrListing means a command's output was cut short or malformed, and proves nothing.
var ErrListing = errors.New("unusable listing")

func badListing(command, format, detail string) error {
	return fmt.Errorf("%s: %w: %s", command, ErrListing, fmt.Sprintf(format, detail))
}

type complaint struct {
	error
	kind error
}

func (c complaint) Unwrap() []error { return []error{c.error, c.kind} }

func classify(err error) error {
	failure, ok := errors.AsType[*run.Error](err)
	if !ok || failure.Exit == run.NoExit {
		return err
	}
	for line := range strings.Lines(failure.Stderr) {
		if kind := kindOf(strings.TrimSpace(line)); kind != nil {
			return complaint{err, kind}
		}
	}
	return err
}

// refused reports whether err is a usage error that says text: the way in which a zfs shows that it lacks something.
func refused(err error, text string) bool {
	const exitUsage = 2
	return run.ExitCode(err) == exitUsage && run.Complains(err, text)
}

// rejection matches libzfs's reasons for refusing a property. Many start with the property's name, quoted.
var rejection = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^cannot (set property for|create) '[^']*': ('|invalid (property|numeric|boolean)|` +
		`bad (numeric|property)|numeric value|size is (less|greater) than|use 'none' to|volume (block )?size|property |` +
		`pool (and or dataset )?must be upgraded)`)
})

// keyComplaint matches what libzfs says of a key, in a load or a create.
var keyComplaint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:Key load error|cannot create '[^']*'): (?:(Key already loaded)|(Failed to open key)|` +
		`Incorrect key|Invalid hex|(?:Raw key|Hex key|Passphrase) too )`)
})

// kindOf reads a line of the form "cannot VERB 'NAME': REASON". Only the reason counts: a name can hold any words.
func kindOf(line string) error {
	if strings.HasPrefix(line, "could not find any snapshots to destroy") {
		return ErrNotFound
	}
	if strings.HasPrefix(line, "cannot create '") &&
		(strings.Contains(line, "': no such pool '") || strings.Contains(line, "': no such parent '")) {
		return ErrNoParent
	}
	if line == "invalid vdev specification" {
		return ErrInUse
	}
	switch match := keyComplaint().FindStringSubmatch(line); {
	case match == nil:
	case match[1] != "":
		return errKeyLoaded
	case match[2] != "":
		return ErrKeyAbsent
	default:
		return ErrWrongKey
	}
	if rejection().MatchString(line) {
		return ErrRejected
	}
	at := strings.LastIndex(line, ": ")
	if at < 0 || !strings.HasPrefix(line, "cannot ") && !strings.HasPrefix(line, "umount: ") {
		return nil
	}
	switch strings.TrimRight(line[at+len(": "):], ".,") {
	case "dataset already exists", "pool already exists", "a pool with that name already exists", "a pool with that name is already created/imported":
		return ErrExists
	case "dataset does not exist", "no such pool", "no such pool available":
		return ErrNotFound
	case "parent does not exist":
		return ErrNoParent
	case "dataset is busy", "pool or dataset is busy", "mountpoint or dataset is busy",
		"Device busy", "Device or resource busy", "target is busy":
		return ErrBusy
	case "filesystem already mounted":
		return ErrMounted
	case "encryption key not loaded", "encryption root's key is not loaded or provided":
		return ErrNoKey
	case "not currently mounted":
		return ErrNotMounted
	case "filesystem has children", "volume has children":
		return ErrHasChildren
	case "filesystem has dependent clones", "volume has dependent clones", "snapshot has dependent clones":
		return ErrHasClones
	case "more recent snapshots exist", "more recent snapshots or bookmarks exist":
		return ErrNotLatest
	case "out of space", "No space left on device":
		return ErrNoSpace
	}
	return nil
}
