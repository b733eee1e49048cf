package zfsx_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/zfsx"
)

func wantNames(t *testing.T, datasets []*zfsx.Dataset, top string, want ...string) {
	t.Helper()
	var got []string
	for _, d := range datasets {
		got = append(got, strings.TrimPrefix(d.Name, top))
	}
	if !slices.Equal(got, want) {
		t.Errorf("in %s: got %q, want %q", top, got, want)
	}
}

func testSnapshots(t *testing.T, b backend, top string) {
	ctx, a, z := t.Context(), top+"/a", top+"/z"
	check(t, errors.Join(b.Create(ctx, a, nil), b.Create(ctx, a+"/child", nil), b.Create(ctx, z, nil), b.Snapshot(ctx, a+"/child@other")))
	check(t, b.SnapshotAll(ctx, []string{a + "@s", z + "@s"}, map[string]string{zfsx.OwnerProperty: "me"}))
	wantComplaint(t, b.SnapshotAll(ctx, []string{a + "@s", top + "@s"}, nil), zfsx.ErrExists)

	tree, err := b.Filesystems(ctx, top)
	check(t, err)
	wantNames(t, tree.All(), top, "", "/a", "/a/child", "/z")
	_, err = b.Filesystems(ctx, top+"/absent")
	wantComplaint(t, err, zfsx.ErrNotFound)

	snapshots, err := b.Snapshots(ctx, []string{z, top + "/absent", a, a + "/child"})
	check(t, err)
	wantNames(t, snapshots, top, "/a/child@other", "/a@s", "/z@s")
	other, ours := snapshots[0], snapshots[1]
	if other.Owner.Local || ours.Owner != (zfsx.Tag{Value: "me", Local: true}) || other.TXG == 0 || ours.TXG <= other.TXG {
		t.Errorf("got %+v\nand %+v", other, ours)
	}
	if b.modern(t) && snapshots[2].TXG != ours.TXG {
		t.Errorf("taken in transactions %d and %d", ours.TXG, snapshots[2].TXG)
	}
}

func testRollback(t *testing.T, b backend, top string) {
	ctx, file := t.Context(), filepath.Join(b.dataset(t, top).Mountpoint, "file")
	check(t, errors.Join(b.Snapshot(ctx, top+"@1"), os.WriteFile(file, []byte("kept"), 0o600), b.Snapshot(ctx, top+"@2")))
	check(t, os.WriteFile(file, []byte("undone"), 0o600))
	wantComplaint(t, b.Rollback(ctx, top+"@1"), zfsx.ErrNotLatest)
	check(t, patiently(func() error { return b.Rollback(ctx, top+"@2") }))
	if text, err := os.ReadFile(file); string(text) != "kept" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	b.wantBelow(t, top, "@1", "@2")
}

func testRename(t *testing.T, b backend, top string) {
	ctx := t.Context()
	rename := func(from, to string) error { return patiently(func() error { return b.Rename(ctx, top+from, top+to) }) }
	check(t, errors.Join(b.Create(ctx, top+"/a", nil), b.Create(ctx, top+"/taken", nil), b.Snapshot(ctx, top+"/a@s")))
	check(t, b.Unmount(ctx, top+"/a")) // or zfs-fuse may find it busy at each try
	guid := b.dataset(t, top+"/a").GUID
	wantComplaint(t, rename("/a", "/taken"), zfsx.ErrExists)
	wantComplaint(t, rename("/a", "/no/parent"), zfsx.ErrNoParent)
	wantComplaint(t, rename("/absent", "/b"), zfsx.ErrNotFound)

	// A hold does not keep a dataset from being set aside.
	b.must(t, "zfs", "hold", "keep", top+"/a@s")
	check(t, rename("/a", "/b"))
	b.must(t, "zfs", "release", "keep", top+"/b@s")
	if d := b.dataset(t, top+"/b"); d.GUID != guid {
		t.Errorf("got %+v", d)
	}
	b.wantBelow(t, top, "/b", "/b@s", "/taken")
}

func testSpace(t *testing.T, b backend, top string) {
	const mib = 1 << 20
	ctx := t.Context()
	check(t, b.Set(ctx, top, "quota", "32M"))
	if d := b.dataset(t, top); d.Quota != 32*mib || d.Available == 0 || d.Available > d.Quota {
		t.Errorf("got %+v", d)
	}
	wantComplaint(t, b.Set(ctx, top, "quota", "1K"), zfsx.ErrRejected)
	wantComplaint(t, b.Set(ctx, top, "atime", "sometimes"), zfsx.ErrRejected)
	wantComplaint(t, b.Create(ctx, top+"/a", map[string]string{"nonesuch": "1"}), zfsx.ErrRejected)
	wantComplaint(t, b.Create(ctx, top+"/a", map[string]string{"quota": "much"}), zfsx.ErrRejected)
	b.wantBelow(t, top)
	if !b.modern(t) {
		return // zfs-fuse has no volumes
	}

	wantComplaint(t, b.CreateVolume(ctx, top+"/a", 64*mib, nil), zfsx.ErrNoSpace)
	check(t, b.CreateVolume(ctx, top+"/disk", 8*mib, map[string]string{zfsx.OwnerProperty: "me"}))
	if d := b.dataset(t, top+"/disk"); d.Type != zfsx.Volume || d.VolSize != 8*mib || d.Owner.Value != "me" {
		t.Errorf("got %+v", d)
	}
}

func testBootEnvironment(t *testing.T, b backend, top string) {
	ctx := t.Context()
	check(t, errors.Join(b.Set(ctx, top, zfsx.ParentBEProperty, "uuid"), b.Create(ctx, top+"/zbe", map[string]string{zfsx.ActiveBEProperty: "on"})))
	if d := b.dataset(t, top+"/zbe"); d.ParentBE != (zfsx.Tag{Value: "uuid"}) || d.ActiveBE != (zfsx.Tag{Value: "on", Local: true}) {
		t.Errorf("got %+v", d)
	}
	check(t, b.Inherit(ctx, top+"/zbe", zfsx.ActiveBEProperty))
	if d := b.dataset(t, top+"/zbe"); d.ActiveBE != (zfsx.Tag{}) {
		t.Errorf("got %+v", d)
	}
}

func testBookmarks(t *testing.T, b backend, top string) {
	ctx, child := t.Context(), top+"/child"
	check(t, errors.Join(b.Create(ctx, child, nil), b.Snapshot(ctx, child+"@1"), b.Snapshot(ctx, child+"@2")))
	snapshots, err := b.Snapshots(ctx, []string{child})
	check(t, err)
	var want []zfsx.Bookmark
	// Neither the simulator nor zfs-fuse makes bookmarks.
	if b.sandbox == "" && b.modern(t) {
		b.must(t, "zfs", "bookmark", child+"@2", child+"#cursor")
		check(t, b.Destroy(ctx, child+"@2", false))
		wantComplaint(t, b.Rollback(ctx, child+"@1"), zfsx.ErrNotLatest)
		want = append(want, zfsx.Bookmark{Name: child + "#cursor", TXG: snapshots[1].TXG})
	}
	if got, err := b.Bookmarks(ctx, []string{top, top + "/absent"}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
