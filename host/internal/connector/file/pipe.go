package file

import (
	"context"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
)

// awaitReader returns once a pipe's reader has taken all that was written. Until then the bytes are
// only in the kernel's buffer, and go with the reader if that dies.
func awaitReader(ctx context.Context, pipe *os.File) error {
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if left, err := unread(pipe); left == 0 || err != nil {
			return err
		}
		if !chans.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// settle syncs a regular file, or waits until a pipe has been read.
func settle(ctx context.Context, f *os.File) error {
	switch info, err := f.Stat(); {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return f.Sync()
	case info.Mode()&os.ModeNamedPipe != 0:
		return awaitReader(ctx, f)
	}
	return nil
}
