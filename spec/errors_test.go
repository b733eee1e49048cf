package spec

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func problemsOf(t testing.TB, err error) []*Error {
	t.Helper()
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		t.Fatalf("got %v, want joined errors", err)
	}
	var problems []*Error
	for _, err := range joined.Unwrap() {
		problem, ok := errors.AsType[*Error](err)
		if !ok {
			t.Fatalf("%v is not an *Error", err)
		}
		problems = append(problems, problem)
	}
	return problems
}

// Each spec has one mistake, and must give one problem.
func TestBadSpecs(t *testing.T) {
	const (
		z        = "name: z\n"
		set      = "name: z${index}\neach_pool: p*\n"
		vm       = z + "brand: bhyve\n"
		nic      = z + "nics:\n- name: n\n  over: net0\n  "
		zfs      = z + "data:\n- name: d\n  properties:\n    "
		smf      = z + "services:\n- fmri: s\n  properties:\n    "
		zfsField = "5: data[0].properties."
		smfField = "5: services[0].properties."
	)
	for _, test := range []struct{ text, where, cause string }{
		{"", "0: ", "empty"},
		{"---\n# nothing\n---\n[]", "0: ", "empty"},
		{"hello", "1: ", "expected a map"},
		{"pool: p", "1: name", "required"},
		{"name:", "1: name", "no value"},
		{"naem: z", "1: naem", `did you mean "name"?`},
		{z + "needsTime: true", "2: needsTime", `did you mean "needs_time"?`},
		{z + "image: a", "2: image", `did you mean "images"?`},
		{z + "frobnicate: a", "2: frobnicate", "use one of name, each_pool"},
		{z + `"\e[2J": a`, `2: "\x1b[2J"`, "unknown field"},
		{z + "name: y", "2: name", "already set on line 1"},
		{"{\"name\": \"z\",\n\"pool\": \"a\",\n\"pool\": \"b\"}", "3: pool", "duplicate key"},
		{z + "---\n" + z, "3: name", "already defined at <stdin>:1"},
		{z + "<<: a", "2: <<", "expected a map"},
		{z + "after: y\n---\nname: y\nafter: z", "5: after", "y -> z -> y"},

		{z + "pool: p\ncaps:\n\tcpus: 1", "4: ", "a tab indents"},
		{z + "pool: ${var.p}\nmounts:\n- {source: /a, dir: /${name}}", "4: ", "must be quoted"},
		{z + "devices: [\n  a,\n  /dev/${name},\n]", "4: ", "must be quoted"},
		{"{name: ${var.p}}", "1: ", "must be quoted"},
		{smf + "g/a: b\n    g/p: [fd00::1]:80", "6: ", "in brackets must be quoted"},
		{smf + "g/p: fd00::", "5: ", `ends in ":"`},
		{z + "pool:\u00a0p\nroot: keep", "2: ", "no-break space"},
		{z + `data: {name: d, dataset: ""}`, "2: data[0].dataset", "it is empty"},
		{z + "each_pool: *", "2: ", "starts with *"},
		{z + "pool: *p", "2: ", "names no anchor"},
		{z + "pool: p\nroot: \x01", "3: ", "control characters"},
		{z + "labels: {a: \xe9}", "2: ", "not valid UTF-8"},
		{`{"name": "z", "labels": {"a": "\ud83d"}}`, "1: ", "surrogate"},
		{z + "limitpriv:\n- !sys_time", "3: limitpriv[0]", "starts with !"},

		{"name: -a", "1: name", "must start with"},
		{"name: 12", "1: name", "all digits"},
		{"name: global", "1: name", "host's own"},
		{"name: SUNWa", "1: name", "reserved"},
		{"name: OMNIa", "1: name", "reserved"},
		{"name: sledctl-a", "1: name", "scratch"},
		{"name: a b\nnics: {name: n, over: '${name}0'}", "1: name", "has ' '"},
		{"name: z${pool}", "1: name", "only a set"},
		{"name: z${name}", "1: name", "cannot stand in a name"},
		{z + "each_pool: p*", "1: name", "needs ${pool} or ${index}"},
		{set + "pool: p", "3: pool", "not both"},
		{"name: z${pool}\neach_pool: p[", "2: each_pool", "not a pattern"},
		{z + "min_pools: 2", "2: min_pools", "only a set"},
		{set + "min_pools: -1", "3: min_pools", "whole"},
		{z + "pool: -p", "2: pool", "start with a letter"},
		{z + "pool: ${name}", "2: pool", "only ${var.NAME}"},
		{z + "pool: ${var.q}", "2: pool", "--set"},
		{z + "pool: [a]", "2: pool", "expected a single value"},
		{z + "brand: omicron\nimages: /a", "3: images", `did you mean "omicron1"?`},
		{z + "brand: Sparse", "2: brand", `did you mean "sparse"?`},
		{z + "brand: spares\nfiles: {path: /a, content: a, restart: site/web}", "3: files[0].restart", `did you mean "sparse"?`},
		{z + "brand: a/b", "2: brand", "has '/'"},
		{z + "brand: lx", "2: brand", "installs from an image"},
		{z + "brand: lx\nimages: [/a, /b]", "3: images", "one image"},
		{z + "brand: lx\nimages: /a\ninstall_args: [-s, /b]", "4: install_args", "takes no install_args"},
		{z + "brand: lx\nimages: /a\nservices: {fmri: s}", "4: services", "no SMF"},
		{z + "brand: lx\nimages: /a\npackages: a", "4: packages", "use setup"},
		{z + "brand: lx\nimages: /a\nfiles: {path: /a, content: a, restart: -a}", "4: files[0].restart", "must start with"},
		{z + "install_args: [-v, -e, vim]", "2: install_args[1]", "no install option -e, only -s -v"},
		{z + "brand: ipkg\ninstall_args: [-e, -x, -vx]", "3: install_args[2]", "no install option -x"},
		{z + "disks: {name: a, size: 1G}", "2: disks", "not a VM"},
		{z + "cdroms: /a", "2: cdroms", "not a VM"},
		{vm + "images: /a", "3: images", "give a disk an image"},
		{vm + "install_args: a", "3: install_args", "takes no install_args"},
		{vm + "packages: a", "3: packages", "cloud-init"},
		{vm + "files: {path: /a, content: a}", "3: files", "cloud-init"},
		{vm + "setup: a", "3: setup", "cloud-init"},
		{vm + "ready: a", "3: ready", "cloud-init"},
		{vm + "cdroms: a.iso", "3: cdroms[0]", "absolute"},
		{vm + "disks: {name: a}", "3: disks[0].size", "required"},
		{vm + "disks: {name: a, size: 1.1G}", "3: disks[0].size", "multiple of 1M"},
		{vm + "disks: {name: a, size: 1G, dataset: p/a}", "3: disks[0].size", "attached"},
		{vm + "disks: {name: a, image: /a, dataset: p/a}", "3: disks[0].image", "attached"},
		{vm + "disks: {name: a, size: 1G, image: {url: 'http://h/a'}}", "3: disks[0].image", "needs its sha256"},
		{vm + "disks: {name: a, size: 1G, properties: {quota: 1G}}", "3: disks[0].properties.quota", "only data"},
		{vm + "data: {name: a}\ndisks: {name: a, size: 1G}", "4: disks[0].name", "already used by data[0].name"},
		{z + "images: https://h/a", "2: images[0]", "needs its sha256"},
		{z + "images: {sha256: " + digest + "}", "2: images[0]", "either path or url"},
		{z + "images: {path: /a, sha256: abcd}", "2: images[0].sha256", "64 hex digits"},
		{z + "images: {url: 'ftp://h/a', sha256: " + digest + "}", "2: images[0].url", "http://"},
		{z + "images: {url: 'http://u:p@h/a', sha256: " + digest + "}", "2: images[0].url", "password"},
		{z + "zonepath: zones/z", "2: zonepath", "absolute"},
		{z + "zonepath: /a/../z", "2: zonepath", "no .."},
		{z + "zonepath: /my zones/z", "2: zonepath", "unquoted into a shell"},
		{z + "zonepath: /${pool}/z", "2: zonepath", "decides the pool"},
		{z + "zonepath: /zones/z\npool: p", "2: zonepath", "decides the pool"},
		{set + "zonepath: /zones/${name}", "3: zonepath", "decides the pool"},
		{z + "clone_of: z", "2: clone_of", "itself"},
		{z + "clone_of: y\nimages: /a", "2: clone_of", "no images"},
		{z + "restart: allways", "2: restart", `did you mean "always"?`},
		{z + "rollout: 1", "2: rollout", "only a set"},
		{set + "rollout: 0", "3: rollout", "from 1 up"},
		{z + "caps: {swap: 10M}", "2: caps.swap", "at least 50M"},
		{z + "caps: {lwps: 99}", "2: caps.lwps", "from 100"},
		{z + "caps: {shares: 65536}", "2: caps.shares", "to 65535"},
		{z + "caps: {memory: 1G, locked: 2G}", "2: caps.locked", "more than"},
		{z + "dns: {servers: [ns1]}", "2: dns.servers[0]", "not an IP address"},
		{z + "dns: {domain: a b}", "2: dns.domain", "has ' '"},
		{z + "packages: [-n]", "2: packages[0]", "an option"},
		{z + "packages: [a;b]", "2: packages[0]", "has ';'"},
		{z + "setup: ['']", "2: setup[0]", "empty"},
		{z + "ready: echo ${HOME}", "2: ready", "write $${"},
		{z + "files: {path: /a}", "2: files[0].source", "one of source"},
		{z + "files: {path: /a, source: a, content: b}", "2: files[0].source", "one of source"},
		{z + "files: {path: /a, source: /no/such/file}", "2: files[0].source", "no such file"},
		{z + "files: {path: /a, source: /dev/zero}", "2: files[0].source", "not a regular file"},
		{z + "files: {path: /a, base64: '?'}", "2: files[0].base64", "illegal base64"},
		{z + "files: {path: a, content: a}", "2: files[0].path", "absolute"},
		{z + "files: [{path: /a, content: a}, {path: //a, content: a}]", "2: files[1].path", "already used"},
		{z + "files: {path: /a, content: a, mode: 0855}", "2: files[0].mode", "octal"},
		{z + "files: {path: /a, content: a, owner: 'a:b'}", "2: files[0].owner", "has ':'"},
		{z + "files: {path: /a, content: a, restart: 1s}", "2: files[0].restart", "start with a letter"},
		{z + "files: {path: /a, content: (hidden), secret: true}", "2: files[0].content", "mask"},
		{z + "attrs: {a: 'b\"c'}", "2: attrs.a", "double quote"},
		{z + "zonecfg:\n  fs_allowed: ufs", "3: zonecfg.fs_allowed", "did you mean fs-allowed?"},
		{z + "caps: {lwps: 200}\nzonecfg: {max-lwps: 300}", "3: zonecfg", "already set by caps"},
		{z + "dns: {domain: a}\nattrs: {dns-domain: b}", "3: attrs", "already set by dns"},
		{z + "zonecfg: {autoboot: true}", "2: zonecfg", "use the field on_boot"},
		{z + "caps: {cpus: 1}\nzonecfg:\n  dedicated-cpu: {ncpus: 2}", "4: zonecfg.dedicated-cpu", "cannot have both"},
		{nic + "address: fd00::2/64\n  gateway: fd00::1\nbrand: lx\nimages: /a", "6: nics[0].gateway", "only an IPv4 gateway"},
		{z + "zonecfg:\n  hostid: 1\n  fs: {dir: /a, type: tmpfs}", "4: zonecfg.fs", "special is not set"},
		{z + "zonecfg:\n  rctl: {name: zone.a, value: {priv: privileged, action: deny}}", "3: zonecfg.rctl[0].value[0].limit", "required"},
		{z + "nics: {name: n, link: opte0, vlan: 2}", "2: nics[0].vlan", "never changes"},
		{z + "nics: {name: n, link: a0, over: a0}", "2: nics[0].link", "leave over out"},
		{z + "nics: [{name: a, link: a0}, {name: b, link: a0}]", "2: nics[1].link", "already used"},
		{set + "nics: {name: a, link: a0}", "3: nics[0].link", "cannot share"},
		{nic + "mac: 2:0:0:0:0:a\n- {name: m, over: a0, mac: '02:0:0:0:0:0A'}", "6: nics[1].mac", "already used by nics[0].mac"},
		{nic + "address: 10.0.0.1/8\n- {name: m, over: a0, address: [dhcp, 10.0.0.1/24]}", "6: nics[1].address[1]", "already used"},
		{nic + "address: dhcp\n  gateway: [10.0.0.1, 10.0.0.2]", "6: nics[0].gateway[1]", "at most one"},
		{z + "data: {name: a, dataset: p/a, mount: /a}", "2: data[0].mount", "its own mountpoint"},
		{z + "data: {name: a, dataset: p/a, encrypted: false}", "2: data[0].encrypted", "attached"},
		{z + "data: {name: a, dataset: '${data.a}'}", "2: data[0].dataset", "cannot stand here"},
		{z + "data: [{name: a, was: b}, {name: b}]", "2: data[0].was", "already used by data[1].name"},
		{z + "data: [{name: a, was: c}, {name: b, was: c}]", "2: data[1].was", "already used"},
		{zfs + "compression: lz5", zfsField + "compression", `did you mean "lz4"?`},
		{zfs + "compression: gzip-10", zfsField + "compression", "unknown value"},
		{zfs + "atime: false", zfsField + "atime", "one of on, off"},
		{zfs + "recordsize: 100K", zfsField + "recordsize", "power of two"},
		{zfs + "volblocksize: 8K", zfsField + "volblocksize", "only a disk"},
		{z + "needs_time: maybe", "2: needs_time", "true or false"},
		{z + "brand: sparse\nimages: /a", "3: images", "takes no images"},
		{z + "brand: omicron1\ninstall_args: a", "3: install_args", "takes no install_args"},
		{z + "images:\n- /a\n- /my image", "4: images[1]", "unquoted into a shell"},
		{z + "install_args: [$(a)]", "2: install_args[0]", "unquoted into a shell"},
		{z + "images: /" + strings.Repeat("a", 700), "2: images", "the limit is 700"},
		{z + "labels: {a=b: c}", "2: labels.a=b", "has '='"},
		{z + `labels: {a: "b\nc"}`, "2: labels.a", "one line"},
		{z + "labels:\n  a: ${nme}", "3: labels.a", `did you mean "name"?`},
		{z + "labels:\n  a: ${index}", "3: labels.a", "only in a set"},
		{z + "labels:\n  a: ${name", "3: labels.a", "no closing"},
		{z + "caps: {cpus: 1.001}", "2: caps.cpus", "from 0.01"},
		{z + "caps: {cpus: NaN}", "2: caps.cpus", "from 0.01"},
		{z + "caps: {memory: 512}", "2: caps.memory", "at least 1M"},
		{z + "limitpriv: [a, default]", "2: limitpriv[1]", "first"},
		{z + "limitpriv: [a;b]", "2: limitpriv[0]", "has ';'"},
		{z + `devices: ['a"b']`, "2: devices[0]", "double quote"},
		{z + "devices: [-a]", "2: devices[0]", "not a device"},
		{z + "devices: [a, a]", "2: devices[1]", "already used by devices[0]"},
		{z + "mounts: {source: a, dir: /a}", "2: mounts[0].source", "absolute"},
		{z + "mounts: {source: /a, dir: /a/../..}", "2: mounts[0].dir", "no .."},
		{z + "mounts: {source: /a, dir: //}", "2: mounts[0].dir", "root"},
		{z + "mounts: {source: /a, dir: /a/}\ndata: {name: d, mount: /a}", "3: data[0].mount", "already used by mounts[0].dir"},

		{z + "nics:\n- name: n", "3: nics[0].over", "required"},
		{z + "nics: {name: n, over: net}", "2: nics[0].over", "end in a number"},
		{nic + "mtu: 9", "5: nics[0].mtu", "from 576"},
		{nic + "mtu: 1500.5", "5: nics[0].mtu", "whole"},
		{nic + "vlan: 4095", "5: nics[0].vlan", "to 4094"},
		{nic + "mac: 2:8:20", "5: nics[0].mac", "not a MAC"},
		{nic + "mac: 1:0:0:0:0:1", "5: nics[0].mac", "multicast"},
		{nic + "address: fd00::1", "5: nics[0].address", "prefix length"},
		{nic + "address: 10.0.${name}", "5: nics[0].address", "examples in place"},
		{nic + "gateway: 10.0.0.1", "5: nics[0].gateway", "needs an address"},
		{nic + "gateway: fd00::1\n  address: 10.0.0.1/8", "5: nics[0].gateway", "both be IPv4"},

		{z + "data: {name: ../a}", "2: data[0].name", "has '/'"},
		{z + "data: [{name: a}, {name: a}]", "2: data[1].name", "already used"},
		{z + "data: {name: a, dataset: p}", "2: data[0].dataset", "whole pool"},
		{z + "data: {name: a, dataset: p/a, pool: p}", "2: data[0].pool", "not both"},
		{z + "data: {name: a, dataset: p/a, properties: {quota: 1G}}", "2: data[0].properties", "attached"},
		{set + "data: {name: a, dataset: p/a}", "3: data[0].dataset", "cannot share"},
		{zfs + "mountpoint: /a", zfsField + "mountpoint", "use the field mount"},
		{zfs + "zoned: off", zfsField + "zoned", "sledctl sets"},
		{zfs + "canmount: on", zfsField + "canmount", "sledctl sets"},
		{zfs + "sledctl:owner: a", zfsField + "sledctl:owner", "ownership"},
		{zfs + "encryption: off", zfsField + "encryption", "crypt"},
		{zfs + "qouta: 1G", zfsField + "qouta", `did you mean "quota"?`},
		{zfs + "quota: lots", zfsField + "quota", "not a size"},
		{zfs + "quota: 0", zfsField + "quota", "write none"},
		{zfs + "refquota: 10", zfsField + "refquota", "add a unit"},
		{z + "data: {name: a, properties: {quota: 2G, reservation: 3G}}", "2: data[0].properties.reservation", "more than the quota"},
		{z + "data: {name: a, properties: {quota: 2G, refreservation: 3G}}", "2: data[0].properties.refreservation", "more than the quota"},
		{z + "data: {name: a, properties: {refquota: 2G, refreservation: 3G}}", "2: data[0].properties.refreservation", "more than the refquota"},
		{zfs + "-o:a: b", zfsField + "-o:a", "must start with"},
		{zfs + `my:a: "b\tc"`, zfsField + "my:a", "no tab"},

		{z + "services: {fmri: 's:1f'}", "2: services[0].fmri", "start with a letter"},
		{z + "services:\n- fmri: s\n- fmri: svc:/s:default", "4: services[1].fmri", "already used"},
		{smf + "port: 1", smfField + "port", "GROUP/NAME"},
		{smf + "general/enabled: true", smfField + "general/enabled", "set enabled on the service"},
		{smf + "restarter/state: online", smfField + "restarter/state", "SMF itself"},
		{smf + "g/p:", smfField + "g/p", "no value"},
		{smf + "g/p: {type: count}", smfField + "g/p.value", "required"},
		{smf + "g/p: {typ: count, value: 1}", smfField + "g/p.typ", `did you mean "type"?`},
		{smf + "g/p: {type: int, value: 1}", smfField + "g/p.type", `did you mean "integer"?`},
		{smf + "g/p: {type: count, value: [1, -1]}", smfField + "g/p", "item 2: the value is not a valid count"},
		{smf + "g/p: {value: '${data.d}'}", smfField + "g/p.value", `unknown variable "${data.d}"`},
		{smf + "g/p: [[a]]", smfField + "g/p[0]", "single value"},
		{smf + `g/p: "\0"`, smfField + "g/p", "NUL"},
		{smf + `g/p: "\e"`, smfField + "g/p", "XML"},
		{smf + "g/p: " + strings.Repeat("a", 999), smfField + "g/p", "limit is 1000"},
		{smf + "g/p: {value: (hidden), secret: true}", smfField + "g/p", "mask"},
	} {
		t.Run(test.where, func(t *testing.T) {
			_, err := loadText(test.text, map[string]string{"p": "p"})
			problems := problemsOf(t, err)
			got := problems[0]
			if len(problems) != 1 || got.File != "<stdin>" || fmt.Sprintf("%d: %s", got.Line, got.Field) != test.where || !strings.Contains(got.Cause, test.cause) {
				t.Errorf("%.200q\ngot  %v\nwant %s: %s", test.text, err, test.where, test.cause)
			}
		})
	}
}

func TestEveryProblemIsReportedInOrder(t *testing.T) {
	_, err := loadText("root: a\nname: global\nbad: 1\n---\nname: b\nneeds_time: 2\n", nil)
	var lines []int
	for _, problem := range problemsOf(t, err) {
		lines = append(lines, problem.Line)
	}
	equal(t, lines, []int{1, 2, 3, 6})
}

func TestErrorsNeverQuoteASecret(t *testing.T) {
	for _, file := range []string{`content: "${s3cret}"`, `content: a,s3cret`, `base64: s3cret`} {
		if _, err := loadText("name: z\nfiles: {path: /a, secret: true, "+file+"}", nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", file, err)
		}
	}
	for _, property := range []string{
		`{value: s3cret, type: count, secret: true}`, `{value: "s3cret\0", secret: true}`, `{value: "${s3cret}", secret: true}`,
		`{value: "${s3cret", secret: true}`, `{value: "${s3cret}", secrte: true}`, `{value: a,s3cret,s3cret, secret: true}`,
		`{value: *s3cret, secret: true}`, `{value: !s3cret , secret: true}`, `{value: a, secret: s3cret}`,
		`{value: "${var.token}", type: boolean, secret: true}`,
	} {
		_, err := loadText("name: z\nservices:\n- fmri: s\n  properties:\n    g/p: "+property, map[string]string{"token": "s3cret"})
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", property, err)
		}
	}
}
