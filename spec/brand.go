package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/brand"
)

// WithDefaults fills Brand, Root and OnBoot, and checks what depends on the brand.
func (z Zone) WithDefaults(name brand.Name) (Zone, error) {
	z.Brand = cmp.Or(z.Brand, name)
	root := Keep
	if z.row().Disposable {
		root = Disposable
	}
	z.Root, z.OnBoot = cmp.Or(z.Root, root), cmp.Or(z.OnBoot, StartOnBoot)
	var c checker
	c.brand(z)
	return z, joinErrors(c.problems)
}

// row is that of z's brand or, while it has none, of the default brand that refuses least.
func (z Zone) row() brand.Brand {
	return brand.Of(cmp.Or(z.Brand, brand.Default(false, len(z.Images) > 0)))
}

// Installable returns why no root can be made for z, if none can. Such a spec can still describe a zone that exists.
func (z Zone) Installable() error {
	if row := z.row(); row.Source == brand.Seed && len(z.Images)+len(z.InstallArgs) == 0 && z.CloneOf == "" {
		return fmt.Errorf("brand %s installs from an image; give images or clone_of", row.Name)
	}
	return nil
}

// brand refuses what the brand will.
func (c *checker) brand(z Zone) {
	row := z.row()
	if err := names.CheckName("brand", string(row.Name), maxKey, "-_."); err != nil {
		c.check("brand", err)
		return
	}
	known := slices.Contains(brand.Names(), row.Name)
	if meant := brand.Name(strings.ToLower(strings.TrimRight(string(row.Name), "-_."))); !known && slices.Contains(brand.Names(), meant) {
		c.failf("brand", "there is no brand %s; did you mean %q?", row.Name, meant)
		return
	}
	refuse := func(at fieldPath, given bool, why string) {
		if !given {
			return
		}
		if meant := closest(string(row.Name), brand.Names()); !known && meant != "" {
			why += fmt.Sprintf(" (did you mean %q?)", meant)
		}
		c.failf(at, "brand %s %s", row.Name, why)
	}
	takesImages := row.Source == brand.Layers || row.Source == brand.Seed
	refuse("images", len(z.Images) > 0 && row.VM, "takes no images; give a disk an image")
	refuse("images", len(z.Images) > 0 && !row.VM && !takesImages, "takes no images; choose one that does, or use install_args")
	refuse("images", len(z.Images) > 1 && row.Source == brand.Seed, "installs from one image")
	if z.Zonepath == "" {
		c.check("brand", z.Installable())
	}
	if known && row.InstallOptions == "" || takesImages && len(z.Images) > 0 {
		refuse("install_args", len(z.InstallArgs) > 0 && takesImages, "installs from images and takes no install_args")
		refuse("install_args", len(z.InstallArgs) > 0 && !takesImages, "takes no install_args")
	} else if i, letter := unknownOption(z.InstallArgs, row.InstallOptions); known && i >= 0 {
		options := strings.Join(strings.Split(strings.ReplaceAll(row.InstallOptions, ":", ""), ""), " -")
		refuse(fieldPath("install_args").index(i), true, fmt.Sprintf("has no install option -%c, only -%s; list packages under packages", letter, options))
	}

	refuse("clone_of", z.CloneOf != "" && row.VM, "would be cloned without its disks; give a disk an image")
	refuse("clone_of", z.CloneOf != "" && !row.VM && !row.Clonable, "cannot be cloned")
	refuse("disks", len(z.Disks) > 0 && !row.VM, "is not a VM, so it has no disks; use data")
	refuse("cdroms", len(z.CDROMs) > 0 && !row.VM, "is not a VM, so it has no cdroms; use mounts")
	refuse("services", len(z.Services) > 0 && !row.SMF, "has no SMF that sledctl can reach, so it takes no services")
	refuse("packages", len(z.Packages) > 0 && !row.VM && row.Packager == "", "has no package tool that sledctl knows; use setup")
	for i, nic := range z.NICs {
		routesIPv6 := strings.Contains(strings.Join(nic.Gateways, ""), ":")
		refuse(fieldPath("nics").index(i).key("gateway"), row.NetProperties && routesIPv6, "takes only an IPv4 gateway")
		refuse(fieldPath("nics").index(i).key("address"), row.VM && len(z.nets(nic, "")) > 1, "would give its guest a NIC for each address; give one, or none and set them in the guest")
	}
	for i, file := range z.Files {
		refuse(fieldPath("files").index(i).key("restart"), !row.SMF && strings.Contains(file.Restart, "/"), "has no SMF that sledctl can reach; name a systemd unit")
	}
	const inGuest = "is a VM, in which sledctl can run nothing; use the attr cloud-init"
	refuse("packages", row.VM && len(z.Packages) > 0, inGuest)
	refuse("files", row.VM && len(z.Files) > 0, inGuest)
	refuse("setup", row.VM && len(z.Setup) > 0, inGuest)
	refuse("ready", row.VM && z.Ready != "", inGuest)
}

// unknownOption returns the first word with an option that getopt would refuse, and its letter, or -1.
func unknownOption(words []string, options string) (int, rune) {
	for i := 0; i < len(words); i++ {
		letters, isOption := strings.CutPrefix(words[i], "-")
		if !isOption {
			continue
		}
		for j, letter := range letters {
			if letter == ':' || !strings.ContainsRune(options, letter) {
				return i, letter
			}
			if strings.Contains(options, string(letter)+":") {
				if j == len(letters)-1 {
					i++
				}
				break
			}
		}
	}
	return -1, 0
}
