package sim

import "github.com/sledctl/sledctl/sim/zfs"

// Keys says where the keys of a sandbox's crypt datasets are.
type Keys string

// The values for Options.Keys.
const (
	SharedKey    Keys = "shared"   // in the file KeyPath
	KeyPerPool   Keys = "per-pool" // in DIR/etc/keys/POOL.key
	PromptForKey Keys = "prompt"   // keylocation=prompt; KeyPath has the key to feed it
)

// Key is the raw key of every crypt that the sandbox makes.
const Key = zfs.Key

// KeyState is what a key's file holds.
type KeyState = zfs.KeyState

// The values for SetKey.
const (
	KeyPresent = zfs.KeyPresent
	KeyAbsent  = zfs.KeyAbsent
	KeyWrong   = zfs.KeyWrong
)

// KeyPath is a file that holds Key, in a sandbox made with Crypt.
func KeyPath(dir string) string { return zfs.SharedKeyPath(dir) }

// SetKey takes away, falsifies or brings back the key files of a pool or dataset, even
// one that is pulled. With "" it changes them all, and KeyPath. A loaded key stays loaded.
func SetKey(dir, pool string, state KeyState) error {
	return with(dir, func(b *sandbox) error { return b.storage.SetKey(pool, state) })
}

func (b *sandbox) keyLocation(keys Keys, pool string) string {
	switch keys {
	case KeyPerPool:
		return "file://" + b.path("etc/keys", pool+".key")
	case PromptForKey:
		return "prompt"
	default:
		return ""
	}
}
