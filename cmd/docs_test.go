package cmd_test

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/cmd"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// exchange is a command in a page's console block, and the output shown below it.
type exchange struct{ command, shown string }

func exchangesOf(page string) []exchange {
	var exchanges []exchange
	for _, block := range blocksOf(page, "console") {
		for _, text := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
			command, shown, _ := strings.Cut(text, "\n")
			if strings.HasSuffix(command, "<<'EOF'") {
				command, shown = text, ""
			}
			exchanges = append(exchanges, exchange{command, shown})
		}
	}
	return exchanges
}

// matches takes "..." for any text, and alone on a line for any lines or none.
func (e exchange) matches(output string) bool {
	pattern := strings.NewReplacer(`\.\.\.`, ".*").Replace(regexp.QuoteMeta(e.shown))
	pattern = strings.NewReplacer("\n.*\n", "\n(.*\n)?").Replace("\n" + pattern + "\n")
	return regexp.MustCompile(`(?s)\A` + pattern + `\z`).MatchString("\n" + strings.TrimSuffix(output, "\n") + "\n")
}

// sandboxShell runs a script in an empty folder, with this tree's programs and none of the developer's settings.
func sandboxShell(t *testing.T, script string) (string, error) {
	t.Helper()
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + binaryPath(t), "LOGNAME=operator"}
	output, err := shell.CombinedOutput()
	return string(output), err
}

func blocksOf(page, language string) (blocks []string) {
	for _, found := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, found[1])
	}
	return blocks
}

// TestReadme follows each way in on a host that is as the README supposes.
func TestReadme(t *testing.T) {
	t.Parallel()
	page := read(t, "../README.md")
	specs, ways := blocksOf(page, "yaml"), blocksOf(page, "sh")
	if len(specs) != 1 || len(ways) != 3 {
		t.Fatalf("the README has %d specs and %d blocks of commands; this test runs 1 and 3", len(specs), len(ways))
	}
	for name, way := range map[string]struct{ host, before, commands, want string }{
		"sled": {"--u2 2", `cat > crucible.yaml <<'EOF'
` + specs[0] + `EOF
cat > agent.xml <<'EOF'
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="agent"><service name="oxide/crucible/agent" type="service" version="1">
<exec_method type="method" name="start" exec=":true" timeout_seconds="10"/>
</service></service_bundle>
EOF
sledsim image crucible.tar.gz agent.xml`, ways[0], "2 zones: 2 running\n"},
		"omnios": {"--plain", `zonecfg -z web "create; set brand=sparse; set zonepath=$PWD/host/rpool/web; set autoboot=true"
zoneadm -z web install
zoneadm -z web boot`, ways[1], "1 zone: 1 running\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output, err := sandboxShell(t, strings.Join([]string{
				"set -e", "sledsim create host " + way.host, ". host/env", "svcadm disable -s sledctl/replay",
				way.before, way.commands, "echo @@@", "sledctl status --check --verify",
			}, "\n"))
			if err != nil || !strings.Contains(output, "@@@\n"+way.want) {
				t.Errorf("%v; want the status %q after:\n%s\nbut it printed:\n%s", err, way.want, way.commands, output)
			}
		})
	}
	// This is a part of make test, and test/ship runs the demo.
	makefile := read(t, "../Makefile")
	for line := range strings.Lines(ways[2]) {
		if words := strings.Fields(line); words[0] != "make" || !strings.Contains(makefile, "\n"+words[1]+":") {
			t.Errorf("the Makefile has no target for: %s", line)
		}
	}
}

// TestTutorial types the tutorial's commands into one shell, and compares what each prints.
func TestTutorial(t *testing.T) {
	t.Parallel()
	const divider = "@@@\n"
	exchanges := exchangesOf(read(t, "../docs/tutorial.md"))
	var script strings.Builder
	for _, e := range exchanges {
		script.WriteString(e.command + "\ntest $? = 0 || exit\necho " + divider)
	}
	all, err := sandboxShell(t, script.String())
	outputs := strings.Split(all, divider)
	if err != nil || len(exchanges) == 0 {
		t.Fatalf("%v, after %d of %d commands:\n%s", err, len(outputs)-1, len(exchanges), all)
	}
	for i, e := range exchanges {
		if !e.matches(outputs[i]) {
			t.Errorf("$ %s\nprinted:\n%s\nbut the tutorial shows:\n%s", e.command, outputs[i], e.shown)
		}
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	commandLine := regexp.MustCompile("(?m)(?:^(?:SLEDCTL_\\S+ )?|`)sledctl ([a-z][^`#>|\n]*)")
	for _, page := range []string{"boot", "fleets", "ledger", "omnios", "operating", "recovery", "scripting"} {
		for _, found := range commandLine.FindAllStringSubmatch(read(t, "../docs/"+page+".md"), -1) {
			words, err := shellquote.Split(strings.ReplaceAll(found[1], "$seen", "1"))
			if err != nil {
				t.Fatal(err)
			}
			command, rest, err := cmd.NewRoot(cmd.Streams{Out: io.Discard, Err: io.Discard}).Find(words)
			if err == nil {
				err = command.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("docs/%s.md: sledctl %s: %v", page, found[1], err)
			}
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range append(pages, "../README.md", "../CHANGELOG.md") {
		for _, found := range link.FindAllStringSubmatch(read(t, page), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(found[1], filepath.Base(page))), found[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(title []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func TestTheScriptingPageIsComplete(t *testing.T) {
	page := read(t, "../docs/scripting.md")
	var words []string
	for _, shape := range []reflect.Type{reflect.TypeFor[report.Result](), reflect.TypeFor[report.ZoneReport](), reflect.TypeFor[report.Forecast]()} {
		for field := range shape.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" && field.IsExported() {
				words = append(words, "`"+name+"`")
			}
		}
	}
	for _, need := range facts.Needs {
		words = append(words, "`"+string(need)+"`")
	}
	for code := range cmd.ExitMeanings {
		words = append(words, "| "+strings.TrimPrefix(code.Error(), "exit ")+" |")
	}
	for _, word := range words {
		if !strings.Contains(page, word) {
			t.Errorf("docs/scripting.md lacks %s", word)
		}
	}
}

func TestEveryExampleIsLaunched(t *testing.T) {
	script := read(t, "testdata/script/examples.txtar")
	examples, err := filepath.Glob("../examples/*.yaml")
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		if name := filepath.Base(example); !regexp.MustCompile(`(?m)^sledctl launch .*` + regexp.QuoteMeta(name)).MatchString(script) {
			t.Errorf("examples.txtar does not launch %s", name)
		}
	}
}
