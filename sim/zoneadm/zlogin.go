package zoneadm

import (
	"path"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const loginOptions = "nQl:"

// shellWords splits a command as the zone's shell would. It refuses whatever
// more a shell would do, such as expanding a variable or a pattern.
func shellWords(words []string) ([]string, error) {
	script := strings.Join(words, " ")
	var quote rune
	escaped := false
	for _, r := range script {
		switch {
		case escaped:
			escaped = false
		case r == '\\' && quote != '\'':
			escaped = true
		case r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote == 0 && strings.ContainsRune("\n`$&|;<>()*?[#", r), quote == '"' && (r == '$' || r == '`'):
			return nil, tool.NotModelled("zlogin hands %q to a shell, to which %q is special", script, r)
		}
	}
	split, err := shellquote.Split(script)
	if err != nil {
		return nil, tool.Exitf(2, "sh: syntax error: %v", err)
	}
	if len(split) == 0 {
		return nil, tool.NotModelled("an interactive zlogin")
	}
	return split, nil
}

// LoginCommand returns the command that a zlogin command line runs in the zone, or "".
func LoginCommand(args []string) (name string, commandArgs []string) {
	_, operands, _ := tool.Getopt(args, loginOptions)
	if len(operands) == 0 {
		return "", nil
	}
	words, err := shellWords(operands[1:])
	if err != nil {
		return "", nil
	}
	return path.Base(words[0]), words[1:]
}

// Login is the zlogin command.
func (h *Host) Login(call *tool.Call) int {
	options, operands, err := tool.Getopt(call.Args, loginOptions)
	if err != nil || len(operands) == 0 {
		return call.Failf(2, "usage: zlogin [-nQ] [-l user] zonename [command [args ...] ]")
	}
	zone := operands[0]
	switch entry, err := h.store.Get(zone); {
	case zone == smf.GlobalZone:
		return call.Failf(1, "zlogin: 'zlogin' not applicable to the global zone")
	case err != nil:
		return call.Failf(1, "zlogin: zone '%s' unknown", zone)
	case !entry.AtLeastInstalled():
		return call.Failf(1, "zlogin: cannot login to a zone which is '%s'", entry.State())
	case entry.State() != zones.Running:
		return call.Failf(1, "zlogin: login allowed only to running zones (%s is '%s').", zone, entry.State())
	}
	words, err := shellWords(operands[1:])
	if err != nil {
		return call.Exit(err)
	}
	inside := *call
	inside.Zone, inside.Name, inside.Args = zone, path.Base(words[0]), words[1:]
	if options.Has('n') {
		inside.Stdin = strings.NewReader("")
	}
	switch words[0] {
	case "svccfg", "/usr/sbin/svccfg", "svcadm", "/usr/sbin/svcadm", "svcs", "/usr/bin/svcs", "svcprop", "/usr/bin/svcprop":
		return smf.Run(&inside, h, h.facts)
	case "zonename", "/usr/bin/zonename":
		call.Printf("%s\n", zone)
		return 0
	case "true", "/usr/bin/true":
		return 0
	default:
		return call.Exit(tool.NotModelled("running %s in a zone", words[0]))
	}
}
