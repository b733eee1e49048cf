package zfsx_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	simzfs "github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/zfsx"
)

func (b backend) insert(t *testing.T, contents simzfs.Contents, blockSize uint64) string {
	t.Helper()
	disk, err := sim.InsertDisk(b.sandbox, sim.DiskSpec{Contents: contents, Hardware: simzfs.Hardware{BlockSize: blockSize, Product: "Model 9"}})
	check(t, err)
	return disk
}

func (b backend) wantContents(t *testing.T, disk string, want zfsx.Contents) {
	t.Helper()
	got, err := b.Examine(t.Context(), b.sandbox, disk)
	if got.Kind == zfsx.Unreadable && got.Detail != "" {
		got.Detail = ""
	}
	if err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestExamine(t *testing.T) {
	b, _, arm := faulty(t)
	for contents, want := range map[simzfs.Contents]zfsx.Contents{
		simzfs.Blank:          {Kind: zfsx.Blank},
		simzfs.Partitioned:    {Kind: zfsx.HoldsTable},
		simzfs.DOSPartitioned: {Kind: zfsx.HoldsFilesystem, Detail: "pcfs"},
		simzfs.UFS:            {Kind: zfsx.HoldsFilesystem, Detail: "ufs"},
		simzfs.ForeignPool:    {Kind: zfsx.HoldsPool, Detail: "backup"},
		simzfs.Unreadable:     {Kind: zfsx.Unreadable},
	} {
		t.Run(string(contents), func(t *testing.T) {
			b.wantContents(t, b.insert(t, contents, 512), want)
			b.wantContents(t, b.insert(t, contents, 4096), want)
		})
	}
	b.wantContents(t, b.insert(t, simzfs.BareUFS, 4096), zfsx.Contents{Kind: zfsx.HoldsFilesystem, Detail: "ufs"})
	b.wantContents(t, "c9t9d9", zfsx.Contents{Kind: zfsx.Unreadable})

	blank := b.insert(t, simzfs.Blank, 4096)
	for _, fault := range []sim.Fault{{Tool: "fstyp", Effect: sim.Fail}, {Tool: "prtvtoc", Effect: sim.Fail}} {
		arm(fault)
		b.wantContents(t, blank, zfsx.Contents{Kind: zfsx.Unreadable})
	}
}

func TestADisksSerialAndLabel(t *testing.T) {
	b, _, _ := faulty(t)
	for contents, want := range map[simzfs.Contents]bool{simzfs.Partitioned: true, simzfs.DOSPartitioned: false, simzfs.Blank: false} {
		disk := b.insert(t, contents, 4096)
		if serials, err := b.Serials(t.Context()); err != nil || serials[disk] == "" || b.HasPoolLabel(t.Context(), disk) != want {
			t.Errorf("%s: want a serial among %v (%v), and zpool's label: %t", contents, serials, err, want)
		}
	}
}

func TestExamineReadsWhatTheToolsDoNotKnow(t *testing.T) {
	b, sandbox, _ := faulty(t)
	disk := b.insert(t, simzfs.Blank, 512)
	device := filepath.Join(sandbox, "dev/rdsk", disk+"p0")
	check(t, os.MkdirAll(filepath.Dir(device), 0o755))
	const mib, ext4Magic = 1 << 20, 1080
	for want, start := range map[zfsx.ContentKind][]byte{
		zfsx.Blank:      bytes.Repeat([]byte{0xff}, mib),
		zfsx.HoldsData:  slices.Insert(make([]byte, mib), ext4Magic, 0x53, 0xef),
		zfsx.Unreadable: make([]byte, 512),
	} {
		check(t, os.WriteFile(device, start, 0o600))
		b.wantContents(t, disk, zfsx.Contents{Kind: want})
	}
}

func TestADiskThatCannotBeCheckedGetsNoPool(t *testing.T) {
	b, _, arm := faulty(t)
	disk := b.insert(t, simzfs.Blank, 512)
	arm(sim.Fault{Match: "create -n", Effect: sim.Truncate, Stderr: "warning: device in use checking failed: No such device\n"})
	wantError(t, b.CreatePool(t.Context(), zfsx.NewPool{Name: "fresh", Disk: disk}), zfsx.ErrInUse)
	b.wantContents(t, disk, zfsx.Contents{Kind: zfsx.Blank})
}

func testCreatePool(t *testing.T, b backend, _ string) {
	if !b.ownPool {
		t.Skip("skipped: needs a disk of its own")
	}
	ctx, dir := t.Context(), t.TempDir()
	p := zfsx.NewPool{
		Name: scratchName(), Disk: filepath.Join(dir, "disk"), Mountpoint: filepath.Join(dir, "mnt"),
		Properties: map[string]string{"failmode": "continue"}, RootProperties: map[string]string{zfsx.OwnerProperty: "me"},
	}
	if b.sandbox != "" {
		p.Disk, p.Mountpoint = b.insert(t, simzfs.Blank, 512), filepath.Join(b.sandbox, "fresh")
	} else {
		check(t, errors.Join(os.WriteFile(p.Disk, nil, 0o600), os.Truncate(p.Disk, 128<<20)))
	}
	check(t, b.CreatePool(run.WithDryRun(ctx), p))
	check(t, b.CreatePool(ctx, p))
	if b.sandbox == "" {
		defer b.must(t, "zpool", "destroy", p.Name)
	}

	if got, err := b.PoolProperties(ctx, p.Name); err != nil || !maps.Equal(got, p.Properties) {
		t.Errorf("got %v, %v", got, err)
	}
	tree, err := b.Filesystems(ctx, p.Name)
	if d, ok := tree.Get(p.Name); !ok || !d.Mounted || d.Mountpoint != p.Mountpoint || d.Owner.Value != "me" {
		t.Errorf("got %+v, %v", d, err)
	}
	second := zfsx.NewPool{Name: scratchName(), Disk: p.Disk, Mountpoint: "none"}
	wantComplaint(t, b.CreatePool(run.WithDryRun(ctx), second), zfsx.ErrInUse)
	wantComplaint(t, b.CreatePool(ctx, second), zfsx.ErrInUse)
	_, err = b.PoolProperties(ctx, second.Name)
	wantComplaint(t, err, zfsx.ErrNotFound)
}
