package zfsx_test

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zfsx"
)

// wantFailures checks what DestroyAll left, by name below top.
func wantFailures(t *testing.T, got map[string]error, top string, want map[string]error) {
	t.Helper()
	for name, kind := range want {
		if !errors.Is(got[top+name], kind) {
			t.Errorf("%s: got %v, want %q", name, got[top+name], kind)
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func testDestroyAll(t *testing.T, b backend, top string) {
	ctx, mine := t.Context(), map[string]string{zfsx.OwnerProperty: `-n "]]; error('x') --`}
	for _, name := range []string{"/a", "/a/child", "/cloned", "/grown", "/held", "/held/child", "/missing", "/remade", "/retagged"} {
		check(t, b.Create(ctx, top+name, mine))
	}
	check(t, errors.Join(
		b.SnapshotAll(ctx, []string{top + "/a@s", top + "/a/child@s", top + "/cloned@s", top + "/held@s"}, mine),
		b.Clone(ctx, top+"/a/child@s", top+"/a/twin", nil), b.Clone(ctx, top+"/a@s", top+"/z", nil),
	))
	listed := b.tree(t).Below(top)
	folder := b.dataset(t, top+"/z").Mountpoint
	if !b.modern(t) {
		wantFailures(t, b.DestroyAll(ctx, listed[:1]), top, map[string]error{"/a": zfsx.ErrNoPrograms})
		if !b.dataset(t, top+"/a").Mounted {
			t.Error("unmounted all the same")
		}
		return
	}

	b.must(t, "zfs", "hold", "keep", top+"/held@s")
	defer b.must(t, "zfs", "release", "keep", top+"/held@s")
	check(t, errors.Join(
		b.Clone(ctx, top+"/cloned@s", top+"/theirs", nil), b.Snapshot(ctx, top+"/grown@backup"), b.destroy(t, top+"/missing", false),
		b.destroy(t, top+"/remade", false), b.Create(ctx, top+"/remade", mine), b.Set(ctx, top+"/retagged", zfsx.OwnerProperty, "them"),
	))
	refusals := map[string]error{
		"/cloned": zfsx.ErrHasClones, "/cloned@s": zfsx.ErrHasClones, "/grown": zfsx.ErrHasChildren, "/missing": zfsx.ErrNotFound,
		"/held": zfsx.ErrHeld, "/held/child": zfsx.ErrHeld, "/held@s": zfsx.ErrHeld, "/remade": zfsx.ErrChanged, "/retagged": zfsx.ErrChanged,
	}
	wantFailures(t, b.DestroyAll(run.WithDryRun(ctx), listed), top, refusals)
	if !b.dataset(t, top+"/z").Mounted {
		t.Error("a dry run unmounted")
	}

	var commands []string
	wantFailures(t, b.DestroyAll(run.WithStartReporter(ctx, b.recorder(&commands)), listed), top, refusals)
	if want := []string{"program", "unmount", "unmount", "unmount", "unmount", "program"}; !slices.Equal(commands, want) {
		t.Errorf("ran %q", commands)
	}
	b.wantBelow(t, top, "/cloned", "/cloned@s", "/grown", "/grown@backup", "/held", "/held/child", "/held@s", "/remade", "/retagged", "/theirs")
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the mountpoint is left: %v", err)
	}
}

func testDestroyAllBusy(t *testing.T, b backend, top string) {
	ctx := t.Context()
	if !b.modern(t) {
		t.Skip("skipped: this ZFS has no channel programs")
	}
	check(t, errors.Join(b.Create(ctx, top+"/busy", nil), b.Create(ctx, top+"/busy/child", nil), b.Snapshot(ctx, top+"/busy@s"),
		b.Create(ctx, top+"/idle", nil), b.Snapshot(ctx, top+"@s"), b.CreateVolume(ctx, top+"/volume", 1<<20, nil)))
	b.occupy(t, top+"/busy")
	wantFailures(t, b.DestroyAll(ctx, b.tree(t).Below(top)), top, map[string]error{
		"/busy": zfsx.ErrBusy, "/busy/child": zfsx.ErrBusy, "/busy@s": zfsx.ErrBusy, "/volume": zfsx.ErrNoPrograms,
	})
	b.wantBelow(t, top, "/busy", "/busy/child", "/busy@s", "/volume")
	if !b.dataset(t, top+"/busy/child").Mounted {
		t.Error("what stays is left unmounted")
	}

	away := scratchName() + "/a"
	for name, err := range b.DestroyAll(ctx, []*zfsx.Dataset{{Name: away}, {Name: b.pool}}) {
		if errors.Is(err, zfsx.ErrNotFound) || name == b.pool && !strings.Contains(err.Error(), "whole pool") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
