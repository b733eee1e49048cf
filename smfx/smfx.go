// Package smfx owns SMF, inside zones and on the host: the commands svcs, svcprop, svccfg and svcadm, the manifests
// in a zone's root, and the site profile written there. It checks each value, builds a command, parses its output
// and turns its complaints into typed errors. It holds no policy: it never decides on a restart or a deadline. It
// touches a root's files only through os.Root.
package smfx

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

const (
	// ManifestImport is online once a zone has imported its manifests and applied its profiles.
	ManifestImport names.FMRI = "svc:/system/manifest-import:default"
	// SledAgent is Oxide's sled agent, in the global zone.
	SledAgent names.FMRI = "svc:/oxide/sled-agent:default"
	// ReplayService is the service, in the global zone, that runs sledctl replay.
	ReplayService names.FMRI = "svc:/site/sledctl/replay:default"
)

// Global names the host where a zone is asked for.
const Global = "global"

// The failures that callers tell apart, with errors.Is. Each also wraps its command's *run.Error.
var (
	ErrNoService  = errors.New("no such service")
	ErrNoInstance = errors.New("no such instance")
	ErrNoSnapshot = errors.New("the instance has no such snapshot yet")
	// ErrUnavailable means that the zone is absent, is not running, or has a repository that is not up yet.
	ErrUnavailable = errors.New("the zone's repository does not answer")
)

// noMatch is in each tool's complaint about an FMRI that names nothing.
const noMatch = "' doesn't match any "

// vanished ends a scan of the repository that meets a temporary service of an import.
const vanished = "object has been deleted"

var complaints = []run.Complaint{
	{Text: noMatch, Means: ErrNoInstance},
	{Text: "No such snapshot.", Means: ErrNoSnapshot},
	{Text: vanished, Means: ErrUnavailable},
	{Text: "repository server unavailable", Means: ErrUnavailable},
	{Text: ": invalid zone '", Means: ErrUnavailable},
	{Text: ": zone '", Means: ErrUnavailable}, // svccfg, zlogin, and OmniOS's svcs
	{Text: "onnection broken", Means: ErrUnavailable},
	{Text: "onnection to repository broken", Means: ErrUnavailable},
	{Text: "onnection to repository server broken", Means: ErrUnavailable},
	{Text: "zlogin: cannot login to a zone", Means: ErrUnavailable},
	{Text: "zlogin: login allowed only to running zones", Means: ErrUnavailable},
}

// SMF runs the host's SMF commands. It is safe for concurrent use.
//
// No call may name a zone whose boot has not returned: looking for its repository can make one of its mounts fail.
type SMF struct {
	runner    *run.Runner
	oldSvccfg atomic.Bool // the host's svccfg has no -z
}

// New returns an SMF that starts its commands with runner.
func New(runner *run.Runner) *SMF { return &SMF{runner: runner} }

// runIn runs c against a zone's repository.
func (s *SMF) runIn(ctx context.Context, zone string, c run.Command) (run.Output, error) {
	if zone != Global {
		if err := names.CheckZone(zone); err != nil {
			return run.Output{}, err
		}
		c.Args = append([]string{"-z", zone}, c.Args...)
	}
	return s.run(ctx, c)
}

// runOn runs c in a zone, with an instance as its last argument.
func (s *SMF) runOn(ctx context.Context, zone string, fmri names.FMRI, c run.Command) (run.Output, error) {
	if err := checkFMRI(fmri); err != nil {
		return run.Output{}, err
	}
	c.Args = append(c.Args, string(fmri))
	return s.runIn(ctx, zone, c)
}

func (s *SMF) run(ctx context.Context, c run.Command) (run.Output, error) {
	out, err := s.runner.Run(ctx, c)
	return out, run.Classify(err, complaints...)
}

// checkFMRI refuses all but a whole FMRI, since the tools would match anything else as a pattern.
func checkFMRI(fmri names.FMRI) error {
	whole, err := names.ParseFMRI(string(fmri))
	if err == nil && whole != fmri {
		return fmt.Errorf("%q is not a whole FMRI such as %s", fmri, whole)
	}
	return err
}
