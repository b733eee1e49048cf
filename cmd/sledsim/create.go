package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/sim"
)

func createCommand() *cobra.Command {
	var options sim.Options
	var backend, latency string
	cmd := &cobra.Command{
		Use:   "create DIR",
		Short: "Make a simulated sled in an empty or missing folder",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if backend != "sim" && backend != "real" {
				return fmt.Errorf("--zfs is sim or real, not %q", backend)
			}
			if latency != "none" && latency != "gimlet" {
				return fmt.Errorf("--latency is none or gimlet, not %q", latency)
			}
			options.RealZFS, options.Gimlet = backend == "real", latency == "gimlet"
			if options.Binary, err = os.Executable(); err != nil {
				return err
			}
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := sim.Create(dir, options); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), `Created a simulated host in %[1]s. Next:

  . %[1]s/env
  sledctl init
  sledctl launch -f %[1]s/demo.yaml
  sledctl status
  sledsim reboot %[1]s
  sledctl replay
  sledsim destroy %[1]s
`, dir)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.U2, "u2", 10, "number of oxp_* pools")
	flags.StringVar(&options.M2Prefix, "m2-prefix", "oxi", "how the M.2 pools' names start: oxi or oxp")
	flags.StringVar(&backend, "zfs", "sim", "sim, or real for this machine's zfs on file-backed pools (needs root)")
	flags.StringVar(&latency, "latency", "none", "none, or gimlet for a model of a sled's command times")
	flags.BoolVar(&options.Plain, "plain", false, "make an OmniOS host with rpool alone")
	flags.Uint64Var(&options.Seed, "seed", 0, "vary SMF's import stages and refresh lag")
	flags.BoolVar(&options.Crypt, "crypt", false, "give each U.2 an encrypted crypt dataset")
	flags.StringVar((*string)(&options.Keys), "keys", "shared", "where crypt's keys are: shared, per-pool or prompt")
	flags.IntVar(&options.Blank, "blank", 0, "number of blank U.2s, beside those with pools")
	flags.BoolVar(&options.OldSvccfg, "old-svccfg", false, "make a host whose svccfg has no -z")
	flags.BoolVar(&options.NoCommandLog, "no-command-log", false, "do not write DIR/commands.log")
	return cmd
}

func destroyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "destroy DIR",
		Short: "Remove a simulated host and everything in its folder",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return sim.Destroy(args[0]) },
	}
}

func imageCommand() *cobra.Command {
	var seed string
	cmd := &cobra.Command{
		Use:   "image OUT.tar.gz [MANIFEST.xml...]",
		Short: "Build an omicron1 image, or a seed, that holds SMF manifests",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if filepath.Ext(args[0]) == ".xml" {
				return fmt.Errorf("%s would be overwritten; the image's name comes first", args[0])
			}
			var image sim.Image
			for _, manifest := range args[1:] {
				if err := image.AddManifest(manifest); err != nil {
					return err
				}
			}
			if seed != "" {
				return sim.WriteSeed(args[0], sim.System(seed), image)
			}
			return sim.WriteImage(args[0], image)
		},
	}
	cmd.Flags().StringVar(&seed, "seed", "", "build a root for the lx or illumos brand: `SYSTEM` is debian, alpine, redhat or illumos")
	return cmd
}
