package spec

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// MarshalImported is Marshal with each zone's notes as comments above it.
func MarshalImported(zones []Imported) ([]byte, error) {
	documents := make([][]byte, len(zones))
	for i, imported := range zones {
		text, err := Marshal([]Zone{imported.Zone}, ShowSecrets)
		if err != nil {
			return nil, err
		}
		for _, note := range imported.Remarks() {
			documents[i] = fmt.Appendf(documents[i], "# %s\n", strings.Map(printable, note))
		}
		documents[i] = append(documents[i], text...)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// printable keeps a comment on its line.
func printable(r rune) rune {
	if strconv.IsPrint(r) {
		return r
	}
	return '?'
}

// notes keeps what is known of the zone, but is not sledctl's to make.
func (m *importer) notes() (notes []string) {
	if !slices.Contains(brand.Names(), m.zone.Brand) {
		notes = append(notes, fmt.Sprintf("sledctl does not know the brand %s, and leaves it to plain zoneadm", m.zone.Brand))
	}
	if err := m.zone.Installable(); err != nil {
		notes = append(notes, "To install it afresh: "+err.Error())
	}
	for _, link := range slices.Sorted(maps.Keys(m.around.VNICs)) {
		vnic, isVNIC := m.vnic(link)
		_, used := m.want.Find(zonecfg.Net, link)
		if isVNIC && used && !slices.ContainsFunc(m.zone.NICs, func(n NIC) bool { return n.Link == link && n.Over != "" }) {
			notes = append(notes, "Where this link is missing: "+createVNIC(link, vnic))
		}
	}
	for _, dataset := range slices.Sorted(maps.Keys(m.around.Zvols)) {
		if _, used := m.want.Find(zonecfg.Device, zonecfg.ZvolDevice(dataset)); used {
			notes = append(notes, "Where this disk is missing: "+createZvol(dataset, m.around.Zvols[dataset]))
		}
	}
	return notes
}

func createVNIC(link string, vnic NIC) string {
	words := []string{"dladm", "create-vnic", "-l", vnic.Over}
	if vnic.Over == AutoLink {
		words[3] = "LINK"
	}
	if vnic.MAC != "" {
		words = append(words, "-m", vnic.MAC)
	}
	if vnic.VLAN != 0 {
		words = append(words, "-v", strconv.Itoa(vnic.VLAN))
	}
	if vnic.MTU != 0 {
		words = append(words, "-p", "mtu="+strconv.Itoa(vnic.MTU))
	}
	return shellquote.Join(append(words, link)...)
}

func createZvol(dataset string, zvol Disk) string {
	words := []string{"zfs", "create", "-p", "-V", formatSize(zvol.SizeBytes)}
	for _, name := range slices.Sorted(maps.Keys(zvol.Properties)) {
		if name == "refreservation" && zvol.Properties[name] == "none" {
			words = append(words, "-s")
		} else {
			words = append(words, "-o", name+"="+zvol.Properties[name])
		}
	}
	return shellquote.Join(append(words, dataset)...)
}
