package zfsx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/run"
)

// ContentKind is the kind of thing that a disk holds.
type ContentKind string

// What Examine can find. Only a Blank disk may be given to CreatePool.
const (
	Blank           ContentKind = "nothing"
	HoldsTable      ContentKind = "a partition table"
	HoldsPool       ContentKind = "a pool"
	HoldsFilesystem ContentKind = "a file system"
	HoldsData       ContentKind = "data of an unknown kind"
	Unreadable      ContentKind = "something that cannot be read"
)

// Contents is what a disk holds.
type Contents struct {
	Kind ContentKind
	// Detail is a pool's name, a file system's type, or why the disk is Unreadable.
	Detail string
}

func (c Contents) String() string {
	if c.Detail == "" {
		return string(c.Kind)
	}
	return fmt.Sprintf("%s (%s)", c.Kind, c.Detail)
}

// Examine looks at a disk, named as Disks names it, and writes nothing. The host's /dev is in hostRoot.
func (z *ZFS) Examine(ctx context.Context, hostRoot, disk string) (Contents, error) {
	if err := checkDisk(disk); err != nil {
		return Contents{}, err
	}
	device := "/dev/rdsk/" + disk
	contents, err := z.identify(ctx, device)
	if err == nil && contents.Kind == Blank {
		contents, err = z.sample(ctx, filepath.Join(hostRoot, device+"p0"))
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, run.ErrNoTool) {
		return Contents{Unreadable, err.Error()}, nil
	}
	return contents, err
}

// identify finds what illumos's own tools know.
func (z *ZFS) identify(ctx context.Context, device string) (Contents, error) {
	label, labelErr := z.query(ctx, "prtvtoc", "-h", device+"p0")
	if failure, ok := errors.AsType[*run.Error](labelErr); ok && failure.Exit != 1 {
		return Contents{}, labelErr
	}
	// An fdisk table of another system's makes prtvtoc fail just as an I/O error does, but its partitions open.
	found, parts := Contents{Kind: Blank}, []string{"p0", "p1", "p2", "p3", "p4"}
	if own, madeUp := parseLabel(label.Stdout); labelErr == nil && !madeUp {
		found, parts = Contents{Kind: HoldsTable}, own
	}
	for _, part := range parts {
		out, err := z.query(ctx, "fstyp", "-a", device+part)
		kind, _, _ := strings.Cut(out.Stdout, "\n")
		switch {
		case kind == "zfs":
			_, name, _ := strings.Cut(out.Stdout, "\nname: '")
			name, _, _ = strings.Cut(name, "'\n")
			return Contents{HoldsPool, name}, nil
		case kind != "":
			return Contents{HoldsFilesystem, kind}, nil
		case strings.Contains(out.Stderr, "(cannot open device)"):
		case !strings.Contains(out.Stderr, "(no matches)"):
			return Contents{}, cmp.Or(err, badListing("fstyp", "it says nothing of %s", device+part))
		case part != "p0":
			found.Kind = HoldsTable
		}
	}
	// The kernel makes up no label for a disk of over 2^32 blocks.
	if found.Kind == Blank && labelErr != nil && !strings.Contains(label.Stderr, ": Invalid VTOC") {
		return Contents{}, labelErr
	}
	return found, nil
}

// HasPoolLabel reports whether a disk is known to have the partition table that zpool writes.
func (z *ZFS) HasPoolLabel(ctx context.Context, disk string) bool {
	label, err := z.query(ctx, "prtvtoc", "-h", "/dev/rdsk/"+disk+"p0")
	// poolLabel matches the slices that zpool gives a whole disk: one for ZFS, and the reserved one.
	poolLabel := regexp.MustCompile(`^ *0 +4 +00 +256 +[0-9]+ +[0-9]+ *\n *8 +11 +00( +[0-9]+){3} *\n$`)
	return err == nil && poolLabel.MatchString(label.Stdout)
}

// parseLabel reads the slices that prtvtoc -h prints.
func parseLabel(text string) (parts []string, madeUp bool) {
	// madeUpSlice matches the number, tag, flags and first sector of a slice in the label that the kernel makes up for a
	// disk that has none: the whole disk, once or twice, the boot cylinder, and the alternate sectors.
	madeUpSlice := regexp.MustCompile(`^ *(0 +0 +00 +0|2 +5 +01 +0|8 +1 +01 +0|9 +9 +00 +[0-9]+) `)
	madeUp = true
	for line := range strings.Lines(text) {
		number, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		parts, madeUp = append(parts, "s"+number), madeUp && madeUpSlice.MatchString(line)
	}
	return parts, madeUp && slices.Contains(parts, "s2") && slices.Contains(parts, "s8")
}

// sample reads a disk's start, since fstyp knows none of Linux's file systems, takes an I/O error for no match, and
// cannot open a large disk that has no label.
func (z *ZFS) sample(ctx context.Context, device string) (Contents, error) {
	ctx, cancel := context.WithTimeout(ctx, z.runner.Timeouts().Query)
	defer cancel()
	start, done := make([]byte, 1<<20), make(chan error, 1)
	go func() {
		file, err := os.OpenFile(device, fileio.ReadNoWait, 0)
		if err == nil {
			defer file.Close()
			_, err = io.ReadFull(file, start)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return Contents{}, fmt.Errorf("reading %s: %w", device, ctx.Err())
	case err := <-done:
		// prtvtoc has just opened it, so a device that is missing has left, and zpool will not find it either.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return Contents{}, err
		}
	}
	// Flash that was never written reads as all zeros or all ones.
	if start[0] != 0 && start[0] != 0xff || bytes.Count(start, start[:1]) < len(start) {
		return Contents{Kind: HoldsData}, nil
	}
	return Contents{Kind: Blank}, nil
}
