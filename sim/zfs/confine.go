package zfs

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// run passes a request to the machine's command, showing and touching only the
// sandbox's pools: any other is as absent as it would be on a separate host.
func (m *machine) run(r *request) error {
	if r.command.name == "zpool import" {
		return m.poolImport(r)
	}
	if r.options.Has('a') {
		return tool.NotModelled("%s -a on real pools", r.command.name)
	}
	reg, err := m.registry()
	if err != nil {
		return err
	}
	if r.listing() {
		return m.listMounts(r, reg)
	}
	if len(r.names) == 0 && r.command.readOnly {
		r.names = reg.importedNames()
		if r.Name == "zfs" && !r.options.Has('d') {
			r.options = append(r.options, tool.Option{Letter: 'r'})
		}
	}
	absent := dropForeign(r, reg)
	if len(r.names) == 0 || absent != nil && !r.command.readOnly {
		return absent
	}
	if err := errors.Join(m.refuseBusy(r), m.refuseOutsideMount(r)); err != nil {
		return err
	}
	switch r.command.name {
	case "zfs receive":
		err = m.receive(r)
	case "zfs program":
		err = m.program(r)
	case "zpool status":
		err = m.poolStatus(r, reg)
	case "zpool export":
		err = m.poolExport(r, reg)
	default:
		err = m.exec(r.Call, r.argv())
	}
	if err == nil && r.command.name == "zfs destroy" {
		m.dropUsers(r.names[0])
	}
	if absent != nil {
		return absent
	}
	return err
}

// argv spells the request out again, with its options first.
func (r *request) argv() []string {
	args := []string{r.Args[0]}
	for _, option := range r.options {
		args = append(args, "-"+string(option.Letter))
		if strings.Contains(r.command.options, string(option.Letter)+":") {
			args = append(args, option.Value)
		}
	}
	return slices.Concat(args, r.words, r.names, r.rest)
}

// dropForeign removes the operands that are not on the sandbox's pools, and says they are absent.
func dropForeign(r *request, reg registry) error {
	var errs []error
	first := slices.Concat(r.names, []string{""})[0]
	r.names = slices.DeleteFunc(r.names, func(name string) bool {
		if _, ours := reg.imported(poolOf(name)); ours || r.command.name == "zfs rename" && isSnapshot(first) && name != first && strings.LastIndexAny(name, "/@") <= 0 {
			return false
		}
		switch {
		case r.Name == "zpool" || r.command.name == "zfs program":
			errs = append(errs, errNoPool(name))
		case r.command.name == "zfs create":
			errs = append(errs, fail("cannot create '%s': no such pool '%s'", name, poolOf(name)))
		default:
			errs = append(errs, errNoDataset(name))
		}
		return true
	})
	return errors.Join(errs...)
}

// refuseBusy stands in for the kernel, which knows nothing of simulated zones.
func (m *machine) refuseBusy(r *request) error {
	if !inList("zfs destroy,zfs unmount,zfs rename,zpool export", r.command.name) || r.options.Has('f') {
		return nil
	}
	for _, name := range m.usedUnder(r.names[0]) {
		if m.busy(name) {
			d, err := m.describe(name, false)
			if err != nil {
				return err
			}
			return errBusy(d[0].Mountpoint)
		}
	}
	return nil
}

// refuseOutsideMount stops a command that would mount a filesystem outside the sandbox.
func (m *machine) refuseOutsideMount(r *request) error {
	var settings values
	switch r.command.name {
	case "zfs create", "zfs clone":
		settings, _ = assignments(r.options.Values('o'))
	case "zfs set":
		settings, _ = assignments(r.words)
	case "zfs mount":
		settings = values{"canmount": "on"}
	default:
		return nil
	}
	if settings["mountpoint"] == "" && r.command.name != "zfs mount" {
		return nil
	}
	for _, name := range r.names {
		if isSnapshot(name) {
			continue
		}
		d := Dataset{CanMount: "on"}
		if found, err := m.describe(name, false); err == nil {
			d = found[0]
		}
		path := filepath.Clean(settings.or("mountpoint", d.Mountpoint))
		mounts := d.Mounted || settings.or("canmount", d.CanMount) == "on"
		if mounts && !d.Zoned && settings["zoned"] != "on" && filepath.IsAbs(path) && !within(path, m.dir) {
			return tool.NotModelled("mounting a real filesystem at %s, outside the sandbox", path)
		}
	}
	return nil
}

// receive mounts only once the stream has shown its mountpoints, which may lie outside the sandbox.
func (m *machine) receive(r *request) error {
	mounts := !r.options.Has('u')
	r.options = append(r.options, tool.Option{Letter: 'u'})
	if err := m.exec(r.Call, r.argv()); err != nil || !mounts {
		return err
	}
	return m.mountTree(filesystemOf(r.names[0]))
}

// program hands the script over on standard input, since the command runs in another folder.
func (m *machine) program(r *request) error {
	script, err := r.script()
	if err != nil {
		return err
	}
	r.rest = append([]string{"-"}, r.rest[1:]...)
	return m.exec(&tool.Call{Name: r.Name, Stdin: bytes.NewReader(script), Stdout: r.Stdout, Stderr: r.Stderr}, r.argv())
}

func (v values) or(name, otherwise string) string {
	if value, ok := v[name]; ok {
		return value
	}
	return otherwise
}

func (m *machine) listMounts(r *request, reg registry) error {
	text, err := m.output("zfs", "mount")
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(line, " ")
		if _, ours := reg.imported(poolOf(name)); ours {
			r.Printf("%s", line)
		}
	}
	return err
}

// poolStatus names each backing file as the disk that diskinfo shows.
func (m *machine) poolStatus(r *request, reg registry) error {
	full := r.options.Has('P')
	r.options = slices.DeleteFunc(r.options, func(o tool.Option) bool { return o.Letter == 'P' })
	var stdout strings.Builder
	err := m.exec(&tool.Call{Name: r.Name, Stdout: &stdout, Stderr: r.Stderr}, r.argv())
	text := stdout.String()
	for _, pool := range reg.Pools {
		// zpool drops a leading /dev/, as of a sandbox in /dev/shm.
		path, name := m.diskPath(pool), pool.vdevName(full)
		text = strings.NewReplacer(path, name, strings.TrimPrefix(path, "/dev/"), name).Replace(text)
	}
	r.Printf("%s", text)
	return err
}

func (m *machine) poolExport(r *request, reg registry) error {
	var pools []Pool
	for _, name := range r.names {
		pool, _ := reg.imported(name)
		if err := m.remember(pool); err != nil {
			return errNoPool(name)
		}
		pools = append(pools, pool)
	}
	return m.execMoving(r, pools)
}

func (m *machine) poolImport(r *request) error {
	dir := m.diskDir(Imported)
	pools, err := m.importable(r, dir)
	if len(pools) == 0 {
		return err
	}
	r.options = append(slices.DeleteFunc(r.options, func(o tool.Option) bool { return o.Letter == 'd' }), tool.Option{Letter: 'd', Value: dir})
	if r.listing() {
		return m.exec(r.Call, r.argv())
	}
	r.options = append(r.options, tool.Option{Letter: 'o', Value: "cachefile=none"})
	return m.execMoving(r, pools)
}

// execMoving runs an import or export, and records where the pools ended up.
func (m *machine) execMoving(r *request, pools []Pool) error {
	err := m.exec(r.Call, r.argv())
	for _, pool := range pools {
		if _, err := m.recordPlace(pool); err != nil {
			return err
		}
	}
	return err
}
