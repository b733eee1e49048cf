package smf

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	app          = "svc:/site/app:default"
	appManifest  = "var/svc/manifest/site/app/manifest.xml"
	afterImports = `<dependency name='up' grouping='require_all' restart_on='none' type='service'>
		<service_fmri value='svc:/milestone/multi-user:default'/></dependency>`
)

// fixture is a host with the gimlet timetable and, at first, the one zone z.
type fixture struct {
	testing.TB
	dir   string
	facts tool.Host
	names []string
	boots int
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{TB: tb, dir: tb.TempDir(), facts: tool.Host{Gimlet: true}, names: []string{"z"}}
	f.must(Boot(f.zone(GlobalZone), f.facts, 0))
	f.write(appManifest, manifest("app", afterImports, "/opt/app"))
	return f
}

// scenario runs a test on a fake clock, so that races come out the same every time.
func scenario(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

func (f *fixture) zone(name string) Zone {
	return Zone{name, filepath.Join(f.dir, name, "root"), filepath.Join(f.dir, name, "state")}
}

func (f *fixture) Zone(name string) (Zone, bool, error) { return f.zone(name), name != "nowhere", nil }

func (f *fixture) ActiveZones() (zones []Zone, _ error) {
	for _, name := range f.names {
		zones = append(zones, f.zone(name))
	}
	return zones, nil
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(file, content string) string {
	path := filepath.Join(f.zone("z").Root, file)
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(content), 0o644))
	f.must(os.Chtimes(path, time.Now(), time.Now()))
	return path
}

func (f *fixture) importLog() string {
	f.must(CatchUp(f.zone("z")))
	data, err := readInRoot(f.zone("z").Root, logPath(manifestImport))
	f.must(err)
	return string(data)
}

func (f *fixture) boot() {
	f.boots++
	f.must(Halt(f.zone("z")))
	f.must(Boot(f.zone("z"), f.facts, f.boots))
}

func settle() { time.Sleep(2 * time.Second) }

func (f *fixture) bootAndSettle() {
	f.boot()
	settle()
}

type result struct {
	Code           int
	Stdout, Stderr string
}

func prints(stdout string) result { return result{Stdout: stdout} }

func fails(code int, stderr string) result { return result{Code: code, Stderr: stderr + "\n"} }

func (f *fixture) call(zone, line, stdin string) result {
	var stdout, stderr bytes.Buffer
	words := strings.Fields(line)
	call := &tool.Call{Dir: f.dir, Name: words[0], Args: words[1:], Zone: zone, Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr}
	code := Run(call, f, f.facts)
	return result{code, stdout.String(), stderr.String()}
}

// run runs a command line inside z.
func (f *fixture) run(line string) result { return f.call("z", line, "") }

func (f *fixture) batch(script string) result { return f.call("", "svccfg -z z -f -", script+"\n") }

func equal[T any](f testing.TB, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("(-want +got)\n%s", diff)
	}
}

func (f *fixture) expect(line string, want result) {
	f.Helper()
	equal(f, f.run(line), want)
}

func (f *fixture) expectState(fmri, want string) {
	f.Helper()
	f.expect("svcs -H -o state "+fmri, prints(want+"\n"))
}

// addresses returns config/address at each start of fmri.
func (f *fixture) addresses(fmri string) (values []string) {
	f.must(CatchUp(f.zone("z")))
	starts, err := Starts(f.zone("z").Root)
	f.must(err)
	for _, start := range starts {
		if start.FMRI == fmri {
			values = append(values, start.Values["config/address"].Values...)
		}
	}
	return values
}

func bundle(kind, services string) string {
	return fmt.Sprintf(`<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type='%s' name='test'>%s</service_bundle>`, kind, services)
}

func manifest(service, dependencies, exec string) string {
	return bundle("manifest", fmt.Sprintf(`<service name='site/%s' type='service' version='1'>
	<create_default_instance enabled='true'/>%s
	<exec_method type='method' name='start' exec='%s' timeout_seconds='0'/>
	<property_group name='config' type='application'>
		<propval name='address' type='astring' value='unknown'/><propval name='port' type='count' value='1'/>
	</property_group></service>`, service, dependencies, exec))
}

func profile(instance, address string) string {
	return bundle("profile", fmt.Sprintf(`<service name='site/app' type='service' version='1'>
	<instance name='%s' enabled='true'><property_group name='config' type='application'>
		<propval name='address' type='astring' value='%s'/>
	</property_group></instance></service>`, instance, address))
}
