package facts

import (
	"maps"
	"regexp"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The values of sledctl:ready on the top dataset of a pool that sledctl made. The pool is born with the
// first, so that no listing can show it half-made and unmarked.
const (
	PoolUnfinished = "unfinished"
	PoolFinished   = "finished"
)

// PoolMark returns that value, or "" for anyone else's pool.
func PoolMark(pool string, tree *zfsx.Tree) string {
	if top, ok := tree.Get(pool); ok && top.Ready.Local {
		return top.Ready.Value
	}
	return ""
}

// NewPools are the recorded pools that are not finished, in order of name.
func (w World) NewPools() (pools []ledger.Shared) {
	for _, name := range slices.Sorted(maps.Keys(w.Ledger.Shared)) {
		if shared := w.Ledger.Shared[name]; shared.Design != nil {
			pools = append(pools, shared)
		}
	}
	return pools
}

// NewPoolOn returns the unfinished pool that is recorded for a disk.
func (w World) NewPoolOn(disk ledger.Disk) (ledger.Shared, bool) {
	for _, pool := range w.NewPools() {
		if MayBeSame(pool.Design.Disk, disk) {
			return pool, true
		}
	}
	return ledger.Shared{}, false
}

var (
	controller    = regexp.MustCompile(`^c[0-9]+`)
	worldWideName = regexp.MustCompile(`t[0-9A-Fa-f]{16,}d`)
)

// Identifiable reports whether no other disk could pass for this one.
func Identifiable(disk ledger.Disk) bool {
	return disk.Serial != "" || worldWideName.MatchString(disk.Name)
}

// MayBeSame reports whether nothing tells two disks apart. A boot may renumber the controllers, and a disk may be resized.
func MayBeSame(a, b ledger.Disk) bool {
	if Identifiable(a) {
		a.Name, b.Name = controller.ReplaceAllString(a.Name, ""), controller.ReplaceAllString(b.Name, "")
		a.Bytes = b.Bytes
	}
	return a == b
}

// Disk is a disk and what it holds.
type Disk struct {
	ledger.Disk
	Contents zfsx.Contents
	// PoolLabel means that its partition table is the one that zpool writes.
	PoolLabel bool
}

// PoolModel is what a pool was given that another can share.
type PoolModel struct {
	Name, Mountpoint           string
	Properties, RootProperties map[string]string
	// HasCrypt is so for a pool with a crypt dataset. Key is that dataset's, or else the top one's.
	HasCrypt        bool
	CryptProperties map[string]string
	Key             zfsx.Key
}

var diskDevice = regexp.MustCompile(`\br?dsk/(c[0-9]+(?:t[0-9A-Za-z]+)?d[0-9]+)`)

// DisksOf names the disks of which a configuration has a device.
func DisksOf(config zonecfg.Config) (disks []string) {
	for _, device := range config.Of(zonecfg.Device) {
		if match := diskDevice.FindStringSubmatch(device.Properties["match"]); match != nil {
			disks = append(disks, match[1])
		}
	}
	return disks
}
