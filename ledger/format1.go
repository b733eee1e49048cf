package ledger

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"
)

// The types in this file are all that format 1 can hold. Never change them: they
// stand for a released program, which drops whatever they lack.

type record1 struct {
	Intent   intent1 `json:"intent"`
	Progress struct {
		Made    []string `json:"made,omitempty"`
		Freed   uint64   `json:"freed,omitempty"`
		Failure *struct {
			Boot   string    `json:"boot"`
			Time   time.Time `json:"time"`
			Reason string    `json:"reason"`
			Detail string    `json:"detail,omitempty"`
			Live   bool      `json:"live,omitempty"`
		} `json:"failure,omitempty"`
		Blocker string `json:"debt,omitempty"`
	} `json:"progress,omitzero"`
}

type intent1 struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Want       string `json:"want"`
	Spec       zone1  `json:"spec"`
	Revision   uint64 `json:"revision"`
	Epoch      uint64 `json:"incarnation"`
	Launches   uint64 `json:"launches"`
	LaunchBoot string `json:"launch_boot,omitempty"`
	Pool       pool1  `json:"pool,omitzero"`
	Root       string `json:"root,omitempty"`
	Volumes    []struct {
		Name     string `json:"name"`
		Dataset  string `json:"dataset"`
		Pool     pool1  `json:"pool"`
		Mount    string `json:"mount,omitempty"`
		Attached bool   `json:"attached,omitempty"`
	} `json:"volumes,omitempty"`
	Links      map[string]string `json:"links,omitempty"`
	OldLinks   []string          `json:"old_links,omitempty"`
	OldSecrets []string          `json:"old_secrets,omitempty"`
	Retired    struct {
		Services []struct {
			FMRI       string   `json:"fmri"`
			Properties []string `json:"properties,omitempty"`
			Dropped    bool     `json:"dropped,omitempty"`
		} `json:"services,omitempty"`
		Data map[string][]string `json:"data,omitempty"`
	} `json:"retired,omitzero"`
	Grace    *int64 `json:"grace,omitempty"`
	Disposal string `json:"disposal,omitempty"`
	Pause    *struct {
		Reason string `json:"reason,omitempty"`
		By     string `json:"by,omitempty"`
	} `json:"pause,omitempty"`
	Set         string `json:"set,omitempty"`
	Index       int    `json:"index,omitempty"`
	MemberPools []struct {
		Pool     pool1 `json:"pool"`
		Excluded bool  `json:"excluded,omitempty"`
	} `json:"seats,omitempty"`
}

type zone1 struct {
	Name        string            `json:"name"`
	EachPool    string            `json:"each_pool,omitempty"`
	MinPools    int               `json:"min_pools,omitempty"`
	Pool        string            `json:"pool,omitempty"`
	Brand       string            `json:"brand,omitempty"`
	InstallArgs []string          `json:"install_args,omitempty"`
	Images      []string          `json:"images,omitempty"`
	Root        string            `json:"root,omitempty"`
	OnBoot      string            `json:"on_boot,omitempty"`
	After       []string          `json:"after,omitempty"`
	NeedsTime   bool              `json:"needs_time,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Caps        struct {
		CPUPercent  uint64 `json:"cpu_percent,omitempty"`
		MemoryBytes uint64 `json:"memory_bytes,omitempty"`
	} `json:"caps,omitzero"`
	LimitPriv []string `json:"limitpriv,omitempty"`
	Devices   []string `json:"devices,omitempty"`
	Mounts    []struct {
		Source   string `json:"source"`
		Dir      string `json:"dir"`
		ReadOnly bool   `json:"read_only,omitempty"`
	} `json:"mounts,omitempty"`
	NICs []nic1 `json:"nics,omitempty"`
	Data []struct {
		Name       string            `json:"name"`
		Mount      string            `json:"mount,omitempty"`
		Pool       string            `json:"pool,omitempty"`
		Dataset    string            `json:"dataset,omitempty"`
		Properties map[string]string `json:"properties,omitempty"`
	} `json:"data,omitempty"`
	Services []struct {
		FMRI       string `json:"fmri"`
		Disabled   bool   `json:"disabled,omitempty"`
		Properties []struct {
			Name   string   `json:"name"`
			Type   string   `json:"type,omitempty"`
			Values []string `json:"values"`
			Secret bool     `json:"secret,omitempty"`
		} `json:"properties,omitempty"`
	} `json:"services,omitempty"`
}

type nic1 struct {
	Name    string `json:"name"`
	Over    string `json:"over"`
	MTU     int    `json:"mtu,omitempty"`
	MAC     string `json:"mac,omitempty"`
	VLAN    int    `json:"vlan,omitempty"`
	Address string `json:"address,omitempty"`
	Gateway string `json:"gateway,omitempty"`
}

type pool1 struct {
	Name string `json:"name"`
	GUID uint64 `json:"guid,string"`
}

type shared1 struct {
	Dataset string `json:"dataset"`
	Kind    string `json:"kind"`
	Pool    pool1  `json:"pool"`
	Zone    string `json:"zone,omitempty"`
}

func (r record1) isUnderstood() bool {
	in, zone := r.Intent, r.Intent.Spec
	return among(in.Want, "running", "stopped", "removed") && among(in.Disposal, "purge", "keep-data") &&
		among(zone.Brand, "omicron1", "sparse", "lipkg", "ipkg", "pkgsrc") &&
		among(zone.Root, "disposable", "keep") && among(zone.OnBoot, "start", "stop") &&
		!slices.ContainsFunc(zone.NICs, nic1.usesLaterWord)
}

func (n nic1) usesLaterWord() bool {
	return among(n.Over, "auto") || n.Address == "dhcp" || n.Address == "addrconf"
}

// Of a kept dataset, the most that such a program does is to forget it.
func (s shared1) isUnderstood() bool { return among(s.Kind, "container", "template", "kept") }

// among reports whether word is empty or one of words.
func among(word string, words ...string) bool { return word == "" || slices.Contains(words, word) }

// formatOf returns the oldest format that can hold value.
func formatOf[T Record | Shared](value T) int {
	var fits bool
	switch value := any(value).(type) {
	case Record:
		value.Intent, value.Dropped, value.SourcePools, value.SourceDatasets = essential(value.Intent), nil, nil, nil
		fits = survives[record1](value)
	case Shared:
		fits = survives[shared1](value)
	}
	if fits {
		return 1
	}
	return Format
}

// essential leaves out what every launch records and no zone needs in order to run.
func essential(in Intent) Intent {
	in.Digests, in.Earlier, in.Restores = nil, nil, 0
	return in
}

// survives reports whether value is the same after a program that knows only Old
// has read it and written it back.
func survives[Old interface{ isUnderstood() bool }, T Record | Shared](value T) bool {
	var old Old
	body := encode(value)
	if json.Unmarshal(body, &old) != nil || !old.isUnderstood() {
		return false
	}
	var back T
	rewritten, err := json.Marshal(old)
	return err == nil && (bytes.Equal(rewritten, body) || json.Unmarshal(rewritten, &back) == nil && bytes.Equal(encode(back), body))
}
