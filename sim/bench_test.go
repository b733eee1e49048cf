package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

// BenchmarkCommands times whole processes on hosts whose zones all run, each with a link and a data dataset.
func BenchmarkCommands(b *testing.B) {
	for _, count := range []int{10, 1000} {
		b.Run(fmt.Sprint(count, "zones"), func(b *testing.B) {
			r := newRig(b, sim.Options{U2: 10})
			pools := r.view().U2s()
			for i := range count {
				pool := pools[i%len(pools)]
				r.zones = pool.Mountpoint
				r.ok("zfs", "create", "-o", "zoned=on", "-o", "mountpoint=/data", fmt.Sprint(pool.Name, "/d", i))
				r.ok("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, fmt.Sprint("v", i))
				r.launch(fmt.Sprint("z", i), fmt.Sprintf("add net; set physical=v%d; end; add dataset; set name=%s/d%[1]d; end", i, pool.Name))
			}
			r.view()
			for _, line := range []string{
				"zonename",
				"zoneadm list -cp",
				"svcs -Z -H -o zone,state,nstate,fmri svc:/site/demo:default",
				"dladm show-vnic -p -o link,over",
				"zfs get -Hp -r -o name,property,value,source mounted,origin,creation " + r.pool,
				"zonecfg -z z1 info",
				"svcprop -z z1 -p config svc:/site/demo:default",
				"zoneadm -z z1 reboot",
			} {
				words := strings.Fields(line)
				b.Run(strings.Join(words[:min(2, len(words))], " "), func(b *testing.B) {
					for b.Loop() {
						rig{TB: b, dir: r.dir}.ok(words[0], words[1:]...)
					}
				})
			}
		})
	}
}
