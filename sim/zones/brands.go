package zones

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// The brands that are modelled.
const (
	Omicron1 = "omicron1"
	Ipkg     = "ipkg"
	Lipkg    = "lipkg"
	Sparse   = "sparse"
	Pkgsrc   = "pkgsrc"
	LX       = "lx"
	Bhyve    = "bhyve"
	Illumos  = "illumos"
	KVM      = "kvm"
)

var brands = []string{Omicron1, Ipkg, Lipkg, Sparse, Pkgsrc, LX, Bhyve, Illumos, KVM}

// FromPackages reports whether a brand installs its root with pkg.
func FromPackages(brand string) bool {
	return brand == Ipkg || brand == Lipkg || brand == Sparse || brand == Pkgsrc
}

// IsSparse reports whether a brand's zones share the host's /usr.
func IsSparse(brand string) bool { return brand == Sparse || brand == Pkgsrc }

// IsVM reports whether a brand's zones hold a virtual machine.
func IsVM(brand string) bool { return brand == Bhyve || brand == KVM }

func (s Store) brandPath(brand string) string {
	return filepath.Join(s.root, "usr/lib/brand", brand, "config.xml")
}

// HasBrand reports whether a brand is installed.
func (s Store) HasBrand(brand string) bool {
	_, err := os.Stat(s.brandPath(brand))
	return err == nil && slices.Contains(brands, brand)
}

// SetBrand installs or removes a brand, with the template that OmniOS has for it.
func (s Store) SetBrand(brand string, present bool) error {
	if !slices.Contains(brands, brand) {
		return fmt.Errorf("a brand is one of %s, not %q", strings.Join(brands, ", "), brand)
	}
	if !present {
		return errors.Join(os.RemoveAll(filepath.Dir(s.brandPath(brand))), os.RemoveAll(s.ConfigPath("OMNI"+brand)))
	}
	err := tool.WriteFile(s.brandPath(brand), fmt.Appendf(nil, "<?xml version=\"1.0\"?>\n<brand name=%q/>\n", brand))
	if err != nil || brand == Omicron1 || brand == Ipkg {
		return err
	}
	return s.writeTemplate("OMNI"+brand, brand, "exclusive")
}

func (s Store) writeTemplate(name, brand, ipType string) error {
	template := Config{Props: map[string]string{"autoboot": "false", "brand": brand, "ip-type": ipType}}
	return tool.WriteFile(s.ConfigPath(name), template.XML("default"))
}

// Populate gives a new host its index, templates and brands. A sled has no lx and no virtual machines.
func (s Store) Populate(plain bool) error {
	errs := []error{s.writeTemplate("SUNWblank", Ipkg, ""), s.writeTemplate("SUNWdefault", Ipkg, "exclusive"), s.publish(&index{lines: "\n"})}
	for _, brand := range brands {
		if FromPackages(brand) || plain != (brand == Omicron1) {
			errs = append(errs, s.SetBrand(brand, true))
		}
	}
	return errors.Join(errs...)
}
