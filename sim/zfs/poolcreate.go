package zfs

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// poolCreate serves both backends. As on illumos, the disk gets its GPT before the
// name, the mountpoint and the values are checked, so a refusal can leave it labelled.
func (s *storage) poolCreate(r *request) error {
	name := r.names[0]
	switch {
	case strings.Contains(name, "/"):
		return fail("cannot create '%s': invalid character '/' in pool name\nuse 'zfs create' to create a dataset", name)
	case len(r.rest) > 1:
		return tool.NotModelled("a pool of more than one disk")
	}
	poolGiven, given, err := r.creationProperties()
	if err != nil {
		return err
	}
	unlock, err := tool.Lock(s.path("disks.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	reg, err := s.registry()
	if err != nil {
		return err
	}
	disk, err := reg.freeDisk(r.rest[0], r.options.Has('f'))
	if err != nil {
		return err
	}
	if !r.options.Has('n') {
		if disk.Contents == Unreadable {
			return fail("cannot label '%s': try using fdisk(8) and then provide a specific slice", disk.Name)
		}
		if _, err := s.changeSpare(disk.Name, func(d *Disk) error { d.Contents = Partitioned; return nil }); err != nil {
			return err
		}
	}
	mountpoint := given.or("mountpoint", "/"+name)
	entry := disk.newPool(name, s.under("/"+name))
	switch {
	case mountpoint == "none" || mountpoint == "legacy":
	case !filepath.IsAbs(mountpoint):
		return fail("invalid mountpoint '%s': must be an absolute path, 'legacy', or 'none'", mountpoint)
	case hasEntries(s.under(mountpoint)):
		return fail("mountpoint '%s' exists and is not empty\nuse '-m' option to provide a different default", mountpoint)
	default:
		entry.Mountpoint = s.under(mountpoint)
	}
	if r.options.Has('n') {
		r.Printf("would create '%s' with the following layout:\n\n\t%[1]s\n\t  %s\n", name, disk.Name)
		return nil
	}
	if why := poolNameFault(name); why != "" {
		return fail("cannot create '%s': %s", name, why)
	}
	if entry.Properties, err = validatePool(poolGiven); err != nil {
		return refusal("cannot create '"+name+"'", err)
	}
	return s.makePool(&entry, given, r.Stdin)
}

// creationProperties are those of the pool, and those of its top filesystem.
func (r *request) creationProperties() (ofPool, ofFilesystem values, err error) {
	if ofPool, err = assignments(r.options.Values('o')); err == nil {
		ofFilesystem, err = assignments(r.options.Values('O'))
	}
	if err != nil {
		return nil, nil, err
	}
	if r.options.Has('m') {
		ofFilesystem["mountpoint"] = r.options.Value('m')
	}
	for name := range ofPool {
		if findPoolProperty(name) == nil {
			return nil, nil, fail("property '%s' is not a valid pool property", name)
		}
	}
	for name := range ofFilesystem {
		if findProperty(name) == nil {
			return nil, nil, fail("property '%s' is not a valid file system property", name)
		}
	}
	return ofPool, ofFilesystem, nil
}

// freeDisk finds the disk that a vdev operand names, and refuses one that is seen to be in use.
// Only slices are looked at, and only for what fstyp knows.
func (r *registry) freeDisk(vdev string, force bool) (Disk, error) {
	name := strings.TrimPrefix(vdev, "/dev/dsk/")
	disk, pool, ok := r.present(name)
	if _, isPart := r.device("/dev/dsk/" + name); !ok && (isPart || strings.Contains(name, "/")) {
		return disk, tool.NotModelled("a pool on a slice or a file")
	} else if !ok && name != vdev {
		return disk, fail("cannot open '%s': No such file or directory", vdev)
	} else if !ok {
		return disk, fail("cannot open '%s': no such device in /dev/dsk\nmust be a full path or shorthand device name", vdev)
	}
	inUse := "invalid vdev specification\nuse '-f' to override the following errors:\n/dev/dsk/%ss0 "
	if force {
		inUse = "invalid vdev specification\nthe following errors must be manually repaired:\n/dev/dsk/%ss0 "
	}
	switch first := (device{Disk: disk.withDefaults(), part: "s0"}); {
	case pool.Place == Imported:
		return disk, fail(inUse+"is part of active ZFS pool %s. Please see zpool(8).", name, pool.Name)
	case force:
	case pool.Place == Exported:
		return disk, fail(inUse+"is part of exported or potentially active ZFS pool %s. Please see zpool(8).", name, pool.Name)
	case first.opens() && first.filesystem() != "":
		return disk, fail(inUse+"contains a %s filesystem.", name, first.filesystem())
	}
	return disk, nil
}

func poolNameFault(name string) string {
	reserved := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case name == "" || name[0]|0x20 < 'a' || name[0]|0x20 > 'z':
		return "name must begin with a letter"
	case name == "log" || slices.ContainsFunc([]string{"mirror", "raidz", "spare"}, reserved):
		return "name is reserved"
	case len(name) > 1 && name[0] == 'c' && name[1] >= '0' && name[1] <= '9':
		return "pool name is reserved"
	case strings.ContainsAny(name, "/@"):
		return "invalid character in pool name"
	}
	return nameFault(name)
}

func (m *model) createPool(entry *Pool) error {
	if hasEntries(entry.Mountpoint) {
		return fail("mountpoint '%s' exists and is not empty", entry.Mountpoint)
	}
	return m.makePool(entry, values{"mountpoint": entry.Mountpoint}, nil)
}

func (m *model) makePool(entry *Pool, given values, stdin io.Reader) error {
	reg, err := m.registry()
	if err != nil {
		return err
	}
	if _, taken := reg.imported(entry.Name); taken && entry.Place == Imported {
		return fail("cannot create '%s': pool already exists", entry.Name)
	}
	entry.Size = cmp.Or(entry.Size, defaultPoolSize)
	p := &pool{Pool: *entry, box: m.sandbox, dir: m.poolDir(*entry), byName: map[string]*dataset{}}
	top, err := p.prepare(birth{name: entry.Name, given: given, stdin: stdin}, new(dataset))
	if err != nil {
		return fail("cannot create '%s': %s", entry.Name, err)
	}
	p.add(top)
	if err := errors.Join(writeTree(p.store(top), nil), p.save()); err != nil {
		return err
	}
	if entry.Place == Imported {
		if err := p.mountNew(top, "pool"); err != nil {
			return err
		}
	}
	return m.register(*entry)
}

func (m *machine) createPool(pool *Pool) error {
	err := m.updateRegistry(func(reg *registry) error {
		err := findTools(reg)
		pool.Name += reg.Suffix
		return err
	})
	if err != nil {
		return err
	}
	pool.Properties = nil // zfs-fuse lacks some
	return m.makePool(pool, values{"mountpoint": pool.Mountpoint}, nil)
}

func (m *machine) makePool(pool *Pool, given values, stdin io.Reader) error {
	mountpoint := given.or("mountpoint", pool.Mountpoint)
	if filepath.IsAbs(mountpoint) && !within(filepath.Clean(mountpoint), m.dir) {
		return tool.NotModelled("mounting a real filesystem at %s, outside the sandbox", mountpoint)
	}
	args := []string{"create", "-o", "cachefile=none", "-m", mountpoint}
	for option, settings := range map[string]values{"-o": pool.Properties, "-O": given} {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if name != "mountpoint" && name != "cachefile" {
				args = append(args, option, name+"="+settings[name])
			}
		}
	}
	pool.Size = cmp.Or(pool.Size, realPoolSize)
	disk := m.diskPath(*pool)
	if err := errors.Join(tool.WriteFile(disk, nil), os.Truncate(disk, int64(pool.Size))); err != nil {
		return err
	}
	if _, err := m.feed(stdin, "zpool", append(args, pool.Name, disk)...); err != nil {
		return err
	}
	guid, err := m.output("zpool", "list", "-H", "-o", "guid", pool.Name)
	pool.GUID = number(strings.TrimSpace(guid))
	if err := errors.Join(err, m.register(*pool)); err != nil {
		return errors.Join(err, m.do("zpool", "destroy", "-f", pool.Name))
	}
	return nil
}
