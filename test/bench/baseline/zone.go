package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	singleUser = "svc:/milestone/single-user:default"
	service    = "svc:/site/demo:default"
	firstPause = 50 * time.Millisecond
	lastPause  = time.Second
)

const profile = `<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="profile" name="baseline">
  <service name="site/demo" type="service" version="1">
    <instance name="default" enabled="true">
      <property_group name="config" type="application">
        <propval name="datalink" type="astring" value="%s"/>
        <propval name="port" type="count" value="80"/>
      </property_group>
    </instance>
  </service>
</service_bundle>
`

var listZones = []string{"zoneadm", "list", "-cip"}

type zone struct {
	name, image string
	pool        pool
	// jitter is nil for pauses that double exactly.
	jitter *rand.Rand
}

func (z zone) link() string { return "oxControl_" + z.name + "_0" }

func (z zone) path() string { return filepath.Join(z.pool.rootsDir(), z.name) }

func (z zone) launch() error {
	config := fmt.Sprintf("create -F -b; set brand=omicron1; set zonepath=%s; set autoboot=false; set ip-type=exclusive; "+
		"add net; set physical=%s; end", z.path(), z.link())
	err := sequence(
		[]string{"dladm", "create-vnic", "-t", "-l", "underlay_stub0", z.link()},
		[]string{"dladm", "set-linkprop", "-t", "-p", "mtu=9000", z.link()},
		listZones,
		[]string{"zonecfg", "-z", z.name, config},
		[]string{"zoneadm", "-z", z.name, "install", z.image},
	)
	if err != nil {
		return err
	}
	site := filepath.Join(z.path(), "root/var/svc/profile/site.xml")
	if err := os.WriteFile(site, fmt.Appendf(nil, profile, z.link()), 0o644); err != nil {
		return err
	}
	if err := sequence([]string{"zoneadm", "-z", z.name, "boot"}); err != nil {
		return err
	}
	z.await(singleUser)
	if err := sequence(listZones); err != nil {
		return err
	}
	z.await(service)
	return nil
}

// await polls until a service is online. The agent leaves its backoff library's default jitter on, which draws each
// pause evenly from half to one and a half times its nominal length.
func (z zone) await(fmri string) {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		state, _ := exec.Command("svcprop", "-z", z.name, "-p", "restarter/state", fmri).Output()
		if strings.TrimSpace(string(state)) == "online" {
			return
		}
		factor := 1.0
		if z.jitter != nil {
			factor = 0.5 + z.jitter.Float64()
		}
		time.Sleep(time.Duration(factor * float64(pause)))
	}
}

// stop leaves the root's dataset behind, as the agent does.
func (z zone) stop() error {
	return sequence(
		listZones,
		[]string{"zoneadm", "-z", z.name, "halt"},
		[]string{"zoneadm", "-z", z.name, "uninstall", "-F"},
		[]string{"zonecfg", "-z", z.name, "delete", "-F"},
		listZones,
		[]string{"dladm", "delete-vnic", z.link()},
	)
}

// sequence runs commands one after another, until one fails.
func sequence(commands ...[]string) error {
	for _, words := range commands {
		if output, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, output)
		}
	}
	return nil
}
