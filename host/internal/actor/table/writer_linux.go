package table

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isOpenForWriting asks for a read lease, which Linux refuses while a file has a writer. Closing the file ends the
// lease. It is false where that cannot be told, as for another user's file.
func isOpenForWriting(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return false
	}
	switch uint32(disk.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false // These also refuse a lease that their server has not granted.
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
