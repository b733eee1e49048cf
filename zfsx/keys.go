package zfsx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// KeyFormat is the keyformat property.
type KeyFormat string

// The values of keyformat.
const (
	RawKey     KeyFormat = "raw"
	HexKey     KeyFormat = "hex"
	Passphrase KeyFormat = "passphrase"
)

// Key describes a dataset's encryption, and holds no secret. It is zero if the dataset is not encrypted.
type Key struct {
	Root     string // the dataset whose key it is
	Cipher   string
	Format   KeyFormat
	Location string // "prompt" or a URI
	Loaded   bool
}

// File returns the path that the key is loaded from, if its location is a file.
func (k Key) File() (string, bool) { return strings.CutPrefix(k.Location, "file://") }

// KeyOf describes the key that a dataset needs, which may be an ancestor's.
func (z *ZFS) KeyOf(ctx context.Context, dataset string) (Key, error) {
	got, err := z.Get(ctx, dataset, []string{"encryption", "encryptionroot", "keyformat", "keylocation", keyStatus})
	if refused(err, "invalid property '") {
		return Key{}, nil // this ZFS has no encryption
	}
	root := orEmpty(got["encryptionroot"].Value)
	if err != nil || root == "" {
		return Key{}, err
	}
	if root != dataset {
		return z.KeyOf(ctx, root)
	}
	return Key{
		Root: root, Cipher: got["encryption"].Value, Format: KeyFormat(got["keyformat"].Value),
		Location: got["keylocation"].Value, Loaded: got[keyStatus].Value == "available",
	}, nil
}

// LoadKey loads a key from secret or, if that is empty, from its file. It never prompts, and mounts nothing. It returns
// ErrKeyAbsent if there is no key to try yet, and ErrWrongKey if ZFS refuses the one there is, in a dry run too. One
// that is loaded already is no error.
func (z *ZFS) LoadKey(ctx context.Context, key Key, secret []byte) error {
	if run.IsDryRun(ctx) {
		if err := z.CheckKey(ctx, key, secret); err != nil {
			return err
		}
	}
	if err := z.loadKey(ctx, key, secret, run.Change, "load-key"); !errors.Is(err, errKeyLoaded) {
		return err
	}
	return nil
}

// CheckKey returns LoadKey's errors and loads nothing. The dataset may be unlocked.
func (z *ZFS) CheckKey(ctx context.Context, key Key, secret []byte) error {
	return z.loadKey(ctx, key, secret, run.Query, "load-key", "-n")
}

func (z *ZFS) loadKey(ctx context.Context, key Key, secret []byte, class run.Class, args ...string) error {
	if err := checkOperand(key.Root); err != nil {
		return err
	}
	if len(secret) > 0 {
		args = append(args, "-L", "prompt")
	}
	return z.withKey(ctx, key, secret, class, append(args, key.Root))
}

// CreateEncrypted is Create for a filesystem with a key of its own, which it leaves loaded. It takes like's Cipher and
// Format. The key is secret, and its location then "prompt"; or, if that is empty, the one in like's file.
func (z *ZFS) CreateEncrypted(ctx context.Context, name string, like Key, secret []byte, props map[string]string) error {
	if like.Root = name; len(secret) > 0 {
		like.Location = "prompt"
	}
	all := map[string]string{}
	maps.Copy(all, props)
	all["encryption"], all["keyformat"], all["keylocation"] = cmp.Or(like.Cipher, "on"), string(like.Format), like.Location
	args, err := makeArgs([]string{"create"}, all, name)
	if err != nil {
		return err
	}
	return z.withKey(ctx, like, secret, run.Change, args)
}

// withKey runs a zfs command that reads a key. Its stdin is never a terminal, so it does not prompt.
func (z *ZFS) withKey(ctx context.Context, key Key, secret []byte, class run.Class, args []string) error {
	// ZFS calls an empty key too short, which would pass for a wrong one.
	file, hasFile := key.File()
	if len(secret) == 0 && !hasFile {
		return fmt.Errorf("%s: %w: its keylocation is %s", key.Root, ErrKeyAbsent, key.Location)
	}
	c := run.Command{Tool: "zfs", Args: args, Stdin: string(key.Format.trim(secret)), SecretStdin: len(secret) > 0, Class: class}
	_, err := z.runner.Run(ctx, c)
	if err = classify(err); len(secret) == 0 && errors.Is(err, ErrWrongKey) {
		if info, unknown := os.Stat(file); unknown == nil && info.Size() == 0 {
			return fmt.Errorf("%s: %w: %s is empty", key.Root, ErrKeyAbsent, file)
		}
	}
	return err
}

// trim takes off the end of the line that a command printed a key on, where it cannot be part of the key.
func (f KeyFormat) trim(secret []byte) []byte {
	const rawBytes = 32
	switch {
	case f == HexKey:
		return bytes.TrimSpace(secret)
	case f == RawKey && len(secret) > rawBytes && len(bytes.Trim(secret[rawBytes:], "\r\n")) == 0:
		return secret[:rawBytes]
	}
	return secret
}
