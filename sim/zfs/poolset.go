package zfs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// validatePool checks pool properties, and returns those to record under their full names.
func validatePool(given values) (values, error) {
	var valid values
	for name, value := range given {
		prop := findPoolProperty(name)
		if prop == nil {
			return nil, fmt.Errorf("invalid property '%s'", name)
		}
		switch {
		case prop.isFeature() && value != "enabled":
			return nil, fmt.Errorf("property '%s' can only be set to 'enabled'", name)
		case prop.isFeature():
			continue
		case prop.name == "readonly":
			return nil, fmt.Errorf("property '%s' can only be set at import time", name)
		case inList("altroot,bootfs,version", prop.name):
			return nil, tool.NotModelled("setting a pool's %s", name)
		case prop.name == "ashift":
			if n, err := strconv.Atoi(value); err != nil || n != 0 && (n < 9 || n > 16) {
				return nil, fmt.Errorf("invalid '%s=%s' property: only values between 9 and 16 are allowed", name, value)
			}
		case prop.name == "comment" && len(value) > 32:
			return nil, errors.New("comment must not exceed 32 characters")
		case prop.name == "cachefile" && value != "" && value != "none" && value[0] != '/':
			return nil, fmt.Errorf("property '%s' must be empty, an absolute path, or 'none'", name)
		case prop.name == "comment" || prop.name == "cachefile":
		case prop.choices() == "":
			return nil, fmt.Errorf("'%s' is readonly", name)
		case !(&property{choices: prop.choices()}).allows(value):
			return nil, fmt.Errorf("'%s' must be one of '%s'", name, prop.choices())
		}
		valid.set(prop.name, value)
	}
	return valid, nil
}

func (p *poolProperty) choices() string {
	if p.name == "failmode" {
		return "wait | continue | panic"
	} else if p.initial == "on" || p.initial == "off" {
		return onOff
	}
	return ""
}

func (p *poolProperty) isFeature() bool { return strings.HasPrefix(p.name, "feature@") }

func (m *model) poolSet(r *request) error {
	if !strings.Contains(r.words[0], "=") {
		return r.usage("missing value in property=value argument")
	}
	given, err := assignments(r.words)
	if err != nil {
		return err
	}
	name := r.names[0]
	return m.withPool(name, errNoPool(name), func(p *pool) error {
		if p.Name != name {
			return errNoPool(name)
		}
		action := "cannot set property for '" + name + "'"
		settings, err := validatePool(given)
		if err != nil {
			return refusal(action, err)
		} else if err := p.writable(action); err != nil {
			return err
		}
		for key, value := range settings {
			(*values)(&p.Properties).set(key, value)
		}
		return m.register(p.Pool)
	})
}

// refusal starts a reason with what was refused, and keeps the exit code of something that is not modelled.
func refusal(action string, why error) error {
	if _, ok := errors.AsType[*tool.ExitError](why); ok {
		return why
	}
	return fail("%s: %s", action, why)
}
