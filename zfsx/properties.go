package zfsx

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	zfs "github.com/mistifyio/go-zfs/v3"

	"github.com/sledctl/sledctl/internal/names"
)

// Setting is a property's value, with numbers exact.
type Setting struct {
	Value string
	Local bool
}

// Get reads properties of one dataset, in one command. An unset user property has the value "-".
func (z *ZFS) Get(ctx context.Context, name string, props []string) (map[string]Setting, error) {
	if err := checkOperand(name); err != nil {
		return nil, err
	}
	for _, prop := range props {
		if err := checkProperty(prop); err != nil {
			return nil, err
		}
	}
	if len(props) == 0 {
		return map[string]Setting{}, nil
	}
	t := table{slices.Compact(slices.Sorted(slices.Values(props))), z.endMark}
	text, err := z.get(ctx, t, nil, name)
	if err != nil {
		return nil, err
	}
	return parseSettings(t, name, text)
}

func parseSettings(t table, dataset, text string) (map[string]Setting, error) {
	settings := map[string]Setting{}
	err := t.each(text, func(name string, rows []row) error {
		if name != dataset || len(rows) != len(t.properties) || len(settings) > 0 {
			return badListing("zfs get", "%.300q has rows that were not asked for", name)
		}
		for i, prop := range t.properties {
			if canonical(rows[i].property) != canonical(prop) {
				return badListing("zfs get", "it lacks %s", prop)
			}
			settings[prop] = Setting{Value: rows[i].value, Local: rows[i].source == sourceLocal}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(settings) == 0 {
		return nil, badListing("zfs get", "it lacks %s", dataset)
	}
	return settings, nil
}

// Set sets one property.
func (z *ZFS) Set(ctx context.Context, name, prop, value string) error {
	if err := checkTarget(name, prop); err != nil {
		return err
	}
	value = portable(prop, value)
	set := func() error { return (&zfs.Dataset{Name: name}).SetProperty(prop, value) }
	return z.changeByLibrary(ctx, set, "set", prop+"="+value, name)
}

// Reset takes a property back to what it would be had it never been set.
func (z *ZFS) Reset(ctx context.Context, name, prop string) error {
	if value, ok := uninheritedDefault(prop); ok {
		return z.Set(ctx, name, prop, value)
	}
	return z.Inherit(ctx, name, prop)
}

// Inherit drops a dataset's own value of a property.
func (z *ZFS) Inherit(ctx context.Context, name, prop string) error {
	return z.InheritAll(ctx, []string{name}, prop)
}

// InheritAll is Inherit for many datasets, with as few commands as will hold them.
func (z *ZFS) InheritAll(ctx context.Context, datasets []string, prop string) error {
	for _, name := range datasets {
		if err := checkTarget(name, prop); err != nil {
			return err
		}
	}
	for _, batch := range batches(datasets, func(name string) []string { return []string{name} }) {
		if err := z.change(ctx, "zfs", append([]string{"inherit", prop}, batch...)...); err != nil {
			return err
		}
	}
	return nil
}

// Is reports whether setting prop to wanted would give this value. It ignores where the value comes from.
func (s Setting) Is(prop, wanted string) bool {
	return readBack(prop, s.Value) == readBack(prop, wanted)
}

// IsReset reports whether Reset has nothing left to do. Local does not tell: a quota of none can be local.
func (s Setting) IsReset(prop string) bool {
	if value, ok := uninheritedDefault(prop); ok {
		return s.Is(prop, value)
	}
	return !s.Local
}

// readBack returns the one spelling that equal values of prop share.
func readBack(prop, value string) string {
	kind := kindOfProperty(prop)
	switch {
	case kind == countLimit && value == "none":
		return strconv.FormatUint(math.MaxUint64, 10)
	case kind == spaceLimit && (value == "none" || value == unset):
		return "0"
	case kind != textual:
		if number, err := names.ParseSize(value); err == nil {
			return strconv.FormatUint(number, 10)
		}
	case canonical(prop) == "compression" && value == "gzip-6":
		return "gzip"
	}
	return value
}

// portable writes 4GiB as 4G: only OpenZFS reads the former.
func portable(prop, value string) string {
	if kindOfProperty(prop) != textual && strings.HasSuffix(strings.ToLower(value), "ib") {
		return value[:len(value)-len("ib")]
	}
	return value
}

// uninheritedDefault returns the default of a property that zfs inherit refuses.
func uninheritedDefault(prop string) (string, bool) {
	if kind := kindOfProperty(prop); kind == spaceLimit || kind == countLimit {
		return "none", true
	}
	return string(CanMountOn), prop == "canmount"
}

type propertyKind int

const (
	textual    propertyKind = iota
	size                    // bytes
	spaceLimit              // bytes, or none, which reads back as 0
	countLimit              // a number, or none, which reads back as the largest
)

func kindOfProperty(prop string) propertyKind {
	switch family, _, _ := strings.Cut(canonical(prop), "@"); family {
	case "recordsize", "special_small_blocks", "volsize", "volblocksize":
		return size
	case "quota", "refquota", "reservation", "refreservation", "userquota", "groupquota", "projectquota":
		return spaceLimit
	case "filesystem_limit", "snapshot_limit":
		return countLimit
	}
	return textual
}

// canonical undoes the short names that zfs accepts but does not print.
func canonical(prop string) string {
	switch prop {
	case "compress":
		return "compression"
	case "rdonly":
		return "readonly"
	case "recsize":
		return "recordsize"
	case "refreserv":
		return "refreservation"
	case "reserv":
		return "reservation"
	}
	return prop
}

// checkProperty keeps out what zfs would read as an option, a list or a value.
func checkProperty(prop string) error {
	if prop == "" || prop[0] == '-' || strings.ContainsAny(prop, ",= \t\n") {
		return fmt.Errorf("%q is not the name of a ZFS property", prop)
	}
	return nil
}

func checkTarget(name, prop string) error {
	if err := checkDatasetOrSnapshot(name); err != nil {
		return err
	}
	return checkProperty(prop)
}
