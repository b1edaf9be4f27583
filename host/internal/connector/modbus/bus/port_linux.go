package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openPort opens a serial port, and locks it against other programs that ask.
func openPort(path string, s settings) (conn, error) {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		if err = setUpPort(fd, s); err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		_ = unix.Close(fd) // Nothing was written.
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; add Brume's user to the port's group, which is usually dialout", err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such port; look for the adapter in /dev/serial/by-id, " +
			"and under systemd set PrivateDevices=no")
	case errors.Is(err, unix.EWOULDBLOCK), errors.Is(err, unix.EBUSY):
		return nil,
			errors.New("another program has the port, perhaps a running pipeline; a line can have only one client")
	case errors.Is(err, unix.ENOTTY):
		return nil, errors.New("this is not a serial port")
	}
	return nil, fmt.Errorf("cannot open the port with %s: %w", s, err)
}

func setUpPort(fd int, s settings) error {
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	// With no other flags, bytes pass unchanged. BOTHER takes the speed as a number.
	t := unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.CLOCAL | unix.BOTHER}
	t.Ispeed, t.Ospeed, t.Cc[unix.VMIN] = uint32(s.baud), uint32(s.baud), 1
	if s.parity != "none" {
		t.Cflag, t.Iflag = t.Cflag|unix.PARENB, unix.INPCK
	}
	if s.parity == "odd" {
		t.Cflag |= unix.PARODD
	}
	if s.stopBits == 2 {
		t.Cflag |= unix.CSTOPB
	}
	if err := unix.IoctlSetTermios(fd, unix.TCSETS2, &t); err != nil {
		return err
	}
	return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIOFLUSH)
}
