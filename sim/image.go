package sim

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sledctl/sledctl/sim/layer"
)

// Image is the contents of an omicron1 layer. Paths are relative to the zone's
// root, and their parent directories are added.
type Image struct {
	// Manifests holds SMF manifests by file name; they go in var/svc/manifest/site.
	Manifests map[string]string
	// Files holds other files' contents.
	Files map[string]string
	// Symlinks holds symbolic links' targets.
	Symlinks map[string]string
}

// AddManifest reads a manifest from a file into the image.
func (i *Image) AddManifest(path string) error {
	manifest, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	if _, taken := i.Manifests[name]; taken {
		return fmt.Errorf("two manifests are named %s", name)
	}
	if i.Manifests == nil {
		i.Manifests = map[string]string{}
	}
	i.Manifests[name] = string(manifest)
	return nil
}

// WriteImage builds an image at path. The same contents give the same bytes.
func WriteImage(path string, image Image) error {
	var entries []layer.Entry
	for name, manifest := range image.Manifests {
		entries = append(entries, layer.File("var/svc/manifest/site/"+name, manifest))
	}
	for name, contents := range image.Files {
		entries = append(entries, layer.File(name, contents))
	}
	for name, target := range image.Symlinks {
		entries = append(entries, layer.Symlink(name, target))
	}
	archive, err := layer.Build(layer.Layer, entries)
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o644)
}

// DemoManifest declares svc:/site/demo:default, the service in DIR/demo.tar.gz.
//
//go:embed demo/demo.xml
var DemoManifest string

var (
	//go:embed demo/sled.yaml
	sledDemo string
	//go:embed demo/plain.yaml
	plainDemo string
)

func (b *sandbox) writeDemo() error {
	if b.facts.Plain {
		return os.WriteFile(b.path("demo.yaml"), []byte(plainDemo), 0o644)
	}
	return errors.Join(
		os.WriteFile(b.path("demo.yaml"), []byte(sledDemo), 0o644),
		WriteImage(b.path("demo.tar.gz"), Image{Manifests: map[string]string{"demo.xml": DemoManifest}}),
	)
}
