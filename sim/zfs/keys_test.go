package zfs_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim/zfs"
)

// answers checks all that a command prints when it is fed stdin.
func (r *rig) answers(stdin, line, want string) {
	r.Helper()
	if stdout, stderr, _ := r.pipe(stdin, line); strings.TrimSuffix(stdout+stderr, "\n") != r.expand(want) {
		r.Errorf("%s printed %q, want %q", line, stdout+stderr, r.expand(want))
	}
}

func TestKeyFormats(t *testing.T) {
	withCrypt(t, func(r *rig) {
		hex := strings.Repeat("aB", 32)
		for format, c := range map[string]struct {
			key, same string
			bad       map[string]string
		}{
			"raw": {zfs.Key, zfs.Key, map[string]string{zfs.Key + "\n": "Raw key too long (expected 32).", "x": "Raw key too short (expected 32)."}},
			"hex": {hex, strings.ToUpper(hex) + "\nmore", map[string]string{
				hex + "\r\n": "Hex key too long (expected 64).", "ag" + hex[2:]: "Invalid hex character detected.",
			}},
			"passphrase": {"open sesame\n", "open sesame", map[string]string{
				"short\n": "Passphrase too short (min 8).", strings.Repeat("x", 513): "Passphrase too long (max 512).",
				"open barley": "Incorrect key provided for '$P/passphrase'.",
			}},
		} {
			name := " $P/" + format
			r.answers(c.key, "zfs create -o canmount=noauto -o encryption=on -o keyformat="+format+name, "")
			r.answers(c.same, "zfs load-key -n"+name, "1 / 1 key(s) successfully verified")
			r.do("zfs unload-key" + name)
			for key, why := range c.bad {
				r.answers(key, "zfs load-key"+name, "Key load error: "+why)
			}
			r.answers(c.same, "zfs load-key -n"+name, "1 / 1 key(s) successfully verified")
			r.prints("zfs get -H -o value keystatus,keylocation"+name, "unavailable", "prompt")
			r.answers(c.same, "zfs load-key -r"+name, "1 / 1 key(s) successfully loaded")
		}
	})
}

func TestKeyFileComesLate(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.reinsert(zfs.Insertion{Locked: true})
		r.ok(r.SetKey(r.pool.Name, zfs.KeyAbsent))
		r.fails("zfs load-key $P/crypt", 255, "Key load error: Failed to open key material file")
		r.ok(r.SetKey("", zfs.KeyWrong))
		r.fails("zfs load-key $P/crypt", 255, "Key load error: Incorrect key provided for '$P/crypt'.")
		r.ok(r.SetKey("", zfs.KeyPresent))
		r.do("zfs mount -l $P/crypt")
		r.prints("zfs list -H -o keystatus,mounted $P/crypt", "available\tyes")
	})
}

func TestKeyFilesLieUnderTheSandbox(t *testing.T) {
	r := simRig(t)
	const create = "zfs create -o canmount=noauto -o encryption=on -o keyformat=raw -o keylocation=file:///key $P/a"
	r.fails(create, 1, "cannot create '$P/a': Failed to open key material file")
	r.write("key", zfs.Key)
	r.do(create, "zfs unload-key -a", "zfs load-key -L file://$DIR/key $P/a")
	r.prints("zpool get -H -o value feature@encryption $P", "active")
}
