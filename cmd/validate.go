package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/spec"
)

func (a *app) validate() *cobra.Command {
	c := &cobra.Command{
		Use:   "validate [-f] FILE...",
		Short: "Check specs, on any machine",
		Long: `Validate reads specs as launch would, and reports the file, line, field and cause of
each problem. It needs no ledger, no illumos and no privilege.`,
		Example: "  sledctl validate -f zones.yaml\n  sledctl validate specs/ --set id=7\n  sledctl validate --schema > sledctl.schema.json",
	}
	specs := addSpecFlags(c)
	schema := c.Flags().Bool("schema", false, "print the JSON Schema of a spec, for editors")
	c.RunE = func(_ *cobra.Command, files []string) error {
		if *schema {
			text, err := spec.Schema()
			a.out.printf("%s", text)
			return err
		}
		if len(specs.files)+len(files) == 0 {
			return ops.Usagef("give specs with -f FILE")
		}
		zones, err := specs.load(a, files...)
		if err == nil {
			_, err = ops.WithDefaults(ledger.Plain, zones)
		}
		if err != nil {
			return err
		}
		names := make([]string, len(zones))
		for i, zone := range zones {
			names[i] = zone.Name
		}
		if a.json {
			printJSON(a, struct {
				Valid bool     `json:"valid"`
				Names []string `json:"names"`
			}{true, names})
		} else if !a.quiet {
			a.out.printf("%s, all valid\n", count(len(zones), "spec"))
		}
		return nil
	}
	return c
}
