package facts

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// Owner is the record, of any ledger, that a tag names.
type Owner struct{ Ledger, Record ledger.ID }

// OwnerIn reads a tag. It is zero unless the tag was made for the thing of that name.
func OwnerIn(tag, name string) Owner {
	parts := strings.SplitN(tag, ":", 3)
	if len(parts) != 3 || parts[0] == "" || parts[1] == "" || parts[2] != name {
		return Owner{}
	}
	return Owner{ledger.ID(parts[0]), ledger.ID(parts[1])}
}

// OwnerOf reads a dataset's own tag.
func OwnerOf(dataset *zfsx.Dataset) Owner {
	if dataset == nil || !dataset.Owner.Local {
		return Owner{}
	}
	return OwnerIn(dataset.Owner.Value, dataset.Name)
}

// IsZero reports whether there was no such tag.
func (o Owner) IsZero() bool { return o == Owner{} }

// belowBase returns the part of a dataset's name that follows its pool, or its pool's crypt dataset.
func belowBase(dataset string) string {
	return strings.TrimPrefix(dataset, cmp.Or(CryptAbove(dataset), PoolOf(dataset))+"/")
}

// IsVolumeParent reports whether a dataset has the name of the one that holds a zone's volumes.
func IsVolumeParent(dataset string) bool { return path.Dir(belowBase(dataset)) == dataParent }

// SharedKindOf tells a template, or its snapshot, an image and a parent by name. It is empty for anything else.
func SharedKindOf(dataset string) ledger.SharedKind {
	switch name := belowBase(dataset); {
	case path.Dir(name) == templateParent:
		return ledger.Template
	case path.Dir(name) == imageParent:
		return ledger.Image
	case slices.Contains([]string{rootParent, sledRootParent, path.Dir(sledRootParent), dataParent, templateParent, imageParent}, name):
		return ledger.Container
	}
	return ""
}
