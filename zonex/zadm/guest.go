package zadm

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// addGuest reads the keys of a VM that are more than one attr.
func (z *Zone) addGuest(o object) {
	for i, disk := range append([]value{o.take("bootdisk")}, o.take("disk").list()...) {
		z.addDisk(i, disk.object("path"))
	}
	for i, item := range o.take("cdrom").list() {
		if path := item.text(); path != "" {
			z.add(zonecfg.CDROM(i, path)...)
		}
	}
	for i, text := range o.take("extra").texts() {
		z.addAttr(zonecfg.Numbered("extra", i), text)
	}
	for _, item := range o.take("ppt").list() {
		z.addPassthrough(item.object("device"))
	}
	for i, item := range o.take("virtfs").list() {
		z.addShare(i, item.object(""))
	}
	z.addAttr("vnc", vnc(o.take("vnc")))
}

var (
	zvolDevice = regexp.MustCompile(`^/dev/zvol/r?dsk/`)
	// zadm shows a size as ZFS rounds it, and reads it back without the fraction.
	fraction = regexp.MustCompile(`\.\d+`)
)

func (z *Zone) addDisk(i int, o object) {
	if len(o.fields) == 0 {
		return
	}
	path := zvolDevice.ReplaceAllString(o.need("path"), "")
	z.add(zonecfg.Disk(zonecfg.DiskAttr(i), path, o.options(
		[]string{"nocache", "nodelete", "ro", "sync", "direct"},
		[]string{"serial", "ser", "sectorsize", "maxq", "qsz", "ioslots", "sectsz", "eui64", "dsm"})...)...)
	if i == 0 {
		z.addAttr("bootdiskif", o.take("diskif").text())
	} else {
		z.addAttr("diskif"+strconv.Itoa(i-1), o.take("diskif").text())
	}

	size := o.take("size")
	zvol := Zvol{Properties: map[string]string{}}
	var err error
	if zvol.SizeBytes, err = names.ParseSize(fraction.ReplaceAllString(cmp.Or(size.text(), "10G"), "")); err != nil {
		size.failf("%v", err)
	}
	if blocksize := o.take("blocksize").text(); blocksize != "" {
		zvol.Properties["volblocksize"] = strings.ToUpper(blocksize)
	}
	if o.take("sparse").flag() {
		zvol.Properties["refreservation"] = "none"
	}
	z.Zvols[path] = zvol
	o.done()
}

// options returns the flags that are on, and then each setting as key=value.
func (o object) options(flags, settings []string) (options []string) {
	for _, key := range flags {
		if o.take(key).flag() {
			options = append(options, key)
		}
	}
	for _, key := range settings {
		if text := o.take(key).text(); text != "" {
			options = append(options, key+"="+text)
		}
	}
	return options
}

func (z *Zone) addPassthrough(o object) {
	device, state := o.need("device"), cmp.Or(o.take("state").text(), "on")
	if z.addAttr(device, state); state != "off" {
		z.add(zonecfg.Named(zonecfg.Device, "/dev/"+device))
	}
	o.done()
}

func (z *Zone) addShare(i int, o object) {
	name, path, readOnly := o.need("name"), o.need("path"), o.options([]string{"ro"}, nil)
	z.addAttr("virtfs"+strconv.Itoa(i), strings.Join(append([]string{name, path}, readOnly...), ","))
	// Offline, a delegated dataset is taken to be mounted at its own name.
	covers := func(dataset zonecfg.Resource) bool { return strings.HasPrefix(path+"/", "/"+dataset.Name()+"/") }
	if _, mounted := z.Find(zonecfg.FS, path); !mounted && !slices.ContainsFunc(z.Of(zonecfg.Dataset), covers) {
		z.add(zonecfg.Loopback(path, path, append(readOnly, "nodevices")...))
	}
	o.done()
}

func vnc(v value) string {
	if !v.is(yaml.MappingNode) {
		return v.text()
	}
	o := v.object("")
	defer o.done()
	state := "off"
	if o.take("enabled").flag() {
		state = "on"
	}
	return strings.Join(append([]string{state}, o.options([]string{"wait"}, []string{"unix", "w", "h", "password"})...), ",")
}
