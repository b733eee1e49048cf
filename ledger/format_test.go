package ledger

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/spec"
)

// testdata/format1/ledger.db was written by the first release and holds these
// values. Never make it again: it stands for the ledgers that exist on real hosts.
var (
	format1Pool = Pool{Name: "oxp_1", GUID: 1<<64 - 1}
	format1Time = time.Date(1986, 12, 28, 0, 1, 2, 3, time.UTC)

	format1Record = Record{
		Intent: Intent{
			Name: "zone", ID: "fedcba9876543210fedcba9876543210", Want: Removed,
			Spec: spec.Zone{
				Name: "zone", EachPool: "oxp_*", MinPools: 2, Pool: "oxp_1", Brand: "sparse", InstallArgs: []string{"-v"},
				Images: []spec.Image{{Path: "/opt/a.tar.gz"}}, Root: spec.Keep, OnBoot: spec.StopOnBoot, After: []string{"dns"}, NeedsTime: true,
				Labels: map[string]string{"role": "<é> & \"x\"\n"}, Caps: spec.Caps{CPUPercent: 150, MemoryBytes: 4 << 30},
				LimitPriv: []string{"default"}, Devices: []string{"/dev/vmm/*"},
				Mounts: []spec.Mount{{Source: "/opt/shared", Dir: "/shared", ReadOnly: true}},
				NICs:   []spec.NIC{{Name: "net", Over: "underlay0", MTU: 9000, MAC: "2:8:20:0:0:1", VLAN: 7, Addresses: []string{"192.0.2.2/24"}, Gateways: []string{"192.0.2.1"}}},
				Data:   []spec.Data{{Name: "d", Mount: "/data", Pool: "oxp_2", Dataset: "oxp_2/d", Properties: map[string]string{"quota": "1T"}}},
				Services: []spec.Service{{FMRI: "svc:/site/a:default", Disabled: true, Properties: []spec.Property{
					{Name: "config/token", Type: names.AString, Values: []string{"one", "${name}"}, Secret: true},
				}}},
			},
			Revision: 3, Epoch: 4, Launches: 5, LaunchBoot: "boot-1", Pool: format1Pool, Root: "oxp_1/zone/zone",
			Volumes: []Volume{{Name: "d", Dataset: "oxp_2/d", Pool: Pool{Name: "oxp_2", GUID: 2}, Mount: "/data", Attached: true}},
			Links:   map[string]string{"net": "link0"}, OldLinks: []string{"link1"}, OldSecrets: []string{"old"},
			Retired: spec.Retired{
				Services: []spec.RetiredService{{FMRI: "svc:/site/b:default", Properties: []names.Property{"config/old"}, Dropped: true}},
				Data:     map[string][]string{"d": {"compression"}},
			},
			Grace: new(90 * time.Second), Disposal: KeepData, Pause: &Pause{Reason: "debugging", By: "root"},
			Set: "set_${pool}", Index: 6, MemberPools: []MemberPool{{Pool: format1Pool, Excluded: true}},
		},
		Progress: Progress{
			Made: []string{"oxp_1/zone/zone"}, Freed: 4, Blocker: "a hold",
			Failure: &Failure{Boot: "boot-2", Time: format1Time, Reason: "maintenance", Detail: "the log's end", Live: true},
		},
	}
	format1Shared = Shared{Dataset: "oxp_1/template/k", Kind: Template, Pool: format1Pool, Zone: "scratch"}
	format1Event  = Event{
		Seq: 1, Boot: "boot-1", Time: format1Time, Kind: Command, Who: "root", Zone: "zone",
		Text: "zoneadm -z zone boot", Exit: 1, Took: time.Second, Stderr: "no",
	}
)

func TestFormat1OpensWhole(t *testing.T) {
	s := bareSled(t)
	fixture, err := os.ReadFile(filepath.Join("testdata", "format1", FileName))
	s.must(err)
	s.must(os.Mkdir(s.dir("a"), 0o700))
	s.setBytes("a", fixture)

	state := s.read()
	equal(t, state, &State{
		ID: "0123456789abcdef0123456789abcdef", Host: Sled, Format: 1, Generation: 1,
		Records: map[string]*Record{"zone": &format1Record}, Shared: map[string]Shared{format1Shared.Dataset: format1Shared},
		Copies: state.Copies,
	})
	if listed := (Copy{Path: "/pool/int/a/config/sledctl/ledger.db", Health: Away, Detail: awayDetail}); !slices.Contains(state.Copies, listed) {
		t.Errorf("the copies %v lack %v", state.Copies, listed)
	}
	events, err := s.open().History(t.Context())
	s.must(err)
	equal(t, events, []Event{format1Event})
	s.untouched(func() { s.update(func(tx *Tx) { tx.PutIntent(format1Record.Intent) }) })

	s.repair("")
	equal(t, s.update(put("new", Running)).Records["zone"], &format1Record)
	s.wantHealth(s.verify(), Good, Good)
}
