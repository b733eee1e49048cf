// Command resident runs the simulated commands that a farm's relays send to the socket on its descriptor 3. It ends
// with its standard input.
package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/sim/tool"
)

func main() {
	debug.SetGCPercent(1000) // it keeps next to nothing between commands
	listener, err := net.FileListener(os.NewFile(3, "socket"))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for {
		conn, err := listener.(*net.UnixListener).AcceptUnix()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer conn.Close()
			// A relay that still lives reports the lack of a reply.
			if reply, err := serve(conn); err == nil {
				_, _ = conn.Write(reply)
			}
		}()
	}
}

func serve(conn *net.UnixConn) (reply []byte, err error) {
	request, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := conn.ReadMsgUnix(request, rights)
	messages, _ := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(err, errors.New("no streams came"))
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	var streams []*os.File
	for _, fd := range fds {
		stream := os.NewFile(uintptr(fd), "stream")
		defer stream.Close()
		streams = append(streams, stream)
	}
	rest, err := io.ReadAll(conn)
	if err != nil {
		return nil, err
	}
	words := strings.Split(string(request)+string(rest), "\x00")
	dir := filepath.Dir(filepath.Dir(words[0]))

	// Quiet waits for this lock once the relays have gone, so nothing may start for one that was killed meanwhile.
	sandbox, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer sandbox.Close()
	if err := unix.Flock(int(sandbox.Fd()), unix.LOCK_SH); err != nil {
		return nil, err
	}
	if _, err := conn.Write(nil); err != nil {
		return nil, err
	}
	var read bytes.Buffer
	exit, ran := sim.RunUnlessFaulted(&tool.Call{
		Dir: dir, Name: filepath.Base(words[1]), Args: words[2:],
		Stdin: io.TeeReader(streams[0], &read), Stdout: streams[1], Stderr: streams[2],
	})
	if !ran {
		return append([]byte{'r'}, read.Bytes()...), nil
	}
	return []byte{'x', byte(exit)}, nil
}
