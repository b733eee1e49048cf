package zonex

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/fileio"
)

const (
	metadataFile    = "oxide.json"
	maxMetadataSize = 1 << 20
)

// BaselineFiles are what the omicron1 brand needs in a baseline folder before it can install.
var BaselineFiles = []string{"files.tar.gz", "gzonly.txt"}

// FindBaseline returns the first of dirs that has all of BaselineFiles.
func FindBaseline(dirs []string) (dir string, ok bool) {
	for _, dir := range dirs {
		lacks := func(file string) bool {
			info, err := os.Stat(filepath.Join(dir, file))
			return err != nil || !info.Mode().IsRegular()
		}
		if !slices.ContainsFunc(BaselineFiles, lacks) {
			return dir, true
		}
	}
	return "", false
}

// CheckImage reads a whole omicron1 layer and reports what would make the brand refuse it. A missing file is
// fs.ErrNotExist. Whether each entry's folder exists is not checked, since the baseline or another layer may bring it.
// It reads through watched, which may count the bytes or end the reading.
func CheckImage(path string, watched func(file io.Reader, size int64) io.Reader) error {
	file, info, err := fileio.OpenRegular(os.OpenFile, path)
	if errors.Is(err, fileio.ErrNotRegular) {
		return fmt.Errorf("image %w", err)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := checkLayer(watched(file, info.Size())); err != nil {
		return fmt.Errorf("image %s: %w", path, err)
	}
	return nil
}

func checkLayer(image io.Reader) error {
	unzipped, err := gzip.NewReader(image)
	if err != nil {
		return fmt.Errorf("not a gzipped tar file: %w", err)
	}
	unzipped.Multistream(false) // the brand reads only the first member
	archive := tar.NewReader(unzipped)
	described := false
	for {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			if _, err := io.Copy(io.Discard, unzipped); err != nil { // gzip's checksum comes last
				return fmt.Errorf("the archive is damaged or cut short: %w", err)
			}
			if !described {
				return fmt.Errorf(`not an omicron1 layer: it has no file named exactly %s, holding {"v":"1","t":"layer"}`, metadataFile)
			}
			return nil
		case err != nil:
			return fmt.Errorf("the archive is damaged or cut short: %w", err)
		case !described && entry.Name == metadataFile && entry.Typeflag == tar.TypeReg:
			described, err = true, checkMetadata(archive)
		case underRoot(entry.Name):
			err = checkEntry(entry)
		}
		if err != nil {
			return err
		}
	}
}

func checkMetadata(file io.Reader) error {
	var metadata struct {
		Version string `json:"v"`
		Type    string `json:"t"`
	}
	text, err := io.ReadAll(io.LimitReader(file, maxMetadataSize))
	if err == nil {
		err = json.Unmarshal(text, &metadata)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", metadataFile, err)
	}
	if metadata.Version != "1" || metadata.Type != "layer" {
		return fmt.Errorf(`not an omicron1 layer: %s has version %.20q and type %.20q, not "1" and "layer"`,
			metadataFile, metadata.Version, metadata.Type)
	}
	return nil
}

func checkEntry(entry *tar.Header) error {
	if climbs(entry.Name) {
		return fmt.Errorf("entry %.200q has .. in its path", entry.Name)
	}
	switch entry.Typeflag {
	case tar.TypeDir, tar.TypeReg, tar.TypeSymlink:
		return nil
	case tar.TypeLink:
		if !underRoot(entry.Linkname) || climbs(entry.Linkname) {
			return fmt.Errorf("entry %.200q is a hard link to %.200q, outside root/", entry.Name, entry.Linkname)
		}
		return nil
	default:
		return fmt.Errorf("entry %.200q is not a folder, a file or a link, which is all the brand unpacks", entry.Name)
	}
}

func underRoot(name string) bool { return strings.HasPrefix(name+"/", "root/") }

func climbs(name string) bool { return strings.Contains(name+"/", "/../") }
