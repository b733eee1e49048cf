package zonex

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// finished is printed in the zone after a success. zlogin also exits 0 if a signal ends what it waits for.
const finished = "sledctl-finished"

var errNUL = errors.New("a shell line cannot hold a NUL")

var loginComplaints = []run.Complaint{
	{Text: "zlogin: cannot login to a zone which is ", Means: ErrState},
	{Text: "zlogin: login allowed only to running zones", Means: ErrState},
	{Text: "zlogin: zone '", Means: ErrNoZone},
}

// quote makes each text one word for a POSIX shell, and joins them.
func quote(texts ...string) string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// Exec runs a shell line as root in a running zone, with no input. The line's own failure is a *run.Error with its
// exit status; a signal gives that or ErrKilled. A deadline ends zlogin, but the line may carry on in the zone.
func (z *Zones) Exec(ctx context.Context, zone, line string, class run.Class) (run.Output, error) {
	return z.exec(ctx, zone, line, line, class)
}

// exec is Exec with another text to stand for the line in reports.
func (z *Zones) exec(ctx context.Context, zone, line, shown string, class run.Class) (run.Output, error) {
	if strings.ContainsRune(line, 0) {
		return run.Output{}, errNUL
	}
	// The space keeps a line that starts with a dash from being an option.
	word := "sh -c " + quote(" "+line) + " && echo " + finished
	return z.login(ctx, zone, word, shown, run.Command{Class: class, ComplainsOnStdout: true})
}

// runScript runs a script that may be too long, or too secret, for a command line. The shell reads all that is in
// brackets before it runs any of it, so a script that is cut short does nothing.
func (z *Zones) runScript(ctx context.Context, zone, script, shown string, class run.Class) (run.Output, error) {
	script = "(\nLC_ALL=C; export LC_ALL\n" + script + "\n) && echo " + finished + "\n"
	return z.login(ctx, zone, "sh", shown, run.Command{Stdin: script, Class: class, ComplainsOnStdout: class == run.Install})
}

// login gives zlogin exactly one word: of several, some distributions quote some.
func (z *Zones) login(ctx context.Context, zone, word, shown string, c run.Command) (run.Output, error) {
	if err := checkZone(zone); err != nil {
		return run.Output{}, err
	}
	c.Tool, c.Args, c.Shown = "zlogin", []string{zone, word}, []string{zone, shown}
	out, err := z.runner.Run(ctx, c)
	if err != nil || c.Class != run.Query && run.IsDryRun(ctx) {
		return out, run.Classify(err, loginComplaints...)
	}
	at := strings.LastIndex(out.Stdout, finished+"\n")
	if at < 0 {
		return out, run.NewError(ctx, c, out, ErrKilled)
	}
	out.Stdout = out.Stdout[:at] + out.Stdout[at+len(finished)+1:]
	return out, nil
}

// RestartUnit restarts a systemd unit, having had systemd read its unit files again.
func (z *Zones) RestartUnit(ctx context.Context, zone, unit string) error {
	if err := checkOperand("unit", unit); err != nil {
		return err
	}
	_, err := z.exec(ctx, zone, "systemctl daemon-reload && systemctl restart "+quote(unit), "systemctl restart "+unit, run.Change)
	return err
}

// Console returns the program, and its argv from the name on, that attaches the terminal to a zone's console.
func (z *Zones) Console(zone string) (path string, argv []string, err error) {
	return z.interactive(zone, "-C", zone)
}

// Shell returns the program, and its argv from the name on, that runs command in a zone with each word as it is.
// Without a command it starts a login shell.
func (z *Zones) Shell(zone string, command []string) (path string, argv []string, err error) {
	if len(command) == 0 {
		return z.interactive(zone, zone)
	}
	// Without the exit, the shell would become the command, and zlogin would report a signal as success.
	return z.interactive(zone, zone, quote(command...)+"; exit $?")
}

func (z *Zones) interactive(zone string, args ...string) (string, []string, error) {
	if err := checkZone(zone); err != nil {
		return "", nil, err
	}
	path, err := z.runner.Find("zlogin")
	if err != nil {
		return "", nil, err
	}
	return path, append([]string{"zlogin"}, args...), nil
}

// checkOperand refuses what quoting cannot keep from being an option, or one line of a listing.
func checkOperand(kind, text string) error {
	if text == "" || text[0] == '-' || strings.ContainsAny(text, "\x00\n") {
		return fmt.Errorf("%s %.80q is empty, starts with a dash, or has a line break or a NUL", kind, text)
	}
	return nil
}
