package zonex

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Link is a datalink of the host.
type Link struct {
	Name  string
	Class string // phys, vlan, aggr, vnic, etherstub, simnet...
	MTU   int    // 0 if dladm does not know it
	Over  string
}

// VNIC describes a temporary VNIC. Without MAC the host picks one; VLAN 0 means untagged.
type VNIC struct {
	Name string
	Over string
	MAC  string
	VLAN int
}

// Links returns every active link, by name.
func (z *Zones) Links(ctx context.Context) (map[string]Link, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: "dladm", Args: []string{"show-link", "-p", "-o", "link,class,mtu,over"}})
	if err != nil {
		return nil, err
	}
	links, err := parseLinks(out.Stdout)
	if err != nil {
		return nil, fmt.Errorf("dladm show-link: %w", err)
	}
	return links, nil
}

func parseLinks(text string) (map[string]Link, error) {
	links := make(map[string]Link, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		rest, whole := strings.CutSuffix(line, "\n")
		if !whole {
			return nil, errors.New("the listing is cut short")
		}
		var fields [4]string
		for i := range fields {
			fields[i], rest = cutField(rest, true)
		}
		if fields[0] == "" || strings.Count(line, ":") < len(fields)-1 {
			return nil, fmt.Errorf("cannot read the line %.200q", line)
		}
		mtu, _ := strconv.Atoi(fields[2]) // an unknown one prints as ? or nothing
		links[fields[0]] = Link{Name: fields[0], Class: fields[1], MTU: mtu, Over: fields[3]}
	}
	return links, nil
}

// CreateVNIC creates a VNIC that a host reboot removes. ErrNoLink means that the link under it is missing.
func (z *Zones) CreateVNIC(ctx context.Context, v VNIC) error {
	if err := names.CheckLink(v.Over); err != nil {
		return err
	}
	args := []string{"create-vnic", "-t", "-l", v.Over}
	if v.MAC != "" {
		if _, err := names.ParseMAC(v.MAC); err != nil {
			return err
		}
		args = append(args, "-m", v.MAC)
	}
	if v.VLAN != 0 {
		if v.VLAN < 0 || v.VLAN > names.MaxVLAN {
			return fmt.Errorf("VLAN %d is not between 1 and %d", v.VLAN, names.MaxVLAN)
		}
		args = append(args, "-v", strconv.Itoa(v.VLAN))
	}
	return z.dladm(ctx, v.Name, args...)
}

// SetMTU sets a link's MTU until the host reboots.
func (z *Zones) SetMTU(ctx context.Context, link string, mtu int) error {
	if mtu <= 0 {
		return fmt.Errorf("MTU %d is not positive", mtu)
	}
	return z.dladm(ctx, link, "set-linkprop", "-t", "-p", "mtu="+strconv.Itoa(mtu))
}

// DeleteVNIC deletes a VNIC, temporary or not.
func (z *Zones) DeleteVNIC(ctx context.Context, link string) error {
	return z.dladm(ctx, link, "delete-vnic")
}

func (z *Zones) dladm(ctx context.Context, link string, args ...string) error {
	if err := names.CheckLink(link); err != nil {
		return err
	}
	_, err := z.runner.Run(ctx, run.Command{Tool: "dladm", Args: append(args, link), Class: run.Change})
	return classify(err, linkComplaints)
}
