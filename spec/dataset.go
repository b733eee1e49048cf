package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// nativeProperties lists the ZFS properties of a filesystem that a spec may set.
func nativeProperties() []string {
	return []string{
		"aclimplicit", "aclinherit", "aclmode", "atime", "casesensitivity", "checksum", "compression", "copies", "dedup",
		"devices", "dnodesize", "exec", "filesystem_limit", "logbias", "nbmand", "normalization", "primarycache", "quota",
		"readonly", "recordsize", "redundant_metadata", "refquota", "refreservation", "reservation", "secondarycache",
		"setuid", "snapdir", "snapshot_limit", "special_small_blocks", "sync", "utf8only", "vscan", "xattr",
	}
}

func isSizeProperty(name string) bool {
	return slices.Contains([]string{"quota", "refquota", "reservation", "refreservation", "recordsize", "special_small_blocks"}, name)
}

// tidyDatasetProperty spells a size's unit as one capital, since illumos's zfs refuses GiB.
func tidyDatasetProperty(name, value string) string {
	if _, err := names.ParseSize(value); err != nil || !isSizeProperty(name) {
		return value
	}
	return strings.TrimRight(strings.ReplaceAll(strings.ToUpper(value), " ", ""), "IB")
}

func (c *checker) data(at fieldPath, data Data, inSet bool) {
	c.check(at.key("name"), names.CheckName("name", data.Name, maxKey, "-_."))
	c.unique(at.key("name"), "data", data.Name)
	c.checkIfSet(at.key("pool"), data.Pool, names.CheckPool)
	if data.Mount != "" {
		c.mountPoint(at.key("mount"), data.Mount)
	}
	for _, name := range slices.Sorted(maps.Keys(data.Properties)) {
		c.check(at.key("properties").key(name), checkDatasetProperty(name, data.Properties[name]))
	}
	if data.Dataset == "" {
		return
	}
	switch err := names.CheckDataset(data.Dataset); {
	case err != nil:
		c.check(at.key("dataset"), err)
	case !strings.Contains(data.Dataset, "/"):
		c.failf(at.key("dataset"), "%s is a whole pool; name a dataset in it, or use pool to have one made", data.Dataset)
	case inSet:
		c.failf(at.key("dataset"), "the members of a set cannot share one dataset")
	case data.Pool != "":
		c.failf(at.key("pool"), "data has pool or dataset, not both")
	case len(data.Properties) > 0:
		c.failf(at.key("properties"), "an attached dataset is not sledctl's to change; set its properties with zfs")
	default:
		c.unique(at.key("dataset"), "dataset", data.Dataset)
	}
}

func checkDatasetProperty(name, value string) error {
	if err := checkDatasetPropertyName(name); err != nil {
		return err
	}
	if err := checkLine(value); err != nil {
		return err
	}
	if value == "" {
		return errors.New("the value is empty; leave the property out instead")
	}
	if !isSizeProperty(name) || value == "none" && strings.Contains(name, "quota") || value == "none" && strings.Contains(name, "reservation") {
		return nil
	}
	size, err := names.ParseSize(value)
	switch {
	case err != nil:
		return err
	case size == 0 && strings.Contains(name, "quota"):
		return errors.New("zfs refuses a quota of 0; write none for no limit")
	case name == "recordsize" && (size < 512 || size&(size-1) != 0):
		return errors.New("it must be a power of two, and at least 512")
	}
	return nil
}

func checkDatasetPropertyName(name string) error {
	switch name {
	case "mountpoint":
		return errors.New("sledctl sets mountpoint itself; use the field mount")
	case "zoned", "canmount":
		return fmt.Errorf("sledctl sets %s itself, to keep the data mounted only in its zone", name)
	case "encryption", "keyformat", "keylocation", "pbkdf2iters":
		return errors.New("data takes its encryption from the pool's crypt dataset")
	case "sharenfs", "sharesmb":
		return errors.New("the host cannot share a zone's dataset; share it from inside the zone")
	}
	switch {
	case strings.HasPrefix(name, "sledctl:"):
		return errors.New("properties that start with sledctl: are sledctl's proof of ownership")
	case !strings.Contains(name, ":") && !slices.Contains(nativeProperties(), name):
		return fmt.Errorf("not a ZFS property that a spec can set; %s (a property of your own needs a colon)", advise(name, nativeProperties()))
	case name != strings.ToLower(name):
		return errors.New("a ZFS property's name has no capitals")
	}
	return names.CheckName("property", name, names.MaxDataset, "-_.:")
}
