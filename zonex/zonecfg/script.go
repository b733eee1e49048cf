package zonecfg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// fixed are the properties that every zone has. Setting ip-type checks the brand, and adding a net the ip-type.
var fixed = []string{"zonepath", "brand", "autoboot", "ip-type"}

// Create returns the script that makes the zone from nothing, on illumos-gate and on OmniOS. zonecfg commits even
// after an error, so the owner comes first: whatever part a failure leaves is known to be ours.
func (c Config) Create() (string, error) {
	c = c.Without("zonename")
	var s script
	s.line("create -F -b")
	for _, name := range fixed {
		// What zonecfg takes for one that is left out varies by distribution.
		if c.Properties[name] == "" {
			return "", fmt.Errorf("%s is not set", name)
		}
		s.global(name, c.Properties[name])
	}
	if owner, ok := c.Find(Attr, OwnerAttr); ok {
		s.add(owner)
	}
	for _, name := range sortedKeys(c.Properties) {
		if !slices.Contains(fixed, name) {
			s.global(name, c.Properties[name])
		}
	}
	s.addAll(Config{}, c.Without(Attr.Key(OwnerAttr)).Resources)
	return s.commit(c)
}

// EditTo returns the script that turns c into exactly want, in any state of the zone, or "" if nothing differs. It
// leaves alone a zonepath, brand, autoboot or ip-type that want lacks.
func (c Config) EditTo(want Config) (string, error) {
	c, want = c.Without("zonename"), want.Without("zonename")
	for _, name := range []string{"zonepath", "brand"} {
		// zonecfg would refuse, and exit 0.
		if to := want.Properties[name]; to != "" && to != c.Properties[name] {
			return "", fmt.Errorf("%s cannot change from %s to %s while the zone is installed", name, c.Properties[name], to)
		}
	}
	var s script
	kept, gone, added := changes(c.Resources, want.Resources)
	for _, r := range gone {
		// A new limit is set over the old one, so that capped-memory is never left empty.
		if _, replaced := want.Limit(PhysicalMemory); r.isPhysical() && replaced {
			kept = append(kept, r)
		} else if !r.isPhysical() {
			s.remove(r)
		}
	}
	if _, stays := want.Limit(PhysicalMemory); !stays && slices.ContainsFunc(gone, Resource.isPhysical) {
		s.clearPhysical(Config{Resources: kept})
	}
	for _, name := range sortedKeys(c.Properties) {
		if c.effective(name) != "" && want.Properties[name] == "" && !slices.Contains(fixed, name) {
			s.problems = append(s.problems, checkName("property", name, nil))
			s.line("clear " + name)
		}
	}
	for _, name := range sortedKeys(want.Properties) {
		if c.effective(name) != want.effective(name) {
			s.global(name, want.Properties[name])
		}
	}
	s.addAll(Config{Resources: kept}, added)
	if s.text.Len() == 0 {
		return "", nil
	}
	return s.commit(want)
}

// changes says what of have can stay, and what must be removed and then added to give want. zonecfg adds at the end
// of a type, even after a select, so the nets or mounts that follow a changed one are added again too.
func changes(have, want []Resource) (kept, gone, added []Resource) {
	stays, next, broken := make([]bool, len(have)), map[Type]int{}, map[Type]bool{}
	for _, r := range want {
		from := next[r.Type]
		i := slices.IndexFunc(have[from:], r.Equal)
		if broken[r.Type] || i < 0 || !selectable(r.Type, have, want) {
			added, broken[r.Type] = append(added, r), r.Type.ordered()
			continue
		}
		stays[from+i], next[r.Type] = true, from+i+1
	}
	for i, r := range have {
		if stays[i] {
			kept = append(kept, r)
		} else {
			gone = append(gone, r)
		}
	}
	// A net without an address can be named only once it is the last on its link.
	slices.SortStableFunc(gone, func(a, b Resource) int { return cmp.Compare(len(b.Address()), len(a.Address())) })
	return kept, gone, added
}

// selectable reports whether the resources of a type can be changed one at a time. They cannot where nothing that
// we know tells one from another.
func selectable(t Type, have, want []Resource) bool {
	if t != Net && t.known() {
		return true
	}
	before, after := Config{Resources: have}.Of(t), Config{Resources: want}.Of(t)
	ambiguous := slices.ContainsFunc(before, func(r Resource) bool {
		return r.Address() == "" && slices.ContainsFunc(before, func(other Resource) bool { return other.Key() == r.Key() && other.Address() != "" })
	})
	return t == Net && !ambiguous || slices.EqualFunc(before, after, Resource.Equal)
}

func (r Resource) isPhysical() bool {
	_, ok := r.limit()
	return ok && r.Name() == PhysicalMemory
}

// script builds zonecfg's input. Whatever enters it is checked first, and values are quoted.
type script struct {
	text     strings.Builder
	problems []error
	emptied  []Type
}

func (s *script) line(text string) { s.text.WriteString(text + "\n") }

func assignment(name, value string) string { return name + `="` + value + `"` }

func (s *script) global(name, value string) {
	s.problems = append(s.problems, checkGlobal(name, value))
	s.line("set " + assignment(name, value))
}

// addAll writes each cap as its rctl, which is exact and the same everywhere. Physical memory is the exception, since
// illumos-gate has no rctl for it. It goes first: zonecfg takes a swap or locked cap for an existing capped-memory.
func (s *script) addAll(have Config, resources []Resource) {
	if limit, ok := (Config{Resources: resources}).Limit(PhysicalMemory); ok {
		if len(have.capped(cappedMemory).Properties) > 0 {
			s.line("select capped-memory")
		} else {
			s.line("add capped-memory")
		}
		s.line("set " + assignment("physical", strconv.FormatUint(limit, 10)))
		s.line("end")
	}
	for _, r := range resources {
		if !r.isPhysical() {
			s.add(r)
		}
	}
}

func (s *script) clearPhysical(kept Config) {
	if len(kept.capped(cappedMemory).Properties) > 0 {
		s.line("select capped-memory\nclear physical\nend")
	} else {
		s.line("remove capped-memory")
	}
}

func (s *script) add(r Resource) {
	if s.problems = append(s.problems, r.check()); r.Addition {
		s.problems = append(s.problems, fmt.Errorf("%s: this is only an addition to a resource", r.Key()))
	}
	s.line("add " + string(r.Type))
	for _, name := range sortedKeys(r.Properties) {
		s.line("set " + assignment(name, r.Properties[name]))
	}
	for _, option := range r.Options {
		s.line(`add options "` + option + `"`)
	}
	for _, value := range r.Values {
		s.line("add value " + value.String())
	}
	for _, name := range sortedKeys(r.Attributes) {
		s.line("add property (name=" + name + "," + assignment("value", r.Attributes[name]) + ")")
	}
	s.line("end")
}

func (s *script) remove(r Resource) {
	if !r.Type.known() {
		if !slices.Contains(s.emptied, r.Type) {
			s.problems, s.emptied = append(s.problems, checkName("resource", string(r.Type), nil)), append(s.emptied, r.Type)
			s.line("remove -F " + string(r.Type))
		}
		return
	}
	command := "remove " + string(r.Type)
	identity := withoutEmpty(r.identity())
	for _, name := range sortedKeys(identity) {
		s.problems = append(s.problems, about(string(r.Key()), names.CheckZonecfgValue(identity[name])))
		command += " " + assignment(name, identity[name])
	}
	s.line(command)
}

func (s *script) commit(result Config) (string, error) {
	if err := errors.Join(append(s.problems, result.conflicts()...)...); err != nil {
		return "", err
	}
	s.line("commit")
	return s.text.String(), nil
}
