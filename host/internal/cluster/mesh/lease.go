package mesh

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/store"
)

var (
	errOutOfTouch = errors.New("too few peers answer")
	errResigned   = errors.New("it is left to another node")
	errStuck      = errors.New("its last commit has not reached enough peers")
)

// A tenure is the store of one run of a pipeline on its owner. It ends for good when the node
// is deposed or its lease runs out. From then on every call fails, and the pipeline stops.
type tenure struct {
	keeper *keeper
	term   uint64
	life   context.Context
	end    context.CancelCauseFunc
	// expires is the end of the lease.
	expires atomic.Pointer[time.Time]

	// first goes with the first commit.
	first []store.Change
	// awaited is the index that Commit waits for, under the keeper's lock, and acked wakes it.
	awaited uint64
	acked   chan struct{}
}

var _ store.Leased = (*tenure)(nil)

// leaseEnd needs the lock. It is zero if there is no lease.
func (k *keeper) leaseEnd() time.Time {
	tick, kept := k.replica.Lease(), uint64(len(k.tickTimes))
	if tick == 0 || k.ticks-tick >= kept {
		return time.Time{}
	}
	return k.tickTimes[tick%kept].Add(k.timeout())
}

// past asks both clocks: the monotonic one stands still while the machine is suspended.
func past(t time.Time) bool {
	now := time.Now()
	return now.After(t) || now.Round(0).After(t)
}

// isRipe reports whether a tenure may begin: all that the copy holds is acknowledged. It needs the lock.
func (k *keeper) isRipe() bool {
	acked := k.replica.Acked()
	return acked > 0 && acked == k.replica.Status().Head.Index && !past(k.leaseEnd())
}

// begin returns nil if the time is not ripe.
func (k *keeper) begin() (t *tenure) {
	k.do(func() {
		if k.isRipe() {
			t = &tenure{keeper: k, term: k.replica.Promise().Term, acked: make(chan struct{}, 1)}
			t.life, t.end = context.WithCancelCause(k.life)
			t.expires.Store(new(k.leaseEnd()))
			k.tenure = t
		}
	})
	return t
}

// review brings the tenure into line with the replica, and needs the lock.
func (k *keeper) review() {
	t, promise := k.tenure, k.replica.Promise()
	switch {
	case t == nil:
		if k.isRipe() {
			chans.Nudge(k.ripe)
		}
	case t.life.Err() != nil:
	case promise.Term != t.term:
		t.end(fmt.Errorf("%s has term %d", promise.Owner, promise.Term))
	case k.replica.Role() != replica.Owner:
		t.end(errResigned)
	default:
		if end := k.leaseEnd(); !t.expires.Load().Equal(end) {
			t.expires.Store(new(end))
		}
		if t.Held() == nil && t.awaited > 0 && k.replica.Acked() >= t.awaited {
			t.awaited = 0
			chans.Nudge(t.acked)
		}
	}
}

// Held implements store.Leased.
func (t *tenure) Held() error {
	if past(*t.expires.Load()) {
		t.end(errOutOfTouch)
	}
	return t.ended()
}

func (t *tenure) ended() error {
	if t.life.Err() == nil {
		return nil
	}
	return context.Cause(t.life)
}

// Commit implements store.Store. It returns once the changes are on this disk and on those of enough peers.
func (t *tenure) Commit(changes []store.Change) error {
	k, data := t.keeper, encodeChanges(append(t.first, changes...))
	t.first = nil
	var acked <-chan struct{} // Unless the commit is made, only the end can answer.
	k.do(func() {
		if t.Held() == nil {
			t.awaited, _ = k.replica.Propose(data)
			acked = t.acked
		}
	})
	select {
	case <-acked:
		return nil
	case <-t.life.Done():
		return t.ended()
	}
}

// Get implements store.Reader. It looks at the tenure last, since after that the copy may be another owner's.
func (t *tenure) Get(key []byte) ([]byte, error) {
	value, err := t.keeper.local.Get(key)
	if ended := t.ended(); ended != nil {
		return nil, ended
	}
	return value, err
}

// GetAll implements store.BulkReader.
func (t *tenure) GetAll(keys [][]byte, found func(int, []byte) error) error {
	err := t.keeper.local.GetAll(keys, found)
	if ended := t.ended(); ended != nil {
		return ended
	}
	return err
}

// Scan implements store.Reader.
func (t *tenure) Scan(r store.Range, visit func(key, value []byte) bool) error {
	err := t.keeper.local.Scan(r, func(key, value []byte) bool { return t.life.Err() == nil && visit(key, value) })
	if ended := t.ended(); ended != nil {
		return ended
	}
	return err
}

// Close implements store.Store. The copy stays open.
func (t *tenure) Close() error {
	k := t.keeper
	t.end(nil)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tenure = nil
	return nil
}
