// Package rig runs the real sledctl on a simulated host, and checks the host against the ledger. It knows the product
// only by its command line, its ledger and its tags, so it may not import ops. Only tests may import it.
//
//	r := rig.New(t, sim.Options{U2: 2})
//	r.OK("launch", "-f", r.Spec(rig.Demo("db", "data: [{name: tables, mount: /data}]")))
//	r.Protect(r.Record("db").Volumes[0].Dataset)
//	r.Reboot(sim.RebootOptions{})
//	r.OK("replay")
//	r.Check()
package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// Patience bounds every wait. It is far above what any of them takes.
const Patience = 3 * time.Minute

// DemoFMRI is the service in the sandbox's demo.tar.gz.
const DemoFMRI = "svc:/site/demo:default"

// Rig is one sandbox and the sledctl that runs on it. Every method fails the test if it cannot do its job.
type Rig struct {
	T testing.TB
	// Dir is the sandbox, for the functions of package sim.
	Dir string
	// Binary is the sledctl to run.
	Binary string
	// Env is added to sledctl's environment, which holds nothing of the test's own.
	Env []string

	stdin string
	known *known
}

// New makes a sandbox and runs `sledctl init` on it.
func New(t testing.TB, options sim.Options) *Rig {
	t.Helper()
	r := Bare(t, options)
	r.OK("init")
	return r
}

// Bare makes a sandbox that has no ledger yet.
func Bare(t testing.TB, options sim.Options) *Rig {
	t.Helper()
	return At(t, testhost.Sandbox(t, options))
}

// At wraps a sandbox that the caller made and will destroy. All that it holds now counts as foreign.
func At(t testing.TB, dir string) *Rig {
	t.Helper()
	r := &Rig{T: t, Binary: testhost.Binary(t, "sledctl"), known: newKnown()}
	var err error
	r.Dir, err = filepath.EvalSymlinks(dir)
	r.Must(err)
	r.known.foreign = fingerprints(r.View())
	return r
}

// For returns a rig on the same sandbox that reports to t. What it protects, plants or releases does not affect r.
func (r *Rig) For(t testing.TB) *Rig {
	other := *r
	other.T, other.known = t, r.known.clone()
	return &other
}

// With returns the rig with more environment, such as "SLEDCTL_TEMPLATES=false".
func (r *Rig) With(env ...string) *Rig {
	other := *r
	other.Env = slices.Concat(r.Env, env)
	return &other
}

// Stdin returns the rig with text on sledctl's standard input.
func (r *Rig) Stdin(text string) *Rig {
	other := *r
	other.stdin = text
	return &other
}

// Must ends the test on an error: r.Must(sim.Pull(r.Dir, pool)).
func (r *Rig) Must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// Until waits for a condition.
func (r *Rig) Until(what string, holds func() bool) {
	r.T.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("waited %s for %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Path is a path in the sandbox, such as "demo.yaml".
func (r *Rig) Path(elem ...string) string { return filepath.Join(r.Dir, filepath.Join(elem...)) }

// Write puts a file in the sandbox and returns its path.
func (r *Rig) Write(name, text string) string {
	r.T.Helper()
	path := r.Path(name)
	r.Must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.Must(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Spec writes documents to a new file beside demo.tar.gz and returns its path.
func (r *Rig) Spec(documents ...string) string {
	r.T.Helper()
	return r.Write(fmt.Sprintf("spec-%.12s.yaml", ledger.NewID()), strings.Join(documents, "\n---\n"))
}

// Image builds an image beside the specs, which may then name it as name, and returns its path.
func (r *Rig) Image(name string, image sim.Image) string {
	r.T.Helper()
	r.Must(sim.WriteImage(r.Path(name), image))
	return r.Path(name)
}

// Demo is the spec of an omicron1 zone with one NIC and the demo service, on port 80, followed by more lines. A line
// indented by six spaces adds a property to the service, if no other line comes before it.
func Demo(name string, more ...string) string {
	return fmt.Sprintf(`name: %s
images: [demo.tar.gz]
nics: [{name: net, over: underlay0}]
services:
  - fmri: %s
    properties:
      config/datalink: ${nic.net}
      config/port: 80
%s
`, name, DemoFMRI, strings.Join(more, "\n"))
}

// View is what the sandbox holds now.
func (r *Rig) View() sim.View {
	r.T.Helper()
	view, err := sim.Inspect(r.Dir)
	r.Must(err)
	return view
}

// Zone is a zone that must exist.
func (r *Rig) Zone(name string) sim.Zone {
	r.T.Helper()
	zone, ok := r.View().Zone(name)
	if !ok {
		r.T.Fatalf("the host has no zone %s", name)
	}
	return zone
}

// U2 names the U.2 that was made i-th, from 0.
func (r *Rig) U2(i int) string { return r.View().U2s()[i].Name }

// Fault arms a fault.
func (r *Rig) Fault(fault sim.Fault) sim.FaultID {
	r.T.Helper()
	id, err := sim.AddFault(r.Dir, fault)
	r.Must(err)
	return id
}

// Fired says how often a fault has fired.
func (r *Rig) Fired(id sim.FaultID) int {
	r.T.Helper()
	fired, err := sim.Fired(r.Dir, id)
	r.Must(err)
	return fired
}

// ClearFaults removes the given faults, or all.
func (r *Rig) ClearFaults(only ...sim.FaultID) {
	r.T.Helper()
	r.Must(sim.ClearFaults(r.Dir, only...))
}

// Mark is a place in the command log.
type Mark int

// Mark is the log's present end.
func (r *Rig) Mark() Mark { return Mark(len(r.Since(0))) }

// Since lists the commands that began after the mark, those of Tool included.
func (r *Rig) Since(mark Mark) []sim.Command {
	r.T.Helper()
	commands, err := sim.Commands(r.Dir)
	r.Must(err)
	return commands[mark:]
}

// Changes lists the command lines after the mark that may have changed something.
func (r *Rig) Changes(mark Mark) (lines []string) {
	r.T.Helper()
	for _, command := range r.Since(mark) {
		if command.Changing {
			lines = append(lines, command.String())
		}
	}
	return lines
}

// Unchanged fails the test if do runs a changing command or writes to the ledger.
func (r *Rig) Unchanged(do func()) {
	r.T.Helper()
	mark, before := r.Mark(), r.LedgerBytes()
	do()
	if changes := r.Changes(mark); len(changes) > 0 {
		r.T.Errorf("there was nothing to do, but these ran:\n%s", strings.Join(changes, "\n"))
	}
	if !slices.Equal(before, r.LedgerBytes()) {
		r.T.Errorf("there was nothing to do, but the ledger was written")
	}
}

func (r *Rig) ledgerFolders() []string {
	return []string{r.Path("pool/int/*/config/sledctl"), r.Path("var/lib/sledctl")}
}

// LedgerFiles lists the copies that are there now, sorted.
func (r *Rig) LedgerFiles() (files []string) {
	r.T.Helper()
	for _, folder := range r.ledgerFolders() {
		matches, err := filepath.Glob(filepath.Join(folder, ledger.FileName))
		r.Must(err)
		files = append(files, matches...)
	}
	return files
}

// LedgerBytes gives the content of each of LedgerFiles.
func (r *Rig) LedgerBytes() (contents []string) {
	r.T.Helper()
	for _, file := range r.LedgerFiles() {
		content, err := os.ReadFile(file)
		r.Must(err)
		contents = append(contents, string(content))
	}
	return contents
}

// Ledger reads the ledger, without writing to it.
func (r *Rig) Ledger() *ledger.State {
	r.T.Helper()
	state, err := r.readLedger()
	r.Must(err)
	return state
}

func (r *Rig) readLedger() (*ledger.State, error) {
	lock := filepath.Join(sim.RunDir(r.Dir), "ledger.lock")
	if _, err := os.Stat(lock); err != nil {
		lock = r.Path("rig.lock") // no sledctl has run since the boot
	}
	var folders []string
	for _, file := range r.LedgerFiles() {
		folders = append(folders, filepath.Dir(file))
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return ledger.New(ledger.Options{Paths: folders, LockFile: lock}).Read(ctx)
}

// Record is a record that must exist.
func (r *Rig) Record(name string) *ledger.Record {
	r.T.Helper()
	record := r.Ledger().Records[name]
	if record == nil {
		r.T.Fatalf("the ledger has no record of %s", name)
	}
	return record
}

// Started gives the values with which a service last started, by "group/property". It is nil if it never did.
func (r *Rig) Started(zone, fmri string) map[string][]string {
	r.T.Helper()
	starts, err := sim.Starts(r.Dir, zone)
	r.Must(err)
	return lastValues(starts, fmri)
}

func lastValues(starts []sim.Start, fmri string) map[string][]string {
	for _, start := range slices.Backward(starts) {
		if start.FMRI == fmri {
			values := map[string][]string{}
			for name, value := range start.Values {
				values[name] = value.Values
			}
			return values
		}
	}
	return nil
}

// LowerLink is the link that can carry a VNIC beside the underlay: on a sled, that is a VNIC itself.
func (r *Rig) LowerLink() string {
	if _, ok := r.View().Link(sim.UnderlayStub); ok {
		return sim.UnderlayStub
	}
	return sim.Underlay
}

// Rewrite changes a record behind sledctl's back.
func (r *Rig) Rewrite(name string, change func(*ledger.Record)) {
	r.T.Helper()
	var folders []string
	for _, file := range r.LedgerFiles() {
		folders = append(folders, filepath.Dir(file))
	}
	_, err := ledger.New(ledger.Options{Paths: folders, LockFile: r.Path("rig.lock")}).Update(context.Background(), func(tx *ledger.Tx) error {
		record, _ := tx.Get(name)
		change(&record)
		tx.PutIntent(record.Intent)
		tx.PutProgress(name, record.Progress)
		return nil
	})
	r.Must(err)
}
