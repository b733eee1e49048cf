package evidence_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/zonex/brand"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// newRoot gives a reader of an empty root, and that root's log folder.
func newRoot(t *testing.T) (*evidence.Reader, string) {
	zonepath := t.TempDir()
	logs := filepath.Join(zonepath, "root/var/svc/log")
	must(t, os.MkdirAll(logs, 0o700))
	return &evidence.Reader{Zonepath: zonepath}, logs
}

func next(t *testing.T, reader *evidence.Reader) string {
	t.Helper()
	text, err := reader.Next()
	must(t, err)
	return text
}

func TestReaderGivesOnlyWhatIsNew(t *testing.T) {
	reader, logs := newRoot(t)
	reader.First = []string{"var/svc/log/z.log", "var/svc/log/absent.log"}
	put(t, logs, "a.log", "one\n")
	put(t, logs, "notes.txt", "no log\n")
	for _, round := range []struct{ holds, want string }{
		{"first\n", "==> z.log <==\nfirst\n==> a.log <==\none\n"},
		{"first\n", ""},
		{"first\nsecond\n", "==> z.log <==\nsecond\n"},
		{"anew\n", "==> z.log <==\nanew\n"},
	} {
		put(t, logs, "z.log", round.holds)
		if got := next(t, reader); got != round.want {
			t.Errorf("with %q: got %q, want %q", round.holds, got, round.want)
		}
	}
}

func TestReaderStaysInsideTheRoot(t *testing.T) {
	reader, logs := newRoot(t)
	put(t, reader.Zonepath, "host.log", "outside\n")
	put(t, logs, "good.log", "inside\n")
	must(t, os.Symlink(filepath.Join(reader.Zonepath, "host.log"), filepath.Join(logs, "absolute.log")))
	must(t, os.Symlink("../../../../host.log", filepath.Join(logs, "relative.log")))
	must(t, os.Symlink("loop.log", filepath.Join(logs, "loop.log")))
	must(t, unix.Mkfifo(filepath.Join(logs, "fifo.log"), 0o600))
	must(t, os.Mkdir(filepath.Join(logs, "folder.log"), 0o700))
	if text := next(t, reader); strings.Contains(text, "outside") || !strings.Contains(text, "inside") || strings.Count(text, "not read") != 5 {
		t.Errorf("got:\n%s", text)
	}
	if text := next(t, reader); text != "" {
		t.Errorf("the complaints are repeated:\n%s", text)
	}

	must(t, os.RemoveAll(logs))
	must(t, os.Symlink(reader.Zonepath, logs))
	if text, err := reader.Next(); text != "" || err == nil {
		t.Errorf("a log folder that leads out: got %q, %v", text, err)
	}
	must(t, os.Remove(logs))
	must(t, unix.Mkfifo(logs, 0o600))
	if text, err := reader.Next(); text != "" || err == nil {
		t.Errorf("a log folder that is a FIFO: got %q, %v", text, err)
	}
}

func TestReaderCutsAtWholeLines(t *testing.T) {
	reader, logs := newRoot(t)
	line := "<" + strings.Repeat("x", 997) + ">\n"
	for i := range 12 {
		put(t, logs, fmt.Sprintf("%02d.log", i), strings.Repeat(line, 300)+"last\n")
	}
	text := next(t, reader)
	if len(text) > evidence.MaxZoneBytes+2048 || !strings.Contains(text, "earlier bytes cut") || !strings.Contains(text, "last\n") {
		t.Errorf("got %d bytes, starting %.80q", len(text), text)
	}
	for got := range strings.Lines(text) {
		if strings.HasSuffix(got, "x>\n") && got != line {
			t.Fatalf("part of a line: %q", got)
		}
	}
}

func TestReaderNamesEveryLog(t *testing.T) {
	reader, logs := newRoot(t)
	for i := range 700 {
		put(t, logs, fmt.Sprintf("%03d.log", i), strings.Repeat("a line of the log\n", 200))
	}
	text := next(t, reader)
	if got := strings.Count(text, ".log <==\n"); got != 700 {
		t.Errorf("%d of 700 logs are named", got)
	}
	if got := evidence.Pick(text, "699.log"); got != "==> 699.log <==\n[sledctl: cut, past the limit of size or time]\n" {
		t.Errorf("the last log is %q", got)
	}
}

func TestNoCutShowsPartOfASecret(t *testing.T) {
	const secret = "-----BEGIN KEY-----\nQQQQZZZZQQQQZZZZQZ\nZQ\nQ\nZZQQZZQQZZQQ\nQZ"
	reader, logs := newRoot(t)
	whole := "starting\nkey " + secret + " read\ndone\n"
	put(t, logs, "a.log", whole)
	root, err := evidence.OpenRoot(reader.Zonepath)
	must(t, err)
	defer root.Close()
	for limit := len("\ndone\n"); limit <= len(whole); limit++ {
		piece, err := evidence.ReadFrom(root, "var/svc/log/a.log", 0, int64(limit), secret)
		must(t, err)
		if text := string(piece.Text); strings.ContainsAny(text, "QZ-") || !strings.HasSuffix(text, "done\n") || len(text) > limit {
			t.Errorf("the last %d bytes are %q", limit, text)
		}
	}
	reader.Secrets = []string{secret}
	if got := next(t, reader); got != "==> a.log <==\nstarting\nkey ******** read\ndone\n" {
		t.Errorf("got %q", got)
	}
}

func TestReaderGivesTheBrandsLogs(t *testing.T) {
	zonepath := t.TempDir()
	reader := &evidence.Reader{Zonepath: zonepath, BrandLogs: brand.Of("bhyve").Logs}
	must(t, os.Mkdir(filepath.Join(zonepath, "log"), 0o700))
	put(t, zonepath, "log/zone.log", "no boot\n")
	if got := next(t, reader); got != "==> zone.log <==\nno boot\n" {
		t.Errorf("without a root: %q", got)
	}
	must(t, os.MkdirAll(filepath.Join(zonepath, "root/tmp"), 0o700))
	put(t, zonepath, "root/tmp/init.log", "no disk\n")
	if got := next(t, reader); got != "==> init.log <==\nno disk\n" {
		t.Errorf("with a root: %q", got)
	}
}

func TestOneLogCanBePicked(t *testing.T) {
	const file, want = "var/svc/log/b.log", "==> b.log <==\nb\n"
	reader, logs := newRoot(t)
	for _, name := range []string{"a", "b", "c"} {
		put(t, logs, name+".log", name+"\n")
	}
	live, saved := next(t, &evidence.Reader{Zonepath: reader.Zonepath, Only: file}), evidence.Pick(next(t, reader), file)
	if live != want || saved != want {
		t.Errorf("got %q from the root and %q from a saved text", live, saved)
	}
}
