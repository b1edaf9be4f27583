package lsm

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/internal/must"
)

func TestGetAllAgreesWithAMap(t *testing.T) {
	db := must.Get(Create(filepath.Join(t.TempDir(), "db"), Options{
		FS: disk.OS, Buffer: 1 << 20, Inline: true, Family: func(key []byte) ([]byte, bool) { return key[:1], false },
	}))(t)
	defer db.Abandon()
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	key := func() []byte { return fmt.Appendf(nil, "%c%d", 'a'+random.IntN(2), random.IntN(10_000)) }
	for round := range 60 {
		changes := make([]Change, random.IntN(1000))
		for i := range changes {
			if changes[i].Key = key(); random.IntN(8) > 0 {
				changes[i].Value = fmt.Appendf(nil, "%200d", round*1000+i)
			}
			model[string(changes[i].Key)] = string(changes[i].Value)
		}
		must.OK(t, db.Commit(changes))

		keys := make([][]byte, random.IntN(1000))
		for i := range keys {
			keys[i] = key()
		}
		got := make([]string, len(keys))
		must.OK(t, db.GetAll(keys, func(i int, value []byte) error {
			got[i] += string(value)
			return nil
		}))
		for i, key := range keys {
			must.Equal(t, got[i], model[string(key)])
		}
	}
	if tables := db.current.tables; len(tables) < 4 || len(tables[0].sections) < 2 {
		t.Errorf("%d tables are too few, or too small, for this test", len(tables))
	}
}
