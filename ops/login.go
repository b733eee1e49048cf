package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// Program is one for the caller to run on the operator's terminal. Argv starts with its name.
type Program struct {
	Path string
	Argv []string
}

// Console returns the program that attaches to the console of any zone of the host.
func (e *Engine) Console(ctx context.Context, name string) (program Program, err error) {
	if _, err = e.hostZone(ctx, name); err == nil {
		program.Path, program.Argv, err = e.host.Zones.Console(name)
	}
	return program, err
}

// Shell returns the program that runs a command, or else a login shell, in any running zone of the host.
func (e *Engine) Shell(ctx context.Context, name string, command []string) (program Program, err error) {
	switch zone, err := e.hostZone(ctx, name); {
	case err != nil:
		return program, err
	case brand.Of(brand.Name(zone.Brand)).VM:
		return program, Usagef("%s is a VM, in which sledctl can run nothing\n  sledctl console %s", name, facts.Quote(name))
	case zone.State != zonex.Running:
		return program, fmt.Errorf("%s is %s, not running\n  sledctl status %s", name, zone.State, facts.Quote(name))
	}
	program.Path, program.Argv, err = e.host.Zones.Shell(name, command)
	return program, err
}

func (e *Engine) hostZone(ctx context.Context, name string) (zonex.Zone, error) {
	zones, err := e.host.Zones.List(ctx)
	zone, exists := zones[name]
	if err != nil || exists {
		return zone, err
	}
	if state, err := e.Ledger.Read(ctx); err == nil && state.Records[name] != nil {
		if facts.IsSet(state.Records[name].Intent) {
			return zone, Usagef("%s is a set; name one of its zones", name)
		}
		return zone, errors.New(name + " is not on the host now\n  sledctl status " + facts.Quote(name))
	}
	_, err = matching([]string{name}, nil)
	return zone, err
}
