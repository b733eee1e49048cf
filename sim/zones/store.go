// Package zones stores what /etc/zones and the kernel know about a sandbox's
// zones: an index of their states, and their configurations. It runs no
// command and touches no zone's files.
package zones

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/sim/tool"
)

// State is a state that `zoneadm list` shows.
type State string

// The stored states, then those of a zone in the kernel.
const (
	Configured State = "configured"
	Incomplete State = "incomplete"
	Installed  State = "installed"

	Ready        State = "ready"
	Running      State = "running"
	ShuttingDown State = "shutting_down"
	Down         State = "down"
	Mounted      State = "mounted"
)

const maxID = 9999

// ErrNoZone has illumos's text for a zone that is not in the index.
var ErrNoZone = tool.Exitf(1, "No such zone configured")

// Entry is a zone's line in the index: all that a listing needs.
type Entry struct {
	Name string
	// Stored is Configured, Incomplete or Installed.
	Stored State
	// Kernel is empty, and ID 0, unless the zone is in the kernel.
	Kernel State
	ID     int
	UUID   string
	Brand  string
	IPType string
	Path   string
	Boots  int
	// IgnoresShutdown is how long a shutdown waits before it fails, or 0.
	IgnoresShutdown time.Duration
	// FailsToStart is a virtual machine that ends just after each boot.
	FailsToStart bool
}

// State is the state that zoneadm shows.
func (e Entry) State() State {
	if e.Kernel != "" {
		return e.Kernel
	}
	return e.Stored
}

// AtLeastInstalled is false for a configured or incomplete zone.
func (e Entry) AtLeastInstalled() bool { return e.Stored == Installed }

// SetStored changes the stored state. The UUID names one installation.
func (e *Entry) SetStored(state State) {
	switch {
	case state == Configured:
		e.UUID = ""
	case state == Incomplete || e.UUID == "":
		e.UUID = uuid.NewString()
	}
	e.Stored = state
}

func (e Entry) line() string {
	return fmt.Sprintf("%s\t%s\t%s\t%d\t%s\t%s\t%s\t%d\t%d\t%q\t%t\n",
		e.Name, e.Stored, e.Kernel, e.ID, e.UUID, e.Brand, e.IPType, e.Boots, e.IgnoresShutdown, e.Path, e.FailsToStart)
}

// published is the zone's line in /etc/zones/index.
func (e Entry) published() string {
	path := e.Path
	if strings.Contains(path, ":") {
		path = `"` + path + `"`
	}
	return e.Name + ":" + string(e.Stored) + ":" + path + ":" + e.UUID + "\n"
}

func parseEntry(line string) (Entry, error) {
	fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	if len(fields) != 11 {
		return Entry{}, fmt.Errorf("damaged zone index line %q", line)
	}
	id, idErr := strconv.Atoi(fields[3])
	boots, bootsErr := strconv.Atoi(fields[7])
	ignores, ignoresErr := strconv.ParseInt(fields[8], 10, 64)
	path, pathErr := strconv.Unquote(fields[9])
	return Entry{
		Name: fields[0], Stored: State(fields[1]), Kernel: State(fields[2]), ID: id, UUID: fields[4],
		Brand: fields[5], IPType: fields[6], Boots: boots, IgnoresShutdown: time.Duration(ignores), Path: path, FailsToStart: fields[10] == "true",
	}, errors.Join(idErr, bootsErr, ignoresErr, pathErr)
}

// index is the index file: the last zone id given out, then a line a zone. It
// stays text, so that a command on one zone parses one line.
type index struct {
	lastID int
	// lines starts with a newline, so that every name follows one.
	lines string
	// stale is set when /etc/zones/index no longer says the same.
	stale bool
}

func (x *index) entries() ([]Entry, error) {
	var entries []Entry
	for line := range strings.Lines(x.lines[1:]) {
		entry, err := parseEntry(line)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (x *index) remove(name string) {
	before, _, after := x.cut(name)
	x.lines, x.stale = before+after, true
}

// cut splits the lines around a zone's. For an unknown zone, line is empty and last.
func (x *index) cut(name string) (before, line, after string) {
	start := strings.Index(x.lines, "\n"+name+"\t") + 1
	if start == 0 || !ValidName(name) {
		return x.lines, "", ""
	}
	end := start + strings.IndexByte(x.lines[start:], '\n') + 1
	return x.lines[:start], x.lines[start:end], x.lines[end:]
}

func (x *index) get(name string) (Entry, error) {
	_, line, _ := x.cut(name)
	if line == "" {
		return Entry{}, ErrNoZone
	}
	return parseEntry(line)
}

func (x *index) put(entry Entry) {
	if entry.Kernel == "" {
		entry.ID = 0
	} else if entry.ID == 0 {
		entry.ID = x.nextID()
	}
	old, _ := x.get(entry.Name)
	x.stale = x.stale || old.published() != entry.published()
	before, _, after := x.cut(entry.Name)
	x.lines = before + entry.line() + after
}

func (x *index) nextID() int {
	for {
		x.lastID = x.lastID%maxID + 1
		taken := false
		for _, state := range []State{Ready, Running, ShuttingDown, Down, Mounted} {
			taken = taken || strings.Contains(x.lines, fmt.Sprintf("\t%s\t%d\t", state, x.lastID))
		}
		if !taken {
			return x.lastID
		}
	}
}

// Store is one sandbox's zones.
type Store struct{ root string }

// Open returns the zones of the sandbox at dir. It does no I/O.
func Open(dir string) Store { return Store{dir} }

// IndexPath is the file that holds the zones' states, those in the kernel too.
func (s Store) IndexPath() string { return tool.StatePath(s.root, "zones", "index") }

// ConfigPath is the file that holds a zone's or a template's configuration.
func (s Store) ConfigPath(name string) string { return s.root + "/etc/zones/" + name + ".xml" }

// publish writes /etc/zones/index, which only other programs read.
func (s Store) publish(x *index) error {
	entries, err := x.entries()
	if err != nil {
		return err
	}
	data := []byte("# DO NOT EDIT: this file is automatically generated by zoneadm(8)\n# and zonecfg(8).  Any manual changes will be lost.\n#\nglobal:installed:/\n")
	for _, entry := range entries {
		data = append(data, entry.published()...)
	}
	return tool.WriteFile(s.root+"/etc/zones/index", data)
}

func (s Store) read() (*index, error) {
	data, err := os.ReadFile(s.IndexPath())
	if errors.Is(err, fs.ErrNotExist) {
		return &index{lines: "\n"}, nil
	} else if err != nil {
		return nil, err
	}
	text := string(data)
	header, _, _ := strings.Cut(text, "\n")
	lastID, err := strconv.Atoi(header)
	return &index{lastID: lastID, lines: text[len(header):]}, err
}

func (s Store) update(change func(*index) error) error {
	unlock, err := tool.Lock(s.IndexPath() + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	x, err := s.read()
	if err != nil {
		return err
	}
	if err := change(x); err != nil {
		return err
	}
	if x.stale {
		if err := s.publish(x); err != nil {
			return err
		}
	}
	return tool.WriteFile(s.IndexPath(), append(strconv.AppendInt(nil, int64(x.lastID), 10), x.lines...))
}

// List returns every zone, in the order they were configured.
func (s Store) List() ([]Entry, error) {
	x, err := s.read()
	if err != nil {
		return nil, err
	}
	return x.entries()
}

// Get returns one zone, or ErrNoZone.
func (s Store) Get(name string) (Entry, error) {
	x, err := s.read()
	if err != nil {
		return Entry{}, err
	}
	return x.get(name)
}

// Change edits a zone's entry. A zone that enters the kernel is given an id.
func (s Store) Change(name string, change func(*Entry)) error {
	return s.update(func(x *index) error {
		entry, err := x.get(name)
		if err != nil {
			return err
		}
		change(&entry)
		x.put(entry)
		return nil
	})
}

// Config returns a zone's or a template's configuration; it is empty if there is none.
func (s Store) Config(name string) (Config, error) { return ReadConfig(s.ConfigPath(name)) }

// ReadConfig reads a configuration file; a missing one is empty.
func ReadConfig(path string) (Config, error) {
	data, err := tool.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, nil
	} else if err != nil {
		return Config{}, err
	}
	config, err := ParseXML(data)
	if err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// Commit saves the configuration of the zone that was called old and is now
// called name. With fresh, as after `create`, it becomes Configured whatever it was.
func (s Store) Commit(old, name string, config Config, fresh bool) error {
	if err := tool.WriteFile(s.ConfigPath(name), config.XML(name)); err != nil {
		return err
	}
	err := s.update(func(x *index) error {
		entry, err := x.get(old)
		if errors.Is(err, ErrNoZone) {
			fresh = true
		} else if err != nil {
			return err
		}
		if fresh {
			entry.SetStored(Configured)
		}
		if old != name {
			x.remove(old)
		}
		entry.Name, entry.Brand, entry.IPType, entry.Path = name, config.Props["brand"], config.Props["ip-type"], config.Props["zonepath"]
		x.put(entry)
		return nil
	})
	if err != nil || old == name {
		return err
	}
	return os.RemoveAll(s.ConfigPath(old))
}

// Delete forgets a zone.
func (s Store) Delete(name string) error {
	if err := s.update(func(x *index) error { x.remove(name); return nil }); err != nil {
		return err
	}
	return os.RemoveAll(s.ConfigPath(name))
}

// Reboot starts zone ids again, with no zone in the kernel. A ramdisk forgets every zone.
func (s Store) Reboot(ramdisk bool) error {
	return s.update(func(x *index) error {
		entries, err := x.entries()
		x.lastID = 0
		for _, entry := range entries {
			if ramdisk {
				x.remove(entry.Name)
				err = errors.Join(err, os.RemoveAll(s.ConfigPath(entry.Name)))
			} else if entry.Kernel != "" {
				entry.Kernel = ""
				x.put(entry)
			}
		}
		return err
	})
}
