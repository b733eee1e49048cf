package smfx_test

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
)

//go:embed testdata/contract.xml
var contractManifest []byte

const (
	declared names.FMRI = "svc:/site/contract:default"
	broken   names.FMRI = "svc:/site/contract-broken:default"
	absent   names.FMRI = "svc:/site/contract-absent:default"
)

func value(kind names.ValueType, values ...string) smfx.Value {
	return smfx.Value{Type: kind, Values: values}
}

// awkward holds every type, and the text that each of the encodings on the way could change.
func awkward() smfx.Properties {
	return smfx.Properties{
		"config/text":    value(names.AString, "-x \"a\" 'b' \\n; $(id) `id` <c>&amp; #d =e (f)|^*\n\tend\n\\"),
		"config/empty":   value(names.AString, ""),
		"config/quotes":  value(names.AString, `""`),
		"config/none":    value(names.AString),
		"config/list":    value(names.AString, "b", "", "a a", "b"),
		"config/long":    value(names.AString, strings.Repeat("x", 998)),
		"config/unicode": value(names.UString, "é 世界"),
		"config/port":    value(names.Count, "18446744073709551615"),
		"config/offsets": value(names.Integer, "-1", "2"),
		"config/on":      value(names.Boolean, "true"),
		"config/since":   value(names.Time, "1.500000000"),
		"config/key":     value(names.Opaque, "00ff"),
		"config/host":    value(names.Host, "a.example", "192.0.2.1"),
		"config/name":    value(names.Hostname, "a.example", "b.example"),
		"config/any":     value(names.NetAddress, "192.0.2.1", "fd00::1"),
		"config/v4":      value(names.NetAddressV4, "192.0.2.1/24", "192.0.2.2"),
		"config/v6":      value(names.NetAddressV6, "fd00::1/64", "fd00::2"),
		"config/uri":     value(names.URI, "http://a.example/b?c=d&e", "file:///f"),
		"config/peer":    value(names.FMRIValue, string(declared), string(broken)),
		"fresh/one":      value(names.AString, "1"),
		"tuning/own":     value(names.AString, "2"),
	}
}

// zone is a suite's one zone, since a real install can take minutes.
type zone struct {
	*smfx.SMF
	host *zonehost.Host
	name string
	root *os.Root
}

// TestContract holds what sledctl relies on of SMF, simulated or real.
func TestContract(t *testing.T) {
	zonehost.Each(t, func(t *testing.T, h *zonehost.Host) {
		t.Run("absent zone", zone{SMF: smfx.New(h.Runner), name: h.Name()}.unavailable)
		z := installed(t, h)
		t.Run("halted zone", z.unavailable)
		z.boot(t)
		t.Run("profile", z.profile)
		t.Run("states", z.states)
		t.Run("absent service", z.absentService)
		t.Run("new instance", z.newInstance)
		t.Run("live change", z.liveChange)
		t.Run("leftovers", z.leftovers)
		t.Run("maintenance", z.maintenance)
		t.Run("hold", z.hold)
	})
}

// installed makes a halted zone with the contract's manifest.
func installed(t *testing.T, h *zonehost.Host) zone {
	c := h.Config(t)
	zonehost.Is(t, h.Zones.CreateConfig(t.Context(), c.Name, c.Config), nil)
	zonehost.Is(t, h.Zones.Install(t.Context(), c.Name, nil), nil)
	root, err := os.OpenRoot(filepath.Join(c.Path, "root"))
	zonehost.Is(t, err, nil)
	t.Cleanup(func() { root.Close() })
	zonehost.Is(t, root.MkdirAll(site, 0o755), nil)
	zonehost.Is(t, root.WriteFile(site+"contract.xml", contractManifest, 0o644), nil)
	return zone{SMF: smfx.New(h.Runner), host: h, name: c.Name, root: root}
}

func (z zone) boot(t *testing.T) {
	catalog, err := smfx.ReadCatalog(z.root, []names.FMRI{declared, absent})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, catalog.Lookup(declared), smfx.Declared{Service: true, Instance: true, Enabled: true, AfterImport: true})
	write := func(instances ...smfx.Instance) []byte {
		profile, err := catalog.Profile(instances)
		zonehost.Is(t, err, nil)
		return profile
	}

	// The root comes with a site profile of its own, as an image may.
	shipped := write(smfx.Instance{FMRI: declared, Enabled: true, Properties: smfx.Properties{
		"config/shipped": value(names.AString, "kept"), "config/port": value(names.Count, "2"),
	}})
	zonehost.Is(t, smfx.WriteProfile(z.root, []byte(strings.Replace(string(shipped), `"sledctl"`, `"image"`, 1))), nil)
	zonehost.Is(t, smfx.WriteProfile(z.root, write(
		smfx.Instance{FMRI: declared, Enabled: true, Properties: awkward()},
		smfx.Instance{FMRI: "svc:/site/contract:undeclared", Enabled: true},
	)), nil)
	zonehost.Is(t, z.host.Zones.Boot(t.Context(), z.name), nil)
	zonehost.Is(t, z.AwaitImport(t.Context(), z.name), nil)
	states, err := z.States(t.Context(), "", []names.FMRI{smfx.ManifestImport})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states[z.name][smfx.ManifestImport], smfx.Status{State: smfx.Online})
}

func (z zone) await(t *testing.T, fmri names.FMRI, state smfx.State) {
	t.Helper()
	zonehost.Eventually(t, "waiting for "+string(fmri), func() error {
		states, err := z.States(t.Context(), z.name, []names.FMRI{fmri})
		zonehost.Is(t, err, nil)
		if got := states[z.name][fmri]; got != (smfx.Status{State: state}) {
			return fmt.Errorf("it is %+v, not %s", got, state)
		}
		return nil
	})
}

// awaitValues waits until the running snapshot has the wanted values. A zero one must be absent.
func (z zone) awaitValues(t *testing.T, fmri names.FMRI, want smfx.Properties) {
	t.Helper()
	zonehost.Eventually(t, "reading back "+string(fmri), func() error {
		all, err := z.Properties(t.Context(), z.name, fmri, smfx.RunningView)
		if errors.Is(err, smfx.ErrNoSnapshot) {
			return err
		}
		zonehost.Is(t, err, nil)
		got := smfx.Properties{}
		for name := range want {
			got[name] = all[name]
		}
		if diff := cmp.Diff(want, got); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
}

// read starts an edit of an instance that exists.
func (z zone) read(t *testing.T, fmri names.FMRI) smfx.Edit {
	t.Helper()
	own, err := z.Properties(t.Context(), z.name, fmri, smfx.OwnView)
	zonehost.Is(t, err, nil)
	composed, err := z.Properties(t.Context(), z.name, fmri, smfx.ComposedView)
	zonehost.Is(t, err, nil)
	return smfx.Edit{FMRI: fmri, Own: own, Composed: composed}
}

func (z zone) unavailable(t *testing.T) {
	ctx := t.Context()
	states, err := z.States(ctx, z.name, []names.FMRI{declared})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, len(states), 0)
	_, propertiesErr := z.Properties(ctx, z.name, declared, smfx.RunningView)
	_, explainErr := z.Explain(ctx, z.name, declared)
	for _, err := range []error{
		propertiesErr, explainErr, z.Enable(ctx, z.name, declared), z.Disable(ctx, z.name, declared),
		z.Apply(ctx, z.name, smfx.Edit{FMRI: declared}),
	} {
		zonehost.Is(t, err, smfx.ErrUnavailable)
	}
}

func (z zone) profile(t *testing.T) {
	want := awkward()
	want["tuning/inherited"] = value(names.AString, "from the service")
	want["config/shipped"] = value(names.AString, "kept")
	z.awaitValues(t, declared, want)
	z.await(t, declared, smfx.Online)
	_, err := z.root.Stat(smfx.LogFile(declared))
	zonehost.Is(t, err, nil)
	_, err = z.Properties(t.Context(), z.name, "svc:/site/contract:undeclared", smfx.OwnView)
	zonehost.Is(t, err, smfx.ErrNoInstance)
}

func (z zone) states(t *testing.T) {
	z.await(t, declared, smfx.Online)
	z.await(t, broken, smfx.Disabled)
	want := map[names.FMRI]smfx.Status{declared: {State: smfx.Online}, broken: {State: smfx.Disabled}}
	for _, scope := range []string{z.name, ""} {
		for _, fmris := range [][]names.FMRI{{declared, broken}, {broken, absent, declared, "svc:/site/contract:other"}} {
			states, err := z.States(t.Context(), scope, fmris)
			zonehost.Is(t, err, nil)
			zonehost.Equal(t, states[z.name], want)
		}
	}
	states, err := z.States(t.Context(), smfx.Global, []names.FMRI{smfx.ManifestImport, absent})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states, map[string]map[names.FMRI]smfx.Status{smfx.Global: {smfx.ManifestImport: {State: smfx.Online}}})
}

func (z zone) absentService(t *testing.T) {
	ctx := t.Context()
	zonehost.Is(t, z.Apply(ctx, z.name, smfx.Edit{FMRI: absent, Create: true}), smfx.ErrNoService)
	zonehost.Is(t, z.Apply(ctx, z.name, smfx.Edit{FMRI: absent, Create: true, Set: awkward()}), smfx.ErrNoService)
	zonehost.Is(t, z.Apply(ctx, z.name, smfx.Edit{FMRI: "svc:/site/contract:absent"}), smfx.ErrNoInstance)
	zonehost.Is(t, z.Enable(ctx, z.name, absent), smfx.ErrNoInstance)
	zonehost.Is(t, z.Restart(ctx, z.name, absent), smfx.ErrNoInstance)
	zonehost.Is(t, z.Disable(ctx, z.name, absent), smfx.ErrNoInstance)
}

func (z zone) newInstance(t *testing.T) {
	const fmri names.FMRI = "svc:/site/contract:vm-1"
	zonehost.Is(t, z.Apply(t.Context(), z.name, smfx.Edit{FMRI: fmri, Create: true, Set: awkward()}), nil)
	zonehost.Is(t, z.Disable(t.Context(), z.name, fmri), nil) // before svc.startd has seen it
	want := awkward()
	want["tuning/inherited"] = value(names.AString, "from the service")
	z.awaitValues(t, fmri, want)
	z.await(t, fmri, smfx.Disabled)
	zonehost.Is(t, z.Enable(t.Context(), z.name, fmri), nil)
	z.await(t, fmri, smfx.Online)
}

func (z zone) liveChange(t *testing.T) {
	edit := z.read(t, declared)
	zonehost.Equal(t, edit.Own["tuning/inherited"], smfx.Value{})
	zonehost.Equal(t, edit.Composed["tuning/inherited"], value(names.AString, "from the service"))
	edit.Set = smfx.Properties{"config/list": value(names.Count, "3"), "start/timeout_seconds": value(names.Count, "90")}
	edit.Delete = []names.Property{"config/text", "config/on", "config/never"}
	want := smfx.Properties{"config/text": value(names.AString, "unknown"), "config/on": {}, "start/exec": value(names.AString, ":true")}
	maps.Copy(want, edit.Set)
	for range 2 { // the second time, as after a crash, all that the edit read is out of date
		zonehost.Is(t, z.Apply(t.Context(), z.name, edit), nil)
		z.awaitValues(t, declared, want)
		z.await(t, declared, smfx.Online)
	}
}

func (z zone) leftovers(t *testing.T) {
	const fmri names.FMRI = "svc:/site/contract:interrupted"
	// Deleting a group's only property leaves the group empty, which svcprop does not show.
	set := smfx.Properties{"a/one": value(names.AString, "two\nlines"), "b/one": value(names.AString, "1")}
	create := smfx.Edit{FMRI: fmri, Create: true, Set: set}
	zonehost.Is(t, z.Apply(t.Context(), z.name, create), nil)
	zonehost.Is(t, z.Apply(t.Context(), z.name, create), nil)
	z.awaitValues(t, fmri, set)
	empty := z.read(t, fmri)
	empty.Delete = []names.Property{"a/one", "b/one"}
	zonehost.Is(t, z.Apply(t.Context(), z.name, empty), nil)
	z.awaitValues(t, fmri, smfx.Properties{"a/one": {}, "b/one": {}})
	refill := z.read(t, fmri)
	refill.Set = set
	zonehost.Is(t, z.Apply(t.Context(), z.name, refill), nil)
	z.awaitValues(t, fmri, set)
}

func (z zone) maintenance(t *testing.T) {
	zonehost.Is(t, z.Enable(t.Context(), z.name, broken), nil)
	z.await(t, broken, smfx.Maintenance)
	why, err := z.Explain(t.Context(), z.name, broken)
	zonehost.Is(t, err, nil)
	if !strings.Contains(why, "maintenance") || !strings.Contains(why, smfx.LogFile(broken)) {
		t.Errorf("the explanation lacks the state or the log:\n%s", why)
	}
	zonehost.Is(t, z.Disable(t.Context(), z.name, broken), nil)
	z.await(t, broken, smfx.Disabled)
}

func (z zone) hold(t *testing.T) {
	const standIn names.FMRI = "svc:/site/awaited:default"
	ctx := t.Context()
	for _, fmri := range []names.FMRI{standIn, standIn, "svc:/site/contract:awaited"} {
		zonehost.Is(t, z.Hold(ctx, z.name, fmri), nil)
	}
	zonehost.Is(t, z.Apply(ctx, z.name, smfx.Edit{FMRI: standIn}), smfx.ErrNoService)
	// An imported service still goes with its manifest.
	zonehost.Equal(t, z.read(t, declared).Composed["manifestfiles/support"], smfx.Value{})

	zonehost.Is(t, z.Disable(ctx, z.name, smfx.ManifestImport), nil)
	z.await(t, smfx.ManifestImport, smfx.Disabled)
	zonehost.Is(t, z.Enable(ctx, z.name, smfx.ManifestImport), nil)
	z.await(t, smfx.ManifestImport, smfx.Online)
	zonehost.Equal(t, z.read(t, standIn).Own["general_ovr/enabled"], value(names.Boolean, "false"))
}
