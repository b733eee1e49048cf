package zonecfg

import (
	"strconv"
	"strings"
)

// DiskAttr names the attr of a guest's disk, counting from its boot disk.
func DiskAttr(i int) string {
	if i == 0 {
		return "bootdisk"
	}
	return "disk" + strconv.Itoa(i-1)
}

// Disk returns what gives a guest a disk: the attr and, for a zvol, its device. Options follow the path in the attr.
func Disk(attr, path string, options ...string) []Resource {
	resources := []Resource{StringAttr(attr, strings.Join(append([]string{path}, options...), ","))}
	if strings.HasPrefix(path, "/") {
		return resources
	}
	return append(resources, Named(Device, ZvolDevice(path)))
}

// ZvolDevice returns the path of a zvol's raw device.
func ZvolDevice(dataset string) string { return "/dev/zvol/rdsk/" + dataset }

// Numbered names one of a series of attrs whose first has no number, such as cdrom and cdrom1.
func Numbered(attr string, i int) string {
	if i == 0 {
		return attr
	}
	return attr + strconv.Itoa(i)
}

// CDROM returns what gives a guest a CD: the attr, and the mount of the image at its own path.
func CDROM(i int, path string) []Resource {
	return []Resource{StringAttr(Numbered("cdrom", i), path), Loopback(path, path, "nodevices", "ro")}
}

// Slot returns one key for the two attrs that a guest takes for the same drive.
func Slot(key Key) Key {
	if key == Attr.Key("cdrom") || key == Attr.Key("disk") {
		return key + "0"
	}
	return key
}
