package zoneadm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	vmLog = "/tmp/init.log"
	// fallTime is how long a virtual machine that cannot start shows as running.
	fallTime = 100 * time.Millisecond
	// hostMemory is what a virtual machine's ram must fit in.
	hostMemory = 256 << 30
)

func (c command) installVM() error {
	if len(c.args) > 0 {
		return usage("install")
	}
	if dataset, err := c.storage.MountedAt(c.entry.Path); err != nil || dataset == "" {
		return cmp.Or(err, c.hookFailure("Could not find the ZFS dataset of %s", c.entry.Path))
	}
	if err := os.Mkdir(rootOf(c.entry), 0o755); err != nil {
		return problemf("ERROR: Failed to build miniroot")
	}
	entry, err := c.store.Get(c.entry.Name)
	return errors.Join(err, c.inRoot(c.entry, func(root *rootfs.Root) error {
		return errors.Join(root.PutText("/etc/uuid", entry.UUID+"\n"), root.MkdirAll("/tmp", 0o755))
	}))
}

// parseRAM takes a bare number below a mebibyte for mebibytes.
func parseRAM(text string) (uint64, error) {
	digits := strings.TrimRight(text, "bBkKmMgGtT")
	size, err := strconv.ParseUint(digits, 10, 64)
	unit := strings.ToLower(text[len(digits):])
	if err != nil || len(unit) > 1 {
		return 0, problemf("Could not parse ram value %q", text)
	} else if unit == "" && size < 1<<20 {
		unit = "m"
	}
	return size << (10 * strings.Index("bkmgt", unit)), nil
}

// bootVM only parses the settings. What the machine then cannot open ends it, after the boot has succeeded.
func (h *Host) bootVM(root *rootfs.Root, entry zones.Entry, config zones.Config) error {
	ram, err := parseRAM(cmp.Or(config.Attr("ram"), "1G"))
	if err != nil {
		return err
	}
	rom := cmp.Or(config.Attr("bootrom"), "BHYVE")
	if kind, _, _ := strings.Cut(strings.Replace(rom, "_CSM", "", 1), "-"); !filepath.IsAbs(rom) && !slices.Contains([]string{"BHYVE", "BHYVE_RELEASE", "BHYVE_DEBUG"}, kind) {
		return problemf("bootrom %s not found.", rom)
	}
	if err := errors.Join(h.seedCloudInit(root, entry, config), h.dropBootNext(entry)); err != nil {
		return err
	}
	volumes, failure := h.openDisks(config)
	if ram > hostMemory || entry.FailsToStart {
		failure = "Unable to setup memory (12)\n"
	}
	settings := fmt.Sprintf("name=%s\nuuid=%s\nmemory.size=%d\ncpus=%s\n",
		entry.Name, cmp.Or(config.Attr("uuid"), strings.TrimSpace(root.Text("/etc/uuid"))), ram, cmp.Or(config.Attr("vcpus"), "1"))
	if err := errors.Join(root.PutText("/etc/"+entry.Brand+".cfg", settings), root.PutText(vmLog, failure)); err != nil {
		return err
	} else if failure != "" {
		return tool.WriteFile(filepath.Join(h.fallingDir(), entry.Name), nil)
	}
	return h.storage.OpenVolumes(entry.Name, volumes)
}

// openDisks returns the volumes that the attrs name, or why the machine cannot see a disk or a CD.
func (h *Host) openDisks(config zones.Config) (volumes []string, failure string) {
	for _, attr := range config.All("attr") {
		file, _, _ := strings.Cut(attr.Props["value"], ",")
		if !slices.Contains([]string{"bootdisk", "disk", "cdrom"}, strings.TrimRight(attr.Props["name"], "0123456789")) {
			continue
		} else if !filepath.IsAbs(file) {
			file = "/dev/zvol/rdsk/" + file
		}
		visible := slices.ContainsFunc(config.Values("fs", "dir"), func(dir string) bool { return below(file+"/", dir) }) ||
			slices.ContainsFunc(config.Values("device", "match"), func(pattern string) bool {
				matches, _ := filepath.Match(pattern, file)
				return matches
			})
		if name, isVolume := strings.CutPrefix(strings.Replace(file, "/zvol/dsk/", "/zvol/rdsk/", 1), "/dev/zvol/rdsk/"); isVolume {
			volume, err := h.storage.Lookup(name)
			visible, volumes = visible && err == nil && volume.Type == zfs.Volume && !volume.Locked, append(volumes, name)
		}
		if !visible {
			return nil, fmt.Sprintf("bhyve: Could not open backing file: %s: No such file or directory\n", file)
		}
	}
	return volumes, ""
}

// seedCloudInit leaves the seed's files in the root, in place of a CD.
func (h *Host) seedCloudInit(root *rootfs.Root, entry zones.Entry, config zones.Config) error {
	setting := config.Attr("cloud-init")
	if setting == "" || setting == "off" || strings.HasPrefix(setting, "http") {
		return root.RemoveAll("/cloud-init")
	}
	userData := []byte("#cloud-config\nhostname: " + entry.Name + "\n")
	if key := config.Attr("sshkey"); key != "" {
		userData = fmt.Appendf(userData, "ssh_authorized_keys: [%q]\n", key)
	}
	if setting != "on" {
		var err error
		if userData, err = os.ReadFile(filepath.Join("/", setting)); err != nil {
			return problemf("Could not read cloud-init user-data %s: %s", setting, rootfs.Strerror(err))
		}
	}
	return errors.Join(root.PutText("/cloud-init/user-data", string(userData)), root.PutText("/cloud-init/meta-data", "instance-id: "+root.Text("/etc/uuid")))
}

func (h *Host) dropBootNext(entry zones.Entry) error {
	config, err := h.store.Config(entry.Name)
	if err != nil || config.Attr("bootnext") == "" {
		return err
	}
	config.Resources = slices.DeleteFunc(config.Resources, func(r zones.Resource) bool { return r.Type == "attr" && r.Props["name"] == "bootnext" })
	return h.store.Commit(entry.Name, entry.Name, config, false)
}

// fallingDir has a file for each virtual machine that could not start, and is still shown running.
func (h *Host) fallingDir() string { return tool.StatePath(h.dir, "zones", "falling") }

func (h *Host) finishFalls() error {
	files, err := os.ReadDir(h.fallingDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if info, gone := file.Info(); gone == nil && time.Since(info.ModTime()) > fallTime {
			err = errors.Join(err, h.ask(file.Name(), fall))
		}
	}
	return err
}

func (h *Host) isFalling(name string) bool {
	_, err := os.Stat(filepath.Join(h.fallingDir(), name))
	return err == nil
}

// awaitsGuest reports whether a halt is waiting for a guest that ignores the power button.
func (h *Host) awaitsGuest(name string) bool {
	live, _ := h.store.Live(name)
	return !live.PoweredOff && time.Now().Before(live.KillAt)
}

// pressPowerButton is bhyve's hook before a halt. kvm's does not wait.
func (h *Host) pressPowerButton(entry zones.Entry) error {
	if entry.Brand != zones.Bhyve || entry.Kernel != zones.Running || entry.IgnoresShutdown == 0 || h.isFalling(entry.Name) {
		return nil
	}
	h.logf(entry, "Waiting for bhyve to exit")
	err := h.store.ChangeLive(entry.Name, func(live *zones.Live) error {
		if live.KillAt.IsZero() {
			live.KillAt = time.Now().Add(entry.IgnoresShutdown)
		}
		return nil
	})
	for h.awaitsGuest(entry.Name) {
		time.Sleep(shutdownPoll)
	}
	return err
}

// EndGuest ends a running virtual machine from within, with a line in its log. It cuts short a halt that waits.
func (h *Host) EndGuest(name, lastWords string) error {
	entry, err := h.store.Get(name)
	if err != nil || !zones.IsVM(entry.Brand) || entry.Kernel != zones.Running {
		return problemf("VM:%s is not created.", name)
	}
	return errors.Join(
		h.inRoot(entry, func(root *rootfs.Root) error { return root.PutText(vmLog, root.Text(vmLog)+lastWords) }),
		h.store.ChangeLive(name, func(live *zones.Live) error { live.PoweredOff = true; return nil }),
		h.ask(name, fall),
	)
}

// Bhyvectl is the bhyvectl command.
func (h *Host) Bhyvectl(call *tool.Call) error {
	words := strings.Fields(strings.ReplaceAll(strings.Join(call.Args, " "), "--vm=", "--vm "))
	i := slices.Index(words, "--vm")
	if i < 0 || len(words) != 3 || i == 2 || !slices.Contains(words, "--force-poweroff") {
		return tool.NotModelled("bhyvectl, other than --vm=NAME --force-poweroff")
	}
	return h.EndGuest(words[i+1], "")
}
