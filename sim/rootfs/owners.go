package rootfs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/sim/tool"
)

// Owner is a file's user and group.
type Owner struct{ UID, GID int }

// Only root can give a file away. Anyone else stands for root, and what they
// give away is noted, by path, in a file in the zone's root.
type owners map[string]Owner

func (r *Root) ownersPath() string { return filepath.Join(r.box.Name(), r.top, ".owners") }

// Owner returns the owner of a file, or of a symbolic link itself.
func (r *Root) Owner(name string) (owner Owner, err error) {
	err = r.at(name, 0, func(p place) error {
		info, err := r.box.Lstat(p.box)
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
			owner = Owner{int(stat.Uid), int(stat.Gid)}
			return nil
		}
		noted, err := tool.Load[owners](r.ownersPath())
		owner = noted[p.zone]
		return err
	})
	return owner, err
}

// Lchown gives away a file, or a symbolic link itself.
func (r *Root) Lchown(name string, owner Owner) error {
	return r.at(name, writes, func(p place) error {
		if os.Geteuid() == 0 {
			return r.box.Lchown(p.box, owner.UID, owner.GID)
		}
		noted, err := tool.Load[owners](r.ownersPath())
		if err != nil || noted[p.zone] == owner {
			return err
		}
		all := owners{}
		maps.Copy(all, noted)
		all[p.zone] = owner
		return tool.Save(r.ownersPath(), all)
	})
}

// moveOwners follows a rename, or with to empty, a removal.
func (r *Root) moveOwners(from, to string) error {
	noted, err := tool.Load[owners](r.ownersPath())
	if len(noted) == 0 {
		return err
	}
	moved := owners{}
	for name, owner := range noted {
		if rest, below := strings.CutPrefix(name+"/", from+"/"); !below && name != to {
			moved[name] = owner
		} else if below && to != "" {
			moved[filepath.Join(to, rest)] = owner
		}
	}
	return tool.Save(r.ownersPath(), moved)
}

var specialBits = [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid}

// Octal is a mode as chmod writes it.
func Octal(mode fs.FileMode) uint32 {
	octal := uint32(mode.Perm())
	for i, bit := range specialBits {
		if mode&bit != 0 {
			octal |= 0o1000 << i
		}
	}
	return octal
}

// Mode is the reverse of Octal.
func Mode(octal uint32) fs.FileMode {
	mode := fs.FileMode(octal).Perm()
	for i, bit := range specialBits {
		if octal&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}
