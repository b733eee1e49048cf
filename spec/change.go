package spec

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sledctl/sledctl/internal/names"
)

// NeedsReplace lists the spec fields whose change from old to next cannot be made while the zone runs.
func NeedsReplace(old, next Zone) []string {
	var fields []string
	compare := func(field string, same bool) {
		if !same {
			fields = append(fields, field)
		}
	}
	compare("pool", old.Pool == next.Pool)
	compare("brand", old.Brand == next.Brand)
	compare("install_args", slices.Equal(old.InstallArgs, next.InstallArgs))
	compare("images", slices.Equal(old.Images, next.Images))
	compare("root", old.Root == next.Root)
	compare("caps", old.Caps == next.Caps)
	compare("limitpriv", slices.Equal(old.LimitPriv, next.LimitPriv))
	compare("devices", sameSet(old.Devices, next.Devices, func(a, b string) bool { return a == b }))
	compare("mounts", slices.Equal(old.Mounts, next.Mounts))
	compare("nics", sameSet(old.NICs, next.NICs, func(a, b NIC) bool { return reflect.DeepEqual(a, b) }))
	compare("data", sameSet(old.Data, next.Data, func(a, b Data) bool {
		return a.Name == b.Name && a.Mount == b.Mount && a.Pool == b.Pool && a.Dataset == b.Dataset
	}))
	compare("services", containsAll(next.Services, old.Services, func(a, b Service) bool { return a.FMRI == b.FMRI }))
	return fields
}

// sameSet compares two lists without repeats, in any order.
func sameSet[T any](a, b []T, equal func(T, T) bool) bool {
	return len(a) == len(b) && containsAll(a, b, equal)
}

func containsAll[T any](all, some []T, equal func(T, T) bool) bool {
	for _, wanted := range some {
		if !slices.ContainsFunc(all, func(item T) bool { return equal(item, wanted) }) {
			return false
		}
	}
	return true
}

// Diff returns a unified diff of two specs, or "" if they are equal. A value that is secret in either is hidden in
// both, and shows as changed if it is.
func Diff(old, next Zone) string {
	before, oldErr := marshalZone(old.maskedBeside(next, hiddenSecret))
	after, nextErr := marshalZone(next.maskedBeside(old, changedSecret))
	if err := cmp.Or(oldErr, nextErr); err != nil {
		return "cannot compare the specs: " + err.Error() + "\n"
	}
	return udiff.Unified(old.Name+" (recorded)", next.Name+" (new)", string(before), string(after))
}

// maskedBeside hides what is secret in z or in other, with the mask ifChanged where the two differ.
func (z Zone) maskedBeside(other Zone, ifChanged string) Zone {
	return z.mapValues(func(fmri names.FMRI, p Property) []string {
		service, _ := other.service(fmri)
		i := slices.IndexFunc(service.Properties, func(twin Property) bool { return twin.Name == p.Name })
		switch {
		case !p.Secret && (i < 0 || !service.Properties[i].Secret):
			return p.Values
		case i >= 0 && !slices.Equal(p.Values, service.Properties[i].Values):
			return []string{ifChanged}
		}
		return []string{hiddenSecret}
	})
}

// Disrupts reports whether going from old to next restarts the zone or one of its services.
func Disrupts(old, next Zone) bool {
	return len(NeedsReplace(old, next)) > 0 || !reflect.DeepEqual(old.Services, next.Services) || !reflect.DeepEqual(old.Files, next.Files)
}
