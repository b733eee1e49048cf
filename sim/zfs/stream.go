package zfs

import (
	"encoding/json"
	"maps"
	"strings"
)

// stream is a full send of one snapshot, in the model's own format.
type stream struct {
	Label      string
	Properties values
	Files      []file
}

func (m *model) send(r *request) error {
	var sent stream
	err := m.withSnapshot(r.names[0], func(p *pool, d *dataset) (err error) {
		if p.keyMissing(d) {
			return fail("cannot send '%s': source key must be loaded", d.name)
		}
		_, sent.Label, _ = strings.Cut(d.name, "@")
		if r.options.Has('p') {
			sent.Properties = values{}
			maps.Copy(sent.Properties, p.parent(d).received)
			maps.Copy(sent.Properties, p.parent(d).local)
			delete(sent.Properties, "keylocation")
		}
		sent.Files, err = p.contents(d)
		return err
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(r.Stdout).Encode(sent)
}

func (m *model) receive(r *request) error {
	var sent stream
	if r.Stdin == nil || json.NewDecoder(r.Stdin).Decode(&sent) != nil || sent.Label == "" {
		return fail("cannot receive: invalid stream (bad magic number)")
	}
	name := r.names[0]
	return m.withPoolFor(name, func(p *pool) error {
		if p.byName[name] != nil {
			return fail("cannot receive new filesystem stream: destination '%s' exists\nmust specify -F to overwrite it", name)
		}
		d, err := p.makeFilesystem(birth{name: name, received: sent.Properties, files: sent.Files})
		if err != nil {
			return err
		}
		if err := p.addSnapshot(d, sent.Label, nil); err != nil {
			return err
		}
		p.trash = nil
		if err := p.save(); err != nil || r.options.Has('u') {
			return err
		}
		return p.mountNew(d, "filesystem")
	})
}
