package shell

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/interp"

	"github.com/sledctl/sledctl/sim/tool"
)

func utilities(linux bool) map[string]Program {
	all := map[string]Program{
		"sh": sh, "bash": sh, "env": env, "which": which, "sleep": sleep, "date": date, "sync": func(*Process) error { return nil },
		"basename": basename, "dirname": dirname, "hostname": hostname,
		"cat": cat, "tee": tee, "head": headOrTail, "tail": headOrTail, "wc": wc, "grep": grep, "egrep": grep, "sed": sed, "cut": cut,
		"sort": sortLines, "cmp": compare, "dd": dd, "sha256sum": sha256sum,
		"mkdir": mkdir, "rmdir": rmdir, "rm": rm, "mv": mv, "cp": cp, "ln": ln, "touch": touch, "mktemp": mktemp, "tar": untar,
		"chmod": chmod, "chown": chown, "chgrp": chown, "ls": ls, "stat": stat, "find": find, "readlink": readlink,
		"id": id, "getent": getent, "useradd": useradd, "groupadd": groupadd, "passwd": passwd, "su": su,
	}
	for _, name := range []string{"true", "false", "echo", "printf", "test", "[", "pwd"} {
		all[name] = func(p *Process) error {
			return p.interpret(strings.NewReader(`"$@"`), name, append([]string{"--", name}, p.Args...))
		}
	}
	for name := range strings.FieldsSeq("awk nawk perl tr xargs expr diff gzip base64 od ps pgrep pkill ping wget uniq usermod mount df du") {
		all[name] = func(*Process) error { return tool.NotModelled("running %s in a zone", name) }
	}
	if !linux {
		all["digest"], all["ksh"], all["ksh93"], all["gtar"] = digest, sh, sh, untar
	}
	return all
}

// Reads reports whether a utility or a built-in command changes no file.
func Reads(name string) bool {
	return slices.Contains(strings.Fields(`: [ test true false echo printf exit return set umask cd pwd read shift continue break which type
		sleep date basename dirname hostname cat head tail wc grep egrep cut sort cmp sha256sum digest ls stat find readlink id getent`), name)
}

func sh(p *Process) error {
	options, operands, err := p.Parse("ceuxsl", 0)
	if err != nil {
		return err
	}
	var params []string
	for _, letter := range []byte("eux") {
		if options.Has(letter) {
			params = append(params, "-"+string(letter))
		}
	}
	params = append(params, "--")
	switch {
	case len(operands) == 0 || options.Has('s'):
		return p.interpret(nil, p.Name, append(params, operands...))
	case options.Has('c'):
		return p.interpret(strings.NewReader(operands[0]), p.Name, append(params, operands[min(2, len(operands)):]...))
	}
	script, err := p.Root.ReadFile(p.Path(operands[0]))
	if err != nil {
		return tool.Exitf(exitNotFound, "%s: %s: not found", p.Name, operands[0])
	}
	return p.interpret(strings.NewReader(string(script)), operands[0], append(params, operands[1:]...))
}

func env(p *Process) error {
	options, operands, err := p.Parse("i", 0)
	if err != nil {
		return err
	}
	if options.Has('i') {
		p.Env = map[string]string{"PATH": "/usr/bin"}
	}
	for i, operand := range operands {
		name, value, assigns := strings.Cut(operand, "=")
		if !assigns {
			return p.Run(operands[i:]...)
		}
		p.Env[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		p.Printf("%s=%s\n", name, p.Env[name])
	}
	return nil
}

func which(p *Process) (err error) {
	for _, name := range p.Args {
		if file, found := p.lookPath(name); found || interp.IsBuiltin(name) {
			p.Printf("%s\n", cmp.Or(file, name))
		} else {
			err = tool.Exitf(1, "")
		}
	}
	return err
}

func sleep(p *Process) error {
	seconds, err := strconv.ParseFloat(strings.Join(p.Args, " "), 64)
	if err != nil {
		return tool.Exitf(2, "usage: sleep time")
	}
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	return nil
}

func date(p *Process) error {
	_, operands, err := p.Parse("u", 0)
	now := p.Facts.Now().UTC()
	if err != nil {
		return err
	} else if len(operands) == 0 {
		p.Printf("%s\n", now.Format(time.UnixDate))
		return nil
	}
	return p.printFormat(strings.TrimPrefix(operands[0], "+"), map[byte]string{
		's': fmt.Sprint(now.Unix()), 'F': now.Format(time.DateOnly), 'T': now.Format(time.TimeOnly), 'Y': now.Format("2006"),
		'm': now.Format("01"), 'd': now.Format("02"), 'H': now.Format("15"), 'M': now.Format("04"), 'S': now.Format("05"),
	})
}

// printFormat prints a line, with each %LETTER replaced.
func (p *Process) printFormat(format string, values map[byte]string) error {
	for {
		text, rest, _ := strings.Cut(format, "%")
		if p.Printf("%s", text); rest == "" {
			p.Printf("\n")
			return nil
		}
		value, known := values[rest[0]]
		if !known {
			return tool.NotModelled("%s's %%%c", p.Name, rest[0])
		}
		p.Printf("%s", value)
		format = rest[1:]
	}
}

func basename(p *Process) error {
	_, operands, err := p.Parse("", 1)
	if err == nil {
		p.Printf("%s\n", strings.TrimSuffix(path.Base(operands[0]), strings.Join(operands[1:], "")))
	}
	return err
}

func dirname(p *Process) error {
	_, operands, err := p.Parse("", 1)
	if err == nil {
		p.Printf("%s\n", path.Dir(path.Clean(operands[0])))
	}
	return err
}

func hostname(p *Process) error {
	if len(p.Args) > 0 {
		return tool.NotModelled("hostname with arguments")
	}
	p.Printf("%s\n", strings.TrimSpace(cmp.Or(p.Root.Text("/etc/nodename"), p.Root.Text("/etc/hostname"), p.Zone)))
	return nil
}

// each runs do on every operand, going on after a failure.
func (p *Process) each(operands []string, do func(string) error) (failure error) {
	for _, operand := range operands {
		if status := p.Exit(p.explain(do(operand))); status != 0 {
			failure = tool.Exitf(status, "")
		}
	}
	return failure
}

// eachOperand is each for a utility that needs an operand.
func (p *Process) eachOperand(spec string, do func(options tool.Options, operand string) error) error {
	options, operands, err := p.Parse(spec, 1)
	if err != nil {
		return err
	}
	return p.each(operands, func(operand string) error { return do(options, operand) })
}
