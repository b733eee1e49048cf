package zonex

import (
	"context"
	"fmt"

	"github.com/sledctl/sledctl/internal/run"
)

// Config is the part of a zone's configuration that sledctl sets. Its zones have an exclusive IP stack.
type Config struct {
	Name  string
	Path  string
	Brand string
	// Owner is the attr sledctl-owner, or "" without one.
	Owner string
	// Autoboot is only read: Configure and Claim turn it off.
	Autoboot  bool
	LimitPriv []string
	Devices   []string
	Datasets  []string
	Mounts    []Mount
	Nets      []Net
	// CPUPercent is in hundredths of a CPU. Zero means no cap.
	CPUPercent uint64
	// MemoryBytes may read back rounded, as zonecfg prints it. Zero means no cap.
	MemoryBytes uint64
}

// Mount loops a host path into the zone.
type Mount struct {
	Source   string
	Dir      string
	ReadOnly bool
}

// Net gives the zone a link, and optionally the only address it may use and a default router.
type Net struct{ Link, Address, Gateway string }

// Configure creates a zone's configuration, or replaces that of a zone that is only configured. On a zone in any
// other state it changes nothing and gives an error that is both ErrExists and ErrState.
//
// zonecfg saves what it has even after an error, so a failure may leave part of the configuration, with its owner.
func (z *Zones) Configure(ctx context.Context, c Config) error {
	text, err := createScript(c)
	if err != nil {
		return fmt.Errorf("configuration of zone %s: %w", c.Name, err)
	}
	return z.create(ctx, c.Name, text)
}

// Config reads a zone's stored configuration, which a running zone takes up only at its next boot.
func (z *Zones) Config(ctx context.Context, name string) (Config, error) {
	out, err := z.runOn(ctx, name, run.Command{Tool: "zonecfg", Args: []string{"export"}})
	if err != nil {
		return Config{}, err
	}
	c, err := parseExport(out.Stdout)
	if err != nil {
		return Config{}, fmt.Errorf("zonecfg export of zone %s: %w", name, err)
	}
	c.Name = name
	return c, nil
}

// Claim sets or replaces the owner of a zone in any state, and turns its autoboot off.
func (z *Zones) Claim(ctx context.Context, name, owner string) error {
	c, err := z.Config(ctx, name)
	if err != nil {
		return err
	}
	text, err := claimScript(owner, c.Owner != "")
	if err != nil {
		return fmt.Errorf("configuration of zone %s: %w", name, err)
	}
	return z.zonecfg(ctx, name, text)
}
