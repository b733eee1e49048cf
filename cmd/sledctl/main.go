// Command sledctl launches, stops and replays zones on an illumos host.
package main

import (
	"os"

	"github.com/sledctl/sledctl/cmd"
)

func main() {
	os.Exit(cmd.Main(os.Args[1:], cmd.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
