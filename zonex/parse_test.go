package zonex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/internal/run"
)

const (
	globalLine = "0:global:running:/::ipkg:shared\n"
	listing    = globalLine +
		"7:web:running:/zone/web:0b1e:omicron1:excl\n" +
		`-:colon:installed:/a\:b\c:0b1f:sparse:excl:12` + "\n" +
		"-:racing:running:/zone/racing:0b20:lipkg:shared:\n" +
		`-:backslash:configured:/odd\::ipkg:excl` + "\n" +
		"9:novel:initialized:/zone/novel:0b21:ipkg:excl\n"
	listComplaints = "/etc/zones/lost.xml:1: parser error : Document is empty\n" +
		"zoneadm: lost: could not get brand name: Invalid document\n" +
		"zoneadm: web: could not get state: Bad zone state\n" +
		"zoneadm: failed to get zone data\n"
	linkListing = "e1000g0:phys:1500:\naggr0:aggr:9000:ixgbe0 ixgbe1\nnew0:vnic:1500:e1000g0\nnet0:vnic:?:a\\:b\\\\\n"
)

func TestParseList(t *testing.T) {
	got, err := parseList(run.Output{Stdout: listing, Stderr: listComplaints})
	want := map[string]Zone{
		"web":       {7, "web", Running, "/zone/web", "omicron1"},
		"colon":     {NoID, "colon", Installed, `/a:b\c`, "sparse"},
		"racing":    {NoID, "racing", Running, "/zone/racing", "lipkg"},
		"backslash": {NoID, "backslash", Unreadable, "", ""},
		"novel":     {NoID, "novel", Unreadable, "", ""},
		"lost":      {NoID, "lost", Unreadable, "", ""},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	for _, bad := range []string{"", globalLine[:20], listing[len(globalLine):], listing[:len(listing)-1], globalLine + "noise\n", globalLine + "1:web\n"} {
		if zones, err := parseList(run.Output{Stdout: bad}); err == nil {
			t.Errorf("%q gave %v", bad, zones)
		}
	}
}

func parseLinks(text string) (map[string]Link, error) {
	rows, err := parseRows(text, 4)
	if err != nil {
		return nil, err
	}
	return joinLinks(rows, [][]string{{"net0", "2:8:20:A:b:0", "7"}, {"gone0", "2:8:20:0:0:1", "0"}})
}

func TestParseLinks(t *testing.T) {
	got, err := parseLinks(linkListing)
	want := map[string]Link{
		"e1000g0": {"e1000g0", "phys", 1500, "", "", 0},
		"aggr0":   {"aggr0", "aggr", 9000, "ixgbe0 ixgbe1", "", 0},
		"net0":    {"net0", "vnic", 0, `a:b\`, "02:08:20:0a:0b:00", 7},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	for _, bad := range []string{"net0:vnic:1500:e1", "net0:vnic\n", ":::\n"} {
		if links, err := parseLinks(bad); err == nil {
			t.Errorf("%q gave %v", bad, links)
		}
	}
}

func FuzzParseList(f *testing.F) {
	f.Add(listing, listComplaints)
	f.Add(globalLine, "")
	f.Fuzz(func(t *testing.T, stdout, stderr string) {
		zones, _ := parseList(run.Output{Stdout: stdout, Stderr: stderr})
		for name, zone := range zones {
			described := zone.State.known() && zone.Path != ""
			if name != zone.Name || name == "" || name == "global" || described == (zone.State == Unreadable) {
				t.Errorf("%q is %+v", name, zone)
			}
		}
	})
}

func FuzzParseLinks(f *testing.F) {
	f.Add(linkListing)
	f.Add(`a:b\`)
	f.Fuzz(func(t *testing.T, text string) {
		links, err := parseLinks(text)
		if _, unnamed := links[""]; unnamed || len(links) > strings.Count(text, "\n") {
			t.Errorf("got %v, %v", links, err)
		}
		if strings.Contains(text, "\n") {
			return
		}
		links, err = parseLinks("net0:vnic:1500:" + strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(text) + "\n")
		if err != nil || links["net0"].Over != text {
			t.Errorf("as a field, %q gave %v, %v", text, links, err)
		}
	})
}

func thousandLines(format string) string {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}

func BenchmarkParseList1000(b *testing.B) {
	const uuid = "7b24095a-72df-45e3-984f-2b795e052ac7"
	out := run.Output{Stdout: globalLine + thousandLines("%[1]d:crucible_%[1]d:running:/pool/ext/"+uuid+"/zone/crucible_%[1]d:"+uuid+":omicron1:excl\n")}
	for b.Loop() {
		if _, err := parseList(out); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkParseLinks1000(b *testing.B) {
	text := thousandLines("sled_7b24095a72df_%d:vnic:9000:underlay0\n")
	for b.Loop() {
		if _, err := parseLinks(text); err != nil {
			b.Fatal(err)
		}
	}
}
