package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// storageSled is examples/storage-sled.yaml, with images made of the sample manifests. NTP and Crucible have none, and get stand-ins.
func (s *scene) storageSled() string {
	manifests := testhost.Shared(s.T, "samples", "manifests")
	s.Must(os.MkdirAll(s.Path("opt/oxide"), 0o755))
	for name, services := range map[string][]string{
		"internal_dns": {"internal-dns.xml"}, "cockroachdb": {"cockroachdb.xml"}, "ntp": {"oxide/chrony-setup", "oxide/ntp"}, "crucible": {"oxide/crucible/agent"},
	} {
		image := sim.Image{Manifests: map[string]string{}}
		for _, service := range append(services, "zone-network-setup.xml") {
			if strings.HasSuffix(service, ".xml") {
				s.Must(image.AddManifest(filepath.Join(manifests, service)))
			} else {
				image.Manifests[filepath.Base(service)+".xml"] = strings.ReplaceAll(sim.DemoManifest, "site/demo", service)
			}
		}
		s.Image("opt/oxide/"+name+".tar.gz", image)
	}
	return s.Spec(strings.ReplaceAll(s.read("../../examples/storage-sled.yaml"), "/opt/", s.Path("opt")+"/"))
}

// crucibles gives the pool at each address.
func (s *scene) crucibles() map[string]string {
	pools := map[string]string{}
	for _, zone := range s.json(0, "status", "--check", "--selector", "role=storage").Zones {
		pools[s.Started(zone.Name, "svc:/oxide/crucible/agent:default")["config/listen_addr"][0]] = zone.Pool
		sceneEqual(s, "the regions", zone.Data["regions"], zone.Pool+"/data/"+zone.Name+"/regions")
		s.mentions(zone.Root, zone.Pool+"/crypt/")
	}
	return pools
}

func TestASledFromBlankDisks(t *testing.T) {
	t.Parallel()
	const prefix, disks, zones = "fd00:1122:3344:101", 10, 13
	random := rand.New(rand.NewPCG(uint64(tortureNumber(t, "SLEDCTL_SEED", 1)), 0))
	s := newScene(t, sim.Options{})
	spec := s.storageSled()
	s.keyCommand()
	s.setting("disks.claim", "WUS4*")
	s.Write("keys/any", sim.Key)
	runs := func(n int) {
		t.Helper()
		s.Until(fmt.Sprint(n, " zones to run"), func() bool { return len(s.running()) == n })
	}

	t.Log("the disks arrive after the spec, one by one or several at once")
	var blank []string
	for range disks {
		blank = append(blank, s.disk(sim.DiskSpec{Hardware: sim.Hardware{BlockSize: 512 << (3 * random.IntN(2))}}))
		s.Must(sim.Pull(s.Dir, blank[len(blank)-1]))
	}
	s.run(3, "launch", "-f", spec, "--set", "prefix="+prefix)
	follower := s.Start("replay", "--follow")
	for i, n := range random.Perm(disks) {
		if s.Must(sim.Insert(s.Dir, blank[n], sim.Insertion{})); i == 0 || i == 4 {
			s.hears(follower, blank[n]+": made pool")
		}
	}
	runs(zones)
	said := s.terminate(follower)
	s.run(0, "replay")
	addresses := s.crucibles()
	sceneEqual(s, "Crucibles", len(addresses), disks)
	s.startedOnlyWith("cockroachdb", "svc:/oxide/cockroachdb:default", "config/listen_addr", "["+prefix+"::db]:32221")
	for _, zone := range s.running() {
		s.ProtectZone(zone)
	}
	s.Check()

	t.Log("a cold boot, with late disks, late keys and a late clock")
	s.Must(os.Remove(s.Path("keys/any")))
	s.Reboot(sim.RebootOptions{Cold: true})
	arrivals := []func(){s.fact("clock", "unsynchronised", "synchronised")}
	for _, pool := range s.View().U2s() {
		arrivals = append(arrivals, func() { s.insert(pool, sim.Insertion{Exported: true}) })
	}
	random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	s.forgetCommands()
	replay := s.Start("replay")
	s.hears(replay, "is not imported")
	for _, arrive := range arrivals {
		arrive()
	}
	s.hears(replay, "keys.command failed")
	for _, n := range random.Perm(disks) {
		s.Write("keys/.new", sim.Key)
		s.Must(os.Rename(s.Path("keys/.new"), s.Path("keys", s.U2(n))))
	}
	said += s.ends(replay, 0)
	sceneEqual(s, "keys loaded", len(s.ran("zfs", "load-key")), disks)
	sceneEqual(s, "pools made", len(s.ran("zpool", "create")), 0)
	sceneEqual(s, "the Crucibles' pools", s.crucibles(), addresses)

	t.Log("a U.2 dies, and its replacement's Crucible takes its address")
	s.Write("keys/any", sim.Key)
	address := fmt.Sprint(prefix, "::1:", disks/2)
	if held := []string{s.Record("dns").Pool.Name, s.Record("cockroachdb").Pool.Name}; slices.Contains(held, addresses[address]) {
		address = fmt.Sprint(prefix, "::1:", disks)
	}
	s.killDisk(addresses[address])
	s.run(0, "pools", "forget", addresses[address], "--yes")
	runs(zones - 1)
	addresses[address] = s.poolsMade(0, "pools", "create", s.disk(sim.DiskSpec{}), "--yes")[0].Name
	sceneEqual(s, "the Crucibles' pools", s.crucibles(), addresses)

	t.Log("an M.2 dies")
	s.killDisk(s.View().M2s()[0].Name)
	s.Plant(func() {
		_, err := sim.InsertM2(s.Dir)
		s.Must(err)
	})
	s.run(0, "ledger", "repair")
	sceneEqual(s, "copies of the ledger", len(s.LedgerFiles()), 2)
	s.run(0, "doctor")
	sceneEqual(s, "zones", len(s.json(0, "status", "--check", "--verify").Zones), zones)
	s.keepsSecret(sim.Key, said)
}
