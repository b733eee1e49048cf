package zfsx_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zfsx"
)

func wantError(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want %q", err, kind)
	}
}

// lock unloads a key, and returns its description.
func (b backend) lock(t *testing.T, root string) zfsx.Key {
	t.Helper()
	check(t, b.Unmount(t.Context(), root))
	b.must(t, "zfs", "unload-key", root)
	key, err := b.KeyOf(t.Context(), root)
	check(t, err)
	return key
}

func testKeyFile(t *testing.T, b backend, top string) {
	ctx, crypt, file := t.Context(), top+"/crypt", filepath.Join(cmp.Or(b.sandbox, t.TempDir()), "key")
	if key, err := b.KeyOf(ctx, top); err != nil || key != (zfsx.Key{}) {
		t.Errorf("not encrypted: got %+v, %v", key, err)
	}
	if !b.modern(t) {
		t.Skip("skipped: this ZFS has no encryption")
	}
	put := func(text string) { check(t, os.WriteFile(file, []byte(text), 0o600)) }
	want := zfsx.Key{Root: crypt, Cipher: "aes-256-gcm", Format: zfsx.Passphrase, Location: "file://" + file, Loaded: true}
	wantError(t, b.CreateEncrypted(ctx, crypt, want, nil, nil), zfsx.ErrKeyAbsent)
	put("a scratch passphrase\n")
	check(t, errors.Join(b.CreateEncrypted(ctx, crypt, want, nil, nil), b.Create(ctx, crypt+"/child", nil)))
	if got, err := b.KeyOf(ctx, crypt+"/child"); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}

	key := b.lock(t, crypt)
	if d := b.dataset(t, crypt); key.Loaded || !d.KeyMissing || !d.Encrypted || b.dataset(t, top).Encrypted {
		t.Errorf("got %+v and %+v", key, d)
	}
	wantComplaint(t, b.Mount(ctx, crypt), zfsx.ErrNoKey)
	wantComplaint(t, b.Create(ctx, crypt+"/a", nil), zfsx.ErrNoKey)
	check(t, os.Remove(file))
	wantError(t, b.LoadKey(ctx, key, nil), zfsx.ErrKeyAbsent)
	for text, kind := range map[string]error{"": zfsx.ErrKeyAbsent, "short\n": zfsx.ErrWrongKey, "another passphrase\n": zfsx.ErrWrongKey} {
		put(text)
		wantError(t, b.LoadKey(ctx, key, nil), kind)
	}
	put("a scratch passphrase")
	check(t, errors.Join(b.LoadKey(ctx, key, nil), b.LoadKey(ctx, key, nil)))
	if d := b.dataset(t, crypt); d.KeyMissing || d.Mounted {
		t.Errorf("after loading: %+v", d)
	}
	check(t, b.Mount(ctx, crypt))
	check(t, b.LoadKey(ctx, b.lock(t, crypt), []byte("a scratch passphrase\n")))
}

func testKeyOnStdin(t *testing.T, b backend, top string) {
	if !b.modern(t) {
		t.Skip("skipped: this ZFS has no encryption")
	}
	const mark = "5ec2e75e"
	var told strings.Builder
	ctx := run.WithReporter(t.Context(), func(r run.Report) { fmt.Fprintln(&told, r) })
	for format, secret := range map[zfsx.KeyFormat]string{
		zfsx.RawKey: mark + mark + "\x00\xff\n\r " + mark + "\x00\r\n", zfsx.HexKey: strings.Repeat(mark, 8),
	} {
		crypt := top + "/" + string(format)
		check(t, b.CreateEncrypted(ctx, crypt, zfsx.Key{Format: format}, []byte(secret), map[string]string{zfsx.OwnerProperty: "me"}))
		key := b.lock(t, crypt)
		wantError(t, b.LoadKey(ctx, key, nil), zfsx.ErrKeyAbsent)
		for _, wrong := range []string{"0" + secret[1:], secret[1:], secret + "0"} {
			err := b.LoadKey(ctx, key, []byte(wrong))
			wantComplaint(t, err, zfsx.ErrWrongKey)
			fmt.Fprintln(&told, err)
		}
		check(t, b.LoadKey(ctx, key, []byte(secret+"\r\n")))
		if d := b.dataset(t, crypt); d.KeyMissing || d.Owner.Value != "me" {
			t.Errorf("got %+v", d)
		}
	}
	if strings.Contains(told.String(), mark) {
		t.Errorf("a key shows in:\n%s", &told)
	}
}
