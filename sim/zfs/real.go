package zfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	// machinePath is searched in place of PATH, which may lead to a sandbox's own zfs.
	machinePath  = "/usr/sbin:/sbin:/usr/local/sbin:/usr/bin:/bin:/usr/local/bin"
	realPoolSize = 1 << 30
	// kernelModule is there with OpenZFS, and not with zfs-fuse.
	kernelModule = "/sys/module/zfs"
	// zfs-fuse is often busy for a moment after an unmount.
	busyRetries = 20
	busyPause   = 50 * time.Millisecond
)

// machine is the real backend: the machine's own ZFS, on pools backed by sparse files.
type machine struct{ sandbox }

// diskDir holds the backing files of the pools in a place.
func (s sandbox) diskDir(place Place) string {
	if place == Pulled {
		return s.path("pulled")
	}
	return s.path("disks")
}

func (m *machine) diskPath(pool Pool) string { return filepath.Join(m.diskDir(pool.Place), pool.Disk) }

// takeTurn has all sandboxes change zfs-fuse one at a time, as its daemon can deadlock for good on creates that
// overlap. Destroys may overlap one another. The program's own file is the lock that every sandbox can find.
func takeTurn(program string, destroying bool) (unlock func(), err error) {
	mode := unix.LOCK_EX
	if destroying {
		mode = unix.LOCK_SH
	}
	file, err := os.Open(program)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), mode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// exec runs one of the machine's commands on the call's streams.
func (m *machine) exec(call *tool.Call, args []string) error {
	reg, err := m.registry()
	if err != nil {
		return err
	}
	if _, err := os.Stat(kernelModule); err != nil && Changing(call.Name, args) {
		unlock, err := takeTurn(filepath.Join(reg.ToolDir, "zfs"), call.Name == "zfs" && args[0] == "destroy")
		if err != nil {
			return err
		}
		defer unlock()
	}
	cmd := exec.Command(filepath.Join(reg.ToolDir, call.Name), args...)
	cmd.Env, cmd.Dir = []string{"PATH=" + machinePath, "LC_ALL=C"}, "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.Stdin, call.Stdout, call.Stderr
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &tool.ExitError{Code: max(1, exit.ExitCode())}
	}
	return err
}

// output runs a command of the backend's own, again while ZFS is busy.
func (m *machine) output(name string, args ...string) (string, error) {
	return m.feed(nil, name, args...)
}

func (m *machine) feed(stdin io.Reader, name string, args ...string) (string, error) {
	for try := 0; ; try++ {
		var stdout, stderr strings.Builder
		err := m.exec(&tool.Call{Name: name, Stdin: stdin, Stdout: &stdout, Stderr: &stderr}, args)
		if err == nil {
			return stdout.String(), nil
		}
		if try == busyRetries || !strings.Contains(stderr.String(), "busy") {
			return "", fail("%s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error(), name+" failed"))
		}
		time.Sleep(busyPause)
	}
}

func (m *machine) do(name string, args ...string) error {
	_, err := m.output(name, args...)
	return err
}

// findTools records, once, where the machine's commands are and the suffix of the sandbox's pools.
func findTools(reg *registry) error {
	if reg.ToolDir != "" {
		return nil
	}
	for _, dir := range filepath.SplitList(machinePath) {
		if exists(dir+"/zfs") && exists(dir+"/zpool") {
			reg.ToolDir, reg.Suffix = dir, fmt.Sprintf("-%06x", newGUID()>>40)
			return nil
		}
	}
	return fmt.Errorf("no zfs and zpool in %s", machinePath)
}

// recordPlace asks ZFS whether a pool whose disk is in is imported.
func (m *machine) recordPlace(pool Pool) (Pool, error) {
	pool.Place = Exported
	if m.do("zpool", "list", "-H", "-o", "name", pool.Name) == nil {
		pool.Place = Imported
	}
	return pool, m.register(pool)
}

// remember saves what a pool holds, for Inspect to show while it is away.
func (m *machine) remember(pool Pool) error {
	datasets, err := m.describe(pool.Name, true)
	if err != nil {
		return err
	}
	return tool.Save(m.path("contents", pool.id()), datasets)
}

func (m *machine) inspect(pool Pool) ([]Dataset, error) {
	if pool.Place == Imported {
		return m.describe(pool.Name, true)
	}
	datasets, err := tool.Load[[]Dataset](m.path("contents", pool.id()))
	for i := range datasets {
		datasets[i].Place, datasets[i].Mounted = pool.Place, false
	}
	return datasets, err
}

func (m *machine) moveDisk(pool *Pool, to Place) error {
	from := m.diskPath(*pool)
	pool.Place = to
	if err := errors.Join(os.MkdirAll(m.diskDir(to), 0o755), os.Rename(from, m.diskPath(*pool))); err != nil {
		return err
	}
	return m.register(*pool)
}

func (m *machine) pull(pool Pool) error {
	if pool.Place == Imported {
		if err := m.remember(pool); err != nil {
			return err
		}
		if err := m.do("zpool", "export", "-f", pool.Name); err != nil {
			return err
		}
	}
	return errors.Join(m.moveDisk(&pool, Pulled), os.MkdirAll(pool.Mountpoint, 0o755))
}

func (m *machine) insert(pool Pool, how Insertion) error {
	if how.Foreign {
		return tool.NotModelled("a real pool from another system")
	}
	if err := m.moveDisk(&pool, Exported); err != nil || how.Exported {
		return err
	}
	args := []string{"import", "-d", m.diskDir(Imported), "-o", "cachefile=none"}
	if exists(kernelModule) && !how.Locked {
		args = append(args, "-l")
	}
	err := m.do("zpool", append(args, pool.id())...)
	pool, placeErr := m.recordPlace(pool)
	if err := errors.Join(err, placeErr); err != nil {
		return err
	}
	if how.Unmounted {
		return m.do("zfs", "unmount", pool.Name) // zfs-fuse has no import -N
	}
	return nil
}

func (m *machine) remount(pool Pool) error { return m.mountTree(pool.Name) }

// mountTree mounts what `zfs mount -a` would at and below top, if that is inside the sandbox.
func (m *machine) mountTree(top string) error {
	datasets, err := m.describe(top, true)
	errs := []error{err}
	for _, d := range datasets {
		if !d.Mounted && !d.Zoned && d.CanMount == "on" && within(d.Mountpoint, m.dir) {
			if err := m.do("zfs", "mount", d.Name); err != nil && !strings.Contains(err.Error(), "key not loaded") {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

func (m *machine) close() error {
	reg, err := m.registry()
	errs := []error{err}
	for _, pool := range slices.Backward(reg.Pools) {
		if pool.Place == Pulled {
			continue
		}
		if err := m.do("zpool", "destroy", "-f", pool.Name); err != nil && !strings.Contains(err.Error(), "no such pool") {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (m *machine) addSnapshots(name string, count int) error {
	had, err := m.describe(name, true)
	for i := 0; i < count && err == nil; i++ {
		err = m.do("zfs", "snapshot", fmt.Sprintf("%s@auto-%d", name, len(had)+i))
	}
	return err
}

// row is one line of `zfs get`.
type row struct{ name, property, value, source string }

// rows runs `zfs get -Hp` with the value last, so that it may hold tabs. A line
// that does not start like a row continues the value before it.
func (m *machine) rows(name string, recursive bool, args ...string) ([]row, error) {
	command := []string{"get", "-Hp", "-o", "name,property,source,value"}
	if recursive {
		command = append(command, "-r")
	}
	text, err := m.output("zfs", slices.Concat(command, args, []string{name})...)
	var rows []row
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if f := strings.SplitN(line, "\t", 4); len(f) == 4 && descends(f[0], name) {
			rows = append(rows, row{name: f[0], property: f[1], source: f[2], value: f[3]})
		} else if len(rows) > 0 {
			rows[len(rows)-1].value += "\n" + line
		}
	}
	return rows, err
}

func (m *machine) describe(name string, recursive bool) ([]Dataset, error) {
	pool, err := m.findPool(poolOf(name), Imported)
	if err != nil {
		return nil, errNoDataset(name)
	}
	wanted := "type,guid,creation,createtxg,origin,mounted,mountpoint,canmount,zoned,userrefs,volsize"
	if exists(kernelModule) {
		wanted += ",encryptionroot,keystatus"
	}
	rows, err := m.rows(name, recursive, wanted)
	if err != nil {
		return nil, err
	}
	localRows, err := m.rows(name, recursive, "-s", "local", "all")
	if err != nil {
		return nil, err
	}
	local := map[string]values{}
	for _, row := range localRows {
		set := local[row.name]
		set.set(row.property, row.value)
		local[row.name] = set
	}
	byProperty := map[[2]string]row{}
	var names []string
	for _, row := range rows {
		byProperty[[2]string{row.name, row.property}] = row
		names = append(names, row.name)
	}
	var datasets []Dataset
	for _, name := range slices.Compact(names) {
		datasets = append(datasets, newDescription(name, pool, local[name], func(property string) (string, string) {
			row := byProperty[[2]string{name, property}]
			return row.value, row.source
		}))
	}
	return datasets, nil
}

func (m *machine) holder(pool Pool, path string) (found mount, err error) {
	text, err := m.output("zfs", "list", "-H", "-r", "-o", "name,mounted,mountpoint", pool.Name)
	for line := range strings.Lines(text) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f) == 3 && f[1] == "yes" && within(path, f[2]) && len(f[2]) > len(found.path) {
			found = mount{f[0], f[2]}
		}
	}
	return found, err
}

// Only a zone may mount a zoned dataset, so its files stay in the directory underneath.

func (m *machine) mountAt(_, path string) error { return os.MkdirAll(path, 0o755) }

func (m *machine) unmountAt(found mount) error { return m.do("zfs", "unmount", found.name) }

func (m *machine) lend(string, string) error { return nil }

func (m *machine) reclaim(string) error { return nil }
