package zfsx

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// maxOperandBytes keeps a command well within ARG_MAX, which is 1 MiB for a 32-bit program on illumos.
const maxOperandBytes = 256 << 10

// Filesystems lists a pool, or any dataset, and the filesystems and volumes below it. It visits no snapshot.
// ErrNotFound means pool itself.
func (z *ZFS) Filesystems(ctx context.Context, pool string) (*Tree, error) {
	const types = "filesystem,volume"
	return z.tree(pool, func(t table) (string, error) {
		if !z.noTypeFilter.Load() {
			if text, err := z.get(ctx, t, []string{"-r", "-t", types}, pool); !z.lacksTypeFilter(err) {
				return text, err
			}
		}
		listed, err := z.list(ctx, "list", "-H", "-r", "-t", types, "-o", "name", pool)
		if err != nil {
			return "", err
		}
		if !strings.HasSuffix(listed, "\n") {
			return "", badListing("zfs list", "it stops within %.300q", pool)
		}
		return z.getPresent(ctx, t, nil, strings.Split(strings.TrimSuffix(listed, "\n"), "\n"))
	})
}

// Snapshots lists the snapshots of datasets and of all below them, in order of name. Each has its GUID, TXG, Created,
// Holds, Used, Referenced, Owner and Ready. A dataset that is missing has none, and so has one whose pool is away.
func (z *ZFS) Snapshots(ctx context.Context, datasets []string) ([]*Dataset, error) {
	for _, name := range datasets {
		if err := checkOperand(name); err != nil {
			return nil, err
		}
	}
	t, flags := snapshotTable(z.endMark), []string{"-r", "-t", string(Snapshot)}
	if z.noTypeFilter.Load() {
		flags = flags[:1]
	}
	text, err := z.getPresent(ctx, t, flags, datasets)
	if z.lacksTypeFilter(err) {
		text, err = z.getPresent(ctx, t, flags[:1], datasets)
	}
	if err != nil {
		return nil, err
	}
	listed, err := parseListing(t, text)
	if err != nil {
		return nil, err
	}
	var snapshots []*Dataset
	for i := range listed {
		if listed[i].Type == Snapshot {
			snapshots = append(snapshots, &listed[i])
		}
	}
	slices.SortFunc(snapshots, compareNames)
	return slices.CompactFunc(snapshots, func(a, b *Dataset) bool { return a.Name == b.Name }), nil
}

// lacksTypeFilter reports, and remembers, whether err says that zfs get has no -t.
func (z *ZFS) lacksTypeFilter(err error) bool {
	lacks := refused(err, "invalid option 't'")
	if lacks {
		z.noTypeFilter.Store(true)
	}
	return lacks
}

// tree parses what fetch gets of top and all below it.
func (z *ZFS) tree(top string, fetch func(table) (string, error)) (*Tree, error) {
	if err := checkOperand(top); err != nil {
		return nil, err
	}
	t := datasetTable(z.endMark, !z.noEncryption.Load())
	text, err := fetch(t)
	if refused(err, "invalid property '"+keyStatus+"'") {
		z.noEncryption.Store(true)
		t = datasetTable(z.endMark, false)
		text, err = fetch(t)
	}
	if failure, ok := errors.AsType[*run.Error](err); ok && !strings.Contains(failure.Stderr, "'"+top+"'") {
		return nil, failure // about something below, destroyed meanwhile: that must not pass for a missing pool
	}
	if err != nil {
		return nil, err
	}
	return parseDatasets(t, top, text)
}

// getPresent is get for any number of operands, of which some may be missing.
func (z *ZFS) getPresent(ctx context.Context, t table, flags, operands []string) (string, error) {
	var all strings.Builder
	for _, batch := range batches(operands, func(name string) []string { return []string{name} }) {
		text, err := z.get(ctx, t, flags, batch...)
		if err != nil && !onlyMissing(err) {
			return "", err
		}
		all.WriteString(text)
	}
	return all.String(), nil
}

// onlyMissing reports whether a command failed for nothing but operands that do not exist.
func onlyMissing(err error) bool {
	failure, ok := errors.AsType[*run.Error](err)
	if !ok || failure.Exit != 1 || failure.Stderr == "" {
		return false
	}
	for line := range strings.Lines(failure.Stderr) {
		if !strings.HasPrefix(line, "cannot open '") || !errors.Is(kindOf(strings.TrimSpace(line)), ErrNotFound) {
			return false
		}
	}
	return true
}

// batches splits items into runs whose arguments each fit on a command line.
func batches[T any](items []T, arguments func(T) []string) [][]T {
	var runs [][]T
	room := 0
	for _, item := range items {
		bytes := 0
		for _, argument := range arguments(item) {
			const overhead = 9 // its NUL and its pointer
			bytes += len(argument) + overhead
		}
		if room -= bytes; room < 0 {
			runs, room = append(runs, nil), maxOperandBytes-bytes
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], item)
	}
	return runs
}
