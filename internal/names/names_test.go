package names

import (
	"strings"
	"testing"
)

func TestChecks(t *testing.T) {
	long := func(n int) string { return strings.Repeat("a", n) }
	tests := map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"zone": {
			CheckZone,
			[]string{"a", "1a", "oxz_a-b.c", "Global", "sledctl", "1.2", long(63)},
			[]string{"", "-a", "_a", ".a", "a b", "é", "123", "global", "SUNWx", "OMNIx", "sledctl-1", "a\n", long(64)},
		},
		"link": {
			CheckLink,
			[]string{"a0", "a10", "e1000g0", "a_b.1", long(30) + "1"},
			[]string{"", "a", "a01", "0a0", "1", "a-b0", "-a0", long(31) + "1"},
		},
		"pool":    {CheckPool, []string{"rpool", "oxp_7b-24.a:b"}, []string{"", "1p", "-p", "a/b", "a b", "a@b"}},
		"dataset": {CheckDataset, []string{"p", "p/a b/-c"}, []string{"", "/p", "p/", "p//a", "p/..", "p/a@s", "-p/a", "p/" + long(254)}},
		"hook word": {
			CheckHookWord,
			[]string{"/a/b.tar.gz", "-e", "pub=https://x/y", "pkg:/a@1,2", "/é"},
			[]string{"", "a b", "a;b", "$(a)", "`a`", "a*", "~a", "#a", `a\`, "'", "a\n", "\u00a0", "\xff", long(1024)},
		},
		"zonecfg value": {
			CheckZonecfgValue,
			[]string{`a b;c=#\<&>`, "é"},
			[]string{"", `a"b`, "a\nb", "a\x00", "\xff", "\uffff", long(1001)},
		},
	}
	for kind, test := range tests {
		for _, text := range test.good {
			if err := test.check(text); err != nil {
				t.Errorf("%s %q: %v", kind, text, err)
			}
		}
		for _, text := range test.bad {
			if test.check(text) == nil {
				t.Errorf("%s %q was accepted", kind, text)
			}
		}
	}
}

func TestParseFMRI(t *testing.T) {
	for text, want := range map[string]FMRI{
		"svc:/a/b:c": "svc:/a/b:c", "a/b": "svc:/a/b:default", "a:i": "svc:/a:i", "/a": "svc:/a:default",
		"svc:a/b": "svc:/a/b:default", "svc://localhost/a:i": "svc:/a:i", "com.example,a/b": "svc:/com.example,a/b:default",
		"": "", "svc:/": "", "a:": "", "a:1f": "", "a//b": "", "a/*": "", "a:b:c": "", "a.b": "", "-a": "", "a b": "",
		"svc://other/a": "", strings.Repeat("a/", 60) + "a": "",
	} {
		if got, err := ParseFMRI(text); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseFMRI(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	if f := FMRI("svc:/a/b:c"); f.Service() != "svc:/a/b" || f.Instance() != "c" {
		t.Errorf("parts: %q, %q", f.Service(), f.Instance())
	}
}

func TestParseProperty(t *testing.T) {
	if p, err := ParseProperty("com.example,g/a-b_1"); err != nil || p.Group() != "com.example,g" || p.Name() != "a-b_1" {
		t.Errorf("got %q, %v", p, err)
	}
	for _, text := range []string{"", "a", "a/", "/a", "a/b/c", "a/1", "a/b.c", "a/b,c,d", "a/b c", "a/.,b"} {
		if _, err := ParseProperty(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestNormalize(t *testing.T) {
	const refused = "refused"
	for valueType, values := range map[ValueType]map[string]string{
		AString: {"": "", "010": "010", "a\n\t\"": "a\n\t\"", "a\x00": refused, "\x1b": refused, "\xff": refused},
		Boolean: {"t": "true", "0": "false", "yes": refused, "": refused},
		Count: {
			"0": "0", "07": "7", "0x10": "16", "+5": "5", "18446744073709551615": "18446744073709551615",
			"18446744073709551616": refused, "-1": refused, "010": refused, "08": refused, "0b1": refused, "1_0": refused, "1 1": refused, "": refused,
		},
		Integer:      {"-5": "-5", "-0x10": "-16", "-010": refused, "--1": refused, "1.0": refused},
		Time:         {"5": "5", "5.0": "5", "5.25": "5.250000000", "5.": refused, "-0.5": refused, "1.0000000001": refused},
		Opaque:       {"0aFF": "0aff", "abc": refused},
		NetAddress:   {"192.0.2.1/24": "192.0.2.1/24", "FD00::1": "FD00::1", "[::1]": refused, "192.0.2.1:80": refused, "fe80::1%a": refused},
		NetAddressV4: {"192.0.2.1": "192.0.2.1", "::1": refused},
		NetAddressV6: {"::1/64": "::1/64", "192.0.2.1": refused},
		URI:          {"http://h/": "http://h/", "a": "a", "http://h": refused, "": refused},
		FMRIValue: {
			"svc:/a": "svc:/a", "file://localhost/a": "file://localhost/a", "svc:/ab/c:d/:properties/g/p": "svc:/ab/c:d/:properties/g/p",
			"svc:/1": refused, "file:/": refused, "file:///": refused, "file://other/x": refused, "svc:/a/b": refused,
			"svc:/ab/:properties/": refused, "svc:/ab/:properties/g/": refused, "svc:/ab/:properties/g/p/q": refused,
		},
		"string": {"a": refused},
	} {
		for value, want := range values {
			got, err := valueType.Normalize(value)
			if err != nil {
				got = refused
			}
			if got != want {
				t.Errorf("%s %q: got %q (%v), want %q", valueType, value, got, err, want)
			}
		}
	}
	for _, valueType := range ValueTypes() {
		if _, err := valueType.Normalize("//s3cret"); err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s quotes the value: %v", valueType, err)
		}
	}
}

func TestQuoteSvccfg(t *testing.T) {
	if got, err := QuoteSvccfg("a\\\"\n;"); got != "\"a\\\\\\\"\n;\"" || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for value, fits := range map[string]bool{strings.Repeat("a", 998): true, strings.Repeat("a", 999): false, strings.Repeat(`"`, 500): false, "\x00": false} {
		if _, err := QuoteSvccfg(value); (err == nil) != fits {
			t.Errorf("%d bytes: %v", len(value), err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]uint64{
		"4G": 4 << 30, "4GiB": 4 << 30, "4g": 4 << 30, "4GB": 4 << 30, "4 Gi": 4 << 30, "1.5T": 3 << 39, "1024": 1024, "010": 10,
		"0": 0, "5B": 5, ".5K": 512, "1.1K": 1126, "18446744073709551615": 1<<64 - 1,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "G", "-1G", "4X", "4GG", "1e3", "1,5G", "1.2.3", "16E", "0x10", "inf", "."} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d", text, got)
		}
	}
}
