package ledgerhome

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sledctl/sledctl/internal/fileio"
)

// move runs under the ledger's lock. It renames the old folder before copying it,
// so that after a kill no program can write what the copy would lack.
func (h Home) move() error {
	if !exists(h.folder()) {
		if exists(h.link()) && !h.isLinked() && !exists(h.moving()) {
			if err := rename(h.link(), h.moving()); err != nil {
				return err
			}
		}
		if err := h.fill(); err != nil {
			if !exists(h.folder()) && exists(h.moving()) {
				err = errors.Join(err, rename(h.moving(), h.link()))
			}
			return err
		}
		if err := os.RemoveAll(h.moving()); err != nil {
			return err
		}
	}
	if h.isLinked() {
		return nil
	}
	for _, older := range []string{h.link(), h.moving()} {
		if exists(older) {
			if err := rename(older, h.aside()); err != nil {
				return err
			}
		}
	}
	parent := filepath.Dir(h.link())
	return cmp.Or(os.MkdirAll(parent, 0o755), os.Symlink(h.folder(), h.link()), fileio.SyncFolder(parent))
}

// aside is a free name for a folder that has lost to the dataset's.
func (h Home) aside() string {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.stale-%d", h.link(), n)
		if _, err := os.Lstat(name); err != nil {
			return name
		}
	}
}

// fill makes the dataset's folder, with all that the old one holds.
func (h Home) fill() error {
	fresh := h.folder() + ".new"
	err := os.RemoveAll(fresh)
	defer os.RemoveAll(fresh)
	switch {
	case err != nil:
	case exists(h.moving()):
		err = copyFolder(h.moving(), fresh)
	default:
		err = os.Mkdir(fresh, 0o700)
	}
	if err != nil {
		return err
	}
	return rename(fresh, h.folder())
}

// copyFolder differs from os.CopyFS in keeping files private and in syncing them.
func copyFolder(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		switch entry.Type() {
		case fs.ModeDir:
			err = copyFolder(source, target)
		case 0:
			err = copyFile(source, target)
		default:
			err = fmt.Errorf("%s is neither a file nor a folder", entry.Name())
		}
		if err != nil {
			return err
		}
	}
	return fileio.SyncFolder(to)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Sync(), target.Close())
}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return fileio.SyncFolder(filepath.Dir(to))
}
