package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/kballard/go-shellquote"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cast"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/ops"
)

const (
	defaultConfig    = "/etc/sledctl.toml"
	maxSettingsBytes = 64 << 10
)

// setting is one key of the settings file.
type setting struct {
	key string
	set func(*viper.Viper) error
}

// one parses the value as text, as viper's own conversions would take 30 for 30ns and "many" for 0.
func one[T string | int | bool | time.Duration](key string, into *T, parse func(string) (T, error)) setting {
	return setting{key, func(v *viper.Viper) error {
		text, err := cast.ToStringE(v.Get(key))
		if err != nil {
			return errors.New("it takes one value, not a list")
		}
		*into, err = parse(strings.TrimSpace(text))
		return err
	}}
}

// many takes a list, or one text with commas between the items.
func many(key string, into *[]string, parse func(string) (string, error)) setting {
	return setting{key, func(v *viper.Viper) error {
		var items []string
		err := v.UnmarshalKey(key, &items)
		for i := 0; err == nil && i < len(items); i++ {
			items[i], err = parse(strings.TrimSpace(items[i]))
		}
		if *into = items; v.Get(key) == "" {
			// Viper makes no items of it, and no pools.include means every pool.
			_, err = parse("")
		}
		return err
	}}
}

// settingsOf lists every setting. docs/settings.md describes them.
func settingsOf(s *ops.Settings) []setting {
	return []setting{
		one("tool_path", &s.ToolPath, parseToolPath),
		one("run_dir", &s.RunDir, parsePath),
		one("host_root", &s.HostRoot, parsePath),
		one("parallel", &s.Parallel, parseCount),
		one("templates", &s.Policy.Templates, parseBool),
		one("time_check", &s.Observe.TimeCheck, parseText),
		many("ledger.paths", &s.Policy.LedgerPaths, parsePathGlob),
		one("ledger.grace", &s.LedgerGrace, parseDuration),
		one("pools.root", &s.Policy.RootPool, parseText),
		many("pools.include", &s.Observe.IncludePools, parseGlob),
		many("pools.import_dirs", &s.Observe.ImportDirs, parsePath),
		one("keys.command", &s.Observe.KeyCommand, parseCommand),
		many("disks.claim", &s.ClaimDisks, parseGlob),
		many("omicron1.baseline_dirs", &s.Observe.BaselineDirs, parsePath),
		one("timeouts.query", &s.Commands.Query, parseTimeout),
		one("timeouts.change", &s.Commands.Change, parseTimeout),
		one("timeouts.install", &s.Commands.Install, parseTimeout),
		one("timeouts.service", &s.Policy.ServiceTimeout, parseTimeout),
		one("timeouts.stop", &s.Policy.StopTimeout, parseDuration),
	}
}

func addSettingFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "read settings from this `file` (default $SLEDCTL_CONFIG, or "+defaultConfig+")")
	flags.Int("parallel", ops.DefaultSettings().Parallel, "work on at most this `many` zones at once")
	flags.String("tool-path", "", "find the host's commands in these `folders`, joined by colons")
	flags.String("run-dir", "", "keep locks in this `folder`, which a reboot must empty")
}

// loadSettings takes each from its flag, else SLEDCTL_*, else the file, else its default.
func loadSettings(flags *pflag.FlagSet) (ops.Settings, error) {
	settings := ops.DefaultSettings()
	all := settingsOf(&settings)
	v := viper.New()
	named, _ := flags.GetString("config")
	named = cmp.Or(named, os.Getenv("SLEDCTL_CONFIG"))
	file := cmp.Or(named, defaultConfig)
	if err := readSettingsFile(v, file, all); err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
		return settings, ops.Usagef("settings: %w", err)
	}
	for _, s := range all {
		// Viper does not say where a value came from, and an error must.
		source, variable := file+": "+s.key, "SLEDCTL_"+strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
		if v.MustBindEnv(s.key, variable); os.Getenv(variable) != "" {
			source = variable
		}
		if flag := flags.Lookup(strings.ReplaceAll(s.key, "_", "-")); flag != nil && flag.Changed {
			source, _ = "--"+flag.Name, v.BindPFlag(s.key, flag)
		}
		if !v.IsSet(s.key) {
			continue
		}
		if err := s.set(v); err != nil {
			return settings, ops.Usagef("settings: %s: %w", source, err)
		}
	}
	if len(settings.Policy.LedgerPaths) == 0 {
		return settings, ops.Usagef("settings: %s: ledger.paths is empty", file)
	}
	return settings, nil
}

func readSettingsFile(v *viper.Viper, name string, all []setting) error {
	text, err := readText(name, maxSettingsBytes)
	if err != nil {
		return err
	}
	v.SetConfigType("toml")
	if err := v.ReadConfig(strings.NewReader(text)); err != nil {
		var syntax *toml.DecodeError
		if errors.As(err, &syntax) {
			line, column := syntax.Position()
			return fmt.Errorf("%s:%d:%d: %w\n  text, paths and times need plain double quotes, and spaces must be plain ones", name, line, column, syntax)
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, key := range slices.Sorted(slices.Values(v.AllKeys())) {
		distance := func(s setting) int {
			// A key written below another table's heading lands in that table.
			if strings.HasSuffix(key, "."+s.key) {
				return 1
			}
			return levenshtein.ComputeDistance(key, s.key)
		}
		if nearest := slices.MinFunc(all, func(a, b setting) int { return distance(a) - distance(b) }); nearest.key != key {
			if strings.HasSuffix(key, "."+nearest.key) {
				return fmt.Errorf("%s: there is no setting %q; put %s above the first [table]", name, key, nearest.key)
			}
			return fmt.Errorf("%s: there is no setting %q; the nearest is %q", name, key, nearest.key)
		}
	}
	return nil
}

// readText takes any byte-order mark and line ending.
func readText(name string, limit int) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", fmt.Errorf("%s is larger than %s, which is the limit", name, size(uint64(limit)))
	}
	return fileio.Text(data)
}

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

// parseCommand does not quote the text, which may hold a secret.
func parseCommand(text string) (string, error) {
	_, err := shellquote.Split(text)
	return text, err
}

func parsePath(text string) (string, error) {
	if !filepath.IsAbs(text) {
		return "", fmt.Errorf("%q is not an absolute path", text)
	}
	return filepath.Clean(text), nil
}

func parseGlob(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil || text == "" {
		return "", fmt.Errorf("%q is not a pattern", text)
	}
	return text, nil
}

func parsePathGlob(text string) (string, error) {
	if _, err := parseGlob(text); err != nil {
		return "", err
	}
	return parsePath(text)
}

func parseToolPath(text string) (string, error) {
	for dir := range strings.SplitSeq(text, ":") {
		if _, err := parsePath(dir); err != nil {
			return "", err
		}
	}
	return text, nil
}

func parseCount(text string) (int, error) {
	const most = 1024
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, most)
	}
	return n, nil
}

func parseBool(text string) (bool, error) {
	b, err := strconv.ParseBool(text)
	if err != nil {
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
	return b, nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`%q is not a time with its unit, such as "30s" or "5m"`, text)
	}
	return d, nil
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("it cannot be 0: everything has a deadline")
	}
	return d, err
}
