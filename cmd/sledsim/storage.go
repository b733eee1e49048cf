package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/sim"
)

func pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pull DIR (POOL | DISK)",
		Short: "Take a U.2 or M.2 away with its files",
		Args:  cobra.ExactArgs(2),
		RunE:  func(_ *cobra.Command, args []string) error { return sim.Pull(args[0], args[1]) },
	}
}

func killCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kill DIR (POOL | DISK)",
		Short: "Make a U.2 or M.2 die for good",
		Args:  cobra.ExactArgs(2),
		RunE:  func(_ *cobra.Command, args []string) error { return sim.KillDisk(args[0], args[1]) },
	}
}

func insertCommand() *cobra.Command {
	var how sim.Insertion
	var disk sim.DiskSpec
	var newPool, blank bool
	var from string
	cmd := &cobra.Command{
		Use:   "insert DIR (POOL | DISK | --new | --blank | --holding WHAT)",
		Short: "Bring a pulled disk back, or add one",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (newPool || blank || disk.Contents != "") == (len(args) == 2) {
				return errors.New("insert takes one of POOL, DISK, --new, --blank and --holding")
			}
			if len(args) == 2 {
				if disk != (sim.DiskSpec{}) {
					return errors.New("--m2, --product, --size and --block-size describe a new disk")
				}
				if from != "" {
					if err := sim.Move(args[0], args[1], from); err != nil {
						return err
					}
					how.Foreign = true
				}
				return sim.Insert(args[0], args[1], how)
			}
			add := func(dir string) (string, error) { return sim.InsertDisk(dir, disk) }
			if newPool && disk.M2 {
				add = sim.InsertM2
			} else if newPool {
				add = sim.InsertNew
			}
			name, err := add(args[0])
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), name)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&newPool, "new", false, "add an empty pool and print its name")
	flags.BoolVar(&blank, "blank", false, "add a blank disk and print its name")
	flags.StringVar((*string)(&disk.Contents), "holding", "", "add a disk that is `WHAT` and print its name: gpt, mbr, ufs, bare-ufs, foreign-zfs or unreadable")
	flags.BoolVar(&disk.M2, "m2", false, "make the new disk an M.2")
	flags.StringVar(&disk.Product, "product", "", "the new disk's product name")
	flags.Uint64Var(&disk.Size, "size", 0, "the new disk's size in bytes")
	flags.Uint64Var(&disk.BlockSize, "block-size", 0, "the new disk's block size: 512 (the default) or 4096")
	flags.BoolVar(&how.Exported, "exported", false, "leave the pool for zpool import")
	flags.BoolVar(&how.Locked, "locked", false, "do not load its key")
	flags.BoolVar(&how.Unmounted, "unmounted", false, "do not mount its datasets")
	flags.BoolVar(&how.Foreign, "foreign", false, "leave it exported, and last used by another system")
	flags.StringVar(&from, "from", "", "take the pool from the sandbox `DIR2`, where it is pulled; implies --foreign")
	for _, other := range []string{"exported", "locked", "unmounted", "foreign", "from"} {
		cmd.MarkFlagsMutuallyExclusive("new", "blank", "holding", other)
	}
	for _, other := range []string{"product", "size", "block-size"} {
		cmd.MarkFlagsMutuallyExclusive("new", other)
	}
	return cmd
}

func keyCommand() *cobra.Command {
	var pool string
	cmd := &cobra.Command{
		Use:   "key DIR (present | absent | wrong)",
		Short: "Take key files away, falsify them, or bring them back",
		Args:  cobra.ExactArgs(2),
		RunE:  func(_ *cobra.Command, args []string) error { return sim.SetKey(args[0], pool, sim.KeyState(args[1])) },
	}
	cmd.Flags().StringVar(&pool, "of", "", "change only the key files of this pool or dataset")
	return cmd
}

func snapshotsCommand() *cobra.Command {
	var recursive bool
	cmd := &cobra.Command{
		Use:   "snapshots DIR DATASET COUNT",
		Short: "Give a dataset many snapshots at once",
		Args:  cobra.ExactArgs(3),
		RunE: func(_ *cobra.Command, args []string) error {
			count, err := strconv.Atoi(args[2])
			if err != nil {
				return fmt.Errorf("COUNT is a number, not %q", args[2])
			}
			return sim.AddSnapshots(args[0], args[1], count, recursive)
		},
	}
	cmd.Flags().BoolVarP(&recursive, "recursive", "r", false, "give each dataset below it as many")
	return cmd
}
