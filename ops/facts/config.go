package facts

import (
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// RootQuota stands among a record's dropped settings for caps.root, which is ZFS's and not zonecfg's.
const RootQuota zonecfg.Key = "root quota"

// SpecConfig is the part of a zone's configuration that its spec speaks of.
func SpecConfig(in ledger.Intent) zonecfg.Config { return Expand(in).Config(Bindings(in)) }

// Declared is all that the record says of the zone's configuration.
func (f *Zone) Declared() zonecfg.Config {
	config := f.Spec.Config(Bindings(f.Record.Intent))
	if zonepath := f.Zonepath(); zonepath != "" {
		config.Properties = With(config.Properties, "zonepath", zonepath)
	}
	return config.WithAttr(zonex.OwnerAttr, f.Tag(f.Name()))
}

// OwnsZone reports whether the zone of the record's name carries its tag.
func (f *Zone) OwnsZone() bool { return f.Config.Attr(zonex.OwnerAttr) == f.Tag(f.Name()) }

// ExtraBeside returns what a configuration holds that neither the record's spec nor an earlier one put there.
func ExtraBeside(record *ledger.Record, have, declared zonecfg.Config) zonecfg.Config {
	extra := have.Without(record.Dropped...).Extra(declared).Without("zonepath")
	extra.Resources = slices.DeleteFunc(slices.Clone(extra.Resources), func(r zonecfg.Resource) bool {
		link := r.Properties["physical"]
		return r.Type == zonecfg.Net && slices.Contains(record.OldLinks, link) ||
			r.Type == zonecfg.Attr && r.Properties["name"] == zonex.OwnerAttr
	})
	return extra.Normalize()
}

// Extra is what people and other tools have added to the zone's configuration.
// The host is believed only where zonecfg cannot have stopped half-way.
func (f *Zone) Extra(declared zonecfg.Config) zonecfg.Config {
	if !f.OwnsZone() {
		return f.Record.Extra
	}
	extra := ExtraBeside(f.Record, f.Config, declared)
	if f.Listed().State == zonex.Configured {
		return f.Record.Extra.With(extra)
	}
	return extra
}

// WantedConfig is the whole configuration that the zone is to have.
func (f *Zone) WantedConfig() zonecfg.Config {
	declared := f.Declared()
	return f.Extra(declared).With(declared)
}

// UsesOf lists the datasets and host paths that a configuration takes in.
func UsesOf(zone string, config zonecfg.Config) []Use {
	var uses []Use
	for _, r := range config.Resources {
		switch special := r.Properties["special"]; {
		case r.Type == zonecfg.Dataset:
			uses = append(uses, Use{Zone: zone, Dataset: r.Properties["name"]})
		case r.Type == zonecfg.FS && r.Properties["type"] == "zfs":
			uses = append(uses, Use{Zone: zone, Dataset: special})
		case r.Type == zonecfg.FS && r.Properties["type"] == "lofs" && path.IsAbs(special):
			uses = append(uses, Use{Zone: zone, Path: special})
		case r.Type == zonecfg.Device && zvolOf(r.Properties["match"]) != "":
			uses = append(uses, Use{Zone: zone, Dataset: zvolOf(r.Properties["match"])})
		}
	}
	return uses
}

// DatasetsOf names the datasets that a configuration takes in. A device that is a pattern names none.
func DatasetsOf(config zonecfg.Config) (datasets []string) {
	for _, use := range UsesOf("", config) {
		if use.Dataset != "" && !strings.ContainsAny(use.Dataset, "*?[@") {
			datasets = append(datasets, use.Dataset)
		}
	}
	return datasets
}

func zvolOf(device string) string {
	for _, folder := range []string{"/dev/zvol/rdsk", "/dev/zvol/dsk"} {
		if Within(device, folder) && device != folder {
			return device[len(folder)+1:]
		}
	}
	return ""
}

// MountSources are the host paths that the zone loops in.
func (f *Zone) MountSources() []string {
	var sources []string
	for _, use := range UsesOf(f.Name(), f.WantedConfig()) {
		if use.Path != "" {
			sources = append(sources, use.Path)
		}
	}
	return sources
}

// BootedAdrift reports whether someone else has booted the zone, and its configuration lacks
// data, a mount, a link or a device of the spec's. Only another boot can bring that in.
func (f *Zone) BootedAdrift() bool {
	if f.Notes.Verified.Of != f.Epoch() || f.HasBeenUp() || !f.OwnsZone() {
		return false
	}
	declared := f.Declared()
	atBoot := zonecfg.Config{Resources: slices.Concat(declared.Of(zonecfg.Dataset), declared.Of(zonecfg.FS), declared.Of(zonecfg.Net), declared.Of(zonecfg.Device))}
	return len(f.Config.Drift(atBoot)) > 0
}
