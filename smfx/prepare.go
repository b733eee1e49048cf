package smfx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/internal/run"
)

// Preparation is what a halted root must hold before its zone boots.
type Preparation struct {
	Root      string // the real path of ZONEPATH/root
	Catalog   *Catalog
	Instances []Instance
	// Booted says that the root has booted before, so that its repository holds old values.
	Booted bool
	// RediscoverLinks has the next boot of a root that has booted look for links again.
	RediscoverLinks bool
	// HadSecrets says that an earlier value was a secret, which a backup of the repository may hold.
	HadSecrets bool
}

// Prepare sees to it that no listed instance starts with other values than these, or at all unless it is Enabled. The
// zone must be halted, and stay so until Prepare has succeeded. It can be repeated, also after a kill.
//
// An instance that the manifests lack is made, unless it would be disabled and empty. One whose service the root does
// not have is passed over: it cannot start.
//
// Where a site profile suffices Prepare runs no command. Otherwise it edits the root's repository with svccfg.
func (s *SMF) Prepare(ctx context.Context, p Preparation) error {
	p.Catalog = cmp.Or(p.Catalog, &Catalog{})
	p.Instances = slices.Clone(p.Instances)
	removes := p.HadSecrets
	for i := range p.Instances {
		instance := &p.Instances[i]
		removes = removes || len(instance.Remove) > 0
		instance.Properties, instance.Remove = p.Catalog.restore(instance.FMRI, instance.Properties, instance.Remove)
	}
	profile, err := p.Catalog.Profile(p.Instances)
	if err != nil {
		return err
	}
	if run.IsDryRun(ctx) {
		return s.forecast(ctx, p, profile)
	}
	if err := s.prepare(ctx, p, profile, removes); err != nil {
		return fmt.Errorf("in %s: %w", p.Root, err)
	}
	return nil
}

func (s *SMF) prepare(ctx context.Context, p Preparation, profile []byte, removes bool) error {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(repositoryPath); errors.Is(err, fs.ErrNotExist) {
		p.Booted = false
	}
	if err := p.placeProfile(root, profile); err != nil {
		return err
	}
	_, err = root.Lstat(editedMark)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if edited := err == nil; !p.needsEditing(p.Booted || edited) {
		return nil
	}
	if err := p.openRepository(root, profile); err != nil {
		return err
	}
	if err := errors.Join(s.editOffline(ctx, p), root.Remove(offlineProfilePath)); err != nil || !removes {
		return err
	}
	return RemoveBackups(root)
}

// placeProfile leaves the site profile as the next boot should find it. A root that has booted may not have come as
// far as applying sledctl's, so that is kept up to date. Anyone else's has been applied, and would be again if moved.
func (p Preparation) placeProfile(root *os.Root, profile []byte) error {
	if len(p.Instances) == 0 {
		return ForgetProfile(root)
	}
	if p.Booted {
		if ours, err := hasOurProfile(root); !ours || err != nil {
			return cmp.Or(err, ForgetProfile(root))
		}
	}
	return WriteProfile(root, profile)
}

// needsEditing reports whether a site profile falls short, given whether the repository may hold values of ours.
func (p Preparation) needsEditing(used bool) bool {
	if used {
		return len(p.Instances) > 0 || p.RediscoverLinks
	}
	return slices.ContainsFunc(p.Instances, func(instance Instance) bool {
		declared := p.Catalog.Lookup(instance.FMRI)
		if !declared.Instance {
			return declared.Service && instance.mustExist()
		}
		return !declared.AfterImport && (!instance.Enabled || len(instance.Properties) > 0)
	})
}

func (i Instance) mustExist() bool { return i.Enabled || len(i.Properties) > 0 }

// forecast reports what prepare would do. The root need not exist.
func (s *SMF) forecast(ctx context.Context, p Preparation, profile []byte) error {
	edits, file := p.needsEditing(p.Booted), ProfilePath
	if edits {
		file = offlineProfilePath
	}
	if len(p.Instances) > 0 {
		write := run.Command{Tool: "tee", Args: []string{filepath.Join(p.Root, file)}, Stdin: string(profile), Class: run.Change}
		if _, err := s.runner.Run(ctx, write); err != nil {
			return err
		}
	}
	if !edits {
		return nil
	}
	return s.editOffline(ctx, p)
}
