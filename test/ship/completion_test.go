package ship

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/test/testhost"
)

const bashCompletion = "/usr/share/bash-completion/bash_completion"

// Each shell runs on a terminal, finds the installed script as it would any other, and gets real key presses.
func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	s.launch(0, "{name: web, images: demo.tar.gz, labels: {role: frontend}}")
	s.launch(0, `{name: "store_${pool}", each_pool: "oxp_*", images: demo.tar.gz, labels: {tier: cold}}`)
	s.launch(3, `{name: "spare_${pool}", each_pool: "none_*", min_pools: 1, images: demo.tar.gz}`)
	pool := "oxp_" + must(os.ReadDir(filepath.Join(s.dir, "pool/ext")))[0].Name()
	prefix := s.installed()

	keys, want := "", ""
	for _, line := range [][2]string{
		{"lau", "launch"},
		{"ledger rep", "ledger repair"},
		{"stop --sel", "stop --selector"},
		{"stop w", "stop web"},
		{"logs store_" + pool[:20], "logs store_" + pool},
		{"status --pool " + pool[:20], "status --pool " + pool},
		{"stop -l ro", "stop -l role=frontend"},
		{"stop -l tier=", "stop -l tier=cold"},
		{"stop spa", "stop spare_${pool}"},
		{"launch -f dem", "launch -f demo.yaml"},
	} {
		keys, want = keys+"sledctl "+line[0]+"\t\n", want+line[1]+"\n"
	}

	for shell, start := range map[string]struct{ command, file, text string }{
		"bash": {"bash --rcfile rc", "rc", ". " + bashCompletion},
		"zsh":  {"zsh -d", ".zshrc", "fpath+=$XDG_DATA_DIRS/zsh/site-functions; autoload compinit; compinit -u -D"},
		"fish": {"fish", ".config/fish/config.fish", "set fish_autosuggestion_enabled 0"},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			tool(t, shell)
			if _, err := os.Stat(bashCompletion); err != nil && shell == "bash" {
				absent(t, "bash-completion")
			}
			u := newUser(t)
			// This sledctl completes like the real one, and only notes any other command line.
			stub := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = __complete ] && exec '%s' \"$@\"\necho \"$*\" >>typed\n", testhost.Binary(t, "sledctl"))
			for name, text := range map[string]string{
				start.file: start.text, "stub/sledctl": stub, "demo.yaml": "",
				// Without this folder, fish starts to index every man page.
				".local/share/fish/generated_completions/none": "",
			} {
				path := filepath.Join(u.dir, name)
				check(t, os.MkdirAll(filepath.Dir(path), 0o755))
				check(t, os.WriteFile(path, []byte(text), 0o755))
			}
			u = u.with("TERM=vt100", "XDG_DATA_DIRS="+prefix+"/share", "PATH="+u.dir+"/stub:"+os.Getenv("PATH"), "SLEDCTL_CONFIG="+s.dir+"/sledctl.toml")
			terminal := u.command(tool(t, "script"), "-qec", start.command, "/dev/null")
			terminal.Stdin = strings.NewReader(keys + "exit\n")
			screen := u.wantExit(0, terminal)
			typed, _ := os.ReadFile(filepath.Join(u.dir, "typed"))
			if diff := cmp.Diff(want, string(typed)); diff != "" {
				t.Errorf("(-want +got):\n%s\nthe screen: %q", diff, screen)
			}
		})
	}
}
