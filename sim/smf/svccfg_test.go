package smf

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestValuesReadBack(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		for assignment, want := range map[string]string{
			`astring: a;b\c#d`:                     `astring a\;b\\c#d`,
			`astring: "a \"b\" \\ \n$*=" # remark`: `astring a\ \"b\"\ \\\ n$*=`,
			"astring: \"a\nb\"":                    "astring a\\\nb",
			`astring: ""`:                          `astring ""`,
			`astring: ()`:                          `astring `,
			"astring: (\"b\"\n\"a\")":              `astring b a`,
			`astring: "é"`:                         `astring é`,
			`count: (010 0x10 -1 "7")`:             `count 8 16 18446744073709551615 7`,
			`integer: -9223372036854775808`:        `integer -9223372036854775808`,
			`boolean: (t 0)`:                       `boolean true false`,
			`time: (1.5 2.000)`:                    `time 1.500000000 2`,
			`opaque: 0AfF`:                         `opaque 0aff`,
			`net_address: (fd00::1/64 10.0.0.1)`:   `net_address fd00::1/64 10.0.0.1`,
			`uri: http://h/`:                       `uri http://h/`,
		} {
			equal(f, f.batch("select svc:/site/app\nsetprop config/x = "+assignment), result{})
			f.expect("svcprop -c -t -p config/x "+app, prints("config/x "+want+"\n"))
		}
	})
}

func TestRejectedValues(t *testing.T) {
	for kind, values := range map[valueType][]string{
		typeCount:     {"", "abc", "08", "1_0", "0b1", "1 ", "18446744073709551616"},
		typeInteger:   {"9223372036854775808", "-9223372036854775809", "--1"},
		typeBoolean:   {"", "yes", "True"},
		typeTime:      {"1.", "1.0123456789", "1.x"},
		typeOpaque:    {"abc", "zz"},
		typeUstring:   {"\xff", strings.Repeat("a", 4095)},
		typeURI:       {"http://host"},
		typeFMRI:      {"svc:/1a"},
		typeAddress:   {"[::1]", "10.0.0.1:80", "10.0.0.1/33", "fe80::1%net0"},
		typeAddressV4: {"::1"},
		typeAddressV6: {"10.0.0.1"},
	} {
		for _, value := range values {
			if kind.accepts(value) {
				t.Errorf("%s accepts %q", kind, value)
			}
		}
	}
}

func TestBatchErrors(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		for line, want := range map[string]string{
			"add default":                       "Instance already exists.",
			"add 1234-abcd":                     "Invalid name.",
			"addpg config application":          "Property group already exists.",
			"addpg a.b application":             "Name, type, or flags are invalid.",
			"setprop none/x = astring: a":       `No such property group "none".`,
			"setprop config = a":                "Property names must contain a `/'.",
			"setprop config/new = a":            "Type required for new properties.",
			"setprop config/address = a b":      `Unknown type "a".`,
			"setprop config/x = astring: a b":   "Syntax error.",
			"setprop config/x = astring: a=b":   "Syntax error.",
			"setprop config/port = abc":         `Invalid "count" value "abc".`,
			"setprop config/a.b = astring: a":   `Invalid property name "a.b".`,
			"setprop config/x = astring: (a)":   `Multiple string values or string values with spaces must be quoted with '"'.`,
			"addpropvalue config/port time: 1":  `Property "port" is not of type "time:".`,
			"delprop config/none":               "No such property config/none.",
			"refresh":                           "Instance not selected.",
			"delete default":                    "Instance " + app + " may be running.  Use delete -f if it is not.",
			"frobnicate":                        `Unknown command "frobnicate".`,
			`select "default"`:                  "Syntax error.",
			"select svc:/none":                  "Pattern 'svc:/none' doesn't match any instances or services",
			"select svc:/milestone/multi-user*": "Pattern 'svc:/milestone/multi-user*' matches multiple instances:\n\tsvc:/milestone/multi-user\n\tsvc:/milestone/multi-user-server",
		} {
			equal(f, f.batch("select svc:/site/app\n"+line), fails(1, "svccfg (<stdin>, line 2): "+want))
		}
	})
}

func TestBatchStopsAndUndoesNothing(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		equal(f, f.batch("select svc:/site/app\nsetprop config/address = \"a\nb\"\nselect default\nsetprop config/port = 2\nadd x"),
			fails(1, `svccfg (<stdin>, line 4): No such property group "config".`))
		f.expect("svcprop -c -p config/address "+app, prints("a\\\nb\n"))
		equal(f, f.batch("end\nfrobnicate"), result{})
		f.expect("svccfg -s svc:/site/app addpropvalue config/port 1", result{})
		f.expect("svcprop -c -p config/port "+app, prints("1 1\n"))
	})
}

func TestLexerLimits(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		const set = "select svc:/site/app\nsetprop config/address = "
		equal(f, f.batch(set+`"`+strings.Repeat("a", 1000)+`"`), result{})
		equal(f, f.batch(set+`"`+strings.Repeat(`\\`, 512)+`"`), result{Code: 1, Stdout: "Input string too long, limit 1024\n"})
		equal(f, f.batch(set+`"a`), fails(1, `svccfg: unrecognized character "`))
		equal(f, f.batch(set+"\"a\\\nb\""), fails(1, `svccfg: unrecognized character "`))
		f.expect("svccfg -s svc:/site/app setprop config/port = count: ("+strings.Repeat(" 1", 1100)+" )", fails(1, "svccfg: Syntax error."))
		f.expect("svccfg -s svc:/site/app setprop config/address = astring:", result{})
		f.expect("svcprop -c -p config/address "+app, prints("astring:\n"))
		f.expect("svccfg export app", fails(99, "sledsim: not modelled: svccfg export"))
	})
}

func TestBundlesAreValidated(t *testing.T) {
	good := profile("default", "a\tb&#10;c")
	untyped := strings.Replace(good, "type='astring'", "", 1)
	scenario(t, func(f *fixture) {
		f.bootAndSettle()
		for document, want := range map[string]string{
			untyped:                                        "does not carry attribute type",
			manifest("app", "", ":true"):                   "document is not a profile",
			profile("default", "a & b"):                    "couldn't parse document",
			profile("default", "&#1;"):                     "couldn't parse document",
			profile("default", "a' x='b"):                  "attribute x is undeclared",
			"<service_bundle type='profile' name='p'/>":    "document has no DTD",
			strings.Replace(good, "enabled='true'", "", 1): "does not carry attribute enabled",
			strings.Replace(good, "astring", "count", 1):   `Invalid "count" value`,
		} {
			f.write("p.xml", document)
			if got := f.run("svccfg apply p.xml"); got.Code != 1 || !strings.Contains(got.Stderr, want) {
				f.Errorf("got %+v, want %q", got, want)
			}
		}
		f.write("p.xml", strings.Replace(untyped, `.1">`, `.1" [<!ENTITY % profile "INCLUDE"><!ENTITY % manifest "IGNORE">]>`, 1))
		f.expect("svccfg apply p.xml", result{})
		f.expect("svcprop -C -p config "+app, prints("config/address astring a\\ b\\\nc\n"))
	})
}

func TestZoneOption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		for line, want := range map[string]string{
			"svccfg -z nowhere list":     "svccfg: zone 'nowhere': entity not found",
			"svcs -z nowhere":            "svcs: invalid zone 'nowhere'",
			"svcadm -z nowhere enable a": "svcadm: invalid zone 'nowhere'",
			"svccfg -z z list":           "svccfg: Could not connect to repository server: repository server unavailable.",
			"svcadm -z z enable a":       "svcadm: Couldn't bind to configuration repository: repository server unavailable.",
			"svcprop -z z a":             "svcprop: Could not connect to configuration repository: repository server unavailable.",
		} {
			equal(f, f.call("", line, ""), fails(1, want))
		}
		f.expect("svcs -z z", fails(1, "svcs: svcs -z may only be used from the global zone"))
		f.facts.OldSvccfg = true
		equal(f, f.batch("list").Code, 2)
		f.facts.Plain = true
		equal(f, f.call("", "svcs -z nowhere", ""), fails(1, "svcs: zone 'nowhere': entity not found"))
	})
}

func TestChanges(t *testing.T) {
	for _, c := range []struct {
		line, stdin string
		want        bool
	}{
		{"svcs -Z", "", false},
		{"svcadm -z z restart a", "", true},
		{"svccfg -z z -s a listprop config", "", false},
		{"svccfg -s a refresh", "", true},
		{"svccfg -z z -f -", "select a\n# add b\nend\n", false},
		{"svccfg", "select a\nadd b\n", true},
		{"svccfg -f file", "", true},
	} {
		if words := strings.Fields(c.line); Changes(words[0], words[1:], c.stdin) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
