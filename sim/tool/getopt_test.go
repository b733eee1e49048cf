package tool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim/tool"
)

func TestGetopt(t *testing.T) {
	for line, want := range map[string]string{
		"-Ho name a": "[{72 } {111 name}] [a] <nil>",
		"-oname":     "[{111 name}] [] <nil>",
		"a -H":       "[] [a -H] <nil>",
		"-- -H":      "[] [-H] <nil>",
		"-":          "[] [-] <nil>",
		"-x":         "[] [] illegal option -- x",
		"-o":         "[] [] option requires an argument -- o",
	} {
		options, operands, err := tool.Getopt(strings.Fields(line), "Ho:")
		if got := fmt.Sprint(options, operands, err); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
