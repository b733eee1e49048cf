package spec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// NeedsReplace lists the spec fields whose change from old to next cannot be made while the zone runs. That is every
// change that lessLive does not name.
func NeedsReplace(old, next Zone) []string {
	// A service may be added but not dropped.
	next.Services = slices.DeleteFunc(slices.Clone(next.Services), func(s Service) bool {
		_, had := old.service(s.FMRI)
		return !had
	})
	return Changed(old.lessLive(), next.lessLive())
}

// Changed lists the fields in which two specs differ.
func Changed(old, next Zone) []string {
	before, after := reflect.ValueOf(old), reflect.ValueOf(next)
	var fields []string
	for field := range before.Type().Fields() {
		if !same(before.FieldByIndex(field.Index), after.FieldByIndex(field.Index)) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields = append(fields, key)
		}
	}
	return fields
}

// lessLive returns z without what can change while it runs, and with lists whose order means nothing sorted.
func (z Zone) lessLive() Zone {
	z.Name, z.EachPool, z.MinPools, z.Rollout = "", "", 0, 0
	z.OnBoot, z.Restart, z.After, z.NeedsTime, z.Labels = "", "", nil, false, nil
	z = z.Bare()
	z.Caps, z.Packages, z.Files, z.Setup, z.Ready = Caps{}, nil, nil, nil, ""
	z.Services = edited(z.sortedServices(), func(s *Service) { s.Disabled, s.Properties = false, nil })
	z.Disks = edited(z.Disks, func(d *Disk) { d.SizeBytes, d.Image, d.Properties = 0, Image{}, nil })
	z.Data = edited(sortedBy(z.Data, func(d Data) string { return d.Name }), func(d *Data) { d.Properties, d.Was, d.Mount = nil, "", "" })
	z.Devices, z.Zonecfg = slices.Sorted(slices.Values(z.Devices)), z.Zonecfg.Normalize()
	// A guest numbers its NICs in order.
	if !z.row().VM {
		z.NICs = sortedBy(z.NICs, func(n NIC) string { return n.Name })
	}
	return z
}

// Disrupts reports whether going from old to next restarts the zone or one of its services.
func Disrupts(old, next Zone) bool {
	return len(NeedsReplace(old, next)) > 0 ||
		!reflect.DeepEqual(old.sortedServices(), next.sortedServices()) || !reflect.DeepEqual(old.restartingFiles(), next.restartingFiles())
}

func (z Zone) sortedServices() []Service {
	return sortedBy(z.Services, func(s Service) string { return string(s.FMRI) })
}

func (z Zone) restartingFiles() []File {
	return sortedBy(slices.DeleteFunc(slices.Clone(z.Files), func(f File) bool { return f.Restart == "" }), func(f File) string { return f.Path })
}

// sortedBy returns a sorted copy, or nil.
func sortedBy[T any](items []T, key func(T) string) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

// same takes an empty list or map for none.
func same(a, b reflect.Value) bool {
	bothEmpty := (a.Kind() == reflect.Slice || a.Kind() == reflect.Map) && a.Len()+b.Len() == 0
	return bothEmpty || reflect.DeepEqual(a.Interface(), b.Interface())
}

// Diff returns a unified diff of two specs, or "" if they are equal. A value that is secret in either is hidden in
// both, and shows as changed if it is.
func Diff(old, next Zone) string { return DiffAs(old, next, "recorded", "new") }

// DiffAs is Diff with a label for each side.
func DiffAs(old, next Zone, oldLabel, nextLabel string) string {
	before, oldErr := marshalZone(old.maskedBeside(next, hiddenSecret))
	after, nextErr := marshalZone(next.maskedBeside(old, changedSecret))
	if err := cmp.Or(oldErr, nextErr); err != nil {
		return "cannot compare the specs: " + err.Error() + "\n"
	}
	return udiff.Unified(old.Name+" ("+oldLabel+")", next.Name+" ("+nextLabel+")", string(before), string(after))
}
