package zonex

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

type entry struct {
	kind       byte
	name, text string // text is a file's contents or a link's target
}

var metadata = entry{tar.TypeReg, "oxide.json", `{"v":"1","t":"layer","i":{"a":"b"}}`}

func layer(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var image bytes.Buffer
	zipped := gzip.NewWriter(&image)
	archive := tar.NewWriter(zipped)
	for _, e := range entries {
		header, contents := tar.Header{Typeflag: e.kind, Name: e.name, Linkname: e.text}, ""
		if e.kind == tar.TypeReg {
			header.Linkname, header.Size, contents = "", int64(len(e.text)), e.text
		}
		headerErr := archive.WriteHeader(&header)
		if _, err := archive.Write([]byte(contents)); errors.Join(headerErr, err) != nil {
			t.Fatal(headerErr, err)
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return image.Bytes()
}

func goodLayer(t testing.TB) []byte {
	return layer(t,
		entry{tar.TypeDir, "root/", ""}, entry{tar.TypeReg, "root/a..b", "text"}, metadata,
		entry{tar.TypeSymlink, "root/soft", "../../elsewhere"}, entry{tar.TypeLink, "root/hard", "root/a..b"},
		entry{tar.TypeFifo, "rootless/ignored", ""})
}

func unwatched(file io.Reader, _ int64) io.Reader { return file }

func TestCheckImage(t *testing.T) {
	good := goodLayer(t)
	badSum := bytes.Clone(good)
	badSum[len(badSum)-8] ^= 1
	for name, tc := range map[string]struct {
		image []byte
		cause string
	}{
		"good":          {good, ""},
		"padded":        {append(bytes.Clone(good), 0, 0, 0), ""},
		"empty":         {nil, "not a gzipped"},
		"text":          {[]byte("<html>not found</html>"), "not a gzipped"},
		"half":          {good[:len(good)/2], "cut short"},
		"last byte":     {good[:len(good)-1], "cut short"},
		"checksum":      {badSum, "damaged"},
		"no metadata":   {layer(t, entry{tar.TypeDir, "root/", ""}), "no file named"},
		"dot slash":     {layer(t, entry{tar.TypeReg, "./oxide.json", metadata.text}), "no file named"},
		"baseline":      {layer(t, entry{tar.TypeReg, "oxide.json", `{"v":"1","t":"baseline"}`}), `"baseline"`},
		"version":       {layer(t, entry{tar.TypeReg, "oxide.json", `{"v":"2","t":"layer"}`}), `"2"`},
		"not JSON":      {layer(t, entry{tar.TypeReg, "oxide.json", metadata.text + "x"}), "cannot read oxide.json"},
		"device":        {layer(t, metadata, entry{tar.TypeChar, "root/dev/x", ""}), "root/dev/x"},
		"climbs":        {layer(t, metadata, entry{tar.TypeReg, "root/../x", ""}), "has .."},
		"link outside":  {layer(t, metadata, entry{tar.TypeLink, "root/x", "/etc/motd"}), "outside root/"},
		"link climbing": {layer(t, metadata, entry{tar.TypeLink, "root/x", "root/../y"}), "outside root/"},
	} {
		path := filepath.Join(t.TempDir(), "image")
		if err := os.WriteFile(path, tc.image, 0o600); err != nil {
			t.Fatal(err)
		}
		err := CheckImage(path, unwatched)
		if (err == nil) != (tc.cause == "") || err != nil && !strings.Contains(err.Error(), tc.cause) {
			t.Errorf("%s: got %v, want %q", name, err, tc.cause)
		}
	}
}

func TestCheckImageOfNonFiles(t *testing.T) {
	dir := t.TempDir()
	fifo := filepath.Join(dir, "fifo")
	if err := CheckImage(fifo, unwatched); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, fifo} {
		if err := CheckImage(path, unwatched); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestFindBaseline(t *testing.T) {
	half, whole := t.TempDir(), t.TempDir()
	for _, path := range []string{half + "/gzonly.txt", whole + "/gzonly.txt", whole + "/files.tar.gz"} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if dir, ok := FindBaseline([]string{half + "/absent", half, whole}); !ok || dir != whole {
		t.Errorf("got %q, %v; want %q", dir, ok, whole)
	}
	if dir, ok := FindBaseline([]string{half}); ok {
		t.Errorf("found a baseline in %q", dir)
	}
}

func FuzzCheckLayer(f *testing.F) {
	f.Add(goodLayer(f))
	f.Add(layer(f))
	f.Fuzz(func(t *testing.T, image []byte) {
		if checkLayer(bytes.NewReader(image)) == nil && !bytes.HasPrefix(image, []byte("\x1f\x8b")) {
			t.Error("accepted a file that is not gzipped")
		}
	})
}
