package zfs

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

// illumos's numbers for the errors that a channel program can meet.
const (
	errnoNoEntry     = 2
	errnoBusy        = 16
	errnoExists      = 17
	errnoCrossDevice = 18
	errnoInvalid     = 22
	errnoNameTooLong = 78
	errnoTooBig      = 7
)

// transaction is one run of a channel program. The pool stays locked, and one save ends it.
type transaction struct {
	*pool
	*interpreter
	// syncs is false under -n.
	syncs, changed bool
	// gone are the datasets destroyed so far; the pool lists them until the end.
	gone     map[*dataset]bool
	children map[string][]*dataset
}

func errProgram(why string) error { return fail("Channel program execution failed:\n%s", why) }

func (r *request) programLimit(letter byte, initial uint64) (uint64, error) {
	if !r.options.Has(letter) {
		return initial, nil
	}
	limit, err := strconv.ParseUint(r.options.Value(letter), 0, 64)
	if err != nil {
		return 0, r.usage("invalid argument '%s': expected integer", r.options.Value(letter))
	} else if limit == 0 || limit > 10*initial {
		return 0, errProgram("Invalid instruction or memory limit.")
	}
	return limit, nil
}

func (r *request) script() ([]byte, error) {
	if r.rest[0] == "-" {
		return io.ReadAll(r.Stdin)
	}
	script, err := os.ReadFile(r.rest[0])
	if os.IsNotExist(err) {
		return nil, fail("cannot open '%s': No such file or directory", r.rest[0])
	}
	return script, err
}

func (m *model) program(r *request) error {
	instructions, errInstructions := r.programLimit('t', 10_000_000)
	memory, errMemory := r.programLimit('m', 10<<20)
	if err := cmp.Or(errInstructions, errMemory); err != nil {
		return err
	}
	script, err := r.script()
	if err != nil {
		return err
	}
	name := r.names[0]
	absent := fail("%s\ncannot open pool '%s'", errNoPool(name), name)
	return m.withPool(name, absent, func(p *pool) error {
		if p.Name != name {
			return absent
		} else if p.ReadOnly {
			return errProgram("Read-only file system")
		}
		t := &transaction{
			pool: p, interpreter: newInterpreter(instructions, memory), syncs: !r.options.Has('n'),
			gone: map[*dataset]bool{}, children: p.childrenByParent(),
		}
		defer t.state.Close()
		t.state.SetGlobal("zfs", t.library())
		output, err := t.run(script, r.rest[1:])
		// What a failed program did stays done.
		if t.changed {
			err = cmp.Or(p.remove(slices.Collect(maps.Keys(t.gone))), err)
		}
		if err == nil {
			output.print(r)
		}
		return err
	})
}

func (t *transaction) library() *lua.LTable {
	for name, number := range map[string]int{
		"EPERM": 1, "ENOENT": errnoNoEntry, "ESRCH": 3, "EINTR": 4, "EIO": 5, "ENXIO": 6, "E2BIG": errnoTooBig, "ENOEXEC": 8, "EBADF": 9,
		"ECHILD": 10, "EAGAIN": 11, "ENOMEM": 12, "EACCES": 13, "EFAULT": 14, "ENOTBLK": 15, "EBUSY": errnoBusy, "EEXIST": errnoExists,
		"EXDEV": errnoCrossDevice, "ENODEV": 19, "ENOTDIR": 20, "EISDIR": 21, "EINVAL": errnoInvalid, "ENFILE": 23, "EMFILE": 24,
		"ENOTTY": 25, "ETXTBSY": 26, "EFBIG": 27, "ENOSPC": 28, "ESPIPE": 29, "EROFS": 30, "EMLINK": 31, "EPIPE": 32, "EDOM": 33,
		"ERANGE": 34, "EDEADLK": 45, "ENOLCK": 46, "ECANCELED": 47, "ENOTSUP": 48, "EDQUOT": 49, "ENAMETOOLONG": errnoNameTooLong,
	} {
		t.state.SetGlobal(name, lua.LNumber(number))
	}
	zfs := t.module(map[string]lua.LGFunction{
		"exists": t.withStrings(1, t.exists), "get_prop": t.withStrings(2, t.getProp),
		"debug": t.withStrings(1, func([]string) []lua.LValue { return nil }),
	})
	zfs.RawSetString("list", t.module(map[string]lua.LGFunction{
		"children": t.withStrings(1, t.listChildren), "snapshots": t.withStrings(1, t.listSnapshots), "clones": t.withStrings(1, t.listClones),
		"properties": t.withStrings(1, t.listProperties), "system_properties": t.withStrings(1, t.listSystemProperties),
	}))
	for module, syncing := range map[string]bool{"check": false, "sync": true} {
		tasks := map[string]lua.LGFunction{"destroy": t.task(1, syncing, t.destroy), "set_prop": t.task(3, syncing, t.setProp)}
		for _, name := range []string{"snapshot", "promote", "rollback", "inherit", "change_key"} {
			tasks[name] = t.unmodelled("zfs." + module + "." + name)
		}
		zfs.RawSetString(module, t.module(tasks))
	}
	return zfs
}

// task makes a function of zfs.check or zfs.sync from one that checks a change, and returns an errno or the change.
func (t *transaction) task(arguments int, syncing bool, check func(args []string) (errno int, change func())) lua.LGFunction {
	return t.withStrings(arguments, func(args []string) []lua.LValue {
		if syncing && !t.syncs {
			t.raise(`running functions from the zfs.sync submodule requires passing sync=TRUE to lzc_channel_program() ` +
				`(i.e. do not specify the "-n" command line argument)`)
		}
		if poolOf(args[0]) != t.Name {
			return []lua.LValue{lua.LNumber(errnoCrossDevice)}
		}
		errno, change := check(args)
		if syncing && change != nil {
			change()
			t.changed = true
		}
		return []lua.LValue{lua.LNumber(errno)}
	})
}

// living finds a dataset that the program has not destroyed, or is nil.
func (t *transaction) living(name string) *dataset {
	if d := t.find(name); !t.gone[d] {
		return d
	}
	return nil
}

func (t *transaction) anyLeft(datasets []*dataset) bool {
	return slices.ContainsFunc(datasets, func(d *dataset) bool { return !t.gone[d] })
}

func (t *transaction) destroy(args []string) (errno int, change func()) {
	switch d := t.living(args[0]); {
	case d == nil && isSnapshot(args[0]):
		return 0, nil // as good as destroyed
	case d == nil:
		return errnoNoEntry, nil
	case len(d.holds) > 0, t.mounted(d), t.box.busy(d.name), t.anyLeft(t.snapshotsOf(d)):
		return errnoBusy, nil
	case d.name == t.Name, t.anyLeft(t.children[d.name]), t.anyLeft(t.clones(d)):
		return errnoExists, nil
	default:
		return 0, func() { t.gone[d] = true }
	}
}

func (t *transaction) setProp(args []string) (errno int, change func()) {
	name, value := args[1], args[2]
	switch d := t.living(args[0]); {
	case !isUserProperty(name):
		return errnoInvalid, nil
	case d == nil:
		return errnoNoEntry, nil
	case len(name) > maxNameLength:
		return errnoNameTooLong, nil
	case len(value) > maxUserValue:
		return errnoTooBig, nil
	default:
		return 0, func() { d.local.set(name, value) }
	}
}
