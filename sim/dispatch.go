package sim

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/fault"
	"github.com/sledctl/sledctl/sim/packages"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zoneadm"
	"github.com/sledctl/sledctl/sim/zonecfg"
)

var toolNames = []string{
	"zfs", "zpool", "diskinfo", "fstyp", "prtvtoc", "zoneadm", "zonecfg", "zlogin", "zonename", "dladm",
	"svccfg", "svcadm", "svcs", "svcprop", "uname", "timesync", "route", "beadm", "pkg", "prctl", "rcapadm", "bhyvectl", "pgrep",
}

// exitBroken is the exit code when the simulator itself fails.
const exitBroken = 98

// RunAsTool runs this process as the simulated command that it was started
// as, through a sandbox's bin folder. isTool is false for any other name.
func RunAsTool() (exit int, isTool bool) {
	start := time.Now()
	call := &tool.Call{
		Name: filepath.Base(os.Args[0]), Args: os.Args[1:],
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	if !slices.Contains(toolNames, call.Name) {
		return 0, false
	}
	exit, err := dispatch(call, start)
	if err != nil {
		return call.Failf(exitBroken, "sledsim: %s: %v", call.Name, err), true
	}
	return exit, true
}

// dispatch wraps a command in the log, the faults and the latency model.
func dispatch(call *tool.Call, start time.Time) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	box, err := open(filepath.Dir(filepath.Dir(self)))
	if err != nil {
		return 0, err
	}
	call.Dir = box.dir
	command, err := describe(call, box.facts, start)
	if err != nil {
		return 0, err
	}
	fired, err := fault.Trigger(box.dir, fault.Command{Tool: call.Name, Args: call.Args, Batch: command.Stdin, Changing: command.Changing})
	if err != nil {
		return 0, err
	}
	command.Fault = fired.ID
	finish := func(int) error { return nil }
	if !box.facts.NoCommandLog {
		if finish, err = logCommand(box.dir, command); err != nil {
			return 0, err
		}
	}

	// Output waits until the end, so a caller that died cannot stop the work with SIGPIPE.
	result := fired.Apply(box.dir, func() fault.Result {
		var stdout, stderr bytes.Buffer
		buffered := *call
		if call.Name != "zlogin" || !zoneadm.ParseLogin(call.Args, box.facts.Plain).Interactive() {
			buffered.Stdout, buffered.Stderr = &stdout, &stderr
		}
		exit := box.runTimed(&buffered, command.Changing, start)
		return fault.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Exit: exit}
	})
	if err := finish(result.Exit); err != nil {
		return 0, err
	}
	_, _ = call.Stdout.Write(result.Stdout)
	_, _ = call.Stderr.Write(result.Stderr)
	return result.Exit, nil
}

// describe reads a command's batch, if it has one, and says whether it is changing.
func describe(call *tool.Call, facts tool.Host, start time.Time) (Command, error) {
	command := Command{Start: start.UnixNano(), Tool: call.Name, Args: call.Args}
	name, args := call.Name, call.Args
	var login zoneadm.Login
	if name == "zlogin" {
		login = zoneadm.ParseLogin(args, facts.Plain)
		name, args = login.Only()
	}
	if name == "zonecfg" && zonecfg.ReadsStdin(args) || name == "svccfg" && smf.ReadsStdin(name, args) || name == "sh" && len(args) == 0 {
		batch, err := io.ReadAll(call.Stdin)
		if err != nil {
			return command, err
		}
		command.Stdin, call.Stdin = string(batch), bytes.NewReader(batch)
	} else if i := slices.Index(args, "-f"); strings.HasSuffix(call.Name, "cfg") && i >= 0 && i+1 < len(args) {
		// Only a regular file can be read twice. The command reports any other trouble.
		if info, err := os.Stat(args[i+1]); err == nil && info.Mode().IsRegular() {
			batch, _ := os.ReadFile(args[i+1])
			command.Stdin = string(batch)
		}
	}
	switch call.Name {
	case "zlogin":
		command.Changing = login.Changing(command.Stdin)
	case "beadm":
		command.Changing = beadm.Changing(args)
	case "pkg":
		command.Changing = packages.Changing(name, args)
	case "prctl", "rcapadm":
		command.Changing = zoneadm.CapsChanging(args)
	case "bhyvectl":
		command.Changing = true
	case "zfs", "zpool":
		command.Changing = zfs.Changing(name, args)
	case "svccfg", "svcadm", "svcs", "svcprop":
		command.Changing = smf.Changes(name, args, command.Stdin)
	case "zonecfg":
		command.Changing = zonecfg.Changing(args, command.Stdin)
	case "zoneadm":
		command.Changing = zoneadm.Changing(args)
	case "dladm":
		command.Changing = dladm.Changing(args)
	}
	return command, nil
}

func (b *sandbox) run(call *tool.Call) int {
	switch call.Name {
	case "zfs", "zpool", "diskinfo", "fstyp", "prtvtoc":
		return b.storage.Run(call)
	case "uname":
		return call.Exit(zoneadm.Uname(call, b.facts))
	case "timesync":
		if b.facts.ClockUnsynchronised {
			return call.Failf(1, "the clock is not synchronised")
		}
		return 0
	case "zonename":
		call.Printf("%s\n", smf.GlobalZone)
		return 0
	}
	if err := b.zones.FinishOrphans(); err != nil {
		return call.Failf(exitBroken, "sledsim: %v", err)
	}
	switch call.Name {
	case "dladm":
		return call.Exit(dladm.Run(call))
	case "route":
		return call.Exit(dladm.Route(call))
	case "zonecfg":
		return zonecfg.Run(call, b.facts)
	case "zoneadm":
		return call.Exit(b.zones.Run(call))
	case "beadm":
		return call.Exit(b.zones.Environments().Run(call))
	case "pkg":
		return call.Exit(b.zones.Pkg(call))
	case "prctl":
		return call.Exit(b.zones.Prctl(call))
	case "pgrep":
		return call.Exit(b.zones.Pgrep(call))
	case "rcapadm":
		return call.Exit(b.zones.Rcapadm(call))
	case "bhyvectl":
		return call.Exit(b.zones.Bhyvectl(call))
	case "zlogin":
		return b.zones.Login(call)
	default:
		return smf.Run(call, b.zones, b.facts)
	}
}
