package zfs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// rig is a sandbox with one pool. In its command lines and expected texts, $P is
// that pool's name and $DIR is the sandbox.
type rig struct {
	testing.TB
	zfs.Storage
	dir  string
	pool zfs.Pool
}

func newRig(t testing.TB, host tool.Host, spec zfs.PoolSpec) *rig {
	t.Helper()
	if host.RealZFS && (os.Getuid() != 0 || exec.Command("zpool", "list").Run() != nil) {
		if os.Getenv("CI") == "true" {
			t.Fatal("CI must have root and a working zpool")
		}
		t.Skip("needs root and a working zpool")
	}
	r := &rig{TB: t, dir: t.TempDir()}
	r.Storage = zfs.Open(r.dir, host)
	t.Cleanup(func() { r.ok(r.Close()) })
	spec.Name, spec.Mountpoint, spec.Removable = "tank", r.dir+"/tank", true
	r.pool = r.addPool(spec)
	return r
}

func simRig(t testing.TB) *rig { return newRig(t, tool.Host{}, zfs.PoolSpec{}) }

func onBothBackends(t *testing.T, test func(*rig)) {
	t.Run("sim", func(t *testing.T) { test(simRig(t)) })
	t.Run("real", func(t *testing.T) { test(newRig(t, tool.Host{RealZFS: true}, zfs.PoolSpec{})) })
}

func (r *rig) addPool(spec zfs.PoolSpec) zfs.Pool {
	r.Helper()
	pool, err := r.CreatePool(spec)
	r.ok(err)
	return pool
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expand(text string) string {
	return strings.NewReplacer("$P", r.pool.Name, "$DIR", r.dir).Replace(text)
}

func (r *rig) pipe(stdin, line string) (stdout, stderr string, code int) {
	r.Helper()
	words, err := shellquote.Split(r.expand(line))
	r.ok(err)
	var out, errOut strings.Builder
	code = r.Run(&tool.Call{Dir: r.dir, Name: words[0], Args: words[1:], Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &errOut})
	return out.String(), errOut.String(), code
}

// do runs command lines that must succeed, and returns the last one's output.
func (r *rig) do(lines ...string) (stdout string) {
	r.Helper()
	for _, line := range lines {
		var stderr string
		var code int
		if stdout, stderr, code = r.pipe("", line); code != 0 {
			r.Fatalf("%s: exit %d: %s", line, code, stderr)
		}
	}
	return stdout
}

func (r *rig) prints(line string, want ...string) {
	r.Helper()
	if got, want := strings.TrimSuffix(r.do(line), "\n"), r.expand(strings.Join(want, "\n")); got != want {
		r.Errorf("%s printed\n%s\nwant\n%s", line, got, want)
	}
}

func (r *rig) mentions(line, want string) {
	r.Helper()
	if got := r.do(line); !strings.Contains(got, r.expand(want)) {
		r.Errorf("%s printed\n%s\nwant it to have %q", line, got, r.expand(want))
	}
}

func (r *rig) fails(line string, wantCode int, want string) {
	r.Helper()
	if _, stderr, code := r.pipe("", line); code != wantCode || !strings.Contains(stderr, r.expand(want)) {
		r.Errorf("%s: exit %d, %q; want exit %d, %q", line, code, stderr, wantCode, r.expand(want))
	}
}

func (r *rig) write(path, text string) {
	r.Helper()
	r.ok(os.WriteFile(filepath.Join(r.dir, path), []byte(text), 0o644))
}

// holds checks a file's text; "" means that there is no such file.
func (r *rig) holds(path, want string) {
	r.Helper()
	if got, _ := os.ReadFile(filepath.Join(r.dir, path)); string(got) != want {
		r.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func (r *rig) hasEntries(path string, want ...string) {
	r.Helper()
	entries, err := os.ReadDir(filepath.Join(r.dir, path))
	r.ok(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		r.Errorf("%s has %q, want %q", path, got, want)
	}
}
