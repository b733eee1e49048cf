package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cast"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sledctl/sledctl/ops"
)

const defaultConfig = "/etc/sledctl.toml"

// setting is one key of the settings file, with its default as text.
type setting struct {
	key      string
	fallback []string
	isList   bool
	parse    func(values []string) error
}

func one[T string | int | bool | time.Duration](key, fallback string, into *T, parse func(string) (T, error)) setting {
	return setting{key: key, fallback: []string{fallback}, parse: func(values []string) (err error) {
		*into, err = parse(strings.TrimSpace(values[0]))
		return err
	}}
}

func many(key string, fallback []string, into *[]string, parse func(string) (string, error)) setting {
	return setting{key: key, fallback: fallback, isList: true, parse: func(values []string) error {
		for _, value := range values {
			parsed, err := parse(strings.TrimSpace(value))
			if err != nil {
				return err
			}
			*into = append(*into, parsed)
		}
		return nil
	}}
}

// settingsOf lists every setting. docs/settings.md describes them.
func settingsOf(s *ops.Settings) []setting {
	return []setting{
		one("tool_path", "/usr/sbin:/usr/bin:/sbin", &s.ToolPath, parseToolPath),
		one("run_dir", "/var/run/sledctl", &s.RunDir, parsePath),
		one("host_root", "/", &s.HostRoot, parsePath),
		one("parallel", "32", &s.Parallel, parseCount),
		one("templates", "true", &s.Policy.Templates, parseBool),
		one("time_check", "chronyc waitsync 1", &s.Observe.TimeCheck, parseText),
		many("ledger.paths", []string{ops.SledLedgerPath, ops.PlainLedgerPath}, &s.Policy.LedgerPaths, parsePathGlob),
		one("ledger.grace", "3s", &s.LedgerGrace, parseDuration),
		one("pools.root", "rpool", &s.Policy.RootPool, parseText),
		many("pools.include", nil, &s.Observe.IncludePools, parseGlob),
		many("pools.import_dirs", nil, &s.Observe.ImportDirs, parsePath),
		many("omicron1.baseline_dirs", []string{"/var/run/brand/omicron1/baseline", "/usr/lib/brand/omicron1/baseline"}, &s.Observe.BaselineDirs, parsePath),
		one("timeouts.query", "15s", &s.Commands.Query, parseTimeout),
		one("timeouts.change", "2m", &s.Commands.Change, parseTimeout),
		one("timeouts.install", "30m", &s.Commands.Install, parseTimeout),
		one("timeouts.service", "5m", &s.ServiceTimeout, parseTimeout),
		one("timeouts.stop", "1m", &s.Policy.StopTimeout, parseDuration),
	}
}

func addSettingFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "read settings from this `file` (default $SLEDCTL_CONFIG, or "+defaultConfig+")")
	flags.String("parallel", "", "work on at most this `many` zones at once (default 32)")
	flags.String("tool-path", "", "find the host's commands in these `folders`, joined by colons")
	flags.String("run-dir", "", "keep locks in this `folder`, which a reboot must empty")
}

// loadSettings takes each from its flag, else SLEDCTL_*, else the file, else its default.
func loadSettings(flags *pflag.FlagSet) (ops.Settings, error) {
	var settings ops.Settings
	all := settingsOf(&settings)
	v := viper.New()
	named, _ := flags.GetString("config")
	named = cmp.Or(named, os.Getenv("SLEDCTL_CONFIG"))
	file := cmp.Or(named, defaultConfig)
	if err := readSettingsFile(v, file, all); err != nil && (named != "" || !errors.Is(err, fs.ErrNotExist)) {
		return settings, ops.Usagef("settings: %w", err)
	}
	for _, s := range all {
		variable := "SLEDCTL_" + strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
		source := file + ": " + s.key
		if v.MustBindEnv(s.key, variable); os.Getenv(variable) != "" {
			source = variable
		}
		if flag := flags.Lookup(strings.ReplaceAll(s.key, "_", "-")); flag != nil && flag.Changed {
			v.Set(s.key, flag.Value.String())
			source = "--" + flag.Name
		}
		values, err := s.values(v)
		if err == nil {
			err = s.parse(values)
		}
		if err != nil {
			return settings, ops.Usagef("settings: %s: %w", source, err)
		}
	}
	if len(settings.Policy.LedgerPaths) == 0 {
		return settings, ops.Usagef("settings: %s: ledger.paths is empty", file)
	}
	return settings, nil
}

// values gives a list's items, which in one piece of text are joined by commas.
func (s setting) values(v *viper.Viper) ([]string, error) {
	if !v.IsSet(s.key) {
		return s.fallback, nil
	}
	text, err := cast.ToStringE(v.Get(s.key))
	switch {
	case err == nil && s.isList:
		return strings.Split(text, ","), nil
	case err == nil:
		return []string{text}, nil
	case s.isList:
		return cast.ToStringSliceE(v.Get(s.key))
	}
	return nil, errors.New("it takes one value, not a list")
}

func readSettingsFile(v *viper.Viper, name string, all []setting) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	v.SetConfigType("toml")
	if err := v.ReadConfig(transform.NewReader(file, unicode.BOMOverride(transform.Nop))); err != nil {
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

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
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
