package zfs

import (
	"errors"
	"slices"
)

// A pool is filled by reserving it, not by writing: files count only towards
// `used`, `referenced` and quotas. To keep listings cheap, these weigh only the
// files of a volume, or of a filesystem that is zoned or has a quota.
const filesystemBytes = 96 << 10

func (d *dataset) bytes(property string) uint64 {
	value, _ := d.own(property)
	return number(value)
}

// ownUse is what a filesystem uses apart from its children.
func (d *dataset) ownUse() uint64 { return max(filesystemBytes, d.bytes("refreservation")) }

func (p *pool) used(d *dataset) uint64 {
	if p.usage == nil {
		p.usage = make(map[string]uint64, len(p.datasets))
		for _, d := range slices.Backward(p.datasets) {
			p.usage[d.name] += d.ownUse()
			p.usage[parentOf(d.name)] += max(p.usage[d.name], d.bytes("reservation"))
		}
	}
	return p.usage[d.name]
}

// weight is the space that a dataset's own files take. With surely, any dataset is weighed.
func (p *pool) weight(d *dataset, surely bool) uint64 {
	if d.of != nil || !surely && !d.isVolume() && d.bytes("quota") == 0 && d.bytes("refquota") == 0 && !p.zoned(d) {
		return 0
	}
	bytes, known := p.weights[d.name]
	if !known {
		files, _ := p.contents(d) // what vanishes meanwhile weighs nothing
		for _, entry := range files {
			bytes += entry.weight
		}
		if p.weights == nil {
			p.weights = map[string]uint64{}
		}
		p.weights[d.name] = bytes
	}
	return bytes
}

// written is what the files at and below d add to its use.
func (p *pool) written(top *dataset, surely bool) (bytes uint64) {
	for _, d := range p.family(top, true) {
		bytes += minus(filesystemBytes+p.weight(d, surely), d.ownUse())
	}
	return bytes
}

func minus(a, b uint64) uint64 { return a - min(a, b) }

// room is what a filesystem and its children can still take.
func (p *pool) room(d *dataset) uint64 {
	used := p.used(d)
	// ZFS keeps a 32nd of the pool for itself.
	room := minus(p.Size-p.Size/32, max(used, d.bytes("reservation")))
	if parent := p.parent(d); parent != nil {
		room = p.room(parent)
	}
	room += minus(d.bytes("reservation"), used)
	if quota := d.bytes("quota"); quota != 0 {
		room = min(room, minus(quota, used))
	}
	return room
}

// space answers the properties that count bytes.
func (p *pool) space(d *dataset, property string) (bytes uint64, ok bool) {
	switch property {
	case "used", "logicalused":
		return p.used(d) + p.written(d, false), true
	case "referenced", "logicalreferenced", "usedbydataset":
		return filesystemBytes + p.weight(d, false), true
	case "usedbychildren":
		return p.used(d) - d.ownUse(), true
	case "usedbyrefreservation":
		return d.ownUse() - filesystemBytes, true
	case "available":
		room := p.room(d) + d.ownUse() - filesystemBytes
		if quota := d.bytes("refquota"); quota != 0 {
			room = min(room, minus(quota, filesystemBytes+p.weight(d, false)))
		}
		if quota := d.bytes("quota"); quota != 0 {
			room = min(room, minus(quota, p.used(d)+p.written(d, false))+d.ownUse()-filesystemBytes)
		}
		return room, true
	}
	return 0, false
}

// fits checks new quotas and reservations against a filesystem's use and room.
func fits(settings values, referenced, used, room uint64) error {
	quota, refquota := number(settings["quota"]), number(settings["refquota"])
	reserved := max(number(settings["reservation"]), number(settings["refreservation"]))
	if quota != 0 && quota < used || refquota != 0 && refquota < referenced {
		return errors.New("size is less than current used or reserved space")
	}
	if reserved > used+room || quota != 0 && reserved > quota {
		return errors.New("size is greater than available space")
	}
	return nil
}
