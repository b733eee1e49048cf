package ship

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/cmd"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	u := newUser(t).with("SLEDCTL_PARALLEL=left over from other work")
	out := u.run("sh", source("examples/demo.sh"))
	wantText(t, out, "3 zones: 3 running; nothing to do", "3 zones: 2 running, 1 stopped", "as they were at the start")
	sandbox := regexp.MustCompile(`sledsim reboot (\S+)`).FindStringSubmatch(out)[1]
	if _, err := os.Stat(sandbox); err == nil {
		t.Errorf("the demo left %s behind", sandbox)
	}
}

// The IPS manifest delivers all that is installed, with the same modes, but the manual.
func TestInstallMatchesTheIPSManifest(t *testing.T) {
	t.Parallel()
	proto := filepath.Join(t.TempDir(), "proto area")
	for range 2 {
		newUser(t).install(proto, "/opt/sledctl")
	}
	var installed, listed []string
	check(t, fs.WalkDir(os.DirFS(proto), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(path, "/share/doc/") && !strings.HasSuffix(path, ".p5m") {
			installed = append(installed, fmt.Sprintf("%s %04o", path, must(entry.Info()).Mode()))
		}
		return err
	}))
	manifest := strings.ReplaceAll(string(must(os.ReadFile(source("packaging/sledctl.p5m")))), "\\\n", "")
	for _, file := range regexp.MustCompile(`(?m)^file (?:path=)?(\S+) .*mode=(\d+)`).FindAllStringSubmatch(manifest, -1) {
		listed = append(listed, file[1]+" "+file[2])
	}
	slices.Sort(installed)
	slices.Sort(listed)
	if diff := cmp.Diff(installed, listed); diff != "" {
		t.Errorf("packaging/sledctl.p5m (-installed +listed):\n%s", diff)
	}
}

func TestManPages(t *testing.T) {
	t.Parallel()
	mandoc, u, dir := tool(t, "mandoc"), newUser(t), source("man")
	if out := u.run(mandoc, append([]string{"-Tlint"}, must(filepath.Glob(dir+"/*"))...)...); out != "" {
		t.Error(out)
	}
	overstrike := regexp.MustCompile(".\b")
	read := func(page string) string {
		return overstrike.ReplaceAllString(u.run(mandoc, "-Tascii", "-Owidth=300", filepath.Join(dir, page)), "")
	}
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		if c.Example == "" {
			t.Errorf("%s has no example", c.CommandPath())
		}
		page := read(strings.ReplaceAll(c.CommandPath(), " ", "-") + ".8")
		wantText(t, page, strings.Split(c.Example, "\n")...)
		for _, meaning := range cmd.ExitMeanings {
			wantText(t, page, meaning)
		}
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	visit(cmd.NewRoot(cmd.Streams{}))
	wantText(t, read("sledctl-spec.5"), "each_pool", `config/token: {value: "${var.token}", secret: true}`)
	wantText(t, read("sledctl-settings.5"), "timeouts.query", "SLEDCTL_CONFIG")
}
