package zoneadm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// logf is a brand hook's line in ZONEPATH/log/zone.log. As in the hooks, failing to write it is no error.
func (h *Host) logf(entry zones.Entry, format string, args ...any) {
	zonepath, err := os.OpenRoot(entry.Path)
	if err != nil {
		return
	}
	defer zonepath.Close()
	_ = zonepath.MkdirAll(filepath.Dir(zoneLog), 0o755)
	if log, err := zonepath.OpenFile(zoneLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		fmt.Fprintf(log, "[%s] %s\n", h.facts.Now().UTC().Format(time.UnixDate), fmt.Sprintf(format, args...))
		_ = log.Close()
	}
}

const zoneLog = "log/zone.log"

func (h *Host) dladm(args ...string) error {
	return dladm.Run(&tool.Call{Dir: h.dir, Name: "dladm", Args: args, Stdout: io.Discard, Stderr: io.Discard})
}

// onDemand returns the nets whose VNICs the brand makes and deletes.
func onDemand(config zones.Config) []zones.Resource {
	return slices.DeleteFunc(config.All("net"), func(net zones.Resource) bool {
		return net.Props["global-nic"] == "" || net.Props["address"] != ""
	})
}

// makeVNICs is the brands' hook before ready. It leaves alone a VNIC that exists, whatever it is over.
func (h *Host) makeVNICs(entry zones.Entry, config zones.Config) error {
	for _, net := range onDemand(config) {
		name, over := net.Props["physical"], net.Props["global-nic"]
		if over == "auto" {
			var err error
			if net.Props["allowed-address"] == "" {
				return problemf("ERROR: Cannot use 'auto' global NIC without allowed-address.")
			} else if _, over, err = dladm.RouteTo(h.dir, net.Props["allowed-address"]); err != nil || over == "" {
				return errors.Join(err, problemf("ERROR: Could not determine global-nic for %s", name))
			}
		}
		if h.dladm("show-vnic", name) == nil {
			continue
		}
		h.logf(entry, "Creating VNIC %s/%s (mac: %s, vlan: %s)", name, over, orDash(net.Props["mac-addr"]), orDash(net.Props["vlan-id"]))
		args := []string{"create-vnic", "-l", over}
		if mac := net.Props["mac-addr"]; mac != "" {
			args = append(args, "-m", mac)
		}
		if vlan := net.Props["vlan-id"]; vlan != "" && vlan != "0" {
			args = append(args, "-v", vlan)
		}
		if err := h.dladm(append(args, name)...); err != nil {
			h.logf(entry, "%v", err)
			return problemf("ERROR: Could not create VNIC %s/%s", name, over)
		}
		if net.Props["mac-addr"] == "" {
			if err := h.recordMAC(entry.Name, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func orDash(value string) string {
	if value == "" {
		return "-"
	}
	return value
}

// recordMAC is the hook's `select net physical=LINK`, which fails, unheard, if two nets share the link.
func (h *Host) recordMAC(zone, link string) error {
	config, err := h.store.Config(zone)
	if err != nil {
		return err
	}
	uses := func(r zones.Resource) bool { return r.Type == "net" && r.Props["physical"] == link }
	place := slices.IndexFunc(config.Resources, uses)
	if place < 0 || slices.ContainsFunc(config.Resources[place+1:], uses) {
		return nil
	}
	links, err := dladm.Links(h.dir)
	i := slices.IndexFunc(links, func(l dladm.Link) bool { return l.Name == link })
	if i < 0 {
		return err
	}
	net := config.Resources[place]
	net.Props["mac-addr"] = links[i].MAC
	config.Replace(place, net)
	return h.store.Commit(zone, zone, config, false)
}

// deleteVNICs is the hook after a halt. It deletes a VNIC whoever made it.
func (h *Host) deleteVNICs(entry zones.Entry) error {
	if !h.facts.Plain {
		return nil
	}
	config, err := h.store.Config(entry.Name)
	for _, net := range onDemand(config) {
		name := net.Props["physical"]
		h.logf(entry, "Removing VNIC %s/%s", name, net.Props["global-nic"])
		if h.dladm("delete-vnic", name) != nil {
			h.logf(entry, "Could not delete VNIC %s", name)
		}
	}
	return err
}
