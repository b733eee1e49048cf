package observe

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zonex"
)

// localFilesystems comes after the network, and mounts the zone's data.
const localFilesystems names.FMRI = "svc:/system/filesystem/local:default"

// settledRest is how long a reading that found all well serves, while the zone waits for something else.
const settledRest = 30 * time.Second

// insideReadings keeps recent answers from inside zones, which cost too much to be had at the pace of a wait.
type insideReadings struct {
	unbooted, unready resting[string]
	network           resting[facts.NetworkGap]
	lacks             resting[facts.Shortfall]
}

// outlook is what a reading leads to.
type outlook int

const (
	settled outlook = iota
	awaited
	// actedOn readings are never used twice, since the steps outdate them.
	actedOn
)

// resting holds each reading for as long as it is not worth repeating.
type resting[T any] struct{ byZone sync.Map }

type answer[T any] struct {
	value T
	err   error
}

func (r *resting[T]) get(f *facts.Zone, read func() (T, outlook, error)) (T, error) {
	key := struct {
		facts.Verified
		facts.Actor
	}{f.Verification(), f.Mode.Actor}
	if kept, ok := r.byZone.Load(key); ok {
		return kept.(answer[T]).value, kept.(answer[T]).err
	}
	value, outlook, err := read()
	if rest := restAfter(f, outlook, err); rest > 0 {
		r.byZone.Store(key, answer[T]{value, err})
		time.AfterFunc(rest, func() { r.byZone.Delete(key) })
	}
	return value, err
}

func restAfter(f *facts.Zone, outlook outlook, err error) time.Duration {
	const shortest, untimed, longest = 200 * time.Millisecond, time.Second, 5 * time.Second
	switch {
	case err == nil && outlook == settled:
		return settledRest
	case f.Mode.Actor == facts.Dependent:
		return untimed
	case err == nil && outlook == actedOn:
		return 0
	}
	return min(max(shortest, f.Waited/4), longest)
}

// readInside fills one field of f.
func (o *Observer) readInside(ctx context.Context, f *facts.Zone, kind facts.Kind) (err error) {
	switch kind {
	case facts.Unbooted:
		f.Unbooted, err = o.inside.unbooted.get(f, func() (string, outlook, error) { return complaintOf(ctx, o.booted(ctx, f)) })
	case facts.Unready:
		f.Unready, err = o.inside.unready.get(f, func() (string, outlook, error) {
			return complaintOf(ctx, o.host.Zones.Probe(ctx, f.Name(), f.Spec.Ready))
		})
	case facts.Network:
		f.Network, err = o.inside.network.get(f, func() (facts.NetworkGap, outlook, error) { return o.readNetwork(ctx, f) })
	default:
		f.Lacks, err = o.inside.lacks.get(f, func() (facts.Shortfall, outlook, error) { return o.readLacks(ctx, f) })
	}
	return err
}

// complaintOf takes a check's failure for its answer.
func complaintOf(ctx context.Context, failure error) (string, outlook, error) {
	if failure == nil {
		return "", settled, nil
	}
	return failure.Error(), awaited, ctx.Err()
}

func (o *Observer) booted(ctx context.Context, f *facts.Zone) error {
	if !f.Brand.SMF {
		return o.host.Zones.InitReady(ctx, f.Name())
	}
	states, err := o.host.SMF.States(ctx, f.Name(), []names.FMRI{localFilesystems})
	if status := states[f.Name()][localFilesystems]; err == nil && !facts.IsOnline(status) {
		return fmt.Errorf("%s is %s", localFilesystems, cmp.Or(status.State, "absent"))
	}
	return err
}

func (o *Observer) readNetwork(ctx context.Context, f *facts.Zone) (facts.NetworkGap, outlook, error) {
	network, err := o.host.Zones.ReadNetwork(ctx, f.Name())
	switch gap := f.Gap(network); {
	case gap.None():
		return gap, settled, err
	case len(gap.Pending) > 0 && len(gap.Missing)+len(gap.Surplus) == 0:
		return gap, awaited, err
	default:
		return gap, actedOn, err
	}
}

func (o *Observer) readLacks(ctx context.Context, f *facts.Zone) (facts.Shortfall, outlook, error) {
	var missing []string
	var states map[string]zonex.FileState
	var group errgroup.Group
	group.Go(func() (err error) {
		missing, err = o.host.Zones.MissingPackages(ctx, f.Name(), f.Brand.Packager, f.Spec.Packages)
		return err
	})
	group.Go(func() (err error) {
		states, err = o.host.Zones.StatFiles(ctx, f.Name(), f.Brand, f.PathsInside())
		return err
	})
	err := group.Wait()
	lacks := f.Shortfall(missing, states)
	if lacks.None() {
		return lacks, settled, err
	}
	return lacks, actedOn, err
}
