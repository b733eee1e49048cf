package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sledctl/sledctl/internal/names"
)

// zfsProperty is a native ZFS property that a spec may set. Its value is one of words, or passes number.
type zfsProperty struct {
	words  string
	number func(uint64) error
	// only is the one kind of dataset that has it, if it is not both.
	only datasetKind
}

type datasetKind string

const (
	filesystem datasetKind = "data"
	volume     datasetKind = "a disk"
)

var zfsProperties = map[string]zfsProperty{
	"aclimplicit":          {"on off", nil, filesystem},
	"aclinherit":           {"discard noallow restricted secure passthrough passthrough-x", nil, filesystem},
	"aclmode":              {"discard groupmask passthrough restricted", nil, filesystem},
	"atime":                {"on off", nil, filesystem},
	"casesensitivity":      {"sensitive insensitive mixed", nil, filesystem},
	"checksum":             {"on off fletcher2 fletcher4 sha256 sha512 skein edonr noparity", nil, ""},
	"compression":          {"on off lz4 lzjb zle gzip zstd zstd-fast", nil, ""},
	"copies":               {"1 2 3", nil, ""},
	"dedup":                {"on off verify sha256 sha256,verify sha512 sha512,verify skein skein,verify edonr,verify", nil, ""},
	"devices":              {"on off", nil, filesystem},
	"dnodesize":            {"legacy auto 1k 2k 4k 8k 16k", nil, filesystem},
	"exec":                 {"on off", nil, filesystem},
	"filesystem_limit":     {"none", anySize, filesystem},
	"logbias":              {"latency throughput", nil, ""},
	"nbmand":               {"on off", nil, filesystem},
	"normalization":        {"none formC formD formKC formKD", nil, filesystem},
	"primarycache":         {"all none metadata", nil, ""},
	"quota":                {"none", checkQuota, filesystem},
	"readonly":             {"on off", nil, ""},
	"recordsize":           {"", checkBlockSize, filesystem},
	"redundant_metadata":   {"all most", nil, ""},
	"refquota":             {"none", checkQuota, filesystem},
	"refreservation":       {"none", anySize, ""},
	"reservation":          {"none", anySize, ""},
	"secondarycache":       {"all none metadata", nil, ""},
	"setuid":               {"on off", nil, filesystem},
	"snapdir":              {"hidden visible", nil, filesystem},
	"snapshot_limit":       {"none", anySize, ""},
	"special_small_blocks": {"0", checkBlockSize, filesystem},
	"sync":                 {"standard always disabled", nil, ""},
	"utf8only":             {"on off", nil, filesystem},
	"volblocksize":         {"", checkBlockSize, volume},
	"vscan":                {"on off", nil, filesystem},
	"xattr":                {"on off", nil, filesystem},
}

var compressionLevel = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(gzip-[1-9]|zstd-(1?[1-9]|10|fast-[1-9][0-9]*))$`)
})

func anySize(uint64) error { return nil }

// leastQuota is less than an empty filesystem takes on any pool.
const leastQuota = 16 << 10

func checkQuota(size uint64) error {
	if size < leastQuota {
		return errors.New("an empty dataset takes more than that; add a unit such as G, or write none for no limit")
	}
	return nil
}

// reservationBounds pairs each reservation with a quota that ZFS does not let it exceed.
var reservationBounds = [][2]string{{"reservation", "quota"}, {"refreservation", "refquota"}, {"refreservation", "quota"}}

// SizeIn returns a property's size in bytes, or 0 if it is absent or none.
func SizeIn(properties map[string]string, name string) uint64 {
	size, _ := names.ParseSize(properties[name]) // any other value is refused with the spec
	return size
}

// Reserves returns the least number of bytes that ZFS sets aside for the data or disk of that name.
func (z Zone) Reserves(name string) uint64 {
	var properties map[string]string
	var whole uint64
	if i := slices.IndexFunc(z.Data, func(d Data) bool { return d.Name == name }); i >= 0 {
		properties = z.Data[i].Properties
	} else if i := slices.IndexFunc(z.Disks, func(d Disk) bool { return d.Name == name }); i >= 0 {
		if properties = z.Disks[i].Properties; properties["refreservation"] == "" {
			whole = z.Disks[i].SizeBytes
		}
	}
	return max(whole, SizeIn(properties, "reservation"), SizeIn(properties, "refreservation"))
}

func checkBlockSize(size uint64) error {
	if size < 512 || size > 16<<20 || size&(size-1) != 0 {
		return errors.New("it must be a power of two, from 512 to 16M")
	}
	return nil
}

// tidyDatasetProperty spells a size's unit as one capital, since illumos's zfs refuses GiB.
func tidyDatasetProperty(name, value string) string {
	if _, err := names.ParseSize(value); err != nil || zfsProperties[name].number == nil {
		return value
	}
	return strings.TrimRight(strings.ReplaceAll(strings.ToUpper(value), " ", ""), "IB")
}

func (c *checker) data(at fieldPath, data Data) {
	c.dataset(at, filesystem, data)
	if data.Mount != "" {
		c.mountPoint(at.key("mount"), data.Mount)
	}
	c.refuse(at.key("encrypted"), data.Dataset != "" && data.Unencrypted, notOurs)
	c.refuse(at.key("was"), data.Dataset != "" && data.Was != "", notOurs)
}

// was runs once all data and disks have claimed their names.
func (c *checker) was(at fieldPath, name string) {
	if name != "" {
		c.check(at, names.CheckName("name", name, maxKey, "-_."))
		c.unique(at, "data", name)
	}
}

func (c *checker) disk(at fieldPath, disk Disk) {
	c.dataset(at, volume, Data{Name: disk.Name, Pool: disk.Pool, Dataset: disk.Dataset, Properties: disk.Properties})
	attached := disk.Dataset != ""
	c.refuse(at.key("size"), attached && disk.SizeBytes != 0, notOurs)
	c.refuse(at.key("size"), !attached && disk.SizeBytes == 0, "this field is required, unless dataset names an existing zvol")
	c.refuse(at.key("size"), disk.SizeBytes%(1<<20) != 0, "it must be a multiple of 1M")
	if disk.Image != (Image{}) {
		c.refuse(at.key("image"), attached, notOurs)
		c.image(at.key("image"), disk.Image)
		c.check(at.key("image"), checkLine(disk.Image.Path))
	}
}

const notOurs = "an attached dataset is not sledctl's to change; leave this out, and use zfs"

// dataset checks the fields that data and disks share.
func (c *checker) dataset(at fieldPath, kind datasetKind, data Data) {
	c.check(at.key("name"), names.CheckName("name", data.Name, maxKey, "-_."))
	c.unique(at.key("name"), "data", data.Name)
	c.checkIfSet(at.key("pool"), data.Pool, names.CheckPool)
	for _, name := range slices.Sorted(maps.Keys(data.Properties)) {
		c.check(at.key("properties").key(name), checkDatasetProperty(kind, name, data.Properties[name]))
	}
	for _, bound := range reservationBounds {
		quota := SizeIn(data.Properties, bound[1])
		c.refuse(at.key("properties").key(bound[0]), quota > 0 && SizeIn(data.Properties, bound[0]) > quota, "it is more than the "+bound[1])
	}
	if data.Dataset == "" {
		return
	}
	switch err := names.CheckDataset(data.Dataset); {
	case err != nil:
		c.check(at.key("dataset"), err)
	case !strings.Contains(data.Dataset, "/"):
		c.failf(at.key("dataset"), "%s is a whole pool; name a dataset in it, or use pool to have one made", data.Dataset)
	case data.Pool != "":
		c.failf(at.key("pool"), "%s has pool or dataset, not both", kind)
	default:
		c.refuse(at.key("properties"), len(data.Properties) > 0, notOurs)
		c.unique(at.key("dataset"), "dataset", data.Dataset)
	}
}

func checkDatasetProperty(kind datasetKind, name, value string) error {
	if err := cmp.Or(checkDatasetPropertyName(name), checkLine(value)); err != nil {
		return err
	}
	property, native := zfsProperties[name]
	words := strings.Fields(property.words)
	switch {
	case value == "":
		return errors.New("the value is empty; leave the property out instead")
	case property.only != "" && property.only != kind:
		return fmt.Errorf("only %s has this property", property.only)
	case !native, slices.Contains(words, value), name == "compression" && compressionLevel().MatchString(value):
		return nil
	case property.number == nil:
		return checkChoice(value, words)
	}
	size, err := names.ParseSize(value)
	return cmp.Or(err, property.number(size))
}

func checkDatasetPropertyName(name string) error {
	switch name {
	case "mountpoint":
		return errors.New("sledctl sets mountpoint itself; use the field mount")
	case "volsize":
		return errors.New("use the field size")
	case "zoned", "canmount":
		return fmt.Errorf("sledctl sets %s itself, to keep the data mounted only in its zone", name)
	case "encryption", "keyformat", "keylocation", "pbkdf2iters":
		return errors.New("data takes its encryption from the pool's crypt dataset")
	case "sharenfs", "sharesmb":
		return errors.New("the host cannot share a zone's dataset; share it from inside the zone")
	}
	switch _, native := zfsProperties[name]; {
	case strings.HasPrefix(name, "sledctl:"):
		return errors.New("properties that start with sledctl: are sledctl's proof of ownership")
	case !strings.Contains(name, ":") && !native:
		return fmt.Errorf("not a ZFS property that a spec can set; %s (a property of your own needs a colon)", advise(name, slices.Sorted(maps.Keys(zfsProperties))))
	case name != strings.ToLower(name):
		return errors.New("a ZFS property's name has no capitals")
	}
	return names.CheckName("property", name, names.MaxDataset, "-_.:")
}
