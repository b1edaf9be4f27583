package mesh

import (
	"cmp"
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
	errLeaseExpired = errors.New("too few peers answer")
	errResigned     = errors.New("it is left to another node")
	errStuck        = errors.New("its last commit has not reached enough peers")
)

// A lease is the store that the owner runs a pipeline on. It ends for good when another member takes over, or when too
// few peers have answered in time. From then on every call fails, and the pipeline stops.
type lease struct {
	manager *replicaManager
	term    uint64
	ctx     context.Context
	end     context.CancelCauseFunc
	// expires is the end of the lease.
	expires atomic.Pointer[time.Time]

	// pending is added to the first commit.
	pending []store.Change
	// awaited is the index that Commit waits for, and acked wakes it. The manager's lock guards awaited.
	awaited uint64
	acked   chan struct{}
}

var _ store.Leased = (*lease)(nil)

// leaseEnd returns when the replica's lease runs out, or zero if it has none. It needs the lock.
func (rm *replicaManager) leaseEnd() time.Time {
	tick, remembered := rm.replica.Lease(), uint64(len(rm.tickTimes))
	if tick == 0 || rm.ticks-tick >= remembered {
		return time.Time{}
	}
	return rm.tickTimes[tick%remembered].Add(rm.timeout())
}

// expired checks both clocks, since the monotonic one stands still while the machine is suspended.
func expired(l time.Time) bool {
	now := time.Now()
	return now.After(l) || now.Round(0).After(l)
}

// canLease reports whether a lease may begin, for which every commit in the copy must be acknowledged. It needs the
// lock.
func (rm *replicaManager) canLease() bool {
	acked := rm.replica.Acked()
	return acked > 0 && acked == rm.replica.Status().Head.Index && !expired(rm.leaseEnd())
}

// beginLease returns nil if no lease can begin yet.
func (rm *replicaManager) beginLease() (l *lease) {
	rm.do(func() {
		if rm.canLease() {
			l = &lease{manager: rm, term: rm.replica.Promise().Term, acked: make(chan struct{}, 1)}
			l.ctx, l.end = context.WithCancelCause(rm.healthy)
			l.expires.Store(new(rm.leaseEnd()))
			rm.lease = l
		}
	})
	return l
}

// updateLease extends or ends the lease as the replica requires, and wakes a waiting commit. It needs the lock.
func (rm *replicaManager) updateLease() {
	l, promise := rm.lease, rm.replica.Promise()
	switch {
	case l == nil:
		if rm.canLease() {
			chans.Nudge(rm.leasable)
		}
	case l.ctx.Err() != nil:
	case promise.Term != l.term:
		l.end(fmt.Errorf("%s has term %d", promise.Owner, promise.Term))
	case rm.replica.Role() != replica.Owner:
		l.end(errResigned)
	default:
		if end := rm.leaseEnd(); !l.expires.Load().Equal(end) {
			l.expires.Store(new(end))
		}
		if l.Held() == nil && l.awaited > 0 && rm.replica.Acked() >= l.awaited {
			l.awaited = 0
			chans.Nudge(l.acked)
		}
	}
}

// Held implements store.Leased.
func (l *lease) Held() error {
	if expired(*l.expires.Load()) {
		l.end(errLeaseExpired)
	}
	return l.ended()
}

// ended returns why the lease has ended, or nil.
func (l *lease) ended() error { return context.Cause(l.ctx) }

// Commit implements store.Store. It returns once the changes are on this disk and on those of enough peers.
func (l *lease) Commit(changes []store.Change) error {
	rm, data := l.manager, encodeChanges(append(l.pending, changes...))
	l.pending = nil
	var acked <-chan struct{} // It stays nil if nothing is proposed, so that an earlier wake-up cannot count.
	rm.do(func() {
		if l.Held() == nil {
			l.awaited, _ = rm.replica.Propose(data)
			acked = l.acked
		}
	})
	select {
	case <-acked:
		return nil
	case <-l.ctx.Done():
		return l.ended()
	}
}

// Get implements store.Reader. Like every read it checks the lease last, since the copy may hold another owner's
// commits once that has ended.
func (l *lease) Get(key []byte) ([]byte, error) {
	value, err := l.manager.local.Get(key)
	if err := l.afterRead(err); err != nil {
		return nil, err
	}
	return value, nil
}

func (l *lease) afterRead(err error) error {
	err = l.manager.failIfDamaged(err)
	return cmp.Or(l.ended(), err)
}

// GetAll implements store.BulkReader.
func (l *lease) GetAll(keys [][]byte, found func(int, []byte) error) error {
	return l.afterRead(l.manager.local.GetAll(keys, found))
}

// Scan implements store.Reader.
func (l *lease) Scan(r store.Range, visit func(key, value []byte) bool) error {
	err := l.manager.local.Scan(r, func(key, value []byte) bool { return l.ctx.Err() == nil && visit(key, value) })
	return l.afterRead(err)
}

// Close implements store.Store. The copy stays open.
func (l *lease) Close() error {
	rm := l.manager
	l.end(nil)
	rm.mu.Lock()
	defer rm.mu.Unlock()
	rm.lease = nil
	return nil
}
