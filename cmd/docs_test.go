package cmd_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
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
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(page, -1) {
		for _, text := range strings.Split(block[1], "\n$ ")[1:] {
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

// TestTutorial types the tutorial's commands into one shell, and compares what each prints.
func TestTutorial(t *testing.T) {
	t.Parallel()
	const divider = "@@@\n"
	exchanges := exchangesOf(read(t, "../docs/tutorial.md"))
	var script strings.Builder
	for _, e := range exchanges {
		script.WriteString(e.command + "\ntest $? = 0 || exit\necho " + divider)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", script.String())
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + binaryPath(t), "LOGNAME=operator"}
	all, err := shell.CombinedOutput()
	outputs := strings.Split(string(all), divider)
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
	for _, page := range []string{"omnios", "operating", "recovery", "scripting"} {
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
