package smfx

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

const (
	// manifestFiles is the group in which an import names a service's manifests.
	manifestFiles = "manifestfiles"
	// cleanupSupport, if false, keeps manifest-import from deleting a service that has no manifest.
	cleanupSupport = manifestFiles + "/support"
)

// Hold keeps an instance that is yet to be imported from starting, whatever its manifest says, until Enable, Disable
// or the zone's halt. It can be repeated.
//
// It leaves general/enabled unset: svccfg imports no properties into a service that has that before its first import.
func (s *SMF) Hold(ctx context.Context, zone string, fmri names.FMRI) error {
	if err := checkFMRI(fmri); err != nil {
		return err
	}
	svccfg := s.editorIn(ctx, zone)
	groups, err := svccfg.serviceGroups(fmri)
	// In a dry run the zone may not have been started.
	if err != nil && !errors.Is(err, ErrNoService) && !run.IsDryRun(ctx) {
		return err
	}
	batch := []statement{selectService(fmri)}
	if err != nil || len(groups) == 0 {
		batch = []statement{
			{"add " + strings.TrimPrefix(fmri.Service(), "svc:/"), "Service already exists."},
			selectService(fmri),
			// An import names its file only in a service that is new or has this group, which it then replaces.
			addGroup(manifestFiles, "framework"),
			{text: "setprop " + cleanupSupport + " = boolean: false"},
		}
	}
	return svccfg.complete(fmri, append(batch,
		addInstance(fmri),
		statement{text: "select " + string(fmri)},
		addGroup("general_ovr", "framework P"),
		statement{text: "setprop general_ovr/enabled = boolean: false"},
	))
}

// checkImported returns ErrNoService for a service with these groups that only Hold has made.
func (svccfg editor) checkImported(fmri names.FMRI, groups groupTypes) error {
	if len(groups) != 1 || groups[manifestFiles] == "" {
		return nil
	}
	out, err := svccfg.run(fmri, run.Query, []statement{selectService(fmri), {text: "listprop " + manifestFiles + "/*"}})
	if err != nil {
		return err
	}
	for line := range strings.Lines(out.Stdout) {
		if !strings.HasPrefix(line, cleanupSupport+" ") {
			return nil
		}
	}
	return fmt.Errorf("%w: nothing has imported %s", ErrNoService, fmri.Service())
}

// Manifests are the paths, inside its zone, that an instance with these composed values was imported from.
func (p Properties) Manifests() (files []string) {
	for _, name := range p.sortedNames() {
		if name.Group() == manifestFiles && p[name].Type == names.AString {
			files = append(files, p[name].Values...)
		}
	}
	return files
}

// Reimport imports a running zone's manifests again, which changes no value and refreshes their instances. It is the
// one way to replace the snapshot previous that cannot stop with properties deleted, as revert can.
func (s *SMF) Reimport(ctx context.Context, zone string, manifests []string) error {
	return editor(func(c run.Command) (run.Output, error) { return s.ownSvccfg(ctx, zone, c) }).load("import", "/", manifests...)
}
