package zfs

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"
)

const noValue = "-"

// setting finds the dataset that sets an inheritable property for d, if any.
func (p *pool) setting(d *dataset, name string) (*dataset, string) {
	for ; d != nil; d = p.parent(d) {
		if value, ok := d.own(name); ok {
			return d, value
		}
	}
	return nil, ""
}

// own is the dataset's local value or, failing that, its received one.
func (d *dataset) own(name string) (string, bool) {
	if value, ok := d.local[name]; ok {
		return value, true
	}
	value, ok := d.received[name]
	return value, ok
}

func (p *pool) zoned(d *dataset) bool {
	_, value := p.setting(d, "zoned")
	return value == "on"
}

// value is a property's value as -p prints it.
func (p *pool) value(d *dataset, name string) string {
	value, _ := p.lookup(d, findProperty(name))
	return value
}

// lookup returns a property's value as -p prints it, and its source.
func (p *pool) lookup(d *dataset, prop *property) (value, source string) {
	switch {
	case !prop.appliesTo(d):
		return noValue, noValue
	case (prop.name == "encryption" || prop.name == "keyformat") && d.head().fixed[prop.name] == "":
		return prop.initial, "default"
	case prop.name == "volsize" && d.of != nil:
		return d.fixed[prop.name], noValue
	case !prop.is(settable):
		return cmp.Or(d.head().fixed[prop.name], prop.initial, p.computed(d, prop.name)), noValue
	}
	setter, value := p.setting(d, prop.name)
	if setter != d && !prop.is(inherits) {
		setter = nil
	}
	_, isLocal := d.local[prop.name]
	switch {
	case isLocal:
		return value, "local"
	case setter == d:
		return value, "received"
	case setter != nil:
		if prop.name == "mountpoint" && path.IsAbs(value) {
			value = path.Join(value, d.name[len(setter.name):])
		}
		return value, "inherited from " + setter.name
	case prop.name == "mountpoint":
		return path.Join(p.box.dir, d.name), "default"
	case prop.initial == "":
		return noValue, noValue
	}
	return prop.initial, "default"
}

func (p *pool) computed(d *dataset, name string) string {
	switch name {
	case "name":
		return d.name
	case "type":
		return string(d.kind())
	case "creation":
		return d.created
	case "guid":
		return cmp.Or(d.fixed["guid"], d.guid) // a received snapshot keeps its sender's
	case "createtxg":
		return d.txg
	case "origin":
		return cmp.Or(d.origin, noValue)
	case "mounted":
		if p.mounted(d) {
			return "yes"
		}
		return "no"
	case "userrefs":
		return strconv.Itoa(len(d.holds))
	case "clones":
		return strings.Join(namesOf(p.clones(d)), ",")
	case "keystatus":
		if p.keyMissing(d) {
			return "unavailable"
		} else if p.keyRoot(d) != nil {
			return "available"
		}
	default:
		if bytes, ok := p.space(d, name); ok {
			return strconv.FormatUint(bytes, 10)
		}
	}
	return noValue
}

func (d *dataset) kind() Type {
	switch {
	case d.of != nil:
		return Snapshot
	case d.isVolume():
		return Volume
	}
	return Filesystem
}

// display turns a value as -p prints it into the form for people.
func (p *property) display(value string) string {
	switch {
	case value == noValue:
		return value
	case p.name == "creation":
		return niceTime(value)
	case p.is(noneIsZero|countOrNone) && value == p.initial:
		return "none"
	case p.is(byteCount):
		return niceSize(number(value))
	}
	return value
}

func unixTime(seconds string) time.Time {
	n, _ := strconv.ParseInt(seconds, 10, 64)
	return time.Unix(n, 0).UTC()
}

func niceTime(seconds string) string {
	t := unixTime(seconds)
	return fmt.Sprintf("%s %2d:%s", t.Format("Mon Jan _2"), t.Hour(), t.Format("04 2006"))
}

// newDescription builds a Dataset from its properties as -p prints them.
func newDescription(name string, pool Pool, local values, lookup func(property string) (value, source string)) Dataset {
	value := func(property string) string {
		if text, _ := lookup(property); text != noValue {
			return text
		}
		return ""
	}
	_, source := lookup("mountpoint")
	return Dataset{
		Name: name, Pool: pool.Name, Place: pool.Place,
		GUID: number(value("guid")), Creation: unixTime(value("creation")), Origin: value("origin"),
		Mounted: value("mounted") == "yes", Mountpoint: value("mountpoint"),
		MountpointInherited: strings.HasPrefix(source, "inherited"),
		CanMount:            value("canmount"), Zoned: value("zoned") == "on",
		Holds: int(number(value("userrefs"))), Local: maps.Clone(local),
		Type: Type(value("type")), CreateTxg: number(value("createtxg")), VolSize: number(value("volsize")),
		EncryptionRoot: value("encryptionroot"), Locked: value("keystatus") == "unavailable",
	}
}

func (p *pool) descriptions(datasets []*dataset) []Dataset {
	described := make([]Dataset, len(datasets))
	for i, d := range datasets {
		described[i] = newDescription(d.name, p.Pool, d.local, func(name string) (string, string) {
			return p.lookup(d, findProperty(name))
		})
		described[i].Received = maps.Clone(d.received)
	}
	return described
}

func (m *model) describe(name string, recursive bool) (found []Dataset, err error) {
	err = m.withDataset(name, func(p *pool, d *dataset) error {
		found = p.descriptions(p.tree(d, recursive))
		return nil
	})
	return found, err
}

func (m *model) inspect(entry Pool) (found []Dataset, err error) {
	err = m.locked(entry, func(p *pool) error {
		found = p.descriptions(p.tree(p.datasets[0], true))
		return nil
	})
	return found, err
}
