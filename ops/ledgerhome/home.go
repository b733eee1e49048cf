// Package ledgerhome keeps a plain host's ledger in a dataset of its own, which
// all boot environments share. /var/lib/sledctl is then a link into it.
//
// The dataset is not mounted there itself: an older boot environment has files in
// that folder, and one mount that fails for that keeps an illumos host from booting.
package ledgerhome

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// Where the ledger lives unless the setting ledger.paths says otherwise.
const (
	SledPath  = "/pool/int/*/config/sledctl"
	PlainPath = "/var/lib/sledctl"
)

// Home is where a host's ledger is looked for.
type Home struct {
	// HostRoot and LedgerPaths are the settings host_root and ledger.paths.
	HostRoot    string
	LedgerPaths []string
}

func (h Home) below(path string) string { return filepath.Join("/", h.HostRoot, path) }

func (h Home) link() string       { return h.below(PlainPath) }
func (h Home) moving() string     { return h.link() + ".moving" }
func (h Home) mountpoint() string { return h.below("/var/sledctl") }

// folder appears whole, and from then on is the ledger. Being below the
// mountpoint, it cannot be written while the dataset is not mounted.
func (h Home) folder() string { return filepath.Join(h.mountpoint(), "ledger") }

// isOurs is false if the operator has chosen the ledger's place, by the setting or by a link.
func (h Home) isOurs() bool {
	if target, err := os.Readlink(h.link()); err == nil && target != h.folder() {
		return false
	}
	return slices.Contains(h.LedgerPaths, h.link()) &&
		!slices.ContainsFunc(h.LedgerPaths, func(path string) bool { return path != h.link() && path != h.below(SledPath) })
}

func (h Home) isLinked() bool {
	target, _ := os.Readlink(h.link())
	return target == h.folder()
}

// Paths returns ledger.Options.Paths. They lead to the right copy even before Settle
// has run in this boot environment. It runs no command.
func (h Home) Paths() []string {
	switch {
	case !h.isOurs() || h.isLinked():
	case exists(h.folder()):
		paths := slices.Clone(h.LedgerPaths)
		paths[slices.Index(paths, h.link())] = h.folder()
		return paths
	case exists(h.moving()):
		// As a glob it stops being a place once the move is finished.
		return append(slices.Clone(h.LedgerPaths), h.moving()+"*")
	}
	return h.LedgerPaths
}

// Options say what kind of command is about to run.
type Options struct {
	// Create makes room for a ledger that does not exist yet. It is for a plain host only.
	Create bool
	DryRun bool
}

// Result is what Settle did, or in a dry run would do. Each text is one line, or empty.
type Result struct {
	Note string
	// Warning says why the ledger stays in the boot environment, where it still serves.
	Warning string
	// Mounted means that the ledger was out of sight until its dataset was mounted.
	Mounted bool
}

// Settle comes before a command's first use of the ledger for a change. It makes,
// mounts and fills the dataset as needed, and can be killed and repeated. Once all
// is in place it runs no command. After an error the ledger must not be used,
// since the copy in sight may be a stale one.
func (h Home) Settle(ctx context.Context, zfs *zfsx.ZFS, l *ledger.Ledger, options Options) (Result, error) {
	if !h.isOurs() || h.isLinked() && exists(h.folder()) {
		return Result{}, nil
	}
	state, err := l.Read(ctx)
	switch {
	case errors.Is(err, ledger.ErrLocked), errors.Is(err, ledger.ErrHung):
		return Result{}, err
	case err == nil && state.Host == ledger.Sled:
		return Result{}, nil
	}
	var result Result
	name, err := h.datasetName(ctx, zfs)
	settle := func() (err error) { result, err = h.settle(ctx, zfs, name, options); return err }
	switch {
	case name == "":
	case options.DryRun:
		err = settle()
	default:
		err = l.Exclusively(ctx, settle)
	}
	// A command that failed says nothing about the ledger, so there is no copy to repair.
	if _, ofHost := errors.AsType[*run.Error](err); ofHost {
		err = fmt.Errorf("could not reach the ledger's dataset: %w", err)
	} else if err != nil && ctx.Err() == nil && !errors.Is(err, ledger.ErrUnusable) {
		err = fmt.Errorf("%w: %w", ledger.ErrUnusable, err)
	}
	return result, err
}

func (h Home) settle(ctx context.Context, zfs *zfsx.ZFS, name string, options Options) (Result, error) {
	inSight := exists(h.folder())
	found, err := h.ensureMounted(ctx, zfs, name, options.DryRun)
	if err != nil {
		return Result{}, err
	}
	result := Result{Mounted: !inSight && exists(h.folder())}
	switch {
	case h.isLinked() && exists(h.folder()):
		result.Note = "the ledger's dataset " + name + " is mounted"
		return result, nil
	case exists(h.folder()) && (exists(h.link()) || exists(h.moving())):
		result.Note = fmt.Sprintf("the ledger is in %s; this boot environment's older copy goes to %s", name, h.aside())
	case exists(h.folder()):
		result.Note = "the ledger is in " + name + "; this boot environment gets a link to it"
	case exists(filepath.Join(h.link(), ledger.FileName)) || exists(h.moving()):
		result.Note = "the ledger moves to " + name + ", which all boot environments share"
	case options.Create:
		result.Note = "the ledger goes in " + name + ", which all boot environments share"
	default:
		return Result{}, nil
	}
	if !found {
		err = h.create(ctx, zfs, name, options.DryRun)
	}
	if err == nil && !options.DryRun {
		err = h.move()
	}
	// A zone must not stay down for a move that can be made later.
	if err != nil && ctx.Err() == nil && !exists(h.folder()) && !exists(h.moving()) && !h.isLinked() {
		return Result{Warning: fmt.Sprintf("the ledger stays in this boot environment, since %s cannot take it: %v", name, err)}, nil
	}
	return result, err
}

// exists is true in doubt, so that what cannot be seen is never taken for absent.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
