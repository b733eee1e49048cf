package zfsx

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Disk is a physical disk, with or without a pool.
type Disk struct {
	Type, Name, Product string
	Bytes               uint64
}

func checkDisk(name string) error {
	wholeDisk := regexp.MustCompile(`^c[0-9]+(t[0-9A-Za-z]+)?d[0-9]+$`)
	if !wholeDisk.MatchString(name) {
		return fmt.Errorf("%q is not the name of a whole disk, such as c1t0d0", name)
	}
	return nil
}

// Disks lists the host's disks. Only illumos has the diskinfo that it needs.
func (z *ZFS) Disks(ctx context.Context) ([]Disk, error) {
	out, err := z.query(ctx, "diskinfo", "-Hp")
	if err != nil {
		return nil, err
	}
	return parseDisks(out.Stdout)
}

func parseDisks(text string) ([]Disk, error) {
	var disks []Disk
	err := eachLine("diskinfo", text, 7, func(f []string) bool {
		bytes, ok := parseNumber(f[4])
		disks = append(disks, Disk{Type: f[0], Name: f[1], Product: strings.TrimSpace(f[3]), Bytes: bytes})
		return ok
	})
	if err != nil {
		return nil, err
	}
	return disks, nil
}

// Serials maps each disk whose serial number the host knows to that.
func (z *ZFS) Serials(ctx context.Context) (map[string]string, error) {
	out, err := z.query(ctx, "diskinfo", "-HP")
	if err != nil {
		return nil, err
	}
	serials := map[string]string{}
	return serials, eachLine("diskinfo", out.Stdout, 7, func(f []string) bool {
		if serial := orEmpty(strings.TrimSpace(f[3])); serial != "" {
			serials[f[0]] = serial
		}
		return true
	})
}

// Devices returns the disks under a pool, logs, caches and spares included, named as Disks names them. A file keeps
// its path.
func (z *ZFS) Devices(ctx context.Context, pool string) ([]string, error) {
	if err := checkOperand(pool); err != nil {
		return nil, err
	}
	out, err := z.query(ctx, "zpool", "status", pool)
	if err != nil {
		return nil, err
	}
	return parseDevices(pool, out.Stdout)
}

// parseDevices takes the leaves of the indented tree that follows "config:".
func parseDevices(pool, text string) ([]string, error) {
	_, config, _ := strings.Cut(text, "\nconfig:\n\n")
	config, _, whole := strings.Cut(config, "\n\n")
	if !whole {
		return nil, badListing("zpool status", "it lacks the devices of %s", pool)
	}
	depth := func(line string) int {
		line = strings.TrimPrefix(line, "\t")
		return len(line) - len(strings.TrimLeft(line, " "))
	}
	var devices []string
	lines := strings.Split(config, "\n")
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 || depth(line) == 0 || i+1 < len(lines) && depth(lines[i+1]) > depth(line) {
			continue
		}
		if disk := diskOf(words[0]); !slices.Contains(devices, disk) {
			devices = append(devices, disk)
		}
	}
	return devices, nil
}

// diskOf takes the folder and the slice or partition off a name such as /dev/dsk/c1t0d0s0.
func diskOf(device string) string {
	const digits = "0123456789"
	device = strings.TrimPrefix(device, "/dev/dsk/")
	stem := strings.TrimRight(device, digits)
	if !strings.HasPrefix(device, "c") || stem == device || !strings.HasSuffix(stem, "s") && !strings.HasSuffix(stem, "p") {
		return device
	}
	if disk := stem[:len(stem)-1]; strings.HasSuffix(strings.TrimRight(disk, digits), "d") {
		return disk
	}
	return device
}
