package zonex

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Class is a kind of link, as dladm spells it.
type Class string

// ClassVNIC is the only class that sledctl tells from the others.
const ClassVNIC Class = "vnic"

// Link is a datalink of the host.
type Link struct {
	Name  string
	Class Class
	MTU   int // 0 if dladm does not know it
	Over  string
	// MAC, as names.MAC prints it, and VLAN are known only for a VNIC.
	MAC  string
	VLAN int
}

// VNIC describes a VNIC. Without MAC the host picks one; VLAN 0 means untagged, and MTU 0 that of the link under it.
type VNIC struct {
	Name string
	Over string
	MAC  string
	VLAN int
	MTU  int
	// Temporary has a reboot of the host remove it.
	Temporary bool
}

// Links returns every active link, by name.
func (z *Zones) Links(ctx context.Context) (map[string]Link, error) {
	var (
		links, vnics [][]string
		both         errgroup.Group
	)
	both.Go(func() (err error) {
		links, err = z.showLinks(ctx, "link,class,mtu,over", "show-link", "-p")
		return err
	})
	both.Go(func() (err error) {
		vnics, err = z.showLinks(ctx, "link,macaddress,vid", "show-vnic", "-p")
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	return joinLinks(links, vnics)
}

func joinLinks(links, vnics [][]string) (map[string]Link, error) {
	byName := make(map[string]Link, len(links))
	for _, row := range links {
		mtu, _ := strconv.Atoi(row[2]) // an unknown one prints as ? or nothing
		byName[row[0]] = Link{Name: row[0], Class: Class(row[1]), MTU: mtu, Over: row[3]}
	}
	for _, row := range vnics {
		link := byName[row[0]]
		if link.Class != ClassVNIC {
			continue
		}
		mac, macErr := names.ParseMAC(row[1])
		vlan, vlanErr := strconv.Atoi(row[2])
		if err := errors.Join(macErr, vlanErr); err != nil {
			return nil, fmt.Errorf("dladm show-vnic: %s: %w", link.Name, err)
		}
		link.MAC, link.VLAN = mac.String(), vlan
		byName[link.Name] = link
	}
	// A VNIC that only one listing has was made or deleted between the two, so it was absent at one of them.
	maps.DeleteFunc(byName, func(_ string, link Link) bool { return link.Class == ClassVNIC && link.MAC == "" })
	return byName, nil
}

// PersistentLinks returns the links that the host has again after a reboot, with only Name, Class and Over.
func (z *Zones) PersistentLinks(ctx context.Context) (map[string]Link, error) {
	rows, err := z.showLinks(ctx, "link,class,over", "show-link", "-P", "-p")
	if err != nil {
		return nil, err
	}
	links := make(map[string]Link, len(rows))
	for _, row := range rows {
		links[row[0]] = Link{Name: row[0], Class: Class(row[1]), Over: row[2]}
	}
	return links, nil
}

// TunedLinks returns, by link, the properties that are stored for it, such as maxbw, but for its MTU.
func (z *Zones) TunedLinks(ctx context.Context) (map[string][]string, error) {
	rows, err := z.showLinks(ctx, "link,property,value", "show-linkprop", "-P", "-c")
	if err != nil {
		return nil, err
	}
	tuned := map[string][]string{}
	for _, row := range rows {
		if link, property, value := row[0], row[1], row[2]; property != "mtu" && !slices.Contains([]string{"", "--", "?"}, value) {
			tuned[link] = append(tuned[link], property)
		}
	}
	return tuned, nil
}

// showLinks needs args to ask for the parsable form.
func (z *Zones) showLinks(ctx context.Context, fields string, args ...string) ([][]string, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: "dladm", Args: append(args, "-o", fields)})
	if err != nil {
		return nil, err
	}
	rows, err := parseRows(out.Stdout, strings.Count(fields, ",")+1)
	if err != nil {
		return nil, fmt.Errorf("dladm %s: %w", args[0], err)
	}
	return rows, nil
}

func parseRows(text string, width int) ([][]string, error) {
	var rows [][]string
	for line := range strings.Lines(text) {
		rest, whole := strings.CutSuffix(line, "\n")
		if !whole {
			return nil, run.ErrCutShort
		}
		row := make([]string, width)
		for i := range row {
			row[i], rest = cutField(rest, true)
		}
		if row[0] == "" || strings.Count(line, ":") < width-1 {
			return nil, fmt.Errorf("cannot read the line %.200q", line)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// RouteLink returns the link by which the host reaches an address, which may have a prefix length, or ErrNoRoute.
// For "" it is the link of the default route, IPv4's before IPv6's.
func (z *Zones) RouteLink(ctx context.Context, address string) (string, error) {
	if address == "" {
		link, err := z.routeLink(ctx, "default")
		if errors.Is(err, ErrNoRoute) {
			return z.routeLink(ctx, "-inet6", "default")
		}
		return link, err
	}
	parsed, err := names.ParseAddress(address)
	switch {
	case err != nil:
		return "", fmt.Errorf("%.80q is %w", address, err)
	case parsed.Is6():
		return z.routeLink(ctx, "-inet6", parsed.String())
	}
	return z.routeLink(ctx, parsed.String())
}

func (z *Zones) routeLink(ctx context.Context, target ...string) (string, error) {
	c := run.Command{Tool: "route", Args: append([]string{"-n", "get"}, target...), ComplainsOnStdout: true}
	out, err := z.runner.Run(ctx, c)
	if strings.Contains(out.Stdout+out.Stderr, "not in table") {
		return "", fmt.Errorf("the host has %w to %s", ErrNoRoute, target[len(target)-1])
	}
	if err != nil {
		return "", err
	}
	_, rest, _ := strings.Cut(out.Stdout, "interface: ")
	name, _, whole := strings.Cut(rest, "\n")
	if link, _, _ := strings.Cut(strings.TrimSpace(name), ":"); whole && link != "" { // net0:1 is an address on net0
		return link, nil
	}
	return "", run.NewError(ctx, c, out, errors.New("it names no interface"))
}

// CreateVNIC creates a VNIC, and then sets its MTU. ErrNoLink means that the link under it is missing, and
// ErrTemporary that only a temporary VNIC can be made over that link.
func (z *Zones) CreateVNIC(ctx context.Context, v VNIC) error {
	if err := names.CheckLink(v.Over); err != nil {
		return err
	}
	args := append(untilReboot("create-vnic", v.Temporary), "-l", v.Over)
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
	if err := z.dladm(ctx, v.Name, args...); err != nil || v.MTU == 0 {
		return err
	}
	return z.SetMTU(ctx, v.Name, v.MTU, v.Temporary)
}

func untilReboot(subcommand string, temporary bool) []string {
	if temporary {
		return []string{subcommand, "-t"}
	}
	return []string{subcommand}
}

// SetMTU sets a link's MTU for good or, if temporary, until the host reboots.
func (z *Zones) SetMTU(ctx context.Context, link string, mtu int, temporary bool) error {
	if mtu <= 0 {
		return fmt.Errorf("MTU %d is not positive", mtu)
	}
	return z.dladm(ctx, link, append(untilReboot("set-linkprop", temporary), "-p", "mtu="+strconv.Itoa(mtu))...)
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
	return run.Classify(err, linkComplaints...)
}
