package zfsx_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
)

// faulty is a simulated host on which arm replaces the fault in force.
func faulty(t *testing.T) (b backend, sandbox string, arm func(sim.Fault)) {
	if os.Getenv(testhost.ConformanceEnv) != "" {
		t.Skip("skipped: needs the simulator")
	}
	b, sandbox = simulated(t)
	return b, sandbox, func(fault sim.Fault) {
		check(t, sim.ClearFaults(sandbox))
		_, err := sim.AddFault(sandbox, fault)
		check(t, err)
	}
}

func TestAPartialListingIsNotAbsence(t *testing.T) {
	b, _, arm := faulty(t)
	for _, fault := range []sim.Fault{
		{Effect: sim.Truncate, Lines: 0},
		{Effect: sim.Truncate, Lines: 20},
		{Effect: sim.Truncate, Lines: 16, Stderr: "cannot iterate filesystems: I/O error\n"},
		{Effect: sim.Truncate, Lines: 16, Exit: 1},
		{Effect: sim.Fail, Exit: 1, Stderr: "cannot open '" + b.pool + "/crypt': dataset does not exist\n"},
	} {
		arm(fault)
		if tree, err := b.Filesystems(t.Context(), b.pool); err == nil || tree != nil || errors.Is(err, zfsx.ErrNotFound) {
			t.Errorf("%+v: got %v, %v", fault, tree, err)
		}
	}
}

func TestAMissingKeystatusIsRemembered(t *testing.T) {
	b, _, arm := faulty(t)
	arm(sim.Fault{Match: "keystatus", Effect: sim.Fail, Exit: 2, Stderr: "bad property list: invalid property 'keystatus'\n"})
	commands := 0
	ctx := run.WithReporter(t.Context(), func(run.Report) { commands++ })
	for _, want := range []int{2, 3} {
		if _, err := b.Filesystems(ctx, b.pool); err != nil || commands != want {
			t.Errorf("%d commands, %v; want %d", commands, err, want)
		}
	}
}

func TestAPoolOfAnotherHostIsNotForced(t *testing.T) {
	b, sandbox, _ := faulty(t)
	check(t, errors.Join(sim.Pull(sandbox, b.pool), sim.Insert(sandbox, b.pool, sim.Insertion{Foreign: true})))
	found, err := b.Importable(t.Context(), nil)
	if err != nil || len(found) != 1 {
		t.Fatalf("got %+v, %v", found, err)
	}
	if err := b.Import(t.Context(), found[0].GUID, nil); err == nil || !strings.Contains(err.Error(), "another system") {
		t.Errorf("the import: %v", err)
	}
}

func TestAHungLibraryCallEnds(t *testing.T) {
	b, sandbox, arm := faulty(t)
	arm(sim.Fault{Match: "set ", Effect: sim.Hang})
	timeouts := run.Timeouts{Change: 50 * time.Millisecond}
	zfsx.Setup(testhost.ToolPath(sandbox), timeouts)
	hasty := zfsx.New(run.New(testhost.ToolPath(sandbox), timeouts))
	if err := hasty.Set(t.Context(), b.pool, "atime", "off"); !errors.Is(err, run.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestTheLibraryNeverReachesAnotherHost(t *testing.T) {
	first, _, _ := faulty(t)
	second, _, _ := faulty(t) // whose tools are now on PATH
	const name = "rpool/zone/a"
	check(t, errors.Join(first.Create(t.Context(), name, nil), second.Create(t.Context(), name, nil), first.Destroy(t.Context(), name, false)))
	wantComplaint(t, second.Create(t.Context(), name, nil), zfsx.ErrExists)
	check(t, first.Create(t.Context(), name, nil))
}

func TestBadNamesRunNothing(t *testing.T) {
	z := zfsx.New(run.New("", run.Timeouts{}))
	ctx := context.Background()
	_, listErr := z.Filesystems(ctx, "")
	_, devicesErr := z.Devices(ctx, "-x")
	_, getErr := z.Get(ctx, "p/a", []string{"quota,used"})
	_, examineErr := z.Examine(ctx, "/", "c1t0d0s0")
	for i, err := range []error{
		listErr, devicesErr, getErr, examineErr, z.CreatePool(ctx, zfsx.NewPool{Name: "p", Disk: "-f"}),
		z.CreatePool(ctx, zfsx.NewPool{Name: "-f", Disk: "c1t0d0"}), z.LoadKey(ctx, zfsx.Key{Root: "-a"}, []byte("a key")),
		z.Rollback(ctx, "-r"), z.Rename(ctx, "p/a", "-p"), z.Unmount(ctx, "-a"),
		z.Destroy(ctx, "p", true), z.Destroy(ctx, "p/", true), z.Destroy(ctx, "", true), z.Destroy(ctx, "-R", false),
		z.Destroy(ctx, "p/a@%", false), z.Destroy(ctx, "p/a@x,y", false), z.Destroy(ctx, "p/a@", true), z.Destroy(ctx, "p/a@b/c", true),
		z.Mount(ctx, "-a"), z.Snapshot(ctx, "p/a"), z.Clone(ctx, "-p", "p/a", nil), z.Create(ctx, "p/a@s", nil),
		z.Create(ctx, "p/a", map[string]string{"a=b": "c"}), z.Set(ctx, "p/a", "-u", "x"), z.Reset(ctx, "p/a", "-r"),
	} {
		if _, tried := errors.AsType[*run.Error](err); err == nil || tried {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
