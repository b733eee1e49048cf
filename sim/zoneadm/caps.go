package zoneadm

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const physicalCap = "zone.max-physical-memory"

// controls lists the zone's resource controls. OmniOS alone has the last two.
func (h *Host) controls() []string {
	all := strings.Fields("zone.cpu-cap zone.cpu-shares zone.max-swap zone.max-locked-memory zone.max-lwps zone.max-processes " +
		"zone.max-shm-memory zone.max-shm-ids zone.max-sem-ids zone.max-msg-ids zone.max-lofi")
	if h.facts.Plain {
		all = append(all, physicalCap, "zone.zfs-io-priority")
	}
	return all
}

// parseScaled reads a number such as 512M or 2GB.
func parseScaled(text string) (uint64, bool) {
	text = strings.TrimSuffix(strings.ToLower(text), "b")
	digits := strings.TrimRight(text, "kmgt")
	value, err := strconv.ParseUint(digits, 10, 64)
	return value << (10 * strings.Index(" kmgt", text[len(digits):])), err == nil && len(text)-len(digits) <= 1
}

// CapsChanging reports whether a prctl or rcapadm command line may change anything.
func CapsChanging(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains([]string{"-r", "-s", "-x", "-v", "-m"}, arg) })
}

// Prctl is the prctl command, for a zone's privileged values.
func (h *Host) Prctl(call *tool.Call) error {
	options, operands, err := tool.Getopt(call.Args, "Pe:i:n:rst:v:x")
	name := options.Value('n')
	switch {
	case err != nil || len(operands) != 1:
		return tool.Exitf(2, "usage:\tprctl [-P] [-t privilege] [-n name [-srx] [-v value]] [-i idtype] id")
	case options.Value('i') != "zone" && options.Value('i') != "zoneid" || name == "":
		return tool.NotModelled("prctl without -i zone and -n")
	case !slices.Contains(h.controls(), name):
		return problemf("prctl: failed to get resource control for %s: Invalid argument", name)
	}
	entry, err := h.store.Get(operands[0])
	if err != nil || entry.Kernel != zones.Running {
		return problemf("prctl: %s: No controllable process found in task, project, or zone.", operands[0])
	}
	value, valid := parseScaled(options.Value('v'))
	if options.Has('v') && !valid || !options.Has('v') && (options.Has('r') || options.Has('s')) {
		return tool.Exitf(2, "prctl: invalid or missing value %q", options.Value('v'))
	}
	if privilege := options.Value('t'); !slices.Contains([]string{"", "priv", "privileged"}, privilege) || privilege == "" && options.Has('v') && !options.Has('r') && !options.Has('x') {
		return tool.NotModelled("prctl on values that are not privileged")
	}
	return h.store.ChangeLive(entry.Name, func(live *zones.Live) error {
		limits := live.Limits[name]
		if len(limits) == 0 && (name == "zone.cpu-shares" || name == "zone.zfs-io-priority") {
			limits = []uint64{1} // every zone has these
		}
		at := slices.Index(limits, value)
		switch {
		case !CapsChanging(call.Args):
			printLimits(call, entry, name, limits, options)
			return nil
		case (options.Has('r') || options.Has('x')) && len(limits) == 0, options.Has('x') && options.Has('v') && at < 0:
			return problemf("prctl: no matching resource control value found for %s", name)
		case options.Has('x'):
			limits = slices.Delete(limits, max(at, 0), max(at, 0)+1)
		case options.Has('r'):
			limits[0] = value
		case at >= 0:
			return problemf("prctl: failed to create resource control %s: File exists", name)
		default:
			limits = append(limits, value)
		}
		if live.Limits[name] = slices.Sorted(slices.Values(limits)); len(limits) == 0 {
			delete(live.Limits, name)
		}
		return nil
	})
}

func printLimits(call *tool.Call, entry zones.Entry, name string, limits []uint64, options tool.Options) {
	action := "deny"
	if name == "zone.cpu-shares" || name == "zone.zfs-io-priority" {
		action = "none"
	}
	call.Printf("zone: %d: %s\n", entry.ID, entry.Name)
	format := name + " %s %d %s %s -\n"
	if !options.Has('P') {
		call.Printf("NAME    PRIVILEGE       VALUE    FLAG   ACTION                       RECIPIENT\n%s\n", name)
		format = "        %-12s %8d %6s   %-36s -\n"
	}
	for _, limit := range limits {
		call.Printf(format, "privileged", limit, "-", action)
	}
	if !options.Has('t') {
		call.Printf(format, "system", ^uint64(0), "max", action)
	}
}

// Rcapadm is the rcapadm command, for a running zone's memory cap. 0 removes it.
func (h *Host) Rcapadm(call *tool.Call) error {
	options, operands, err := tool.Getopt(call.Args, "z:m:")
	if err != nil || len(operands) > 0 || !options.Has('z') || !options.Has('m') {
		return tool.NotModelled("rcapadm, other than -z ZONE -m SIZE")
	}
	size, valid := parseScaled(options.Value('m'))
	if entry, err := h.store.Get(options.Value('z')); err != nil || entry.Kernel == "" {
		return problemf("rcapadm: zone '%s' must be running", options.Value('z'))
	} else if !valid {
		return problemf("rcapadm: invalid max-rss value")
	}
	return h.store.ChangeLive(options.Value('z'), func(live *zones.Live) error {
		if live.Limits[physicalCap] = []uint64{size}; size == 0 {
			delete(live.Limits, physicalCap)
		}
		return nil
	})
}
