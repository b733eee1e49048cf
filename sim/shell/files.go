package shell

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
)

func (p *Process) isDir(name string) bool {
	info, err := p.Root.Stat(p.Path(name))
	return err == nil && info.IsDir()
}

func mkdir(p *Process) error {
	return p.eachOperand("pm:", func(options tool.Options, name string) error {
		create := p.Root.Mkdir
		if options.Has('p') {
			if create = p.Root.MkdirAll; p.isDir(name) {
				return nil
			}
		}
		if err := create(p.Path(name), 0o777&^p.umask); err != nil || !options.Has('m') {
			return err
		}
		return p.changeMode(p.Path(name), options.Value('m'))
	})
}

func rmdir(p *Process) error {
	return p.eachOperand("", func(_ tool.Options, name string) error {
		if _, err := p.Root.ReadDir(p.Path(name)); err != nil {
			return err
		}
		return p.Root.Remove(p.Path(name))
	})
}

func rm(p *Process) error {
	return p.eachOperand("frR", func(options tool.Options, name string) error {
		switch info, err := p.Root.Lstat(p.Path(name)); {
		case errors.Is(err, fs.ErrNotExist) && options.Has('f'):
			return nil
		case err != nil:
			return err
		case path.Clean(p.Path(name)) == "/":
			return tool.Exitf(2, "rm of / is not allowed")
		case info.IsDir() && !options.Has('r') && !options.Has('R'):
			return tool.Exitf(2, "rm: %s is a directory", name)
		}
		return p.Root.RemoveAll(p.Path(name))
	})
}

// eachSource pairs each operand with the last one, or with its name in that folder.
func (p *Process) eachSource(spec string, do func(options tool.Options, source, target string) error) error {
	options, operands, err := p.Parse(spec, 2)
	if err != nil {
		return err
	}
	last := operands[len(operands)-1]
	into := p.isDir(last) && !options.Has('n')
	if !into && len(operands) > 2 {
		return tool.Exitf(2, "%s: %s not found", p.Name, last)
	}
	return p.each(operands[:len(operands)-1], func(source string) error {
		if into {
			return do(options, source, p.Path(last)+"/"+path.Base(source))
		}
		return do(options, source, p.Path(last))
	})
}

func mv(p *Process) error {
	return p.eachSource("f", func(_ tool.Options, source, target string) error { return p.Root.Rename(p.Path(source), target) })
}

func ln(p *Process) error {
	return p.eachSource("sfn", func(options tool.Options, source, target string) error {
		if options.Has('f') {
			_ = p.Root.Remove(target) // making the link reports what is in the way
		}
		if options.Has('s') {
			return p.Root.Symlink(source, target)
		}
		return p.Root.Link(p.Path(source), target)
	})
}

func cp(p *Process) error {
	return p.eachSource("fprRa", func(options tool.Options, source, target string) error {
		top, err := p.Root.RealPath(p.Path(source))
		if err != nil {
			return err
		}
		if end, _ := p.Root.RealPath(target); strings.HasPrefix(end+"/", top+"/") {
			return tool.Exitf(2, "cp: %s and %s are identical", source, target)
		}
		if p.isDir(top) && !options.Has('r') && !options.Has('R') && !options.Has('a') {
			return tool.Exitf(2, "cp: %s: is a directory", source)
		}
		return p.Root.Walk(top, func(name string, info fs.FileInfo) error {
			return p.copyOne(name, target+name[len(top):], info, options.Has('p') || options.Has('a'))
		})
	})
}

func (p *Process) copyOne(source, target string, info fs.FileInfo, preserve bool) error {
	if link, err := p.Root.Readlink(source); err == nil {
		return p.Root.Symlink(link, target)
	} else if info.IsDir() {
		return p.Root.MkdirAll(target, info.Mode()&^p.umask)
	}
	data, err := p.Root.ReadFile(source)
	if err != nil {
		return err
	}
	out, err := p.open(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode()&^p.umask)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	if err := errors.Join(err, out.Close()); err != nil || !preserve {
		return err
	}
	owner, err := p.Root.Owner(source)
	return errors.Join(err, p.Root.Lchown(target, owner), p.Root.Chmod(target, info.Mode()), p.Root.Touch(target, info.ModTime()))
}

func touch(p *Process) error {
	return p.eachOperand("", func(_ tool.Options, name string) error {
		if p.Root.Exists(p.Path(name)) {
			return p.Root.Touch(p.Path(name), time.Now())
		}
		file, err := p.create(name, 0)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

func mktemp(p *Process) error {
	options, operands, err := p.Parse("dqtp:", 0)
	if err != nil {
		return err
	}
	template := cmp.Or(strings.Join(operands, ""), "tmp.XXXXXX")
	if len(operands) == 0 || options.Has('t') || options.Has('p') {
		template = path.Join(cmp.Or(options.Value('p'), p.Env["TMPDIR"], "/tmp"), template)
	}
	stem := strings.TrimRight(template, "X")
	name := stem + rand.Text()[:min(len(template)-len(stem), 20)]
	if options.Has('d') {
		err = p.Root.Mkdir(p.Path(name), 0o700)
	} else {
		var file io.Closer
		if file, err = p.open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			err = file.Close()
		}
	}
	if err == nil {
		p.Printf("%s\n", name)
	}
	return err
}

func untar(p *Process) error {
	if len(p.Args) > 0 {
		p.Args[0] = "-" + strings.TrimPrefix(p.Args[0], "-")
	}
	options, members, err := p.Parse("xzjpof:C:", 0)
	if err != nil || !options.Has('x') || len(members) > 0 {
		return tool.NotModelled("tar, other than to extract everything")
	}
	return p.eachInput(options.Values('f'), func(_ string, in io.Reader) error {
		archive, err := rootfs.Decompress(in)
		if err != nil {
			return err
		}
		return p.Root.Untar(archive, p.Path(options.Value('C')))
	})
}

// eachTarget runs chmod or chown: change gets their first operand and each file.
func (p *Process) eachTarget(spec string, change func(setting, name string) error) error {
	options, operands, err := p.Parse(spec, 2)
	if err != nil {
		return err
	}
	return p.each(operands[1:], func(name string) (err error) {
		if name = p.Path(name); !options.Has('h') {
			if name, err = p.Root.RealPath(name); err != nil {
				return err
			}
		}
		if !options.Has('R') {
			return change(operands[0], name)
		}
		return p.Root.Walk(name, func(name string, info fs.FileInfo) error {
			if info.Mode()&fs.ModeSymlink != 0 {
				return nil
			}
			return change(operands[0], name)
		})
	})
}

func chmod(p *Process) error {
	return p.eachTarget("Rf", func(mode, name string) error { return p.changeMode(name, mode) })
}

func (p *Process) changeMode(name, setting string) error {
	info, err := p.Root.Stat(name)
	if err != nil {
		return err
	}
	if octal, err := strconv.ParseUint(setting, 8, 12); err == nil {
		return p.Root.Chmod(name, rootfs.Mode(uint32(octal)))
	}
	mode := rootfs.Octal(info.Mode())
	for clause := range strings.SplitSeq(setting, ",") {
		at := strings.IndexAny(clause, "+-=")
		if at < 0 || strings.Trim(clause[:at], "ugoa")+strings.Trim(clause[at+1:], "rwxst") != "" {
			return tool.Exitf(1, "chmod: ERROR: invalid mode")
		}
		var who, what uint32
		for _, letter := range clause[:at] {
			who |= map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': 0o7777}[letter]
		}
		for _, letter := range clause[at+1:] {
			what |= map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000}[letter]
		}
		switch who = cmp.Or(who, 0o7777&^uint32(p.umask)); clause[at] {
		case '+':
			mode |= who & what
		case '-':
			mode &^= who & what
		default:
			mode = mode&^who | who&what
		}
	}
	return p.Root.Chmod(name, rootfs.Mode(mode))
}

func chown(p *Process) error {
	return p.eachTarget("Rfh", func(setting, name string) error {
		owner, err := p.Root.Owner(name)
		if p.Name == "chgrp" {
			setting = ":" + setting
		}
		user, group, _ := strings.Cut(setting, ":")
		if err = cmp.Or(err, p.readID(users, user, &owner.UID), p.readID(groups, group, &owner.GID)); err != nil {
			return err
		}
		return p.Root.Lchown(name, owner)
	})
}
