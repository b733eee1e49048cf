package e2e_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// m2 is one M.2 and its copy of the ledger.
type m2 struct {
	r          *rig.Rig
	pool, file string
}

func m2sOf(r *rig.Rig) (both []m2) {
	for _, pool := range r.View().M2s() {
		both = append(both, m2{r, pool.Name, filepath.Join(pool.Mountpoint, "config/sledctl", ledger.FileName)})
	}
	slices.SortFunc(both, func(a, b m2) int { return strings.Compare(a.file, b.file) })
	return both
}

// eitherM2 runs a test once for each M.2, on a sled where db runs.
func eitherM2(t *testing.T, test func(r *rig.Rig, one, other m2)) {
	t.Parallel()
	for i := range 2 {
		t.Run(fmt.Sprint(i), func(t *testing.T) { onM2(t, i, test) })
	}
}

// onM2 runs it for the copy whose path sorts i-th.
func onM2(t *testing.T, i int, test func(r *rig.Rig, one, other m2)) {
	r, _ := safeSled(t, rig.Demo("db", safeData))
	r.ProtectZone("db")
	both := m2sOf(r)
	test(r, both[i], both[1-i])
}

func (m m2) pull()   { m.r.Must(sim.Pull(m.r.Dir, m.pool)) }
func (m m2) insert() { m.r.Must(sim.Insert(m.r.Dir, m.pool, sim.Insertion{})) }

func (m m2) without(do func()) { m.pull(); do(); m.insert() }

func (m m2) read() []byte {
	content, err := os.ReadFile(m.file)
	m.r.Must(err)
	return content
}

func (m m2) write(content []byte) { m.r.Must(os.WriteFile(m.file, content, 0o600)) }

func (m m2) wantHealth(want ledger.Health) {
	m.r.T.Helper()
	res := m.r.Run("ledger", "status", "--json")
	copies := rig.Decode[struct{ Copies []ledger.Copy }](res).Copies
	if !slices.ContainsFunc(copies, func(c ledger.Copy) bool { return c.Path == m.file && c.Health == want }) {
		m.r.T.Fatalf("want %s to be %s in %s", m.file, want, res)
	}
}

func (m m2) wantAside(kind string) {
	m.r.T.Helper()
	if files, _ := filepath.Glob(m.file + "." + kind + "-*"); len(files) != 1 {
		m.r.T.Errorf("kept aside as %s: %v", kind, files)
	}
}

// m2Alone boots with only this copy, which must know that exactly these zones run.
func m2Alone(r *rig.Rig, other m2, want ...string) {
	r.T.Helper()
	other.without(func() {
		r.Reboot(sim.RebootOptions{})
		r.OK("replay")
		m2WantRunning(r, want...)
		r.Check()
	})
}

func m2WantRunning(r *rig.Rig, want ...string) {
	r.T.Helper()
	var running []string
	for _, zone := range r.View().Zones {
		if zone.State == sim.Running {
			running = append(running, zone.Name)
		}
	}
	if slices.Sort(running); !slices.Equal(running, want) {
		r.T.Fatalf("%v run, want %v", running, want)
	}
}

// m2WantUnusable wants every command to exit 5 and change nothing.
func m2WantUnusable(r *rig.Rig, says string) {
	r.T.Helper()
	spec := r.Spec(rig.Demo("web"))
	r.Unchanged(func() {
		for _, line := range []string{
			"status", "launch -f " + spec, "adopt -f " + spec, "stop --all", "rm --all --purge --yes", "pause db", "replay --wait 0s", "gc",
			"gc --unowned */sledctl/zone/* --min-age 0s --yes", "history", "logs db", "ledger status", "ledger export", "ledger repair",
		} {
			r.Run(strings.Fields(line)...).Exits(5).Says(says)
		}
	})
}

var m2Damage = map[string]func([]byte) []byte{
	"emptied":   func([]byte) []byte { return nil },
	"truncated": func(b []byte) []byte { return b[:2*4096+100] },
	"zeroed":    func(b []byte) []byte { return make([]byte, len(b)) },
	"flipped":   func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(`"running"`), []byte(`"runnhng"`)) },
}

func TestLedgerWithOneM2Absent(t *testing.T) {
	eitherM2(t, func(r *rig.Rig, one, other m2) {
		one.without(func() {
			r.OK("launch", "-f", r.Spec(rig.Demo("web"))).Says("warning", one.file)
			r.OK("stop", "db")
			r.OK("ledger", "repair")
			one.wantHealth(ledger.Away)
			if _, err := os.Stat(filepath.Dir(one.file)); err == nil {
				r.T.Errorf("a folder was made where the M.2 mounts")
			}
		})
		r.Unchanged(func() { one.wantHealth(ledger.Stale); r.OK("status") })
		r.OK("replay")
		one.wantHealth(ledger.Good)
		m2Alone(r, other, "web")
	})
}

func TestLedgerWithOneCopyDamaged(t *testing.T) {
	eitherM2(t, func(r *rig.Rig, one, other m2) {
		for _, damage := range m2Damage {
			one.write(damage(one.read()))
			r.Unchanged(func() { one.wantHealth(ledger.Damaged); r.OK("status").Says("db", "damaged") })
			r.OK("replay")
			one.wantHealth(ledger.Good)
			one.wantAside("damaged")
			aside, _ := filepath.Glob(one.file + ".damaged-*")
			r.Must(os.Remove(aside[0]))
		}
		m2Alone(r, other, "db")
	})
}

func TestLedgerMissingCopyWaitsForRepair(t *testing.T) {
	onM2(t, 0, func(r *rig.Rig, one, other m2) {
		r.Must(os.RemoveAll(filepath.Dir(one.file)))
		r.OK("launch", "-f", r.Spec(rig.Demo("web"))).Says("missing")
		r.OK("gc")
		r.Unchanged(func() { r.OK("init"); r.OK("ledger", "repair", "--dry-run") })
		one.wantHealth(ledger.Missing)
		r.OK("ledger", "repair").Says("repaired")
		r.Unchanged(func() { r.OK("ledger", "repair").Says("nothing to do") })
		if info, err := os.Stat(one.file); err != nil || info.Mode().Perm() != 0o600 {
			r.T.Errorf("the new copy: %v, %v", info, err)
		}
		m2Alone(r, other, "db", "web")
	})
}

func TestLedgerBootsOnEachM2InTurnMakeNoFork(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("db", safeData), rig.Demo("web"), `{name: "m${index}", each_pool: "oxp_*", images: [demo.tar.gz]}`)
	both := m2sOf(r)
	generation := r.Ledger().Generation
	// A new build makes each boot record a template of its own.
	for i, absent := range slices.Concat(both, both[:1]) {
		r.Must(sim.SetBuild(r.Dir, fmt.Sprint("build-", i)))
		absent.without(func() {
			r.Reboot(sim.RebootOptions{})
			r.OK("replay")
		})
		r.Check()
	}
	r.OK("gc")
	if state := r.Ledger(); state.Forked || state.Generation != generation {
		t.Errorf("forked: %v; generation %d, was %d", state.Forked, state.Generation, generation)
	}
	r.OK("rm", "--all", "--purge", "--yes")
	r.CheckEmpty()
}

func TestLedgerBootFromTheStaleM2DestroysNothing(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db"))
	both := m2sOf(r)
	both[0].without(func() { r.OK("launch", "-f", r.Spec(rig.Demo("new", safeData))) })
	r.ProtectZone("new")
	both[1].without(func() {
		r.Reboot(sim.RebootOptions{})
		r.OK("replay")
		r.OK("gc").Says(pool + "/data/new/d")
		r.OK("gc", "--unowned", "*/sledctl/zone/*", "--min-age", "0s", "--yes")
		safeDataset(r, pool+"/sledctl/zone/new")
	})
	r.OK("replay")
	r.Check()
}

func TestLedgerFork(t *testing.T) {
	eitherM2(t, func(r *rig.Rig, winner, loser m2) {
		r.OK("launch", "-f", r.Spec(rig.Demo("a"), rig.Demo("b")))
		loser.without(func() { r.OK("stop", "a") })
		winner.without(func() { r.OK("stop", "b") })
		r.Reboot(sim.RebootOptions{})
		r.Unchanged(func() {
			r.Run("ledger", "status").Exits(5).Says("disagree about: a b", "repair --from")
			for _, line := range []string{"status", "stop db", "launch a", "rm --purge --yes db", "pause db", "ledger repair"} {
				r.Run(strings.Fields(line)...).Exits(5)
			}
			r.With("SLEDCTL_LEDGER_PATHS="+winner.file).OK("ledger", "export").Says("name: db")
			r.Run("ledger", "repair", "--from", r.Path("demo.yaml")).Exits(1, 2, 5)
		})
		r.Run("replay", "--wait", "0s").Exits(5)
		r.Run("gc").Exits(5)
		m2WantRunning(r, "db")
		r.Unchanged(func() { r.OK("ledger", "repair", "--dry-run", "--from", winner.file) })
		r.OK("ledger", "repair", "--from", winner.file)
		loser.wantAside("forked")
		m2Alone(r, winner, "b", "db")
	})
}

func TestLedgerWithNoGoodCopy(t *testing.T) {
	for says, lose := range map[string]func(m2){
		"ledger":   func(m m2) { m.r.Must(os.Remove(m.file)) },
		"checksum": func(m m2) { m.write(m2Damage["flipped"](m.read())) },
	} {
		t.Run(says, func(t *testing.T) {
			r, _ := safeSled(t, rig.Demo("db", safeData))
			r.ProtectZone("db")
			both := m2sOf(r)
			backup := r.Write("backup.db", string(both[0].read()))
			lose(both[0])
			lose(both[1])
			m2WantUnusable(r, says)
			if says == "checksum" {
				r.Unchanged(func() { r.Run("init").Exits(5) })
			}
			r.OK("ledger", "repair", "--from", backup)
			r.Check()
			m2Alone(r, both[0], "db")
		})
	}
}

func TestLedgerWithBothM2sAbsent(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("db"))
	r.Reboot(sim.RebootOptions{})
	both := m2sOf(r)
	both[0].pull()
	both[1].pull()
	m2WantUnusable(r, "ledger")
	r.Run("init").Exits(4)
	replay := r.Start("replay")
	replay.Await("ledger")
	both[1].insert()
	replay.Wait().Exits(0)
	r.Check()
}

func TestLedgerOfANewerFormatIsRefusedWhole(t *testing.T) {
	onM2(t, 1, func(r *rig.Rig, one, _ m2) {
		before := one.read()
		db, err := bbolt.Open(one.file, 0o600, nil)
		r.Must(err)
		r.Must(db.Update(func(tx *bbolt.Tx) error {
			sealed := binary.BigEndian.AppendUint64(nil, ledger.Format+1)
			sum := xxhash.Sum64String("headvalue" + string(sealed))
			return tx.Bucket([]byte("head")).Put([]byte("value"), append(binary.BigEndian.AppendUint64(nil, sum), sealed...))
		}))
		r.Must(db.Close())
		m2WantUnusable(r, "newer")
		r.Unchanged(func() { r.Run("init").Exits(5) })
		one.write(before)
		r.Check()
	})
}

func TestLedgerOfAnotherHostIsNeverMerged(t *testing.T) {
	onM2(t, 0, func(r *rig.Rig, one, ours m2) {
		elsewhere := rig.New(r.T, sim.Options{U2: 1})
		elsewhere.OK("launch", "-f", elsewhere.Spec(rig.Demo("theirs")))
		theirs := m2sOf(elsewhere)[0].read()
		one.write(theirs)
		one.wantHealth(ledger.Foreign)
		r.Reboot(sim.RebootOptions{})
		r.OK("replay").Says("foreign")
		r.OK("launch", "-f", r.Spec(rig.Demo("web")))
		r.Run("ledger", "repair")
		if !bytes.Equal(one.read(), theirs) {
			r.T.Error("the other host's copy was written")
		}
		r.OK("ledger", "repair", "--from", ours.file)
		one.wantAside("foreign")
		m2Alone(r, ours, "db", "web")
	})
}

func TestInitRefusesAPlaceThatWouldNotLast(t *testing.T) {
	t.Parallel()
	r := rig.Bare(t, sim.Options{U2: 1})
	m2WantUnusable(r, "init")
	for _, place := range []string{"rpool/ledger", "var/ledger", "pool/int/none/config/sledctl"} {
		r.With("SLEDCTL_LEDGER_PATHS=" + r.Path(place)).Run("init").Exits(4).Says(place)
		if _, err := os.Stat(r.Path(place)); err == nil {
			t.Errorf("%s was made", place)
		}
	}
	one := m2sOf(r)[0]
	r.Tool("zfs", "unmount", one.pool+"/config")
	r.Must(os.MkdirAll(filepath.Dir(filepath.Dir(one.file)), 0o755))
	r.Unchanged(func() { r.Run("init").Exits(4).Says("not mounted") })
	r.Tool("zfs", "mount", one.pool+"/config")
	r.Unchanged(func() { r.OK("init", "--dry-run") })
	one.without(func() { r.OK("init").Says("one copy") })
	r.OK("ledger", "repair")
	one.wantHealth(ledger.Good)
	r.Unchanged(func() { r.OK("init").Says("nothing to do") })
	r.CheckEmpty()
}

func TestLedgerExportLoadsBack(t *testing.T) {
	r, _ := safeSled(t,
		rig.Demo("db", `      config/text: ["a\"b'c;\n$${x} <&>\\ é\u0085\u2028", "010", "no", "", "-", "~"]`, "      config/token: {value: hunter2, secret: true}",
			safeData, "labels: {a: '1.10'}", "caps: {cpus: 0.5, memory: 1G}"),
		rig.Demo(`"m${index}"`, `each_pool: "oxp_*"`, "after: [db]"))
	r.ProtectZone("db")
	want := r.Record("db").Spec
	for file, flags := range map[string][]string{"all.yaml": {"--secrets"}, "all.json": {"--secrets", "--json"}} {
		export := r.Write(file, r.OK(append([]string{"ledger", "export"}, flags...)...).Stdout)
		r.Unchanged(func() { r.OK("launch", "-f", export) })
	}
	r.Run("launch", "-f", r.Write("masked.yaml", r.OK("ledger", "export").Stdout)).Exits(2).Says("--set")

	// The export is the way back when both M.2s are lost.
	zone := r.Zone("db").ID
	for _, file := range r.LedgerFiles() {
		r.Must(os.Remove(file))
	}
	r.Protect(r.U2(0)+"/template", r.U2(0)+"/sledctl/zone")
	r.OK("init")
	r.OK("adopt", "-f", "all.yaml")
	if got := r.Record("db").Spec; !reflect.DeepEqual(got, want) || r.Zone("db").ID != zone {
		t.Errorf("restarted, or adopted as %+v\nwant %+v", got, want)
	}
	r.Check()
}
