package zonex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/brand"
)

// HasBrand reports whether a brand is installed on the host.
func (z *Zones) HasBrand(name brand.Name) (bool, error) {
	if strings.Contains(string(name), "/") || !filepath.IsLocal(string(name)) {
		return false, fmt.Errorf("%.80q is not a brand's name", name)
	}
	folder := filepath.Join(z.hostRoot, "usr/lib/brand")
	_, err := os.Stat(filepath.Join(folder, string(name), "config.xml"))
	if !errors.Is(err, fs.ErrNotExist) {
		return err == nil, err
	}
	if _, err := os.Stat(folder); err != nil {
		return false, fmt.Errorf("looking for the host's brands: %w", err)
	}
	return false, nil
}

// ZvolPath returns the block device by which the host reads and writes a volume.
func (z *Zones) ZvolPath(dataset string) string {
	return filepath.Join(z.hostRoot, "dev/zvol/dsk", dataset)
}

// BootEnvironment returns the uuid of the boot environment that the host runs, or "" if it runs from none.
func (z *Zones) BootEnvironment(ctx context.Context) (string, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: "beadm", Args: []string{"list", "-H"}})
	if errors.Is(err, run.ErrNoTool) || strings.Contains(out.Stderr, "No boot environments found") {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(out.Stdout) {
		fields := strings.Split(line, ";") // name, uuid, active, ...
		if len(fields) < 4 || !strings.HasSuffix(line, "\n") {
			return "", fmt.Errorf("beadm list: cannot read the line %.200q", line)
		}
		if strings.Contains(fields[2], "N") {
			return fields[1], nil
		}
	}
	return "", nil
}
