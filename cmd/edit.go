package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
)

func (a *app) edit() *cobra.Command {
	c := &cobra.Command{
		Use:   "edit NAME",
		Short: "Change a recorded spec in an editor, and launch it",
		Long: `Edit opens the zone's recorded spec in $VISUAL, $EDITOR or vi, shows the
difference and launches it, which starts a zone that was stopped. For a member
of a set it opens the set's spec. A secret appears as a variable: leave that in
place to keep the value.

An edit that is invalid, is refused or is only a dry run stays in its file, and
--from opens that again.`,
		Example:           "  sledctl edit db\n  sledctl edit db --replace",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeZone,
	}
	request := changeFlags(c, 0)
	var launch ops.Launch
	addReplace(c, &launch)
	from := c.Flags().String("from", "", "go on with the edit that was kept in this `file`")
	c.RunE = func(c *cobra.Command, args []string) error {
		engine, err := open(c)
		if err != nil {
			return err
		}
		defer engine.Close()
		old, _, err := recordedSpec(c.Context(), engine, args[0])
		if err != nil {
			return err
		}
		draft, err := newDraft(old, *from)
		if err != nil {
			return err
		}
		recorded, err := a.launchDraft(c, *request, launch, args[0], draft)
		if text, readErr := os.ReadFile(draft.path); recorded || errors.Is(readErr, os.ErrNotExist) || bytes.Equal(text, draft.text) {
			return cmp.Or(err, draft.discard())
		}
		kept := fmt.Sprintf("your edit is kept; go on with: sledctl edit %s --from %s", facts.Quote(args[0]), facts.Quote(draft.path))
		if _, explained := errors.AsType[ExitCode](err); err != nil && !explained && c.Context().Err() == nil {
			return fmt.Errorf("%w\n  %s", err, kept)
		}
		a.err.printf("%s\n", kept)
		return err
	}
	return c
}

// recordedSpec returns the one spec that the name stands for, and a generation that is no newer than it.
func recordedSpec(ctx context.Context, engine *ops.Engine, name string) (spec.Zone, uint64, error) {
	state, err := engine.Ledger.Read(ctx)
	if err != nil {
		return spec.Zone{}, 0, err
	}
	zones, err := engine.Export(ctx, ops.Selection{Names: []string{name}})
	if err == nil && len(zones) != 1 {
		err = ops.Usagef("%s stands for %s, and edit takes one; sledctl status lists them", name, count(len(zones), "spec"))
	}
	if err != nil {
		return spec.Zone{}, 0, err
	}
	return zones[0].Bare(), state.Generation, nil
}

// launchDraft reports whether the ledger now holds all that the draft says.
func (a *app) launchDraft(c *cobra.Command, request ops.Request, launch ops.Launch, name string, draft *draft) (recorded bool, err error) {
	if err := a.runEditor(draft.path); err != nil {
		return false, err
	}
	next, err := draft.load()
	if err != nil {
		return false, ops.Usagef("%w", err)
	}
	diff := spec.Diff(draft.old, next)
	err = a.change(c, request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
		now, generation, err := recordedSpec(c.Context(), e, name)
		switch {
		case err != nil:
			return nil, err
		case diff == "":
			recorded = true
			return &report.Result{Generation: generation, Zones: []report.ZoneReport{}}, nil
		case spec.Diff(draft.old, now) != "":
			return nil, fmt.Errorf("%w: someone changed %s while you edited it\n%s", ops.ErrRefused, name, spec.Diff(draft.old, now))
		case !r.DryRun && !a.json && !a.quiet:
			a.out.printf("%s", diff)
		}
		launch.Specs, launch.IfGeneration = []spec.Zone{next}, &generation
		result, err := e.Launch(c.Context(), r, launch)
		recorded = err == nil && !r.DryRun && (result.Outcome() == report.Done || result.Outcome() == report.StillWaiting)
		return result, err
	})
	return recorded, err
}

// runEditor goes through the shell, as $EDITOR may have arguments.
func (a *app) runEditor(path string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	command := exec.Command("/bin/sh", "-c", editor+` "$1"`, "sh", path)
	command.Env = a.environment
	command.Stdin, command.Stdout, command.Stderr = a.streams.In, a.streams.Err, a.streams.Err
	if a.out.isTerminal() {
		command.Stdout = a.streams.Out
	}
	if err := command.Run(); err != nil {
		return fmt.Errorf("the editor %s failed, so nothing was changed: %w\n  $VISUAL or $EDITOR chooses another", editor, err)
	}
	return nil
}
