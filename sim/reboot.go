package sim

import (
	"os"

	"github.com/sledctl/sledctl/sim/tool"
)

// RebootOptions say what is missing after a reboot.
type RebootOptions struct {
	// Cold leaves every U.2 away, blank or not, with its key unloaded, until Insert.
	Cold bool
	// NoBaseline leaves the omicron1 baseline absent until SetBaseline.
	NoBaseline bool
}

// Reboot halts every zone and drops temporary links and DIR/var/run. A sled
// also loses its zone configurations and persistent links. It kills no process: end callers first.
func Reboot(dir string, options RebootOptions) error {
	return with(dir, func(b *sandbox) error {
		if err := b.zones.PowerOff(); err != nil {
			return err
		}
		if err := b.rebootLinks(); err != nil {
			return err
		}
		if err := b.zones.Environments().Reboot(func() error { return b.storage.Reboot(options.Cold) }); err != nil {
			return err
		}
		if err := os.RemoveAll(b.path("var/run")); err != nil {
			return err
		}
		if err := b.changeFacts(func(facts *tool.Host) { facts.Boots++ }); err != nil {
			return err
		}
		if err := b.startHost(); err != nil || !options.NoBaseline {
			return err
		}
		return b.setBaseline(BaselineAbsent)
	})
}

func (b *sandbox) startHost() error {
	if err := os.MkdirAll(b.path("var/run"), 0o755); err != nil {
		return err
	}
	if !b.facts.Plain {
		if err := b.setBaseline(BaselinePresent); err != nil {
			return err
		}
	}
	return b.zones.PowerOn()
}
