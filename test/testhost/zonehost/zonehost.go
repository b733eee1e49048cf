// Package zonehost gives the tests of zonex and smfx their hosts: simulated ones, a real one for conformance, and
// canned tools. On every host it makes and removes only scratch names of its own. Only tests may import it.
package zonehost

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// BrandEnv names the brand that the suites use on a real host. The default is omicron1 where it is installed, and
// otherwise sparse.
const BrandEnv = "SLEDCTL_CONFORMANCE_BRAND"

// Host is a host with a scratch dataset.
type Host struct {
	Runner *run.Runner
	Zones  *zonex.Zones
	Brand  string
	// Sandbox is the simulator's folder, or "" on a real host.
	Sandbox string
	// Dataset is mounted on Dir, and is destroyed with all below it when the test ends.
	Dataset, Dir string

	prefix string
	count  int
}

// Each runs a suite on every simulated kind of host or, with testhost.ConformanceEnv set, on the machine itself.
func Each(t *testing.T, suite func(*testing.T, *Host)) {
	if pool := os.Getenv(testhost.ConformanceEnv); pool != "" {
		h := &Host{Runner: run.New(testhost.HostPath(), run.Timeouts{}), Brand: realBrand()}
		suite(t, h.prepare(t, pool))
		return
	}
	for _, kind := range []struct {
		name, brand string
		options     sim.Options
	}{
		{"sled", "omicron1", sim.Options{Seed: 1}},
		{"old-svccfg", "omicron1", sim.Options{Seed: 2, OldSvccfg: true}},
		{"plain", "sparse", sim.Options{Seed: 3, Plain: true}},
	} {
		t.Run(kind.name, func(t *testing.T) {
			sandbox := testhost.Sandbox(t, kind.options)
			h := &Host{Runner: testhost.Runner(sandbox), Brand: kind.brand, Sandbox: sandbox}
			suite(t, h.prepare(t, "rpool"))
		})
	}
}

func realBrand() string {
	if brand := os.Getenv(BrandEnv); brand != "" {
		return brand
	}
	if _, err := os.Stat("/usr/lib/brand/omicron1"); err == nil {
		return "omicron1"
	}
	return "sparse"
}

func (h *Host) prepare(t *testing.T, pool string) *Host {
	t.Helper()
	h.Zones = zonex.New(h.Runner, h.Sandbox)
	h.prefix = "sledconf_" + strings.ToLower(rand.Text()[:8])
	h.Dataset = pool + "/" + h.prefix
	h.Run(t, "zfs", "create", h.Dataset)
	t.Cleanup(func() { h.Run(t, "zfs", "destroy", "-r", h.Dataset) })
	h.Dir = strings.TrimSpace(h.Run(t, "zfs", "get", "-H", "-o", "value", "mountpoint", h.Dataset))
	if !filepath.IsAbs(h.Dir) {
		t.Fatalf("%s has mountpoint %s; name a pool whose datasets get mounted", h.Dataset, h.Dir)
	}
	return h
}

// Run runs a tool that must succeed, and returns its output. It also works during cleanup.
func (h *Host) Run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	out, err := h.Runner.Run(context.Background(), run.Command{Tool: tool, Args: args, Class: run.Change})
	if err != nil {
		t.Fatal(err)
	}
	return out.Stdout
}

// Name returns a new scratch name, fit for a zone, a link or a dataset.
func (h *Host) Name() string {
	h.count++
	return fmt.Sprintf("%s_%d", h.prefix, h.count)
}

// Etherstub makes a temporary etherstub, which is deleted with its VNICs when the test ends.
func (h *Host) Etherstub(t *testing.T) string {
	t.Helper()
	stub := h.Name()
	h.Run(t, "dladm", "create-etherstub", "-t", stub)
	t.Cleanup(func() {
		links, err := h.Zones.Links(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		for name, link := range links {
			if link.Over == stub {
				Eventually(t, "deleting "+name, func() error { return h.Zones.DeleteVNIC(context.Background(), name) })
			}
		}
		h.Run(t, "dladm", "delete-etherstub", stub)
	})
	return stub
}

// Zone is a scratch zone.
type Zone struct {
	Name, Path string
	Config     zonecfg.Config
}

// Config describes a new scratch zone, and makes the dataset for its root. The zone, if it comes to exist, is removed
// when the test ends.
func (h *Host) Config(t *testing.T) Zone {
	t.Helper()
	name := h.Name()
	c := Zone{Name: name, Path: filepath.Join(h.Dir, name)}
	c.Config.Properties = map[string]string{"zonepath": c.Path, "brand": h.Brand, "autoboot": "false", "ip-type": "exclusive"}
	c.Config = c.Config.WithAttr(zonecfg.OwnerAttr, h.prefix)
	h.Run(t, "zfs", "create", h.Dataset+"/"+name)
	if err := os.Chmod(c.Path, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		Eventually(t, "removing zone "+name, func() error { return h.remove(context.Background(), name) })
	})
	return c
}

func (h *Host) remove(ctx context.Context, name string) error {
	for {
		zones, err := h.Zones.List(ctx)
		zone, exists := zones[name]
		switch {
		case !exists:
			return err
		case zone.State == zonex.Mounted:
			err = h.Zones.Unmount(ctx, name)
		case zone.State.InKernel():
			err = h.Zones.Halt(ctx, name)
		case zone.State == zonex.Configured:
			return h.Zones.Delete(ctx, name)
		default:
			err = h.Zones.Uninstall(ctx, name)
		}
		if err != nil {
			return err
		}
	}
}

// Eventually calls try until it succeeds, and fails the test if it has not after as long as a first boot may take.
func Eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	patience := 20 * time.Second
	if os.Getenv(testhost.ConformanceEnv) != "" {
		patience = 5 * time.Minute
	}
	for start, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(start) > patience {
			t.Fatalf("%s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// Is fails the test unless err is want. A nil want asks for success.
func Is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}
