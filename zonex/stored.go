package zonex

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// OwnerAttr is the attr that marks a zone as sledctl's.
const OwnerAttr = zonecfg.OwnerAttr

// parsedConfig is known by its file's content: times and inode numbers can repeat, and the file is small.
type parsedConfig struct {
	source [sha256.Size]byte
	config zonecfg.Config
}

// ReadConfig returns a zone's stored configuration, which a running zone takes up only at its next boot, or
// ErrNoZone. It runs a command only if it cannot make out the zone's file. The caller must not change the result.
func (z *Zones) ReadConfig(ctx context.Context, name string) (zonecfg.Config, error) {
	content, err := z.configFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return z.export(ctx, name)
	}
	source := sha256.Sum256(content)
	z.mu.Lock()
	known := z.configs[name]
	if err != nil {
		delete(z.configs, name)
	}
	z.mu.Unlock()
	switch {
	case err != nil:
		return zonecfg.Config{}, err
	case known.source == source:
		return known.config, nil
	}

	config, err := zonecfg.ParseXML(content)
	if errors.Is(err, zonecfg.ErrUnknownElement) {
		config, err = z.export(ctx, name)
	}
	if err != nil {
		return zonecfg.Config{}, fmt.Errorf("configuration of zone %s: %w", name, err)
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	z.configs[name] = parsedConfig{source: source, config: config}
	return config, nil
}

// configFile returns ErrNoZone only where the folder is there, so that a wrong host_root never makes a zone look absent.
func (z *Zones) configFile(name string) ([]byte, error) {
	if err := checkZone(name); err != nil {
		return nil, err
	}
	folder := filepath.Join(z.hostRoot, "etc/zones")
	content, err := os.ReadFile(filepath.Join(folder, name+".xml"))
	if errors.Is(err, fs.ErrNotExist) {
		if _, err = os.Stat(folder); err == nil {
			err = fmt.Errorf("%w: %s", ErrNoZone, name)
		}
	}
	return content, err
}

func (z *Zones) export(ctx context.Context, name string) (zonecfg.Config, error) {
	out, err := z.runOn(ctx, name, run.Command{Tool: "zonecfg", Args: []string{"export"}})
	if err != nil {
		return zonecfg.Config{}, err
	}
	// ip-type is the last global property that is always printed.
	if !strings.Contains(out.Stdout, "\nset ip-type=") || !strings.HasSuffix(out.Stdout, "\n") {
		return zonecfg.Config{}, fmt.Errorf("zonecfg export of zone %s: %w", name, run.ErrCutShort)
	}
	config, err := zonecfg.Parse(out.Stdout)
	if err != nil {
		return zonecfg.Config{}, fmt.Errorf("zonecfg export of zone %s: %w", name, err)
	}
	return config, nil
}

// CreateConfig creates a zone's configuration, or replaces that of a zone that is only configured. On a zone in any
// other state it changes nothing and returns an error that is both ErrExists and ErrState.
//
// zonecfg saves what it has even after an error, so a failure may leave part of the configuration.
func (z *Zones) CreateConfig(ctx context.Context, name string, c zonecfg.Config) error {
	script, err := c.Create()
	if err != nil {
		return fmt.Errorf("configuration of zone %s: %w", name, err)
	}
	// On an installed zone zonecfg skips the create and lets the rest of the script edit, and so tag, that zone.
	// In a dry run the steps that would have cleared the way were not taken.
	if _, err := z.configFile(name); !errors.Is(err, ErrNoZone) && !run.IsDryRun(ctx) {
		zone, err := z.Get(ctx, name)
		if err != nil && !errors.Is(err, ErrNoZone) {
			return err
		}
		if err == nil && zone.State != Configured {
			return fmt.Errorf("zone %s %w and is %s: configuring it is %w", name, ErrExists, zone.State, ErrState)
		}
	}
	return z.zonecfg(ctx, name, script)
}

// EditConfig changes what differs between have and want, in a zone of any state, and runs nothing if that is nothing.
// The zonepath and brand cannot change. zonecfg saves the rest of a script
// that it refuses in part, so after a refusal the configuration is put back as it was.
func (z *Zones) EditConfig(ctx context.Context, name string, have, want zonecfg.Config) error {
	if run.IsDryRun(ctx) {
		return z.edit(ctx, name, have, want)
	}
	before, err := z.ReadConfig(ctx, name)
	if err != nil {
		return err
	}
	err = z.edit(ctx, name, have, want)
	if run.ExitCode(err) == run.NoExit {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	left, undoErr := z.ReadConfig(ctx, name)
	if undoErr == nil {
		undoErr = z.edit(ctx, name, left, before)
	}
	if undoErr != nil {
		return fmt.Errorf("%w; part of the change may be saved, since undoing it failed: %s", err, undoErr.Error())
	}
	return err
}

func (z *Zones) edit(ctx context.Context, name string, have, want zonecfg.Config) error {
	script, err := have.EditTo(want)
	if err != nil {
		return fmt.Errorf("configuration of zone %s: %w", name, err)
	}
	if script == "" {
		return nil
	}
	return z.zonecfg(ctx, name, script)
}

// Delete removes a zone's configuration. It also succeeds on an installed zone, and leaves its files.
func (z *Zones) Delete(ctx context.Context, name string) error {
	_, err := z.runOn(ctx, name, run.Command{Tool: "zonecfg", Args: []string{"delete", "-F"}, Class: run.Change})
	return err
}

// zonecfg runs a script from stdin. A file would be no safer: zonecfg commits after an error either way.
func (z *Zones) zonecfg(ctx context.Context, name, script string) error {
	out, err := z.runOn(ctx, name, run.Command{Tool: "zonecfg", Args: []string{"-f", "-"}, Stdin: script, Class: run.Change})
	if !strings.Contains(out.Stderr, alreadyInstalled) {
		return err
	}
	if err == nil {
		err = fmt.Errorf("%w: %w", ErrExists, &run.Error{Command: "zonecfg -z " + name + " -f -", Stderr: out.Stderr})
	}
	return fmt.Errorf("%w: %w", ErrState, err)
}
