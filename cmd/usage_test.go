package cmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/zonex/brand"
)

// typed runs a command that needs no host, and gives both streams as one.
func typed(line, input string) (string, ExitCode) {
	var text strings.Builder
	code := Main(strings.Fields(line), Streams{In: strings.NewReader(input), Out: &text, Err: &text})
	return text.String(), ExitCode(code)
}

func TestBadCommandLinesAreExplained(t *testing.T) {
	for line, want := range map[string]string{
		"lanch -f x":               `there is no command "lanch"; did you mean launch?` + "\n  see sledctl --help",
		"reboot db":                `there is no command "reboot"; did you mean restart?`,
		"ledger exprot":            `there is no command "exprot"; did you mean export?` + "\n  see sledctl ledger --help",
		"launch --dryrun":          "launch has no option --dryrun; did you mean --dry-run?\n  see sledctl launch --help",
		"stop -x db":               "stop has no option -x\n",
		"launch -f":                "--file needs a value: read specs from this file",
		"replay --wait 30":         `--wait cannot be "30": it takes a time with its unit`,
		"history --last few":       `--last cannot be "few": it takes a whole number`,
		"logs":                     "logs cannot work with 0 arguments\n  usage: sledctl logs NAME [SERVICE]\n",
		"edit a b":                 "edit cannot work with 2 arguments\n",
		"doctor now":               `doctor takes no arguments, and got "now"`,
		"rm a --purge --keep-data": "--keep-data and --purge do not go together; give one of them",
		"example spars":            `there is no example "spars"; there are bhyve, `,
	} {
		if got, code := typed(line, ""); code != ExitUsage || !strings.HasPrefix(got, "sledctl: "+want) {
			t.Errorf("sledctl %s: %v and\n%s\nwant\n%s", line, code, got, want)
		}
	}
}

func TestHelpFits80Columns(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(c *cobra.Command) {
		help, code := typed(strings.TrimPrefix(c.CommandPath(), "sledctl")+" --help", "")
		if code != ExitDone || !strings.Contains(help, "Usage:") {
			t.Errorf("%s --help: %v: %s", c.CommandPath(), code, help)
		}
		for line := range strings.SplitSeq(help, "\n") {
			if len([]rune(line)) > 80 {
				t.Errorf("%s --help: too long: %s", c.CommandPath(), line)
			}
		}
		for _, sub := range c.Commands() {
			visit(sub)
		}
	}
	root := NewRoot(Streams{})
	root.InitDefaultCompletionCmd()
	visit(root)
}

func TestEveryBrandHasAValidExample(t *testing.T) {
	for _, name := range brand.Names() {
		if !slices.ContainsFunc(examples(), func(e example) bool { return e.Name == string(name) && strings.Contains(e.Text, "brand: "+e.Name) }) {
			t.Errorf("there is no example for %s", name)
		}
	}
	for _, e := range examples() {
		text, _ := typed("example "+e.Name, "")
		if got, code := typed("validate -", text); code != ExitDone {
			t.Errorf("%s: %s", e.Name, got)
		}
	}
}
