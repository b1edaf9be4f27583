package store_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func TestInspectSeesWholeCommitsOfAStoreInUse(t *testing.T) {
	dir := t.TempDir()
	local := must.Get(store.Disk{Buffer: 256 << 10}.Open(dir))(t)
	defer local.Close()
	var committed atomic.Int64
	commit := func() error {
		value := fmt.Appendf(nil, "%09d%4000s", committed.Load()+1, "")
		defer committed.Add(1)
		return local.Commit([]store.Change{{Key: []byte("a"), Value: value}, {Key: []byte("z"), Value: value}})
	}
	must.OK(t, commit())
	var writing sync.WaitGroup
	defer writing.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writing.Go(func() {
		for ctx.Err() == nil {
			if err := commit(); err != nil {
				t.Error(err)
				stop()
			}
		}
	})
	for looks := 0; (looks < 20 || committed.Load() < 200) && ctx.Err() == nil; looks++ {
		least := fmt.Sprintf("%09d", committed.Load())
		must.OK(t, store.Inspect(dir, func(s store.Reader) error {
			a, z := must.Get(s.Get([]byte("a")))(t), must.Get(s.Get([]byte("z")))(t)
			if string(a) != string(z) || string(a) < least {
				t.Fatalf("saw commits %.9s and %.9s, after %s", a, z, least)
			}
			return nil
		}))
	}
}
