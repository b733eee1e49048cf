// Package shell is the shell in a zone, and its utilities. It starts no
// process, opens no socket, and reaches files only through package rootfs.
package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
)

const (
	exitNotExecutable = 126
	exitNotFound      = 127
	maxDepth          = 50
	// umaskVariable is how utilities learn the mask, which the interpreter keeps to itself.
	umaskVariable = "_sledsim_umask"
)

// Program is a command that is built into the simulator.
type Program func(*Process) error

// System is a running zone.
type System struct {
	Root  *rootfs.Root
	Facts tool.Host
	// Linux is set in an lx zone.
	Linux bool
	// Programs adds to the utilities. A bare name is in each system folder, and a path is only there.
	Programs map[string]Program
}

// Process is one run of a Program.
type Process struct {
	*tool.Call
	*System
	Env map[string]string

	cwd   string
	umask fs.FileMode
	user  account
	depth int
}

// Login runs a script as `su USER -c` would, or with "" the commands on standard input.
func (s *System) Login(call *tool.Call, user, script string) int {
	all := utilities(s.Linux)
	maps.Copy(all, s.Programs)
	s.Programs = all
	// The commands of a pipeline write side by side.
	var lock sync.Mutex
	shared := *call
	shared.Stdout, shared.Stderr = lockedWriter{&lock, call.Stdout}, lockedWriter{&lock, call.Stderr}
	p := &Process{Call: &shared, System: s, cwd: "/", umask: 0o022}
	var known bool
	if p.user, known = p.account(users, user); !known {
		return call.Failf(1, "su: Unknown id: %s", user)
	}
	p.Env = map[string]string{"PATH": "/usr/sbin:/sbin:/usr/bin", "HOME": p.user.home, "LOGNAME": user, "SHELL": "/bin/sh"}
	if script == "" {
		return call.Exit(p.interpret(nil, "sh", nil))
	}
	return call.Exit(p.interpret(strings.NewReader(script), "sh", nil))
}

type lockedWriter struct {
	lock *sync.Mutex
	out  io.Writer
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.out.Write(data)
}

// Path makes a name absolute. It leaves .. for the root to resolve.
func (p *Process) Path(name string) string { return absolute(p.cwd, name) }

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// interpret runs a script, or with nil the commands on standard input.
func (p *Process) interpret(script io.Reader, name string, params []string) error {
	if p.depth > maxDepth {
		return tool.Exitf(exitNotExecutable, "%s: recursion too deep", name)
	}
	env := []string{fmt.Sprint("UID=", p.user.id), fmt.Sprint("EUID=", p.user.id)}
	for name, value := range p.Env {
		env = append(env, name+"="+value)
	}
	runner, err := interp.New(
		interp.Env(expand.ListEnviron(env...)), interp.StdIO(p.Stdin, p.Stdout, p.Stderr), interp.Params(params...),
		interp.CallHandler(avoidHost),
		interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return p.spawn }),
		interp.OpenHandler(p.redirect),
		interp.ReadDirHandler2(func(_ context.Context, name string) ([]fs.DirEntry, error) { return p.Root.ReadDir(name) }),
		interp.StatHandler(func(_ context.Context, name string, follow bool) (fs.FileInfo, error) { return p.stat(name, follow) }),
		interp.AccessHandler(p.access),
		interp.ProcSubstHandler(func(context.Context, syntax.ProcOperator) (*interp.ProcSubstFile, error) {
			return nil, tool.NotModelled("process substitution")
		}),
	)
	if err != nil {
		return tool.Exitf(2, "%s: %v", name, err)
	}
	runner.Dir = p.cwd
	ctx, prelude := context.Background(), strings.NewReader(fmt.Sprintf("umask %o; ", p.umask))
	if script == nil {
		return converse(ctx, runner, io.MultiReader(prelude, strings.NewReader("\n"), p.Stdin))
	}
	file, err := syntax.NewParser().Parse(io.MultiReader(prelude, script), name)
	if err != nil {
		return tool.Exitf(2, "sh: syntax error: %v", err)
	}
	return exitOf(runner.Run(ctx, file))
}

// converse runs each statement as soon as it has been read.
func converse(ctx context.Context, runner *interp.Runner, in io.Reader) error {
	var last error
	for statement, err := range syntax.NewParser().StmtsSeq(in) {
		if err != nil {
			return tool.Exitf(2, "sh: syntax error: %v", err)
		}
		if last = runner.Run(ctx, statement); runner.Exited() {
			return exitOf(last)
		}
	}
	return cmp.Or(exitOf(last), exitOf(runner.Run(ctx, &syntax.File{}))) // the end of a file runs the exit trap
}

func exitOf(err error) error {
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		return tool.Exitf(int(status), "")
	}
	return err
}

// avoidHost replaces the built-in commands that would look at the machine's own files, and records the umask.
func avoidHost(_ context.Context, args []string) ([]string, error) {
	switch {
	case len(args) > 2 && args[0] == "command" && args[1] == "-v":
		return append([]string{"/usr/bin/which"}, args[2:]...), nil
	case args[0] == "type":
		return append([]string{"/usr/bin/which"}, args[1:]...), nil
	case args[0] == "pwd":
		return args[:1], nil
	case len(args) > 1 && (args[0] == "." || args[0] == "source") && !strings.Contains(args[1], "/"):
		return append([]string{".", "./" + args[1]}, args[2:]...), nil
	case len(args) == 2 && args[0] == "umask":
		mask, err := syntax.Quote(args[1], syntax.LangBash)
		return []string{"eval", "command umask " + mask + " && " + umaskVariable + "=$(command umask)"}, err
	}
	return args, nil
}

func (p *Process) redirect(ctx context.Context, name string, flag int, mode fs.FileMode) (io.ReadWriteCloser, error) {
	shell := interp.HandlerCtx(ctx)
	switch name {
	case "/dev/stdout":
		return device{strings.NewReader(""), shell.Stdout}, nil
	case "/dev/stderr":
		return device{strings.NewReader(""), shell.Stderr}, nil
	}
	return p.open(absolute(shell.Dir, name), flag, mode)
}

type device struct {
	io.Reader
	io.Writer
}

func (device) Close() error { return nil }

type zeros struct{}

func (zeros) Read(data []byte) (int, error) {
	clear(data)
	return len(data), nil
}

func (p *Process) open(name string, flag int, mode fs.FileMode) (io.ReadWriteCloser, error) {
	switch name {
	case "/dev/null", "/dev/console":
		return device{strings.NewReader(""), io.Discard}, nil
	case "/dev/zero":
		return device{zeros{}, io.Discard}, nil
	case "-", "/dev/stdin":
		return device{p.Stdin, io.Discard}, nil
	}
	return p.Root.OpenFile(p.Path(name), flag, mode)
}

func (p *Process) create(name string, flag int) (io.ReadWriteCloser, error) {
	return p.open(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^p.umask)
}

// programInfo makes a built-in program look like a file.
type programInfo struct{ fs.FileInfo }

func (programInfo) Mode() fs.FileMode { return 0o555 }
func (programInfo) IsDir() bool       { return false }

func (p *Process) stat(name string, follow bool) (fs.FileInfo, error) {
	stat := p.Root.Lstat
	if follow {
		stat = p.Root.Stat
	}
	info, err := stat(name)
	if err != nil && p.builtIn(name) != nil {
		info, err = p.Root.Stat("/")
		return programInfo{info}, err
	}
	return info, err
}

func (p *Process) access(_ context.Context, name string, mode interp.AccessMode) error {
	info, err := p.stat(name, true)
	if err == nil && mode&interp.AccessExec != 0 && info.Mode()&0o111 == 0 {
		return syscall.EACCES
	}
	return err
}

func (s *System) builtIn(file string) Program {
	dir, name := path.Split(path.Clean(file))
	if slices.Contains([]string{"/usr/bin/", "/bin/", "/usr/sbin/", "/sbin/", "/usr/gnu/bin/", "/usr/xpg4/bin/"}, dir) && s.Programs[name] != nil {
		return s.Programs[name]
	}
	return s.Programs[dir+name]
}

func (p *Process) lookPath(name string) (file string, found bool) {
	candidates := []string{p.Path(name)}
	if !strings.Contains(name, "/") {
		candidates = nil
		for dir := range strings.SplitSeq(p.Env["PATH"], ":") {
			candidates = append(candidates, p.Path(path.Join(dir, name)))
		}
	}
	for _, file := range candidates {
		if _, err := p.stat(file, true); err == nil {
			return file, true
		}
	}
	return "", false
}

// spawn is the interpreter's fork and exec.
func (p *Process) spawn(ctx context.Context, args []string) error {
	shell := interp.HandlerCtx(ctx)
	child := p.fork()
	child.Stdin, child.Stdout, child.Stderr, child.cwd = shell.Stdin, shell.Stdout, shell.Stderr, shell.Dir
	if file, _ := shell.Stdin.(*os.File); file == nil {
		child.Stdin = strings.NewReader("")
	}
	child.Env = map[string]string{"PATH": shell.Env.Get("PATH").String()}
	for name, variable := range shell.Env.Each {
		if delete(child.Env, name); variable.Exported && variable.IsSet() && name != "UID" && name != "EUID" {
			child.Env[name] = variable.String()
		}
	}
	if mask, err := strconv.ParseUint(shell.Env.Get(umaskVariable).String(), 8, 32); err == nil {
		child.umask = fs.FileMode(mask)
	}
	if status := child.Exit(child.Run(args...)); status != 0 {
		return interp.ExitStatus(status)
	}
	return nil
}

func (p *Process) fork() *Process {
	child, call := *p, *p.Call
	child.Call, child.Env = &call, maps.Clone(p.Env)
	child.depth++
	return &child
}

// Run runs another command with this one's streams.
func (p *Process) Run(args ...string) error {
	file, found := p.lookPath(args[0])
	if !found {
		return tool.Exitf(exitNotFound, "sh: %s: not found", args[0])
	}
	child := p.fork()
	child.Name, child.Args = path.Base(file), args[1:]
	script, err := p.Root.ReadFile(file)
	if program := p.builtIn(file); program != nil && !bytes.HasPrefix(script, []byte("#!")) {
		return child.explain(program(child))
	}
	if err != nil || p.access(context.Background(), file, interp.AccessExec) != nil {
		return tool.Exitf(exitNotExecutable, "sh: %s: cannot execute [Permission denied]", args[0])
	}
	first, _, _ := bytes.Cut(script, []byte("\n"))
	line, named := strings.CutPrefix(string(first), "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case bytes.IndexByte(first, 0) >= 0:
		return tool.NotModelled("running the binary %s", file)
	case child.depth > maxDepth:
		return tool.Exitf(exitNotExecutable, "sh: %s: recursion too deep", args[0])
	case !named || len(words) == 0:
		words = []string{"/bin/sh"}
	}
	return child.Run(slices.Concat(words, []string{file}, args[1:])...)
}

// explain words a failed system call as a utility would.
func (p *Process) explain(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return tool.Exitf(1, "%s: %s: %s", p.Name, failure.Path, rootfs.Strerror(failure))
	}
	return err
}

// Parse reads the options of spec. Any other may be a real one, so it is not modelled.
func (p *Process) Parse(spec string, leastOperands int) (tool.Options, []string, error) {
	options, operands, err := tool.Getopt(p.Args, spec)
	if err != nil {
		return nil, nil, tool.NotModelled("%s %s", p.Name, strings.Join(p.Args, " "))
	} else if len(operands) < leastOperands {
		return nil, nil, tool.Exitf(2, "%s: insufficient arguments", p.Name)
	}
	return options, operands, nil
}

// Commands lists the words of a script's commands, as far as they need no
// variable, and reports whether it redirects output to a file.
func Commands(script string) (commands [][]string, writes bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, false
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			if words, _ := expand.Fields(&expand.Config{}, node.Args...); len(words) > 0 {
				commands = append(commands, words)
			} else if len(node.Args) > 0 {
				commands = append(commands, []string{""})
			}
		case *syntax.Redirect:
			toFile := slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll, syntax.RdrClob}, node.Op)
			writes = writes || toFile && node.Word.Lit() != "/dev/null"
		}
	}
	return commands, writes
}
