package zonecfg_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func TestBadScriptsNameTheCause(t *testing.T) {
	for script, want := range map[string]string{
		"create\nsett brand=lx":                               `line 2: "sett" is not a zonecfg command`,
		"\nadd net\nset physical=a0":                          "line 2: this net has no end",
		"add net\nadd fs":                                     "line 2: the net on line 1 needs its end first",
		"add attr; set name=a; end":                           "line 1: attr a: type is not set",
		`set bootargs="-v`:                                    "line 1: a double quote is not closed",
		"set max-lwps=5":                                      "line 1: max-lwps: 5 is too small; the least is 100",
		"remove dataset name=a":                               "line 1: no dataset matches",
		"set zonepath=/a\ncreate":                             "line 2: a second create would discard",
		"create -a /zones/a":                                  "line 1: create -a cannot be followed without its host",
		strings.Repeat("verify;", 20001):                      "line 1: more than 20000 commands",
		strings.Repeat("add device; set match=a; end\n", 2):   "line 2: device a is there already",
		"set fs-allowd=ufs":                                   "fs-allowd: zonecfg has no property fs-allowd; did you mean fs-allowed?",
		"set pool=a; add dedicated-cpu; set ncpus=1; end":     "dedicated-cpu: a zone cannot have both it and pool",
		"add net; set physical=a0; set address=fd00::1; end;": "net a0: an IPv6 address needs its prefix length",
	} {
		c, err := zonecfg.Parse(script)
		if err == nil {
			err = c.Check()
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", script, err, want)
		}
	}
}

func TestXMLSaysWhatAnExportSays(t *testing.T) {
	got := must(zonecfg.ParseXML([]byte(`<?xml version="1.0" encoding="UTF-8"?>
		<!DOCTYPE zone PUBLIC "-//Sun Microsystems Inc//DTD Zones//EN" "file:///usr/share/lib/xml/dtd/zonecfg.dtd.1">
		<zone name="a" zonepath="/zones/a" autoboot="true" brand="lx" debugid="3" hostid="">
		<filesystem special="/srv" directory="/a &amp; b" type="lofs"><fsoption name="ro"/></filesystem>
		<network physical="a0" address="192.0.2.7/24"><net-attr name="mtu" value="9000"/></network>
		<tmp_pool importance="5"/><pset ncpu_min="2" ncpu_max="2"/><mcap physcap="1073741824"/></zone>`)))
	same(t, "XML", got, must(zonecfg.Parse(`set zonepath=/zones/a; set autoboot=true; set brand=lx; set ip-type=shared
		add fs; set special=/srv; set dir="/a & b"; set type=lofs; add options ro; end
		add net; set physical=a0; set address=192.0.2.7/24; add property (name=mtu,value="9000"); end
		add dedicated-cpu; set ncpus=2; set importance=5; end; add capped-memory; set physical=1G; end`)))
	if _, err := zonecfg.ParseXML([]byte(`<zone name="a"><future/></zone>`)); !errors.Is(err, zonecfg.ErrUnknownElement) {
		t.Errorf("an unknown element gave %v", err)
	}
}

func TestDriftIsOnlyWhatIsDeclared(t *testing.T) {
	have := must(zonecfg.Parse(`set autoboot=true; set limitpriv=default; set hostid=1; add capped-memory; set physical=1.2G; set swap=1G; end
		add net; set physical=a0; set mac-addr=2:8:20:0:0:1; end`))
	want := must(zonecfg.Parse(`set autoboot=false; add capped-memory; set physical=1234M; set swap=2G; end
		add net; set physical=a0; end; add dataset; set name=tank/a; end`))
	const expected = "[autoboot is true, not false zone.max-swap is 1G, not 2G dataset tank/a is missing]"
	if got := fmt.Sprint(have.Drift(want)); got != expected {
		t.Errorf("got %s, want %s", got, expected)
	}
}

func TestTextThatWouldEndItsQuotesIsRefused(t *testing.T) {
	base := must(zonecfg.Parse("create -t sparse; set zonepath=/a"))
	for _, text := range []string{`a"; set autoboot=true`, "a\nexit"} {
		if script, err := base.WithAttr("comment", text).Create(); err == nil {
			t.Errorf("%q went into %s", text, script)
		}
	}
}
