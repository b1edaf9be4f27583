package api

import (
	"bytes"
	"context"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// A look at the store reads scanStride entries at a time, so that it never holds up a commit for long.
	scanStride = 2048
	// One that nobody waits for then rests backgroundRest times as long as that took.
	backgroundRest = 99
)

// scanInStrides is Scan, with a rest after each stride that is so many times as long as the stride.
func scanInStrides(
	ctx context.Context, s store.Reader, unread store.Range, rest int, visit func(key, value []byte) bool,
) (err error) {
	for more := true; more && err == nil; {
		began, entries := time.Now(), 0
		more = false
		err = s.Scan(unread, func(key, value []byte) bool {
			if entries++; entries > scanStride {
				unread.From, more = bytes.Clone(key), true
				return false
			}
			return visit(key, value)
		})
		if chans.Sleep(ctx, time.Duration(rest)*time.Since(began)); err == nil {
			err = ctx.Err()
		}
	}
	return err
}

// eachKey visits the keys that have committed state in an actor, with that state, until visit returns false.
func eachKey(
	ctx context.Context, stores []store.Reader, actor string, rest int, visit func(key, state []byte) bool,
) (err error) {
	prefix, more := store.Keyed.Of(actor), true
	for i := 0; i < len(stores) && more && err == nil; i++ {
		err = scanInStrides(ctx, stores[i], store.Prefix(prefix), rest, func(key, state []byte) bool {
			more = visit(key[min(len(prefix)+1, len(key)):], state) // The key's group comes first.
			return more
		})
	}
	return err
}
