package e2e_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// Limits on what any number of rounds may leave.
const (
	soakLedgerBytes = 16 << 20
	soakSavedLogs   = 2000
	// soakFull is a round by which the history and the saved logs have long reached their limits.
	soakFull = 2500
)

type soakSize struct{ files, bytes int64 }

func soakMeasure(r *rig.Rig, top string) (size soakSize) {
	r.T.Helper()
	r.Must(filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size.files, size.bytes = size.files+1, size.bytes+info.Size()
		}
		return err
	}))
	return size
}

// TestSoak is the loop of examples/loop.sh, measured by tenths. Times are reported and not judged.
func TestSoak(t *testing.T) {
	t.Parallel()
	rounds := tortureNumber(t, "SLEDCTL_SOAK", 20)
	r := rig.NewFarm(t).New(t, sim.Options{U2: 2, NoCommandLog: true})
	tortureNeighbours(r)
	spec := r.Spec(rig.Demo("${var.name}", "      config/listen_addr: ${var.address}"))
	file := r.LedgerFiles()[0]

	t.Log("   rounds  ms a round  ledger bytes  saved logs  their bytes  run_dir files  their bytes")
	var firstRun, fullLedger soakSize
	for tenth, done := 1, 0; tenth <= 10; tenth++ {
		from, began := done, time.Now()
		for ; done < rounds*tenth/10; done++ {
			name := fmt.Sprintf("loop-%d", done)
			r.OK("launch", "-f", spec, "--set", "name="+name, "--set", fmt.Sprintf("address=fd00::%x:%x", done>>16, done&0xffff))
			r.OK("stop", name)
			r.OK("rm", name)
		}
		if done == from {
			continue
		}
		each := time.Since(began).Seconds() * 1000 / float64(done-from)
		r.Check()
		folder := filepath.Join(filepath.Dir(file), "logs")
		saved, err := filepath.Glob(filepath.Join(folder, "*"))
		r.Must(err)
		ledger, logs, run := soakMeasure(r, file), soakMeasure(r, filepath.Dir(file)), soakMeasure(r, sim.RunDir(r.Dir))
		t.Logf("%9d %11.1f %13d %11d %12d %14d %12d", done, each, ledger.bytes, len(saved), logs.bytes-ledger.bytes, run.files, run.bytes)

		if from == 0 {
			firstRun = run
		}
		if done >= soakFull && fullLedger.bytes == 0 {
			fullLedger = ledger
		}
		// A pool adds its lock when it is first used, and bbolt grows its file by doubling it.
		if run.files > firstRun.files+2 || run.bytes > firstRun.bytes+4096 {
			t.Errorf("run_dir grew from %+v to %+v", firstRun, run)
		}
		if ledger.bytes > soakLedgerBytes || done >= soakFull && ledger.bytes > 2*fullLedger.bytes {
			t.Errorf("the ledger has grown to %d bytes", ledger.bytes)
		}
		if len(saved) > soakSavedLogs {
			t.Errorf("%d saved logs are kept", len(saved))
		}
	}
	r.CheckEmpty()
}
