package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

type asItIs struct{ io.Writer }

func (asItIs) Close() error { return nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var packers = map[string]func(io.Writer) io.WriteCloser{
	"raw":  func(w io.Writer) io.WriteCloser { return asItIs{w} },
	"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"xz":   func(w io.Writer) io.WriteCloser { return must(xz.WriterConfig{DictCap: 1 << 16}.NewWriter(w)) },
	"zstd": func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) },
}

func pack(t testing.TB, format string, content []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := packers[format](&packed)
	_, err := w.Write(content)
	check(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

// imageAndDisk makes an image's file, and a new disk of a size.
func imageAndDisk(t testing.TB, stored []byte, size int) (image, disk string) {
	t.Helper()
	folder := t.TempDir()
	image, disk = filepath.Join(folder, "image"), filepath.Join(folder, "disk")
	check(t, errors.Join(os.WriteFile(image, stored, 0o600), os.WriteFile(disk, nil, 0o600), os.Truncate(disk, int64(size))))
	return image, disk
}

func mostlyZeros(size int) []byte {
	content := make([]byte, size)
	copy(content, "boot sector")
	copy(content[3*blockSize-4:], "across two blocks")
	content[size-1] = 1
	return content
}

func TestWriteDisk(t *testing.T) {
	content := mostlyZeros(16*blockSize + 512)
	for format := range packers {
		// In two parts, as parallel compressors write.
		stored := slices.Concat(pack(t, format, content[:1000]), pack(t, format, content[1000:]))
		image, disk := imageAndDisk(t, stored, len(content))
		var done, total int64
		check(t, WriteDisk(t.Context(), image, disk, func(d, of int64) { done, total = d, of }))
		if got, err := os.ReadFile(disk); err != nil || !bytes.Equal(got, content) || done != int64(len(stored)) || total != done {
			t.Errorf("%s: the disk differs, or progress ended at %d of %d (%v)", format, done, total, err)
		}
		var stat syscall.Stat_t
		if err := syscall.Stat(disk, &stat); err != nil || stat.Blocks*512 > 5*blockSize {
			t.Errorf("%s: %d sectors are allocated (%v)", format, stat.Blocks, err)
		}

		check(t, os.Truncate(disk, int64(len(content)-1)))
		if err := WriteDisk(t.Context(), image, disk, nil); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, on a smaller disk: %v", format, err)
		}
	}
}

func TestWriteDiskUnpacksBzip2(t *testing.T) {
	image, disk := imageAndDisk(t, []byte("\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xe9\xa9\xa1\xcb\x00\x00\x00\x91\x80\x40\x00\x1a\x00\x9c\x00\x20\x00\x31\x0c\x08\x20\x31\xa8\x46\x34\x54\xc3\xc5\xdc\x91\x4e\x14\x24\x3a\x6a\x68\x72\xc0"), len("boot sector"))
	check(t, WriteDisk(t.Context(), image, disk, nil))
	if got, err := os.ReadFile(disk); string(got) != "boot sector" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOtherFormatsAreRefusedUnwritten(t *testing.T) {
	for start, want := range map[string]string{
		"QFI\xfb\x00\x00\x00\x03":          "a qcow2 image; convert it with: qemu-img",
		strings.Repeat("x", 257) + "ustar": "a tar archive",
		"":                                 "it is empty",
	} {
		for format := range packers {
			image, disk := imageAndDisk(t, pack(t, format, []byte(start)), 512)
			err := WriteDisk(t.Context(), image, disk, nil)
			if got, _ := os.ReadFile(disk); !errors.Is(err, ErrFormat) || !strings.Contains(err.Error(), want) || !bytes.Equal(got, zeroBlock[:512]) {
				t.Errorf("%s of %.8q: %v", format, start, err)
			}
		}
	}
}

func TestAnImageThatIsCutShortFails(t *testing.T) {
	for _, format := range []string{"gzip", "xz", "zstd"} {
		stored := pack(t, format, bytes.Repeat([]byte("a sector"), 1000))
		image, disk := imageAndDisk(t, stored, blockSize)
		for size := len(stored) - 1; size >= len("\xfd7zXZ\x00"); size-- {
			check(t, os.Truncate(image, int64(size)))
			if err := WriteDisk(t.Context(), image, disk, nil); err == nil {
				t.Errorf("%s: %d of %d bytes passed", format, size, len(stored))
			}
		}
	}
}

func TestWriteDiskCanBeInterrupted(t *testing.T) {
	for format := range packers {
		image, disk := imageAndDisk(t, pack(t, format, mostlyZeros(4*blockSize)), 4*blockSize)
		ctx, cancel := context.WithCancel(t.Context())
		if err := WriteDisk(ctx, image, disk, func(int64, int64) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", format, err)
		}
		cancel()
	}
}

func TestWriteDiskMakesNoDevice(t *testing.T) {
	image, disk := imageAndDisk(t, []byte("boot sector"), 0)
	if err := WriteDisk(t.Context(), image, disk+"-absent", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkWriteDisk(b *testing.B) {
	const size = 64 << 20
	for format := range packers {
		b.Run(fmt.Sprint(format, " of mostly zeros"), func(b *testing.B) {
			image, disk := imageAndDisk(b, pack(b, format, mostlyZeros(size)), size)
			b.SetBytes(size)
			for b.Loop() {
				check(b, WriteDisk(b.Context(), image, disk, nil))
			}
		})
	}
}
