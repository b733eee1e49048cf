package zfs_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// returns checks what a script's result is in JSON.
func (r *rig) returns(script, want string) {
	r.Helper()
	stdout, stderr, _ := r.pipe(r.expand(script), "zfs program -j $P -")
	if got, want := strings.Join(strings.Fields(stdout), ""), r.expand(`{"return":`+want+`}`); got != want {
		r.Errorf("%s\nprinted %s%s\nwant    %s", script, got, stderr, want)
	}
}

func (r *rig) programFails(options, script string, wantCode int, want string) {
	r.Helper()
	r.write("script", r.expand(script))
	r.fails("zfs program "+options+" $P $DIR/script", wantCode, want)
}

func TestProgramDestroys(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.do("zfs create $P/mounted", "zfs create -o canmount=off $P/a", "zfs create -o canmount=off $P/a/b",
			"zfs snapshot $P/a/b@s", "zfs snapshot $P/mounted@held", "zfs hold keep $P/mounted@held",
			"zfs create $P/busy", "zfs clone -o canmount=off $P/a/b@s $P/c")
		for name, errno := range map[string]string{
			"$P/busy": "16", "$P/mounted@held": "16", "$P/a/b": "16", "$P/a": "17", "$P/a/b@s": "17",
			"$P/x": "2", "$P/a@x": "0", "other/a": "18",
		} {
			r.returns(`return zfs.sync.destroy("`+name+`")`, errno)
		}
		r.returns(`return zfs.check.destroy{"$P/c"}`, "0")
		r.programFails("-n", `zfs.sync.destroy("$P/c")`, 1, "requires passing sync=TRUE")
		r.do("zfs list $P/c")

		// Each step sees those before it, and an error undoes none.
		r.programFails("", `
			for _, name in ipairs{"$P/c", "$P/a/b@s", "$P/a/b", "$P/a"} do
				assert(zfs.sync.destroy(name) == 0 and not zfs.exists(name))
			end
			assert(zfs.sync.destroy("$P/busy") == EBUSY)
			error("so far")`, 1, "Channel program execution failed:\n[string \"channel program\"]:6: so far\nstack traceback:")
		r.prints("zfs list -H -o name -t all -r $P", "$P", "$P/busy", "$P/crypt", "$P/mounted", "$P/mounted@held")
		r.do("zfs unmount $P/busy")
		r.returns(`return zfs.sync.destroy("$P/busy")`, "0")
		r.fails("zfs list $P/busy", 1, "does not exist")
	})
}

func TestProgramReads(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.do("zfs create -o a:b=c -o quota=1G $P/a", "zfs create $P/a/b", "zfs snapshot $P/a@s", "zfs clone $P/a@s $P/c")
		for call, want := range map[string]string{
			`zfs.get_prop("$P/a", "a:b")`:          `"c,$P/a"`,
			`zfs.get_prop("$P/a/b", "a:b")`:        `"c,$P/a"`,
			`zfs.get_prop("$P/c", "a:b")`:          `""`,
			`zfs.get_prop("$P/a", "mounted")`:      `""`,
			`zfs.get_prop("$P/a", "origin")`:       `""`,
			`zfs.get_prop("$P/a", "quota")`:        `"1073741824,$P/a"`,
			`zfs.get_prop("$P/a", "zoned")`:        `"off,default"`,
			`(zfs.get_prop("$P/a@s", "userrefs"))`: `"0"`,
			`zfs.list.children("$P/a")()`:          `"$P/a/b"`,
			`zfs.list.snapshots("$P/a")()`:         `"$P/a@s"`,
			`zfs.list.clones("$P/a@s")()`:          `"$P/c"`,
			`zfs.list.properties("$P/a/b")()`:      `"a:b,c,$P/a"`,
		} {
			r.returns("return table.concat({"+call+`}, ",")`, want)
		}
		guid, err := strconv.ParseUint(strings.TrimSpace(r.do("zfs get -Hp -o value guid $P/a")), 10, 64)
		r.ok(err)
		r.returns(`return tostring((zfs.get_prop("$P/a", "guid")))`, fmt.Sprintf(`"%d"`, int64(guid)))
		r.returns(fmt.Sprintf(`return zfs.get_prop("$P/a", "guid") == tonumber("%d")`, int64(guid)), "true")
		r.returns(`return zfs.sync.set_prop("$P/a", "a:b", "d")`, "0")
		r.prints("zfs get -H -o value a:b $P/a", "d")
		r.programFails("", `zfs.get_prop("$P/x", "a:b")`, 1, "no such dataset '$P/x'")
		r.programFails("", `return zfs.get_prop("$P/a", "a:b")`, 1, "Multiple return values not supported")
	})
}

func TestProgramArgumentsAndLimits(t *testing.T) {
	withCrypt(t, func(r *rig) {
		r.answers("return (...).argv", "zfs program $P - 'a b'", "Channel program fully executed and produced output:\n    return:\n        1: 'a b'")
		r.answers("", "zfs program $P -", "Channel program fully executed and did not produce output.")
		r.returns(`return {{"a"}}`, `{"1":{"1":"a"}}`)
		r.returns("return pcall or print or math or io or os or load or unpack or false", "false")
		r.programFails("", "if", 1, `[string "channel program"]`)
		r.programFails("", "local t = {} t.t = t return t", 1, "Maximum table depth (20) exceeded")
		r.programFails("-t 100000", "while true do end", 1, "Channel program timed out.")
		r.programFails("-m 1000000", `local t = {} for i = 1, 1000000 do t[i] = "x" .. i end`, 1, "Memory limit exhausted.")
		r.programFails("-t 100000001", "", 1, "Invalid instruction")
	})
}

func TestProgramRefusesWhatWouldDiffer(t *testing.T) {
	r := simRig(t)
	for _, script := range []string{"return 1 / 2", "local function f(n) return n / 2 end", "coroutine.create(type)", `zfs.sync.promote("$P")`} {
		r.programFails("", script, 99, "not modelled")
	}
	r.fails("zfs program nosuch -", 1, "cannot open pool 'nosuch'")
}

func TestProgramEmptiesACrowdedDataset(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -o canmount=off $P/a")
	r.ok(r.AddSnapshots("tank/a", 2000))
	r.returns(`for name in zfs.list.snapshots("$P/a") do zfs.sync.destroy(name) end return zfs.sync.destroy("$P/a")`, "0")
	r.prints("zfs list -H -o name -t all", "$P")
}
