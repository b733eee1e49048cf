package zfsx

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var testTable = datasetTable("end:k3x9q", true)

// rowsOf prints a dataset as zfs get would. Each override is "PROPERTY\tVALUE\tSOURCE".
func rowsOf(name string, overrides ...string) string {
	rows := map[string]string{"type": "filesystem\t-", "guid": "7\t-", "creation": "536457600\t-"}
	for _, override := range overrides {
		property, rest, _ := strings.Cut(override, "\t")
		rows[property] = rest
	}
	var text strings.Builder
	for _, property := range testTable.properties {
		rest, ok := rows[property]
		if !ok {
			rest = "-\t-"
		}
		fmt.Fprintf(&text, "%s\t%s\t%s\n", name, property, rest)
	}
	return text.String() + name + "\t" + testTable.endMark + "\t-\t-\n"
}

func namesOf(datasets []*Dataset) string {
	var names []string
	for _, d := range datasets {
		names = append(names, d.Name)
	}
	return strings.Join(names, " ")
}

func TestEveryFieldIsRead(t *testing.T) {
	tree, err := parseDatasets(testTable, "p", rowsOf("p", OwnerProperty+"\tup\tinherited from q")+rowsOf("p#mark", "type\tbookmark\t-")+
		rowsOf("p/a b", "guid\t18446744073709551615\t-", "mounted\tyes\t-", "canmount\tnoauto\tlocal", "zoned\ton\tlocal",
			"readonly\ton\ttemporary", "origin\tp@s\t-", "userrefs\t2\t-", "used\t4096\t-", "keystatus\tunavailable\t-",
			"mountpoint\t/a b\tinherited from p", OwnerProperty+"\tme\tlocal", ReadyProperty+"\t-\tlocal", OxideUUIDProperty+"\tu\treceived"))
	if err != nil {
		t.Fatal(err)
	}
	created := time.Date(1987, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []*Dataset{{Name: "p", Type: Filesystem, GUID: 7, Created: created}, {
		Name: "p/a b", Type: Filesystem, GUID: 1<<64 - 1, Mountpoint: "/a b", InheritsMount: true, Mounted: true, CanMount: CanMountNoAuto,
		Zoned: true, ReadOnly: true, Encrypted: true, KeyMissing: true, Origin: "p@s", Holds: 2, Used: 4096, Created: created,
		Owner: Tag{Value: "me", Local: true}, Ready: Tag{Value: "-", Local: true}, OxideUUID: Tag{Value: "u", Received: true},
	}}
	if diff := cmp.Diff(want, tree.All()); diff != "" {
		t.Error(diff)
	}
}

func TestAListingCutWithinADatasetIsRefused(t *testing.T) {
	first := rowsOf("p")
	text := first + rowsOf("p/a", OwnerProperty+"\tme\tlocal")
	for length := range len(text) {
		if _, err := parseDatasets(testTable, "p", text[:length]); length != len(first) && !errors.Is(err, ErrListing) {
			t.Errorf("cut to %d bytes: %v", length, err)
		}
	}
}

func TestAListingWithARowLostOrMovedIsRefused(t *testing.T) {
	lines := strings.SplitAfter(rowsOf("p")+rowsOf("p/a")+rowsOf("p/b"), "\n")
	lines = lines[:len(lines)-1]
	for i, line := range lines {
		before, after := strings.Join(lines[:i], ""), lines[i+1:]
		if _, err := parseDatasets(testTable, "p", before+strings.Join(after, "")); !errors.Is(err, ErrListing) {
			t.Errorf("without %q: %v", line, err)
		}
		if len(after) == 0 {
			break
		}
		if _, err := parseDatasets(testTable, "p", before+after[0]+line+strings.Join(after[1:], "")); !errors.Is(err, ErrListing) {
			t.Errorf("with %q late: %v", line, err)
		}
	}
}

func TestAnInconsistentListingIsRefused(t *testing.T) {
	for what, text := range map[string]string{
		"a dataset twice":  rowsOf("p") + rowsOf("p/a") + rowsOf("p/a"),
		"no parent":        rowsOf("p") + rowsOf("p/a/b"),
		"another pool too": rowsOf("p") + rowsOf("q"),
		"another pool":     rowsOf("q"),
		"a rounded number": rowsOf("p", "used\t4K\t-"),
		"an unknown type":  rowsOf("p", "type\tpool\t-"),
		"an odd source":    rowsOf("p", OwnerProperty+"\tme\tloca"),
	} {
		if _, err := parseDatasets(testTable, "p", text); !errors.Is(err, ErrListing) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

// FuzzOddValue puts any text in any free-text property of one dataset. The others must read as ever, and that one
// exactly or as Garbled.
func FuzzOddValue(f *testing.F) {
	imitation := strings.ReplaceAll(rowsOf("p/fake", OwnerProperty+"\tme\tlocal"), testTable.endMark, "end:guess")
	for which := range uint8(len(freeText)) {
		for _, value := range []string{
			"", "a\tb", "a\nb", "me\tlocal", "me\tlocal\n", "\n\n\t\t", "x\np/a\t",
			"me\tlocal\np/a\tsledctl:ready\tboot", "x\tlocal\np/b\tsledctl:owner\tstolen", "x\tlocal\n" + imitation,
		} {
			f.Add(which, value)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		if strings.Contains(value, testTable.endMark) {
			return
		}
		property := testTable.properties[len(testTable.properties)-1-int(which)%len(freeText)]
		tree, err := parseDatasets(testTable, "p", rowsOf("p")+rowsOf("p/a", property+"\t"+value+"\treceived")+rowsOf("p/b", OwnerProperty+"\tme\tlocal"))
		if err != nil || namesOf(tree.All()) != "p p/a p/b" {
			t.Fatalf("got %q, %v", namesOf(tree.All()), err)
		}
		if b, _ := tree.Get("p/b"); b.Owner != (Tag{Value: "me", Local: true}) || b.Garbled {
			t.Errorf("the neighbour reads as %+v", b)
		}
		want := &Dataset{Name: "p/a", Type: Filesystem, GUID: 7, Created: time.Unix(536457600, 0)}
		tags := map[string]*Tag{OwnerProperty: &want.Owner, ReadyProperty: &want.Ready, OxideUUIDProperty: &want.OxideUUID,
			ParentBEProperty: &want.ParentBE, ActiveBEProperty: &want.ActiveBE}
		switch {
		case strings.Contains(value, "\np/a\t") || strings.HasSuffix(value, "\np/a"):
			want.Garbled = true
			for _, tag := range tags {
				*tag = Tag{Value: GarbledTag, Local: true}
			}
		case property == "mountpoint":
			want.Mountpoint = orEmpty(value)
		default:
			*tags[property] = Tag{Value: value, Received: true}
		}
		if got, _ := tree.Get("p/a"); !cmp.Equal(want, got) {
			t.Error(cmp.Diff(want, got))
		}
	})
}

func FuzzDatasets(f *testing.F) {
	f.Add(rowsOf("p") + rowsOf("p/a") + rowsOf("p/a@s", "type\tsnapshot\t-"))
	f.Add("p\n\t\n")
	f.Add("\t" + testTable.endMark + "\t-\t-\n")
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := parseDatasets(testTable, "p", text)
		if err == nil && (len(tree.Below("p"))+1 != len(tree.All()) || !strings.HasSuffix(text, "\n")) {
			t.Errorf("accepted as %q", namesOf(tree.All()))
		}
	})
}

func TestTree(t *testing.T) {
	tree := NewTree([]Dataset{
		{Name: "p/a/x@s", Type: Snapshot}, {Name: "p/a-2", Origin: "p/a@s"}, {Name: "p/a/x"}, {Name: "p"}, {Name: "p/a"},
		{Name: "p/a@s", Type: Snapshot}, {Name: "p/ab", Origin: "p/a@s"}, {Name: "p/a/v", Type: Volume},
	})
	var none *Tree
	for _, c := range []struct {
		got  []*Dataset
		want string
	}{
		{tree.Children("p"), "p/a p/a-2 p/ab"},
		{tree.Children("p/a"), "p/a/v p/a/x"},
		{tree.Below("p/a"), "p/a/v p/a/x p/a/x@s p/a@s"},
		{tree.Below("p/ab"), ""},
		{tree.Below("p/absent"), ""},
		{tree.Clones("p/a@s"), "p/a-2 p/ab"},
		{tree.Clones("p/a/x@s"), ""},
		{none.Below("p"), ""},
	} {
		if got := namesOf(c.got); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func BenchmarkParse2000Datasets(b *testing.B) {
	const pool = "oxp_00000000-1111-2222-3333-444444444444"
	var text strings.Builder
	text.WriteString(rowsOf(pool) + rowsOf(pool+"/zone"))
	for i := range 1998 {
		name := fmt.Sprintf("%s/zone/crucible_%04d", pool, i)
		text.WriteString(rowsOf(name, "mountpoint\t/pool/ext/"+name+"\tinherited from "+pool, OwnerProperty+"\t0123456789abcdef:0123456789abcdef:"+name+"\tlocal"))
	}
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := parseDatasets(testTable, pool, text.String()); err != nil {
			b.Fatal(err)
		}
	}
}
