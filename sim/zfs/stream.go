package zfs

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
)

// streamMagic starts a stream as a real one starts: a BEGIN record, whose magic number is at byte 8.
const streamMagic = "\x00\x00\x00\x00\x00\x00\x00\x00\xac\xcb\xba\xf5\x02\x00\x00\x00"

// IsStream reports whether a file that starts with head is a send stream, of either backend.
func IsStream(head []byte) bool {
	return len(head) >= len(streamMagic) && bytes.HasPrefix(head[8:], []byte(streamMagic[8:]))
}

// sentDataset is one filesystem or volume in a stream. After the magic
// number, a stream is a list of these, parents first, in gob.
type sentDataset struct {
	// Path is its name after that of the stream's top dataset.
	Path       string
	Properties values
	// BlockSize is a volume's.
	BlockSize string
	// A raw stream has its encryption, and the digest of an encryption root's key.
	Encryption, KeyFormat, Key string
	Snapshots                  []sentSnapshot
}

type sentSnapshot struct {
	Label, GUID, Created, VolSize string
	Properties                    values
	Files                         []file
}

func (d *dataset) sentProperties() values {
	sent := values{}
	maps.Copy(sent, d.received)
	maps.Copy(sent, d.local)
	delete(sent, "keylocation")
	delete(sent, "volsize")
	return sent
}

func (m *model) send(r *request) error {
	replicate, raw := r.options.Has('R'), r.options.Has('w')
	withProperties := replicate || r.options.Has('p')
	var sent []sentDataset
	err := m.withSnapshot(r.names[0], func(p *pool, top *dataset) error {
		for _, last := range p.snapshotsLike(top.of, labelOf(top.name), replicate) {
			d := last.of
			one := sentDataset{Path: d.name[len(top.of.name):], BlockSize: d.fixed["volblocksize"]}
			switch root := p.keyRoot(d); {
			case root == nil:
			case raw && (root == d || d == top.of):
				one.Encryption, one.KeyFormat, one.Key = d.fixed["encryption"], d.fixed["keyformat"], root.key
			case raw:
				one.Encryption = d.fixed["encryption"]
			case withProperties:
				return fail("cannot send %s: encrypted dataset %s may not be sent with properties without the raw flag", top.name, d.name)
			case p.keyMissing(d):
				return fail("cannot send '%s': source key must be loaded", top.name)
			}
			snapshots := []*dataset{last}
			if replicate {
				snapshots = d.snapshots[:slices.Index(d.snapshots, last)+1]
			}
			for _, snapshot := range snapshots {
				packed, err := p.pack(snapshot)
				if err != nil {
					return err
				}
				if withProperties {
					one.Properties, packed.Properties = d.sentProperties(), snapshot.sentProperties()
				}
				one.Snapshots = append(one.Snapshots, packed)
			}
			sent = append(sent, one)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.Printf("%s", streamMagic)
	return gob.NewEncoder(r.Stdout).Encode(sent)
}

func (p *pool) pack(d *dataset) (sentSnapshot, error) {
	files, err := p.contents(d)
	for i, entry := range files {
		err = errors.Join(err, entry.eachExtent(func(part extent) error {
			files[i].Extents = append(files[i].Extents, part)
			return nil
		}))
	}
	return sentSnapshot{Label: labelOf(d.name), GUID: p.value(d, "guid"), Created: d.created, VolSize: d.fixed["volsize"], Files: files}, err
}

const receiving = "cannot receive new filesystem stream"

func readStream(stdin io.Reader) (sent []sentDataset, err error) {
	in := bufio.NewReader(cmp.Or[io.Reader](stdin, strings.NewReader("")))
	head := make([]byte, len(streamMagic))
	if _, err := io.ReadFull(in, head); err != nil {
		return nil, fail("cannot receive: failed to read from stream")
	} else if !IsStream(head) {
		return nil, fail("cannot receive: invalid stream (bad magic number)")
	}
	if gob.NewDecoder(in).Decode(&sent) != nil || len(sent) == 0 {
		return nil, fail("%s: checksum mismatch or incomplete stream", receiving)
	}
	return sent, nil
}

func (m *model) receive(r *request) error {
	given, err := assignments(r.options.Values('o'))
	if err != nil {
		return err
	}
	sent, err := readStream(r.Stdin)
	if err != nil {
		return err
	}
	name := filesystemOf(r.names[0])
	if label := labelOf(r.names[0]); label != "" && len(sent)+len(sent[0].Snapshots) > 2 {
		return fail("cannot receive: cannot specify snapshot name for multi-snapshot stream")
	} else if label != "" {
		sent[0].Snapshots[0].Label = label
	}
	return m.withPoolFor(name, func(p *pool) error {
		var made []*dataset
		for _, one := range sent {
			for _, excluded := range r.options.Values('x') {
				delete(one.Properties, excluded)
			}
			d, err := p.receive(name+one.Path, one, given, r.options.Has('F'))
			if err != nil {
				return err
			}
			made, given = append(made, d), nil
		}
		if r.options.Has('u') {
			return nil
		}
		return p.mountAll(slices.DeleteFunc(made, func(d *dataset) bool { return !p.automounts(d) }))
	})
}

// receive makes or, with force, overwrites one dataset, and leaves it unmounted.
func (p *pool) receive(name string, sent sentDataset, given values, force bool) (d *dataset, err error) {
	last := sent.Snapshots[len(sent.Snapshots)-1]
	switch d = p.byName[name]; {
	case d == nil && p.byName[parentOf(name)] == nil:
		return nil, fail("%s\n%s: dataset does not exist", errNoDataset(parentOf(name)), receiving)
	case d == nil:
		b := birth{name: name, given: values{}, received: sent.Properties, files: last.Files, volume: sent.BlockSize != "", sparse: true}
		if maps.Copy(b.given, given); b.volume {
			b.given["volsize"], b.given["volblocksize"] = last.VolSize, sent.BlockSize
		}
		d, err = p.makeFilesystem(b)
	case !force:
		err = fail("%s: destination '%s' exists\nmust specify -F to overwrite it", receiving, name)
	default:
		err = p.overwrite(d, sent, given)
	}
	if err != nil {
		return nil, err
	}
	if sent.Key != "" {
		d.key = sent.Key
		d.local.set("keylocation", "prompt")
		for property, value := range (values{"encryption": sent.Encryption, "keyformat": sent.KeyFormat, "encryptionroot": name}) {
			d.fixed.set(property, value)
		}
	}
	for _, one := range sent.Snapshots {
		p.txg++
		snapshot := p.addSnapshot(d, one.Label)
		snapshot.created, snapshot.received = one.Created, one.Properties
		if snapshot.fixed.set("guid", one.GUID); d.isVolume() {
			snapshot.fixed["volsize"] = one.VolSize
		}
		if err := writeTree(p.store(snapshot), one.Files); err != nil {
			return nil, err
		}
	}
	return d, p.save()
}

// overwrite gives an existing dataset a stream's files. It keeps its local properties and its children.
func (p *pool) overwrite(d *dataset, sent sentDataset, given values) error {
	settings, err := validate(given, d, settable, p.zoned(d))
	switch snapshots := p.snapshotsOf(d); {
	case err != nil:
		return fail("%s: %s", receiving, err)
	case len(snapshots) > 0:
		return fail("%s: destination has snapshots (eg. %s)\nmust destroy them to overwrite it", receiving, snapshots[0].name)
	case d.origin != "":
		return fail("%s: destination '%s' is a clone\nmust destroy it to overwrite it", receiving, d.name)
	case p.keyRoot(d) != nil || sent.Encryption != "":
		return fail("%s: zfs receive -F cannot be used to destroy an encrypted filesystem or overwrite an unencrypted one with an encrypted one", receiving)
	case d.isVolume() != (sent.BlockSize != ""):
		return fail("%s: invalid backup stream", receiving)
	case d.isVolume() && p.box.busy(d.name):
		return fail("%s: dataset is busy", receiving)
	}
	if err := p.writable(receiving); err != nil {
		return err
	}
	if _, err := p.unmountAll(p.followers(d, "mountpoint"), false); err != nil {
		return err
	}
	last := sent.Snapshots[len(sent.Snapshots)-1]
	if d.received = sent.Properties; d.isVolume() {
		d.local["volsize"], d.fixed["volblocksize"] = last.VolSize, sent.BlockSize
	}
	for property, value := range settings {
		d.local.set(property, value)
	}
	return p.replaceContents(d, slices.Clone(last.Files))
}
