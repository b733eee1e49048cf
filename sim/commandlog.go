package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Command is one line of DIR/commands.log: one run of a tool.
type Command struct {
	// Start is in nanoseconds since 1970, on the real clock.
	Start int64    `json:"start"`
	Tool  string   `json:"tool"`
	Args  []string `json:"args"`
	// Stdin is a zonecfg or svccfg batch, from standard input or from -f's file.
	Stdin string `json:"stdin,omitempty"`
	// Changing is set if the command line may change anything, whether or not it did.
	Changing bool `json:"changing"`
	// Fault is the fault it set off, or 0.
	Fault FaultID `json:"fault,omitempty"`
	// End is 0, and Exit -1, while it runs and if it was killed.
	End  int64 `json:"end"`
	Exit int   `json:"exit"`
}

// String is the command line, unquoted.
func (c Command) String() string { return strings.Join(append([]string{c.Tool}, c.Args...), " ") }

func commandLogPath(dir string) string { return filepath.Join(dir, "commands.log") }

// Commands reads the command log, in the order the commands started.
func Commands(dir string) ([]Command, error) {
	box, err := open(dir)
	if err != nil {
		return nil, err
	}
	log, err := os.ReadFile(commandLogPath(box.dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var commands []Command
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		var command Command
		if err := json.Unmarshal(line, &command); err != nil {
			return nil, fmt.Errorf("%s: %w", commandLogPath(dir), err)
		}
		commands = append(commands, command)
	}
	return commands, nil
}

// ClearCommands empties the command log.
func ClearCommands(dir string) error {
	return with(dir, func(b *sandbox) error { return os.RemoveAll(commandLogPath(b.dir)) })
}

// outcome ends a log line. It has one width, so it can be filled in in place.
func outcome(end int64, exit int) []byte {
	return fmt.Appendf(nil, `"end":%19d,"exit":%3d}`+"\n", end, exit)
}

// logCommand appends the line at once, so that a command that hangs or is
// killed is on record. finish fills in its outcome.
func logCommand(dir string, command Command) (finish func(exit int) error, err error) {
	line, err := json.Marshal(command)
	if err != nil {
		return nil, err
	}
	unfinished := outcome(0, -1)
	line = append(line[:bytes.LastIndex(line, []byte(`"end":`))], unfinished...)
	log, err := os.OpenFile(commandLogPath(dir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	if _, err := log.Write(line); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return func(exit int) error {
		defer log.Close()
		lineEnd, err := log.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if _, err := unix.FcntlInt(log.Fd(), unix.F_SETFL, 0); err != nil { // drops O_APPEND
			return err
		}
		_, err = unix.Pwrite(int(log.Fd()), outcome(time.Now().UnixNano(), exit), lineEnd-int64(len(unfinished)))
		return err
	}, nil
}
