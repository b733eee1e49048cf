package fetch

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/meter"
)

var (
	// ErrTooLarge means that an image does not fit its disk.
	ErrTooLarge = errors.New("the image is larger than the disk")
	// ErrFormat means that an image is not raw, so that a guest could not boot from a copy of it.
	ErrFormat = errors.New("not a raw disk image")
)

const (
	blockSize = 128 << 10
	// maxWindow bounds a decompressor's memory, and admits every preset of xz and zstd.
	maxWindow = 128 << 20
)

var zeroBlock [blockSize]byte

// otherFormats are known by a mark near their start.
var otherFormats = []struct {
	at                 int
	mark, name, advice string
}{
	{0, "QFI\xfb", "a qcow2 image", convert},
	{0, "KDMV", "a VMDK image", convert},
	{0, "vhdxfile", "a VHDX image", convert},
	{0, "conectix", "a VHD image", convert},
	{64, "\x7f\x10\xda\xbe", "a VDI image", convert},
	{0, "PK\x03\x04", "a zip archive", "take the disk out of it"},
	{8, "\xac\xcb\xba\xf5\x02\x00\x00\x00", "a ZFS send stream", "receive it with zfs recv, and name the volume"},
	{257, "ustar", "a tar archive", "take the disk out of it"},
}

const convert = "convert it with: qemu-img convert -O raw IMAGE IMAGE.raw"

// WriteDisk copies a raw image, which may be compressed with gzip, bzip2, xz or zstd, onto a device and syncs it.
// Blocks of zeros are not written, so the device must be new, or hold only an unfinished copy of the same image.
// progress, which may be nil, counts bytes of the image's file.
func WriteDisk(ctx context.Context, image, device string, progress func(done, total int64)) error {
	if err := writeDisk(ctx, image, device, progress); err != nil {
		return fmt.Errorf("writing %s to %s: %w", image, device, err)
	}
	return nil
}

func writeDisk(ctx context.Context, image, device string, progress func(done, total int64)) error {
	file, info, err := fileio.OpenRegular(os.OpenFile, image)
	if errors.Is(err, fileio.ErrNotRegular) {
		return fmt.Errorf("%w: it is not a regular file", ErrFormat)
	} else if err != nil {
		return err
	}
	defer file.Close()
	stored := bufio.NewReaderSize(meter.Reader(ctx, file, info.Size(), progress), blockSize)
	unpacked, err := unpack(stored)
	if err != nil {
		return err
	}
	raw := stored
	if unpacked != nil {
		raw = bufio.NewReaderSize(meter.Reader(ctx, unpacked, 0, nil), blockSize)
	}
	if err := checkRaw(raw); err != nil {
		return err
	}

	target, err := os.OpenFile(device, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer target.Close()
	disk := &sparseWriter{to: target}
	if disk.size, err = target.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if unpacked == nil && info.Size() > disk.size {
		return fmt.Errorf("%w: %d bytes, against %d", ErrTooLarge, info.Size(), disk.size)
	}
	blocks := bufio.NewWriterSize(disk, blockSize)
	if _, err := blocks.ReadFrom(raw); err != nil {
		return err
	}
	if err := blocks.Flush(); err != nil {
		return err
	}
	return errors.Join(target.Sync(), target.Close())
}

// unpack returns nil for a file that is not compressed.
func unpack(stored *bufio.Reader) (io.Reader, error) {
	switch start, err := peek(stored); {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(start, []byte("\x1f\x8b\x08")):
		return gzip.NewReader(stored)
	case bytes.HasPrefix(start, []byte("BZh")):
		return bzip2.NewReader(stored), nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return xz.NewReader(stored, maxWindow)
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")), bytes.HasPrefix(start, []byte("\x50\x2a\x4d\x18")): // the second is pzstd's
		// With no goroutines of its own it needs no closing.
		return zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	}
	return nil, nil
}

func checkRaw(raw *bufio.Reader) error {
	start, err := peek(raw)
	if len(start) == 0 && err == nil {
		return fmt.Errorf("%w: it is empty", ErrFormat)
	}
	for _, format := range otherFormats {
		if bytes.HasPrefix(start[min(format.at, len(start)):], []byte(format.mark)) {
			return fmt.Errorf("%w: it is %s; %s", ErrFormat, format.name, format.advice)
		}
	}
	return err
}

// peek returns the first sector, or as much of it as there is.
func peek(r *bufio.Reader) ([]byte, error) {
	start, err := r.Peek(512)
	if errors.Is(err, io.EOF) {
		return start, nil
	}
	return start, err
}

// sparseWriter takes up to a block at a time, and passes over one that is all zeros.
type sparseWriter struct {
	to           io.WriterAt
	offset, size int64
}

func (w *sparseWriter) Write(block []byte) (int, error) {
	at := w.offset
	if w.offset += int64(len(block)); w.offset > w.size {
		return 0, fmt.Errorf("%w, which has %d bytes", ErrTooLarge, w.size)
	}
	if bytes.Equal(block, zeroBlock[:len(block)]) {
		return len(block), nil
	}
	return w.to.WriteAt(block, at)
}
