package zfs

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// Key is the raw key of every `crypt` dataset that CreatePool makes. It protects nothing.
const Key = "sledsim-sledsim-sledsim-sledsim-"

// KeyState is what a key's file holds.
type KeyState string

// The states of a key's file.
const (
	KeyPresent KeyState = "present"
	KeyAbsent  KeyState = "absent"
	KeyWrong   KeyState = "wrong" // well-formed, and another key
)

// SharedKeyPath is the key file of each `crypt` that is given no other location.
func SharedKeyPath(dir string) string { return sandbox{dir: dir}.path("crypt.key") }

// keptKey is where a key's true bytes are while its file is absent or wrong.
func (s sandbox) keptKey(path string) string {
	return s.path("kept-keys", url.PathEscape(strings.TrimPrefix(path, s.dir)))
}

// provideKey writes Key to a file, unless SetKey has taken that file in hand.
func (s sandbox) provideKey(path string) error {
	if exists(s.keptKey(path)) {
		return nil
	}
	return tool.WriteFile(path, []byte(Key))
}

func (s *storage) createCrypt(pool Pool) error {
	name, location := pool.Name+"/crypt", pool.KeyLocation
	if location == "" {
		location = "file://" + SharedKeyPath(s.dir)
	}
	if _, err := s.feedZFS(Key, "create", "-o", "encryption=aes-256-gcm", "-o", "keyformat=raw", name); err != nil {
		return err
	}
	path, isFile := strings.CutPrefix(location, "file://")
	if !isFile {
		return nil
	}
	_, err := s.ZFS("set", "keylocation="+location, name)
	return errors.Join(err, s.provideKey(s.under(path)))
}

// keyFiles lists the files that hold the keys of a dataset or pool and all below it, or with "" of every pool.
func (s *storage) keyFiles(top string) (map[string]bool, error) {
	datasets, err := s.Inspect()
	paths := map[string]bool{}
	for _, d := range datasets {
		if path, ok := strings.CutPrefix(d.Local["keylocation"], "file://"); ok && (top == "" || within(d.Name, top)) {
			paths[s.under(path)] = true
		}
	}
	if shared := SharedKeyPath(s.dir); top == "" && (exists(shared) || exists(s.keptKey(shared))) {
		paths[shared] = true
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("no key of %q is in a file", top)
	}
	return paths, err
}

func (s *storage) SetKey(top string, state KeyState) error {
	if state != KeyPresent && state != KeyAbsent && state != KeyWrong {
		return fmt.Errorf("a key is present, absent or wrong, not %q", state)
	}
	paths, err := s.keyFiles(top)
	for path := range paths {
		err = errors.Join(err, s.setKeyFile(path, state))
	}
	return err
}

func (s sandbox) setKeyFile(path string, state KeyState) error {
	kept := s.keptKey(path)
	key, err := os.ReadFile(kept)
	if errors.Is(err, fs.ErrNotExist) {
		if key, err = os.ReadFile(path); err == nil {
			err = tool.WriteFile(kept, key)
		}
	}
	switch {
	case err != nil:
		return err
	case state == KeyPresent:
		return errors.Join(tool.WriteFile(path, key), os.Remove(kept))
	case state == KeyAbsent || len(key) == 0:
		return os.RemoveAll(path)
	case key[0] == '0': // a digit suits every format
		key[0] = '1'
	default:
		key[0] = '0'
	}
	return tool.WriteFile(path, key)
}
