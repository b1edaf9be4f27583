package store

import (
	"fmt"
	"os"

	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// A Loss is a part of a damaged store that cannot be read.
type Loss = lsm.Loss

// Salvage replaces the store in dir with all that can be read of it, and keeps the original at the path that it
// returns. mend sees the new store before it takes the old one's place, and makes its entries agree with each other
// again.
func (d Disk) Salvage(dir string, mend func(Store, []Loss) error) (original string, err error) {
	l, err := d.lock(dir)
	if err != nil {
		return "", err
	}
	defer l.Close()
	info, err := os.Stat(l.Path())
	if err != nil {
		return "", err
	}
	suffix := ".damaged"
	for n := 2; exists(l.Path() + suffix); n++ {
		suffix = fmt.Sprint(".damaged-", n)
	}
	return l.Path() + suffix, l.replace(suffix, func(w *Loader) (err error) {
		var losses []Loss
		if info.IsDir() {
			losses, err = lsm.Salvage(l.Path(), l.options(), w.db)
		} else if losses, err = l.salvageVersion1(w); err == nil {
			err = w.flush()
		}
		if err != nil {
			return err
		}
		return mend(w.db, losses)
	})
}
