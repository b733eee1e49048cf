package smfx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// enabledProperty must exist before svc.startd takes any notice of an instance.
const enabledProperty names.Property = "general/enabled"

const exitUsage = 2

// Edit is a change to one instance's current values.
type Edit struct {
	FMRI names.FMRI
	// Create says that the instance is missing. It is made disabled.
	Create bool
	Set    Properties
	// Delete are properties to give up. One that Catalog declares on the instance itself goes back to that value.
	Delete  []names.Property
	Catalog *Catalog
	// Own is the instance as read with OwnView. It decides which groups are added and which properties are there to
	// delete. Without general/enabled in it, the instance is set to disabled.
	Own Properties
	// Composed is the instance as read with ComposedView. It shows which groups the service has; if it is nil, the
	// service is asked.
	Composed Properties
}

// statement is one command of an svccfg batch.
type statement struct {
	text string
	// doneAlready starts the complaint that means its work was done before, as by a batch that was interrupted.
	doneAlready string
}

// Apply makes an edit and asks for a refresh, which happens later: poll RunningView to see it. An edit that was
// interrupted can be made again. It returns ErrNoService if the instance's service is absent.
func (s *SMF) Apply(ctx context.Context, zone string, e Edit) error {
	return s.editorIn(ctx, zone).apply(ctx, e)
}

func (s *SMF) editorIn(ctx context.Context, zone string) editor {
	return func(c run.Command) (run.Output, error) { return s.svccfgIn(ctx, zone, c) }
}

// editor runs svccfg against one repository: a running zone's or a halted root's.
type editor func(run.Command) (run.Output, error)

func (svccfg editor) apply(ctx context.Context, e Edit) error {
	if err := checkFMRI(e.FMRI); err != nil {
		return err
	}
	e.Set, e.Delete = e.Catalog.restore(e.FMRI, e.Set, e.Delete)
	set, err := e.Set.normalized()
	if err != nil {
		return fmt.Errorf("%s: %w", e.FMRI, err)
	}
	e.Set = set
	if _, err := e.batch(nil); err != nil {
		return fmt.Errorf("%s: %w", e.FMRI, err)
	}
	var types groupTypes
	if _, managed := e.Own[enabledProperty]; !managed || e.mayShadowService() {
		// In a dry run the zone may not have been started.
		if types, err = svccfg.serviceGroups(e.FMRI); err != nil && !run.IsDryRun(ctx) {
			return err
		}
	}
	batch, err := e.batch(types)
	if err != nil {
		return fmt.Errorf("%s: %w", e.FMRI, err)
	}
	return svccfg.complete(e.FMRI, batch)
}

// complete runs a batch about fmri to its end, passing over the statements whose work is done already.
func (svccfg editor) complete(fmri names.FMRI, batch []statement) error {
	for {
		out, err := svccfg.run(fmri, run.Change, batch)
		if err == nil && strings.Contains(out.Stderr, "Could not refresh") {
			return fmt.Errorf("svccfg: %s", strings.TrimSpace(out.Stderr))
		}
		rest, resumable := resume(batch, out.Stderr)
		if run.ExitCode(err) != 1 || !resumable {
			return err
		}
		batch = rest
	}
}

// missingGroups returns the groups that set needs and the instance is not known to have.
func (e Edit) missingGroups(set Properties) []string {
	own := e.Own.groups()
	return slices.DeleteFunc(set.groups(), func(group string) bool { return slices.Contains(own, group) })
}

// mayShadowService reports whether the edit adds a group that the service may have too.
func (e Edit) mayShadowService() bool {
	composed := e.Composed.groups()
	return slices.ContainsFunc(e.missingGroups(e.Set), func(group string) bool {
		return e.Composed == nil || slices.Contains(composed, group)
	})
}

// batch needs e.Set normalized.
func (e Edit) batch(types groupTypes) ([]statement, error) {
	// The service is selected even where the instance would do, so that its absence is told apart.
	batch := []statement{selectService(e.FMRI)}
	if e.Create {
		batch = append(batch, addInstance(e.FMRI))
	}
	batch = append(batch, statement{text: "select " + string(e.FMRI)})
	for _, name := range e.Delete {
		if _, err := names.ParseProperty(string(name)); err != nil {
			return nil, err
		}
		if _, ok := e.Own[name]; ok {
			batch = append(batch, deleteProperty(name))
		}
	}

	order, set := e.Set.sortedNames(), maps.Clone(e.Set)
	if _, ok := e.Own[enabledProperty]; !ok {
		// Last, since svc.startd takes the first snapshot as soon as it is there.
		order = append(order, enabledProperty)
		set[enabledProperty] = Value{Type: names.Boolean, Values: []string{"false"}}
	}
	for _, group := range e.missingGroups(set) {
		kind, err := types.of(group)
		if err != nil {
			return nil, err
		}
		batch = append(batch, addGroup(group, kind))
	}
	for _, name := range order {
		values, err := quoteValues(set[name].Values)
		if err != nil {
			return nil, fmt.Errorf("property %s: %w", name, err)
		}
		batch = append(batch, statement{text: fmt.Sprintf("setprop %s = %s: %s", name, set[name].Type, values)})
	}
	return append(batch, statement{text: "refresh"}), nil
}

func selectService(fmri names.FMRI) statement { return statement{text: "select " + fmri.Service()} }

func addInstance(fmri names.FMRI) statement {
	return statement{"add " + fmri.Instance(), "Instance already exists."}
}

func addGroup(name, kind string) statement {
	return statement{"addpg " + name + " " + kind, "Property group already exists."}
}

func deleteProperty(name names.Property) statement {
	return statement{"delprop " + string(name), "No such property "}
}

func quoteValues(values []string) (string, error) {
	tokens := make([]string, len(values))
	for i, value := range values {
		var err error
		if tokens[i], err = names.QuoteSvccfg(value); err != nil {
			return "", err
		}
	}
	if len(tokens) == 1 {
		return tokens[0], nil
	}
	return "(" + strings.Join(tokens, " ") + ")", nil
}

// resume returns what is left of a batch that stopped at a statement whose work was already done. A batch undoes
// nothing, so the earlier statements that cannot be repeated are dropped with it.
func resume(batch []statement, stderr string) ([]statement, bool) {
	line, complaint := stoppedAt(stderr)
	if line < 1 || line > len(batch) {
		return nil, false
	}
	if done := batch[line-1].doneAlready; done == "" || !strings.HasPrefix(complaint, done) {
		return nil, false
	}
	repeatable := slices.DeleteFunc(slices.Clone(batch[:line]), func(s statement) bool { return s.doneAlready != "" })
	return append(repeatable, batch[line:]...), true
}

// stoppedAt reads "svccfg (<stdin>, line N): complaint". N counts statements, since svccfg does not count the
// newlines inside quotes. It is 0 for any other text.
func stoppedAt(stderr string) (line int, complaint string) {
	_, rest, _ := strings.Cut(stderr, "svccfg (<stdin>, line ")
	number, complaint, _ := strings.Cut(rest, "): ")
	line, _ = strconv.Atoi(number)
	return line, complaint
}

// serviceGroups asks for the types of a service's own groups, which svcprop does not show.
func (svccfg editor) serviceGroups(fmri names.FMRI) (groupTypes, error) {
	out, err := svccfg.run(fmri, run.Query, []statement{selectService(fmri), {text: "listpg"}})
	if err != nil {
		return nil, err
	}
	types, err := parseGroups(out.Stdout)
	if err != nil {
		return nil, err
	}
	return types, svccfg.checkImported(fmri, types)
}

func parseGroups(text string) (groupTypes, error) {
	types := groupTypes{}
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") {
			return nil, errors.New("svccfg listpg: the listing is cut short")
		}
		if fields := strings.Fields(line); len(fields) >= 2 {
			types[fields[0]] = fields[1]
		}
	}
	return types, nil
}

// run runs a batch about fmri. The batch goes on stdin: in argv it would be visible to all, parsed a second time
// and cut at 2047 bytes.
func (svccfg editor) run(fmri names.FMRI, class run.Class, batch []statement) (run.Output, error) {
	var text strings.Builder
	for _, statement := range batch {
		text.WriteString(statement.text + "\n")
	}
	out, err := svccfg(run.Command{Tool: "svccfg", Args: []string{"-f", "-"}, Stdin: text.String(), Class: class})
	if failure, ok := errors.AsType[*run.Error](err); ok && strings.Contains(out.Stderr, "'"+fmri.Service()+noMatch) {
		err = fmt.Errorf("%w: %w", ErrNoService, failure)
	}
	return out, err
}

// svccfgIn runs the zone's own svccfg where the host's is older than -z, which came in June 2023.
func (s *SMF) svccfgIn(ctx context.Context, zone string, c run.Command) (run.Output, error) {
	if zone == Global || !s.oldSvccfg.Load() {
		out, err := s.runIn(ctx, zone, c)
		if zone == Global || run.ExitCode(err) != exitUsage {
			return out, err
		}
		s.oldSvccfg.Store(true)
	}
	return s.ownSvccfg(ctx, zone, c)
}

func (s *SMF) ownSvccfg(ctx context.Context, zone string, c run.Command) (run.Output, error) {
	// zlogin hands its words to a shell in the zone; these are all fixed.
	if err := names.CheckZone(zone); err != nil {
		return run.Output{}, err
	}
	c.Tool, c.Args = "zlogin", append([]string{zone, "/usr/sbin/svccfg"}, c.Args...)
	return s.run(ctx, c)
}
