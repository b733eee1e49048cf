package cmd

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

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
	v, entries := viper.New(), map[string]string{}
	for _, entry := range regexp.MustCompile("(?m)^`([^`]+)`, default (none|.*?`)\\. ").FindAllStringSubmatch(settingsPage(t), -1) {
		entries[entry[1]] = strings.ReplaceAll(entry[2], "`", "")
		v.Set(entry[1], entries[entry[1]])
	}
	var documented ops.Settings
	for _, s := range settingsOf(&documented) {
		if text := entries[s.key]; text == "" || text != "none" && s.set(v) != nil {
			t.Errorf("docs/settings.md has no valid default for %s", s.key)
		}
		delete(entries, s.key)
	}
	if diff := cmp.Diff(defaultSettings(), documented); diff != "" || len(entries) > 0 {
		t.Errorf("docs/settings.md has the unknown %v; its defaults (-code +page):\n%s", entries, diff)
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
