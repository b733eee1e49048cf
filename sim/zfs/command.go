package zfs

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// command is a subcommand of zfs or zpool.
type command struct {
	name string
	// options are illumos's, and unmodelled are those among them that fail loudly.
	options, unmodelled string
	// least and most bound the number of operands.
	least, most int
	// words is how many operands come before the datasets or pools.
	words    int
	readOnly bool
	run      func(*model, *request) error
	usage    string
}

const many = 1 << 30

var commands = []command{
	{"zfs create", "PV:b:nso:pv", "Pnv", 1, 1, 0, false, (*model).create, "[-ps] [-b blocksize] [-o property=value] ... [-V size] <filesystem|volume>"},
	{"zfs clone", "o:p", "", 2, 2, 0, false, (*model).clone, "[-p] [-o property=value] ... <snapshot> <filesystem|volume>"},
	{"zfs snapshot", "ro:", "", 1, many, 0, false, (*model).snapshot, "[-r] [-o property=value] ... <filesystem|volume>@<snap> ..."},
	{"zfs destroy", "vpndfrR", "vpnd", 1, 1, 0, false, (*model).destroy, "[-fnpRrv] <filesystem|volume|snapshot>"},
	{"zfs promote", "", "", 1, 1, 0, false, (*model).promote, "<clone-filesystem>"},
	{"zfs rollback", "rRf", "", 1, 1, 0, false, (*model).rollback, "[-rRf] <snapshot>"},
	{"zfs rename", "fpr", "", 2, 2, 0, false, (*model).rename, "[-f] [-p] <filesystem|volume|snapshot> <filesystem|volume|snapshot>"},
	{"zfs get", "d:o:s:rt:Hp", "", 1, many, 1, true, (*model).get, `[-rHp] [-d max] [-o "all" | field[,...]] [-t type[,...]] [-s source[,...]] <"all" | property[,...]> [filesystem|volume|snapshot] ...`},
	{"zfs list", "HS:d:o:prs:t:", "", 0, many, 0, true, (*model).list, "[-Hp] [-r|-d max] [-o property[,...]] [-s property]... [-S property]... [-t type[,...]] [filesystem|volume|snapshot] ..."},
	{"zfs set", "", "", 2, many, 0, false, (*model).set, "<property=value> ... <filesystem|volume|snapshot> ..."},
	{"zfs inherit", "rS", "", 2, many, 1, false, (*model).inherit, "[-rS] <property> <filesystem|volume|snapshot> ..."},
	{"zfs mount", "alvo:O", "vo", 0, 1, 0, false, (*model).mount, "[-lvO] [-o opts] <-a | filesystem>"},
	{"zfs unmount", "af", "a", 1, 1, 0, false, (*model).unmount, "[-f] <-a | filesystem|mountpoint>"},
	{"zfs hold", "rt", "t", 2, many, 1, false, (*model).hold, "[-r] <tag> <snapshot> ..."},
	{"zfs release", "r", "", 2, many, 1, false, (*model).release, "[-r] <tag> <snapshot> ..."},
	{"zfs holds", "rH", "", 1, many, 0, true, (*model).holds, "[-r] <snapshot> ..."},
	{"zfs load-key", "anrL:", "", 0, many, 0, false, (*model).loadKey, "[-rn] [-L <keylocation>] <-a | filesystem|volume>"},
	{"zfs unload-key", "ar", "", 0, many, 0, false, (*model).unloadKey, "[-r] <-a | filesystem|volume>"},
	{"zfs send", "i:I:RDpvnPLeht:cwb", "iIDvnPhtb", 1, 1, 0, true, (*model).send, "[-pRLecw] <snapshot>"},
	{"zfs receive", "o:x:dehnuvFsA", "dehnvsA", 1, 1, 0, false, (*model).receive, "[-uF] [-o property=value] ... [-x property] ... <filesystem|volume|snapshot>"},
	{"zfs program", "t:m:jn", "", 2, many, 0, false, (*model).program, "[-jn] [-t <instruction limit>] [-m <memory limit (b)>] <pool> <program file> [lua args...]"},
	{"zpool create", "fndBR:m:o:O:t:", "dBRt", 2, many, 0, false, nil, "[-fnd] [-B] [-o property=value] ... [-O file-system-property=value] ... [-m mountpoint] [-R root] [-t tempname] <pool> <vdev> ..."},
	{"zpool set", "", "", 2, 2, 1, false, (*model).poolSet, "<property=value> <pool>"},
	{"zpool list", "gHLo:pPT:v", "gLPTv", 0, many, 0, true, (*model).poolList, "[-gHLpPv] [-o property[,...]] [-T d|u] [pool] ..."},
	{"zpool get", "Hpo:", "", 1, many, 1, true, (*model).poolGet, `[-Hp] [-o "all" | field[,...]] <"all" | property[,...]> <pool> ...`},
	{"zpool status", "igLpPsvxDtT:", "igLsDtT", 0, many, 0, true, (*model).poolStatus, "[-igLpPsvxD] [-T d|u] [pool] ..."},
	{"zpool import", "aCc:d:DEfFlmnNo:rR:tT:VX", "CcDEFmnrRtTVX", 0, 2, 0, false, (*model).poolImport, "[-d dir] [-o property=value] ... [-f] [-l] [-N] <-a | pool | id>"},
	{"zpool export", "fF", "F", 1, many, 0, false, (*model).poolExport, "[-f] <pool> ..."},
}

// unmodelledCommands exist on illumos.
const unmodelledCommands = "zfs allow,zfs bookmark,zfs change-key,zfs diff,zfs groupspace,zfs project," +
	"zfs projectspace,zfs remap,zfs share,zfs unallow,zfs unshare,zfs upgrade,zfs userspace," +
	"zpool add,zpool attach,zpool checkpoint,zpool clear,zpool destroy,zpool detach,zpool history," +
	"zpool initialize,zpool iostat,zpool labelclear,zpool offline,zpool online,zpool reguid,zpool remove,zpool reopen," +
	"zpool replace,zpool resilver,zpool scrub,zpool split,zpool sync,zpool trim,zpool upgrade"

// request is a parsed command line.
type request struct {
	*tool.Call
	command *command
	options tool.Options
	// words are the operands that come first, such as properties, and names are the rest.
	words, names []string
	// rest follows the one name of a command that takes a pool and then other things.
	rest []string
}

func (r *request) usage(format string, args ...any) error {
	_, verb, _ := strings.Cut(r.command.name, " ")
	return tool.Exitf(2, format+"\nusage:\n\t%s %s", append(args, verb, r.command.usage)...)
}

// each runs act on every name, and goes on after a failure.
func (r *request) each(act func(name string) error) error {
	var errs []error
	for _, name := range r.names {
		errs = append(errs, act(name))
	}
	return errors.Join(errs...)
}

func findCommand(name, verb string) (*command, error) {
	switch verb {
	case "umount":
		verb = "unmount"
	case "recv":
		verb = "receive"
	case "snap":
		verb = "snapshot"
	}
	full := name + " " + verb
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == full }); i >= 0 {
		return &commands[i], nil
	}
	if slices.Contains(strings.Split(unmodelledCommands, ","), full) {
		return nil, tool.NotModelled("%s", full)
	}
	return nil, tool.Exitf(2, "unrecognized command '%s'\nusage: %s command args ...", verb, name)
}

func parse(call *tool.Call) (*request, error) {
	if len(call.Args) == 0 {
		return nil, tool.Exitf(2, "missing command\nusage: %s command args ...", call.Name)
	}
	cmd, err := findCommand(call.Name, call.Args[0])
	if err != nil {
		return nil, err
	}
	options, operands, err := tool.Getopt(call.Args[1:], cmd.options)
	r := &request{Call: call, command: cmd, options: options}
	if bad, ok := errors.AsType[*tool.OptionError](err); ok {
		if bad.MissingArgument {
			return nil, r.usage("missing argument for '%c' option", bad.Letter)
		}
		return nil, r.usage("invalid option '%c'", bad.Letter)
	}
	for _, option := range options {
		if strings.IndexByte(cmd.unmodelled, option.Letter) >= 0 {
			return nil, tool.NotModelled("%s -%c", cmd.name, option.Letter)
		}
	}
	if len(operands) < cmd.least {
		return nil, r.usage("missing argument")
	} else if len(operands) > cmd.most {
		return nil, r.usage("too many arguments")
	}
	words := cmd.words
	if cmd.name == "zfs set" {
		switch words = slices.IndexFunc(operands, func(s string) bool { return !strings.Contains(s, "=") }); words {
		case -1:
			return nil, r.usage("missing dataset name(s)")
		case 0:
			return nil, r.usage("missing property=value argument(s)")
		}
	}
	r.words, r.names = operands[:words], slices.Clone(operands[words:])
	if inList("zpool create,zfs program", cmd.name) {
		r.names, r.rest = r.names[:1], operands[1:]
	}
	return r, nil
}

// listing reports whether the request is the form of mount or import that only lists.
func (r *request) listing() bool {
	return (r.command.name == "zfs mount" || r.command.name == "zpool import") && len(r.names) == 0 && !r.options.Has('a')
}

func changing(name string, args []string) bool {
	if name != "zfs" && name != "zpool" {
		return false
	}
	r, err := parse(&tool.Call{Name: name, Args: args})
	if err == nil {
		return !r.command.readOnly && !r.listing() && !r.options.Has('n')
	}
	if len(args) == 0 {
		return false
	}
	cmd, err := findCommand(name, args[0])
	return err != nil || !cmd.readOnly
}

func (s *storage) dispatch(call *tool.Call) error {
	if call.Zone != "" {
		return tool.NotModelled("%s inside a zone", call.Name)
	}
	switch call.Name {
	case "diskinfo":
		return s.diskinfo(call)
	case "fstyp":
		return s.fstyp(call)
	case "prtvtoc":
		return s.prtvtoc(call)
	}
	r, err := parse(call)
	if err != nil {
		return err
	}
	if r.command.name == "zpool create" {
		return s.poolCreate(r)
	}
	if err := s.resolvePaths(r); err != nil {
		return err
	}
	return s.run(r)
}

// resolvePaths replaces each path among the operands with its filesystem's name.
func (s *storage) resolvePaths(r *request) error {
	unmounting := r.command.name == "zfs unmount"
	if !unmounting && r.command.name != "zfs list" && r.command.name != "zfs get" {
		return nil
	}
	for i, path := range r.names {
		if !filepath.IsAbs(path) {
			continue
		}
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return fail("%s: No such file or directory", path)
		}
		if within(path, s.dir) {
			resolved = path // mounts are recorded under the sandbox's name as given
		}
		found, err := s.holderOf(resolved, unmounting)
		switch {
		case err != nil:
			return err
		case found.name == "" && unmounting:
			return fail("cannot unmount '%s': not a mountpoint", path)
		case found.name == "":
			return fail("'%s': not a ZFS filesystem", path)
		}
		r.names[i] = found.name
	}
	return nil
}
