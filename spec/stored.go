package spec

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// The ledger stores a lone path, address or gateway as a plain string, which is all that its first format can hold.

func isJSONString(text []byte) bool { return bytes.HasPrefix(text, []byte(`"`)) }

// String returns the image's path or URL.
func (i Image) String() string { return cmp.Or(i.Path, i.URL) }

type imageFields Image

// MarshalJSON writes the stored form.
func (i Image) MarshalJSON() ([]byte, error) {
	if i == (Image{Path: i.Path}) {
		return json.Marshal(i.Path)
	}
	return json.Marshal(imageFields(i))
}

// UnmarshalJSON reads the stored form.
func (i *Image) UnmarshalJSON(text []byte) error {
	*i = Image{}
	if isJSONString(text) {
		return json.Unmarshal(text, &i.Path)
	}
	return json.Unmarshal(text, (*imageFields)(i))
}

type nicFields NIC

type storedNIC struct {
	nicFields
	Address oneOrMore `json:"address,omitempty"`
	Gateway oneOrMore `json:"gateway,omitempty"`
}

// MarshalJSON writes the stored form.
func (n NIC) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedNIC{nicFields(n), n.Addresses, n.Gateways})
}

// UnmarshalJSON reads the stored form.
func (n *NIC) UnmarshalJSON(text []byte) error {
	var stored storedNIC
	err := json.Unmarshal(text, &stored)
	*n = NIC(stored.nicFields)
	n.Addresses, n.Gateways = stored.Address, stored.Gateway
	return err
}

type oneOrMore []string

func (l oneOrMore) MarshalJSON() ([]byte, error) {
	if len(l) == 1 {
		return json.Marshal(l[0])
	}
	return json.Marshal([]string(l))
}

func (l *oneOrMore) UnmarshalJSON(text []byte) error {
	if isJSONString(text) {
		*l = oneOrMore{""}
		return json.Unmarshal(text, &(*l)[0])
	}
	return json.Unmarshal(text, (*[]string)(l))
}
