package e2e_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/randomzone"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// seedFor returns the image that a brand installs from, or "".
func seedFor(r *rig.Rig, name string) string {
	if brand.Of(brand.Name(name)).Source != brand.Seed {
		return ""
	}
	r.Must(sim.WriteSeed(r.Path("seed.tar.gz"), map[string]sim.System{"lx": "debian", "illumos": "illumos"}[name], sim.Image{}))
	return r.Path("seed.tar.gz")
}

func installArguments(r *rig.Rig, brand string) []string {
	if seed := seedFor(r, brand); seed != "" {
		return []string{"-s", seed}
	}
	return nil
}

// furnish gives the host all that a configuration names, but for the links that the zone's maker is to see to.
func furnish(r *rig.Rig, config zonecfg.Config) {
	r.T.Helper()
	r.Plant(func() {
		r.Must(sim.Set(r.Dir, "brand/"+config.Properties["brand"], "present"))
		r.Must(sim.Set(r.Dir, "baseline", "present"))
		r.Must(sim.Set(r.Dir, "link/igb1", "present"))
		r.Must(sim.Set(r.Dir, "route/default", "igb0"))
		r.Must(sim.Set(r.Dir, "route/::/0", "igb0"))
		r.Tool("zfs", "create", "-o", "mountpoint="+path.Dir(config.Properties["zonepath"]), "rpool/zones")
		for _, use := range facts.UsesOf("", config) {
			switch _, delegated := config.Find(zonecfg.Dataset, use.Dataset); {
			case delegated:
				r.Tool("zfs", "create", "-p", "-o", "mountpoint=none", use.Dataset)
			case use.Dataset != "":
				r.Tool("zfs", "create", "-p", "-V", "8M", use.Dataset)
			}
		}
	})
	for _, fs := range config.Of(zonecfg.FS) {
		if special, inside := strings.CutPrefix(fs.Properties["special"], r.Dir); inside && (path.Ext(special) == ".iso" || strings.HasPrefix(special, "/images")) {
			r.Write(special, "iso")
		} else if inside {
			r.Write("export/file", "")
			r.Write(special+"/file", "")
		}
	}
}

// launchImported follows an import's notes, as its reader would, and launches it.
func launchImported(r *rig.Rig, text string, config zonecfg.Config) {
	r.T.Helper()
	if seed := seedFor(r, config.Properties["brand"]); seed != "" {
		text += "images: [" + seed + "]\n"
	}
	r.Plant(func() {
		for line := range strings.Lines(text) {
			if command, ok := strings.CutPrefix(line, "# Where this link is missing: dladm "); ok {
				r.Tool("dladm", strings.Fields(strings.Replace(command, "LINK", "igb0", 1))...)
			}
		}
	})
	file := r.Spec(text)
	r.OK("validate", file)
	r.OK("launch", "--wait", "0", "-f", file)
}

// withoutChosenMACs drops the addresses that a brand has stored where the original left them open.
func withoutChosenMACs(config, original zonecfg.Config) zonecfg.Config {
	config = config.Normalize()
	for i, net := range original.Of(zonecfg.Net) {
		if nets := config.Of(zonecfg.Net); i < len(nets) && net.Properties["mac-addr"] == "" && net.Properties["global-nic"] != "" {
			delete(nets[i].Properties, "mac-addr")
		}
	}
	return config
}

func TestOmniOSSamples(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(testhost.Shared(t, "samples", "omnios"), "*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			s := newScene(t, sim.Options{Plain: true})
			s.OK("validate", s.Spec(s.OK("import", "-f", file).Stdout))
			// The simulator keeps zonepaths and mounts inside its folder.
			text := strings.NewReplacer("=/zone", "="+s.Dir+"/z/zone", `"/zones`, `"`+s.Dir+"/zones", "=/data", "="+s.Dir+"/data", "=/rpool/iso", "="+s.Dir+"/iso").Replace(s.read(file))
			script := text
			if zadm, ok := zadmSamples[filepath.Base(file)]; ok {
				script = strings.ReplaceAll(zadm, "DIR", s.Dir)
			}
			s.Stdin(script).Tool("zonecfg", "-z", "original", "-f", "-")
			original := exported(s.Rig, "original")
			s.Tool("zonecfg", "-z", "original", "delete", "-F")

			furnish(s.Rig, original)
			imported := s.OK("import", "-f", s.Write(filepath.Base(file), text), "--name", "sample").Stdout
			for _, net := range original.Of(zonecfg.Net) {
				if !strings.Contains(imported, "over:") {
					s.Plant(func() { s.Tool("dladm", "create-vnic", "-l", "igb0", net.Name()) })
				}
			}
			launchImported(s.Rig, imported, original)
			if got := unmarked(withoutChosenMACs(exported(s.Rig, "sample"), original)); !got.Equal(unmarked(original)) {
				sceneEqual(s, "the configuration", got, unmarked(original))
			}
			sceneEqual(s, "whether it starts at boot", s.Record("sample").Spec.OnBoot == "start", original.Properties["autoboot"] == "true")
		})
	}
}

// zadmSamples say in zonecfg's words what zadm makes of the samples in its own formats.
var zadmSamples = map[string]string{
	"sparse-tailscale.toml": "create -t sparse; set zonepath=DIR/zones/tailnode; set autoboot=true; add net; set physical=tailnode0; end\n" +
		"add device; set match=/dev/tun; end\n" + attrScript("dns-domain=example.org resolvers=10.0.1.2"),
	"bhyve-vm01.json": "create -t bhyve; set zonepath=DIR/zones/vm01; set autoboot=true; add net; set physical=vm01_0; set global-nic=igb0; end\n" +
		"add device; set match=/dev/zvol/rdsk/rpool/vm01/root; end\n" +
		attrScript("ram=4G vcpus=2 bootdisk=rpool/vm01/root type=generic diskif=virtio netif=virtio acpi=on bootrom=BHYVE hostbridge=i440fx rng=off uefivars=on xhci=on cloud-init=off"),
}

func attrScript(pairs string) (script string) {
	for _, pair := range strings.Fields(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		script += fmt.Sprintf("add attr; set name=%s; set type=string; set value=%s; end\n", name, value)
	}
	return script
}

// inSandbox moves a drawn configuration's paths and pool to the simulated host's.
func inSandbox(r *rig.Rig, config zonecfg.Config) zonecfg.Config {
	if !slices.Contains(brand.Names(), brand.Name(config.Properties["brand"])) {
		config = config.With(zonecfg.Config{Properties: map[string]string{"brand": "illumos"}}) // the simulator has no other
	}
	for _, attr := range config.Of(zonecfg.Attr) {
		if file, _, _ := strings.Cut(attr.Properties["value"], ","); strings.HasPrefix(file, "/images") {
			config = config.With(zonecfg.Config{Resources: []zonecfg.Resource{zonecfg.Loopback(file, file)}})
		}
	}
	return config.MapValues(func(value string) string {
		if slices.ContainsFunc([]string{"/zones", "/export", "/a b", "/iso", "/images", "/dev/dsk"}, func(top string) bool { return strings.HasPrefix(value, top) }) {
			return r.Dir + value
		}
		return strings.Replace(value, "tank/", "rpool/tank/", 1)
	})
}

// TestRandomZonesSurviveTheRoundTrip makes zones by hand. SLEDCTL_SEED is that of the first.
func TestRandomZonesSurviveTheRoundTrip(t *testing.T) {
	count, first := 4, tortureNumber(t, "SLEDCTL_SEED", 1)
	if tortureAll() {
		count = 500
	} else if os.Getenv("SLEDCTL_TORTURE") != "" {
		count = tortureNumber(t, "SLEDCTL_TORTURE", count)
	}
	zones := rapid.Custom(func(t *rapid.T) zonecfg.Config { return randomzone.Config(t, "app") })
	// They are drawn before the models, which set rapid's flags, can start.
	drawn := make([]zonecfg.Config, count)
	for i := range drawn {
		drawn[i] = zones.Example(first + i)
	}
	t.Parallel()
	farm := rig.NewFarm(t)
	for i, config := range drawn {
		t.Run(fmt.Sprint(first+i), func(t *testing.T) {
			t.Parallel()
			roundTrip(t, farm, config)
		})
	}
}

func roundTrip(t *testing.T, farm *rig.Farm, drawn zonecfg.Config) {
	s := &scene{Rig: farm.New(t, sim.Options{Plain: true})}
	config := inSandbox(s.Rig, drawn)
	script, err := config.Create()
	s.Must(err)
	var text string
	defer func() {
		if t.Failed() {
			t.Logf("its spec:\n%s", text)
		}
	}()
	furnish(s.Rig, config)
	s.Stdin(script).Tool("zonecfg", "-z", "app", "-f", "-")
	for _, net := range config.Of(zonecfg.Net) {
		if _, there := s.View().Link(net.Name()); !there && !brandMakes(s.Zone("app"), net.Name()) {
			s.Tool("dladm", "create-vnic", "-l", "igb0", net.Name())
		}
	}
	s.Tool("zoneadm", append([]string{"-z", "app", "install"}, installArguments(s.Rig, config.Properties["brand"])...)...)
	s.Tool("zoneadm", "-z", "app", "boot")
	original, found := exported(s.Rig, "app"), asFound(s.Rig)
	text = s.OK("import", "app").Stdout

	fresh := farm.New(t, sim.Options{Plain: true})
	furnish(fresh, inSandbox(fresh, drawn))
	launchImported(fresh, strings.ReplaceAll(text, s.Dir, fresh.Dir), config)
	copied := exported(fresh, "app").MapValues(func(value string) string { return strings.ReplaceAll(value, fresh.Dir, s.Dir) })
	if copied = unmarked(copied); !copied.Equal(unmarked(original)) {
		sceneEqual(s, "the configuration on a fresh host", copied, unmarked(original))
	}

	s.OK("adopt", "app")
	s.changesNothing(0, "replay")
	s.OK("restart", "app")
	s.Reboot(sim.RebootOptions{})
	s.OK("replay", "--wait", "0")
	s.OK("release", "app")
	sceneEqual(s, "the host after the release", asFound(s.Rig), found)
	sceneEqual(s, "whether it runs", s.Zone("app").State == sim.Running, original.Properties["autoboot"] == "true")
}
