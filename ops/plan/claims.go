package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// claim is a thing that only one record may have. An address is claimed on one network, and a dataset with all below it.
type claim struct {
	kind, name string
	on         network
}

const aDataset = "dataset"

type network struct {
	link string
	vlan int
}

func (c claim) String() string {
	text := c.kind + " " + c.name
	if c.on.link != "" {
		text += " on " + c.on.link
	}
	if c.on.vlan != 0 {
		text += fmt.Sprint(", VLAN ", c.on.vlan)
	}
	return text
}

// Links lists the host's. It is called only where two records have one address on links of different names.
type Links func() map[string]zonex.Link

// is looks through a VNIC to what carries it, and takes over: auto for any link.
func (n network) is(other network, links Links) bool {
	if n.link != other.link && n.link != spec.AutoLink && other.link != spec.AutoLink {
		return n.beneath(links()) == other.beneath(links())
	}
	return n.vlan == other.vlan
}

func (n network) beneath(links map[string]zonex.Link) network {
	if link := links[n.link]; link.Class == zonex.ClassVNIC {
		return network{link.Over, cmp.Or(n.vlan, link.VLAN)}
	}
	return n
}

func claimsOf(in ledger.Intent) (claims []claim) {
	if in.Want == ledger.Removed || facts.IsSet(in) {
		return nil
	}
	if in.Root != "" {
		claims = append(claims, claim{kind: aDataset, name: in.Root})
	}
	zone := facts.Expand(in)
	for _, volume := range in.Volumes {
		claims = append(claims, claim{kind: aDataset, name: volume.Dataset})
	}
	for _, dataset := range facts.DatasetsOf(zone.Zonecfg) {
		claims = append(claims, claim{kind: aDataset, name: dataset})
	}
	sharedIP := zone.Zonecfg.Properties["ip-type"] == "shared"
	for _, nic := range slices.Concat(zone.NICs, nicsOf(zone.Zonecfg)) {
		if !sharedIP {
			claims = append(claims, claim{kind: "link", name: cmp.Or(nic.Link, in.Links[nic.Name])})
		}
		if cmp.Or(nic.MAC, in.MACs[nic.Name]) != "" || nic.Name != "" && nic.Over != "" {
			claims = append(claims, claim{kind: "MAC", name: facts.MACOf(in, nic)})
		}
		for _, text := range nic.Addresses {
			if address, err := names.ParseAddress(text); err == nil {
				claims = append(claims, claim{"address", address.String(), network{cmp.Or(nic.Over, nic.Link), nic.VLAN}})
			}
		}
	}
	return claims
}

// keys are what the claim is of and, for a dataset, what it lies in.
func (c claim) keys() []string {
	keys := []string{c.kind + " " + c.name}
	for name := path.Dir(c.name); c.kind == aDataset && name != "."; name = path.Dir(name) {
		keys = append(keys, c.kind+" "+name)
	}
	return keys
}

// nicsOf returns each net as a NIC without a name.
func nicsOf(config zonecfg.Config) (nics []spec.NIC) {
	for _, net := range config.Of(zonecfg.Net) {
		nic := spec.NIC{Link: net.Name(), Over: net.Properties["global-nic"], Addresses: []string{net.Address()}}
		if nic.Over != "" {
			nic.VLAN, _ = strconv.Atoi(net.Properties["vlan-id"]) // the spec's check has seen to it
			nic.MAC = net.Properties["mac-addr"]
		}
		nics = append(nics, nic)
	}
	return nics
}

// DoubleClaims refuses, by name, each record of the draft that takes what another has.
// A claim that a record had before stays, so that an old ledger can still be used.
func DoubleClaims(d *facts.Draft, links Links) map[string]*facts.Obstacle {
	type taking struct {
		claim
		by string
	}
	// of has the new claims by their own key, and within by the keys of what they lie in.
	refusals, of, within := map[string]*facts.Obstacle{}, map[string][]taking{}, map[string][]taking{}
	for _, name := range d.Names() {
		claims := claimsOf(d.Record(name).Intent)
		if before := d.Before.Records[name]; before != nil {
			claims = facts.Without(claims, claimsOf(before.Intent)...)
		}
		for _, c := range claims {
			keys := c.keys()
			of[keys[0]] = append(of[keys[0]], taking{c, name})
			for _, key := range keys[1:] {
				within[key] = append(within[key], taking{c, name})
			}
		}
	}
	if len(of) == 0 {
		return refusals
	}
	for _, holder := range slices.Sorted(maps.Keys(d.World.Ledger.Records)) {
		for _, held := range claimsOf(d.Record(holder).Intent) {
			keys := held.keys()
			rivals := slices.Clone(within[keys[0]])
			for _, key := range keys {
				rivals = append(rivals, of[key]...)
			}
			for _, rival := range rivals {
				if rival.by != holder && refusals[rival.by] == nil && refusals[holder] == nil && rival.on.is(held.on, links) {
					refusals[rival.by] = doubleClaim(rival.claim, held, holder)
				}
			}
		}
	}
	return refusals
}

func doubleClaim(wanted, held claim, holder string) *facts.Obstacle {
	o := facts.Refuse("%s is %s's", held, holder)
	if wanted != held {
		o = facts.Refuse("%s overlaps %s, which is %s's", wanted, held, holder)
	}
	return o.Advise("change one of the two specs, or remove %s", holder)
}
