package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
)

const promptLocation = "prompt"

var uuidInName = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// PoolHost is the host, as one who makes pools sees it.
type PoolHost struct {
	World      facts.World
	Storage    facts.Pools
	Importable []zfsx.Importable
	// Root is the setting host_root.
	Root          string
	HasKeyCommand bool
}

// peers are the imported pools that a new one is to be like, those with a crypt dataset first.
func (h PoolHost) peers() (peers []string) {
	var bare []string
	for pool, tree := range h.Storage.Trees {
		top, _ := tree.Get(pool.Name)
		switch {
		case !h.isPeer(pool) || !h.World.Choosable(pool, tree):
		case facts.Base(pool.Name, tree) != pool.Name || top.Encrypted:
			peers = append(peers, pool.Name)
		default:
			bare = append(bare, pool.Name)
		}
	}
	return append(facts.Union(peers, nil), facts.Union(bare, nil)...)
}

func (h PoolHost) isPeer(pool zfsx.Pool) bool {
	return h.World.RoleOf(pool, nil) == facts.ZonePool && h.World.Ledger.Shared[pool.Name].Design == nil &&
		(h.World.Ledger.Host != ledger.Sled || strings.HasPrefix(pool.Name, facts.ExternalPrefix))
}

// Model names the pool to copy, or none for the host's first. It objects while the pools that would say are out of sight.
func (h PoolHost) Model() (string, *facts.Obstacle) {
	peers := h.peers()
	if len(peers) > 0 && facts.Base(peers[0], h.Storage.Listings[peers[0]].Tree) != peers[0] {
		return peers[0], nil
	} else if o := h.Storage.Unknown(); o != nil {
		return "", o
	} else if len(peers) > 0 {
		return peers[0], nil
	}
	for _, name := range slices.Sorted(maps.Keys(h.World.Ledger.Records)) {
		for _, pool := range facts.RecordedPools(h.World.Ledger.Records[name].Intent) {
			if _, away := h.Storage.Tree(pool); away != nil && h.isPeer(zfsx.Pool{Name: pool.Name}) {
				away.Reason = "no pool is here to model it on: " + away.Reason
				return "", away.Advise("bring that back, or give it up: sledctl pools forget %s", pool.Name)
			}
		}
	}
	for _, pool := range h.Importable {
		if h.World.Ledger.Host == ledger.Sled && h.isPeer(zfsx.Pool{Name: pool.Name}) {
			return "", facts.Wait(facts.NeedPool, 0, "no pool is here to model it on: pool %s is not imported", pool.Name).Advise("zpool import %s", pool.Name)
		}
	}
	return "", nil
}

// firstModel stands in where there is no pool to copy. A sled's is what its agent would make, with a key from keys.command.
func (h PoolHost) firstModel(id string) facts.PoolModel {
	var model facts.PoolModel
	if h.World.Ledger.Host == ledger.Sled {
		model.Mountpoint = path.Join(h.Root, "pool/ext", id)
		model.Properties = map[string]string{"ashift": "12", "failmode": "continue"}
	}
	if h.HasKeyCommand {
		model.HasCrypt, model.Key = true, zfsx.Key{Cipher: "aes-256-gcm", Format: zfsx.RawKey, Location: promptLocation}
	}
	return model
}

// Design returns the entry of a pool like the model, which is zero for the host's first. name may be
// empty; id is a fresh UUID, and taken has the names given to other new pools.
func (h PoolHost) Design(model facts.PoolModel, disk ledger.Disk, name, id string, taken []string) (ledger.Shared, *facts.Obstacle) {
	taken = append(h.poolNames(), taken...)
	if name = cmp.Or(name, h.nextName(model.Name, id, taken)); name == "" {
		return ledger.Shared{}, facts.Refuse("the host's pools suggest no name for another").Advise("sledctl pools create %s --name NAME", disk.Name)
	} else if slices.Contains(taken, name) {
		return ledger.Shared{}, facts.Refuse("the name %s is taken", name).Advise("sledctl pools")
	}
	design := &ledger.PoolDesign{Disk: disk, Like: model.Name}
	rename := func(file string) string { return renamePath(file, model.Name, name, id) }
	if model.Name == "" {
		model = h.firstModel(id)
		design.Mountpoint = model.Mountpoint
	} else if moved := rename(model.Mountpoint); moved != model.Mountpoint || !path.IsAbs(moved) {
		design.Mountpoint = moved
	}
	design.Properties, design.RootProperties = model.Properties, model.RootProperties
	if model.HasCrypt || model.Key.Format != "" {
		crypt := &ledger.CryptDesign{
			Cipher: model.Key.Cipher, KeyFormat: string(model.Key.Format), KeyLocation: rename(model.Key.Location), Properties: maps.Clone(model.CryptProperties),
		}
		if at := crypt.Properties["mountpoint"]; rename(at) != at {
			crypt.Properties["mountpoint"] = rename(at)
		} else if path.IsAbs(at) {
			delete(crypt.Properties, "mountpoint")
		}
		if crypt.KeyLocation == model.Key.Location {
			crypt.Witness = model.Key.Root
		}
		design.Crypt = crypt
	}
	return ledger.Shared{Dataset: name, Kind: ledger.NewPool, Pool: ledger.Pool{Name: name}, Design: design}, h.keyable(model)
}

// keyable objects to a pool that would be unencrypted beside encrypted ones, or whose key nothing could supply.
func (h PoolHost) keyable(model facts.PoolModel) *facts.Obstacle {
	const advice = "set keys.command to a command that prints the key"
	if _, hasFile := model.Key.File(); model.Key.Format != "" && !hasFile && !h.HasKeyCommand {
		return facts.Refuse("it is to be encrypted like %s, whose key is in no file, and sledctl never prompts", model.Key.Root).Advise(advice)
	}
	for _, name := range slices.Sorted(maps.Keys(h.World.Ledger.Shared)) {
		if crypt := facts.CryptAbove(name); crypt != "" && !model.HasCrypt && model.Key.Format == "" && h.isPeer(zfsx.Pool{Name: facts.PoolOf(name)}) {
			return facts.Wait(facts.NeedPool, 0, "it would not be encrypted, as %s is, which is not here to model it on", crypt).Advise("bring that pool back, or " + advice)
		}
	}
	return nil
}

func (h PoolHost) poolNames() (names []string) {
	for _, pool := range h.Storage.Imported {
		names = append(names, pool.Name)
	}
	for _, pool := range h.Importable {
		names = append(names, pool.Name)
	}
	for _, pool := range knownPools(h.World.Ledger) {
		names = append(names, pool.Name)
	}
	return names
}

// nextName gives the model's name another UUID, or the next number. It is "" if the host's pools follow no one pattern.
func (h PoolHost) nextName(model, id string, taken []string) string {
	stemOf := func(name string) string { return strings.TrimRight(name, "0123456789") }
	switch {
	case uuidInName.MatchString(model):
		return uuidInName.ReplaceAllLiteralString(model, id)
	case h.World.Ledger.Host == ledger.Sled:
		return facts.ExternalPrefix + id
	case model == "" || slices.ContainsFunc(h.peers(), func(peer string) bool { return stemOf(peer) != stemOf(model) }):
		return ""
	}
	stem, last := stemOf(model), 0
	for _, name := range taken {
		if number, err := strconv.Atoi(cmp.Or(strings.TrimPrefix(name, stem), "1")); err == nil && stemOf(name) == stem {
			last = max(last, number)
		}
	}
	return fmt.Sprintf("%s%0*d", stem, len(model)-len(stem), last+1)
}

// renamePath puts a new pool's name and UUID where a path has the model's.
func renamePath(file, model, name, id string) string {
	parts := strings.Split(file, "/")
	for i, part := range parts[1:] {
		if rest, ok := strings.CutPrefix(part, model); ok && model != "" && (rest == "" || rest[0] == '.') {
			parts[i+1] = name + rest
		} else if old := uuidInName.FindString(model); old != "" {
			parts[i+1] = strings.ReplaceAll(part, old, id)
		}
	}
	return strings.Join(parts, "/")
}

// knownPools lists every pool that the ledger speaks of.
func knownPools(state *ledger.State) []ledger.Pool {
	known := map[ledger.Pool]bool{}
	for _, record := range state.Records {
		for _, pool := range facts.RecordedPools(record.Intent) {
			known[pool] = true
		}
		for _, member := range record.MemberPools {
			known[member.Pool] = true
		}
	}
	for _, shared := range state.Shared {
		known[shared.Pool] = true
	}
	delete(known, ledger.Pool{})
	return slices.SortedFunc(maps.Keys(known), func(a, b ledger.Pool) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.GUID, b.GUID)) })
}
