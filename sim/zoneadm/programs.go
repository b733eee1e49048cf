package zoneadm

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
)

// Uname is the uname command.
func Uname(call *tool.Call, facts tool.Host) error {
	return uname(call, "SunOS", cmp.Or(call.Zone, "sledsim"), "5.11", facts.Build, "i86pc", "i386", "i86pc", "illumos")
}

func uname(call *tool.Call, values ...string) error {
	options, operands, err := tool.Getopt(call.Args, "snrvmpioa")
	if err != nil || len(operands) > 0 {
		return tool.Exitf(1, "usage:\tuname [-snrvmapio]")
	}
	var words []string
	for i, letter := range []byte("snrvmpio") {
		if options.Has(letter) || options.Has('a') && letter != 'o' || len(options) == 0 && letter == 's' {
			words = append(words, values[i])
		}
	}
	call.Printf("%s\n", strings.Join(words, " "))
	return nil
}

// chronyc finds a daemon in a sled's NTP zone, and in any zone with chrony's configuration.
func chronyc(p *shell.Process) error {
	options, words, err := p.Parse("cn", 1)
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(p.Zone, "oxz_ntp") && !p.Root.Exists("/etc/inet/chrony.conf"):
		p.Printf("506 Cannot talk to daemon\n")
		return tool.Exitf(1, "")
	case words[0] == "waitsync" && p.Facts.ClockUnsynchronised:
		return tool.Exitf(1, "")
	case words[0] == "waitsync":
	case words[0] != "tracking" || !options.Has('c'):
		return tool.NotModelled("chronyc, other than -c tracking and waitsync")
	case p.Facts.ClockUnsynchronised:
		p.Printf("00000000,,0,0.000000000,0.000000000,0.000000000,0.000000000,0.000,0.000,0.000,1.000000000,1.000000000,0.0,Not synchronised\n")
	default:
		p.Printf("C0000201,192.0.2.1,3,%d.000000000,0.000012000,0.000003000,0.000020000,1.250,0.001,0.020,0.012000000,0.001000000,64.2,Normal\n", p.Facts.Now().Unix())
	}
	return nil
}

// curl opens no socket. The zone itself answers any path while a service with http or nginx in its name runs.
func (h *Host) curl(p *shell.Process) error {
	const exitUnresolved, exitRefused = 6, 7
	if !slices.ContainsFunc(p.Args, func(arg string) bool {
		address, err := url.Parse("http://" + strings.TrimPrefix(strings.TrimPrefix(arg, "http://"), "https://"))
		return err == nil && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, address.Hostname())
	}) {
		return tool.Exitf(exitUnresolved, "curl: (6) Could not resolve host")
	}
	running, err := h.runningServices(p)
	if err != nil || slices.ContainsFunc(running, func(name string) bool { return strings.Contains(name, "http") || strings.Contains(name, "nginx") }) {
		return err
	}
	return tool.Exitf(exitRefused, "curl: (7) Failed to connect to localhost: Connection refused")
}

func (h *Host) runningServices(p *shell.Process) (names []string, err error) {
	if p.Linux {
		live, err := h.store.Live(p.Zone)
		for name, unit := range live.Units {
			if unit.Active {
				names = append(names, name)
			}
		}
		return names, err
	}
	zone, _, err := h.Zone(p.Zone)
	if err != nil {
		return nil, err
	}
	instances, err := smf.Instances(zone)
	for _, instance := range instances {
		if instance.State == "online" {
			names = append(names, instance.FMRI)
		}
	}
	return names, err
}
