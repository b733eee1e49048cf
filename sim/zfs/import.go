package zfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// leave unmounts the pool, forgets its keys and records its new place.
func (p *pool) leave(place Place, force bool) error {
	unmounted, err := p.unmountAll(p.datasets, force)
	if err != nil {
		return err
	}
	p.removeMountpoints(unmounted)
	for _, d := range p.datasets {
		d.loadedKey = ""
	}
	if err := p.save(); err != nil {
		return err
	}
	p.Place, p.ReadOnly = place, false
	if p.Health == Suspended {
		p.Health = Online
	}
	return errors.Join(p.linkVolumes(), p.box.register(p.Pool))
}

// enter imports the pool.
func (p *pool) enter(loadKeys, mount bool, stdin io.Reader) error {
	if p.Health == Faulted {
		return fail("cannot import '%s': I/O error\n\tDestroy and re-create the pool from\n\ta backup source.", p.Name)
	}
	p.Place, p.Foreign = Imported, false
	if err := p.box.register(p.Pool); err != nil {
		return err
	}
	var errs []error
	if loadKeys {
		errs = append(errs, p.loadKeys(stdin))
	}
	if mount {
		errs = append(errs, p.mountAll(p.filter(p.mountsOnImport)))
	}
	return errors.Join(append(errs, p.linkVolumes())...)
}

// mountsOnImport is narrower than `zfs mount -a`: an import does not look below a
// filesystem that is canmount=noauto or lacks its key, unless that is the pool's top.
func (p *pool) mountsOnImport(d *dataset) bool {
	for above := p.parent(d); above != nil && above.name != p.Name; above = p.parent(above) {
		if p.keyMissing(above) || p.value(above, "canmount") == "noauto" {
			return false
		}
	}
	return p.automounts(d)
}

func (m *model) pull(entry Pool) error {
	return m.locked(entry, func(p *pool) error { return p.leave(Pulled, true) })
}

func (m *model) insert(entry Pool, how Insertion) error {
	return m.locked(entry, func(p *pool) error {
		p.Place, p.Foreign = Exported, p.Foreign || how.Foreign
		if err := m.register(p.Pool); err != nil || how.Exported || how.Foreign {
			return err
		}
		return p.enter(!how.Locked, !how.Unmounted, nil)
	})
}

func (m *model) remount(entry Pool) error {
	return m.locked(entry, func(p *pool) error {
		if _, err := p.unmountAll(p.datasets, true); err != nil {
			return err
		}
		return p.automount()
	})
}

func (m *model) close() error { return nil }

func (m *model) setHealth(name string, health Health) error {
	if health != Online && health.advice() == "" {
		return fmt.Errorf("unknown health %q: want ONLINE, DEGRADED, FAULTED or SUSPENDED", health)
	}
	entry, err := m.findPool(name, Imported, Exported, Pulled)
	if err != nil {
		return err
	}
	return m.locked(entry, func(p *pool) error {
		recovers := p.Health == Faulted
		p.Health = health
		if err := m.register(p.Pool); err != nil || p.Place != Imported {
			return err
		}
		if health == Faulted {
			_, err = p.unmountAll(p.datasets, true)
		} else if recovers {
			err = p.automount()
		}
		return err
	})
}

func (m *model) moveFrom(other *model, name string) error {
	entry, err := other.findPool(name, Pulled)
	if err != nil {
		return err
	}
	rebase := func(text string) string { return strings.Replace(text, other.dir+"/", m.dir+"/", 1) }
	return other.locked(entry, func(p *pool) error {
		for _, d := range p.datasets {
			d.at, d.coveredBy = "", ""
			for _, property := range []string{"mountpoint", "keylocation"} {
				if value, ok := d.local[property]; ok {
					d.local[property] = rebase(value)
				}
			}
		}
		p.Mountpoint, p.Foreign = rebase(p.Mountpoint), true
		if err := errors.Join(p.save(), os.MkdirAll(m.path("pools"), 0o755), m.provideKey(SharedKeyPath(m.dir))); err != nil {
			return err
		}
		if err := moveDir(p.dir, m.poolDir(entry)); err != nil {
			return err
		}
		return errors.Join(m.register(p.Pool), other.updateRegistry(func(reg *registry) error {
			reg.Pools = slices.DeleteFunc(reg.Pools, func(p Pool) bool { return p.GUID == entry.GUID })
			return nil
		}))
	})
}

func (m *model) poolExport(r *request) error {
	return m.eachPool(r, func(entry Pool) error {
		return m.locked(entry, func(p *pool) error {
			switch {
			case p.Place != Imported:
				return errNoPool(p.Name)
			case p.Root:
				return fail("cannot export '%s': pool is busy", p.Name)
			case p.Health == Suspended:
				return fail("cannot export '%s': pool I/O is currently suspended", p.Name)
			}
			return p.leave(Exported, r.options.Has('f'))
		})
	})
}

// importable lists the pools that an import would find, if it looks in diskDir.
func (s sandbox) importable(r *request, diskDir string) ([]Pool, error) {
	if len(r.names) > 1 {
		return nil, tool.NotModelled("importing a pool under a new name")
	}
	if len(r.names) > 0 && r.options.Has('a') {
		return nil, r.usage("too many arguments")
	}
	reg, err := s.registry()
	if err != nil {
		return nil, err
	}
	pools := reg.in(Exported)
	if dirs := r.options.Values('d'); len(dirs) > 0 && !slices.Contains(dirs, diskDir) {
		pools = nil
	}
	if len(r.names) == 0 {
		if len(pools) == 0 {
			r.Warnf("no pools available to import")
		}
		return pools, nil
	}
	word := r.names[0]
	pools = slices.DeleteFunc(pools, func(p Pool) bool { return !p.goesBy(word) })
	switch {
	case len(pools) == 1:
		return pools, nil
	case len(pools) > 1:
		return nil, fail("cannot import '%s': more than one matching pool\nimport by numeric ID instead", word)
	case slices.ContainsFunc(reg.in(Imported), func(p Pool) bool { return p.goesBy(word) }):
		return nil, fail("cannot import '%s': a pool with that name is already created/imported,\n"+
			"and no additional pools with that name were found", word)
	}
	return nil, fail("cannot import '%s': no such pool available", word)
}

func (m *model) poolImport(r *request) error {
	readOnly := false
	for _, option := range r.options.Values('o') {
		switch option {
		case "readonly=on":
			readOnly = true
		case "readonly=off", "cachefile=none":
		default:
			return tool.NotModelled("zpool import -o %s", option)
		}
	}
	pools, err := m.importable(r, "/dev/dsk")
	errs := []error{err}
	for i, entry := range pools {
		if r.listing() {
			if i > 0 {
				r.Printf("\n")
			}
			printImportable(r, entry)
			continue
		}
		errs = append(errs, m.locked(entry, func(p *pool) error {
			if p.Place != Exported {
				return fail("cannot import '%s': no such pool available", p.Name)
			}
			if p.Foreign && !r.options.Has('f') {
				return fail("cannot import '%s': pool was previously in use from another system.\n"+
					"Last accessed by <unknown> (hostid=0) at Sun Dec 28 00:00:00 1986\n"+
					"The pool can be imported, use 'zpool import -f' to import the pool.", p.Name)
			}
			p.ReadOnly = readOnly
			return p.enter(r.options.Has('l'), !r.options.Has('N'), r.Stdin)
		}))
	}
	return errors.Join(errs...)
}

func printImportable(r *request, entry Pool) {
	advice := " action: The pool can be imported using its name or numeric identifier.\n"
	if entry.Health == Faulted {
		advice = " status: The pool metadata is corrupted.\n action: The pool cannot be imported due to damaged devices or data.\n"
	} else if entry.Foreign {
		advice = " status: The pool was last accessed by another system.\n" +
			" action: The pool can be imported using its name or numeric identifier and\n\tthe '-f' flag.\n"
	}
	disk := "  " + entry.vdevName(false)
	width := max(10, len(entry.Name), len(disk))
	r.Printf("   pool: %s\n     id: %d\n  state: %s\n%s config:\n\n", entry.Name, entry.GUID, entry.Health, advice)
	r.Printf("\t%-*s  %s\n\t%-*s  %s\n", width, entry.Name, entry.Health, width, disk, entry.Health)
}
