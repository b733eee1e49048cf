package zfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// A volume's bytes are one sparse file in its store. Its two device nodes are links to that.

// DevicePath is a volume's raw device in the sandbox dir. The sim backend alone makes devices.
func DevicePath(dir, volume string) string { return filepath.Join(dir, "dev/zvol/rdsk", volume) }

func (d *dataset) isVolume() bool { return d.fixed["volblocksize"] != "" }

func (p *pool) volumeFile(d *dataset) string { return p.store(d) + "/volume" }

// sizeVolume makes the volume's file as long as volsize says.
func (p *pool) sizeVolume(d *dataset) error {
	out, err := os.OpenFile(p.volumeFile(d), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(out.Truncate(int64(d.bytes("volsize"))), out.Close())
}

// reservationFor is libzfs's zvol_volsize_to_reservation: the size, and two copies of its indirect blocks.
func (d *dataset) reservationFor(size string) string {
	const pointersPerBlock, indirectBlockBytes = 1024, 128 << 10
	indirect := uint64(7)
	for blocks := number(size) / number(d.fixed["volblocksize"]); blocks > 1; indirect += blocks {
		blocks = (blocks + pointersPerBlock - 1) / pointersPerBlock
	}
	return strconv.FormatUint(number(size)+2*indirect*indirectBlockBytes, 10)
}

// thick reports whether the volume reserves just what its size needs, and so keeps doing so.
func (d *dataset) thick() bool {
	reserved, _ := d.own("refreservation")
	return reserved == d.reservationFor(d.local["volsize"])
}

func (d *dataset) setSize(size string) {
	if d.thick() {
		d.local.set("refreservation", d.reservationFor(size))
	}
	d.local.set("volsize", size)
}

// shapeVolume checks a new volume's settings, and adds its reservation to them.
func (d *dataset) shapeVolume(settings values, sparse bool) error {
	d.fixed["volblocksize"] = cmp.Or(settings["volblocksize"], d.fixed["volblocksize"])
	switch size := number(settings["volsize"]); {
	case size == 0:
		return errors.New("volume size cannot be zero")
	case size%number(d.fixed["volblocksize"]) != 0:
		return errors.New("volume size must be a multiple of volume block size")
	case !sparse && settings["refreservation"] == "":
		settings["refreservation"] = d.reservationFor(settings["volsize"])
	}
	return nil
}

// resize checks a new volsize, and adds the reservation that goes with it.
func (d *dataset) resize(settings values) error {
	switch size, block := number(settings["volsize"]), number(d.fixed["volblocksize"]); {
	case size == 0:
		return errors.New("'volsize' cannot be zero")
	case size%block != 0:
		return fmt.Errorf("'volsize' must be a multiple of volume block size (%s)", niceSize(block))
	case d.thick() && settings["refreservation"] == "":
		settings["refreservation"] = d.reservationFor(settings["volsize"])
	}
	return nil
}

// linkVolumes gives each volume that can be opened its devices, and removes all others of the pool.
func (p *pool) linkVolumes() error {
	var errs []error
	for _, kind := range []string{"dsk", "rdsk"} {
		devices := filepath.Join(p.box.dir, "dev/zvol", kind)
		missing := map[string]string{}
		for _, d := range p.datasets {
			if d.isVolume() && p.Place == Imported && !p.keyMissing(d) {
				missing[filepath.Join(devices, d.name)] = p.volumeFile(d)
			}
		}
		errs = append(errs, pruneLinks(filepath.Join(devices, p.Name), missing))
		for link, target := range missing {
			errs = append(errs, os.MkdirAll(filepath.Dir(link), 0o755), os.Symlink(target, link))
		}
	}
	return errors.Join(errs...)
}

// pruneLinks removes what is not wanted under dir, and takes what it keeps out of wanted.
func pruneLinks(dir string, wanted map[string]string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			err = errors.Join(err, pruneLinks(path, wanted))
		} else if target, _ := os.Readlink(path); target != "" && target == wanted[path] {
			delete(wanted, path)
		} else {
			err = errors.Join(err, os.Remove(path))
		}
	}
	_ = os.Remove(dir) // if it is empty
	return err
}
