package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/internal/must"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	must.OK(t, Create(path, []byte("first"), 0o600))
	must.OK(t, Write(path, []byte("second"), 0o640))

	must.Equal(t, errors.Is(Create(path, []byte("third"), 0o600), fs.ErrExist), true)
	err := Stream(disk.OS, path, 0o600, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return io.ErrUnexpectedEOF
	})
	must.Equal(t, err, io.ErrUnexpectedEOF)

	must.Equal(t, string(must.Read(t, path)), "second")
	must.Equal(t, must.Get(os.Stat(path))(t).Mode(), 0o640)
	must.Equal(t, len(must.Get(os.ReadDir(dir))(t)), 1)
}
