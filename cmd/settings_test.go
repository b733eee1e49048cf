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
	"golang.org/x/text/encoding/unicode"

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
	if diff := cmp.Diff(ops.DefaultSettings(), documented); diff != "" || len(entries) > 0 {
		t.Errorf("docs/settings.md has the unknown %v; its defaults (-code +page):\n%s", entries, diff)
	}
}

func TestTheDocumentedSettingsFileLoads(t *testing.T) {
	_, example, _ := strings.Cut(settingsPage(t), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	t.Setenv("SLEDCTL_POOLS_IMPORT_DIRS", "/a, /b")
	s, err := loadText(t, example)
	if err != nil {
		t.Fatal(err)
	}
	if s.Parallel != 8 || s.Commands.Install.Hours() != 1 ||
		!cmp.Equal(s.Observe.IncludePools, []string{"rpool", "tank*"}) || !cmp.Equal(s.Observe.ImportDirs, []string{"/a", "/b"}) {
		t.Errorf("got %+v", s)
	}
}

func loadText(t *testing.T, text string) (ops.Settings, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "sledctl.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLEDCTL_CONFIG", file)
	return loadSettings(pflag.NewFlagSet("", pflag.ContinueOnError))
}

func TestSettingsReadTheSameHoweverTheyAreSaved(t *testing.T) {
	const text = "# Réglages\nparallel = 8\n[keys]\ncommand = \"/opt/clé\"\n[disks]\nclaim = [\"WUS4*\", \"A, B\"]\n"
	want := ops.DefaultSettings()
	want.Parallel, want.Observe.KeyCommand, want.ClaimDisks = 8, "/opt/clé", []string{"WUS4*", "A, B"}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for way, saved := range map[string]string{
		"plain": text, "BOM": "\ufeff" + text, "UTF-16": wide, "no last newline": strings.TrimSpace(text),
		"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
	} {
		got, err := loadText(t, saved)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", way, err, diff)
		}
	}
}

func TestSettingsThatCouldBeMisreadAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"timeouts.query = 30":   "not a time with its unit",
		"parallel = 1.5":        "not a whole number",
		"parallel = [1]":        "one value, not a list",
		"ledger.paths = []":     "ledger.paths is empty",
		`pools.include = ""`:    "is not a pattern",
		"run_dir = \"/cl\xe9\"": "UTF-8",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, not %q", text, err, want)
		}
	}
}
