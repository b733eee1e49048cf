package observe

import (
	"slices"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
)

func TestAmongManyPoolsOnlyAChangeListsThemAll(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	box := testhost.Sandbox(t, sim.Options{U2: 17})
	dir, err := host.OpenRunDir(t.TempDir())
	must(err)
	o := New(t.Context(), Host{ZFS: zfsx.New(testhost.Runner(box)), Notes: notes.In(dir)}, Settings{}, nil, nil)
	pools, err := o.PoolList(t.Context(), time.Now())
	must(err)
	mine := pools[len(pools)/2].Name

	for _, c := range []struct {
		change   func() error
		health   zfsx.Health
		listsAll bool
	}{
		{func() error { return nil }, "ONLINE", false},
		{func() error { return sim.Set(box, "pool/"+mine, "faulted") }, "FAULTED", true},
		{func() error { return sim.Pull(box, mine) }, "", true},
	} {
		must(c.change())
		last := o.pools.last
		pools, err := o.importedFor(t.Context(), []string{mine}, last.began.Add(time.Nanosecond))
		must(err)
		var health zfsx.Health
		if i := slices.IndexFunc(pools, func(p zfsx.Pool) bool { return p.Name == mine }); i >= 0 {
			health = pools[i].Health
		}
		if listedAll := o.pools.last != last; health != c.health || listedAll != c.listsAll {
			t.Errorf("the pool is %q, want %q; that all were listed is %t", health, c.health, listedAll)
		}
	}
}
