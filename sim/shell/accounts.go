package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
)

// database is a file of accounts, a line each, with the name first and the id third.
type database string

const (
	users  database = "/etc/passwd"
	groups database = "/etc/group"
	shadow          = "/etc/shadow"
)

// StockUsers and StockGroups are those of a new illumos root. A root without the files has them too.
const (
	StockUsers = "root:x:0:0:Super-User:/root:/usr/bin/bash\ndaemon:x:1:1::/:\nbin:x:2:2::/usr/bin:\nsys:x:3:3::/:\n" +
		"webservd:x:80:80::/:\nnobody:x:60001:60001::/:\n"
	StockGroups = "root::0:\nother::1:\nbin::2:\nsys::3:\nstaff::10:\ndaemon::12:\nwebservd::80:\nnobody::60001:\n"
)

type account struct {
	line, name, home string
	id, group        int
}

func (p *Process) text(db database) string {
	return cmp.Or(p.Root.Text(string(db)), map[database]string{users: StockUsers, groups: StockGroups}[db])
}

// account finds a user or a group by name or id.
func (p *Process) account(db database, key string) (account, bool) {
	for line := range strings.Lines(p.text(db)) {
		fields := append(strings.Split(chomp(line), ":"), make([]string, 5)...)
		if id, err := strconv.Atoi(fields[2]); err == nil && (fields[0] == key || fields[2] == key) {
			group, _ := strconv.Atoi(fields[3])
			return account{chomp(line), fields[0], fields[5], id, group}, true
		}
	}
	return account{}, false
}

func (p *Process) nameOf(db database, id int) string {
	found, _ := p.account(db, strconv.Itoa(id))
	return cmp.Or(found.name, strconv.Itoa(id))
}

// readID sets id from a name or a number, unless that is empty.
func (p *Process) readID(db database, key string, id *int) error {
	if found, known := p.account(db, key); known {
		*id = found.id
	} else if number, err := strconv.Atoi(key); err == nil {
		*id = number
	} else if key != "" {
		return tool.Exitf(2, "%s: unknown %s id %s", p.Name, map[database]string{users: "user", groups: "group"}[db], key)
	}
	return nil
}

func id(p *Process) error {
	options, operands, err := p.Parse("ugn", 0)
	if err != nil {
		return err
	}
	user, known := p.account(users, cmp.Or(strings.Join(operands, " "), p.user.name))
	db, number := users, user.id
	if options.Has('g') {
		db, number = groups, user.group
	}
	switch {
	case !known:
		return tool.Exitf(1, "id: invalid user name: %q", strings.Join(operands, " "))
	case options.Has('n'):
		p.Printf("%s\n", p.nameOf(db, number))
	case len(options) > 0:
		p.Printf("%d\n", number)
	default:
		p.Printf("uid=%d(%s) gid=%d(%s)\n", user.id, user.name, user.group, p.nameOf(groups, user.group))
	}
	return nil
}

func getent(p *Process) error {
	if len(p.Args) < 2 || p.Args[0] != "passwd" && p.Args[0] != "group" {
		return tool.NotModelled("getent, other than of a user or a group")
	}
	return p.each(p.Args[1:], func(key string) error {
		found, known := p.account(database("/etc/"+p.Args[0]), key)
		if !known {
			return tool.Exitf(2, "")
		}
		p.Printf("%s\n", found.line)
		return nil
	})
}

// add appends an account, with the id given or else the first free one.
func (p *Process) add(db database, name, wanted, rest string) error {
	if _, taken := p.account(db, name); taken {
		return tool.Exitf(9, "UX: %s: ERROR: %s is already in use.  Choose another.", p.Name, name)
	}
	for id := 100; wanted == ""; id++ {
		if _, taken := p.account(db, strconv.Itoa(id)); !taken {
			wanted = strconv.Itoa(id)
		}
	}
	return p.Root.PutText(string(db), fmt.Sprintf("%s%s:x:%s:%s\n", p.text(db), name, wanted, rest))
}

func groupadd(p *Process) error {
	return p.eachOperand("g:", func(options tool.Options, name string) error { return p.add(groups, name, options.Value('g'), "") })
}

func useradd(p *Process) error {
	return p.eachOperand("mc:d:g:s:u:", func(options tool.Options, name string) error {
		home, owner := cmp.Or(options.Value('d'), "/home/"+name), rootfs.Owner{GID: 1}
		if err := p.readID(groups, options.Value('g'), &owner.GID); err != nil {
			return err
		}
		rest := fmt.Sprintf("%d:%s:%s:%s", owner.GID, options.Value('c'), home, cmp.Or(options.Value('s'), "/bin/sh"))
		if err := p.add(users, name, options.Value('u'), rest); err != nil {
			return err
		}
		err := p.Root.Put(shadow, strings.NewReader(p.Root.Text(shadow)+name+":*LK*:::::::\n"), 0o600)
		if !options.Has('m') {
			return err
		}
		return errors.Join(err, p.readID(users, name, &owner.UID), p.Root.MkdirAll(home, 0o755), p.Root.Lchown(home, owner))
	})
}

// ChangePassword replaces a user's hash in a root's shadow file.
func ChangePassword(root *rootfs.Root, user string, change func(hash string) string) error {
	lines := strings.Split(root.Text(shadow), "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, user+":") })
	if i < 0 {
		return tool.Exitf(1, "passwd: User unknown: %s", user)
	}
	fields := strings.Split(lines[i], ":")
	fields[1] = change(fields[1])
	lines[i] = strings.Join(fields, ":")
	return root.PutText(shadow, strings.Join(lines, "\n"))
}

func passwd(p *Process) error {
	spec, lock := "dlN", "*LK*"
	if p.Linux {
		spec, lock = "dl", "!"
	}
	return p.eachOperand(spec, func(options tool.Options, user string) error {
		if len(options) != 1 {
			return tool.NotModelled("passwd, other than with one of -%s", spec)
		}
		err := ChangePassword(p.Root, user, func(hash string) string {
			return map[byte]string{'N': "NP", 'l': lock + strings.TrimPrefix(hash, lock)}[options[0].Letter]
		})
		if err == nil {
			p.Printf("passwd: password information changed for %s\n", user)
		}
		return err
	})
}

func su(p *Process) error {
	args := slices.DeleteFunc(slices.Clone(p.Args), func(arg string) bool { return arg == "-" })
	if len(args) == 0 {
		return tool.NotModelled("su without a user")
	}
	var known bool
	if p.user, known = p.account(users, args[0]); !known {
		return tool.Exitf(1, "su: Unknown id: %s", args[0])
	}
	return p.Run(append([]string{"/bin/sh"}, args[1:]...)...)
}
