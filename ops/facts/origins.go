package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// originMark starts the name of each snapshot that the record's root is cloned from. It is stored on hosts.
func (f *Zone) originMark() string {
	return "@sledctl-clone-" + Hash(string(f.Record.ID))[:linkDigits] + "-"
}

// NewOrigin names a snapshot for the record's next root. source is the dataset of another zone's zonepath.
func (f *Zone) NewOrigin(source string) ledger.Shared {
	for n := 1; ; n++ {
		if name := fmt.Sprint(source, f.originMark(), n); f.World.Ledger.Shared[name].Dataset == "" {
			return ledger.Shared{Dataset: name, Kind: ledger.Origin, Pool: f.Record.Pool}
		}
	}
}

// Origins are the snapshots that were taken for the record's roots, and may still exist.
func (f *Zone) Origins() (origins []ledger.Shared) {
	for name, shared := range f.World.Ledger.Shared {
		if shared.Kind == ledger.Origin && strings.Contains(name, f.originMark()) {
			origins = append(origins, shared)
		}
	}
	slices.SortFunc(origins, func(a, b ledger.Shared) int { return strings.Compare(a.Dataset, b.Dataset) })
	return origins
}

// SourceOf is the dataset at or below which an origin's snapshots lie. A new boot environment moves them within it.
func SourceOf(origin ledger.Shared) *zfsx.Dataset {
	source, _, _ := strings.Cut(origin.Dataset, "@")
	return &zfsx.Dataset{Name: source}
}

// OriginSuffix is what the names of an origin's snapshots end in, from the @ on.
func OriginSuffix(origin ledger.Shared) string {
	return strings.TrimPrefix(origin.Dataset, SourceOf(origin).Name)
}

// NoSource is the wait for a zone that clone_of names and the host lacks.
func NoSource(name string) *Obstacle {
	return Wait(NeedSource, Zones|Storage, "%s, which it is a clone of, does not exist", name).Advise("zoneadm list -cv")
}
