package zonex

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// scope is the global part of an export, or one resource between its add and its end.
type scope struct {
	kind       string
	properties map[string]string
	added      []string // an fs's options, or an rctl's values
}

func newScope(kind string) *scope { return &scope{kind: kind, properties: map[string]string{}} }

// parseExport reads the output of zonecfg export, passing over the properties and resources that Config lacks.
func parseExport(text string) (Config, error) {
	var c Config
	global := newScope("")
	current := global
	for line := range strings.Lines(text) {
		verb, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch {
		case verb == "set":
			property, value, _ := strings.Cut(rest, "=")
			current.properties[property] = unquote(value)
		case verb == "add" && current == global:
			current = newScope(rest)
		case verb == "add":
			_, value, _ := strings.Cut(rest, " ")
			current.added = append(current.added, unquote(value))
		case verb == "end":
			if err := c.addResource(current); err != nil {
				return Config{}, fmt.Errorf("%s resource: %w", current.kind, err)
			}
			current = global
		}
	}
	// ip-type is the last global property that is always printed.
	if current != global || global.properties["ip-type"] == "" || !strings.HasSuffix(text, "\n") {
		return Config{}, errors.New("the output is cut short")
	}
	c.Path = global.properties["zonepath"]
	c.Brand = global.properties["brand"]
	c.Autoboot = global.properties["autoboot"] == "true"
	if privileges := global.properties["limitpriv"]; privileges != "" {
		c.LimitPriv = strings.Split(privileges, ",")
	}
	return c, nil
}

func (c *Config) addResource(r *scope) (err error) {
	p := r.properties
	switch r.kind {
	case "fs":
		c.Mounts = append(c.Mounts, Mount{Source: p["special"], Dir: p["dir"], ReadOnly: slices.Contains(r.added, "ro")})
	case "net":
		c.Nets = append(c.Nets, Net{Link: p["physical"], Address: p["allowed-address"], Gateway: p["defrouter"]})
	case "device":
		c.Devices = append(c.Devices, p["match"])
	case "dataset":
		c.Datasets = append(c.Datasets, p["name"])
	case "attr":
		if p["name"] == OwnerAttr {
			c.Owner = p["value"]
		}
	case "capped-memory":
		if p["physical"] != "" {
			c.MemoryBytes, err = names.ParseSize(p["physical"])
		}
	case "rctl":
		switch p["name"] {
		case "zone.cpu-cap":
			c.CPUPercent, err = rctlLimit(r.added)
		case "zone.max-physical-memory": // OmniOS's form of capped-memory
			c.MemoryBytes, err = rctlLimit(r.added)
		}
	}
	return err
}

// rctlLimit reads N from (priv=privileged,limit=N,action=deny).
func rctlLimit(values []string) (uint64, error) {
	_, rest, _ := strings.Cut(strings.Join(values, ""), "limit=")
	limit, _, _ := strings.Cut(rest, ",")
	return strconv.ParseUint(limit, 10, 64)
}

func unquote(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}
