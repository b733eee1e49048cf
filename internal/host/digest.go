package host

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/meter"
)

// ErrChanging means a file was being written while it was read.
var ErrChanging = errors.New("it changed while it was being read")

// digestPatience is how long another's hashing of the same file is waited for.
const digestPatience = time.Minute

// Digest returns a regular file's SHA-256, in hex. It is remembered until the file changes or the host reboots, and
// callers that ask at once share one reading. progress, which may be nil, hears of each part that this call reads.
func (d *RunDir) Digest(ctx context.Context, path string, progress func(done, total int64)) (string, error) {
	file, _, err := fileio.OpenRegular(os.OpenFile, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	before, err := versionOf(file)
	if err != nil {
		return "", err
	}
	cachePath := d.Path("digests", fileName(path))
	if digest, ok := cachedDigest(cachePath, before); ok {
		return digest, nil
	}

	cache, err := openOrCreate(cachePath)
	if err != nil {
		return "", err
	}
	defer unlockAndClose(cache)
	for start := time.Now(); errors.Is(tryFlock(cache, unix.LOCK_EX), ErrBusy) && time.Since(start) < digestPatience; {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		time.Sleep(pollInterval)
	}
	if digest, ok := cachedDigest(cachePath, before); ok {
		return digest, nil
	}

	start := time.Now()
	sum := sha256.New()
	if _, err := io.Copy(sum, meter.Reader(ctx, file, before.size, progress)); err != nil {
		return "", err
	}
	if after, err := versionOf(file); err != nil || after != before {
		return "", &fs.PathError{Op: "digest", Path: path, Err: ErrChanging}
	}
	digest := hex.EncodeToString(sum.Sum(nil))
	if before.settled(start, time.Now()) {
		_ = os.WriteFile(cachePath, []byte(before.String()+digest), 0o600) // a full run_dir only costs time
	}
	return digest, nil
}

func cachedDigest(cachePath string, v version) (string, bool) {
	entry, _ := os.ReadFile(cachePath)
	digest, ok := strings.CutPrefix(string(entry), v.String())
	return digest, ok && len(digest) == hex.EncodedLen(sha256.Size)
}

// version changes whenever a file's content does, but for writes within one tick of its timestamps.
type version struct {
	identity          string
	size              int64
	modified, changed unix.Timespec
}

func versionOf(file *os.File) (version, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return version{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return version{identity: fmt.Sprint(stat.Dev, stat.Ino, stat.Size), size: stat.Size, modified: stat.Mtim, changed: stat.Ctim}, nil
}

func (v version) String() string {
	return fmt.Sprintln(v.identity, v.modified.Nano(), v.changed.Nano())
}

// settled reports whether any write from start on must have given another version. A change time in the future
// counts as settled: a sled's clock starts in 1986.
func (v version) settled(start, end time.Time) bool {
	tick := 20 * time.Millisecond
	if v.changed.Nsec == 0 {
		tick = 2 * time.Second
	}
	changed := time.Unix(v.changed.Unix())
	return changed.Before(start.Add(-tick)) || changed.After(end.Add(tick))
}
