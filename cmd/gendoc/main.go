// Gendoc owns man/ and completions/: it writes them from the tree of commands and from the manual. Its output depends
// on nothing else, and sledctl may not import it.
//
//	gendoc DOCS OUT
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/cmd"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: gendoc DOCS OUT")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "gendoc:", err)
		os.Exit(1)
	}
}

func generate(docs, out string) error {
	root := cmd.NewRoot(cmd.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	pages := map[string][]byte{}
	if err := addCommandPages(pages, root); err != nil {
		return err
	}
	for name, summary := range topics {
		markdown, err := os.ReadFile(filepath.Join(docs, name+".md"))
		if err != nil {
			return err
		}
		pages["sledctl-"+name+".5"] = topicPage(name, summary, string(markdown))
	}
	scripts, err := completions(root)
	if err != nil {
		return err
	}
	return errors.Join(replaceDir(filepath.Join(out, "man"), pages), replaceDir(filepath.Join(out, "completions"), scripts))
}

func completions(root *cobra.Command) (map[string][]byte, error) {
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	return map[string][]byte{"sledctl.bash": bash.Bytes(), "_sledctl": zsh.Bytes(), "sledctl.fish": fish.Bytes()}, err
}

// replaceDir leaves no page of a command that is gone.
func replaceDir(dir string, files map[string][]byte) error {
	err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755))
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return err
}
