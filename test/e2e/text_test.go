package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// What a field may carry is apart from what it may not, so that one refusal hides no other text.
var textAwkward = []string{`a"b`, "a\nb", " a\tb ", `a\b\`, "a'; end; $(id)`id`#,=[%s]</b>&amp;]]>", "é✓", "-a"}

func textQuoted(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func textInConfig(resource, property string) func(*rig.Rig, string) bool {
	return func(r *rig.Rig, text string) bool {
		return slices.Equal(r.Zone("z").Config.Values(resource, property), []string{text})
	}
}

func textInProperty(r *rig.Rig, property string) string {
	return safeDataset(r, r.Record("z").Volumes[0].Dataset).Local[property]
}

// A field without arrived names something that must exist, or has a strict
// form: no awkward text may get further there than a wait.
func TestTextArrivesExactlyOrIsRefused(t *testing.T) {
	const zone = "name: z\nimages: [demo.tar.gz]\n"
	r, _ := safeSled(t)
	for name, field := range map[string]struct {
		spec, prefix string
		arrived      func(r *rig.Rig, text string) bool
	}{
		"name":         {spec: "name: TEXT\nimages: [demo.tar.gz]"},
		"images":       {spec: "name: z\nimages: [TEXT]"},
		"each_pool":    {spec: "name: z${index}\nimages: [demo.tar.gz]\neach_pool: TEXT"},
		"pool":         {spec: zone + "pool: TEXT"},
		"brand":        {spec: zone + "brand: TEXT"},
		"root":         {spec: zone + "root: TEXT"},
		"on_boot":      {spec: zone + "on_boot: TEXT"},
		"after":        {spec: zone + "after: [TEXT]"},
		"caps":         {spec: zone + "caps: {memory: TEXT}"},
		"label key":    {spec: zone + "labels: {TEXT: a}"},
		"label":        {zone + "labels: {a: TEXT}", "", func(r *rig.Rig, text string) bool { return r.Status("z").Labels["a"] == text }},
		"devices":      {zone + "devices: [TEXT]", "/dev/", textInConfig("device", "match")},
		"mount dir":    {zone + "mounts: [{source: SANDBOX/bin, dir: TEXT}]", "/mnt/", textInConfig("fs", "dir")},
		"mount source": {zone + "mounts: [{source: TEXT, dir: /mnt}]", "SANDBOX/lent/", textInConfig("fs", "special")},
		"nic name":     {spec: zone + "nics: [{name: TEXT, over: underlay0}]"},
		"nic over":     {spec: zone + "nics: [{name: n, over: TEXT}]"},
		"nic mac":      {spec: zone + "nics: [{name: n, over: underlay0, mac: TEXT}]"},
		"nic address":  {spec: zone + "nics: [{name: n, over: underlay0, address: TEXT}]", prefix: "fe80::1%"},
		"nic gateway":  {spec: zone + `nics: [{name: n, over: underlay0, address: "fe80::2/64", gateway: TEXT}]`, prefix: "fe80::1%"},
		"data name":    {spec: zone + "data: [{name: TEXT}]"},
		"data pool":    {spec: zone + "data: [{name: d, pool: TEXT}]"},
		"dataset":      {spec: zone + "data: [{name: d, dataset: TEXT}]"},
		"data mount":   {zone + "data: [{name: d, mount: TEXT}]", "/", func(r *rig.Rig, text string) bool { return textInProperty(r, "mountpoint") == text }},
		"zfs key":      {zone + "data: [{name: d, properties: {TEXT: v}}]", "x:", func(r *rig.Rig, text string) bool { return textInProperty(r, text) == "v" }},
		"zfs value":    {zone + `data: [{name: d, properties: {"x:y": TEXT}}]`, "", func(r *rig.Rig, text string) bool { return textInProperty(r, "x:y") == text }},
		"fmri":         {spec: zone + "services: [{fmri: TEXT}]", prefix: "svc:/site/demo:"},
		"property":     {spec: zone + "services: [{fmri: site/demo, properties: {TEXT: v}}]", prefix: "config/"},
		"type":         {spec: zone + "services: [{fmri: site/demo, properties: {config/a: {value: v, type: TEXT}}}]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := r.For(t)
			r.Must(sim.ClearCommands(r.Dir))
			for _, text := range textAwkward {
				text = strings.ReplaceAll(field.prefix, "SANDBOX", r.Dir) + text
				if strings.HasPrefix(text, r.Dir) {
					r.Must(os.MkdirAll(text, 0o755))
				}
				mark := r.Mark()
				res := r.Run("launch", "-f", r.Spec(strings.NewReplacer("TEXT", textQuoted(text), "SANDBOX", r.Dir).Replace(field.spec)))
				switch {
				case res.Exit == 2 && len(r.Since(mark)) == 0 && len(r.Ledger().Records) == 0:
					continue
				case field.arrived == nil && res.Exit == 3 && len(r.Changes(mark)) == 0:
				case field.arrived == nil || res.Exit != 0 || !field.arrived(r, text):
					t.Errorf("%q neither arrived nor was refused: %s", text, res)
				}
				r.OK("rm", "--all", "--purge", "--yes")
			}
			r.Check()
		})
	}
	r.CheckEmpty()
}

// Only the host knows its privileges and its installers' arguments, so a word
// that is safe to pass gets as far as the host's own refusal.
func TestTextThatOnlyTheHostCanJudge(t *testing.T) {
	r, _ := safeSled(t)
	for _, field := range []string{"install_args: [TEXT]", "limitpriv: [default, TEXT]"} {
		for _, text := range textAwkward {
			mark := r.Mark()
			spec := r.Spec("name: z\nbrand: sparse\n" + strings.Replace(field, "TEXT", textQuoted(text), 1))
			if r.Run("launch", "-f", spec).Exits(1, 2).Exit == 2 {
				continue
			}
			passed := func(c sim.Command) bool {
				return slices.Contains(c.Args, text) || strings.Contains(c.Stdin, ","+text+`"`)
			}
			if text != "-a" && text != "é✓" || !slices.ContainsFunc(r.Since(mark), passed) {
				t.Errorf("%s: %q was not refused, and this ran: %q", field, text, r.Changes(mark))
			}
			r.OK("rm", "--purge", "--yes", "z")
		}
	}
	r.CheckEmpty()
}

// The checker compares each value with the one that the service started with.
func TestTextInServiceValues(t *testing.T) {
	texts := append([]string{"", " ", "a\r\nb\r", "a\n", `\"`, "(a b)", `</a><b c="&#10;">`, "010", "a\u0085\u2028b"}, textAwkward...)
	specOf := func(r *rig.Rig, shift int, more string) string {
		var lines, all []string
		for i := range texts {
			text := textQuoted(texts[(i+shift)%len(texts)])
			lines, all = append(lines, fmt.Sprintf("      config/p%d: %s", i, text)), append(all, text)
		}
		return r.Spec(rig.Demo("z", append(lines, "      config/all: ["+strings.Join(all, ",")+"]", more)...))
	}
	for name, tc := range map[string]struct {
		host sim.Options
		root string
	}{
		"disposable": {sim.Options{U2: 1}, ""},
		"kept":       {sim.Options{U2: 1}, "root: keep"},
		"old svccfg": {sim.Options{U2: 1, OldSvccfg: true}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, tc.host)
			mark := r.Mark()
			r.OK("launch", "-f", specOf(r, 0, tc.root))
			if changes := strings.Join(r.Changes(mark), "\n"); strings.Contains(changes, "svccfg") {
				t.Errorf("the profile did not carry every value:\n%s", changes)
			}
			r.Check()
			live := specOf(r, 1, tc.root)
			r.OK("launch", "-f", live)
			r.Unchanged(func() { r.OK("launch", "-f", live) })
			r.Check()
		})
	}
}

func TestTextInVariablesAndLiveZFSProperties(t *testing.T) {
	r, _ := safeSled(t)
	service := r.Spec(rig.Demo("z", "      config/role: ${var.v}", `data: [{name: d, properties: {"x:y": "${var.w}"}}]`))
	for _, text := range append([]string{"${name}", "$${x}", "a: [b"}, textAwkward...) {
		line := strings.NewReplacer("\n", "", "\t", "").Replace(text)
		r.OK("launch", "-f", service, "--set", "v="+text, "--set", "w="+line)
		if got := r.Started("z", rig.DemoFMRI)["config/role"]; !slices.Equal(got, []string{text}) || textInProperty(r, "x:y") != line {
			t.Errorf("%q arrived as %q and %q", text, got, textInProperty(r, "x:y"))
		}
	}
	r.Check()
}

func TestLinksInARootLeadNoWriteOutside(t *testing.T) {
	for _, link := range []string{"var/svc/profile", "var/svc/profile/site.xml", "var/svc/profile/site.xml.new", "var/svc/manifest/site/more.xml"} {
		t.Run(link, func(t *testing.T) {
			r, _ := safeSled(t)
			file := r.Write("outside/site.xml", "the host's own")
			// Planted in the root while the launch is at its last step before the profile.
			fault := r.Fault(sim.Fault{Tool: "zoneadm", Match: "install", Effect: sim.Hang, After: true})
			launch := r.With("SLEDCTL_TEMPLATES=false").Start("launch", "-f", r.Spec(rig.Demo("z")))
			r.Until("the install", func() bool { z, _ := r.View().Zone("z"); return r.Fired(fault) > 0 && z.State == sim.Installed })
			path, target := filepath.Join(r.Zone("z").Root(), link), file
			if filepath.Ext(link) == "" {
				target = filepath.Dir(file)
			}
			r.Must(os.RemoveAll(path))
			r.Must(os.MkdirAll(filepath.Dir(path), 0o755))
			r.Must(os.Symlink(target, path))
			r.ClearFaults()
			launch.Wait().Exits(0, 1)
			r.OK("rm", "z")
			entries, _ := os.ReadDir(filepath.Dir(file))
			if text, _ := os.ReadFile(file); len(entries) != 1 || string(text) != "the host's own" {
				t.Errorf("outside the root: %v, %q", entries, text)
			}
			r.CheckEmpty()
		})
	}
}

func TestLinksAndFIFOsAmongLogsAreNotRead(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("z"))
	outside := r.Write("outside.log", "the host's own\n")
	logs := filepath.Join(r.Zone("z").Root(), "var/svc/log")
	relative, err := filepath.Rel(logs, outside)
	r.Must(err)
	r.Must(os.Symlink(outside, filepath.Join(logs, "absolute.log")))
	r.Must(os.Symlink(relative, filepath.Join(logs, "relative.log")))
	r.Must(unix.Mkfifo(filepath.Join(logs, "fifo.log"), 0o600))
	live := r.OK("logs", "z")
	r.OK("rm", "z")
	for _, res := range []rig.Result{live, r.OK("logs", "z")} {
		if strings.Contains(res.Says("site-demo:default.log", "not a regular file").Output(), "the host's own") {
			t.Errorf("a file outside the root was read: %s", res)
		}
	}
	_, err = os.Stat(outside)
	r.Must(err)
	r.CheckEmpty()
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const noise = "seen\x1b]0;x\x07\x1b[2J\r\x08\x7f\u009b1m"
	r, pool := safeSled(t, rig.Demo("z", `      config/role: "a\u009b1m"`))
	r.Must(os.WriteFile(filepath.Join(r.Zone("z").Root(), "var/svc/log", noise+".log"), []byte(noise+"\x00\x9b\n"), 0o644))
	r.Plant(func() { r.Tool("zfs", "create", "-o", safeOwner+"="+noise, pool+"/sledctl/zone/theirs") })
	r.Fault(sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Fail, Stderr: noise})
	runs := []rig.Result{r.Run("launch", "-v", "-f", r.Spec(rig.Demo("bad"))).Exits(1).Says("seen"), r.OK("logs", "z").Says("seen")}
	r.ClearFaults()
	r.OK("pause", "z", "--reason", noise)
	for _, args := range [][]string{
		{"status"}, {"status", "bad", "z"}, {"history"}, {"history", "-v"}, {"logs", "z"}, {"gc"}, {"doctor"}, {"ledger", "export"},
		{"status", noise}, {"validate", "-f", r.Spec(textQuoted(noise) + ": 1")}, {"--" + noise},
	} {
		runs = append(runs, r.Run(args...), r.Run(append(args, "--json")...))
	}
	for _, res := range runs {
		if strings.ToValidUTF8(res.Output(), "") != res.Output() ||
			strings.ContainsFunc(res.Output(), func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }) {
			t.Errorf("a control character in %q", res)
		}
	}
	r.OK("rm", "--all")
	r.CheckEmpty()
}

func TestSpecsPastALimitAreRefused(t *testing.T) {
	r, _ := safeSled(t)
	aliases := "name: z\nx-0: &a0 [a, a]\n"
	for i := range 28 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	var zones strings.Builder
	for i := range 10001 {
		fmt.Fprintf(&zones, "- name: z%d\n", i)
	}
	r.Unchanged(func() {
		for name, text := range map[string]string{
			"size":      "name: z\n#" + strings.Repeat("x", 16<<20),
			"nesting":   "name: z\nlabels: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
			"aliases":   aliases + "after: *a28",
			"a cycle":   "name: z\nafter: &a [*a]",
			"zones":     zones.String(),
			"name":      rig.Demo(strings.Repeat("z", 64)),
			"SMF value": rig.Demo("z", "      config/role: "+strings.Repeat("x", 999)),
			"escaped":   rig.Demo("z", "      config/role: "+textQuoted(strings.Repeat(`"`, 500))),
			"control":   rig.Demo("z", `      config/role: "a\0b\e"`),
			"not UTF-8": rig.Demo("z", "      config/role: \xff"),
		} {
			if res := r.Run("launch", "-f", r.Spec(text)); res.Exit != 2 || len(res.Output()) > 4096 {
				t.Errorf("%s: %.500s", name, res)
			}
		}
	})
	// The longest that is allowed arrives, by the profile and live.
	for _, text := range []string{strings.Repeat("<", 998), strings.Repeat(`\`, 499), strings.Repeat("x", 998)} {
		r.OK("launch", "-f", r.Spec(rig.Demo(strings.Repeat("z", 63), "      config/role: "+textQuoted(text))))
		r.Check()
	}
}
