package shell

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// eachInput opens each file, or standard input if there is none.
func (p *Process) eachInput(files []string, use func(name string, in io.Reader) error) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	return p.each(files, func(name string) error {
		in, err := p.open(name, os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		defer in.Close()
		return use(name, in)
	})
}

// eachText is eachInput for whole lines, each with its newline.
func (p *Process) eachText(files []string, use func(name string, lines []string) error) error {
	return p.eachInput(files, func(name string, in io.Reader) error {
		data, err := io.ReadAll(in)
		if err != nil {
			return err
		}
		return use(name, slices.Collect(strings.Lines(string(data))))
	})
}

func chomp(line string) string { return strings.TrimSuffix(line, "\n") }

func cat(p *Process) error {
	_, files, err := p.Parse("u", 0)
	if err != nil {
		return err
	}
	return p.eachInput(files, func(_ string, in io.Reader) error {
		_, err := io.Copy(p.Stdout, in)
		return err
	})
}

func tee(p *Process) error {
	options, files, err := p.Parse("a", 0)
	if err != nil {
		return err
	}
	flag, outs := os.O_TRUNC, []io.Writer{p.Stdout}
	if options.Has('a') {
		flag = os.O_APPEND
	}
	for _, name := range files {
		out, err := p.create(name, flag)
		if err != nil {
			return err
		}
		defer out.Close()
		outs = append(outs, out)
	}
	_, err = io.Copy(io.MultiWriter(outs...), p.Stdin)
	return err
}

func headOrTail(p *Process) error {
	if len(p.Args) > 0 && len(p.Args[0]) > 1 && strings.TrimRight(p.Args[0], "0123456789") == "-" {
		p.Args = append([]string{"-n", p.Args[0][1:]}, p.Args[1:]...)
	}
	options, files, err := p.Parse("n:c:", 0)
	if err != nil {
		return err
	}
	text := cmp.Or(options.Value('c'), options.Value('n'), "10")
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || text[0] == '+' || options.Has('c') && p.Name == "tail" {
		return tool.NotModelled("%s %s", p.Name, strings.Join(p.Args, " "))
	}
	if options.Has('c') {
		return p.eachInput(files, func(_ string, in io.Reader) error {
			_, err := io.Copy(p.Stdout, io.LimitReader(in, int64(count)))
			return err
		})
	}
	return p.eachText(files, func(_ string, lines []string) error {
		if p.Name == "tail" {
			lines = lines[max(0, len(lines)-count):]
		}
		p.Printf("%s", strings.Join(lines[:min(count, len(lines))], ""))
		return nil
	})
}

func wc(p *Process) error {
	options, files, err := p.Parse("lwc", 0)
	if err != nil {
		return err
	}
	return p.eachText(files, func(name string, lines []string) error {
		text := strings.Join(lines, "")
		var cells []string
		for i, count := range []int{strings.Count(text, "\n"), len(strings.Fields(text)), len(text)} {
			switch {
			case len(options) > 0 && !options.Has("lwc"[i]):
			case p.Linux:
				cells = append(cells, fmt.Sprint(count))
			default:
				cells = append(cells, fmt.Sprintf("%7d", count))
			}
		}
		if name != "-" {
			cells = append(cells, name)
		}
		if !p.Linux {
			p.Printf(" ")
		}
		p.Printf("%s\n", strings.Join(cells, " "))
		return nil
	})
}

// extended rewrites a basic regular expression, in which ( ) { } + ? and | need a backslash to be special.
func extended(basic string) string {
	var pairs []string
	for _, special := range strings.Split("(){}+?|", "") {
		pairs = append(pairs, `\`+special, special, special, `\`+special)
	}
	return strings.NewReplacer(append(pairs, `\\`, `\\`)...).Replace(basic)
}

func grep(p *Process) error {
	options, files, err := p.Parse("EFce:iqsvx", 0)
	if err != nil {
		return err
	}
	patterns := options.Values('e')
	if len(patterns) == 0 && len(files) > 0 {
		patterns, files = files[:1], files[1:]
	}
	for i, pattern := range patterns {
		if options.Has('F') {
			patterns[i] = regexp.QuoteMeta(pattern)
		} else if !options.Has('E') && p.Name != "egrep" {
			patterns[i] = extended(pattern)
		}
	}
	source := strings.Join(patterns, "|")
	if options.Has('x') {
		source = "^(?:" + source + ")$"
	}
	if options.Has('i') {
		source = "(?i)" + source
	}
	expression, err := regexp.Compile(source)
	if err != nil || len(patterns) == 0 {
		return tool.Exitf(2, "%s: RE error in %s", p.Name, source)
	}
	if options.Has('s') {
		p.Stderr = io.Discard
	}
	result := tool.Exitf(1, "")
	if p.eachText(files, func(name string, lines []string) error {
		lines = slices.DeleteFunc(lines, func(line string) bool { return expression.MatchString(chomp(line)) == options.Has('v') })
		if len(lines) > 0 {
			result = nil
		}
		if options.Has('q') {
			return nil
		} else if options.Has('c') {
			lines = []string{fmt.Sprint(len(lines))}
		}
		for _, line := range lines {
			if len(files) > 1 {
				line = name + ":" + line
			}
			p.Printf("%s\n", chomp(line))
		}
		return nil
	}) != nil {
		return tool.Exitf(2, "")
	}
	return result
}

// substitution parses sed's s command, the only one that is modelled.
func substitution(script string, isExtended bool) (func(line string) string, error) {
	var parts []string
	if len(script) > 1 && script[0] == 's' {
		parts = strings.Split(strings.ReplaceAll(script[2:], `\`+script[1:2], "\x00"), script[1:2])
	}
	if len(parts) != 3 || parts[2] != "" && parts[2] != "g" {
		return nil, tool.NotModelled("the sed script %s", script)
	}
	if !isExtended {
		parts[0] = extended(parts[0])
	}
	expression, err := regexp.Compile(strings.ReplaceAll(parts[0], "\x00", regexp.QuoteMeta(script[1:2])))
	if err != nil {
		return nil, tool.Exitf(2, "sed: command garbled: %s", script)
	}
	pairs := []string{"\x00", script[1:2], `\\`, `\`, `\&`, "&", "&", "${0}", "$", "$$"}
	for group := 1; group <= 9; group++ {
		pairs = append(pairs, fmt.Sprintf(`\%d`, group), fmt.Sprintf("${%d}", group))
	}
	template := strings.NewReplacer(pairs...).Replace(parts[1])
	return func(line string) string {
		match := expression.FindStringSubmatchIndex(line)
		if match == nil || parts[2] == "g" {
			return expression.ReplaceAllString(line, template)
		}
		return line[:match[0]] + string(expression.ExpandString(nil, template, line, match)) + line[match[1]:]
	}, nil
}

func sed(p *Process) error {
	options, files, err := p.Parse("Erie:", 0)
	if err != nil {
		return err
	}
	scripts := options.Values('e')
	if len(scripts) == 0 && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	var edits []func(string) string
	for _, script := range scripts {
		edit, err := substitution(script, options.Has('E') || options.Has('r'))
		if err != nil {
			return err
		}
		edits = append(edits, edit)
	}
	return p.eachText(files, func(name string, lines []string) error {
		for i := range lines {
			for _, edit := range edits {
				lines[i] = edit(chomp(lines[i])) + "\n"
			}
		}
		if options.Has('i') {
			return p.Root.PutText(p.Path(name), strings.Join(lines, ""))
		}
		p.Printf("%s", strings.Join(lines, ""))
		return nil
	})
}

func cut(p *Process) error {
	options, files, err := p.Parse("d:f:", 0)
	if err != nil {
		return err
	}
	var wanted []int
	for text := range strings.SplitSeq(options.Value('f'), ",") {
		field, err := strconv.Atoi(text)
		if err != nil {
			return tool.NotModelled("cut -f %s", options.Value('f'))
		}
		wanted = append(wanted, field)
	}
	separator := cmp.Or(options.Value('d'), "\t")
	return p.eachText(files, func(_ string, lines []string) error {
		for _, line := range lines {
			var kept []string
			for i, field := range strings.Split(chomp(line), separator) {
				if slices.Contains(wanted, i+1) || !strings.Contains(line, separator) {
					kept = append(kept, field)
				}
			}
			p.Printf("%s\n", strings.Join(kept, separator))
		}
		return nil
	})
}

func sortLines(p *Process) error {
	options, files, err := p.Parse("u", 0)
	if err != nil {
		return err
	}
	var all []string
	err = p.eachText(files, func(_ string, lines []string) error {
		for _, line := range lines {
			all = append(all, chomp(line)+"\n")
		}
		return nil
	})
	if slices.Sort(all); options.Has('u') {
		all = slices.Compact(all)
	}
	p.Printf("%s", strings.Join(all, ""))
	return err
}

// eachSum hashes each file, or standard input if there is none.
func (p *Process) eachSum(files []string, use func(name string, sum []byte)) error {
	return p.eachInput(files, func(name string, in io.Reader) error {
		hash := sha256.New()
		_, err := io.Copy(hash, in)
		if err == nil {
			use(name, hash.Sum(nil))
		}
		return err
	})
}

func compare(p *Process) error {
	options, files, err := p.Parse("s", 2)
	if err != nil {
		return err
	}
	var sums []string
	switch err := p.eachSum(files[:2], func(_ string, sum []byte) { sums = append(sums, string(sum)) }); {
	case err != nil:
		return tool.Exitf(2, "")
	case sums[0] == sums[1]:
		return nil
	case !options.Has('s'):
		p.Printf("%s %s differ\n", files[0], files[1])
	}
	return tool.Exitf(1, "")
}

func sha256sum(p *Process) error {
	_, files, err := p.Parse("", 0)
	if err != nil {
		return err
	}
	return p.eachSum(files, func(name string, sum []byte) { p.Printf("%x  %s\n", sum, name) })
}

func digest(p *Process) error {
	options, files, err := p.Parse("a:", 0)
	if err != nil || options.Value('a') != "sha256" {
		return tool.NotModelled("digest, other than -a sha256")
	}
	return p.eachSum(files, func(name string, sum []byte) {
		if len(files) > 1 {
			p.Printf("(%s) = ", name)
		}
		p.Printf("%x\n", sum)
	})
}

func dd(p *Process) error {
	settings := map[string]string{"if": "-", "of": "", "bs": "512", "count": ""}
	for _, arg := range p.Args {
		name, value, _ := strings.Cut(arg, "=")
		if _, known := settings[name]; !known {
			return tool.NotModelled("dd %s", arg)
		}
		settings[name] = value
	}
	digits := strings.TrimRight(settings["bs"], "kKmM")
	block, sizeErr := strconv.ParseInt(digits, 10, 32)
	count, countErr := strconv.ParseInt(cmp.Or(settings["count"], "0"), 10, 32)
	if errors.Join(sizeErr, countErr) != nil || block <= 0 {
		return tool.Exitf(2, "dd: bad numeric argument")
	}
	block <<= map[string]int{"k": 10, "m": 20}[strings.ToLower(settings["bs"][len(digits):])]
	return p.eachInput([]string{settings["if"]}, func(_ string, in io.Reader) error {
		out := p.Stdout
		if settings["of"] != "" {
			file, err := p.create(settings["of"], os.O_TRUNC)
			if err != nil {
				return err
			}
			defer file.Close()
			out = file
		}
		if settings["count"] != "" {
			in = io.LimitReader(in, count*block)
		}
		size, err := io.Copy(out, in)
		p.Warnf("%d+%d records in\n%[1]d+%[2]d records out", size/block, min(size%block, 1))
		return err
	})
}
