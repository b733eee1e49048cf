package zfs

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// The functions by which a channel program reads its pool.

// need finds a dataset, or ends the program.
func (t *transaction) need(name string) *dataset {
	d := t.living(name)
	if poolOf(name) != t.Name {
		t.state.ArgError(1, "dataset '"+name+"' is not in the target pool '"+t.Name+"'")
	} else if d == nil {
		t.state.ArgError(1, "no such dataset '"+name+"'")
	}
	return d
}

func (t *transaction) needHead(name string) *dataset {
	d := t.need(name)
	if d.of != nil {
		t.state.ArgError(1, "argument "+name+" cannot be a snapshot")
	}
	return d
}

func (t *transaction) exists(args []string) []lua.LValue {
	if poolOf(args[0]) != t.Name {
		t.raise("dataset '" + args[0] + "' is not in the target pool")
	}
	return []lua.LValue{lua.LBool(t.living(args[0]) != nil)}
}

// eachName iterates in an order that means nothing, as the kernel's hash tables do.
func (t *transaction) eachName(datasets []*dataset) []lua.LValue {
	left := slices.SortedFunc(slices.Values(datasets), func(a, b *dataset) int { return strings.Compare(a.guid, b.guid) })
	return iterator(t.interpreter, left, func(d *dataset) []lua.LValue {
		if t.gone[d] {
			return nil
		}
		return []lua.LValue{lua.LString(d.name)}
	})
}

func (t *transaction) listChildren(args []string) []lua.LValue {
	return t.eachName(t.children[t.needHead(args[0]).name])
}

func (t *transaction) listSnapshots(args []string) []lua.LValue {
	return t.eachName(t.snapshotsOf(t.needHead(args[0])))
}

func (t *transaction) listClones(args []string) []lua.LValue {
	d := t.need(args[0])
	if d.of == nil {
		t.state.ArgError(1, d.name+" is not a snapshot")
	}
	return t.eachName(t.clones(d))
}

// listProperties gives user properties alone.
func (t *transaction) listProperties(args []string) []lua.LValue {
	d := t.need(args[0])
	return iterator(t.interpreter, t.allProperties(d), func(prop *property) []lua.LValue {
		if !isUserProperty(prop.name) {
			return nil
		}
		return append([]lua.LValue{lua.LString(prop.name)}, t.property(d, prop)...)
	})
}

func (t *transaction) listSystemProperties(args []string) []lua.LValue {
	var names []string
	for _, prop := range t.allProperties(t.need(args[0])) {
		if !isUserProperty(prop.name) && prop.name != "mounted" {
			names = append(names, prop.name)
		}
	}
	return []lua.LValue{t.array(names)}
}

func (t *transaction) getProp(args []string) []lua.LValue {
	prop := findProperty(args[1])
	if prop == nil || prop.name != args[1] {
		t.raise("'" + args[1] + "' is not a valid property")
	} else if strings.HasPrefix(prop.name, "key") && !isUserProperty(prop.name) || inList("encryption,encryptionroot", prop.name) {
		t.refuse("zfs.get_prop of " + prop.name)
	}
	return t.property(t.need(args[0]), prop)
}

// property is a value and its source, or nothing. The source of a value that is set is the dataset that sets it.
func (t *transaction) property(d *dataset, prop *property) []lua.LValue {
	text, source := t.lookup(d, prop)
	if prop.name == "mounted" || text == noValue && source == noValue {
		return nil
	}
	var value, from lua.LValue = lua.LString(text), lua.LString(strings.TrimPrefix(source, "inherited from "))
	switch {
	case prop.name == "clones":
		value = t.array(namesOf(slices.DeleteFunc(slices.Clone(t.clones(d)), func(d *dataset) bool { return t.gone[d] })))
	case prop.name == "compressratio":
		value = lua.LNumber(100)
	case prop.is(byteCount|countOrNone) || inList("creation,createtxg,guid,userrefs,version", prop.name):
		value = lua.LNumber(int64(number(text))) // signed, so half of all GUIDs are negative
	}
	switch source {
	case noValue:
		from = lua.LNil
	case "local":
		from = lua.LString(d.name)
	case "received":
		from = lua.LString("$recvd")
	}
	return []lua.LValue{value, from}
}
