package api

import (
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const sizesEvery = 2 * time.Second

type stateSize struct{ keys, bytes int64 }

// sampleSizes keeps measuring what the actors have stored, in a hundredth of the time at most.
func (m *monitor) sampleSizes(ctx context.Context) {
	for ctx.Err() == nil {
		live, sizes := m.Live(), map[string]stateSize{}
		for _, actor := range live.Spec.Actors {
			size, err := measureState(ctx, live.Stores(), actor.Name)
			if err != nil { // The pipeline reports a store that fails.
				size = (*m.sizes.Load())[actor.Name]
			}
			sizes[actor.Name] = size
		}
		m.sizes.Store(&sizes)
		chans.Sleep(ctx, sizesEvery)
	}
}

func measureState(ctx context.Context, stores []store.Reader, actor string) (size stateSize, err error) {
	for i := 0; i < len(stores) && err == nil; i++ {
		err = size.add(ctx, stores[i], actor)
	}
	return size, err
}

func (size *stateSize) add(ctx context.Context, s store.Reader, actor string) error {
	for _, space := range manifest.Actor.Spaces() {
		err := scanInStrides(ctx, s, store.Prefix(space.Of(actor)), backgroundRest, func(key, value []byte) bool {
			if size.bytes += int64(len(key) + len(value)); space == store.Keyed {
				size.keys++
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
