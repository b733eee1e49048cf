package spec

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/zonex/zonecfg"
)

const digest = "ab34567890123456789012345678901234567890123456789012345678901234"

// hostSpec and vmSpec are as Marshal writes them. With fullSpec they use every field.
const hostSpec = `name: web
zonepath: /zones/web
brand: lipkg
clone_of: golden
restart: never
caps:
  swap: 4G
  locked: 1G
  shares: 10
  lwps: 2000
  processes: 500
  root: 20G
nics:
  - name: lan
    over: auto
    link: ${name}0
    global_nic: true
    address:
      - 192.0.2.7/24
      - 2001:db8::7/64
    gateway: 192.0.2.1
    properties:
      tag: ${name}
  - name: vpc
    link: opte0
    address: dhcp
dns:
  servers:
    - 192.0.2.53
  domain: ${name}.example.org
data:
  - name: table
    was: tables
    encrypted: false
  - name: old
    dataset: ${pool}/old
packages:
  - ooce/server/nginx
files:
  - path: /etc/${name}
    content: |
      ${name} has $${HOME}
      on ${nic.lan}
    mode: "4755"
    owner: _www
    group: "12"
    restart: svc:/network/http:${name}
  - path: /key
    content: s3cret $${a}
    secret: true
  - path: /blob
    base64: AP8=
  - path: /empty
    content: ""
setup:
  - first-boot ${name}
ready: check ${data.old}
attrs:
  comment: the ${name}
zonecfg:
  bootargs: -m ${name}
  max-shm-ids: "100"
  device:
    match: /dev/${name}
    property:
      a: ${name}
  fs:
    - dir: /b
      special: swap
      type: tmpfs
      options:
        - a=${name}
    - dir: /a
      special: swap
      type: tmpfs
  rctl:
    name: zone.max-lofi
    value:
      priv: privileged
      limit: 0
      action: deny
`

const vmSpec = `name: vm${index}
each_pool: p*
rollout: all
brand: bhyve
disks:
  - name: boot
    size: 20G
    image:
      url: https://example.org/a.raw
      sha256: ` + digest + `
    pool: tank
    properties:
      my:owner: ${name}
      volblocksize: 8K
  - name: spare
    dataset: ${pool}/spare
cdroms:
  - /iso/${name}.iso
attrs:
  note: ${disk.spare}
`

func TestShortestForm(t *testing.T) {
	for _, text := range []string{hostSpec, vmSpec} {
		zones := mustLoad(t, text, nil)
		equal(t, mustMarshal(t, zones, ShowSecrets), text)
		asJSON, err := MarshalJSON(zones, ShowSecrets)
		equal(t, err, nil)
		equal(t, mustLoad(t, string(asJSON), nil), zones)
	}
	const long = `{name: "a${index}", each_pool: p, rollout: 1, images: [{path: /a}], data: {name: d, encrypted: true},
nics: {name: nic, over: a0, address: "", gateway: []}, files: {path: /a/, content: a, mode: 644}, zonecfg: {bootargs: ""}}`
	equal(t, mustMarshal(t, mustLoad(t, long, nil), ShowSecrets), "name: a${index}\neach_pool: p\nimages:\n  - /a\n"+
		"nics:\n  - name: nic\n    over: a0\ndata:\n  - name: d\nfiles:\n  - path: /a\n    content: a\n")
}

// leaves visits each value below v that has no fields of its own, by a path such as NICs.MTU.
func leaves(v reflect.Value, path string, visit func(path string, leaf reflect.Value)) {
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			leaves(value, strings.TrimPrefix(path+"."+field.Name, "."), visit)
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			leaves(v.Index(i), path, visit)
		}
	default:
		visit(path, v)
	}
}

// One table gives the reader and the schema, so a field that a spec can fill is in the schema.
func TestEveryFieldCanBeWritten(t *testing.T) {
	const rest = `{name: a, pool: p, brand: lipkg, install_args: -v, stopped: a, paused: {a: why}}
---
{name: b, images: {url: "http://h/a", sha256: ` + digest + `}}
---
{name: c, brand: kvm, disks: {name: d, size: 1G, image: /a}}`
	filled := map[string]bool{"Zonecfg.Resources.Addition": true}
	for _, zone := range mustLoad(t, strings.Join([]string{fullSpec, hostSpec, vmSpec, rest}, "---\n"), nil) {
		leaves(reflect.ValueOf(&zone).Elem(), "", func(path string, leaf reflect.Value) { filled[path] = filled[path] || !leaf.IsZero() })
	}
	for path, ok := range filled {
		if !ok {
			t.Errorf("no spec here sets %s", path)
		}
	}
}

func TestExpandLeavesNoVariable(t *testing.T) {
	for _, text := range []string{fullSpec, hostSpec, vmSpec} {
		zone := mustLoad(t, text, nil)[0]
		expanded := zone.Expand(zone.standIns())
		equal(t, regexp.MustCompile(`[^$]\$\{.*`).FindString(strings.ReplaceAll(mustMarshal(t, []Zone{expanded}, ShowSecrets), "\n", " \n")), "")
		equal(t, zone, mustLoad(t, text, nil)[0])
	}
	files := mustLoad(t, hostSpec, nil)[0].Expand(Bindings{Name: "w", NICs: map[string]string{"lan": "w0"}}).Files
	equal(t, []string{string(files[0].Content), string(files[1].Content)}, []string{"w has ${HOME}\non w0\n", "s3cret ${a}"})
}

func TestZonecfgIsNormalized(t *testing.T) {
	zone := mustLoad(t, "name: a\nzonepath: /zones//${name}/\nzonecfg: {max-lwps: 200, attr: {name: a, type: int, value: 1}}", nil)[0]
	equal(t, zone.Zonepath, "/zones/a")
	equal(t, zone.Zonecfg.Resources, []zonecfg.Resource{
		zonecfg.Cap(zonecfg.LWPs, 200), {Type: zonecfg.Attr, Properties: map[string]string{"name": "a", "type": "int", "value": "1"}},
	})
}

func TestBrandsThatPass(t *testing.T) {
	for _, fields := range []string{
		"brand: nlipkg, install_args: [-x]", "brand: lx, zonepath: /zones/a", "brand: lx, install_args: [-s, p/a@b]", "brand: lx, clone_of: b",
		"brand: lx, images: /a, files: {path: /a, content: a, restart: getty@tty1.service}", "brand: ipkg, install_args: [-ve, vim, -Pa=b]",
	} {
		mustLoad(t, "{name: a, "+fields+"}", nil)
	}
	if err := (Zone{Brand: "lx", Zonepath: "/zones/a"}).Installable(); err == nil {
		t.Error("lx can be installed from nothing")
	}
}

func TestSourceIsRecorded(t *testing.T) {
	const content = "\ufeff${name}\r\n\x00\xff"
	dir := writeFiles(t, map[string]string{
		"in/a.yaml": "name: a\nfiles: {path: /a, source: ../a, restart: web}", "a": content, "full": strings.Repeat("a", maxFileBytes),
		"large.yaml": "name: a\nfiles: {path: /a, source: large}", "large": strings.Repeat("a", maxFileBytes+1),
		"many.yaml": "name: a\nfiles:\n" + repeat(5, "- {path: /%d, source: full}\n"),
		"all.yaml":  repeat(70, "- {name: a%d, files: {path: /a, source: full}}\n"),
	})
	zones, err := Load(Source{Paths: []string{filepath.Join(dir, "in")}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, zones[0].Expand(Bindings{Name: "a"}).Files, []File{{Path: "/a", Content: []byte(content), Mode: 0o644, Restart: "svc:/web:default"}})
	for file, want := range map[string]string{"large.yaml": ":2: files[0].source: the file is larger than 1 MiB", "many.yaml": "4 MiB", "all.yaml": "64 MiB"} {
		if _, err := Load(Source{Paths: []string{filepath.Join(dir, file)}}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
}

func TestLastNewlineIsOptional(t *testing.T) {
	equal(t, string(mustLoad(t, "name: a\r\nfiles:\r\n- path: /a\r\n  content: |\r\n    a\r\n    b", nil)[0].Files[0].Content), "a\nb\n")
}

func TestSecretFiles(t *testing.T) {
	zones := mustLoad(t, hostSpec, nil)
	equal(t, zones[0].Secrets(), []string{"s3cret ${a}"})
	asVars := mustMarshal(t, zones, SecretsAsVars)
	equal(t, mustLoad(t, asVars, map[string]string{regexp.MustCompile(`secret_key_\w+`).FindString(asVars): "s3cret ${a}"}), zones)

	next := mustLoad(t, strings.NewReplacer("s3cret", "s3cret2", "    secret: true\n", "", "AP8=", "AP4=").Replace(hostSpec), nil)[0]
	diff := Diff(zones[0], next)
	if strings.Contains(asVars+diff+Diff(next, zones[0]), "s3cret") || !strings.Contains(diff, changedSecret) || !strings.Contains(diff, "+    content: (2 bytes") {
		t.Errorf("%s\n%s", asVars, diff)
	}
}

// The ledger's first format holds exactly this, keys in this order.
func TestFirstStoredForm(t *testing.T) {
	const stored = `{"name":"crucible_${pool}","each_pool":"oxp_*","min_pools":10,"brand":"omicron1","images":["/i/crucible.tar.gz"],"root":"disposable","on_boot":"start",` +
		`"after":["dns"],"needs_time":true,"labels":{"role":"storage"},"caps":{"cpu_percent":29,"memory_bytes":4294967296},"limitpriv":["default","!sys_time"],"devices":["/dev/vmm/*"],` +
		`"mounts":[{"source":"/opt/shared","dir":"/shared","read_only":true}],` +
		`"nics":[{"name":"underlay","over":"underlay0","mtu":9000,"mac":"2:8:20:0:0:${index}","vlan":7,"address":"10.0.0.${index}/24","gateway":"10.0.0.254"}],` +
		`"data":[{"name":"regions","mount":"/data","pool":"tank","properties":{"quota":"1T"}}],` +
		`"services":[{"fmri":"svc:/oxide/agent:a${index}","disabled":true,"properties":[{"name":"config/datalink","values":["${nic.underlay}"]},{"name":"config/dataset","values":["${data.regions}"]},` +
		`{"name":"config/none","values":[]},{"name":"config/peers","values":["a","b"]},` +
		`{"name":"config/port","type":"count","values":["32345"]},{"name":"config/token","values":["s3cret"],"secret":true}]}]}`
	text, err := json.Marshal(mustLoad(t, fullSpec, nil)[0])
	equal(t, err, nil)
	equal(t, string(text), stored)
	var zone Zone
	equal(t, json.Unmarshal([]byte(stored), &zone), nil)
	equal(t, zone, fullZone())
}

func TestRecordedMountBesideDataset(t *testing.T) {
	recorded := Zone{Name: "a", Data: []Data{{Name: "d", Dataset: "p/d", Mount: "/d"}}}
	equal(t, recorded.Check(), nil)
	exported := mustLoad(t, mustMarshal(t, []Zone{recorded}, ShowSecrets), nil)[0]
	equal(t, NeedsReplace(recorded, exported), nil)
	equal(t, Diff(recorded, exported), "")
}
