package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/spec"
)

const (
	ownerProperty = "sledctl:owner"
	ownerAttr     = "sledctl-owner"
)

// Check is the checker. It compares the ledger with the host, while no sledctl is at work, and ends the test if
//
//   - a zone, link, dataset or file is there that neither a record nor the test accounts for;
//   - a protected dataset, or its marker, is gone or was made again;
//   - something foreign has changed;
//   - a record is not as it wants to be. Running means that each service last started with the spec's values.
//
// The records named as unsettled may be anywhere on their way: waiting, failed, paused or with cleanup pending. While there is
// one, so may the templates.
func (r *Rig) Check(unsettled ...string) {
	r.T.Helper()
	r.fail(r.Problems(unsettled...))
}

// CheckSafe is Check with every record and template unsettled. It holds at every instant, even just after a crash.
func (r *Rig) CheckSafe() {
	r.T.Helper()
	r.fail(r.problems(func(string) bool { return true }, false))
}

// CheckEmpty runs gc, then Check, and also wants the ledger empty: the host is as it was before, but for what the
// test planted or protected.
func (r *Rig) CheckEmpty() {
	r.T.Helper()
	r.OK("gc")
	problems, state := r.Problems(), r.Ledger()
	for name := range state.Records {
		problems = append(problems, "leaked: the record "+name)
	}
	for dataset := range state.Shared {
		if !r.known.needs(dataset) {
			problems = append(problems, "leaked: the shared dataset "+dataset)
		}
	}
	r.fail(problems)
}

// Problems lists what Check would complain of, for a test that waits until there is nothing.
func (r *Rig) Problems(unsettled ...string) []string {
	r.T.Helper()
	return r.problems(func(name string) bool { return slices.Contains(unsettled, name) }, len(unsettled) == 0)
}

func (r *Rig) fail(problems []string) {
	r.T.Helper()
	if len(problems) > 0 {
		slices.Sort(problems)
		r.T.Fatalf("the checker found:\n%s", strings.Join(problems, "\n"))
	}
}

// audit is one run of the checker.
type audit struct {
	rig   *Rig
	view  sim.View
	state *ledger.State
	// claimed holds what the ledger accounts for. Under a tree, all is.
	claimed map[thing]bool
	trees   []string
	found   []string
}

func (r *Rig) problems(unsettled func(record string) bool, templatesSettled bool) []string {
	r.T.Helper()
	state, err := r.readLedger()
	if errors.Is(err, ledger.ErrAbsent) {
		state, err = &ledger.State{}, nil
	}
	r.Must(err)
	a := &audit{rig: r, view: r.View(), state: state, claimed: map[thing]bool{}}
	for name, record := range state.Records {
		if record.Spec.IsSet() && record.Set == "" {
			continue
		}
		a.claimRecord(record)
		if !unsettled(name) {
			a.wantSettled(record)
		}
	}
	for _, shared := range state.Shared {
		a.claimShared(shared, templatesSettled)
	}
	present := fingerprints(a.view)
	a.findLeaks(present)
	a.findStrayFiles()
	a.findLosses()
	return append(a.found, touched(r.known.foreign, present)...)
}

func (a *audit) complain(format string, args ...any) {
	a.found = append(a.found, fmt.Sprintf(format, args...))
}

func (a *audit) tag(id ledger.ID, name string) string {
	return string(a.state.ID) + ":" + string(id) + ":" + name
}

// claimDataset accounts for a dataset only if its own tag agrees with the ledger.
func (a *audit) claimDataset(id ledger.ID, name string, withTree bool) {
	if d, ok := a.view.Dataset(name); ok && d.Local[ownerProperty] == a.tag(id, name) {
		a.claimed[thing{aDataset, name}] = true
		if withTree {
			a.trees = append(a.trees, name)
		}
	}
}

func (a *audit) claimZone(id ledger.ID, name string) {
	if z, ok := a.view.Zone(name); ok && z.Attrs[ownerAttr] == a.tag(id, name) {
		a.claimed[thing{aZone, name}] = true
	}
}

func linksOf(record *ledger.Record) []string { return slices.Sorted(maps.Values(record.Links)) }

// precious lists the datasets that only a purge may destroy.
func precious(record *ledger.Record) (datasets []string) {
	if record.Spec.Root == spec.Keep && record.Root != "" {
		datasets = append(datasets, record.Root)
	}
	for _, volume := range record.Volumes {
		if !volume.Attached {
			datasets = append(datasets, volume.Dataset)
		}
	}
	return datasets
}

func (a *audit) claimRecord(record *ledger.Record) {
	a.claimZone(record.ID, record.Name)
	for _, link := range slices.Concat(linksOf(record), record.OldLinks) {
		a.claimed[thing{aLink, link}] = true
	}
	a.claimDataset(record.ID, record.Root, true)
	// The lx installer makes the root's dataset again, and until that is tagged the zone vouches for it.
	if root, ok := a.view.Dataset(record.Root); ok && root.Local[ownerProperty] == "" && record.Spec.Brand == "lx" &&
		a.claimed[thing{aZone, record.Name}] && !slices.Contains(record.Made, record.Root) {
		a.trees = append(a.trees, record.Root)
	}
	a.trees = append(a.trees, record.Aside...)
	a.findExposedData(record)
	// A dataset that is being moved may have either name, with either tag.
	for to, from := range record.Moves {
		a.trees = append(a.trees, to, from)
	}
	for _, volume := range record.Volumes {
		a.claimDataset(record.ID, path.Dir(volume.Dataset), false)
		a.claimDataset(record.ID, volume.Dataset, true)
	}
}

func (a *audit) claimShared(shared ledger.Shared, settled bool) {
	a.claimDataset("shared", shared.Dataset, shared.Kind == ledger.Template || shared.Kind == ledger.Image)
	if source, snapshot, _ := strings.Cut(shared.Dataset, "@"); shared.Kind == ledger.Origin {
		for _, d := range a.view.Datasets {
			if within(d.Name, source) && strings.HasSuffix(d.Name, "@"+snapshot) {
				a.claimed[thing{aDataset, d.Name}] = true
			}
		}
	}
	if !settled {
		a.claimZone("shared", shared.Zone)
	}
}

func (a *audit) wantSettled(record *ledger.Record) {
	zone, _ := a.view.Zone(record.Name)
	hasZone := a.claimed[thing{aZone, record.Name}]
	if record.Blocker != "" {
		a.complain("unsettled: %s has cleanup pending: %s", record.Name, record.Blocker)
	}
	unwanted := record.OldLinks
	switch record.Want {
	case ledger.Removed, ledger.Released:
		a.complain("unsettled: the record %s is removed, and still there", record.Name)
	case ledger.Running:
		if !hasZone || zone.State != sim.Running {
			a.complain("unsettled: %s should run, and its zone's state is %q", record.Name, zone.State)
			return
		}
		a.wantWorking(record, zone)
	case ledger.Stopped:
		for _, nic := range record.Spec.NICs {
			if nic.Over != "" {
				unwanted = append(slices.Clip(unwanted), record.Links[nic.Name])
			}
		}
		kept := record.Spec.Root == spec.Keep
		if hasZone && (!kept || zone.ID != 0) {
			a.complain("leaked: %s is stopped, and its zone is %s", record.Name, zone.State)
		}
		if !kept && a.claimed[thing{aDataset, record.Root}] {
			a.complain("leaked: %s is stopped, and its root %s is there", record.Name, record.Root)
		}
	}
	for _, link := range unwanted {
		if _, ok := a.view.Link(link); ok {
			a.complain("leaked: the link %s, which %s no longer needs", link, record.Name)
		}
	}
}

func (a *audit) wantWorking(record *ledger.Record, zone sim.Zone) {
	if record.Failure != nil && record.Failure.Boot == a.rig.bootID() {
		a.complain("unsettled: %s has failed: %s", record.Name, record.Failure.Reason)
	}
	if root, _ := a.view.Dataset(record.Root); !a.claimed[thing{aDataset, record.Root}] || root.Mountpoint != zone.Path {
		a.complain("wrong: %s runs at %s, which is not its tagged root %s", record.Name, zone.Path, record.Root)
	}
	links := linksOf(record)
	for _, net := range record.Spec.Zonecfg.Of("net") {
		links = append(links, net.Name())
	}
	if nets := slices.Compact(slices.Sorted(slices.Values(zone.Nets))); !slices.Equal(nets, slices.Compact(slices.Sorted(slices.Values(links)))) {
		a.complain("wrong: %s runs with the links %v, not %v", record.Name, nets, linksOf(record))
	}
	bindings := spec.Bindings{Name: record.Name, Pool: record.Pool.Name, Index: record.Index, NICs: record.Links, Data: map[string]string{}}
	for _, volume := range record.Volumes {
		bindings.Data[volume.Name] = volume.Dataset
	}
	wanted := record.Spec.Expand(bindings)
	for _, data := range wanted.Data {
		if !slices.Contains(zone.Datasets, bindings.Data[data.Name]) {
			a.complain("wrong: %s runs without its data %s", record.Name, data.Name)
		}
	}
	starts, err := sim.Starts(a.rig.Dir, record.Name)
	a.rig.Must(err)
	for _, service := range wanted.Services {
		if service.Disabled {
			continue
		}
		values := lastValues(starts, string(service.FMRI))
		for _, property := range service.Properties {
			if got := values[string(property.Name)]; values == nil || !slices.Equal(got, property.Values) {
				a.complain("wrong: in %s, %s last started with %s = %q, not %q", record.Name, service.FMRI, property.Name, got, property.Values)
			}
		}
	}
}

func (r *Rig) bootID() ledger.BootID {
	id, _ := os.ReadFile(filepath.Join(sim.RunDir(r.Dir), "boot-id")) // absent until a sledctl has run
	return ledger.BootID(strings.TrimSpace(string(id)))
}

// needs reports whether the dataset is, or lies above, one that the test wants kept.
func (k *known) needs(dataset string) bool {
	for name := range k.protected {
		if within(name, dataset) || within(dataset, name) {
			return true
		}
	}
	for t := range k.foreign {
		if t.kind == aDataset && within(t.name, dataset) {
			return true
		}
	}
	return false
}

func (a *audit) findLeaks(present map[thing]string) {
	for t := range present {
		if _, foreign := a.rig.known.foreign[t]; foreign || a.claimed[t] || t.kind == aDataset && a.accountsFor(t.name) {
			continue
		}
		a.complain("leaked: %s, which no record both names and has tagged", t)
	}
}

func (a *audit) accountsFor(name string) bool {
	d, _ := a.view.Dataset(name)
	comesWithPool := name == d.Pool || name == d.Pool+"/crypt" || name == d.Pool+"/sledctl-ledger"
	return comesWithPool || a.rig.known.needs(name) || slices.ContainsFunc(a.trees, func(tree string) bool { return within(name, tree) })
}

// findStrayFiles looks, on the pools that may hold zones, for files that lie in no root, template or data: those
// written to a path on which nothing was mounted.
func (a *audit) findStrayFiles() {
	holders := map[string]bool{}
	for _, d := range a.view.Datasets {
		_, foreign := a.rig.known.foreign[thing{aDataset, d.Name}]
		isParent := d.Name == d.Pool || slices.Contains([]string{"crypt", "sledctl", "zone", "data", "template", "image"}, path.Base(d.Name)) && strings.Count(d.Name, "/") < 3 ||
			strings.HasSuffix(d.Name, "/sledctl/zone")
		if d.Place == sim.Imported && d.Mounted && !d.Zoned && !isParent && (foreign || a.accountsFor(d.Name)) {
			holders[d.Mountpoint] = true
		}
	}
	for _, top := range []string{"pool/ext", "rpool", "zone"} {
		_ = filepath.WalkDir(a.rig.Path(top), func(file string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // a plain host has no pool/ext
			case holders[file]:
				return fs.SkipDir
			case !entry.IsDir() && entry.Name() != markerFile:
				a.complain("leaked: the file %s, which lies in no mounted root or data", file)
			}
			return nil
		})
	}
}

func (a *audit) findLosses() {
	for name, was := range a.rig.known.protected {
		d, ok := a.view.Dataset(name)
		if !ok {
			d, ok = a.moved(was.guid)
		}
		if !ok || d.GUID != was.guid {
			a.complain("lost: the dataset %s is gone, or was made again", name)
		} else if folder, reachable := a.rig.filesOf(a.view, d); reachable && was.marked {
			if text, _ := os.ReadFile(filepath.Join(folder, markerFile)); string(text) != name {
				a.complain("lost: the files in %s", name)
			}
		}
	}
}

// moved finds a dataset that a record holds under another name than it had.
func (a *audit) moved(guid uint64) (sim.Dataset, bool) {
	for _, d := range a.view.Datasets {
		if d.GUID == guid && slices.ContainsFunc(a.trees, func(tree string) bool { return within(d.Name, tree) }) {
			return d, true
		}
	}
	return sim.Dataset{}, false
}

// findExposedData looks for a zone's data that the host has mounted among its own paths, or would at a boot.
func (a *audit) findExposedData(record *ledger.Record) {
	for _, d := range a.view.Datasets {
		isData := slices.ContainsFunc(record.Volumes, func(v ledger.Volume) bool {
			return !v.Attached && strings.HasPrefix(d.Name, path.Dir(v.Dataset)+"/")
		})
		if _, planted := a.rig.known.foreign[thing{aDataset, d.Name}]; isData && !planted && !d.Zoned && path.IsAbs(d.Mountpoint) && (d.Mounted || d.CanMount == "on") {
			a.complain("wrong: %s is not zoned, so the host mounts it on %s", d.Name, d.Mountpoint)
		}
	}
}

func touched(foreign, present map[thing]string) (problems []string) {
	for t, was := range foreign {
		if now, ok := present[t]; !ok {
			problems = append(problems, fmt.Sprintf("touched: the foreign %s is gone", t))
		} else if now != was {
			problems = append(problems, fmt.Sprintf("touched: the foreign %s was %s, and is %s", t, was, now))
		}
	}
	return problems
}
