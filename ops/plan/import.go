package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Importer describes what is on a host as specs.
type Importer struct {
	Host Survey
	// Persistent are the links that outlast a reboot, and Tuned those of them with properties that no spec can hold.
	Persistent map[string]zonex.Link
	Tuned      map[string][]string

	remains map[facts.Owner]*remains
}

// NewImporter indexes the host's tags.
func NewImporter(host Survey, persistent map[string]zonex.Link, tuned map[string][]string) Importer {
	return Importer{host, persistent, tuned, host.remainsByOwner()}
}

// ZoneNames lists the host's zones, but for those that install templates.
func (s Survey) ZoneNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Zones)), func(name string) bool { return strings.HasPrefix(name, names.ScratchPrefix) })
}

// Import returns the spec of a zone, whose configuration is config, or of the datasets that one has left.
func (m Importer) Import(name string, config zonecfg.Config) (spec.Imported, error) {
	switch state := m.Host.Zones[name].State; {
	case state == zonex.Unreadable:
		return spec.Imported{}, errors.New("zoneadm cannot read its configuration")
	case config.IsZero():
		return m.fromRemains(name)
	}
	owner := facts.OwnerIn(config.Attr(zonex.OwnerAttr), name)
	around, notes := m.surroundings(config, !owner.IsZero())
	imported, err := spec.FromConfig(name, config, around)
	if err != nil {
		return imported, err
	}
	if left := m.remains[owner]; left != nil {
		imported = m.withRemains(imported, left)
	}
	if pool, root := m.Host.Storage.Holder(m.Host.Zones[name].Path); root != nil && root.Mountpoint == m.Host.Zones[name].Path {
		if imported.Zone.Zonepath != "" && m.Host.World.InAgentsReach(root.Name) {
			imported.Zone.Pool, imported.Zone.Zonepath = pool.Name, ""
			notes = append(notes, fmt.Sprintf("The sled agent would destroy %s, so that moves at the zone's next start", root.Name))
		}
		for _, use := range facts.UsesOf(name, config) {
			if facts.Within(use.Dataset, root.Name) {
				notes = append(notes, fmt.Sprintf("%s lies under the zonepath; to install the zone afresh, name a dataset outside it", use.Dataset))
			}
		}
	}
	imported.Notes = append(imported.Notes, notes...)
	return imported, nil
}

// surroundings leaves out a VNIC that could not be made again as it is, which thereby stays an existing link.
func (m Importer) surroundings(config zonecfg.Config, ours bool) (around spec.Surroundings, notes []string) {
	around = spec.Surroundings{VNICs: map[string]spec.NIC{}, Zvols: map[string]spec.Disk{}}
	for _, net := range config.Of(zonecfg.Net) {
		link := m.Host.Links[net.Name()]
		_, persistent := m.Persistent[link.Name]
		switch {
		case link.Class != zonex.ClassVNIC || net.Properties["global-nic"] != "":
		case len(m.Tuned[link.Name]) > 0:
			notes = append(notes, fmt.Sprintf("The VNIC %s has %s set, so sledctl neither makes nor deletes it", link.Name, strings.Join(m.Tuned[link.Name], ", ")))
		case !persistent && !ours && m.Host.World.Ledger.Host != ledger.Sled:
			notes = append(notes, fmt.Sprintf("The VNIC %s is temporary, so sledctl waits for whatever makes it", link.Name))
		default:
			vnic := spec.NIC{Over: link.Over, VLAN: link.VLAN, MAC: link.MAC}
			if link.MTU != m.Host.Links[link.Over].MTU {
				vnic.MTU = link.MTU
			}
			around.VNICs[link.Name] = vnic
		}
	}
	for _, use := range facts.UsesOf("", config) {
		if zvol, ok := m.Host.Storage.Listings[facts.PoolOf(use.Dataset)].Tree.Get(use.Dataset); ok && zvol.VolSize > 0 && (!ours || facts.OwnerOf(zvol).IsZero()) {
			around.Zvols[zvol.Name] = spec.Disk{SizeBytes: zvol.VolSize}
		}
	}
	return around, slices.Compact(notes)
}
