package file

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// unread counts the bytes in a pipe. It returns EPIPE if there are some, and nobody is left to read them.
func unread(pipe *os.File) (left int, err error) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	failure := conn.Control(func(fd uintptr) {
		// This comes first, since a reader may take the last bytes and leave between the two calls.
		state := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(state, 0) // If it is interrupted, the next call tells.
		left, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		if err == nil && left > 0 && state[0].Revents&unix.POLLERR != 0 {
			err = unix.EPIPE
		}
	})
	return left, cmp.Or(failure, err)
}

// reopenPolled opens a pipe again so that Go's poller waits for its data. It returns nil if it cannot. Setting
// O_NONBLOCK on the pipe itself would change it for every process that shares it.
func reopenPolled(pipe *os.File) (polled *os.File) {
	info, err := pipe.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	if conn, err := pipe.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			polled, _ = os.OpenFile(fmt.Sprint("/proc/self/fd/", fd), os.O_RDONLY|unix.O_NONBLOCK, 0)
		})
	}
	return polled
}
