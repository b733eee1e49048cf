package rig_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestFingerprintIgnoresOnlyChanceAndTime(t *testing.T) {
	t.Parallel()
	r := rig.NewFarm(t).New(t, sim.Options{U2: 1})
	spec := r.Spec(rig.Demo("db", "data: [{name: a}, {name: b}]"))
	launch := func() {
		r.OK("launch", "-f", spec)
		// Whether a digest is remembered depends on the file's age.
		r.Must(os.RemoveAll(filepath.Join(sim.RunDir(r.Dir), "digests")))
	}
	prints, rewind := r.Fingerprinter(launch), r.Save()
	launch()
	want, id := prints.Of(r), r.Record("db").ID
	r.Must(rewind())
	if launch(); prints.Of(r) != want || r.Record("db").ID == id {
		t.Fatal("a second launch should have other ids, and the same fingerprint")
	}

	db, restore := r.Record("db"), r.Save()
	file := filepath.Join(r.Zone("db").Root(), "etc/release")
	for name, change := range map[string]func(r *rig.Rig){
		"a tag": func(r *rig.Rig) { r.Tool("zfs", "set", "sledctl:ready=no", db.Root) },
		"an id in a tag": func(r *rig.Rig) {
			r.Tool("zfs", "set", "sledctl:owner="+string(r.Ledger().ID)+":"+string(ledger.NewID())+":"+db.Root, db.Root)
		},
		"a snapshot":     func(r *rig.Rig) { r.Tool("zfs", "snapshot", db.Root+"@now") },
		"a file":         func(r *rig.Rig) { r.Must(os.WriteFile(file, nil, 0o644)) },
		"a file's mode":  func(r *rig.Rig) { r.Must(os.Chmod(file, 0o400)) },
		"a missing file": func(r *rig.Rig) { r.Must(os.Remove(file)) },
		"a note":         func(r *rig.Rig) { r.Write("var/run/sledctl/verified/db", "{}") },
		"a missing copy": func(r *rig.Rig) { r.Must(os.Remove(r.LedgerFiles()[0])) },
		"an intent":      func(r *rig.Rig) { r.Rewrite("db", func(record *ledger.Record) { record.Want = ledger.Stopped }) },
		"a failure": func(r *rig.Rig) {
			r.Rewrite("db", func(record *ledger.Record) { record.Failure = &ledger.Failure{Reason: "why"} })
		},
		"a zone's state": func(r *rig.Rig) { r.Tool("zoneadm", "-z", "db", "halt") },
		"a link":         func(r *rig.Rig) { r.Tool("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "stray0") },
		"a service":      func(r *rig.Rig) { r.Tool("svcadm", "-z", "db", "disable", "-t", rig.DemoFMRI) },
		"a protection":   func(r *rig.Rig) { r.Release("rpool") },
	} {
		changed := r.For(t)
		if change(changed); prints.Of(changed) == want {
			t.Errorf("%s does not change the fingerprint", name)
		}
		if r.Must(restore()); prints.Of(r) != want {
			t.Fatalf("%s outlasts the restore", name)
		}
	}
}
