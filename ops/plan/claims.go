package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// claimsOf words each thing that only one record may have.
func claimsOf(in ledger.Intent) (claims []string) {
	if in.Want == ledger.Removed || facts.IsSet(in) {
		return nil
	}
	if in.Root != "" {
		claims = append(claims, "dataset "+in.Root)
	}
	zone := facts.Expand(in)
	for _, volume := range in.Volumes {
		claims = append(claims, "dataset "+volume.Dataset)
	}
	sharedIP := zone.Zonecfg.Properties["ip-type"] == "shared"
	for _, nic := range zone.NICs {
		network := cmp.Or(nic.Over, nic.Link)
		if nic.VLAN != 0 {
			network += fmt.Sprint(", VLAN ", nic.VLAN)
		}
		if !sharedIP {
			claims = append(claims, "link "+in.Links[nic.Name])
		}
		if cmp.Or(nic.MAC, in.MACs[nic.Name]) != "" {
			claims = append(claims, "MAC "+facts.MACOf(in, nic)+" on "+network)
		}
		for _, text := range nic.Addresses {
			if address, err := names.ParseAddress(text); err == nil {
				claims = append(claims, "address "+address.String()+" on "+network)
			}
		}
	}
	return claims
}

// DoubleClaims refuses, by name, each record of the draft that takes what another has.
// A claim that a record had before stays, so that an old ledger can still be used.
func DoubleClaims(d *facts.Draft) map[string]*facts.Obstacle {
	refusals, added := map[string]*facts.Obstacle{}, map[string][]string{}
	for name := range d.Touched {
		claims := claimsOf(d.Record(name).Intent)
		if before := d.Before.Records[name]; before != nil {
			claims = facts.Without(claims, claimsOf(before.Intent)...)
		}
		for _, claim := range claims {
			added[claim] = append(added[claim], name)
		}
	}
	if len(added) == 0 {
		return refusals
	}
	for _, holder := range slices.Sorted(maps.Keys(d.World.Ledger.Records)) {
		for _, claim := range claimsOf(d.Record(holder).Intent) {
			for _, name := range facts.Without(added[claim], holder) {
				if refusals[name] == nil && refusals[holder] == nil {
					refusals[name] = facts.Refuse("%s is %s's", claim, holder).Advise("change one of the two specs, or remove %s", holder)
				}
			}
		}
	}
	return refusals
}
