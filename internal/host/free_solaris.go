package host

import "golang.org/x/sys/unix"

func freeBytes(dir string) (uint64, error) {
	var stat unix.Statvfs_t
	err := unix.Statvfs(dir, &stat)
	return stat.Bavail * stat.Frsize, err
}
