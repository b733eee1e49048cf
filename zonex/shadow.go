package zonex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"syscall"
)

const shadowFile = "etc/shadow"

// emptyPasswordHash is what OmniOS's installers and clone hooks write to make a password blank.
const emptyPasswordHash = "$5$kr1VgdIt$OUiUAyZCDogH/uaxH71rMeQxvpDEY2yX.x0ZQRnmeb9"

// LockRootPassword replaces a blank root password, in the root of a zone that is not running, by one that nothing
// matches. That is NP, since *LK* would also shut out SSH keys and cron. Any other password is left alone. A root
// without etc/shadow is fs.ErrNotExist.
func LockRootPassword(root *os.Root) error {
	info, err := root.Lstat(shadowFile)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s in %s is not a regular file", shadowFile, root.Name())
	}
	blankRootPassword := regexp.MustCompile(`(?m)^root:(` + regexp.QuoteMeta(emptyPasswordHash) + `)?:`)
	content, err := root.ReadFile(shadowFile)
	if err != nil || !blankRootPassword.Match(content) {
		return err
	}

	const draft = shadowFile + ".sledctl"
	if err := root.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	_, err = file.Write(blankRootPassword.ReplaceAll(content, []byte("root:NP:")))
	err = errors.Join(err, file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(info.Mode()), file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	return root.Rename(draft, shadowFile)
}
