package zfsx

import (
	"context"
	_ "embed" // for destroy.lua
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	zfs "github.com/mistifyio/go-zfs/v3"
	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Destroy destroys a dataset or snapshot, and if recursive all below it, but never a clone elsewhere. A recursive
// destroy that meets a held snapshot fails after destroying the children, so look for holds first.
func (z *ZFS) Destroy(ctx context.Context, name string, recursive bool) error {
	if err := checkDestroyable(name); err != nil {
		return err
	}
	flags, args := zfs.DestroyDefault, []string{"destroy", name}
	if recursive {
		flags, args = zfs.DestroyRecursive, []string{"destroy", "-r", name}
	}
	return z.changeByLibrary(ctx, func() error { return (&zfs.Dataset{Name: name}).Destroy(flags) }, args...)
}

// DestroySnapshots destroys a dataset's own snapshots, if it has any, and unlike a recursive Destroy no child.
// listed are those that go one by one on zfs-fuse, which knows no ranges.
func (z *ZFS) DestroySnapshots(ctx context.Context, dataset string, listed []string) error {
	if err := names.CheckDataset(dataset); err != nil {
		return err
	}
	err := z.change(ctx, "zfs", "destroy", dataset+"@%")
	if run.Complains(err, "@%': dataset does not exist") {
		for _, snapshot := range listed {
			if err := z.Destroy(ctx, snapshot, false); err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func checkDestroyable(name string) error {
	if err := checkDatasetOrSnapshot(name); err != nil {
		return err
	}
	if parentOf(name) == "" {
		return fmt.Errorf("refusing to destroy %s: it is a whole pool", name)
	}
	return nil
}

//go:embed destroy.lua
var destroyProgram string

// doomed is one tree that is to go: its top, and then what is below it, in order of name.
type doomed struct {
	datasets []*Dataset
	err      error // why it stays
}

// DestroyAll destroys datasets and snapshots as they were listed, checking and destroying in one transaction for each
// pool. It unmounts only what has passed the check, and a dry run checks too.
//
// Name all that may go, children and snapshots included. Each tree among them is refused whole, with ErrChanged if a
// GUID or an owner tag differs, ErrHasChildren if it holds something unnamed, ErrHeld or ErrHasClones. The result has
// the error of each dataset whose tree did not go, by name; ErrNotFound there means that its pool does not have it.
func (z *ZFS) DestroyAll(ctx context.Context, datasets []*Dataset) map[string]error {
	trees := treesOf(datasets)
	byPool := map[string][]*doomed{}
	for _, tree := range trees {
		if tree.err = tree.check(); tree.err == nil {
			pool := poolOf(tree.datasets[0].Name)
			byPool[pool] = append(byPool[pool], tree)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		for _, batch := range batches(byPool[pool], (*doomed).arguments) {
			z.destroyBatch(ctx, pool, batch)
		}
	}
	failures := map[string]error{}
	for _, tree := range trees {
		for _, d := range tree.datasets {
			if tree.err != nil {
				failures[d.Name] = tree.err
			}
		}
	}
	return failures
}

func treesOf(datasets []*Dataset) []*doomed {
	var trees []*doomed
	treeOf := map[string]*doomed{}
	for _, d := range slices.SortedFunc(slices.Values(datasets), compareNames) {
		if treeOf[d.Name] != nil {
			continue
		}
		tree := treeOf[parentOf(d.Name)]
		if tree == nil {
			tree = &doomed{}
			trees = append(trees, tree)
		}
		treeOf[d.Name], tree.datasets = tree, append(tree.datasets, d)
	}
	return trees
}

func (t *doomed) check() error {
	for _, d := range t.datasets {
		if err := checkDestroyable(d.Name); err != nil {
			return err
		}
		// Only zfs destroy removes a volume's device, or unmounts what zfs unmount may not.
		if d.Type == Volume || d.Mounted && !d.mountsOnHost() {
			return fmt.Errorf("%s: %w", d.Name, ErrNoPrograms)
		}
	}
	return nil
}

func (t *doomed) arguments() []string {
	var args []string
	for _, d := range t.datasets {
		var owner string
		if d.Owner.Local {
			owner = "=" + d.Owner.Value
		}
		// Lua's numbers are signed. The marks keep an argument from looking like an option.
		args = append(args, d.Name, "#"+strconv.FormatInt(int64(d.GUID), 10), owner)
	}
	return args
}

func (t *doomed) mounted() []*Dataset {
	return slices.DeleteFunc(slices.Clone(t.datasets), func(d *Dataset) bool { return !d.Mounted })
}

func stillDoomed(trees []*doomed) []*doomed {
	return slices.DeleteFunc(slices.Clone(trees), func(t *doomed) bool { return t.err != nil })
}

func (z *ZFS) destroyBatch(ctx context.Context, pool string, trees []*doomed) {
	if run.IsDryRun(ctx) || slices.ContainsFunc(trees, func(t *doomed) bool { return len(t.mounted()) > 0 }) {
		z.runProgram(ctx, pool, trees, run.Query)
		trees = stillDoomed(trees)
	}
	eachTree(trees, func(t *doomed) { t.err = z.unmountTree(ctx, t) })
	z.runProgram(ctx, pool, stillDoomed(trees), run.Change)
	eachTree(trees, func(t *doomed) { z.tidy(ctx, t) })
}

func eachTree(trees []*doomed, do func(*doomed)) {
	var group errgroup.Group
	group.SetLimit(16)
	for _, tree := range trees {
		group.Go(func() error { do(tree); return nil })
	}
	_ = group.Wait() // each tree keeps its own error
}

// unmountTree takes a process a filesystem: zfs unmount has one operand, and illumos's umount forks for each.
func (z *ZFS) unmountTree(ctx context.Context, t *doomed) error {
	for _, d := range slices.Backward(t.mounted()) {
		if err := z.Unmount(ctx, d.Name); err != nil && !errors.Is(err, ErrNotMounted) {
			return err
		}
	}
	return nil
}

// tidy does as zfs destroy would: it mounts again what stays, or removes the empty folder of an inherited mountpoint.
func (z *ZFS) tidy(ctx context.Context, t *doomed) {
	switch top := t.datasets[0]; {
	case run.IsDryRun(ctx):
	case t.err != nil:
		for _, d := range t.mounted() {
			if err := z.Mount(ctx, d.Name); err != nil && !errors.Is(err, ErrMounted) && !errors.Is(err, ErrNotFound) {
				t.err = errors.Join(t.err, err)
			}
		}
	case top.mountsOnHost() && path.Base(top.Mountpoint) == path.Base(top.Name):
		_ = syscall.Rmdir(top.Mountpoint) // one that holds anything is not ours to remove
	}
}

// runProgram checks trees or, as a run.Change, destroys them, and gives each its error.
func (z *ZFS) runProgram(ctx context.Context, pool string, trees []*doomed, class run.Class) {
	if len(trees) == 0 {
		return
	}
	c := run.Command{Tool: "zfs", Args: []string{"program", "-j", pool, "-", "destroy"}, Stdin: destroyProgram, Class: class}
	if class == run.Query {
		c.Args = []string{"program", "-jn", pool, "-", "check"}
	}
	c.Shown = slices.Clone(c.Args)
	for _, tree := range trees {
		c.Args, c.Shown = append(c.Args, tree.arguments()...), append(c.Shown, tree.datasets[0].Name)
	}
	answers, err := z.program(ctx, c)
	for _, tree := range trees {
		if tree.err = err; err == nil && (class == run.Query || !run.IsDryRun(ctx)) {
			top := tree.datasets[0].Name
			tree.err = verdict(top, answers[top])
		}
	}
}

func (z *ZFS) program(ctx context.Context, c run.Command) (map[string]string, error) {
	if z.noPrograms.Load() {
		return nil, ErrNoPrograms
	}
	out, err := z.runner.Run(ctx, c)
	if refused(err, "unrecognized command 'program'") || refused(err, "invalid option 'j'") {
		z.noPrograms.Store(true)
		return nil, ErrNoPrograms
	}
	if err != nil || out.Stdout == "" {
		return nil, err // not classified: a pool that is away must not pass for a dataset that is gone
	}
	var printed struct{ Return map[string]string }
	if err := json.Unmarshal([]byte(out.Stdout), &printed); err != nil {
		return nil, badListing("zfs program", "%s", err.Error())
	}
	return printed.Return, nil
}

// verdict reads the program's answer about one tree.
func verdict(top, answer string) error {
	reason, name, _ := strings.Cut(answer, " ")
	var kind error
	switch errno, err := strconv.Atoi(reason); {
	case answer == "ok":
		return nil
	case syscall.Errno(errno) == syscall.EBUSY:
		kind = ErrBusy
	case err == nil:
		kind = syscall.Errno(errno)
	default:
		kind = map[string]error{
			"missing": ErrNotFound, "changed": ErrChanged, "unlisted": ErrHasChildren, "held": ErrHeld, "clone": ErrHasClones,
		}[reason]
	}
	if kind == nil {
		return badListing("zfs program", "it has no answer for %s", top)
	}
	return fmt.Errorf("cannot destroy %s: %w: %s", top, kind, name)
}
