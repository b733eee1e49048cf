package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// The steps that make a root.
const (
	Create    step.Kind = "create"
	CloneRoot step.Kind = "clone root"
	Install   step.Kind = "install"
	Tag       step.Kind = "tag"
	MarkReady step.Kind = "mark ready"
	SetQuota  step.Kind = "set the quota of"
)

// BaselineAdvice leads to the service that makes the baseline.
const BaselineAdvice = "svcs -x svc:/system/omicron/baseline:default"

var root = Resource{Up: rootUp, Live: rootLive, Down: rootDown}

// fate is what a start does about the root.
type fate int

const (
	// makeRoot: there is none, or the one there is of no use.
	makeRoot fate = iota
	// reuseRoot: it is complete and belongs to this epoch.
	reuseRoot
	// renewRoot: it is kept, and passes to a new epoch.
	renewRoot
)

func fateOf(f *facts.Zone) fate {
	root, state := f.Root(), f.Listed().State
	stamp, ready := facts.StampOf(root)
	current := ready && stamp.Epoch == f.Record.Epoch
	switch {
	case f.Spec.Root == spec.Disposable && current && (state.InKernel() || state == zonex.Installed && stamp.Boot == f.World.Boot):
		return reuseRoot
	case f.Spec.Root == spec.Disposable:
		return makeRoot
	case current:
		return reuseRoot
	case root != nil && (root.Ready.Local || slices.Contains(f.Record.Made, f.Record.Root)):
		return renewRoot
	}
	return makeRoot
}

// staysInstalled reports whether a start can keep the zone installed, with at most its root swapped.
func staysInstalled(f *facts.Zone) bool {
	zone, root := f.Listed(), f.Root()
	return (zone.State == zonex.Installed || zone.State.InKernel()) && zone.Path == f.Zonepath() && zone.Brand == string(f.Brand.Name) &&
		(fateOf(f) != makeRoot || f.World.UsesTemplate(f.Spec)) && (root == nil || root.Name == f.Record.Root)
}

func rootUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	at, fate := facts.RootPlace(f.Record.Intent), fateOf(f)
	if o := facts.First(func() *facts.Obstacle { return agentWouldTake(f, p) }, func() *facts.Obstacle { return rootNeeds(f, p, at, fate) }); o != nil {
		return o
	}
	retag(f, p)
	if fate == makeRoot && f.Root() != nil {
		if o := replaceRoot(f, p); o != nil {
			return o
		}
	}
	if relocate(f, p, fate) || fate != makeRoot && move(f, p, at) {
		return nil
	}
	if fate == makeRoot {
		makeParents(f, p, at.Parent())
		return newRoot(f, p)
	}
	setQuota(f, p, step.Early)
	if fate == renewRoot {
		// Last, so that a start that is cut short prepares the root as a renewed one again.
		p.Append(step.Boot, markReady(f))
	}
	return attach(f, p)
}

func rootNeeds(f *facts.Zone, p *step.Plan, at facts.Place, fate fate) *facts.Obstacle {
	way := at.Parent()
	if fate != makeRoot {
		if o := rootQuotaFits(f, p); o != nil {
			return o
		}
		way.Dataset = f.Root().Name
	}
	if fate == makeRoot || way.Dataset != at.Dataset {
		if o := mountable(f, at); o != nil {
			return o
		}
	}
	if o := writable(f, p, way); o != nil {
		return o
	}
	p.Meet(facts.NeedMount, way.Dataset)
	if fate != makeRoot {
		if err := backs(f.Storage, way.Dataset, f.Root().Mountpoint); err != nil {
			return facts.Wait(facts.NeedMount, facts.Storage, "%v", err).Advise("zfs get mounted,mountpoint,zoned,canmount %s", way.Dataset)
		}
	}
	if err := names.CheckHookWord(f.Zonepath()); err != nil {
		return facts.Refuse("its zonepath would be unsafe: %v", err).Advise("give %s a plainer mountpoint", at.Parent().Dataset)
	}
	if fate != makeRoot {
		return nil
	}
	if f.Spec.Root == spec.Keep {
		if o := cmp.Or(f.MayMake("its root is not made"), keptElsewhere(f, at.Dataset), askBuild(f)); o != nil {
			return o
		}
	}
	return installable(f, p)
}

// backs objects unless what is written to the path goes to that dataset.
func backs(storage facts.Pools, dataset, path string) error {
	if _, holder := storage.Holder(path); holder == nil || holder.Name != dataset || !holder.Mounted || holder.Mountpoint != path {
		return fmt.Errorf("%s is not what is mounted on the zonepath", dataset)
	}
	return nil
}

func installable(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Record.Pinned && !f.Paths.Baseline {
		return pinnedImages(f, p)
	}
	if err := f.Spec.Installable(); err != nil {
		return facts.Refuse("its root cannot be made: %v", err)
	}
	if f.Spec.CloneOf != "" {
		return nil
	}
	if missing := f.Paths.Images; len(missing) > 0 {
		return missingImage(missing[0])
	}
	if f.Paths.Baseline {
		return facts.Wait(facts.NeedBaseline, facts.Paths|facts.Image, "the %s brand has no baseline yet", f.Brand.Name).Advise(BaselineAdvice)
	}
	if f.Brand.Source == brand.Layers {
		p.Meet(facts.NeedBaseline, string(f.Brand.Name))
	}
	return f.Ask(facts.Image)
}

func newRoot(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	properties := f.Tagged(f.Record.Root)
	if quota := f.Spec.Caps.RootBytes; quota > 0 {
		properties["quota"] = fmt.Sprint(quota)
	}
	dropOrigins(f, p, step.Make)
	switch {
	case f.World.UsesTemplate(f.Spec):
		properties[zfsx.ReadyProperty] = f.Stamp().String()
		p.Then(step.Make, rootChain, cloneTemplate(f, properties))
		if !staysInstalled(f) {
			p.Add(step.Install, attachAsIs(f))
		}
		return nil
	case f.Spec.CloneOf != "":
		if o := cloneRoot(f, p, properties); o != nil {
			return o
		}
	default:
		installRoot(f, p, properties)
	}
	if f.Spec.CloneOf != "" || f.Brand.Source == brand.Repository {
		p.Append(step.Install, lockPassword(f))
	}
	p.Append(step.Install, markReady(f))
	return nil
}

func installRoot(f *facts.Zone, p *step.Plan, properties map[string]string) {
	p.Then(step.Make, rootChain, create(f.Record.Root, properties))
	p.Append(step.Install, step.New(Install, "", func(ctx context.Context, h *step.Host) error {
		if f.Brand.Source == brand.Seed {
			if err := noteSeeding(ctx, h, f, f.Record.Launches); err != nil {
				return err
			}
		}
		return install(ctx, h, f, f.Name(), facts.RootPlace(f.Record.Intent))
	}))
	if f.Brand.Source == brand.Seed {
		p.Append(step.Install, tagRoot(f))
		if f.Spec.Caps.RootBytes > 0 {
			p.Append(step.Install, quota(f))
		}
	}
}

// rootChain has the new root wait for the old one to go, and nothing else wait for either.
const rootChain = "root"

func create(name string, properties map[string]string) step.Step {
	return step.New(Create, name, func(ctx context.Context, h *step.Host) error { return h.ZFS.Create(ctx, name, properties) })
}

func tag(f *facts.Zone, dataset string) step.Step {
	return step.New(Tag, dataset, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Set(ctx, dataset, zfsx.OwnerProperty, f.Tag(dataset))
	})
}

// noteSeeding is in the ledger, as a sled's reboot takes the zone that would otherwise show whose the root is.
func noteSeeding(ctx context.Context, h *step.Host, f *facts.Zone, launches uint64) error {
	return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Seeding = launches })
}

func tagRoot(f *facts.Zone) step.Step {
	return step.New(Tag, f.Record.Root, func(ctx context.Context, h *step.Host) error {
		if err := tag(f, f.Record.Root).Do(ctx, h); err != nil {
			return err
		}
		return noteSeeding(ctx, h, f, 0)
	})
}

// retag claims a root that the installer has remade.
func retag(f *facts.Zone, p *step.Plan) {
	if root := f.Root(); root != nil && !root.Owner.Local {
		p.Then(step.Preserve, configurationChain, tagRoot(f))
	}
}

func markReady(f *facts.Zone) step.Step {
	stamp := f.Stamp()
	if old, ready := facts.StampOf(f.Root()); ready && fateOf(f) == renewRoot {
		stamp.Digest, stamp.Build = old.Digest, old.Build
	}
	return step.New(MarkReady, f.Record.Root, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Set(ctx, f.Record.Root, zfsx.ReadyProperty, stamp.String())
	})
}

// install fills the dataset at that place, as the root of zone, from the record's spec.
func install(ctx context.Context, h *step.Host, f *facts.Zone, zone string, at facts.Place) error {
	if err := prepareZonepath(ctx, h, f, at); err != nil {
		return err
	}
	var files []string
	for _, image := range f.Spec.Images {
		if f.Brand.Source == brand.Seed {
			files = append(files, "-s")
		}
		files = append(files, f.ImagePath(image))
	}
	if err := h.Zones.Install(ctx, zone, slices.Concat(files, f.Spec.InstallArgs)); err != nil {
		return err
	}
	return unchanged(ctx, h, f.Spec.Images...)
}

func prepareZonepath(ctx context.Context, h *step.Host, f *facts.Zone, at facts.Place) error {
	return h.Effects.Local(func() error {
		if err := backedNow(ctx, h, f, at); err != nil {
			return err
		}
		// zoneadm would fix the mode itself, in five lines that bury a real error.
		return os.Chmod(f.Storage.Mountpoint(at), fs.FileMode(0o700))
	})
}

// backedNow looks again, right before a write, at which dataset is mounted where the one at that place should be.
func backedNow(ctx context.Context, h *step.Host, f *facts.Zone, at facts.Place) error {
	storage, err := h.Look.Storage(ctx, []string{at.Pool.Name}, time.Now())
	if err != nil {
		return err
	}
	if _, away := storage.Tree(at.Pool); away != nil {
		return step.Mark(errors.New(away.Reason), step.ErrStale)
	}
	return backs(storage, at.Dataset, f.Storage.Mountpoint(at))
}

func rootLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := rootQuotaFits(f, p); o != nil {
		return o
	}
	if setQuota(f, p, step.Tune) {
		p.Differs("the quota of %s is not caps.root", f.Record.Root)
	}
	return nil
}

// setQuota leaves alone a quota that no spec has spoken of.
func setQuota(f *facts.Zone, p *step.Plan, phase step.Phase) (due bool) {
	if due = quotaDue(f); due {
		p.Add(phase, quota(f))
	}
	return due
}

func quotaDue(f *facts.Zone) bool {
	want, root := f.Spec.Caps.RootBytes, f.Root()
	return root != nil && want != root.Quota && !tooTight(root, "quota", want) && (want > 0 || slices.Contains(f.Record.Dropped, facts.RootQuota))
}

func quota(f *facts.Zone) step.Step {
	return step.New(SetQuota, f.Record.Root, func(ctx context.Context, h *step.Host) error {
		if f.Spec.Caps.RootBytes == 0 {
			return h.ZFS.Reset(ctx, f.Record.Root, "quota")
		}
		return h.ZFS.Set(ctx, f.Record.Root, "quota", fmt.Sprint(f.Spec.Caps.RootBytes))
	})
}

func rootDown(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	retag(f, p)
	if f.Record.Root == "" || f.Spec.Root != spec.Disposable {
		return nil
	}
	dataset, o := destroyable(f, p, facts.RootPlace(f.Record.Intent))
	if dataset != nil {
		discardRoot(f, p, DestroyStep(f.Storage.Listings[f.Record.Pool.Name].Tree, f.Snapshots, dataset))
	} else if _, away := f.Storage.Tree(f.Record.Pool); o == nil && away != nil && f.Record.Want == ledger.Removed && !facts.Freed(f.Record) {
		p.Warn("%s: its root %s is given up, as %s; if that comes back, sledctl gc lists the root", f.Name(), f.Record.Root, away.Reason)
	}
	return o
}
