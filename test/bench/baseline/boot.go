package main

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

const (
	retryPause = 5 * time.Second
	// The agent hears of a disk by an event. A quick look at a folder stands in for that, and runs no command.
	watchPause = 10 * time.Millisecond
)

type pool struct{ name, mountpoint string }

func (p pool) rootsDir() string { return filepath.Join(p.mountpoint, "zone") }

func (p pool) isMounted() bool {
	_, err := os.Stat(p.rootsDir())
	return err == nil
}

// wipe drops the last boot's roots as the agent does, by making their parent afresh.
func (p pool) wipe() error {
	return sequence([]string{"zfs", "destroy", "-r", p.name + "/zone"}, []string{"zfs", "create", p.name + "/zone"})
}

// disk is a pool that may be late. It is wiped the moment it arrives, while its zones wait for their next try.
type disk struct {
	arrived atomic.Bool
	wiped   func() error
}

func watch(p pool) *disk {
	d := &disk{wiped: sync.OnceValue(p.wipe)}
	d.arrived.Store(p.isMounted())
	go func() {
		for !d.arrived.Load() {
			time.Sleep(watchPause)
			d.arrived.Store(p.isMounted())
		}
		_ = d.wiped() // its zones get the error
	}()
	return d
}

func boot(zones []zone) error { return inParallel(zones, starter(zones)) }

// gatedBoot does nothing for a zone that needs the time until the clock is set, and asks again at the agent's pace.
func gatedBoot(zones []zone) error {
	const early = 2
	start := starter(zones)
	if err := inParallel(zones[:early], start); err != nil {
		return err
	}
	for sequence([]string{"zlogin", zones[early-1].name, "/usr/bin/chronyc", "waitsync", "1"}) != nil {
		time.Sleep(retryPause)
	}
	return inParallel(zones[early:], start)
}

func starter(zones []zone) func(zone) error {
	disks := map[pool]*disk{}
	for _, z := range zones {
		if disks[z.pool] == nil {
			disks[z.pool] = watch(z.pool)
		}
	}
	return func(z zone) error {
		for !disks[z.pool].arrived.Load() {
			time.Sleep(retryPause)
		}
		if err := disks[z.pool].wiped(); err != nil {
			return err
		}
		return z.launch()
	}
}
