package cmd

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/spec"
)

func (a *app) importZones() *cobra.Command {
	c := &cobra.Command{
		Use:   "import {NAME... | --all | -f FILE}",
		Short: "Print specs for existing zones, or for zonecfg and zadm files",
		Long: `Import prints a spec for each zone of the host that is named, with what has no
field of its own under zonecfg. It changes nothing, and needs no ledger. Comments
say what else another host would need. A NAME may be a quoted glob.

With -f it reads a zonecfg script or export, a zone's XML, or zadm's JSON, TOML or
YAML, on any machine.`,
		Example:           "  sledctl import --all > zones.yaml\n  sledctl import -f web1.zonecfg --name web1\n  zadm show vm1 | sledctl import -f -",
		ValidArgsFunction: completeHostZones,
	}
	flags := c.Flags()
	all := flags.Bool("all", false, "every zone of the host")
	file := flags.StringP("file", "f", "", "read this `file`, or standard input with -")
	name := flags.String("name", "", "with --file, the zone's `name`; of a listing, the zone to pick")
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		var zones []spec.Imported
		switch err = oneSource(len(names) > 0, *all, flags.Changed("file")); {
		case err != nil:
			return err
		case flags.Changed("name") && (*name == "" || !flags.Changed("file")):
			return ops.Usagef("--name goes with --file, and cannot be empty")
		case flags.Changed("file"):
			if zones, err = a.importFile(*file, *name); err != nil {
				return ops.Usagef("%w", err)
			}
		default:
			zones, err = work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) ([]spec.Imported, error) { return e.Import(c.Context(), r, names) })
		}
		if len(zones) == 0 && err != nil {
			return err
		} else if len(zones) == 0 {
			a.printWarnings([]string{"the host has no zones"})
		}
		return cmp.Or(a.printImported(zones), err)
	}
	return c
}

// oneSource is for the commands that take names, --all or a file.
func oneSource(names, all, file bool) error {
	if names && all || file == (names || all) {
		return ops.Usagef("give one of: names, --all, or -f FILE")
	}
	return nil
}

func (a *app) importFile(file, name string) ([]spec.Imported, error) {
	in := a.streams.In
	if file != "-" {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		in = opened
	}
	data, err := io.ReadAll(io.LimitReader(in, spec.MaxImportBytes+1))
	if err != nil {
		return nil, err
	}
	return spec.ImportFile(file, data, name)
}

func (a *app) printImported(imported []spec.Imported) error {
	marshal := spec.MarshalImported
	if a.json {
		// JSON has no comments.
		marshal = func(imported []spec.Imported) ([]byte, error) {
			zones := make([]spec.Zone, len(imported))
			for i, one := range imported {
				for _, note := range one.Remarks() {
					a.printWarnings([]string{one.Zone.Name + ": " + note})
				}
				zones[i] = one.Zone
			}
			return spec.MarshalJSON(zones, spec.ShowSecrets)
		}
	}
	text, err := marshal(imported)
	if err == nil {
		a.wroteJSON = a.json
		_, err = fmt.Fprint(a.out, escapeControls(string(text), jsonEscape))
	}
	return err
}
