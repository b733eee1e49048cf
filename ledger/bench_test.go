package ledger

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

const benchZones = 1000

// Each benchmark has 1,000 records and a full history on two copies.
func BenchmarkLedger(b *testing.B) {
	for _, revisions := range []int{0, 10} {
		b.Run(fmt.Sprint(revisions, "Revisions"), func(b *testing.B) { benchmarkLedger(b, revisions) })
	}
}

func benchmarkLedger(b *testing.B, revisions int) {
	s, ctx := newSled(b), b.Context()
	s.update(populate(0, DefaultHistoryLimit), func(tx *Tx) {
		for i := range benchZones {
			tx.PutIntent(revised(fmt.Sprint("z", i), revisions))
		}
	})
	b.Logf("a copy takes %d KiB", len(s.bytes("a"))>>10)
	l, twin := s.open(), s.open()
	var round uint64
	step := func(l *Ledger, zone int) error {
		_, err := l.Update(ctx, all(progress(fmt.Sprint("z", zone), Progress{Freed: round}), log("step")))
		return err
	}
	run := func(name string, do func(b *testing.B) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				round++
				if err := do(b); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	read := func(l *Ledger) error { _, err := l.Read(ctx); return err }
	run("FirstRead", func(*testing.B) error { return read(s.open()) })
	run("Names", func(*testing.B) error { _, err := s.open().Names(ctx); return err })
	s.must(read(l))
	run("IdleRead", func(*testing.B) error { return read(l) })
	run("ReadAfterAnothersChange", func(b *testing.B) error {
		b.StopTimer()
		s.must(step(twin, 0))
		b.StartTimer()
		return read(l)
	})
	run("Update", func(*testing.B) error { return step(l, 0) })
	run("EveryZoneReadsAndUpdates", func(*testing.B) error {
		var zones errgroup.Group
		zones.SetLimit(16)
		for zone := range benchZones {
			zones.Go(func() error {
				if err := read(l); err != nil {
					return err
				}
				return step(l, zone)
			})
		}
		return zones.Wait()
	})
}
