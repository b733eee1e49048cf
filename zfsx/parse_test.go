package zfsx

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/internal/run"
)

const (
	poolsText = "rpool\t18446744073709551615\tONLINE\t16G\t1.50G\trpool/ROOT/be\n" +
		"full one\t2\tDEGRADED\t1T\t0B\t-\n" +
		"gone\t3\tFAULTED\t-\t-\t-\n"
	disksText  = "NVME\tc1t00AAd0\tNVMe    \tSome Disk\t3200631791616\tno\tyes\n"
	importText = "   pool: a\n     id: 11\n  state: ONLINE\n action: The pool can be imported.\ncomment: id: 99\n config:\n\n" +
		"\ta         ONLINE\n\t  c1t0d0  ONLINE\n\n" +
		"   pool: b\n     id: 12\n  state: UNAVAIL\nstatus: The pool was last accessed\n\tby another system.\n" +
		" action: Use\n\tpool: c\n    see: ZFS-8000-EY\n config:\n\n\tb  UNAVAIL\n"
	statusText = "  pool: p\n state: DEGRADED\n  scan: none requested\nconfig:\n\n" +
		"\tNAME                STATE     READ WRITE CKSUM\n" +
		"\tp                   DEGRADED     0     0     0\n" +
		"\t  mirror-0          DEGRADED     0     0     0\n" +
		"\t    c1t00AAd0s0     ONLINE       0     0     0\n" +
		"\t    replacing-1     DEGRADED     0     0     0\n" +
		"\t      c2d0p1        ONLINE       0     0     0\n" +
		"\t      /dev/dsk/c3t0d0s12  ONLINE 0     0     0\n" +
		"\t  /files/disks1     ONLINE       0     0     0\n" +
		"\tlogs\t\n" +
		"\t  c1t00AAd0s1       ONLINE       0     0     0\n" +
		"\tspares\n" +
		"\t  c4t0d0            AVAIL\n\nerrors: No known data errors\n"
	settingsText = "p\tcompression\tlz4\tinherited from q\np\tx:y\ta\tb\nc\tlocal\np\tend:k\t-\t-\n"
)

var settingsTable = table{[]string{"compress", "x:y"}, "end:k"}

func wantParsed[T Pool | Disk | Importable | string](t *testing.T, parse func(string) ([]T, error), text string, want []T, bad ...string) {
	t.Helper()
	if got, err := parse(text); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v\n%s", err, cmp.Diff(want, got))
	}
	for _, text := range bad {
		if got, err := parse(text); !errors.Is(err, ErrListing) {
			t.Errorf("%q read as %+v, %v", text, got, err)
		}
	}
}

func TestParsePools(t *testing.T) {
	wantParsed(t, parsePools, poolsText, []Pool{
		{Name: "rpool", GUID: 1<<64 - 1, Health: Online, Size: 16 << 30, Free: 3 << 29, Boot: true},
		{Name: "full one", GUID: 2, Health: Degraded, Size: 1 << 40},
		{Name: "gone", GUID: 3, Health: "FAULTED"},
	}, strings.TrimSuffix(poolsText, "\n"), "p\t1\tONLINE\n", "p\t-\tONLINE\t1G\t1G\t-\n", "p\t1\tONLINE\tbig\t1G\t-\n")
	wantParsed(t, parsePools, "", nil)
	wantParsed(t, parsePools, "no pools available\n", nil)
	if !Online.Usable() || !Degraded.Usable() || Health("SUSPENDED").Usable() || Health("").Usable() {
		t.Error("only ONLINE and DEGRADED are usable")
	}
}

func TestParseImportable(t *testing.T) {
	wantParsed(t, parseImportable, importText, []Importable{
		{Name: "a", GUID: 11, State: "ONLINE"},
		{Name: "b", GUID: 12, State: "UNAVAIL"},
	}, "   pool: a\n", "   pool: a\n     id: 1\n", "   pool: a\n     id: 1\n  state: ONL")
}

func TestParseDisks(t *testing.T) {
	wantParsed(t, parseDisks, disksText, []Disk{{"NVME", "c1t00AAd0", "Some Disk", 3200631791616}},
		disksText[:30], "NVME\tc1\tv\tp\t1.00 GiB\tno\tyes\n")
}

func TestParseDevices(t *testing.T) {
	parse := func(text string) ([]string, error) { return parseDevices("p", text) }
	wantParsed(t, parse, statusText, []string{"c1t00AAd0", "c2d0", "c3t0d0", "/files/disks1", "c4t0d0"}, "", statusText[:200])
}

func TestParseSettings(t *testing.T) {
	got, err := parseSettings(settingsTable, "p", settingsText)
	if want := (map[string]Setting{"compress": {"lz4", false}, "x:y": {"a\tb\nc", true}}); err != nil || !cmp.Equal(want, got) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, text := range []string{"", settingsText[:40], settingsText + settingsText, strings.Replace(settingsText, "\nc", "\np\tx:y\tc", 1)} {
		if got, err := parseSettings(settingsTable, "p", text); !errors.Is(err, ErrListing) {
			t.Errorf("%q read as %+v, %v", text, got, err)
		}
	}
}

func FuzzListings(f *testing.F) {
	for _, text := range []string{poolsText, disksText, importText, statusText, settingsText, "\t\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, poolsErr := parsePools(text)
		_, disksErr := parseDisks(text)
		_, importErr := parseImportable(text)
		_, settingsErr := parseSettings(settingsTable, "p", text)
		for i, err := range []error{poolsErr, disksErr, importErr, settingsErr} {
			if text != "" && !strings.HasSuffix(text, "\n") && !errors.Is(err, ErrListing) {
				t.Errorf("parser %d took a cut line: %v", i, err)
			}
		}
		devices, _ := parseDevices("p", text)
		for _, device := range devices {
			if !strings.Contains(text, device) {
				t.Errorf("invented the device %q", device)
			}
		}
	})
}

func TestSettingIs(t *testing.T) {
	for _, c := range []struct {
		prop, value, wanted string
		is                  bool
	}{
		{"quota", "1099511627776", "1T", true},
		{"quota", "1099511627776", "1TiB", true},
		{"quota", "1099511627777", "1T", false},
		{"quota", "10590617", "10.1M", true},
		{"refreserv", "0", "none", true},
		{"reservation", "1024", "none", false},
		{"userquota@7", "-", "none", true},
		{"recordsize", "131072", "128k", true},
		{"snapshot_limit", "18446744073709551615", "none", true},
		{"snapshot_limit", "0", "none", false},
		{"compression", "gzip", "gzip-6", true},
		{"compression", "lz4", "on", false},
		{"site:size", "1024", "1K", false},
		{"site:size", "0", "none", false},
	} {
		if got := (Setting{Value: c.value}).Is(c.prop, c.wanted); got != c.is {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestClassify(t *testing.T) {
	kinds := []error{ErrExists, ErrNotFound, ErrNoParent, ErrBusy, ErrMounted, ErrNoKey}
	for stderr, want := range map[string]error{
		"cannot create 'p/a': dataset already exists":                                      ErrExists,
		"cannot import '1': a pool with that name is already created/imported,\nand no":    ErrExists,
		"cannot open 'p/a': dataset does not exist":                                        ErrNotFound,
		"could not find any snapshots to destroy; check snapshot names.":                   ErrNotFound,
		"cannot create 'q/a': no such pool 'q'":                                            ErrNoParent,
		"cannot create 'p/a/b': no such parent 'p/a'":                                      ErrNoParent,
		"cannot unmount '/p/a': Device busy":                                               ErrBusy,
		"cannot unmount '/p/a': pool or dataset is busy":                                   ErrBusy,
		"cannot destroy snapshot p/a@s: dataset is busy":                                   ErrBusy,
		"umount: /p/a: target is busy.\ncannot unmount '/p/a': umount failed":              ErrBusy,
		"cannot mount 'p/a': filesystem already mounted":                                   ErrMounted,
		"cannot mount 'p/a': encryption key not loaded":                                    ErrNoKey,
		"cannot create 'p/a': encryption root's key is not loaded or provided":             ErrNoKey,
		"cannot open 'p/a: dataset does not exist': permission denied":                     nil,
		"cannot destroy 'p/a': filesystem has children\nuse '-r':\np/a/b: dataset is busy": nil,
		"cannot open 'p': pool I/O is currently suspended":                                 nil,
	} {
		failure := &run.Error{Command: "zfs", Exit: 1, Stderr: stderr + "\n"}
		err := classify(failure)
		for _, kind := range kinds {
			if errors.Is(err, kind) != errors.Is(want, kind) {
				t.Errorf("%q: Is(%v) is %v", stderr, kind, errors.Is(err, kind))
			}
		}
		if !errors.Is(err, failure) || err.Error() != failure.Error() {
			t.Errorf("%q lost its command: %v", stderr, err)
		}
	}
	killed := &run.Error{Exit: run.NoExit, Stderr: "cannot open 'p/a': dataset does not exist\n", Cause: run.ErrTimeout}
	if errors.Is(classify(killed), ErrNotFound) {
		t.Error("a command that was killed proves nothing")
	}
}
