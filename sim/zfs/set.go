package zfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// assignments reads property=value words.
func assignments(words []string) (values, error) {
	settings := values{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fail("missing '=' for property=value argument")
		}
		if _, twice := settings[name]; twice {
			return nil, fail("property '%s' specified multiple times", name)
		}
		settings[name] = value
	}
	return settings, nil
}

// validate checks settings for a dataset, and returns them in normal
// form. allowed are the kinds of property that the command may set.
func validate(settings values, d *dataset, allowed trait, zoned bool) (values, error) {
	valid := values{}
	for key, value := range settings {
		prop := findProperty(key)
		switch {
		case prop == nil:
			return nil, fmt.Errorf("invalid property '%s'", key)
		case d.of != nil && !isUserProperty(key):
			return nil, errors.New("this property can not be modified for snapshots")
		case !prop.appliesTo(d):
			return nil, fmt.Errorf("'%s' does not apply to datasets of this type", key)
		case !prop.is(allowed):
			return nil, fmt.Errorf("'%s' is readonly", key)
		case zoned && (key == "mountpoint" || key == "sharenfs" || key == "sharesmb"):
			return nil, fmt.Errorf("'%s' cannot be set on dataset in a non-global zone", key)
		}
		var err error
		if valid[prop.name], err = prop.normalise(value); err != nil {
			return nil, err
		}
	}
	return valid, nil
}

const zonedChild = "child dataset with inherited mountpoint is used in a non-global zone"

// hasZonedFollower reports whether a filesystem in a zone takes its mountpoint from top.
func (p *pool) hasZonedFollower(top *dataset) bool {
	return slices.ContainsFunc(p.family(top, true), func(d *dataset) bool {
		setter, _ := p.setting(d, "mountpoint")
		return p.zoned(d) && (setter == nil || len(setter.name) <= len(top.name))
	})
}

// disturbed lists the filesystems that ZFS unmounts to give d these values.
func (p *pool) disturbed(d *dataset, settings values) []*dataset {
	if _, ok := settings["mountpoint"]; ok {
		return p.followers(d, "mountpoint")
	}
	if _, ok := settings["zoned"]; ok {
		return p.followers(d, "zoned")
	}
	if settings["canmount"] == "off" && !p.zoned(d) {
		return []*dataset{d}
	}
	return nil
}

func (m *model) set(r *request) error {
	given, err := assignments(r.words)
	if err != nil {
		return err
	}
	return r.each(func(name string) error {
		return m.withDataset(name, func(p *pool, d *dataset) error {
			action := "cannot set property for '" + name + "'"
			settings, err := validate(given, d, settable, p.zoned(d))
			if err == nil && !isSnapshot(name) {
				err = p.checkChange(d, settings)
			}
			if err != nil {
				return fail("%s: %s", action, err)
			}
			if err := p.writable(action); err != nil {
				return err
			}
			if size := settings["volsize"]; size != "" {
				if err := os.Truncate(p.volumeFile(d), int64(number(size))); err != nil {
					return err
				}
			}
			return p.remounting(p.disturbed(d, settings), false, func() {
				for key, value := range settings {
					d.local.set(key, value)
				}
			})
		})
	})
}

func (p *pool) checkChange(d *dataset, settings values) error {
	if settings["mountpoint"] != "" && p.hasZonedFollower(d) {
		return errors.New(zonedChild)
	}
	if settings["keylocation"] != "" && p.keyRoot(d) != d {
		return errors.New("keylocation may only be set on encryption roots")
	}
	if settings["volsize"] != "" {
		if err := d.resize(settings); err != nil {
			return err
		}
	}
	referenced, used := uint64(filesystemBytes), p.used(d)
	if settings["quota"] != "" || settings["refquota"] != "" {
		referenced, used = referenced+p.weight(d, true), used+p.written(d, true)
	}
	if quota := number(settings["quota"]); quota != 0 && settings["reservation"] == "" && quota < d.bytes("reservation") {
		used = d.bytes("reservation")
	}
	room := p.room(d)
	if parent := p.parent(d); parent != nil && settings["quota"] != "" {
		room = p.room(parent) + minus(d.bytes("reservation"), used)
	}
	return fits(settings, referenced, used, room)
}

func (m *model) inherit(r *request) error {
	prop := findProperty(r.words[0])
	switch {
	case prop == nil:
		return r.usage("invalid property '%s'", r.words[0])
	case !prop.is(settable):
		return fail("%s property is read-only", prop.name)
	case !prop.is(inherits) && !r.options.Has('S'):
		if prop.is(noneIsZero) {
			return fail("'%s' property cannot be inherited\nuse 'zfs set %[1]s=none' to clear\n"+
				"use 'zfs inherit -S %[1]s' to revert to received value", prop.name)
		}
		return fail("'%s' property cannot be inherited", prop.name)
	}
	return r.each(func(name string) error {
		return m.withDataset(name, func(p *pool, top *dataset) error {
			var errs []error
			for _, d := range p.tree(top, r.options.Has('r')) {
				if prop.appliesTo(d) {
					errs = append(errs, p.inherit(d, prop.name, r.options.Has('S')))
				}
			}
			return errors.Join(errs...)
		})
	})
}

func (p *pool) inherit(d *dataset, property string, keepReceived bool) error {
	action := fmt.Sprintf("cannot inherit %s for '%s'", property, d.name)
	if err := p.writable(action); err != nil {
		return err
	}
	if property == "mountpoint" && p.zoned(d) {
		return fail("%s: dataset is used in a non-global zone", action)
	}
	return p.remounting(p.disturbed(d, values{property: ""}), false, func() {
		delete(d.local, property)
		if !keepReceived {
			delete(d.received, property)
		}
	})
}
