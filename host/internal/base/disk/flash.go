package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// IsFlash reports whether a folder is on an SD card or eMMC, which wear out far sooner than other disks.
func IsFlash(dir string) bool {
	var info unix.Stat_t
	if unix.Stat(dir, &info) != nil {
		return false
	}
	device := uint64(info.Dev) //nolint:unconvert // Its type depends on the platform.
	return isFlash("/sys", unix.Major(device), unix.Minor(device))
}

func isFlash(sysfs string, major, minor uint32) bool {
	if major == 0 {
		// An overlay or btrfs does not say what it is on, so any card in the machine counts.
		cards, _ := filepath.Glob(filepath.Join(sysfs, "block", "mmcblk*"))
		return len(cards) > 0
	}
	return onFlash(filepath.Join(sysfs, "dev", "block", fmt.Sprintf("%d:%d", major, minor)))
}

// onFlash looks through a device that is made of others, such as an encrypted one.
func onFlash(device string) bool {
	target, _ := os.Readlink(device)
	below, _ := filepath.Glob(filepath.Join(device, "slaves", "*"))
	return strings.HasPrefix(filepath.Base(target), "mmcblk") || slices.ContainsFunc(below, onFlash)
}
