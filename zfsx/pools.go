package zfsx

import (
	"context"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Health is a pool's state as zpool prints it: one of these, or FAULTED, UNAVAIL and so on.
type Health string

// The states in which a pool works.
const (
	Online   Health = "ONLINE"
	Degraded Health = "DEGRADED"
)

// Usable reports whether the pool can be read and written.
func (h Health) Usable() bool { return h == Online || h == Degraded }

// Pool is an imported pool.
type Pool struct {
	Name       string
	GUID       uint64
	Health     Health
	Size, Free uint64 // bytes, to the three digits that zpool prints; 0 if unknown
	Boot       bool   // it has a bootfs
}

// Pools lists the imported pools, or only those that are named, in one command.
func (z *ZFS) Pools(ctx context.Context, only ...string) ([]Pool, error) {
	out, err := z.query(ctx, "zpool", append([]string{"list", "-H", "-o", "name,guid,health,size,free,bootfs"}, only...)...)
	if err != nil {
		return nil, err
	}
	return parsePools(out.Stdout)
}

func parsePools(text string) ([]Pool, error) {
	if text == "no pools available\n" {
		return nil, nil
	}
	var pools []Pool
	err := eachLine("zpool list", text, 6, func(f []string) bool {
		guid, err := strconv.ParseUint(f[1], 10, 64)
		size, sizeOK := parseRoundedSize(f[3])
		free, freeOK := parseRoundedSize(f[4])
		pools = append(pools, Pool{Name: f[0], GUID: guid, Health: Health(f[2]), Size: size, Free: free, Boot: orEmpty(f[5]) != ""})
		return f[0] != "" && err == nil && sizeOK && freeOK
	})
	if err != nil {
		return nil, err
	}
	return pools, nil
}

func parseRoundedSize(text string) (uint64, bool) {
	bytes, err := names.ParseSize(strings.TrimSuffix(text, "B"))
	return bytes, err == nil || text == unset
}

// eachLine passes each line's tab-separated fields to accept, and fails if one is cut, short or not accepted.
func eachLine(command, text string, columns int, accept func(fields []string) bool) error {
	for line := range strings.Lines(text) {
		content, whole := strings.CutSuffix(line, "\n")
		if fields := strings.Split(content, "\t"); !whole || len(fields) < columns || !accept(fields) {
			return badListing(command, "cannot read the line %.300q", line)
		}
	}
	return nil
}

// Importable is a pool whose disks are present but that is not imported.
type Importable struct {
	Name  string
	GUID  uint64
	State string
}

// Importable looks for pools among the devices in dirs, or with none in the system's.
func (z *ZFS) Importable(ctx context.Context, dirs []string) ([]Importable, error) {
	out, err := z.query(ctx, "zpool", importArgs(dirs)...)
	// Finding none is exit 1 on some systems, and zfs-fuse does not say why.
	if run.ExitCode(err) == 1 && out.Stdout == "" {
		if said := strings.TrimSpace(out.Stderr); said == "" || said == "no pools available to import" {
			return nil, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return parseImportable(out.Stdout)
}

// Import imports a pool and mounts what it can. It never forces one that another host may be using.
func (z *ZFS) Import(ctx context.Context, guid uint64, dirs []string) error {
	return z.change(ctx, "zpool", append(importArgs(dirs), strconv.FormatUint(guid, 10))...)
}

func importArgs(dirs []string) []string {
	args := []string{"import"}
	for _, dir := range dirs {
		args = append(args, "-d", dir)
	}
	return args
}

func parseImportable(text string) ([]Importable, error) {
	var reports []map[string]string
	var key string
	for line := range strings.Lines(text) {
		value := line
		if !strings.HasPrefix(line, "\t") { // a tab continues the last key's text
			key, value, _ = strings.Cut(strings.TrimSpace(line), ":")
			if key == "pool" {
				reports = append(reports, map[string]string{})
			}
		}
		if len(reports) > 0 && key != "config" {
			report := reports[len(reports)-1]
			report[key] = strings.TrimSpace(report[key] + " " + strings.TrimSpace(value))
		}
	}
	var pools []Importable
	for _, report := range reports {
		guid, err := strconv.ParseUint(report["id"], 10, 64)
		if err != nil || report["state"] == "" {
			return nil, badListing("zpool import", "%.300q lacks its id or state", report["pool"])
		}
		pools = append(pools, Importable{Name: report["pool"], GUID: guid, State: report["state"]})
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		return nil, badListing("zpool import", "it stops within %.300q", key)
	}
	return pools, nil
}
