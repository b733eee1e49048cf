package sim_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestShell(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "sparse", "")
	const hello = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"
	for _, step := range []struct {
		script, stdout string
		exit           int
	}{
		{`umask 077; mkdir -p /a/b; cat >/a/b/f.tmp && mv /a/b/f.tmp /a/b/f; stat -c '%a %s' /a/b/f; stat -c %a /a/b`, "600 6\n700\n", 0},
		{`digest -a sha256 /a/b/f; sha256sum </a/b/f | cut -d' ' -f1`, hello + "\n" + hello + "\n", 0},
		{`cd /a/b; chown webservd:staff f; chmod g+rx,u+s f; cp -p f g; mv g h; stat -c '%U:%G %a %A' h`, "webservd:staff 4650 -rwSr-x---\n", 0},
		{`chown nosuch /a/b/f`, "", 2},
		{`ln -s /a/b /l; readlink /l; echo /l/*; find /a -type f -name 'f*'; ls /l`, "/a/b\n/l/f /l/h\n/a/b/f\nf\nh\n", 0},
		{`printf '#!/bin/sh\necho "$0 $1 $X"; exit 7\n' >/s; /s`, "", 126},
		{`chmod 755 /s; X=1 /s 'a b'`, "/s a b 1\n", 7},
		{`sh -ec 'false; echo no'`, "", 1},
		{`trap 'echo bye' EXIT; env A=b sh -c 'echo $A'`, "b\nbye\n", 0},
		{`sed 's/l\(o\)/[\1]/' /l/f | grep -c 'l\[o'; head -c 2 /l/f; wc -l </l/f; grep -q x /l/f`, "1\nhe       1\n", 1},
		{`f=$(mktemp); dd if=/dev/zero of=$f bs=1k count=2 2>/dev/null; stat -c %s $f; rm $f; test -e $f`, "2048\n", 1},
		{`useradd -m -g staff ann; su - ann -c id; zonename; command -v svcs; [ -x /usr/bin/pkg ]`, "uid=100(ann) gid=10(staff)\na\n/usr/sbin/svcs\n", 0},
		{`rm -r /a; cat /l/f`, "", 1},
		{`nosuch`, "", 127},
		{`awk 1`, "", 99},
		{`if`, "", 2},
	} {
		if got := r.feed("hello\n", "zlogin", "a", step.script); got.stdout != step.stdout || got.exit != step.exit {
			t.Errorf("%s: got %+v, want %q and exit %d", step.script, got, step.stdout, step.exit)
		}
	}
	equal(t, r.ok("zlogin", "a", "echo", "two  spaces", "$HOME"), "two  spaces /root\n")
	equal(t, r.feed("echo a\nexit 3\n", "zlogin", "a"), result{stdout: "a\n", exit: 3})
	contains(t, r.feed("~.\n", "zlogin", "-C", "a").stdout, "[Connected to zone 'a' console]", "closed]")
}

func TestAZonesCommandsStayInTheZone(t *testing.T) {
	r := newRig(t, sim.Options{})
	outside, shared := t.TempDir(), r.dir+"/shared"
	r.check(os.WriteFile(outside+"/f", []byte("host"), 0o600))
	r.check(os.Mkdir(shared, 0o755))
	r.check(os.WriteFile(shared+"/f", []byte("shared"), 0o600))
	r.ok("zfs", "create", "-o", "zoned=on", "-o", "mountpoint=/data", r.pool+"/data")
	r.launch("a", "add dataset; set name="+r.pool+"/data; end; add fs; set dir=/ro; set type=lofs; set special="+shared+"; add options ro; end")
	root := r.zone("a").Root()

	r.ok("zlogin", "a", "ln -s "+outside+" /abs; ln -s "+strings.Repeat("../", 20)+outside+" /rel")
	r.exits(1, "No such file or directory", "zlogin", "a", "cat /abs/f /rel/f")
	r.ok("zlogin", "a", "mkdir -p "+outside+" && echo a >/abs/f && echo b >>/rel/f && echo c >/data/../../top && echo d >/data/f")
	equal(t, r.read(outside+"/f"), "host")
	equal(t, r.read(root+outside+"/f")+r.read(root+"/top")+r.read(root+"/data/f"), "a\nb\nc\nd\n")
	equal(t, r.exits(1, "Read-only file system", "zlogin", "a", "cat /ro/f; rm /ro/f"), "shared")
}

func TestLoginsThatOnlyReadAreNotChanging(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("oxz_ntp_1", "")
	for script, changing := range map[string]bool{"cat /etc/release 2>/dev/null | wc -l": false, "echo >/f": true, "true && rm /f": true, "svcs": false} {
		r.check(sim.ClearCommands(r.dir))
		r.feed("", "zlogin", "oxz_ntp_1", script)
		commands, err := sim.Commands(r.dir)
		r.check(err)
		equal(t, commands[0].Changing, changing)
	}
	contains(t, r.ok("zlogin", "oxz_ntp_1", "/usr/bin/chronyc -c tracking"), ",Normal\n")
	r.check(sim.SetClockSynchronised(r.dir, false))
	contains(t, r.ok("zlogin", "oxz_ntp_1", "/usr/bin/chronyc -c tracking"), "00000000,,0,")
}
