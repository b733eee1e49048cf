package resource

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// MoveOut renames a lodger, so that its zone's root can be purged without it.
const MoveOut step.Kind = "move out"

// lodgers are the datasets that a zone takes in, that lie under its root, and that are not sledctl's to destroy.
var lodgers = Resource{Up: func(f *facts.Zone, _ *step.Plan) *facts.Obstacle {
	if under := Lodgers(f); len(under) > 0 && fateOf(f) == makeRoot {
		return facts.Refuse("%s would lie under a root that is still to be made", under[0]).
			Advise("name a dataset outside %s, or put mount in the place of dataset; a zonepath that was restored whole takes sledctl adopt -f", f.Record.Root)
	}
	return nil
}}

// Lodgers names the children of the root in which the zone's configuration takes in a dataset or a path.
func Lodgers(f *facts.Zone) (children []string) {
	if f.Record.Root == "" {
		return nil
	}
	for _, use := range facts.UsesOf(f.Name(), f.WantedConfig()) {
		if _, holder := f.Storage.Holder(use.Path); holder != nil {
			use.Dataset = holder.Name
		}
		rest, under := strings.CutPrefix(use.Dataset, f.Record.Root+"/")
		if child, _, _ := strings.Cut(rest, "/"); under && child != "ROOT" && !strings.ContainsAny(child, "*?[") {
			children = append(children, path.Join(f.Record.Root, child))
		}
	}
	return facts.Union(children, nil)
}

// isMovedOut reports whether a dataset or snapshot leaves the root before that is destroyed.
func isMovedOut(f *facts.Zone, dataset *zfsx.Dataset) bool {
	return f.Record.Disposal == ledger.Purge && strings.HasPrefix(dataset.Name, f.Record.Root+"/") &&
		slices.ContainsFunc(Lodgers(f), func(lodger string) bool { return facts.Within(dataset.Name, lodger) })
}

// moveOutLodgers comes before the uninstall, which with some brands destroys all that lies under the root.
func moveOutLodgers(f *facts.Zone, p *step.Plan) {
	if f.Record.Disposal != ledger.Purge {
		return
	}
	tree, _ := f.Storage.Tree(f.Record.Pool)
	for _, from := range Lodgers(f) {
		to := f.Record.Root + "-" + path.Base(from)
		if lodger, there := tree.Get(from); there {
			p.Warn("%s: %s is attached, so it is not destroyed with the root above it; it moves to %s", f.Name(), from, to)
			p.Add(step.Preserve, step.New(MoveOut, from, func(ctx context.Context, h *step.Host) error { return rename(ctx, h, tree, lodger, to) }))
		} else if moved, ok := tree.Get(to); ok {
			delegate(p, step.Preserve, tree, moved)
		}
	}
}
