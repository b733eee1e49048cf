package cmd

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/sledctl/sledctl/ops"
)

func settingsPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEverySettingIsDocumentedWithItsDefault(t *testing.T) {
	want, got := map[string]string{}, map[string]string{}
	for _, s := range settingsOf(&ops.Settings{}) {
		want[s.key] = "none"
		if len(s.fallback) > 0 {
			want[s.key] = "`" + strings.Join(s.fallback, "`, `") + "`"
		}
	}
	for _, entry := range regexp.MustCompile("(?m)^`([^`]+)`, default (none|.*?`)\\. ").FindAllStringSubmatch(settingsPage(t), -1) {
		got[entry[1]] = entry[2]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("docs/settings.md (-code +page):\n%s", diff)
	}
}

func TestTheDocumentedSettingsFileLoads(t *testing.T) {
	_, example, _ := strings.Cut(settingsPage(t), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	file := filepath.Join(t.TempDir(), "sledctl.toml")
	if err := os.WriteFile(file, []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLEDCTL_CONFIG", file)
	t.Setenv("SLEDCTL_POOLS_IMPORT_DIRS", "/a, /b")
	s, err := loadSettings(pflag.NewFlagSet("", pflag.ContinueOnError))
	if err != nil {
		t.Fatal(err)
	}
	if s.Parallel != 8 || s.Commands.Install.Hours() != 1 ||
		!cmp.Equal(s.Observe.IncludePools, []string{"rpool", "tank*"}) || !cmp.Equal(s.Observe.ImportDirs, []string{"/a", "/b"}) {
		t.Errorf("got %+v", s)
	}
}
