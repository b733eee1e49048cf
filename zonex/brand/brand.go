// Package brand owns what differs between zone brands, one row each. Nothing
// else in sledctl names a brand. It runs no command.
package brand

// Name is a brand, as zonecfg spells it.
type Name string

// Source is what a brand's installer makes a root from.
type Source int

const (
	// Other is an installer that sledctl only hands the spec's install_args.
	Other Source = iota
	// Layers are images, unpacked in order over a baseline that the host makes.
	Layers
	// Repository is the host's package publishers.
	Repository
	// Seed is one image, given after -s. The installer may destroy the zonepath's dataset and make it again.
	Seed
)

// Packager is the tool that installs packages in a zone.
type Packager string

// The packagers; a brand may have none.
const (
	IPS   Packager = "pkg"
	Pkgin Packager = "pkgin"
)

// Brand is one row.
type Brand struct {
	Name   Name
	Source Source
	// Package is what to pkg install to get the brand.
	Package string
	// InstallOptions are those that its installer takes, as getopt spells them.
	InstallOptions string
	// Disposable makes a root disposable unless the spec says otherwise.
	Disposable bool
	// Portable means that a root holds nothing of its zone's name or path, so that
	// it can be cloned or swapped under a zone, and that uninstalling undoes nothing else.
	Portable bool
	// NestedRoot means that the root proper lies in ROOT below the zonepath's dataset;
	// BootEnvironments, that it does once for each of the host's boot environments.
	NestedRoot, BootEnvironments bool
	// Clonable means that a zone can be made from another, by the brand's hook or by cloning the zonepath's dataset.
	Clonable bool
	// SMF means that the zone has services, and is ready once its manifests are imported.
	SMF bool
	// VM means that the zone runs a guest: no command can be run in it, and a halt is graceful.
	VM bool
	// Starter is the process that a boot begins with, and that stays unless it gets as far as executing init.
	Starter string
	// PowerOff is the command, before the zone's name is appended to its last word, that ends a guest at once.
	PowerOff []string
	Packager Packager
	// NetProperties means that the brand sets a link's addresses, DHCP included, from the net's property ips. Its
	// default route is IPv4 only.
	NetProperties bool
	// Attrs are the string attrs without which a zone of this brand does not work, with their defaults.
	Attrs map[string]string
	// ZadmAttrs are the further attrs that zadm sets where its file leaves them out. Some differ from the brand's own.
	ZadmAttrs map[string]string
	// Logs are the files, relative to the zonepath, that say why a zone did not start.
	Logs []string
}

var table = []Brand{
	{Name: "omicron1", Source: Layers, Package: "system/zones/brand/omicron1", Disposable: true, Portable: true, Clonable: true, SMF: true},
	fromPackages("ipkg", IPS, "a:c:d:e:k:P:psuv"),
	fromPackages("lipkg", IPS, "a:c:d:e:k:P:psuv"),
	fromPackages("sparse", IPS, "sv"),
	fromPackages("pkgsrc", Pkgin, "sv"),
	{Name: "lx", Source: Seed, InstallOptions: "s:t:", Clonable: true, NetProperties: true, Starter: "lxinit", Attrs: map[string]string{"kernel-version": "4.4"}},
	{Name: "illumos", Source: Seed, InstallOptions: "s:t:", NestedRoot: true, SMF: true},
	{Name: "bhyve", VM: true, PowerOff: []string{"bhyvectl", "--force-poweroff", "--vm="}, Logs: []string{"root/tmp/init.log"},
		ZadmAttrs: map[string]string{
			"ram": "1G", "vcpus": "1", "type": "generic", "diskif": "virtio", "netif": "virtio", "acpi": "on", "bootrom": "BHYVE",
			"hostbridge": "i440fx", "rng": "off", "uefivars": "on", "xhci": "on", "cloud-init": "off",
		}},
	{Name: "kvm", VM: true, Logs: []string{"root/tmp/init.log"},
		ZadmAttrs: map[string]string{
			"ram": "1G", "vcpus": "1", "type": "generic", "diskif": "virtio", "netif": "virtio", "bootorder": "cd", "vnc": "off",
		}},
}

func fromPackages(name Name, packager Packager, options string) Brand {
	return Brand{Name: name, Source: Repository, InstallOptions: options, NestedRoot: true, BootEnvironments: true, Clonable: true, SMF: true, Packager: packager}
}

// Of returns a brand's row. A brand without one gets plain zoneadm handling.
func Of(name Name) Brand {
	row := Brand{Name: name}
	for _, known := range table {
		if known.Name == name {
			row = known
		}
	}
	if row.Package == "" {
		row.Package = "system/zones/brand/" + string(name)
	}
	row.Logs = append([]string{"log/zone.log"}, row.Logs...)
	return row
}

// Names lists the brands that have a row.
func Names() []Name {
	names := make([]Name, len(table))
	for i, row := range table {
		names[i] = row.Name
	}
	return names
}

// The brand of a zonecfg script that names none, on OmniOS and OpenIndiana, and of such a zadm file.
const (
	Stock Name = "ipkg"
	Zadm  Name = "lipkg"
)

// Default is the brand of a spec that names none.
func Default(sled, hasImages bool) Name {
	if sled || hasImages {
		return "omicron1"
	}
	return "sparse"
}
