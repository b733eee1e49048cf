package zoneadm

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/packages"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const enabledUnits = "/etc/systemd/system/multi-user.target.wants/"

// bootLX is the brand's boot hook and lx_init, whose failure leaves the zone running with no init.
func (h *Host) bootLX(root *rootfs.Root, entry zones.Entry, config zones.Config) error {
	known := packages.DistributionOf(root) != "" || strings.Contains(root.Text("/etc/lsb-release"), "Ubuntu")
	if !known && !root.Exists("/etc/SuSE-release") && !root.Exists("/etc/void-release") {
		return problemf("ERROR: Unsupported distribution!")
	}
	err := writeResolvers(root, config)
	for name, text := range map[string]string{"/etc/hostname": entry.Name + "\n", "/etc/hosts": "127.0.0.1    localhost " + entry.Name + "\n"} {
		if root.Text(name) == "" {
			err = errors.Join(err, root.PutText(name, text))
		}
	}
	return errors.Join(err, h.store.ChangeLive(entry.Name, func(live *zones.Live) error {
		if config.Attr("kernel-version") == "" {
			live.Hung = "lx_init err: could not read the kernel-version attribute"
			return nil
		} else if !root.Exists(initPath) {
			live.Hung = "lx_init err: execve(/sbin/init) failed: No such file or directory"
			return nil
		}
		live.Addresses = allowedAddresses(config)
		for _, net := range config.All("net") {
			for address := range strings.SplitSeq(net.Property("ips"), ",") {
				if address != "" && net.Props["allowed-address"] == "" {
					live.Addresses = append(live.Addresses, zones.Address{Link: net.Props["physical"], Address: address})
				}
			}
		}
		enabled, _ := root.ReadDir(enabledUnits) // a root may have none
		for _, unit := range enabled {
			live.Units[strings.TrimSuffix(unit.Name(), ".service")] = zones.Unit{Active: true, Starts: 1}
		}
		return nil
	}))
}

// Pgrep is the pgrep command, for the one process that is modelled: an lxinit that has failed.
func (h *Host) Pgrep(call *tool.Call) error {
	options, operands, err := tool.Getopt(call.Args, "xz:")
	if err != nil || !options.Has('z') || !slices.Equal(operands, []string{"lxinit"}) {
		return tool.NotModelled("pgrep, other than with -z for lxinit")
	}
	entries, err := h.store.List()
	for _, entry := range entries {
		if entry.Kernel == "" || strconv.Itoa(entry.ID) != options.Value('z') {
			continue
		}
		if live, err := h.store.Live(entry.Name); err != nil {
			return err
		} else if live.Hung != "" {
			const firstPID = 1000
			call.Printf("%d\n", firstPID+entry.ID)
			return nil
		}
		return tool.Exitf(1, "")
	}
	return cmp.Or(err, tool.Exitf(2, "pgrep: invalid zone name -- %s", options.Value('z')))
}

func (h *Host) linuxUname(p *shell.Process) error {
	live, err := h.store.Live(p.Zone)
	return errors.Join(err, uname(p.Call, "Linux", p.Zone, live.Config.Attr("kernel-version"), "BrandZ virtual linux", "x86_64", "x86_64", "x86_64", "GNU/Linux"))
}

func (h *Host) rcService(p *shell.Process) error {
	if len(p.Args) != 2 {
		return tool.NotModelled("rc-service, other than with a service and an action")
	} else if !p.Root.Exists("/etc/init.d/" + p.Args[0]) {
		return problemf(" * rc-service: service `%s' does not exist", p.Args[0])
	}
	return h.controlUnit(p, p.Args[1], p.Args[0])
}

func (h *Host) systemctl(p *shell.Process) error {
	const exitNoUnit = 5
	words := slices.DeleteFunc(slices.Clone(p.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	live, err := h.store.Live(p.Zone)
	switch {
	case err != nil || len(words) == 0:
		return cmp.Or(err, tool.NotModelled("systemctl without a command"))
	case words[0] == "is-system-running" && live.Hung != "":
		p.Printf("offline\n")
		return problemf("")
	case live.Hung != "":
		return problemf("System has not been booted with systemd as init system (PID 1). Can't operate.\nFailed to connect to bus: Host is down")
	case words[0] == "is-system-running":
		p.Printf("running\n")
		return nil
	case words[0] == "daemon-reload":
		return nil
	case len(words) == 1:
		return tool.NotModelled("systemctl %s", words[0])
	}
	for _, unit := range words[1:] {
		unit = strings.TrimSuffix(unit, ".service")
		verb, link := words[0], enabledUnits+unit+".service"
		files := slices.DeleteFunc([]string{"/etc", "/lib", "/usr/lib"}, func(top string) bool { return !p.Root.Exists(top + "/systemd/system/" + unit + ".service") })
		switch {
		case verb == "is-active":
		case len(files) == 0:
			return tool.Exitf(exitNoUnit, "Failed to %s %s.service: Unit %[2]s.service not found.", verb, unit)
		case verb == "is-enabled" && p.Root.Exists(link):
			p.Printf("enabled\n")
			continue
		case verb == "is-enabled":
			p.Printf("disabled\n")
			return problemf("")
		case verb == "enable" || verb == "disable":
			if err = p.Root.RemoveAll(link); verb == "enable" {
				err = errors.Join(err, p.Root.MkdirAll(enabledUnits, 0o755), p.Root.Symlink(files[0]+"/systemd/system/"+unit+".service", link))
			}
			if verb = map[string]string{"enable": "start", "disable": "stop"}[verb]; err != nil {
				return err
			} else if !slices.Contains(p.Args, "--now") {
				continue
			}
		}
		if err := h.controlUnit(p, verb, unit); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) controlUnit(p *shell.Process, verb, name string) error {
	const exitInactive = 3
	return h.store.ChangeLive(p.Zone, func(live *zones.Live) error {
		unit := live.Units[name]
		started := zones.Unit{Active: true, Starts: unit.Starts + 1}
		switch verb {
		case "is-active", "status":
			if !slices.Contains(p.Args, "-q") && !slices.Contains(p.Args, "--quiet") {
				p.Printf("%s\n", map[bool]string{true: "active", false: "inactive"}[unit.Active])
			}
			if !unit.Active {
				return tool.Exitf(exitInactive, "")
			}
		case "restart", "reload-or-restart":
			unit = started
		case "start", "try-restart":
			if unit.Active == (verb == "try-restart") {
				unit = started
			}
		case "stop":
			unit.Active = false
		case "reload":
			if !unit.Active {
				return problemf("%s.service is not active, cannot reload.", name)
			}
		default:
			return tool.NotModelled("%s %s", p.Name, verb)
		}
		live.Units[name] = unit
		return nil
	})
}
