package lsm

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestATemporaryStoreLeavesNoFileAndNeedsNoDisk(t *testing.T) {
	dir := t.TempDir()
	for folder, spills := range map[string]bool{dir: true, filepath.Join(dir, "missing"): false} {
		t.Setenv("TMPDIR", folder)
		db := Temp(Options{Buffer: 1 << 10, Family: func(key []byte) ([]byte, bool) { return key[:1], false }})
		for i := range 1000 {
			must.OK(t, db.Commit([]Change{{fmt.Append(nil, "key", i%300), fmt.Append(nil, i)}}))
		}
		for i := 700; i < 1000; i++ {
			must.Equal(t, string(must.Get(db.Get(fmt.Append(nil, "key", i%300)))(t)), fmt.Sprint(i))
		}
		must.Equal(t, db.TableBytes() > 0, spills)
		must.Equal(t, len(must.Get(os.ReadDir(dir))(t)), 0)
		must.OK(t, db.Close())
	}
}
