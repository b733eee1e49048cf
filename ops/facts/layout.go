package facts

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// The forms in this file are stored on hosts, and so are a lasting format.
const (
	// SharedID stands for the record in the tags of parents and templates.
	SharedID ledger.ID = "shared"
	// TemplateSnapshot follows a template's name to give what roots are cloned from.
	TemplateSnapshot = "@ready"

	cryptDataset   = "crypt"
	rootParent     = "zone"
	sledRootParent = "sledctl/zone"
	dataParent     = "data"
	templateParent = "template"
	linkDigits     = 20
)

// Hash returns 32 hex digits that depend on every part and on their order.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// Tag is the value that proves a dataset or zone to be one record's.
func (w World) Tag(id ledger.ID, name string) string {
	return string(w.Ledger.ID) + ":" + string(id) + ":" + name
}

// Owns reports whether the dataset's own tag names it and that record.
func (w World) Owns(id ledger.ID, dataset *zfsx.Dataset) bool {
	return dataset != nil && dataset.Owner.Local && dataset.Owner.Value == w.Tag(id, dataset.Name)
}

// Tagged returns the properties that make a new dataset that record's.
func (w World) Tagged(id ledger.ID, dataset string) map[string]string {
	return map[string]string{zfsx.OwnerProperty: w.Tag(id, dataset)}
}

// Tag is World.Tag for this record.
func (f *Zone) Tag(name string) string { return f.World.Tag(f.Record.ID, name) }

// Tagged is World.Tagged for this record.
func (f *Zone) Tagged(dataset string) map[string]string { return f.World.Tagged(f.Record.ID, dataset) }

// Owns is World.Owns for this record.
func (f *Zone) Owns(dataset *zfsx.Dataset) bool { return f.World.Owns(f.Record.ID, dataset) }

// Stamp is the value of sledctl:ready: this root was completed in that boot,
// for that epoch, from those images.
type Stamp struct {
	Boot   ledger.BootID
	Epoch  uint64
	Digest string
	// Build is a hash of the OS build that installed a kept root from layers.
	Build string
}

func (s Stamp) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s:%d:%s+%s", s.Boot, s.Epoch, s.Digest, s.Build), "+")
}

// StampOf reads a dataset's own sledctl:ready.
func StampOf(dataset *zfsx.Dataset) (Stamp, bool) {
	if dataset == nil || !dataset.Ready.Local {
		return Stamp{}, false
	}
	parts := strings.Split(dataset.Ready.Value, ":")
	if len(parts) != 3 {
		return Stamp{}, false
	}
	epoch, err := strconv.ParseUint(parts[1], 10, 64)
	digest, build, _ := strings.Cut(parts[2], "+")
	return Stamp{ledger.BootID(parts[0]), epoch, digest, build}, err == nil
}

// Stamp is the one that this record's root gets now.
func (f *Zone) Stamp() Stamp {
	stamp := Stamp{Boot: f.World.Boot, Epoch: f.Record.Epoch, Digest: f.Image.Digest}
	if f.Build != "" {
		stamp.Build = Hash(f.Build)
	}
	return stamp
}

// CryptOn is the name of a pool's encrypted dataset.
func CryptOn(pool string) string { return path.Join(pool, cryptDataset) }

// CryptAbove returns the pool's crypt dataset if name lies under it, else "".
func CryptAbove(name string) string {
	if crypt := CryptOn(PoolOf(name)); Within(name, crypt) {
		return crypt
	}
	return ""
}

// Base is the dataset under which a pool's roots, data and templates go.
func Base(pool string, tree *zfsx.Tree) string {
	if _, ok := tree.Get(CryptOn(pool)); ok {
		return CryptOn(pool)
	}
	return pool
}

// RootUnder names a zone's root. A sled's agent destroys or moves all that is
// in a pool's own zone dataset, so there the roots have a parent of sledctl's.
func (w World) RootUnder(base, zone string) string {
	if w.Ledger.Host == ledger.Sled {
		return path.Join(base, sledRootParent, zone)
	}
	return path.Join(base, rootParent, zone)
}

// RootsUnder lists every name that a zone's root may have there.
func RootsUnder(base, zone string) []string {
	return []string{path.Join(base, sledRootParent, zone), path.Join(base, rootParent, zone)}
}

// IsRootName reports whether a dataset lies directly in one of its pool's parents of roots.
func IsRootName(dataset string) bool {
	pool, parent := PoolOf(dataset), path.Dir(dataset)
	under := strings.TrimPrefix(strings.TrimPrefix(parent, CryptOn(pool)+"/"), pool+"/")
	return parent != pool && (under == rootParent || under == sledRootParent)
}

// SafeRoot is the name that a record's root is to have, out of the sled agent's reach.
func (w World) SafeRoot(in ledger.Intent) string {
	if in.Spec.Zonepath != "" || !w.InAgentsReach(in.Root) {
		return in.Root
	}
	return w.RootUnder(cmp.Or(CryptAbove(in.Root), PoolOf(in.Root)), path.Base(in.Root))
}

// InAgentsReach reports whether a sled's agent would destroy or move the dataset.
func (w World) InAgentsReach(dataset string) bool {
	return w.Ledger.Host == ledger.Sled && Within(path.Dir(dataset), path.Join(cmp.Or(CryptAbove(dataset), PoolOf(dataset)), rootParent))
}

// VolumeUnder names a zone's data or disk.
func VolumeUnder(base, zone, volume string) string { return path.Join(base, dataParent, zone, volume) }

// ZoneOf names the zone that a root or a volume was made for.
func ZoneOf(dataset string) string {
	if IsVolumeName(dataset) {
		return path.Base(path.Dir(dataset))
	}
	return path.Base(dataset)
}

// IsVolumeName tells a name from VolumeUnder from that of a root.
func IsVolumeName(dataset string) bool {
	return path.Dir(path.Dir(dataset)) == path.Join(cmp.Or(CryptAbove(dataset), PoolOf(dataset)), dataParent)
}

// SameMount reports whether two paths are given and are the same place.
func SameMount(a, b string) bool { return a != "" && path.Clean(a) == path.Clean(b) }

// AsideName is what an old root is renamed to. The GUID in it stands in for a new tag.
func AsideName(root *zfsx.Dataset) string { return fmt.Sprintf("%s-old-%x", root.Name, root.GUID) }

// OwnsAside reports whether a dataset is a root that this record set aside.
func (f *Zone) OwnsAside(dataset *zfsx.Dataset) bool {
	was, renamed := strings.CutSuffix(dataset.Name, fmt.Sprintf("-old-%x", dataset.GUID))
	return renamed && dataset.Owner.Local && dataset.Owner.Value == f.Tag(was)
}

// TemplateOn names the template for a key on a pool.
func TemplateOn(pool ledger.Pool, tree *zfsx.Tree, key string) ledger.Shared {
	dataset := path.Join(Base(pool.Name, tree), templateParent, key)
	return ledger.Shared{Dataset: dataset, Kind: ledger.Template, Pool: pool, Zone: names.ScratchPrefix + Hash(dataset)}
}

// TemplateReady reports whether roots may be cloned from the template. It is stamped after its snapshot is taken.
func (w World) TemplateReady(tree *zfsx.Tree, name string) bool {
	dataset, _ := tree.Get(name)
	_, stamped := StampOf(dataset)
	return stamped && w.Owns(SharedID, dataset)
}

// GeneratedLink names a NIC's VNIC. It is unguessable, as the record's id is.
func GeneratedLink(id ledger.ID, nic string) string {
	return "sled" + Hash(string(id), nic)[:linkDigits] + "_0"
}

// IsGeneratedLink reports whether a link has a name of that form.
func IsGeneratedLink(name string) bool {
	digits, ok := strings.CutPrefix(name, "sled")
	return ok && len(digits) == linkDigits+2 && strings.HasSuffix(digits, "_0") && strings.Trim(digits[:linkDigits], "0123456789abcdef") == ""
}

// MACOf is the address of a NIC for life: the spec's, the one it was adopted
// with, or a locally administered one that follows from the record's id.
func MACOf(in ledger.Intent, nic spec.NIC) string {
	for _, text := range []string{nic.MAC, in.MACs[nic.Name]} {
		if mac, err := names.ParseMAC(text); err == nil {
			return mac.String()
		}
	}
	sum := sha256.Sum256([]byte(string(in.ID) + "\x00mac\x00" + nic.Name))
	return net.HardwareAddr(append([]byte{0x02}, sum[:5]...)).String()
}

// SameMAC compares two addresses, however they are spelled.
func SameMAC(a, b string) bool {
	x, errX := names.ParseMAC(a)
	y, errY := names.ParseMAC(b)
	return errX == nil && errY == nil && x == y
}

// FormerMAC is the key, among a record's MACs, of the address that an earlier spec gave a link.
func FormerMAC(link string) string { return "was " + link }

// ManagesLink reports whether sledctl makes and deletes the NIC's link.
func ManagesLink(nic spec.NIC) bool { return nic.Over != "" && !nic.GlobalNIC }

// PoolOf returns the first part of a dataset's name.
func PoolOf(dataset string) string {
	pool, _, _ := strings.Cut(dataset, "/")
	return pool
}

// Within reports whether a dataset, snapshot or path is parent or lies below it.
func Within(name, parent string) bool {
	rest, ok := strings.CutPrefix(name, parent)
	return ok && (rest == "" || rest[0] == '/' || rest[0] == '@')
}
