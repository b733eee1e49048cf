package host_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
)

const peerEnv = "HOST_TEST_PEER_RUN_DIR"

var runner = run.New("/usr/bin:/bin", run.Timeouts{})

func TestMain(m *testing.M) {
	if path := os.Getenv(peerEnv); path != "" {
		servePeer(path)
		return
	}
	m.Run()
}

// servePeer is another sledctl: it obeys one "VERB NAME" a line, and answers each with a line.
func servePeer(path string) {
	dir, err := host.OpenRunDir(path)
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	locks := map[string]*host.Lock{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, name, _ := strings.Cut(lines.Text(), " ")
		answer, err := "ok", error(nil)
		switch verb {
		case "lock":
			locks[name], err = dir.TryLock(name, host.Exclusive)
		case "share":
			locks[name], err = dir.TryLock(name, host.Shared)
		case "release":
			locks[name].Release()
		case "abandon":
			locks[name].Abandon()
		case "start": // a command that runs until the FIFO called name is closed
			go func() { _, _ = runner.Run(ctx, run.Command{Tool: "cat", Args: []string{name}, Class: run.Change}) }()
		case "count":
			err = count(ctx, dir, name)
		case "boot":
			answer, err = dir.BootID()
		case "uptime":
			answer = host.Uptime().String()
		}
		if err != nil {
			answer = err.Error()
		}
		fmt.Println(answer)
	}
}

const countsPerPeer = 50

// count adds to a number in a file, which loses counts unless the lock excludes.
func count(ctx context.Context, dir *host.RunDir, name string) error {
	for range countsPerPeer {
		lock, err := dir.Lock(ctx, name, host.Exclusive)
		if err != nil {
			return err
		}
		text, _ := os.ReadFile(dir.Path(name))
		n, _ := strconv.Atoi(string(text))
		time.Sleep(100 * time.Microsecond)
		err = os.WriteFile(dir.Path(name), []byte(strconv.Itoa(n+1)), 0o600)
		lock.Remove()
		if err != nil {
			return err
		}
	}
	return nil
}

type peer struct {
	t       *testing.T
	cmd     *exec.Cmd
	orders  io.Writer
	answers *bufio.Scanner
}

func newPeer(t *testing.T, dir *host.RunDir) *peer {
	t.Helper()
	self, selfErr := os.Executable()
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), peerEnv+"="+dir.Path()), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	check(t, errors.Join(selfErr, inErr, outErr, cmd.Start()))
	p := &peer{t, cmd, in, bufio.NewScanner(out)}
	t.Cleanup(p.kill)
	return p
}

func (p *peer) send(order string) { fmt.Fprintln(p.orders, order) }

func (p *peer) answer() string {
	p.t.Helper()
	if !p.answers.Scan() {
		p.t.Fatal("the peer died")
	}
	return p.answers.Text()
}

func (p *peer) do(orders ...string) {
	p.t.Helper()
	for _, order := range orders {
		p.send(order)
		if answer := p.answer(); answer != "ok" {
			p.t.Fatalf("%s: %s", order, answer)
		}
	}
}

// startCommand returns once the peer has a command running. Calling finish makes it end.
func (p *peer) startCommand() (finish func()) {
	p.t.Helper()
	path := mkfifo(p.t)
	p.do("start " + path)
	fifo, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(p.t, err)
	finish = func() { _ = fifo.Close() }
	p.t.Cleanup(finish)
	return finish
}

func (p *peer) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

func mkfifo(t *testing.T) string {
	t.Helper()
	path := t.TempDir() + "/fifo"
	check(t, exec.Command("mkfifo", path).Run())
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRunDir(t testing.TB) *host.RunDir {
	t.Helper()
	dir, err := host.OpenRunDir(t.TempDir() + "/var/run")
	check(t, err)
	return dir
}
