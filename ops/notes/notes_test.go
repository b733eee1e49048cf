package notes

import (
	"os"
	"testing"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

func TestANoteHoldsForOneEpochAndADamagedOneIsAnError(t *testing.T) {
	dir, err := host.OpenRunDir(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	notes := In(dir)
	f := facts.New(facts.World{}, &ledger.Record{Intent: ledger.Intent{Name: "db", ID: "R", Epoch: 1}}, facts.Mode{})
	if err := notes.Life.Put("db", facts.Life{Of: f.Epoch(), Booted: true}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		if got, err := notes.Of(f); got.Life.Booted != want || err != nil {
			t.Errorf("epoch %d: %+v, %v", f.Record.Epoch, got, err)
		}
		f.Record.Epoch++
	}
	if err := os.WriteFile(dir.Path("life", "db"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := notes.Of(f); err == nil {
		t.Error("a damaged note passes for none")
	}
	notes.Clear("db")
	if _, err := notes.Of(f); err != nil {
		t.Errorf("after clearing: %v", err)
	}
}
