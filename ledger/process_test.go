package ledger

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// childRoot holds the sled's folder in a process that a test has started.
const childRoot = "LEDGER_TEST_CHILD_ROOT"

// child returns a command that runs the current test again, on the same sled.
func (s *sled) child() *exec.Cmd {
	command := exec.CommandContext(s.Context(), os.Args[0], "-test.run=^"+s.Name()+"$")
	command.Env = append(os.Environ(), childRoot+"="+s.root)
	return command
}

func TestKilledWriterLosesNoAcknowledgedChange(t *testing.T) {
	if root := os.Getenv(childRoot); root != "" {
		s := &sled{TB: t, root: root}
		for {
			fmt.Println(s.update(log(string(NewID())), func(tx *Tx) { put(fmt.Sprint("z", len(tx.State().Records)), Running)(tx) }).Generation)
		}
	}
	s := newSled(t)
	for round := range 20 {
		writer := s.child()
		pipe, err := writer.StdoutPipe()
		s.must(errors.Join(err, writer.Start()))
		lines := bufio.NewScanner(pipe)
		var acknowledged int
		for first := true; lines.Scan(); first = false {
			_, err := fmt.Sscan(lines.Text(), &acknowledged)
			s.must(err)
			if first {
				time.Sleep(time.Duration(round) * 150 * time.Microsecond)
				s.must(writer.Process.Kill())
			}
		}
		equal(t, fmt.Sprint(writer.Wait()), "signal: killed")
		for _, c := range s.verify() {
			if c.Health != Good && c.Health != Stale || c.Generation < uint64(acknowledged) {
				t.Fatalf("after generation %d: %+v", acknowledged, c)
			}
		}
		state := s.read()
		equal(t, []int{len(state.Records), len(s.texts())}, []int{int(state.Generation), int(state.Generation)})
	}
}

// A limit on file size refuses writes as a full disk does, even for root. It binds
// a whole process, so the test runs in one of its own.
func TestFullDisk(t *testing.T) {
	s := newSled(t)
	if os.Getenv(childRoot) == "" {
		if output, err := s.child().CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	const mebibyte = 1 << 20
	update := func(limit uint64) (*State, error) {
		var usual syscall.Rlimit
		s.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
		s.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
		defer func() { s.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) }()
		return s.open().Update(t.Context(), all(populate(700, 0)))
	}
	s.update(put("z", Running))
	if _, err := update(mebibyte / 2); !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), syscall.EFBIG.Error()) {
		t.Fatalf("with both disks full: %v", err)
	}
	s.wantNames(s.read(), "z")
	s.wantHealth(s.verify(), Good, Good)

	s.must(os.Truncate(s.path("a"), 8*mebibyte)) // a has room already; b must grow to 2 MiB
	s.wantHealth(s.ok(update(2*mebibyte-1)).Copies, Good, Unwritable)
	equal(t, len(s.read().Records), 701)
	s.wantHealth(s.heal().Copies, Good, Good)
}
