package smf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	logDir = "var/svc/log"
	// startMarker begins a log line that holds a Start as JSON.
	startMarker = "sledsim: started with "
)

// logPath is where an instance's log is, as seen inside the zone.
func logPath(n name) string {
	return "/" + logDir + "/" + strings.ReplaceAll(n.Service, "/", "-") + ":" + n.Instance + ".log"
}

// logEntry is text that the next save appends to a log.
type logEntry struct {
	instance name
	text     string
}

// appendTo adds the entry to its log. A start that a killed command has
// already written is not written twice.
func (e logEntry) appendTo(root *os.Root) error {
	path := logPath(e.instance)[1:]
	if strings.Contains(e.text, startMarker) {
		if old, err := root.ReadFile(path); err == nil && bytes.Contains(old, []byte(e.text)) {
			return nil
		}
	}
	if err := root.MkdirAll(logDir, 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(e.text)
	return errors.Join(err, file.Close())
}

func (s *system) stamped(message string) string {
	return "[ " + s.now.add(s.ClockOffset).time().UTC().Format(time.Stamp) + " " + message + " ]\n"
}

// log adds one of svc.startd's own lines to an instance's log. To keep roots
// small, a stock service has a log only once logStart has given it one.
func (s *system) log(inst *instance, message string) {
	if inst.Status.Logged || !inst.service.Stock {
		s.write(inst, s.stamped(message))
	}
}

func (s *system) write(inst *instance, text string) {
	inst.Status.Logged = true
	s.entries = append(s.entries, logEntry{inst.name(), text})
}

func (s *system) logStart(inst *instance, exec string) {
	start := Start{
		FMRI: inst.name().String(), Time: s.now.time().UTC(), Boot: s.Boots,
		Exec: exec, Failed: inst.Status.Failing, Values: inst.Running.values(),
	}
	// A value may hold a newline; no line of it may pass for a start.
	entry := bytes.NewBufferString(s.stamped(`Executing start method ("` + strings.ReplaceAll(exec, "\n", " ") + `").`))
	switch {
	case !inst.service.Stock || inst.Running.find("config") != nil:
		entry.WriteString(startMarker)
		encoder := json.NewEncoder(entry)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(start) // Strings and numbers into a buffer.
	case inst.name() != manifestImport:
		return
	}
	s.write(inst, entry.String())
}

// values lists the properties that configure a service, as "group/property".
func (gs groups) values() map[string]Value {
	values := map[string]Value{}
	for _, g := range gs {
		if g.Type == groupFramework || g.Type == groupMethod || g.Type == groupDependency || g.Type == groupTemplate {
			continue
		}
		for _, p := range g.Props {
			values[g.Name+"/"+p.Name] = Value{string(p.Type), p.Values}
		}
	}
	return values
}

func readStarts(root string) ([]Start, error) {
	logs, err := os.ReadDir(filepath.Join(root, logDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var starts []Start
	for _, log := range logs {
		if !log.Type().IsRegular() {
			continue
		}
		data, err := os.ReadFile(filepath.Join(root, logDir, log.Name()))
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			record, ok := bytes.CutPrefix(line, []byte(startMarker))
			if !ok || !bytes.HasSuffix(record, []byte("\n")) {
				continue
			}
			var start Start
			if err := json.Unmarshal(record, &start); err != nil {
				return nil, fmt.Errorf("%s: %w", log.Name(), err)
			}
			starts = append(starts, start)
		}
	}
	return starts, nil
}
