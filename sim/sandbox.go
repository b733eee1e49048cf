package sim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zoneadm"
)

// sandbox is an open sandbox.
type sandbox struct {
	dir     string
	facts   tool.Host
	storage zfs.Storage
	zones   *zoneadm.Host
}

// setup holds the facts that no simulated command needs.
type setup struct {
	Crypt    bool
	Keys     Keys
	M2Prefix string
	// BaselineEdition counts the changes to the omicron1 baseline.
	BaselineEdition int
}

func newSandbox(dir string, facts tool.Host) *sandbox {
	storage := zfs.Open(dir, facts)
	return &sandbox{dir: dir, facts: facts, storage: storage, zones: zoneadm.NewHost(dir, facts, storage)}
}

func open(dir string) (*sandbox, error) {
	if _, err := os.Stat(tool.HostPath(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a sandbox; make one with: sledsim create DIR", dir)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	facts, err := tool.LoadHost(dir)
	return newSandbox(dir, facts), err
}

// with opens the sandbox at dir and runs do on it.
func with(dir string, do func(*sandbox) error) error {
	box, err := open(dir)
	if err != nil {
		return err
	}
	return do(box)
}

func (b *sandbox) path(elem ...string) string {
	return filepath.Join(append([]string{b.dir}, elem...)...)
}

func (b *sandbox) setupPath() string { return tool.StatePath(b.dir, "setup.json") }
