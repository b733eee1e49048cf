package smfx

import (
	"context"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// The pauses between tries of Disable double from the first to the last, about 2.5 s in all.
const (
	firstPause = 5 * time.Millisecond
	lastPause  = 1280 * time.Millisecond
)

// Enable asks for an instance to be enabled, and does not wait for it to start.
func (s *SMF) Enable(ctx context.Context, zone string, fmri names.FMRI) error {
	_, err := s.runOn(ctx, zone, fmri, run.Command{Tool: "svcadm", Args: []string{"enable"}, Class: run.Change})
	return err
}

// Disable disables an instance, which also takes it out of maintenance, and waits until it has stopped.
func (s *SMF) Disable(ctx context.Context, zone string, fmri names.FMRI) error {
	for pause := firstPause; ; pause *= 2 {
		out, err := s.runOn(ctx, zone, fmri, run.Command{Tool: "svcadm", Args: []string{"disable", "-s"}, Class: run.Change})
		// svcadm calls an instance misconfigured when svc.startd has merely not seen it yet.
		unseen := exitCode(err) == 3 && strings.Contains(out.Stderr, " is misconfigured (")
		if !unseen || pause > lastPause {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done(): // the next try reports it
		}
	}
}
