package zonex_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

var sparse, lx = brand.Of("sparse"), brand.Of("lx")

// illumosDigest prints as digest(1) does: a name only where there are several.
var illumosDigest = map[string]string{"digest": `shift 2
if test $# -le 1; then cat "$@" | sha256sum | cut -c1-64; exit; fi
for f; do printf '(%s) = %s\n' "$f" "$(sha256sum <"$f" | cut -c1-64)"; done`}

// awkwardFiles has names and content that mean something to a shell or to printf.
func awkwardFiles(dir string) []zonex.File {
	var everyByte []byte
	for i := range 256 {
		everyByte = append(everyByte, byte(i), '7')
	}
	return []zonex.File{
		{Path: dir + "/new/folders/plain.conf", Content: []byte("listen 80;\n"), Mode: 0o644},
		{Path: dir + `/it's a "$(name)" *;\n é`, Content: []byte("-n %s \\n '$HOME' `id`\nEOF\n)\r\n"), Mode: 0o4750},
		{Path: dir + "/-empty", Mode: 0o2640},
		{Path: dir + "/Binary", Content: []byte(strings.Repeat(string(everyByte), 40)), Mode: 0o400},
	}
}

func pathsOf(files []zonex.File) (paths []string) {
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return paths
}

func TestFilesArriveExactly(t *testing.T) {
	zonehost.Shells(t, illumosDigest, func(t *testing.T, host *zonehost.Canned) {
		for _, b := range []brand.Brand{sparse, lx} {
			ctx, z, dir := host.Ctx, host.Zones, t.TempDir()
			files := awkwardFiles(dir)
			files[1].Owner, files[1].Group = strconv.Itoa(os.Getuid()), strconv.Itoa(os.Getgid())
			zonehost.Is(t, z.WriteFiles(ctx, "web", b, files), nil)
			states, err := z.StatFiles(ctx, "web", b, append(pathsOf(files), dir+"/absent", dir+"/new"))
			zonehost.Is(t, err, nil)
			zonehost.Equal(t, len(states), len(files)+1)
			zonehost.Equal(t, states[dir+"/new"], zonex.FileState{})
			for _, f := range files {
				content, err := os.ReadFile(f.Path)
				zonehost.Is(t, err, nil)
				zonehost.Equal(t, string(content), string(f.Content))
				zonehost.Equal(t, states[f.Path].Matches(f), true)
			}
			folder, err := os.Stat(dir + "/new/folders")
			zonehost.Is(t, err, nil)
			zonehost.Equal(t, folder.Mode().Perm(), 0o755)

			zonehost.Is(t, z.RemoveFiles(ctx, "web", append(pathsOf(files), dir+"/absent")), nil)
			left, _ := filepath.Glob(dir + "/*")
			zonehost.Equal(t, left, []string{dir + "/new"})
		}
	})
}

func TestASymlinkIsReplacedAndNotFollowed(t *testing.T) {
	zonehost.Shells(t, nil, func(t *testing.T, host *zonehost.Canned) {
		dir := t.TempDir()
		file := zonex.File{Path: dir + "/link", Content: []byte("new"), Mode: 0o600}
		zonehost.Is(t, os.Symlink(dir+"/target", file.Path), nil)
		states, err := host.Zones.StatFiles(host.Ctx, "web", lx, []string{file.Path})
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, states, map[string]zonex.FileState{file.Path: {}})
		zonehost.Is(t, host.Zones.WriteFiles(host.Ctx, "web", lx, []zonex.File{file}), nil)
		_, err = os.Stat(dir + "/target")
		zonehost.Is(t, err, fs.ErrNotExist)
	})
}

func TestAFailedWriteLeavesEveryFileAsItWas(t *testing.T) {
	zonehost.Shells(t, map[string]string{"digest": "echo 0"}, func(t *testing.T, host *zonehost.Canned) {
		dir := t.TempDir()
		first := zonex.File{Path: dir + "/first", Content: []byte("a s3cret key"), Secret: true}
		zonehost.Is(t, os.WriteFile(first.Path, []byte("before"), 0o600), nil)
		for cause, err := range map[string]error{
			"is a folder":       host.Zones.WriteFiles(host.Ctx, "web", lx, []zonex.File{first, {Path: filepath.Dir(dir)}}),
			"no-such-user":      host.Zones.WriteFiles(host.Ctx, "web", lx, []zonex.File{first, {Path: dir + "/second", Owner: "no-such-user"}}),
			"not written whole": host.Zones.WriteFiles(host.Ctx, "web", sparse, []zonex.File{first}),
		} {
			wantCause(t, err, cause)
		}
		left, _ := filepath.Glob(dir + "/*")
		content, _ := os.ReadFile(first.Path)
		zonehost.Equal(t, append(left, string(content)), []string{first.Path, "before"})
		zonehost.Equal(t, strings.Contains(fmt.Sprint(host.Calls), "s3cret"), false)
	})
}

func TestManyFilesTakeFewLogins(t *testing.T) {
	files := make([]zonex.File, 501)
	for i := range files {
		files[i].Path = fmt.Sprintf("/etc/%03d", i)
	}
	host := zonehost.NewCanned(t, finished(""), finished(""), finished(strings.Repeat("absent\n", 500)))
	zonehost.Is(t, host.Zones.WriteFiles(host.Ctx, "web", sparse, files), nil)
	_, err := host.Zones.StatFiles(host.Ctx, "web", sparse, pathsOf(files[:500]))
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, host.Calls, []string{
		"zlogin web '# write /etc/000, /etc/001 and 498 more'", "zlogin web '# write /etc/500'",
		"zlogin web '# read /etc/000, /etc/001 and 498 more'",
	})
}

func TestStatFilesReadsIllumossTools(t *testing.T) {
	file := zonex.File{Path: "/etc/motd", Mode: 0o2644, Owner: "root", Group: "3"}
	answer := "file\n-rw-r-lr--+  1 root     sys            0 Jan  1  1986 /etc/motd\n" +
		"-rw-r-lr--+  1 0        3              0 Jan  1  1986 /etc/motd\n" + file.SHA256() + "\n"
	host := zonehost.NewCanned(t, finished(answer), finished("file\n"), finished("Welcome\n"))
	states, err := host.Zones.StatFiles(host.Ctx, "web", sparse, []string{file.Path})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states[file.Path].Matches(file), true)
	for _, other := range []zonex.File{{Mode: 0o644}, {Mode: 0o2644, Owner: "sys"}, {Mode: 0o2644, Group: "0"}, {Mode: 0o2644, Content: []byte("x")}} {
		zonehost.Equal(t, states[file.Path].Matches(other), false)
	}
	for _, cause := range []string{"too few lines", `cannot read the line "Welcome"`} {
		_, err = host.Zones.StatFiles(host.Ctx, "web", sparse, []string{file.Path})
		wantCause(t, err, cause)
	}
}
