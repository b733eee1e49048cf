package fileio

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOpenRegular(t *testing.T) {
	dir := t.TempDir()
	plain, fifo := filepath.Join(dir, "plain"), filepath.Join(dir, "fifo")
	if err := errors.Join(os.WriteFile(plain, []byte("text"), 0o600), unix.Mkfifo(fifo, 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{dir: ErrNotRegular, fifo: ErrNotRegular, plain + "2": fs.ErrNotExist} {
		if file, _, err := OpenRegular(os.OpenFile, path); file != nil || !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", path, err, want)
		}
	}
	file, info, err := OpenRegular(os.OpenFile, plain)
	if err != nil || info.Size() != 4 || file.Close() != nil {
		t.Errorf("a regular file gave %v, %v", info, err)
	}
}
