package zfsx_test

import (
	"testing"

	"github.com/sledctl/sledctl/zfsx"
)

func TestHolder(t *testing.T) {
	tree := zfsx.NewTree([]zfsx.Dataset{
		{Name: "p/ROOT/now", Mountpoint: "/", Mounted: true, CanMount: zfsx.CanMountNoAuto},
		{Name: "p/ROOT/old/opt", Mountpoint: "/opt", CanMount: zfsx.CanMountNoAuto},
		{Name: "p/container", Mountpoint: "/var", CanMount: zfsx.CanMountOff},
		{Name: "p/delegated", Mountpoint: "/data", Mounted: true, Zoned: true},
		{Name: "p/copy", Mountpoint: "/srv"},
		{Name: "p/srv", Mountpoint: "/srv/", Mounted: true},
		{Name: "p/srv/locked", Mountpoint: "/srv/locked"},
	})
	for path, want := range map[string]string{
		"/": "p/ROOT/now", "/opt/a": "p/ROOT/now", "/var/a": "p/ROOT/now", "/data": "p/ROOT/now", "/srv2": "p/ROOT/now",
		"/srv": "p/srv", "/srv/locked/../a": "p/srv", "/srv/locked/a/b": "p/srv/locked",
	} {
		if got := tree.Holder(path); got == nil || got.Name != want {
			t.Errorf("%s: got %+v, want %s", path, got, want)
		}
	}
	if got := tree.Holder("srv"); got != nil {
		t.Errorf("a relative path is held by %+v", got)
	}
}
