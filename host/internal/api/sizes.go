package api

import (
	"bytes"
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	sizesEvery = 2 * time.Second
	// A look at the store reads sizesStride entries at a time, so that it never holds up a
	// commit for long, and then rests sizesRest times as long as that took.
	sizesStride = 2048
	sizesRest   = 99
)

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

func (size *stateSize) add(ctx context.Context, s store.Reader, actor string) (err error) {
	for _, space := range manifest.Actor.Spaces() {
		unread := store.Prefix(space.Of(actor))
		for more := true; more && err == nil; {
			began, entries := time.Now(), 0
			more = false
			err = s.Scan(unread, func(key, value []byte) bool {
				if entries++; entries > sizesStride {
					unread.From, more = bytes.Clone(key), true
					return false
				}
				if size.bytes += int64(len(key) + len(value)); space == store.Keyed {
					size.keys++
				}
				return true
			})
			if chans.Sleep(ctx, sizesRest*time.Since(began)); err == nil {
				err = ctx.Err()
			}
		}
	}
	return err
}
