package zoneadm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	globalOptions = "z:u:R:"
	shutdownPoll  = 20 * time.Millisecond
)

func usage(synopsis string) error {
	return tool.Exitf(2, "usage:\tzoneadm [-z <zone>] %s", synopsis)
}

// Changing reports whether a zoneadm command line may change anything.
func Changing(args []string) bool {
	_, words, _ := tool.Getopt(args, globalOptions)
	return len(words) > 0 && !slices.Contains([]string{"list", "verify", "help"}, words[0])
}

// command is one zoneadm subcommand on one zone.
type command struct {
	*Host
	call  *tool.Call
	name  string
	args  []string
	entry zones.Entry
}

func (c command) failf(format string, args ...any) error {
	return tool.Exitf(1, "zoneadm: zone '%s': %s", c.entry.Name, fmt.Sprintf(format, args...))
}

func (c command) invalid() error {
	return c.failf("%s operation is invalid for %s zones.", c.name, c.entry.State())
}

// Run is the zoneadm command.
func (h *Host) Run(call *tool.Call) error {
	options, words, err := tool.Getopt(call.Args, globalOptions)
	if err != nil || len(words) == 0 {
		return usage("<subcommand>")
	}
	if options.Has('u') || options.Has('R') {
		return tool.NotModelled("zoneadm -u and -R")
	}
	c := command{Host: h, call: call, name: words[0], args: words[1:]}
	if zone := options.Value('z'); zone == smf.GlobalZone {
		c.entry = globalEntry()
	} else if options.Has('z') {
		if c.entry, err = h.store.Get(zone); err != nil {
			return tool.Exitf(1, "zoneadm: %s: %v", zone, err)
		}
	}
	if c.name == "list" {
		return c.list()
	}
	run, known := map[string]func() error{
		"install": c.install, "uninstall": c.uninstall, "attach": c.attach, "clone": c.clone, "mark": c.mark, "verify": c.verifyOnly,
		"ready": c.viaDaemon, "boot": c.viaDaemon, "halt": c.viaDaemon, "reboot": c.viaDaemon, "mount": c.viaDaemon, "unmount": c.viaDaemon,
		"shutdown": c.shutdown, "detach": c.detach, "move": nil, "sysboot": nil, "apply": nil, "help": nil,
	}[c.name]
	switch {
	case !known:
		return usage("<subcommand>")
	case run == nil:
		return tool.NotModelled("zoneadm %s", c.name)
	case c.entry.Name == "":
		return tool.Exitf(1, "zoneadm: no zone specified")
	case c.entry.Name == smf.GlobalZone:
		return c.failf("%s operation is invalid for the global zone.", c.name)
	case !h.store.HasBrand(c.entry.Brand):
		return c.failf("missing or invalid brand")
	}
	return run()
}

// parse reads the subcommand's options, and insists on a number of operands.
func (c command) parse(spec string, operandCount int) (tool.Options, []string, error) {
	options, operands, err := tool.Getopt(c.args, spec)
	if err != nil || len(operands) != operandCount {
		return nil, nil, usage(c.name)
	}
	return options, operands, nil
}

// locked runs work under the zone's lock. As on illumos, the state that was
// checked before the lock is not checked again.
func (c command) locked(work func() error) error {
	path := tool.StatePath(c.dir, "zones", "locks", c.entry.Name)
	unlock, err := tool.Lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	defer func() { _ = os.Remove(path) }()
	return work()
}

func (c command) setStored(state zones.State) error {
	if err := c.store.Change(c.entry.Name, func(e *zones.Entry) { e.SetStored(state) }); err != nil {
		return c.failf("could not set state: %v", err)
	}
	return nil
}

func (c command) viaDaemon() error {
	if _, _, err := c.parse("", 0); err != nil {
		return err
	}
	r := request(c.name)
	switch {
	case r == halt && c.entry.Stored == zones.Configured:
		return tool.Exitf(1, "cannot manage a zone which is in state 'configured'\nzone '%s': could not start zoneadmd", c.entry.Name)
	case r == reboot && c.entry.Kernel == "":
		return c.failf("not running")
	case r == unmount && c.entry.Kernel != zones.Mounted:
		return c.failf("must be mounted before unmount.")
	case r != halt && !c.entry.AtLeastInstalled():
		return c.failf("must be installed before %s.", c.name)
	}
	if r != halt && r != unmount {
		if err := c.verify(); err != nil {
			return err
		}
	}
	// Starting the daemon waits for an install or uninstall.
	if err := c.locked(func() error { return nil }); err != nil {
		return err
	}
	err := c.ask(c.entry.Name, r)
	if exit, ok := errors.AsType[*tool.ExitError](err); err == nil || r == halt || ok && exit.Code == 0 {
		return err
	}
	return errors.Join(err, c.failf("call to zoneadmd failed"))
}

func (c command) shutdown() error {
	options, _, err := c.parse("r", 0)
	switch {
	case err != nil:
		return err
	case c.entry.Kernel == "":
		return c.failf("not running")
	case c.entry.Kernel == zones.Ready || c.entry.Kernel == zones.Mounted:
		return invalidInState(c.entry, c.name)
	case c.entry.IgnoresShutdown > 0:
		return c.awaitHalt()
	}
	if live, err := c.store.Live(c.entry.Name); err != nil {
		return err
	} else if live.Hung != "" {
		return daemonSays(1, c.entry.Name, "unable to shutdown zone")
	}
	defer c.Spend(ShuttingDown)
	if options.Has('r') {
		return c.ask(c.entry.Name, reboot)
	}
	return c.ask(c.entry.Name, halt)
}

// awaitHalt is a shutdown that the zone ignores: only another's halt ends it well.
func (c command) awaitHalt() error {
	for deadline := time.Now().Add(c.entry.IgnoresShutdown); time.Now().Before(deadline); time.Sleep(shutdownPoll) {
		if now, err := c.store.Get(c.entry.Name); err != nil || now.ID != c.entry.ID {
			return nil
		}
	}
	return daemonSays(1, c.entry.Name, "unable to shutdown zone")
}

func (c command) mark() error {
	options, operands, err := c.parse("F", 1)
	if err != nil {
		return err
	}
	state := zones.State(operands[0])
	if state != zones.Incomplete && (!options.Has('F') || state != zones.Configured && state != zones.Installed) {
		return usage("mark incomplete")
	}
	if c.entry.Kernel != "" {
		return c.invalid()
	}
	return c.locked(func() error { return c.setStored(state) })
}

func globalEntry() zones.Entry {
	return zones.Entry{Name: smf.GlobalZone, Stored: zones.Installed, Kernel: zones.Running, Path: "/", Brand: "ipkg", IPType: "shared"}
}

func (c command) list() error {
	options, _, err := c.parse("cinpv", 0)
	if err != nil {
		return err
	}
	if options.Has('p') && options.Has('v') {
		return tool.Exitf(1, "zoneadm: list -p and -v are mutually exclusive.")
	}
	if c.entry.Name != "" && (options.Has('c') || options.Has('i') || options.Has('n')) {
		return usage("list [-cinpv]")
	}
	entries := []zones.Entry{c.entry}
	if c.entry.Name == "" {
		if entries, err = c.listed(options); err != nil {
			return err
		}
	}
	const columns = "%4s %-16s %-10s %-30s %-8s %-6s\n"
	if options.Has('v') {
		c.call.Printf(columns, "ID", "NAME", "STATUS", "PATH", "BRAND", "IP")
	}
	debugID := ""
	if c.facts.Plain {
		debugID = ":"
	}
	for _, e := range entries {
		id, ipType := "-", strings.TrimSuffix(e.IPType, "usive")
		if e.Kernel != "" {
			id = fmt.Sprint(e.ID)
		}
		switch {
		case options.Has('p'):
			c.call.Printf("%s:%s:%s:%s:%s:%s:%s%s\n", id, e.Name, e.State(), strings.ReplaceAll(e.Path, ":", `\:`), e.UUID, e.Brand, ipType, debugID)
		case options.Has('v'):
			c.call.Printf(columns, id, e.Name, e.State(), e.Path, e.Brand, ipType)
		default:
			c.call.Printf("%s\n", e.Name)
		}
	}
	return nil
}

// listed returns the zones in the kernel, then the others that the options ask for.
func (c command) listed(options tool.Options) ([]zones.Entry, error) {
	entries, err := c.store.List()
	var active, others []zones.Entry
	if !options.Has('n') {
		active = append(active, globalEntry())
	}
	for _, e := range entries {
		switch {
		case !options.Has('c') && (!e.AtLeastInstalled() || !options.Has('i') && (e.Kernel == "" || e.Kernel == zones.Ready)):
		case e.Kernel != "":
			active = append(active, e)
		default:
			others = append(others, e)
		}
	}
	return append(active, others...), err
}
