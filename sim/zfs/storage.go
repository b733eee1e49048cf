package zfs

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// backend is what differs between modelled and real ZFS.
type backend interface {
	run(*request) error
	// createPool makes the pool and may change its name, size and GUID.
	createPool(*Pool) error
	// makePool is createPool under the name as it is, with properties for the top filesystem.
	makePool(pool *Pool, given values, stdin io.Reader) error
	pull(Pool) error
	insert(Pool, Insertion) error
	// remount leaves mounted what a boot would.
	remount(Pool) error
	close() error
	addSnapshots(name string, count int) error
	describe(name string, recursive bool) ([]Dataset, error)
	inspect(Pool) ([]Dataset, error)
	// holder finds the pool's deepest mounted filesystem at or above path.
	holder(pool Pool, path string) (mount, error)
	mountAt(name, path string) error
	unmountAt(mount) error
	// lend shows a delegated filesystem's files at path, and reclaim hides them.
	lend(name, path string) error
	reclaim(name string) error
}

// mount is a mounted filesystem.
type mount struct{ name, path string }

// sandbox locates the state that both backends share.
type sandbox struct {
	dir  string
	host tool.Host
}

func (s sandbox) path(elem ...string) string {
	return filepath.Join(tool.StatePath(s.dir, "zfs"), filepath.Join(elem...))
}

// under is where a path of the simulated host lies: the sandbox stands for / to a path outside it.
func (s sandbox) under(path string) string {
	if path = filepath.Clean(path); within(path, s.dir) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// storage implements Storage.
type storage struct {
	sandbox
	backend
}

func newStorage(dir string, host tool.Host) *storage {
	box := sandbox{dir, host}
	if host.RealZFS {
		return &storage{box, &machine{box}}
	}
	return &storage{box, &model{box}}
}

// fail is a command's failure, with exit code 1.
func fail(format string, args ...any) error { return tool.Exitf(1, format, args...) }

// within reports whether path is dir or lies below it. It serves dataset names too.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func newGUID() uint64 { return max(1, rand.Uint64()) }

func (s *storage) Run(call *tool.Call) int { return call.Exit(s.dispatch(call)) }

func (s *storage) ZFS(args ...string) (string, error) { return s.feedZFS("", args...) }

func (s *storage) feedZFS(stdin string, args ...string) (string, error) {
	for try := 0; ; try++ {
		var stdout, stderr strings.Builder
		code := s.Run(&tool.Call{Dir: s.dir, Name: "zfs", Args: args, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr})
		if code == 0 {
			return stdout.String(), nil
		}
		if !s.host.RealZFS || try == busyRetries || !strings.Contains(stderr.String(), "dataset is busy") {
			return stdout.String(), tool.Exitf(code, "%s", strings.TrimSpace(stderr.String()))
		}
		time.Sleep(busyPause)
	}
}

func (s *storage) CreatePool(spec PoolSpec) (Pool, error) {
	if !within(spec.Mountpoint, s.dir) {
		return Pool{}, fmt.Errorf("pool %s: mountpoint %q is outside the sandbox", spec.Name, spec.Mountpoint)
	}
	if why := poolNameFault(spec.Name); why != "" {
		return Pool{}, fail("cannot create '%s': %s", spec.Name, why)
	}
	pool := Pool{PoolSpec: spec, GUID: newGUID(), Disk: ramdisk, Place: Imported, Health: Online}
	if !spec.Root || s.host.Plain {
		pool.Disk = newDiskName()
	}
	if err := s.createPool(&pool); err != nil {
		return Pool{}, err
	}
	if spec.Root {
		for _, name := range []string{"/ROOT", bootEnvironment} {
			if _, err := s.ZFS("create", "-o", "canmount=noauto", "-o", "mountpoint=legacy", pool.Name+name); err != nil {
				return pool, err
			}
		}
	}
	if spec.Root && s.host.RealZFS {
		// zfs-fuse refuses bootfs on a file, and Confinement names the root pool anyway.
		_, _ = (&machine{s.sandbox}).output("zpool", "set", "bootfs="+pool.Name+bootEnvironment, pool.Name)
	}
	if !spec.Crypt {
		return pool, nil
	}
	return pool, s.createCrypt(pool)
}

func (s *storage) Pull(name string) error {
	if spare, err := s.moveSpare(name, true); spare || err != nil {
		return err
	}
	pool, err := s.findPool(name, Imported, Exported)
	if err != nil {
		return err
	}
	if pool.Root {
		return fmt.Errorf("%s is the root pool, which cannot be pulled", pool.Name)
	}
	if err := s.pull(pool); err != nil {
		return err
	}
	return s.forgetUses(pool.Name)
}

func (s *storage) Insert(name string, how Insertion) error {
	if spare, err := s.moveSpare(name, false); spare || err != nil {
		return err
	}
	pool, err := s.findPool(name, Pulled)
	if err != nil {
		return err
	}
	return s.insert(pool, how)
}

func (s *storage) Reboot(cold bool) error {
	pools, err := s.Pools()
	if err != nil {
		return err
	}
	errs := []error{s.forgetAllUses()}
	if cold {
		errs = append(errs, s.pullSpareU2s())
	}
	for _, pool := range pools {
		if cold && pool.Removable && pool.Place != Pulled {
			errs = append(errs, s.pull(pool))
		} else if pool.Place == Imported && pool.Health != Faulted {
			errs = append(errs, s.remount(pool))
		}
	}
	return errors.Join(errs...)
}

func (s *storage) Close() error { return s.close() }

func (s *storage) MoveFrom(otherDir, pool string) error {
	if s.host.RealZFS {
		return tool.NotModelled("moving a real pool")
	}
	return (&model{s.sandbox}).moveFrom(&model{sandbox{dir: otherDir}}, pool)
}

func (s *storage) SetHealth(pool string, health Health) error {
	if s.host.RealZFS {
		return tool.NotModelled("setting a real pool's health")
	}
	return (&model{s.sandbox}).setHealth(pool, health)
}

func (s *storage) Confinement() (Confinement, error) {
	if !s.host.RealZFS {
		return Confinement{}, nil
	}
	reg, err := s.registry()
	limits := Confinement{Include: []string{"*" + reg.Suffix}, ImportDirs: []string{s.diskDir(Imported)}}
	for _, pool := range reg.Pools {
		if pool.Root {
			limits.Root = pool.Name
		}
	}
	return limits, err
}

func (s *storage) Lookup(name string) (Dataset, error) {
	found, err := s.describe(name, false)
	if err != nil {
		return Dataset{}, err
	}
	return found[0], nil
}

func (s *storage) AddSnapshots(name string, count int) error { return s.addSnapshots(name, count) }

func (s *storage) Tree(name string) ([]Dataset, error) { return s.describe(name, true) }

func (s *storage) Inspect() ([]Dataset, error) {
	pools, err := s.Pools()
	if err != nil {
		return nil, err
	}
	var all []Dataset
	for _, pool := range pools {
		datasets, err := s.inspect(pool)
		if err != nil {
			return nil, err
		}
		all = append(all, datasets...)
	}
	return all, nil
}

// holderOf finds the mounted filesystem in which path lies. It asks the other
// pools only if the one mounted above path has no good enough answer.
func (s *storage) holderOf(path string, exact bool) (mount, error) {
	reg, err := s.registry()
	if err != nil {
		return mount{}, err
	}
	path = filepath.Clean(path)
	pools := reg.in(Imported)
	if i := slices.IndexFunc(pools, func(p Pool) bool { return within(path, p.Mountpoint) }); i > 0 {
		pools[0], pools[i] = pools[i], pools[0]
	}
	for _, pool := range pools {
		found, err := s.holder(pool, path)
		if err != nil || found.path == path || found.name != "" && !exact {
			return found, err
		}
	}
	return mount{}, nil
}

func (s *storage) MountedAt(path string) (string, error) {
	found, err := s.holderOf(path, true)
	return found.name, err
}

func (s *storage) MountAt(name, path string) error {
	path = filepath.Clean(path)
	if !within(path, s.dir) {
		return fmt.Errorf("cannot mount %s on %s, outside the sandbox", name, path)
	}
	return s.mountAt(name, path)
}

func (s *storage) UnmountAt(path string) error {
	found, err := s.holderOf(path, true)
	if err != nil || found.name == "" {
		return err
	}
	return s.unmountAt(found)
}
