package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestCardsAreToldFromOtherDisks(t *testing.T) {
	sysfs := t.TempDir()
	must.Equal(t, isFlash(sysfs, 0, 31), false)
	for link, device := range map[string]string{
		"block/mmcblk0":                 "mmc0/mmcblk0",
		"dev/block/179:2":               "mmc0/mmcblk0/mmcblk0p2",
		"dev/block/8:1":                 "ata1/sda/sda1",
		"dev/block/254:0":               "virtual/dm-0",
		"virtual/dm-0/slaves/mmcblk0p3": "mmc0/mmcblk0/mmcblk0p3",
		"dev/block/254:1":               "virtual/dm-1",
		"virtual/dm-1/slaves/nvme0n1p2": "nvme0/nvme0n1/nvme0n1p2",
	} {
		link, device = filepath.Join(sysfs, link), filepath.Join(sysfs, device)
		must.OK(t,
			errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.MkdirAll(device, 0o700), os.Symlink(device, link)))
	}
	for device, want := range map[[2]uint32]bool{
		{179, 2}: true, {8, 1}: false, {254, 0}: true, {254, 1}: false, {0, 31}: true, {7, 0}: false,
	} {
		if isFlash(sysfs, device[0], device[1]) != want {
			t.Errorf("device %v: want %v", device, want)
		}
	}
}
