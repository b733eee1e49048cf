package e2e_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
)

// sceneOnEachCrypt is sceneOnEachZFS with encrypted pools, which zfs-fuse lacks.
func sceneOnEachCrypt(t *testing.T, options sim.Options, play func(*scene)) {
	t.Parallel()
	for backend, realZFS := range map[string]bool{"sim": false, "real": true} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat("/sys/module/zfs"); realZFS && err != nil {
				t.Skip("skipped: needs OpenZFS")
			}
			options := options
			options.Crypt, options.RealZFS = true, realZFS
			s := newScene(t, options)
			// An emulated guest on a busy machine can take that long over a listing.
			s.setting("timeouts.query", "2m")
			play(s)
		})
	}
}

func (s *scene) key(pool string, state sim.KeyState) {
	s.T.Helper()
	s.Must(sim.SetKey(s.Dir, pool, state))
}

// bootLocked is a cold boot after which every U.2 is there, and none is imported.
func (s *scene) bootLocked() {
	s.Reboot(sim.RebootOptions{Cold: true})
	for _, pool := range s.View().U2s() {
		s.insert(pool, sim.Insertion{Exported: true})
	}
	s.forgetCommands()
}

// keyCommand sets one that prints the file keys/POOL, also where it should not, and returns the count of its runs.
func (s *scene) keyCommand() (runs func() int) {
	s.Write("keys/runs", "")
	script := s.Write("keys/get.sh", fmt.Sprintf("PATH=/bin:/usr/bin\ncd %s\necho \"$1\" >>runs\necho %s >&2\ncat \"$1\" || cat any\n", s.Path("keys"), sim.Key))
	s.setting("keys.command", "/bin/sh "+script+" ${pool} "+sim.Key)
	return func() int { return strings.Count(s.read(s.Path("keys/runs")), "\n") }
}

// keepsSecret searches all that sledctl has said, run or stored.
func (s *scene) keepsSecret(secret string, said ...string) {
	s.T.Helper()
	texts := map[string]string{"the output": strings.Join(said, "") + s.run(0, "history", "--json") + s.run(0, "status", "--json")}
	for _, c := range s.Since(0) {
		texts["the arguments"] += strings.Join(c.Args, " ")
	}
	for _, top := range []string{sim.RunDir(s.Dir), s.Path("pool/int")} {
		s.Must(filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				texts[file] = s.read(file)
			}
			return err
		}))
	}
	for where, text := range texts {
		for _, form := range []string{secret, hex.EncodeToString([]byte(secret)), base64.RawStdEncoding.EncodeToString([]byte(secret[:30]))} {
			if strings.Contains(text, form) {
				s.T.Errorf("the key is in %s", where)
			}
		}
	}
}

func TestZFSKeysFromFiles(t *testing.T) {
	sceneOnEachCrypt(t, sim.Options{U2: 3, Keys: sim.KeyPerPool}, func(s *scene) {
		pools := s.View().U2s()
		late, wrong, store := pools[0], pools[1], pools[2]
		isos := filepath.Join(store.Mountpoint, "crypt/isos")
		s.Plant(func() { s.Tool("zfs", "create", store.Name+"/crypt/isos") })
		s.launch(0, s.spec("late1", specPool(late), specData), s.spec("late2", specPool(late), "mounts: [{source: "+isos+", dir: /isos}]"),
			s.spec("wrong1", specPool(wrong)), s.spec("wrong2", specPool(wrong)))
		s.ProtectZone("late1")
		sceneEqual(s, "warnings with every key in place", s.json(0, "replay", "--dry-run", "--cold").Warnings, nil)
		s.key(late.Name, sim.KeyAbsent)
		s.key(wrong.Name, sim.KeyWrong)
		s.mentions(strings.Join(s.json(0, "replay", "--dry-run", "--cold").Warnings, "\n"),
			late.Name+"/crypt wait after a boot", wrong.Name+"/crypt fail after a boot")

		s.bootLocked()
		s.pull(store)
		s.insert(store, sim.Insertion{Locked: true})
		replay := s.Start("replay", "-v")
		s.hears(replay, keyFile(late.Name)+" does not exist", "wrong1: failed: wrong key", "wrong2: failed: wrong key")
		s.waits(s.json(0, "status"), "late1", facts.NeedKey, keyFile(late.Name)+" does not exist")
		sceneEqual(s, "tries of the absent key", len(s.ran("zfs", "load-key "+late.Name)), 0)
		s.key(late.Name, sim.KeyPresent)
		said := s.ends(replay, 1)
		sceneEqual(s, "zones", s.running(), []string{"late1", "late2"})
		s.run(1, "replay")
		for _, pool := range pools {
			sceneEqual(s, "tries of the key of "+pool.Name, len(s.ran("zfs", "load-key "+pool.Name)), 1)
		}

		s.mentions(s.run(1, "start", "--pool", wrong.Name, "--dry-run"), "wrong key")
		s.key(wrong.Name, sim.KeyPresent)
		s.keepsSecret(sim.Key, said, s.run(0, "start", "--pool", wrong.Name, "-v"))
	})
}

func TestZFSKeysFromACommand(t *testing.T) {
	sceneOnEachCrypt(t, sim.Options{U2: 1, Keys: sim.PromptForKey}, func(s *scene) {
		const wrong = "another key, which is as long..."
		pool, names := s.U2(0), []string{"a", "b", "c"}
		s.launch(0, s.spec("a", specData), s.spec("b"), s.spec("c"))
		s.bootLocked()
		s.waits(s.json(3, "replay", "--wait", "0"), "a", facts.NeedKey, "keys.command is not set")

		runs := s.keyCommand()
		s.waits(s.json(0, "status"), "a", facts.NeedKey)
		s.run(0, "gc")
		sceneEqual(s, "runs for status and gc", runs(), 0)
		s.Write("keys/"+pool, wrong)
		said := []string{s.run(1, "replay", "-v")}
		s.mentions(said[0], "wrong key", "that keys.command prints")
		sceneEqual(s, "tries of the wrong key", len(s.ran("zfs", "load-key")), 1)

		s.Must(os.Remove(s.Path("keys", pool)))
		s.bootLocked()
		follower, before := s.Start("replay", "--follow", "-v"), runs()
		s.hears(follower, "keys.command failed (exit status 1)")
		s.Until("the command to be run again", func() bool { return runs() > before+1 })
		s.keepsSecret(sim.Key)
		s.Write("keys/"+pool, sim.Key+"\n")
		s.hears(follower, "a: running", "b: running", "c: running")
		said = append(said, s.terminate(follower))
		sceneEqual(s, "zones", s.running(), names)
		sceneEqual(s, "loads", len(s.ran("zfs", "load-key")), 1)
		for _, secret := range []string{sim.Key, wrong} {
			s.keepsSecret(secret, said...)
		}
	})
}

// keyFile names a U.2's key by its UUID, without the suffix that a pool of the machine's ZFS gets.
func keyFile(pool string) string { return pool[:len("oxp_")+36] + ".key" }
