// Package host owns what lasts for one boot of the machine: the run directory with its boot id, locks and digest
// cache, and a few facts such as the build and whether the clock is set. It knows nothing of zones or pools, and
// keeps nothing that must survive a reboot.
package host

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const bootIDBytes = 8

// RunDir is a folder that a reboot empties. It is safe for concurrent use.
type RunDir struct {
	path  string
	actor actor
}

// OpenRunDir makes the folder, with mode 0700, if it is missing.
func OpenRunDir(path string) (*RunDir, error) {
	if path == "" {
		return nil, errors.New("run_dir is empty")
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("run_dir: %w", err)
	}
	d := &RunDir{path: path}
	d.actor.init(d.Path("actors"))
	return d, nil
}

// Path returns a path inside the folder.
func (d *RunDir) Path(elem ...string) string {
	return filepath.Join(d.path, filepath.Join(elem...))
}

// BootID returns this boot's random id, which whoever asks first makes.
func (d *RunDir) BootID() (string, error) {
	path := d.Path("boot-id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = publish(path, randomHex(bootIDBytes)); err == nil {
			id, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("boot id: %w", err)
	}
	if raw, err := hex.DecodeString(string(id)); err != nil || len(raw) != bootIDBytes {
		return "", fmt.Errorf("boot id: %s is damaged; removing it makes sledctl act as after a reboot", path)
	}
	return string(id), nil
}

// publish makes a file appear whole, unless it is there already.
func publish(path, content string) error {
	draft := path + "." + randomHex(8)
	file, err := openOrCreate(draft)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// openOrCreate opens a private file for reading and writing, making it and its folder as needed.
func openOrCreate(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
}

func randomHex(bytes int) string {
	raw := make([]byte, bytes)
	_, _ = rand.Read(raw) // never fails
	return hex.EncodeToString(raw)
}
