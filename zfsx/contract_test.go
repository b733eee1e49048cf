package zfsx_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
)

// TestContract is what zfsx promises on every ZFS: the simulator's and the machine's, or a real host's.
func TestContract(t *testing.T) {
	if pool := os.Getenv(testhost.ConformanceEnv); pool != "" {
		contract(t, conformance(t, pool))
		return
	}
	t.Run("simulated", func(t *testing.T) {
		b, _ := simulated(t)
		contract(t, b)
	})
	t.Run("real", func(t *testing.T) { contract(t, fileBacked(t)) })
}

// contract gives each case a new filesystem, top.
func contract(t *testing.T, b backend) {
	for _, c := range []struct {
		name string
		test func(t *testing.T, b backend, top string)
	}{
		{"pools", testPools}, {"disks", testDisks}, {"create", testCreate}, {"tags", testTags}, {"odd-values", testOddValues},
		{"clone", testClone}, {"mount", testMount}, {"destroy", testDestroy}, {"blockers", testBlockers},
		{"churn", testChurn}, {"properties", testProperties}, {"missing", testMissing}, {"context", testContext},
		{"snapshots", testSnapshots}, {"rollback", testRollback}, {"rename", testRename}, {"space", testSpace}, {"be", testBootEnvironment},
		{"destroy-all", testDestroyAll}, {"destroy-all-busy", testDestroyAllBusy}, {"key-file", testKeyFile}, {"key-on-stdin", testKeyOnStdin},
		{"create-pool", testCreatePool}, {"bookmarks", testBookmarks}, {"import", testImport},
	} {
		t.Run(c.name, func(t *testing.T) {
			top := b.scratch + "/" + c.name
			check(t, b.Create(t.Context(), top, nil))
			c.test(t, b, top)
		})
	}
}

func findPool(t *testing.T, b backend) (zfsx.Pool, bool) {
	t.Helper()
	pools, err := b.Pools(t.Context())
	check(t, err)
	if i := slices.IndexFunc(pools, func(p zfsx.Pool) bool { return p.Name == b.pool }); i >= 0 {
		return pools[i], true
	}
	return zfsx.Pool{}, false
}

func testPools(t *testing.T, b backend, _ string) {
	p, _ := findPool(t, b)
	if p.GUID == 0 || !p.Health.Usable() || p.Free < 1<<20 || p.Free > p.Size || b.ownPool && p.Boot {
		t.Errorf("got %+v", p)
	}
}

func testDisks(t *testing.T, b backend, _ string) {
	devices, err := b.Devices(t.Context(), b.pool)
	if err != nil || len(devices) == 0 {
		t.Fatalf("got %q, %v", devices, err)
	}
	var disks []zfsx.Disk
	if b.hasDisks {
		disks, err = b.Disks(t.Context())
		check(t, err)
	}
	for _, device := range devices {
		if strings.HasPrefix(device, "shm/") {
			device = "/dev/" + device // zfs-fuse drops /dev/ from a file's path too
		}
		_, notAFile := os.Stat(device)
		if notAFile != nil && !slices.ContainsFunc(disks, func(d zfsx.Disk) bool { return d.Name == device && d.Bytes > 0 }) {
			t.Errorf("%s is no file, and is not among %+v", device, disks)
		}
	}
}

func testCreate(t *testing.T, b backend, top string) {
	ctx, name := t.Context(), top+"/a"
	check(t, b.Create(ctx, name, map[string]string{zfsx.OwnerProperty: "me", zfsx.OxideUUIDProperty: "u"}))
	parent, d := b.dataset(t, top), *b.dataset(t, name)
	if d.GUID == 0 || d.GUID == parent.GUID || time.Since(d.Created).Abs() > time.Hour {
		t.Errorf("got %+v", d)
	}
	want := zfsx.Dataset{
		Name: name, Type: zfsx.Filesystem, GUID: d.GUID, Mountpoint: parent.Mountpoint + "/a", InheritsMount: true, Mounted: true,
		CanMount: zfsx.CanMountOn, Used: d.Used, Available: max(d.Available, 1), Referenced: max(d.Referenced, 1), Created: d.Created,
		Owner: zfsx.Tag{Value: "me", Local: true}, OxideUUID: zfsx.Tag{Value: "u", Local: true},
	}
	if d != want {
		t.Errorf("got %+v\nwant %+v", d, want)
	}
	check(t, os.WriteFile(filepath.Join(d.Mountpoint, "file"), []byte("x"), 0o600))

	wantComplaint(t, b.Create(ctx, name, map[string]string{zfsx.OwnerProperty: "thief"}), zfsx.ErrExists)
	wantComplaint(t, b.Create(ctx, top+"/no/parent", nil), zfsx.ErrNoParent)
	if got := b.dataset(t, name).Owner; got != want.Owner {
		t.Errorf("a refused create changed the tag to %+v", got)
	}

	check(t, b.Create(ctx, top+"/z", map[string]string{"zoned": "on", "readonly": "on", "mountpoint": "legacy", "canmount": "off"}))
	if d := b.dataset(t, top+"/z"); !d.Zoned || !d.ReadOnly || d.Mounted || d.Mountpoint != "legacy" || d.CanMount != zfsx.CanMountOff {
		t.Errorf("got %+v", d)
	}
	b.wantBelow(t, top, "/a", "/z")
}

func testTags(t *testing.T, b backend, top string) {
	ctx := t.Context()
	check(t, errors.Join(b.Set(ctx, top, zfsx.ReadyProperty, "boot"), b.Create(ctx, top+"/child", nil), b.Snapshot(ctx, top+"@s")))
	for name, want := range map[string]zfsx.Tag{top: {Value: "boot", Local: true}, top + "/child": {}, top + "@s": {}} {
		if got := b.dataset(t, name).Ready; got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	check(t, b.Reset(ctx, top, zfsx.ReadyProperty))
	if got := b.dataset(t, top).Ready; got != (zfsx.Tag{}) {
		t.Errorf("after a reset: %+v", got)
	}

	t.Run("received", func(t *testing.T) {
		check(t, errors.Join(b.Create(ctx, top+"/sent", map[string]string{zfsx.OwnerProperty: "me"}), b.Snapshot(ctx, top+"/sent@s")))
		stream, err := b.runner.Run(ctx, run.Command{Tool: "zfs", Args: []string{"send", "-p", top + "/sent@s"}})
		check(t, err)
		_, err = b.runner.Run(ctx, run.Command{Tool: "zfs", Args: []string{"receive", top + "/copy"}, Stdin: stream.Stdout})
		check(t, err)
		if got := b.dataset(t, top+"/copy").Owner; got != (zfsx.Tag{Value: "me", Received: true}) {
			t.Errorf("got %+v", got)
		}
	})
}

func testOddValues(t *testing.T, b backend, top string) {
	ctx, odd := t.Context(), top+"/odd"
	check(t, errors.Join(b.Create(ctx, odd, nil), b.Create(ctx, odd+"/child", nil), b.Create(ctx, top+"/plain", nil)))
	for _, value := range []string{"-r $(x); 'a' \"b\" c=d,e", "me\tlocal\nmore", "x\tlocal\n" + top + "/plain\t" + zfsx.OwnerProperty + "\tme"} {
		check(t, b.Set(ctx, odd, zfsx.OwnerProperty, value))
		for name, want := range map[string]zfsx.Tag{odd: {Value: value, Local: true}, odd + "/child": {}, top + "/plain": {}} {
			if got := b.dataset(t, name).Owner; got != want {
				t.Errorf("%s: got %+v, want %+v", name, got, want)
			}
		}
		if got, err := b.Get(ctx, odd, []string{zfsx.OwnerProperty}); err != nil || got[zfsx.OwnerProperty].Value != value {
			t.Errorf("Get: got %+v, %v; want %q", got, err, value)
		}
	}
	check(t, b.Set(ctx, odd, zfsx.OwnerProperty, "me\tlocal\n"+odd+"\t"+zfsx.ReadyProperty+"\tboot"))
	if d := b.dataset(t, odd); !d.Garbled || d.Owner.Value != zfsx.GarbledTag || d.Ready.Value != zfsx.GarbledTag {
		t.Errorf("a value that imitates a row read as %+v", d)
	}
	b.wantBelow(t, top, "/odd", "/odd/child", "/plain")
}

func testClone(t *testing.T, b backend, top string) {
	ctx, template, snapshot := t.Context(), top+"/template", top+"/template@ready"
	check(t, b.Create(ctx, template, map[string]string{zfsx.OwnerProperty: "template", zfsx.ReadyProperty: "boot"}))
	check(t, os.WriteFile(filepath.Join(b.dataset(t, template).Mountpoint, "file"), []byte("installed"), 0o600))
	check(t, b.Snapshot(ctx, snapshot))
	wantComplaint(t, b.Snapshot(ctx, snapshot), zfsx.ErrExists)

	check(t, b.Clone(ctx, snapshot, top+"/root", map[string]string{zfsx.OwnerProperty: "root"}))
	clones := b.tree(t).Clones(snapshot)
	if len(clones) != 1 || clones[0].Name != top+"/root" || clones[0].Owner.Value != "root" || clones[0].Ready != (zfsx.Tag{}) {
		t.Fatalf("got %+v", clones)
	}
	if text, err := os.ReadFile(filepath.Join(clones[0].Mountpoint, "file")); string(text) != "installed" {
		t.Errorf("the clone holds %q, %v", text, err)
	}
	if d := b.dataset(t, snapshot); d.Type != zfsx.Snapshot || d.Mountpoint != "" || d.CanMount != "" {
		t.Errorf("got %+v", d)
	}
	wantComplaint(t, b.Clone(ctx, snapshot, top+"/root", nil), zfsx.ErrExists)
	wantComplaint(t, b.Clone(ctx, snapshot, top+"/no/parent", nil), zfsx.ErrNoParent)
	wantComplaint(t, b.Clone(ctx, template+"@absent", top+"/other", nil), zfsx.ErrNotFound)
}

func testMount(t *testing.T, b backend, top string) {
	check(t, b.Unmount(t.Context(), top))
	wantComplaint(t, b.Unmount(t.Context(), top), zfsx.ErrNotMounted)
	if b.dataset(t, top).Mounted {
		t.Error("mounted after an unmount")
	}
	check(t, patiently(func() error { return b.Mount(t.Context(), top) }))
	if !b.dataset(t, top).Mounted {
		t.Error("not mounted after Mount")
	}
	wantComplaint(t, b.Mount(t.Context(), top), zfsx.ErrMounted)
}

func testDestroy(t *testing.T, b backend, top string) {
	ctx, name := t.Context(), top+"/a"
	check(t, errors.Join(b.Create(ctx, name, nil), b.Create(ctx, name+"/child", nil), b.Create(ctx, name+"b", nil),
		b.Snapshot(ctx, name+"@1"), b.Snapshot(ctx, name+"@2")))
	wantComplaint(t, b.destroy(t, name, false), zfsx.ErrHasChildren)
	check(t, b.destroy(t, name+"@1", false))
	b.wantBelow(t, top, "/a", "/a/child", "/a@2", "/ab")
	check(t, errors.Join(b.Snapshot(ctx, name+"@3"), b.Snapshot(ctx, name+"/child@3")))
	for _, dataset := range []string{name, name, top + "/absent"} {
		check(t, b.DestroySnapshots(ctx, dataset, []string{dataset + "@1", dataset + "@2", dataset + "@3"}))
		b.wantBelow(t, top, "/a", "/a/child", "/a/child@3", "/ab")
	}
	check(t, b.destroy(t, name, true))
	b.wantBelow(t, top, "/ab")
}

func testBlockers(t *testing.T, b backend, top string) {
	ctx, name, snapshot := t.Context(), top+"/a", top+"/a@s"
	check(t, errors.Join(b.Create(ctx, name, nil), b.Snapshot(ctx, snapshot), b.Clone(ctx, snapshot, top+"/clone", nil)))
	wantComplaint(t, b.Destroy(ctx, name, true), zfsx.ErrHasClones)
	b.wantBelow(t, top, "/a", "/a@s", "/clone")
	check(t, b.destroy(t, top+"/clone", false))

	b.must(t, "zfs", "hold", "keep", snapshot)
	defer b.must(t, "zfs", "release", "keep", snapshot)
	if holds := b.dataset(t, snapshot).Holds; holds != 1 {
		t.Errorf("%d holds", holds)
	}
	wantComplaint(t, b.Destroy(ctx, name, true), zfsx.ErrBusy)
	b.wantBelow(t, top, "/a", "/a@s")
}

// testChurn lists while other datasets come and go, as they do when zones are launched and stopped side by side.
func testChurn(t *testing.T, b backend, top string) {
	ctx := t.Context()
	check(t, b.Create(ctx, top+"/steady", map[string]string{zfsx.OwnerProperty: "me"}))
	var churners errgroup.Group
	var running atomic.Int32
	for _, name := range []string{top + "/a", top + "/z"} {
		running.Add(1)
		churners.Go(func() (err error) {
			defer running.Add(-1)
			for i := 0; i < 4 && err == nil; i++ {
				err = errors.Join(b.Create(ctx, name, nil), b.Create(ctx, name+"/child", nil), b.destroy(t, name, true))
			}
			return err
		})
	}
	for running.Load() > 0 {
		tree, err := b.Filesystems(ctx, top)
		if d, ok := tree.Get(top + "/steady"); !ok || d.Owner.Value != "me" {
			t.Errorf("got %+v, %v", d, err)
		}
	}
	check(t, churners.Wait())
}

func testProperties(t *testing.T, b backend, top string) {
	ctx := t.Context()
	wanted := map[string]string{
		"quota": "1.5GiB", "refquota": "100M", "reservation": "1m", "recordsize": "16K",
		"compression": "gzip-6", "atime": "off", "canmount": "noauto", "site:note": "1K",
	}
	props := slices.Sorted(maps.Keys(wanted))
	expect := func(name string, set bool) {
		t.Helper()
		settings, err := b.Get(ctx, name, props)
		check(t, err)
		for prop, value := range wanted {
			if s := settings[prop]; set && (!s.Local || !s.Is(prop, value)) || s.IsReset(prop) == set {
				t.Errorf("%s: %s is %+v; set to %s: %v", name, prop, s, value, set)
			}
		}
	}
	check(t, errors.Join(b.Create(ctx, top+"/made", wanted), b.Create(ctx, top+"/set", nil)))
	expect(top+"/made", true)
	expect(top+"/set", false)
	for _, prop := range props {
		check(t, patiently(func() error { return b.Set(ctx, top+"/set", prop, wanted[prop]) }))
		check(t, patiently(func() error { return b.Reset(ctx, top+"/made", prop) }))
	}
	expect(top+"/made", false)
	expect(top+"/set", true)

	if err := b.Set(ctx, top, "atime", "sometimes"); err == nil || !strings.Contains(err.Error(), "must be one of") {
		t.Errorf("a bad value: %v", err)
	}
	if got, err := b.Get(ctx, top, []string{"nonesuch"}); err == nil {
		t.Errorf("an unknown property read as %+v", got)
	}
}

func testMissing(t *testing.T, b backend, top string) {
	ctx, name, pool := t.Context(), top+"/absent", scratchName()
	_, listErr := b.Filesystems(ctx, pool)
	_, devicesErr := b.Devices(ctx, pool)
	_, getErr := b.Get(ctx, name, []string{"quota"})
	for _, err := range []error{
		listErr, devicesErr, getErr, b.Destroy(ctx, name, true), b.Destroy(ctx, top+"@absent", false), b.Mount(ctx, name),
		b.Snapshot(ctx, name+"@s"), b.Set(ctx, name, "atime", "off"), b.Reset(ctx, name, "atime"),
	} {
		wantComplaint(t, err, zfsx.ErrNotFound)
	}
	wantComplaint(t, b.Create(ctx, pool+"/a", nil), zfsx.ErrNoParent)
}

func testContext(t *testing.T, b backend, top string) {
	var reported []string
	dry := run.WithReporter(run.WithDryRun(t.Context()), func(r run.Report) { reported = append(reported, r.Command) })
	check(t, errors.Join(b.Create(dry, top+"/a", map[string]string{"b:b": "2", "a:a": "1"}), b.Set(dry, top, zfsx.OwnerProperty, "me"), b.Destroy(dry, top, true)))
	want := []string{"zfs create -o a:a=1 -o b:b=2 " + top + "/a", "zfs set sledctl:owner=me " + top, "zfs destroy -r " + top}
	if !slices.Equal(reported, want) {
		t.Errorf("a dry run reported %q, want %q", reported, want)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.Destroy(cancelled, top, true); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	if d := b.dataset(t, top); d.Owner != (zfsx.Tag{}) {
		t.Errorf("changed: %+v", d)
	}
	b.wantBelow(t, top)
}

func testImport(t *testing.T, b backend, top string) {
	if !b.ownPool {
		t.Skip("skipped: needs a pool of its own")
	}
	ctx := t.Context()
	before, _ := findPool(t, b)
	if found, err := b.Importable(ctx, b.importDirs); err != nil || len(found) > 0 {
		t.Errorf("with every pool imported: %+v, %v", found, err)
	}

	b.must(t, "zpool", "export", b.pool)
	if p, listed := findPool(t, b); listed {
		t.Errorf("still listed: %+v", p)
	}
	found, err := b.Importable(ctx, b.importDirs)
	if err != nil || len(found) != 1 || found[0].Name != b.pool || found[0].GUID != before.GUID || found[0].State != "ONLINE" {
		t.Errorf("got %+v, %v", found, err)
	}
	wantComplaint(t, b.Import(ctx, before.GUID^1, b.importDirs), zfsx.ErrNotFound)

	check(t, b.Import(ctx, before.GUID, b.importDirs))
	if after, _ := findPool(t, b); after.GUID != before.GUID || !b.dataset(t, top).Mounted {
		t.Errorf("after importing: %+v", after)
	}
}
