package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
)

// Logs is which of a zone's logs to show.
type Logs struct {
	Zone string
	// Service, unless empty, keeps the log of that service alone.
	Service string
	// Previous shows those of the root before the present, or the last, one.
	Previous bool
	// Follow goes on with new lines until the context ends.
	Follow bool
	// Write gets each piece, with secrets masked, and where it is from.
	Write func(source, text string)
}

// Logs shows a zone's logs: from its root, or those saved when that went.
func (e *Engine) Logs(ctx context.Context, request Request, logs Logs) error {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return err
	}
	f, err := rootFacts(ctx, s, logs.Zone)
	if err != nil {
		return err
	}
	only, err := logFile(f, logs.Service)
	if err != nil {
		return err
	}
	copies := resource.LogStore(f.World.Ledger).Of(logs.Zone)
	live := f.Root() != nil && f.Root().Mounted
	switch {
	case logs.Follow && f.Record.ID != "":
		return followLogs(ctx, s, f, logs, only)
	case live && !logs.Previous:
		reader := resource.LogReader(f)
		reader.Only = only
		text, err := reader.Next()
		logs.Write(f.Zonepath(), text)
		return err
	case len(copies) == 0 && f.Record.ID == "":
		return unknownName(f.World.Ledger, logs.Zone)
	case len(copies) == 0:
		return fmt.Errorf("%s has no saved logs: they are saved when a root that has booted is destroyed", logs.Zone)
	case !live && logs.Previous && len(copies) > 1:
		copies = copies[1:]
	}
	saved, err := os.ReadFile(copies[0].Path)
	if info, err := os.Stat(copies[0].Path); err == nil {
		s.Journal.Tell(report.Event{Kind: report.Noted, Zone: logs.Zone, Text: "these logs were saved at " + info.ModTime().Format(time.DateTime) + ", " + whySaved(f)})
	}
	text := string(saved)
	if only != "" {
		if text = evidence.Pick(text, only); text == "" && err == nil {
			return fmt.Errorf("the saved logs of %s have no /%s", logs.Zone, only)
		}
	}
	logs.Write(copies[0].Path, text)
	return err
}

func whySaved(f *facts.Zone) string {
	if _, away := f.Storage.Tree(f.Record.Pool); away != nil && f.Record.Root != "" {
		return "from an earlier root; a later one is out of reach, as " + away.Reason
	} else if root := f.Root(); root != nil && !root.Mounted {
		return "from an earlier root; the present one, " + root.Name + ", is not mounted"
	}
	return "before their root was destroyed"
}

// logFile finds a service's log by its FMRI or, among the zone's own services, by the last word of its name.
func logFile(f *facts.Zone, service string) (string, error) {
	if service == "" {
		return "", nil
	}
	for _, fmri := range f.FMRIs() {
		if path.Base(fmri.Service()) == service || fmri.Instance() == service {
			return smfx.LogFile(fmri), nil
		}
	}
	fmri, err := names.ParseFMRI(service)
	if err != nil {
		return "", Usagef("%w", err)
	}
	return smfx.LogFile(fmri), nil
}

// rootFacts finds a zone's root; the record is empty for a zone that is gone.
func rootFacts(ctx context.Context, s *engine.Session, zone string) (*facts.Zone, error) {
	world, err := s.World(ctx)
	if err != nil {
		return nil, err
	}
	record := world.Ledger.Records[zone]
	if record == nil {
		return facts.New(world, &ledger.Record{}, facts.Mode{}), nil
	} else if facts.IsSet(record.Intent) {
		return nil, Usagef("%s is a set; name one of its zones", zone)
	}
	f := facts.New(world, record, facts.Mode{})
	s.Look.Gather(ctx, f, facts.Storage, time.Now())
	return f, unknown(cmp.Or(f.Failed[facts.Storage], f.Storage.Listings[record.Pool.Name].Err))
}

// followLogs keeps up with the zone from one root to the next. A root that goes while it is read is no error.
func followLogs(ctx context.Context, s *engine.Session, f *facts.Zone, logs Logs, only string) error {
	const pace, lookEvery = 200 * time.Millisecond, 5
	var reader *evidence.Reader
	var guid uint64
	for round := 1; ; round++ {
		if root := f.Root(); root != nil && root.Mounted {
			if root.GUID != guid {
				reader, guid = resource.LogReader(f), root.GUID
			}
			reader.Only, reader.Secrets = only, f.Secrets()
			if text, _ := reader.Next(); text != "" {
				logs.Write(f.Zonepath(), text)
			}
		}
		if !step.Sleep(ctx, pace) {
			return ctx.Err()
		}
		if round%lookEvery == 0 {
			if now, err := rootFacts(ctx, s, logs.Zone); err == nil && now.Record.ID != "" {
				f = now
			} else if !errors.Is(err, ErrUnknown) {
				return err
			}
		}
	}
}
