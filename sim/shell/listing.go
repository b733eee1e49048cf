package shell

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
)

// kind is a file's type as find's -type names it, and as stat does.
func kind(info fs.FileInfo) (letter, name string) {
	switch {
	case info.IsDir():
		return "d", "directory"
	case info.Mode()&fs.ModeSymlink != 0:
		return "l", "symbolic link"
	case info.Size() == 0:
		return "f", "regular empty file"
	}
	return "f", "regular file"
}

func modeText(info fs.FileInfo) string {
	letter, _ := kind(info)
	text := []byte(strings.Replace(letter, "f", "-", 1) + info.Mode().Perm().String()[1:])
	for i, letters := range []string{"Ss", "Ss", "Tt"} {
		if mode := rootfs.Octal(info.Mode()); mode&(0o4000>>i) != 0 {
			text[3+3*i] = letters[mode>>(6-3*i)&1]
		}
	}
	return string(text)
}

// describe returns what stat's format letters stand for.
func (p *Process) describe(name string, follow bool) (fields map[byte]string, err error) {
	file := p.Path(name)
	if follow {
		if file, err = p.Root.RealPath(file); err != nil {
			return nil, err
		}
	}
	info, err := p.Root.Lstat(file)
	if err != nil {
		return nil, err
	}
	owner, err := p.Root.Owner(file)
	_, kindName := kind(info)
	return map[byte]string{
		'n': name, 'a': fmt.Sprintf("%o", rootfs.Octal(info.Mode())), 'A': modeText(info), 'F': kindName, 's': fmt.Sprint(info.Size()),
		'u': fmt.Sprint(owner.UID), 'g': fmt.Sprint(owner.GID), 'U': p.nameOf(users, owner.UID), 'G': p.nameOf(groups, owner.GID),
		'Y': fmt.Sprint(info.ModTime().Unix()), 'y': info.ModTime().UTC().Format("Jan _2 15:04"),
	}, err
}

func stat(p *Process) error {
	return p.eachOperand("Lc:", func(options tool.Options, name string) error {
		fields, err := p.describe(name, options.Has('L'))
		if err != nil {
			return err
		} else if !options.Has('c') {
			return tool.NotModelled("stat without -c")
		}
		delete(fields, 'y') // that is ls's form
		return p.printFormat(options.Value('c'), fields)
	})
}

func ls(p *Process) error {
	options, operands, err := p.Parse("1AadlnL", 0)
	if err != nil {
		return err
	} else if len(operands) == 0 {
		operands = []string{"."}
	}
	long := options.Has('l') || options.Has('n')
	show := func(dir, name string) error {
		f, err := p.describe(dir+name, options.Has('L'))
		if err != nil {
			return err
		}
		if options.Has('n') {
			f['U'], f['G'] = f['u'], f['g']
		}
		if long {
			p.Printf("%s   1 %-8s %-8s %7s %s ", f['A'], f['U'], f['G'], f['s'], f['y'])
		}
		if target, err := p.Root.Readlink(p.Path(dir + name)); err == nil && long && !options.Has('L') {
			name += " -> " + target
		}
		p.Printf("%s\n", name)
		return nil
	}
	if p.each(operands, func(name string) error {
		if options.Has('d') || !p.isDir(name) {
			return show("", name)
		}
		entries, err := p.Root.ReadDir(p.Path(name))
		if err != nil {
			return err
		}
		var names []string
		if options.Has('a') {
			names = []string{".", ".."}
		}
		for _, entry := range entries {
			if entry.Name()[0] != '.' || options.Has('a') || options.Has('A') {
				names = append(names, entry.Name())
			}
		}
		if len(operands) > 1 {
			p.Printf("%s:\n", name)
		}
		if long {
			p.Printf("total %d\n", len(names))
		}
		return p.each(names, func(entry string) error { return show(name+"/", entry) })
	}) != nil {
		return tool.Exitf(2, "")
	}
	return nil
}

func find(p *Process) error {
	first := slices.IndexFunc(append(p.Args, "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	tests := map[string]string{"-name": "*", "-type": "", "-maxdepth": "1000"}
	for pair := range slices.Chunk(slices.DeleteFunc(p.Args[first:], func(arg string) bool { return arg == "-print" }), 2) {
		if _, known := tests[pair[0]]; !known || len(pair) != 2 {
			return tool.NotModelled("find %s", pair[0])
		}
		tests[pair[0]] = pair[1]
	}
	deepest, err := strconv.Atoi(tests["-maxdepth"])
	if err != nil || first == 0 {
		return tool.Exitf(1, "find: [-E] [-H | -L] path-list predicate-list")
	}
	return p.each(p.Args[:first], func(operand string) error {
		top := p.Path(operand)
		return p.Root.Walk(top, func(name string, info fs.FileInfo) error {
			letter, _ := kind(info)
			if matches, _ := path.Match(tests["-name"], path.Base(name)); matches && strings.Contains(letter, tests["-type"]) {
				p.Printf("%s%s\n", operand, name[len(top):])
			}
			if strings.Count(name[len(strings.TrimSuffix(top, "/")):], "/") >= deepest {
				return fs.SkipDir
			}
			return nil
		})
	})
}

func readlink(p *Process) error {
	return p.eachOperand("f", func(options tool.Options, name string) error {
		read := p.Root.Readlink
		if options.Has('f') {
			read = p.Root.RealPath
		}
		target, err := read(p.Path(name))
		if err != nil {
			return tool.Exitf(1, "")
		}
		p.Printf("%s\n", target)
		return nil
	})
}
