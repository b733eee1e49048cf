package beadm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// Changing reports whether a beadm command line may change anything.
func Changing(args []string) bool { return len(args) > 0 && args[0] != "list" }

// Run is the beadm command.
func (h Host) Run(call *tool.Call) error {
	if len(call.Args) == 0 {
		return tool.Exitf(1, "usage:\n\tbeadm subcommand cmd_options")
	}
	verb := call.Args[0]
	spec, known := map[string]string{"list": "H", "create": "a", "activate": "", "destroy": "Ffs"}[verb]
	options, operands, err := tool.Getopt(call.Args[1:], spec)
	if !known || err != nil || len(operands) > 1 {
		return tool.NotModelled("beadm %s with these arguments", verb)
	}
	s, err := h.load()
	switch {
	case err != nil:
		return err
	case verb == "list":
		return s.list(call, options.Has('H'), operands)
	case s.Container == "":
		return tool.NotModelled("beadm %s on a sled or with the machine's zfs", verb)
	case len(operands) == 0 || verb == "destroy" && !options.Has('F'):
		return tool.Exitf(1, "usage:\n\tbeadm create [-a] beName | activate beName | destroy -F beName")
	}
	steps := []string{verb}
	if options.Has('a') {
		steps = append(steps, "activate")
	}
	for _, step := range steps {
		do := map[string]func(*state, string) error{"create": h.create, "activate": h.activate, "destroy": h.destroy}[step]
		if err := tool.Update(h.statePath(), func(s *state) error { return do(s, operands[0]) }); err != nil {
			return tool.Exitf(1, "Unable to %s %s.\n%v", step, operands[0], err)
		}
		call.Printf("%s successfully\n", map[string]string{"create": "Created", "activate": "Activated", "destroy": "Destroyed"}[step])
	}
	return nil
}

var errNoEnvironment = tool.Exitf(1, "No such BE.")

func (s *state) list(call *tool.Call, parsable bool, names []string) error {
	const columns = "%-16s %-6s %-10s %-5s %-6s %s\n"
	shown := slices.DeleteFunc(s.All, func(e environment) bool { return len(names) > 0 && e.Name != names[0] })
	if len(shown) == 0 {
		return errNoEnvironment
	} else if !parsable {
		call.Printf(columns, "BE", "Active", "Mountpoint", "Space", "Policy", "Created")
	}
	for _, e := range shown {
		active, mountpoint := "", ""
		if e.Name == s.Running {
			active, mountpoint = "N", "/"
		}
		if e.Name == s.Next {
			active += "R"
		}
		if parsable {
			call.Printf("%s;%s;%s;%s;%d;static;%d\n", e.Name, e.UUID, active, mountpoint, 1<<30, max(e.Created.Unix(), 0))
		} else {
			call.Printf(columns, e.Name, cmp.Or(active, "-"), cmp.Or(mountpoint, "-"), "1G", "static", e.Created.Format("2006-01-02 15:04"))
		}
	}
	return nil
}

// eachZone visits the installed zones of the package brands whose zonepath is a dataset with a container.
func (h Host) eachZone(visit func(zone, dataset string) error) error {
	entries, err := zones.Open(h.Dir).List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.AtLeastInstalled() || !zones.FromPackages(entry.Brand) {
			continue
		}
		dataset, err := h.Storage.MountedAt(entry.Path)
		if _, absent := h.Storage.Lookup(dataset + Container); err == nil && dataset != "" && absent == nil {
			err = visit(entry.Name, dataset)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h Host) create(s *state, name string) error {
	if _, taken := s.find(name); taken {
		return tool.Exitf(1, "BE exists.")
	}
	running, _ := s.find(s.Running)
	fresh := environment{name, uuid.NewString(), h.Facts.Now()}
	// Each copy is a source, a target and its options. Nothing is made until all are known.
	copies := [][]string{{s.Container + "/" + s.Running, s.Container + "/" + name, "-o", UUIDProperty + "=" + fresh.UUID}}
	err := h.eachZone(func(zone, dataset string) error {
		root, err := h.ActiveRoot(dataset, running.UUID)
		if err != nil {
			return fmt.Errorf("be_copy_zones: failed to find active zone root for zone %s in BE %s", zone, s.Running)
		}
		copies = append(copies, append([]string{root.Name, h.FreeRoot(dataset)}, RootOptions(fresh.UUID)...))
		return nil
	})
	if err != nil {
		return err
	}
	snapshot := fresh.Created.UTC().Format("2006-01-02-15:04:05.000") // libbe waits for a free second instead
	for _, each := range copies {
		if _, err := h.Storage.ZFS("snapshot", "-r", each[0]+"@"+snapshot); err != nil {
			return err
		}
		if err := h.CloneRoot(each[0], snapshot, each[1], each[2:]...); err != nil {
			return err
		}
	}
	s.All = append(s.All, fresh)
	return nil
}

func (h Host) activate(s *state, name string) error {
	next, found := s.find(name)
	if !found {
		return errNoEnvironment
	}
	s.Next = name
	return errors.Join(h.promote(s.Container+"/"+name), h.eachZone(func(_, dataset string) error {
		if root, absent := h.ActiveRoot(dataset, next.UUID); absent == nil {
			return h.promote(root.Name)
		}
		return nil
	}))
}

func (h Host) destroy(s *state, name string) error {
	going, found := s.find(name)
	switch {
	case !found:
		return errNoEnvironment
	case name == s.Running:
		return tool.Exitf(1, "Cannot destroy current BE.")
	case name == s.Next:
		s.Next = s.Running
	}
	s.All = slices.DeleteFunc(s.All, func(e environment) bool { return e.Name == name })
	err := h.eachZone(func(_, dataset string) error {
		for _, root := range h.Roots(dataset, going.UUID) {
			if err := h.DestroyRoot(root.Name, ""); err != nil {
				return err
			}
			if _, err := h.DestroyIfEmpty(dataset); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return h.DestroyRoot(s.Container+"/"+name, "")
}
