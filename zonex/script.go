package zonex

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

const maxAttrValue = 255

// script builds zonecfg's input. Values enter only through set, which checks and quotes them.
type script struct {
	text     strings.Builder
	problems []error
}

func (s *script) line(text string) { s.text.WriteString(text + "\n") }

func (s *script) set(property, value string, checks ...func(string) error) {
	for _, check := range append(checks, names.CheckZonecfgValue) {
		if err := check(value); err != nil {
			s.problems = append(s.problems, fmt.Errorf("%s: %w", property, err))
			return
		}
	}
	s.line("set " + property + `="` + value + `"`)
}

// resource adds a resource that has one property.
func (s *script) resource(kind, property, value string, checks ...func(string) error) {
	s.line("add " + kind)
	s.set(property, value, checks...)
	s.line("end")
}

func (s *script) commit() (string, error) {
	if err := errors.Join(s.problems...); err != nil {
		return "", err
	}
	s.line("commit")
	return s.text.String(), nil
}

func createScript(c Config) (string, error) {
	var s script
	s.line("create -F -b")
	s.set("zonepath", c.Path, checkAbsolute, names.CheckHookWord)
	s.set("brand", c.Brand, names.CheckHookWord)
	s.line("set autoboot=false")
	s.line("set ip-type=exclusive")
	// First, so that whatever part a failure leaves is known to be ours.
	if c.Owner != "" {
		s.owner(c.Owner, false)
	}
	if len(c.LimitPriv) > 0 {
		s.set("limitpriv", strings.Join(c.LimitPriv, ","), func(string) error { return checkPrivileges(c.LimitPriv) })
	}
	for _, mount := range c.Mounts {
		s.mount(mount)
	}
	for _, net := range c.Nets {
		s.net(net)
	}
	for _, device := range c.Devices {
		s.resource("device", "match", device)
	}
	for _, dataset := range c.Datasets {
		s.resource("dataset", "name", dataset, names.CheckDataset)
	}
	if c.CPUPercent > 0 {
		s.resource("capped-cpu", "ncpus", formatCPUs(c.CPUPercent))
	}
	if c.MemoryBytes > 0 {
		s.resource("capped-memory", "physical", strconv.FormatUint(c.MemoryBytes, 10))
	}
	return s.commit()
}

func claimScript(owner string, replace bool) (string, error) {
	var s script
	s.line("set autoboot=false")
	s.owner(owner, replace)
	return s.commit()
}

func (s *script) owner(owner string, replace bool) {
	if replace {
		s.line("select attr name=" + OwnerAttr)
	} else {
		s.line("add attr")
		s.line("set name=" + OwnerAttr)
	}
	s.line("set type=string")
	s.set("value", owner, checkAttrValue)
	s.line("end")
}

func (s *script) mount(m Mount) {
	s.line("add fs")
	s.set("dir", m.Dir, checkAbsolute)
	s.set("special", m.Source, checkAbsolute)
	s.line("set type=lofs")
	if m.ReadOnly {
		s.line("add options ro")
	}
	s.line("end")
}

func (s *script) net(n Net) {
	s.line("add net")
	s.set("physical", n.Link, names.CheckLink)
	if n.Address != "" {
		s.set("allowed-address", n.Address, checkAddress)
	}
	if n.Gateway != "" {
		s.set("defrouter", n.Gateway, checkAddress)
	}
	s.line("end")
}

// formatCPUs writes hundredths as a decimal. zonecfg reads it as a float and multiplies by 100. Then illumos-gate
// truncates, which can turn 0.29 into 28, and OmniOS rounds. A quarter of a hundredth more is right for both.
func formatCPUs(percent uint64) string {
	text := fmt.Sprintf("%d.%02d", percent/100, percent%100)
	if percent%25 != 0 {
		text += "25"
	}
	return text
}

func checkAbsolute(file string) error {
	if !path.IsAbs(file) {
		return fmt.Errorf("%q is not an absolute path", file)
	}
	return nil
}

func checkAddress(text string) error {
	_, err := names.ParseAddress(text)
	return err
}

func checkAttrValue(value string) error {
	if len(value) > maxAttrValue {
		return fmt.Errorf("the owner has %d bytes; the limit is %d", len(value), maxAttrValue)
	}
	return nil
}

func checkPrivileges(privileges []string) error {
	for _, privilege := range privileges {
		if privilege == "" || strings.Contains(privilege, ",") {
			return fmt.Errorf("%q is not one privilege", privilege)
		}
	}
	return nil
}
