package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
	// SharedID stands for the record in the tags of containers and templates.
	SharedID ledger.ID = "shared"
	// TemplateSnapshot follows a template's name to give what roots are cloned from.
	TemplateSnapshot = "@ready"

	cryptDataset      = "crypt"
	zoneContainer     = "zone"
	dataContainer     = "data"
	templateContainer = "template"
)

// OwnerTag is the value that proves a dataset or zone to be one record's.
func (w World) OwnerTag(id ledger.ID, name string) string {
	return string(w.Ledger.ID) + ":" + string(id) + ":" + name
}

// Owns reports whether the dataset's own tag names it and that record.
func (w World) Owns(id ledger.ID, dataset *zfsx.Dataset) bool {
	return dataset.Owner.Local && dataset.Owner.Value == w.OwnerTag(id, dataset.Name)
}

// Tagged gives the properties that make a new dataset that record's.
func (w World) Tagged(id ledger.ID, dataset string) map[string]string {
	return map[string]string{zfsx.OwnerProperty: w.OwnerTag(id, dataset)}
}

// Stamp is the value of sledctl:ready: this root was completed in that boot,
// for that incarnation, from those images.
type Stamp struct {
	Boot        ledger.BootID
	Incarnation uint64
	Digest      string
}

func (s Stamp) String() string { return fmt.Sprintf("%s:%d:%s", s.Boot, s.Incarnation, s.Digest) }

// StampOf reads a dataset's own sledctl:ready.
func StampOf(dataset *zfsx.Dataset) (Stamp, bool) {
	if dataset == nil || !dataset.Ready.Local {
		return Stamp{}, false
	}
	parts := strings.Split(dataset.Ready.Value, ":")
	if len(parts) != 3 {
		return Stamp{}, false
	}
	incarnation, err := strconv.ParseUint(parts[1], 10, 64)
	return Stamp{ledger.BootID(parts[0]), incarnation, parts[2]}, err == nil
}

// Stamp is the one that this record's root gets now.
func (f *Facts) Stamp() Stamp { return Stamp{f.Boot, f.Record.Incarnation, f.Image.Digest} }

// HasOldImage reports whether the record's root was made from other images than these.
func (w World) HasOldImage(record *ledger.Record, storage Pools, now ImageID) bool {
	root := storage.Dataset(record.Pool, record.Root)
	stamp, ready := StampOf(root)
	return ready && record.Spec.Root == spec.Disposable && w.Owns(record.ID, root) &&
		stamp.Incarnation == record.Incarnation && stamp.Digest != "" && now.Digest != "" && stamp.Digest != now.Digest
}

// Hash gives 32 hex digits that depend on every part and on their order.
func Hash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// base is the dataset under which a pool's roots, data and templates go.
func base(pool string, tree *zfsx.Tree) string {
	crypt := path.Join(pool, cryptDataset)
	if _, ok := tree.Get(crypt); ok {
		return crypt
	}
	return pool
}

// TemplateOn names the template for a key on a pool.
func TemplateOn(pool ledger.Pool, tree *zfsx.Tree, key string) ledger.Shared {
	dataset := path.Join(base(pool.Name, tree), templateContainer, key)
	return ledger.Shared{Dataset: dataset, Kind: ledger.Template, Pool: pool, Zone: names.ScratchPrefix + Hash(dataset)}
}

// TemplateReady reports whether roots may be cloned from the template.
func (w World) TemplateReady(tree *zfsx.Tree, name string) bool {
	dataset, ok := tree.Get(name)
	if !ok || !w.Owns(SharedID, dataset) {
		return false
	}
	_, stamped := StampOf(dataset)
	_, snapshotted := tree.Get(name + TemplateSnapshot)
	return stamped && snapshotted
}

func poolOf(dataset string) string {
	pool, _, _ := strings.Cut(dataset, "/")
	return pool
}

// within reports whether a dataset, snapshot or path is parent or lies below it.
func within(name, parent string) bool {
	rest, ok := strings.CutPrefix(name, parent)
	return ok && (rest == "" || rest[0] == '/' || rest[0] == '@')
}

// CryptDataset gives the pool's crypt dataset if name lies under it, else "".
func CryptDataset(name string) string {
	if crypt := path.Join(poolOf(name), cryptDataset); within(name, crypt) {
		return crypt
	}
	return ""
}
