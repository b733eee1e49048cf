package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/zfsx"
)

// imageIsFree reports whether no record on the pool, nor the set of one, needs a fetched image.
func (s Survey) imageIsFree(tree *zfsx.Tree, image ledger.Shared, dataset *zfsx.Dataset) bool {
	key := path.Base(image.Dataset)
	for _, record := range s.World.Ledger.Records {
		set := s.World.Ledger.Records[record.Set]
		if record.Pool == image.Pool && (facts.NeedsImage(record, key) || set != nil && facts.NeedsImage(set, key)) {
			return false
		}
	}
	return cmp.Or(resource.Inhabited(tree, dataset, s.Users, nil), resource.Pinned(tree, s.Snapshots, dataset)) == ""
}

// originIsFree reports whether the snapshots that a root was cloned from have neither clones nor holds.
func (s Survey) originIsFree(tree *zfsx.Tree, origin ledger.Shared) bool {
	return !slices.ContainsFunc(tree.All(), func(d *zfsx.Dataset) bool { return strings.HasSuffix(d.Origin, facts.OriginSuffix(origin)) }) &&
		!slices.ContainsFunc(resource.SnapshotsOf(origin, s.Snapshots), func(d *zfsx.Dataset) bool { return d.Holds > 0 })
}
