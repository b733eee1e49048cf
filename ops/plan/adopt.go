package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// ClaimZone gives a zone the record's attr, and turns its autoboot off.
const ClaimZone step.Kind = "claim the zone"

// Locate places a new record where the host already has its zone or datasets.
// config is that of the zone with its name, if there is one. The intent is
// running if the zone is, or has left a disposable root; adopting starts nothing.
func (s Survey) Locate(in ledger.Intent, config zonecfg.Config) (ledger.Intent, *facts.Obstacle) {
	zone, exists := s.Zones[in.Name]
	switch homes := s.homesOf(in); {
	case exists && len(homes) == 0:
		return in, facts.Refuse("its zonepath %s is not the mountpoint of a dataset of its own", zone.Path)
	case len(homes) > 1:
		return in, facts.Refuse("it has datasets on both %s and %s", homes[0].Pool.Name, homes[1].Pool.Name).Advise("name the pool in the spec")
	case len(homes) == 1:
		if want := cmp.Or(in.Pool.Name, in.Spec.Pool); want != "" && want != homes[0].Pool.Name {
			return in, facts.Refuse("its root is on pool %s, not %s", homes[0].Pool.Name, want)
		}
		if s.accounted()[homes[0].Dataset] {
			return in, facts.Refuse("its root %s is another record's", homes[0].Dataset)
		}
		in.Pool, in.Root = homes[0].Pool, homes[0].Dataset
	}
	in, o := NewPlacer(s.World, s.Storage).Place(in, "")
	if o != nil {
		return in, o
	}
	in = s.withDroppedVolumes(s.withItsLinks(in, config))
	if !zone.State.InKernel() && (in.Spec.Root == spec.Keep || s.Storage.Dataset(facts.RootPlace(in)) == nil) {
		in.Want, in.Autoboot = ledger.Stopped, config.Properties["autoboot"] == "true"
	}
	return in, nil
}

// homesOf lists where the record's root is, or would be beside its data: one place a pool.
func (s Survey) homesOf(in ledger.Intent) (homes []facts.Place) {
	if zone, exists := s.Zones[in.Name]; exists {
		if pool, d := s.Storage.Holder(zone.Path); d != nil && d.Mountpoint == zone.Path && d.Mounted && d.Name != pool.Name {
			homes = append(homes, facts.Place{Pool: facts.Identify(pool), Dataset: d.Name})
		}
		return homes
	}
	for pool, tree := range s.Storage.Trees {
		if pool.Name != cmp.Or(in.Pool.Name, in.Spec.Pool, pool.Name) || in.Spec.Zonepath != "" {
			continue
		}
		base := facts.Base(pool.Name, tree)
		roots := facts.RootsUnder(base, in.Name)
		if i := slices.IndexFunc(roots, func(name string) bool { _, ok := tree.Get(name); return ok }); i >= 0 {
			homes = append(homes, facts.Place{Pool: facts.Identify(pool), Dataset: roots[i]})
		} else if hasStateOf(in, pool.Name, tree) {
			homes = append(homes, facts.Place{Pool: facts.Identify(pool), Dataset: s.World.RootUnder(base, in.Name)})
		}
	}
	return homes
}

// withItsLinks gives each NIC the link, and the MAC, that the zone has in its place.
func (s Survey) withItsLinks(in ledger.Intent, config zonecfg.Config) ledger.Intent {
	var links []string
	for _, net := range config.Of(zonecfg.Net) {
		if !slices.Contains(links, net.Name()) {
			links = append(links, net.Name())
		}
	}
	nics := facts.Expand(in).NICs
	for i, nic := range nics {
		if nic.Link == "" && len(links) >= len(nics) {
			in.Links = facts.With(in.Links, nic.Name, links[i])
		}
		if link, _ := linkOf(s.Links, config, in.Links[nic.Name]); link.MAC != "" && facts.ManagesLink(nic) && (nic.MAC == "" || nic.Link == "" && !facts.IsGeneratedLink(link.Name)) {
			in.MACs = facts.With(in.MACs, nic.Name, link.MAC)
		}
	}
	return in
}

// linkOf returns a link as it is or, for a halted zone with a global-nic, as a boot would make it.
func linkOf(links map[string]zonex.Link, config zonecfg.Config, name string) (zonex.Link, bool) {
	net, _ := config.Find(zonecfg.Net, name)
	over := net.Properties["global-nic"]
	if link, exists := links[name]; exists || over == "" {
		return link, exists
	}
	vlan, _ := strconv.Atoi(net.Properties["vlan-id"]) // none is 0
	return zonex.Link{Name: name, Class: zonex.ClassVNIC, Over: over, VLAN: vlan, MAC: net.Properties["mac-addr"]}, true
}

// Mismatch refuses a zone that lacks something that the record declares. What it has beyond that is kept.
func Mismatch(f *facts.Zone) *facts.Obstacle {
	var differences []string
	switch state := f.Listed().State; {
	case state == "":
		return nil
	case state == zonex.Incomplete || state == zonex.Unreadable || state.InKernel() && state != zonex.Running:
		differences = append(differences, fmt.Sprintf("the zone is %s", state))
	}
	for _, difference := range f.Config.Drift(f.Declared().Without("autoboot", zonecfg.Attr.Key(zonex.OwnerAttr))) {
		differences = append(differences, difference.String())
	}
	for _, nic := range f.Spec.NICs {
		link, exists := linkOf(f.Links, f.Config, f.Record.Links[nic.Name])
		if !exists || !facts.ManagesLink(nic) {
			continue
		}
		want, o := resource.WantedVNIC(f, nic)
		if o.Is(facts.Unread) {
			return o
		} else if link.Class != zonex.ClassVNIC || link.Over != want.Over && link.Over != spec.AutoLink || link.VLAN != want.VLAN || nic.MAC != "" && !facts.SameMAC(link.MAC, nic.MAC) {
			differences = append(differences, fmt.Sprintf("nics: link %s is not a VNIC over %s with that VLAN and MAC", link.Name, nic.Over))
		}
	}
	if lodgers := resource.Lodgers(f); len(lodgers) > 0 && f.Spec.Root == spec.Disposable {
		return facts.Refuse("its root cannot be disposable, since %s lies under it", lodgers[0]).Advise("put root: keep in its spec")
	}
	if len(differences) == 0 && f.Listed().State == zonex.Running {
		var p step.Plan
		if o := resource.Differences(f, &p); o != nil {
			return o
		} else if o := resource.ContentDifferences(f, &p); o != nil {
			return o
		}
		differences = p.Drift
	}
	if len(differences) == 0 {
		return nil
	}
	return facts.Refuse("it does not match its spec: %s", strings.Join(differences, "; ")).Advise("adopt it as it is, then change it with sledctl launch")
}

// Adopted returns what a record knows once it has taken in what the host has.
func Adopted(f *facts.Zone, progress ledger.Progress) ledger.Progress {
	for _, at := range facts.Stateful(f.Record.Intent) {
		if dataset := f.Storage.Dataset(at); dataset != nil && !facts.IsUnfilled(dataset) {
			progress.Made = facts.Union(progress.Made, []string{at.Dataset})
		}
	}
	progress = resource.WithSources(f, resource.AsSetUp(f, progress))
	if !f.Config.IsZero() {
		progress.Extra = facts.ExtraBeside(f.Record, f.Config, f.Declared())
	}
	return progress
}

// Claim plans the tags that make what the record names its own. A root is marked ready before
// it is marked ours: one that is ours and not ready is one that a launch would make afresh.
func Claim(f *facts.Zone) (chain step.Chain) {
	set := func(kind step.Kind, dataset, property, value string) {
		chain = append(chain, step.New(kind, dataset, func(ctx context.Context, h *step.Host) error { return h.ZFS.Set(ctx, dataset, property, value) }))
	}
	for _, dataset := range f.Storage.Present(f.Record.Intent) {
		if stamp, due := claimedStamp(f, dataset); due {
			set(resource.MarkReady, dataset.Name, zfsx.ReadyProperty, stamp.String())
		}
		if !f.Owns(dataset) {
			set(resource.Tag, dataset.Name, zfsx.OwnerProperty, f.Tag(dataset.Name))
		}
	}
	if !f.Config.IsZero() && (!f.OwnsZone() || f.Config.Properties["autoboot"] == "true") {
		chain = append(chain, step.New(ClaimZone, "", func(ctx context.Context, h *step.Host) error {
			return h.Zones.EditConfig(ctx, f.Name(), f.Config, claimedConfig(f))
		}))
	}
	if len(chain) > 0 && f.Listed().State == zonex.Running && !f.Spec.Restarts() {
		chain = append(chain, resource.NoteRunStep(f))
	}
	return chain
}

func claimedStamp(f *facts.Zone, dataset *zfsx.Dataset) (stamp facts.Stamp, due bool) {
	old, ready := facts.StampOf(dataset)
	stamp = f.Stamp()
	// A clone's digest is what shows it to be disposable, should the ledger be lost.
	if f.Spec.Root == spec.Disposable || dataset.Origin == "" {
		stamp.Digest, stamp.Build = cmp.Or(old.Digest, stamp.Digest), old.Build
	}
	if !f.Listed().State.InKernel() {
		// Of no boot, so that a disposable root is made afresh.
		stamp.Boot = "adopted"
	}
	inUse := f.Listed().State == zonex.Running && f.Listed().Path == dataset.Mountpoint
	return stamp, dataset.Name == f.Record.Root && (!f.Owns(dataset) || !ready && inUse)
}

func claimedConfig(f *facts.Zone) zonecfg.Config {
	return f.Config.With(zonecfg.Config{Properties: map[string]string{"autoboot": "false"}}).WithAttr(zonex.OwnerAttr, f.Tag(f.Name()))
}

// AsIfClaimed changes the facts, and the listing that they share, as Claim would change the host. It is for a dry run.
func AsIfClaimed(f *facts.Zone) {
	for _, dataset := range f.Storage.Present(f.Record.Intent) {
		if stamp, due := claimedStamp(f, dataset); due {
			dataset.Ready.Value, dataset.Ready.Local = stamp.String(), true
		}
		dataset.Owner.Value, dataset.Owner.Local = f.Tag(dataset.Name), true
	}
	if !f.Config.IsZero() {
		f.Config = claimedConfig(f)
	}
}

// IsHalfClaimed reports whether what a record names is plainly its own, whatever the tags say: the zone of its
// name lies on its root, or there is no such zone and each dataset was tagged by some ledger.
func (s Survey) IsHalfClaimed(record *ledger.Record) bool {
	if zone, exists := s.Zones[record.Name]; exists {
		root := s.Storage.Dataset(facts.RootPlace(record.Intent))
		return root != nil && root.Mountpoint == zone.Path
	}
	present := s.Storage.Present(record.Intent)
	return len(present) > 0 && !slices.ContainsFunc(present, func(d *zfsx.Dataset) bool { return facts.OwnerOf(d).IsZero() })
}
