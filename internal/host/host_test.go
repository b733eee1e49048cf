package host_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
)

func TestRunDirIsPrivate(t *testing.T) {
	info, err := os.Stat(newRunDir(t).Path())
	if err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestOneBootIDForEachBoot(t *testing.T) {
	dir := newRunDir(t)
	peers := []*peer{newPeer(t, dir), newPeer(t, dir), newPeer(t, dir)}
	seen := map[string]bool{}
	for range 20 {
		for _, p := range peers {
			p.send("boot")
		}
		id, err := dir.BootID()
		check(t, err)
		for _, p := range peers {
			if theirs := p.answer(); theirs != id {
				t.Fatalf("one boot has the ids %q and %q", id, theirs)
			}
		}
		if seen[id] || files(dir, "") != 1 {
			t.Fatalf("id %q came twice, or drafts are left", id)
		}
		seen[id] = true
		check(t, os.RemoveAll(dir.Path()))
	}
}

func TestADamagedBootIDIsNotAReboot(t *testing.T) {
	dir := newRunDir(t)
	check(t, os.WriteFile(dir.Path("boot-id"), nil, 0o600))
	if id, err := dir.BootID(); err == nil {
		t.Errorf("got %q", id)
	}
}

func TestUptimeIsSharedBetweenProcesses(t *testing.T) {
	p := newPeer(t, newRunDir(t))
	before := host.Uptime()
	p.send("uptime")
	theirs, err := time.ParseDuration(p.answer())
	if after := host.Uptime(); err != nil || before <= 0 || theirs < before || theirs > after {
		t.Errorf("%v is not between %v and %v (%v)", theirs, before, after, err)
	}
}

func digestOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func wantDigest(t *testing.T, dir *host.RunDir, path, content string) {
	t.Helper()
	if got, err := dir.Digest(t.Context(), path, nil); err != nil || got != digestOf(content) {
		t.Errorf("got %s, %v; want the digest of %q", got, err, content)
	}
}

func TestDigestSeesEveryRewrite(t *testing.T) {
	dir, path := newRunDir(t), filepath.Join(t.TempDir(), "image")
	for i := range 100 {
		content := fmt.Sprintf("%03d", i)
		check(t, errors.Join(os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))))
		if i%25 == 0 {
			time.Sleep(30 * time.Millisecond) // old enough to be remembered
		}
		wantDigest(t, dir, path, content)
	}
}

func TestDigestIsRemembered(t *testing.T) {
	dir, path := newRunDir(t), filepath.Join(t.TempDir(), "image")
	check(t, os.WriteFile(path, []byte("layer"), 0o600))
	time.Sleep(30 * time.Millisecond)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() { wantDigest(t, dir, path, "layer") })
	}
	callers.Wait()

	entries, _ := filepath.Glob(dir.Path("digests", "*"))
	if len(entries) != 1 {
		t.Fatalf("the cache holds %q", entries)
	}
	entry, err := os.ReadFile(entries[0])
	check(t, err)
	marked := strings.Replace(string(entry), digestOf("layer"), digestOf("from the cache"), 1)
	check(t, os.WriteFile(entries[0], []byte(marked), 0o600))
	wantDigest(t, dir, path, "from the cache")
	check(t, os.Truncate(entries[0], int64(len(entry)-1)))
	wantDigest(t, dir, path, "layer")
}

func TestDigestWantsARegularFile(t *testing.T) {
	dir := newRunDir(t)
	for _, path := range []string{mkfifo(t), t.TempDir()} {
		if _, err := dir.Digest(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := dir.Digest(t.Context(), dir.Path("absent"), nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestClockSynced(t *testing.T) {
	for timeCheck, want := range map[string]string{
		`test "a b" = 'a b'`:                "",
		`test $HOME = '$HOME'`:              "",
		`sh -c 'echo drifting >&2; exit 1'`: "exit status 1: drifting",
		`no-such-clock-tool`:                "tool not found",
		`test "open`:                        "time_check",
		` `:                                 "time_check is not set",
	} {
		if ok, why := host.ClockSynced(t.Context(), runner, timeCheck); ok != (want == "") || !strings.Contains(why, want) {
			t.Errorf("%s: got %v, %q; want %q", timeCheck, ok, why, want)
		}
	}
}

func TestBuild(t *testing.T) {
	for printed, want := range map[string]string{`helios-2.0.1 x\n`: "helios-2.0.1 x", `helios-2`: "", `\n`: ""} {
		tools := t.TempDir()
		check(t, os.WriteFile(filepath.Join(tools, "uname"), []byte("#!/bin/sh\n[ \"$*\" = -v ] && printf '"+printed+"'\n"), 0o700))
		if got, err := newRunDir(t).Build(t.Context(), run.New(tools, run.Timeouts{})); got != want || (err == nil) != (want != "") {
			t.Errorf("uname printing %s: got %q, %v", printed, got, err)
		}
	}
}

func TestFreeBytes(t *testing.T) {
	dir := t.TempDir()
	if free, err := host.FreeBytes(dir); err != nil || free < 1<<20 {
		t.Errorf("got %d, %v", free, err)
	}
	if _, err := host.FreeBytes(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder: %v", err)
	}
}

func TestDigestShowsProgressAndCanBeInterrupted(t *testing.T) {
	dir, path, content := newRunDir(t), filepath.Join(t.TempDir(), "image"), strings.Repeat("x", 1<<20)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var done, total int64
	_, err := dir.Digest(ctx, path, func(d, of int64) { done, total = d, of; cancel() })
	if !errors.Is(err, context.Canceled) || done == 0 || done >= total || total != 1<<20 {
		t.Errorf("got %v after %d of %d", err, done, total)
	}
	wantDigest(t, dir, path, content)
}

func TestBuildIsReadOnceInABoot(t *testing.T) {
	tools, dir, commands := t.TempDir(), newRunDir(t), 0
	ctx := run.WithReporter(t.Context(), func(run.Report) { commands++ })
	for boot, build := range []string{"helios-1", "helios-2"} {
		check(t, os.WriteFile(filepath.Join(tools, "uname"), []byte("#!/bin/sh\necho "+build+"\n"), 0o700))
		for range 3 {
			if got, err := dir.Build(ctx, run.New(tools, run.Timeouts{})); got != build || err != nil || commands != boot+1 {
				t.Errorf("boot %d: got %q, %v, after %d commands", boot, got, err, commands)
			}
		}
		check(t, os.RemoveAll(dir.Path()))
	}
}
