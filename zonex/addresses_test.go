package zonex

import (
	"reflect"
	"testing"
)

func TestParseNetwork(t *testing.T) {
	got, err := parseNetwork(`lo0/v4:static:ok:127.0.0.1/8
net0/v4:dhcp:ok:?
net0/v6:addrconf:tentative:fe80\:\:8\:20ff/10


Routing Table: IPv4
  Destination            Gateway          Flags  Ref     Use     Interface
-------------------- -------------------- ----- ----- ---------- ---------
default              192.0.2.1            UG        2        118 net0
127.0.0.1            127.0.0.1            UH        2         24 lo0

Routing Table: IPv6
default                     fe80::1                     UG      1       0 net0
`)
	want := Network{
		Addresses: []Address{
			{Link: "lo0", Name: "v4", Type: Static, State: "ok", Text: "127.0.0.1/8"},
			{Link: "net0", Name: "v4", Type: DHCP, State: "ok"},
			{Link: "net0", Name: "v6", Type: Addrconf, State: "tentative", Text: "fe80::8:20ff/10"},
		},
		Routers: []string{"192.0.2.1", "fe80::1"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := parseNetwork("\n"); err != nil || got.Addresses != nil {
		t.Errorf("a zone without addresses gives %+v, %v", got, err)
	}
	for _, garbled := range []string{"Welcome!\n\n", "\ndefault router UG\n"} {
		if _, err := parseNetwork(garbled); err == nil {
			t.Errorf("%q is read", garbled)
		}
	}
}
