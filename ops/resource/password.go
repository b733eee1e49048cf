package resource

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// LockPassword replaces the blank password that a package install or a clone gives root.
const LockPassword step.Kind = "lock root's password"

func lockPassword(f *facts.Zone) step.Step {
	return step.New(LockPassword, "", func(_ context.Context, h *step.Host) error {
		return h.Effects.Local(func() error {
			root, err := evidence.OpenRoot(f.Zonepath())
			if err != nil {
				return err
			}
			defer root.Close()
			// Only an image can do without a shadow file.
			if err := zonex.LockRootPassword(root); f.Brand.Source == brand.Repository || !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	})
}
