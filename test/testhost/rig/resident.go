package rig

import (
	_ "embed" // for the relay
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/test/testhost"
)

//go:embed testdata/relay.c
var relaySource string

// NewResidentFarm is NewFarm at far less cost a command: one resident simulator does the work of all that no fault
// aims at. Such a command runs to its end even if it is killed, so this does not suit a test in which sledctl calls
// off a change. With prebuilt binaries, or without Linux and a C compiler, it is NewFarm.
func NewResidentFarm(t testing.TB) *Farm {
	t.Helper()
	farm := NewFarm(t)
	if os.Getenv(testhost.BinEnv) != "" || runtime.GOOS != "linux" {
		return farm
	}
	relay, address := filepath.Join(farm.dir, "relay"), filepath.Join(farm.dir, "socket")
	compile := exec.Command("cc", "-O", "-static", fmt.Sprintf("-DSOCKET=%q", address), "-o", relay, "-x", "c", "-")
	compile.Stdin = strings.NewReader(relaySource)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Logf("running without a resident: %v\n%s", err, out)
		return farm
	}
	farm.relay = relay
	must := (&Rig{T: t}).Must
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	must(err)
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	must(err)
	defer socket.Close()
	resident := exec.Command(testhost.Binary(t, "resident"))
	resident.Env, resident.Stderr, resident.ExtraFiles = []string{}, os.Stderr, []*os.File{socket}
	lifeline, err := resident.StdinPipe()
	must(errors.Join(err, resident.Start()))
	t.Cleanup(func() { must(errors.Join(lifeline.Close(), resident.Wait())) })
	return farm
}
