package smfx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

// ProfilePath is the site profile, relative to a zone's root. SMF applies it last, and only at the first boot.
const ProfilePath = "var/svc/profile/site.xml"

// imageProfilePath is where an image's own site profile is moved: SMF applies that folder just before ProfilePath.
const imageProfilePath = "etc/svc/profile/site/image-site.xml"

// WriteProfile puts a profile at ProfilePath, atomically, readable only by its owner, and never through a symlink.
// A site profile that is not sledctl's is first moved to where SMF still applies it.
func WriteProfile(root *os.Root, profile []byte) error {
	if err := writeProfile(root, profile); err != nil {
		return fmt.Errorf("writing the site profile in %s: %w", root.Name(), err)
	}
	return nil
}

func writeProfile(root *os.Root, profile []byte) error {
	if err := makeFolders(root, path.Dir(ProfilePath)); err != nil {
		return err
	}
	if err := keepImageProfile(root); err != nil {
		return err
	}
	return replaceFile(root, ProfilePath, profile)
}

// draftSuffix marks a file that is still being written.
const draftSuffix = ".new"

func replaceFile(root *os.Root, name string, text []byte) error {
	draft := name + draftSuffix
	if err := root.RemoveAll(draft); err != nil {
		return err
	}
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// No sync is needed: ZFS commits a filesystem's changes in order.
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return root.Rename(draft, name)
}

// ForgetProfile removes sledctl's profiles from a root, and the values in them. Anyone else's stays. In a zone that
// is running, call it only once ManifestImport is online.
func ForgetProfile(root *os.Root) error {
	ours, err := hasOurProfile(root)
	doomed := []string{ProfilePath + draftSuffix, offlineProfilePath, offlineProfilePath + draftSuffix}
	if ours {
		doomed = append(doomed, ProfilePath)
	}
	for _, name := range doomed {
		if failure := root.Remove(name); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return fmt.Errorf("removing the site profile in %s: %w", root.Name(), err)
	}
	return nil
}

func hasOurProfile(root *os.Root) (bool, error) {
	scan := scanner{root: root}
	b, err := scan.bundle(ProfilePath)
	return b.Name == bundleName, err
}

func keepImageProfile(root *os.Root) error {
	info, err := root.Lstat(ProfilePath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		if ours, err := hasOurProfile(root); ours || err != nil {
			return err
		}
	case info.Mode().Type() != fs.ModeSymlink:
		return fmt.Errorf("%s is not a file", ProfilePath)
	}
	if err := makeFolders(root, path.Dir(imageProfilePath)); err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		return root.Rename(ProfilePath, imageProfilePath)
	}
	return copyProfileLink(root)
}

// copyProfileLink makes imageProfilePath lead where the link at ProfilePath does, without following it.
func copyProfileLink(root *os.Root) error {
	target, err := root.Readlink(ProfilePath)
	if err != nil {
		return err
	}
	if !path.IsAbs(target) {
		up := strings.Repeat("../", strings.Count(imageProfilePath, "/"))
		target = up + path.Dir(ProfilePath) + "/" + target
	}
	if err := root.Remove(imageProfilePath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return root.Symlink(target, imageProfilePath)
}

// makeFolders is MkdirAll, but refuses even the symlinks that stay inside the root.
func makeFolders(root *os.Root, dir string) error {
	var walked string
	for part := range strings.SplitSeq(dir, "/") {
		walked = path.Join(walked, part)
		if err := root.Mkdir(walked, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err := root.Lstat(walked)
		if err != nil {
			return err
		}
		if !info.IsDir() {
			return fmt.Errorf("%s is a symlink or a file, not a folder", walked)
		}
	}
	return nil
}
