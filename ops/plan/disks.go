package plan

import (
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
)

// DiskChange refuses what a new spec asks of a disk that exists, and that could not come true.
func DiskChange(old *ledger.Record, next spec.Zone, storage facts.Pools) *facts.Obstacle {
	for _, disk := range next.Disks {
		i := slices.IndexFunc(old.Spec.Disks, func(d spec.Disk) bool { return d.Name == disk.Name })
		volume, _ := facts.FindVolume(old.Intent, disk.Name)
		if volume.Attached || disk.Dataset != "" || !slices.Contains(old.Made, volume.Dataset) {
			continue
		}
		// One that comes back into the spec is judged by its size alone.
		was := spec.Disk{Image: disk.Image, Properties: disk.Properties}
		if i >= 0 {
			was = old.Spec.Disks[i]
		}
		if o := diskChange(was, disk, facts.VolumePlace(volume), storage); o != nil {
			return o
		}
	}
	return nil
}

func diskChange(was, disk spec.Disk, at facts.Place, storage facts.Pools) *facts.Obstacle {
	const blockSize, advice = "volblocksize", "keep that part of the spec, or add another disk"
	sameImage := disk.Image == was.Image || disk.Image == spec.Image{} || disk.Image.SHA256 != "" && disk.Image.SHA256 == was.Image.SHA256
	_, away := storage.Tree(at.Pool)
	switch zvol, parent := storage.Dataset(at), storage.Dataset(at.Parent()); {
	case !sameImage:
		return facts.Refuse("disk %s holds data and is never filled again, so its image cannot change", disk.Name).Advise(advice)
	case disk.Properties[blockSize] != "" && disk.Properties[blockSize] != was.Properties[blockSize]:
		return facts.Refuse("the %s of disk %s was fixed when it was made", blockSize, disk.Name).Advise(advice)
	case disk.SizeBytes == was.SizeBytes:
	case away != nil:
		return facts.Refuse("the size of disk %s cannot change while %s", disk.Name, away.Reason)
	case zvol == nil:
	case disk.SizeBytes < zvol.VolSize:
		return facts.Refuse("disk %s has %dM, and a disk only grows", disk.Name, zvol.VolSize>>20).Advise(advice)
	case disk.Properties["refreservation"] == "" && disk.SizeBytes-zvol.VolSize > parent.Available:
		return facts.Refuse("disk %s cannot grow by %dM, as %s has %dM free", disk.Name, (disk.SizeBytes-zvol.VolSize)>>20, parent.Name, parent.Available>>20).
			Advise("free some space, or make it sparse with the property refreservation: none")
	}
	return nil
}
