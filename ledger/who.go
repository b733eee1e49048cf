package ledger

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// Who names the person or service behind this process, for Event.Who. sudo says
// whom it serves and pfexec keeps LOGNAME; after su, only the terminal tells.
func Who() string {
	who := cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("SMF_FMRI"), os.Getenv("LOGNAME"), os.Getenv("USER"), userName(os.Getuid()))
	var input syscall.Stat_t
	if who == "root" && syscall.Fstat(syscall.Stdin, &input) == nil && input.Mode&syscall.S_IFMT == syscall.S_IFCHR {
		return userName(int(input.Uid))
	}
	return who
}

func userName(uid int) string {
	if known, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return known.Username
	}
	return "uid " + strconv.Itoa(uid)
}
