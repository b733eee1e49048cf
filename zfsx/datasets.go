package zfsx

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// The user properties that mark a dataset as sledctl's and as completely made, and the one Oxide's sled agent sets.
const (
	OwnerProperty     = "sledctl:owner"
	ReadyProperty     = "sledctl:ready"
	OxideUUIDProperty = "oxide:uuid"
)

// The user properties that tie a package zone's root to a boot environment of the host.
const (
	ParentBEProperty = "org.opensolaris.libbe:parentbe"
	ActiveBEProperty = "org.opensolaris.libbe:active"
)

// Type is a kind of dataset.
type Type string

// The types in a Tree. Bookmarks are left out: they hold no data and block nothing.
const (
	Filesystem Type = "filesystem"
	Volume     Type = "volume"
	Snapshot   Type = "snapshot"
	bookmark   Type = "bookmark"
)

// CanMount is the canmount property. It is empty for a volume or a snapshot.
type CanMount string

// The values of canmount.
const (
	CanMountOn     CanMount = "on"
	CanMountOff    CanMount = "off"
	CanMountNoAuto CanMount = "noauto"
)

// Tag is a user property that a dataset has of its own. It is zero if unset or inherited.
type Tag struct {
	Value           string
	Local, Received bool
}

// Dataset is a filesystem, volume or snapshot.
type Dataset struct {
	Name            string
	Type            Type
	GUID            uint64
	Mountpoint      string // a path, "none" or "legacy"; empty for a volume or a snapshot
	InheritsMount   bool   // an ancestor sets the mountpoint
	Mounted         bool
	CanMount        CanMount
	Zoned, ReadOnly bool
	Encrypted       bool
	KeyMissing      bool
	Origin          string // the snapshot that it is a clone of
	Holds           int
	// In bytes. VolSize is 0 but for a volume, and a quota is 0 if there is none.
	Used, Available, Referenced, VolSize uint64
	Quota, RefQuota                      uint64
	TXG                                  uint64 // a snapshot's place in time, among its pool's
	Created                              time.Time
	Owner, Ready                         Tag
	OxideUUID                            Tag
	// These two have a Value also where it is inherited, as the brands read them.
	ParentBE, ActiveBE Tag

	// Garbled means that a value imitates rows of the listing, so the tags and mountpoint are unknown. The mountpoint
	// is then empty and each tag is local with the value GarbledTag: the dataset looks like somebody else's.
	Garbled bool
}

// GarbledTag is the value of each tag of a Garbled dataset.
const GarbledTag = "(unreadable)"

const keyStatus = "keystatus"

// datasetTable asks first for what ZFS itself words, and last for the freeText properties that users do.
func datasetTable(endMark string, encryption bool) table {
	properties := []string{
		"type", "guid", "mounted", "canmount", "zoned", "readonly", "origin", "userrefs", "used", "creation",
		"available", "referenced", "volsize", "quota", "refquota",
	}
	if encryption {
		properties = append(properties, keyStatus)
	}
	return table{append(properties, freeText...), endMark}
}

func snapshotTable(endMark string) table {
	return table{[]string{"type", "guid", "userrefs", "used", "referenced", "creation", "createtxg", OwnerProperty, ReadyProperty}, endMark}
}

var freeText = []string{"mountpoint", OwnerProperty, ReadyProperty, OxideUUIDProperty, ParentBEProperty, ActiveBEProperty}

// parseListing returns the datasets in the order of the text.
func parseListing(t table, text string) ([]Dataset, error) {
	datasets := make([]Dataset, 0, strings.Count(text, "\n")/(len(t.properties)+1))
	err := t.each(text, func(name string, rows []row) error {
		dataset, err := parseDataset(t.properties, name, rows)
		if dataset.Type != bookmark {
			datasets = append(datasets, dataset)
		}
		return err
	})
	return datasets, err
}

func parseDatasets(t table, top, text string) (*Tree, error) {
	datasets, err := parseListing(t, text)
	if err != nil {
		return nil, err
	}

	tree := NewTree(datasets)
	if _, ok := tree.Get(top); !ok {
		return nil, badListing("zfs get", "it lacks %s itself", top)
	}
	for i := range datasets {
		name := datasets[i].Name
		if indexed, _ := tree.Get(name); indexed != &datasets[i] {
			return nil, badListing("zfs get", "it has %.300q twice", name)
		}
		if _, ok := tree.Get(parentOf(name)); !ok && name != top {
			return nil, badListing("zfs get", "it lacks the parent of %.300q", name)
		}
	}
	return tree, nil
}

func parseDataset(properties []string, name string, rows []row) (Dataset, error) {
	if name == "" {
		return Dataset{}, badListing("zfs get", "a row of %q has no name", rows[0].property)
	}
	// Copies, so that a Dataset that is kept does not keep the whole listing alive.
	d := Dataset{Name: strings.Clone(name)}
	if len(rows) > len(properties) {
		properties = properties[:slices.IndexFunc(properties, func(p string) bool { return slices.Contains(freeText, p) })]
		unknown := Tag{Value: GarbledTag, Local: true}
		d.Garbled, d.Owner, d.Ready, d.OxideUUID = true, unknown, unknown, unknown
		d.ParentBE, d.ActiveBE = unknown, unknown
	}
	for i, property := range properties {
		if rows[i].property != property || !d.set(rows[i]) {
			return Dataset{}, badListing("zfs get", "%.300q has no valid "+property, name)
		}
	}
	return d, nil
}

// set stores a row, and reports whether its value is one that ZFS prints.
func (d *Dataset) set(r row) (ok bool) {
	var number uint64
	switch r.property {
	case "type":
		d.Type, ok = oneOf(r.value, Filesystem, Volume, Snapshot, bookmark)
	case "guid":
		d.GUID, ok = parseNumber(r.value)
	case "mounted":
		d.Mounted, ok = parseFlag(r.value, "yes", "no")
	case "canmount":
		d.CanMount, ok = oneOf(orEmpty(r.value), CanMountOn, CanMountOff, CanMountNoAuto, "")
	case "zoned":
		d.Zoned, ok = parseFlag(r.value, "on", "off")
	case "readonly":
		d.ReadOnly, ok = parseFlag(r.value, "on", "off")
	case "origin":
		d.Origin, ok = strings.Clone(orEmpty(r.value)), true
	case "userrefs":
		number, ok = parseNumber(r.value)
		d.Holds = int(number)
	case "used":
		d.Used, ok = parseNumber(r.value)
	case "available":
		d.Available, ok = parseNumber(r.value)
	case "referenced":
		d.Referenced, ok = parseNumber(r.value)
	case "volsize":
		d.VolSize, ok = parseNumber(r.value)
	case "quota":
		d.Quota, ok = parseNumber(r.value)
	case "refquota":
		d.RefQuota, ok = parseNumber(r.value)
	case "createtxg":
		d.TXG, ok = parseNumber(r.value)
	case "creation":
		number, ok = parseNumber(r.value)
		d.Created = time.Unix(int64(number), 0)
	case keyStatus:
		_, ok = oneOf(r.value, "available", "unavailable", "none", unset)
		d.KeyMissing = r.value == "unavailable"
		d.Encrypted = d.KeyMissing || r.value == "available"
	case "mountpoint":
		d.Mountpoint, d.InheritsMount, ok = strings.Clone(orEmpty(r.value)), strings.HasPrefix(r.source, sourceInherited), true
	case OwnerProperty:
		d.Owner, ok = parseTag(r)
	case ReadyProperty:
		d.Ready, ok = parseTag(r)
	case OxideUUIDProperty:
		d.OxideUUID, ok = parseTag(r)
	case ParentBEProperty:
		d.ParentBE, ok = parseInheritedTag(r)
	case ActiveBEProperty:
		d.ActiveBE, ok = parseInheritedTag(r)
	}
	return ok
}

func parseTag(r row) (Tag, bool) {
	if r.source == sourceLocal || r.source == sourceReceived {
		return Tag{Value: strings.Clone(r.value), Local: r.source == sourceLocal, Received: r.source == sourceReceived}, true
	}
	return Tag{}, r.source == unset || strings.HasPrefix(r.source, sourceInherited)
}

func parseInheritedTag(r row) (Tag, bool) {
	tag, ok := parseTag(r)
	if r.source != unset {
		tag.Value = strings.Clone(r.value)
	}
	return tag, ok
}

func oneOf[T ~string](value string, known ...T) (T, bool) {
	if i := slices.Index(known, T(value)); i >= 0 {
		return known[i], true
	}
	return "", false
}

func parseFlag(value, yes, no string) (flag, ok bool) {
	return value == yes, value == yes || value == no || value == unset
}

func parseNumber(value string) (uint64, bool) {
	if value == unset {
		return 0, true
	}
	number, err := strconv.ParseUint(value, 10, 64)
	return number, err == nil
}

func orEmpty(value string) string {
	if value == unset {
		return ""
	}
	return value
}
