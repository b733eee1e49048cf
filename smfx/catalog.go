package smfx

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// Catalog is what the manifests in a zone's root declare. It is safe for concurrent use, and its zero value declares
// nothing.
type Catalog struct {
	entities  map[string]entity       // by FMRI: svc:/S for a service, svc:/S:I for an instance
	instances map[string][]names.FMRI // by service
	sources   []source                // in the order of their import
}

// source is a manifest file.
type source struct {
	file     string // relative to the root
	services []string
	includes bool // it draws on other files
	untyped  bool // it has no DOCTYPE
}

// Declared is what the manifests say of one instance.
type Declared struct {
	// Service and Instance say whether the manifests declare them. A profile can create neither.
	Service, Instance bool
	Enabled           bool
	// AfterImport means that the instance provably cannot start before ManifestImport is online, and so before the
	// site profile is applied.
	AfterImport bool
}

// ReadCatalog reads the manifests that a zone will import from var/svc/manifest. It reads the system's own, in
// lib/svc/manifest, only if a wanted service is not among those. Like the import, it skips a file it cannot parse.
func ReadCatalog(root *os.Root, wanted []names.FMRI) (*Catalog, error) {
	scan := scanner{root: root}
	manifests, err := scan.manifests("var/svc/manifest", 0)
	if err != nil {
		return nil, err
	}
	catalog := newCatalog(manifests)
	if !slices.ContainsFunc(wanted, func(fmri names.FMRI) bool { return !catalog.Lookup(fmri).Service }) {
		return catalog, nil
	}
	system, err := scan.manifests("lib/svc/manifest", 0)
	if err != nil {
		return nil, err
	}
	return newCatalog(append(system, manifests...)), nil
}

// newCatalog takes manifests in the order of their import: a later one wins.
func newCatalog(manifests []bundle) *Catalog {
	c := &Catalog{entities: map[string]entity{}, instances: map[string][]names.FMRI{}}
	for _, manifest := range manifests {
		from := source{file: manifest.file, includes: manifest.includes, untyped: manifest.untyped}
		for _, service := range manifest.Services {
			fmri := "svc:/" + service.Name
			from.services = append(from.services, fmri)
			c.merge(fmri, service.xmlEntity)
			if service.Default != nil {
				c.mergeInstance(fmri, "default", *service.Default)
			}
			for _, instance := range service.Instances {
				c.mergeInstance(fmri, instance.Name, instance)
			}
		}
		c.sources = append(c.sources, from)
	}
	return c
}

func (c *Catalog) mergeInstance(service, name string, declaration xmlEntity) {
	fmri := service + ":" + name
	if _, known := c.entities[fmri]; !known {
		c.instances[service] = append(c.instances[service], names.FMRI(fmri))
	}
	c.merge(fmri, declaration)
}

func (c *Catalog) merge(fmri string, declaration xmlEntity) {
	e := c.entities[fmri]
	e.merge(declaration)
	c.entities[fmri] = e
}

// Lookup returns what the manifests say of an instance. One they do not declare has its service's dependencies.
func (c *Catalog) Lookup(fmri names.FMRI) Declared {
	_, hasService := c.entities[fmri.Service()]
	instance, hasInstance := c.entities[string(fmri)]
	return Declared{Service: hasService, Instance: hasInstance, Enabled: instance.enabled, AfterImport: c.afterImport(fmri)}
}

// Unimported explains why SMF lacks the instance's service, or returns nil if no manifest declares that.
func (c *Catalog) Unimported(fmri names.FMRI) error {
	for _, manifest := range slices.Backward(c.sources) {
		if slices.Contains(manifest.services, fmri.Service()) {
			return cmp.Or(manifest.check(), fmt.Errorf("the manifest /%s was not imported; /%s in the zone says why", manifest.file, LogFile(ManifestImport)))
		}
	}
	return nil
}

func (manifest source) check() error {
	if manifest.untyped {
		return fmt.Errorf("the manifest /%s has no DOCTYPE line, so SMF does not import it", manifest.file)
	}
	return nil
}

func (c *Catalog) groupTypes(fmri names.FMRI) groupTypes {
	return overlay(c.entities[fmri.Service()].groups, c.entities[string(fmri)].groups)
}

// afterImport searches the instance's require_all dependencies, and theirs, for one that implies the import.
func (c *Catalog) afterImport(start names.FMRI) bool {
	seen := map[names.FMRI]bool{start: true}
	for queue := []names.FMRI{start}; len(queue) > 0; queue = queue[1:] {
		requires := overlay(c.entities[queue[0].Service()].requires, c.entities[string(queue[0])].requires)
		for _, target := range slices.Concat(slices.Collect(maps.Values(requires))...) {
			fmri, ok := c.resolve(target)
			if ok && impliesImport(fmri) {
				return true
			}
			if ok && !seen[fmri] {
				seen[fmri] = true
				queue = append(queue, fmri)
			}
		}
	}
	return false
}

// resolve returns the instance that a dependency waits for. Any one instance satisfies a dependency on a whole
// service, so that names an instance only if there is no choice.
func (c *Catalog) resolve(target string) (names.FMRI, bool) {
	fmri, err := names.ParseFMRI(target)
	if err != nil || strings.HasSuffix(target, ":"+fmri.Instance()) || impliesImport(fmri) {
		return fmri, err == nil
	}
	instances := c.instances[fmri.Service()]
	if len(instances) != 1 {
		return "", false
	}
	return instances[0], true
}

func impliesImport(fmri names.FMRI) bool {
	switch fmri {
	case ManifestImport, "svc:/milestone/single-user:default", "svc:/milestone/multi-user:default", "svc:/milestone/multi-user-server:default":
		return true
	default:
		return false
	}
}

// overlay lays an instance's entries over its service's.
func overlay[M ~map[string]V, V string | []string](service, instance M) M {
	composed := M{}
	maps.Copy(composed, service)
	maps.Copy(composed, instance)
	return composed
}
