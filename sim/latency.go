package sim

import (
	"time"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zoneadm"
)

// The gimlet latency model. Each figure is a whole command's time.
const (
	anyCommandTime = 25 * time.Millisecond
	zonecfgTime    = 33 * time.Millisecond
	zfsChangeTime  = 50 * time.Millisecond
	installTime    = 1800 * time.Millisecond
	bootTime       = 600 * time.Millisecond
	haltTime       = 500 * time.Millisecond
	shutdownTime   = time.Second // zoneadmd first looks for the zone's end after a second
	uninstallTime  = 500 * time.Millisecond
)

// runTimed runs a command so that, under the model, it acts half-way through
// its time. zoneadm's long operations wait where the real ones work, so their
// passing states can be seen, and a refusal is quick.
func (b *sandbox) runTimed(call *tool.Call, changing bool, start time.Time) int {
	if !b.facts.Gimlet {
		return b.run(call)
	}
	sleepUntil := func(elapsed time.Duration) { time.Sleep(time.Until(start.Add(elapsed))) }
	total := anyCommandTime
	switch {
	case call.Name == "zonecfg":
		total = zonecfgTime
	case changing && (call.Name == "zfs" || call.Name == "zpool"):
		total = zfsChangeTime
	}
	b.zones.Spend = func(work zoneadm.Work) {
		sleepUntil(map[zoneadm.Work]time.Duration{
			zoneadm.Installing: installTime, zoneadm.Booting: bootTime,
			zoneadm.Halting: haltTime, zoneadm.Uninstalling: uninstallTime, zoneadm.ShuttingDown: shutdownTime,
		}[work])
	}
	sleepUntil(total / 2)
	defer sleepUntil(total)
	return b.run(call)
}
