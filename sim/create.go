// Package sim is a stand-in illumos host, a sandbox, in a folder. It makes and
// destroys sandboxes, does to them what the world does to a sled (reboots,
// pulled disks, failing commands), shows what is in them, and dispatches the
// simulated commands. Every function takes the sandbox's folder. Neither it nor
// its subpackages may import the product.
package sim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zoneadm"
	"github.com/sledctl/sledctl/sim/zones"
)

const maxU2 = 256

// hostUsers are those whom a zone's admin resource may name.
const hostUsers = "root:x:0:0::/root:/bin/sh\nnobody:x:60001:60001::/:\nadmin:x:100:10::/home/admin:/bin/sh\n"

// Options describe a sandbox. The zero value, with Binary, is a sled without U.2s.
type Options struct {
	// Binary is the path of a built sledsim, which becomes the sandbox's tools.
	Binary string
	// U2 is the number of oxp_* pools.
	U2 int
	// M2Prefix starts the two M.2 pools' names: "oxi" (the default) or "oxp".
	M2Prefix string
	// Plain makes an OmniOS box with rpool alone; U2 and M2Prefix are ignored.
	Plain bool
	// RealZFS uses the machine's zfs on file-backed pools. It needs root.
	RealZFS bool
	// Gimlet makes commands take as long as the gimlet latency model says.
	Gimlet bool
	// Seed varies SMF's import stages and refresh lag; 0 makes them near zero.
	Seed uint64
	// Crypt gives each U.2 an encrypted dataset, crypt.
	Crypt bool
	// Keys says where each crypt's key is; SharedKey by default.
	Keys Keys
	// Blank is the number of blank U.2s, beside those with pools.
	Blank int
	// OldSvccfg makes a host whose svccfg has no -z.
	OldSvccfg bool
	// NoCommandLog switches off DIR/commands.log.
	NoCommandLog bool
}

// Create makes a sandbox in dir, which must be empty or missing.
func Create(dir string, options Options) error {
	if options.M2Prefix == "" {
		options.M2Prefix = "oxi"
	}
	if options.M2Prefix != "oxi" && options.M2Prefix != "oxp" {
		return fmt.Errorf("the M.2 prefix is oxi or oxp, not %q", options.M2Prefix)
	}
	for _, count := range []int{options.U2, options.Blank, options.U2 + options.Blank} {
		if count < 0 || count > maxU2 {
			return fmt.Errorf("a sandbox has 0 to %d U.2s, not %d", maxU2, count)
		}
	}
	if keys := options.Keys; keys != "" && keys != SharedKey && keys != KeyPerPool && keys != PromptForKey {
		return fmt.Errorf("keys are shared, per-pool or prompt, not %q", keys)
	}
	dir, err := makeEmptyDir(dir)
	if err != nil {
		return err
	}
	facts := tool.Host{
		Plain: options.Plain, RealZFS: options.RealZFS, Gimlet: options.Gimlet, Seed: options.Seed,
		OldSvccfg: options.OldSvccfg, NoCommandLog: options.NoCommandLog, Build: "helios-2.0.0-sledsim",
	}
	if options.Plain {
		facts.Build = "omnios-r151054-sledsim"
	}
	box := newSandbox(dir, facts)
	if err := box.populate(options); err != nil {
		return errors.Join(err, box.storage.Close(), os.RemoveAll(dir))
	}
	return nil
}

func makeEmptyDir(dir string) (string, error) {
	resolved, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	// Zonepaths lie under it, and brand hooks paste them into a shell unquoted.
	if zoneadm.SpecialToShell(resolved) || strings.Contains(resolved, ":") {
		return "", fmt.Errorf("%q has a space, a colon or a character special to the shell; zonepaths and PATH cannot", resolved)
	}
	if err := os.MkdirAll(resolved, 0o755); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(resolved)
	if err != nil {
		return "", err
	}
	if len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty", resolved)
	}
	return filepath.EvalSymlinks(resolved)
}

func (b *sandbox) populate(options Options) error {
	if err := tool.Save(tool.HostPath(b.dir), b.facts); err != nil {
		return err
	}
	if err := tool.Save(b.setupPath(), setup{Crypt: options.Crypt, Keys: options.Keys, M2Prefix: options.M2Prefix}); err != nil {
		return err
	}
	if err := b.installTools(options.Binary); err != nil {
		return err
	}
	if err := b.createPools(options); err != nil {
		return err
	}
	if err := errors.Join(b.createLinks(), zones.Open(b.dir).Populate(b.facts.Plain), tool.WriteFile(b.path("etc/passwd"), []byte(hostUsers))); err != nil {
		return err
	}
	if err := b.startHost(); err != nil {
		return err
	}
	if err := b.writeSettings(); err != nil {
		return err
	}
	return b.writeDemo()
}

// installTools links every tool to a private name for the binary, so that a
// rebuild of the original leaves the sandbox working.
func (b *sandbox) installTools(binary string) error {
	binary, err := filepath.EvalSymlinks(binary)
	if err != nil {
		return fmt.Errorf("the sledsim binary: %w", err)
	}
	private := tool.StatePath(b.dir, "sledsim")
	if os.Link(binary, private) != nil {
		program, err := os.ReadFile(binary)
		if err != nil {
			return err
		}
		if err := writeProgram(private, program); err != nil {
			return err
		}
	}
	if err := os.Mkdir(b.path("bin"), 0o755); err != nil {
		return err
	}
	for _, name := range toolNames {
		if name == "rcapadm" && b.facts.Plain {
			continue // stock OmniOS lacks its package
		}
		if err := os.Symlink("../.sim/sledsim", b.path("bin", name)); err != nil {
			return err
		}
	}
	return nil
}

// writeProgram keeps other goroutines from forking while the file is open: a
// child that held it open for writing would make running it fail with ETXTBSY.
func writeProgram(path string, program []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, program, 0o755)
}

func (b *sandbox) writeSettings() error {
	ledger := b.path("pool/int/*/config/sledctl")
	if b.facts.Plain {
		ledger = b.path("var/lib/sledctl")
	}
	settings := fmt.Sprintf(`tool_path = %q
host_root = %q
run_dir = %q
time_check = %q

[ledger]
paths = [%q]

[omicron1]
baseline_dirs = [%q]
`, b.path("bin"), b.dir, RunDir(b.dir), b.path("bin/timesync"), ledger, zoneadm.BaselineDir(b.dir))
	if b.facts.RealZFS {
		pools, err := b.storage.Confinement()
		if err != nil {
			return err
		}
		settings += fmt.Sprintf("\n[pools]\nroot = %q\ninclude = %s\nimport_dirs = %s\n",
			pools.Root, tomlList(pools.Include), tomlList(pools.ImportDirs))
	}
	env := fmt.Sprintf("export SLEDCTL_CONFIG=%s\nexport PATH=%s:\"$PATH\"\n", ConfigPath(b.dir), b.path("bin"))
	return errors.Join(
		os.WriteFile(ConfigPath(b.dir), []byte(settings), 0o644),
		os.WriteFile(b.path("env"), []byte(env), 0o644),
	)
}

func tomlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = fmt.Sprintf("%q", item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// ConfigPath is the sandbox's settings file, the value for SLEDCTL_CONFIG.
func ConfigPath(dir string) string { return filepath.Join(dir, "sledctl.toml") }

// ToolPath is the path of one of the sandbox's commands, such as "zoneadm".
func ToolPath(dir, name string) string { return filepath.Join(dir, "bin", name) }

// RunDir is the sandbox's run_dir. It does not exist after a reboot.
func RunDir(dir string) string { return filepath.Join(dir, "var/run/sledctl") }

// Destroy removes a sandbox with everything in its folder, and its real pools.
func Destroy(dir string) error {
	box, err := open(dir)
	if err != nil {
		return err
	}
	if err := box.storage.Close(); err != nil {
		return err
	}
	return os.RemoveAll(box.dir)
}
