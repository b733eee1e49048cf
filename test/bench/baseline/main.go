// Baseline starts and stops zones the way Oxide's sled agent does, for the benchmarks to compare sledctl with. It runs
// the commands that PATH finds, and may import nothing of this module.
//
//	baseline [-seed N] [-jitter=false] launch|boot|gated-boot|stop NAME,POOL,MOUNTPOINT,IMAGE...
//
// All zones proceed in parallel. Each has one VNIC with an MTU and one service with two properties. boot is launch
// after a reboot: it waits for pools and clears their old roots. gated-boot starts the first two zones, DNS and NTP,
// and the others once NTP says that the clock is set.
//
// It leaves out what the agent does besides, which would only slow it: pfexec, the overlay image, addresses inside the
// zone, zone bundles, its ledger, and the checks and properties of its datasets.
package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
)

func main() {
	seed := flag.Uint64("seed", 0, "seeds the jitter")
	jitter := flag.Bool("jitter", true, "vary each pause between polls, as the agent does")
	flag.Parse()
	if err := run(flag.Args(), *seed, *jitter); err != nil {
		fmt.Fprintln(os.Stderr, "baseline:", err)
		os.Exit(1)
	}
}

func run(args []string, seed uint64, jitter bool) error {
	if len(args) < 2 {
		return errors.New("usage: baseline launch|boot|gated-boot|stop NAME,POOL,MOUNTPOINT,IMAGE [...]")
	}
	var zones []zone
	for i, arg := range args[1:] {
		fields := strings.Split(arg, ",")
		if len(fields) != 4 {
			return fmt.Errorf("%q is not NAME,POOL,MOUNTPOINT,IMAGE", arg)
		}
		z := zone{name: fields[0], pool: pool{name: fields[1], mountpoint: fields[2]}, image: fields[3]}
		if jitter {
			z.jitter = rand.New(rand.NewPCG(seed, uint64(i)))
		}
		zones = append(zones, z)
	}
	switch args[0] {
	case "launch":
		return inParallel(zones, zone.launch)
	case "stop":
		return inParallel(zones, zone.stop)
	case "boot":
		return boot(zones)
	case "gated-boot":
		return gatedBoot(zones)
	default:
		return fmt.Errorf("%q is not launch, boot, gated-boot or stop", args[0])
	}
}

func inParallel(zones []zone, do func(zone) error) error {
	errs := make([]error, len(zones))
	var group sync.WaitGroup
	for i, z := range zones {
		group.Go(func() { errs[i] = do(z) })
	}
	group.Wait()
	return errors.Join(errs...)
}
