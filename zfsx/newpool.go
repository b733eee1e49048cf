package zfsx

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// PoolProperties returns the settings that a pool was given and that another could share. What belongs to it alone,
// such as bootfs and comment, is left out, and so are features: a new pool has them all.
func (z *ZFS) PoolProperties(ctx context.Context, pool string) (map[string]string, error) {
	if err := checkOperand(pool); err != nil {
		return nil, err
	}
	// zfs-fuse has no -H, and a property that a ZFS lacks cannot be named.
	out, err := z.query(ctx, "zpool", "get", "all", pool)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(out.Stdout, "\n") || !strings.Contains(out.Stdout, " failmode ") {
		return nil, badListing("zpool get", "it lacks the properties of %s", pool)
	}
	shared := []string{"ashift", "autoexpand", "autoreplace", "autotrim", "delegation", "failmode", "listsnapshots", "multihost"}
	props := map[string]string{}
	for line := range strings.Lines(out.Stdout) {
		if f := strings.Fields(line); len(f) == 4 && f[3] == sourceLocal && slices.Contains(shared, f[1]) {
			props[f[1]] = f[2]
		}
	}
	return props, nil
}

// NewPool is a pool to be made on one whole disk.
type NewPool struct {
	Name string
	Disk string // as Disks names it, or a file's absolute path
	// Mountpoint is a path, "none" or "legacy"; empty for ZFS's default.
	Mountpoint string
	// Properties are the pool's, and RootProperties its top filesystem's.
	Properties, RootProperties map[string]string
}

// CreatePool makes a pool, and never forces that: a disk that zpool finds in use, or cannot check, is ErrInUse, in a
// dry run too. zpool does overwrite contents that it does not know, so Examine the disk first.
func (z *ZFS) CreatePool(ctx context.Context, p NewPool) error {
	if err := z.CheckNewPool(ctx, p); err != nil {
		return err
	}
	args, _ := p.arguments()
	return z.change(ctx, "zpool", slices.Concat([]string{"create"}, args)...)
}

func (p NewPool) arguments() ([]string, error) {
	if err := names.CheckDataset(p.Name); err != nil {
		return nil, err
	}
	if err := checkDisk(p.Disk); err != nil && !path.IsAbs(p.Disk) {
		return nil, err
	}
	args, err := optionsOf("-o", p.Properties)
	if err != nil {
		return nil, err
	}
	rootOptions, err := optionsOf("-O", p.RootProperties)
	if p.Mountpoint != "" {
		args = append(args, "-m", p.Mountpoint)
	}
	return slices.Concat(args, rootOptions, []string{p.Name, p.Disk}), err
}

// CheckNewPool returns those of CreatePool's errors that zpool can foresee, and writes nothing.
func (z *ZFS) CheckNewPool(ctx context.Context, p NewPool) error {
	args, err := p.arguments()
	if err != nil {
		return err
	}
	// Where its check of the disk fails, zpool only warns and goes on.
	trial := run.Command{Tool: "zpool", Args: slices.Concat([]string{"create", "-n"}, args)}
	out, err := z.runner.Run(ctx, trial)
	if err == nil && strings.Contains(out.Stderr, "in use checking failed") {
		return fmt.Errorf("%s: %w: %s", p.Disk, ErrInUse, strings.TrimSpace(out.Stderr))
	}
	return classify(err)
}
