package zoneadm

import (
	"bufio"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/packages"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// Login is a parsed zlogin command line.
type Login struct {
	options tool.Options
	zone    string
	// script is empty for a console, or a shell that reads standard input.
	script string
}

// ParseLogin joins the command's words as zlogin does. Given several, OmniOS
// puts those with a space or a tab in single quotes, escaping nothing.
func ParseLogin(args []string, omnios bool) Login {
	options, operands, err := tool.Getopt(args, "CdEe:nQl:")
	if err != nil || len(operands) == 0 {
		return Login{}
	}
	words := slices.Clone(operands[1:])
	for i, word := range words {
		if omnios && len(words) > 1 && strings.ContainsAny(word, " \t") {
			words[i] = "'" + word + "'"
		}
	}
	return Login{options, operands[0], strings.Join(words, " ")}
}

// Interactive reports whether the session has no command.
func (l Login) Interactive() bool { return l.script == "" }

// Only returns the command that the session runs, if it is a single one.
func (l Login) Only() (name string, args []string) {
	if commands, _ := shell.Commands(l.script); len(commands) == 1 && !strings.Contains(l.script, "<") {
		return path.Base(commands[0][0]), commands[0][1:]
	}
	return "", nil
}

// Changing reports whether the session may change anything. batch is what svccfg or sh would read.
func (l Login) Changing(batch string) bool {
	commands, writes := shell.Commands(l.script)
	return writes || l.Interactive() || slices.ContainsFunc(commands, func(words []string) bool {
		name, args := path.Base(words[0]), words[1:]
		switch name {
		case "svccfg", "svcadm", "svcs", "svcprop":
			return smf.Changes(name, args, batch) || batch == "" && smf.ReadsStdin(name, args)
		case "eval":
			return Login{script: strings.Join(args, " ")}.Changing("")
		case "sh":
			if len(args) == 2 && args[0] == "-c" {
				return Login{script: args[1]}.Changing("")
			}
			return len(args) > 0 || Login{script: batch}.Changing("")
		case "pkg", "pkgin", "pkg_info", "apk", "dpkg", "dpkg-query", "rpm":
			return packages.Changing(name, args)
		case "systemctl", "ipadm", "command":
			return !slices.ContainsFunc(args, func(arg string) bool {
				return arg == "-v" || strings.HasPrefix(arg, "is-") || strings.HasPrefix(arg, "show-")
			})
		}
		return !shell.Reads(name) && !slices.Contains([]string{"zonename", "uname", "chronyc", "curl", "netstat", "pg_isready"}, name)
	})
}

// Login is the zlogin command.
func (h *Host) Login(call *tool.Call) int {
	login := ParseLogin(call.Args, h.facts.Plain)
	console := login.options.Has('C')
	if login.zone == "" || console && !login.Interactive() {
		return call.Failf(2, "usage: zlogin [ -dnQCE ] [ -e cmdchar ] [-l user] zonename [command [args ...] ]")
	}
	entry, err := h.store.Get(login.zone)
	switch {
	case login.zone == smf.GlobalZone:
		return call.Failf(1, "zlogin: 'zlogin' not applicable to the global zone")
	case err != nil:
		return call.Failf(1, "zlogin: zone '%s' unknown", login.zone)
	case !entry.AtLeastInstalled():
		return call.Failf(1, "zlogin: cannot login to a zone which is '%s'", entry.State())
	case console:
		return call.Exit(h.console(call, login))
	case entry.State() != zones.Running:
		return call.Failf(1, "zlogin: login allowed only to running zones (%s is '%s').", login.zone, entry.State())
	}
	live, err := h.store.Live(entry.Name)
	if err != nil {
		return call.Exit(err)
	}
	var mounts []rootfs.Mount
	for _, mount := range live.Config.All("fs") {
		if mount.Props["type"] == "lofs" {
			mounts = append(mounts, rootfs.Mount{Dir: mount.Props["dir"], Source: mount.Props["special"], ReadOnly: slices.Contains(mount.Options, "ro")})
		}
	}
	root, err := rootfs.Open(h.dir, rootOf(entry), mounts...)
	if err != nil {
		return call.Exit(err)
	}
	defer root.Close()
	inside := *call
	if inside.Zone = entry.Name; login.options.Has('n') {
		inside.Stdin = strings.NewReader("")
	}
	system := shell.System{Root: root, Facts: h.facts, Linux: entry.Brand == zones.LX, Programs: h.programs(entry, root)}
	return system.Login(&inside, cmp.Or(login.options.Value('l'), "root"), login.script)
}

// console takes one client at a time, and discards its input until the escape sequence or the end.
func (h *Host) console(call *tool.Call, login Login) error {
	unlock, err := tool.TryLock(tool.StatePath(h.dir, "zones", "consoles", login.zone))
	if err != nil {
		return err
	} else if unlock == nil {
		return problemf("zlogin: Console is in use")
	}
	defer unlock()
	quiet := login.options.Has('Q')
	if !quiet {
		call.Printf("[Connected to zone '%s' console]\n", login.zone)
	}
	lines := bufio.NewScanner(call.Stdin)
	for lines.Scan() && (login.options.Has('E') || !strings.HasPrefix(lines.Text(), cmp.Or(login.options.Value('e'), "~")+".")) {
		call.Printf("%s console login: ", login.zone)
	}
	if !quiet {
		call.Printf("\n[Connection to zone '%s' console closed]\n", login.zone)
	}
	return lines.Err()
}

// programs are the commands that a zone has beside the shell's utilities.
func (h *Host) programs(entry zones.Entry, root *rootfs.Root) map[string]shell.Program {
	all := map[string]shell.Program{"curl": h.curl}
	if entry.Brand == zones.LX {
		distribution := packages.DistributionOf(root)
		maps.Copy(all, distribution.Programs())
		if all["uname"] = h.linuxUname; distribution == packages.Alpine {
			all["rc-service"] = h.rcService
		} else {
			all["systemctl"] = h.systemctl
		}
		return all
	}
	for _, name := range []string{"svccfg", "svcadm", "svcs", "svcprop"} {
		all[name] = func(p *shell.Process) error { return tool.Exitf(smf.Run(p.Call, h, h.facts), "") }
	}
	all["zonename"] = func(p *shell.Process) error { p.Printf("%s\n", p.Zone); return nil }
	all["uname"] = func(p *shell.Process) error { return Uname(p.Call, h.facts) }
	all["chronyc"], all["ipadm"], all["route"], all["netstat"] = chronyc, h.ipadm, h.route, h.netstat
	if zones.FromPackages(entry.Brand) {
		maps.Copy(all, packages.IllumosPrograms(entry.Brand))
	}
	return all
}
