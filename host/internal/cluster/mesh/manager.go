package mesh

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// An owner's lease lasts for failure_timeout, which is this many ticks.
	ticksPerTimeout = 10
	// Its peers wait for two ticks more, since a ticker may deliver one at once and another late.
	waitTicks = ticksPerTimeout + 2
	// An owner gives way when one write takes this long. SD cards do stall for seconds.
	diskTicks = 30 * ticksPerTimeout

	maxLog = 32 << 20
	// maxMessage leaves room in a frame for the names.
	maxMessage = link.MaxPayload - 64<<10
)

// A replicaManager looks after a member's copy of one pipeline. It gives a replica.Replica its clock, disk and network,
// and runs the pipeline while this member is the owner.
type replicaManager struct {
	member    *Member
	name, dir string
	log       *slog.Logger
	local     *store.Local

	// ctx ends when the manager closes. healthy ends before that if fail is called with an error of the disk, which
	// leaves time to hand over.
	ctx, healthy context.Context
	close        context.CancelFunc
	fail         context.CancelCauseFunc
	running      sync.WaitGroup
	// writes has room for one, as the replica hands out one at a time.
	writes chan write
	// packChanged wakes checkPacks, leasable wakes runAsOwner, and written wakes awaitWrites.
	packChanged, leasable, written chan struct{}
	updates                        chan update
	// sending is full while a snapshot goes out.
	sending chan struct{}

	mu      sync.Mutex
	replica *replica.Replica
	// snapshot is a download that the replica has accepted, and that waits to be written.
	snapshot *os.File
	// spools has one for each peer that is catching up from here.
	spools []*spool
	// ticks counts the ticks so far, and tickTimes holds the times of the last few.
	ticks     uint64
	tickTimes [2 * ticksPerTimeout]time.Time
	lease     *lease
	// claiming and fetching say that a term or a snapshot has been asked for.
	claiming, fetching bool
	eligibility        eligibility
	// loggedTerm is the last term for which "standing by" was logged.
	loggedTerm uint64
	// activity is reported in the status while this member is the owner.
	activity Activity
}

func openManager(m *Member, name string) (*replicaManager, error) {
	rm := &replicaManager{
		member: m, name: name, dir: filepath.Join(m.dir, name), log: m.log.With("pipeline", name), activity: Waiting,
		writes: make(chan write, 1), packChanged: make(chan struct{}, 1), leasable: make(chan struct{}, 1),
		updates: make(chan update), sending: make(chan struct{}, 1), written: make(chan struct{}, 1),
	}
	var err error
	if rm.local, err = m.disk(name).Open(rm.dir); err != nil {
		return nil, err
	}
	state, err := readState(rm.local)
	if err == nil && state.Position == imported {
		err = checkOwnership(rm.dir)
	}
	if err != nil {
		rm.local.Close()
		return nil, err
	}
	rm.ctx, rm.close = context.WithCancel(context.Background())
	rm.healthy, rm.fail = context.WithCancelCause(rm.ctx)
	rm.replica = replica.New(replica.Config{
		Name: m.cfg.Name, Boot: rand.Uint64() | 1, Fanout: m.cfg.Nearest, Acks: m.cfg.AckReplicas,
		Lease: waitTicks, OwnerTimeout: waitTicks, DiskTimeout: diskTicks, MaxLog: m.maxLog, MaxMessage: maxMessage,
	}, state)
	rm.replica.SetEligible(false)
	rm.syncMembership()
	return rm, nil
}

// run hands the pipeline over and returns, once ctx has ended or with the failure of the disk.
func (rm *replicaManager) run(ctx context.Context) error {
	rm.running.Go(rm.tick)
	rm.running.Go(rm.writeAll)
	rm.running.Go(rm.confirm)
	rm.running.Go(rm.checkPacks)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(rm.healthy, stop)()
	defer context.AfterFunc(ctx, func() { rm.do(func() { rm.eligibility.leaving = true; rm.updateEligible() }) })()
	rm.runAsOwner(ctx)
	rm.handOver()

	failure := context.Cause(rm.healthy)
	rm.mu.Lock()
	rm.close() // Under the lock, so that nothing more is started.
	rm.mu.Unlock()
	rm.running.Wait()
	if rm.snapshot != nil {
		rm.snapshot.Close()
	}
	if len(rm.writes) > 0 {
		(<-rm.writes).file.Close() // It may be nil, which Close allows.
	}
	return errors.Join(failure, rm.local.Close())
}

// do calls change under the lock, and then sends and writes whatever the replica asks for. If the manager is closing,
// it does nothing and returns false.
func (rm *replicaManager) do(change func()) bool {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if rm.ctx.Err() != nil {
		return false
	}
	change()
	// The lease must end before any message tells the peers that this member has stopped.
	rm.updateLease()
	if p := rm.replica.Promise(); p.Term > rm.loggedTerm && p.Owner != rm.member.cfg.Name {
		rm.loggedTerm = p.Term
		rm.log.Info("standing by for "+p.Owner, "term", p.Term)
	}
	if rm.replica.ShouldClaim() {
		rm.claim()
	}
	out := rm.replica.Take()
	rm.send(out.Messages)
	if w, ok := rm.replica.NextWrite(); ok {
		next := write{Write: w}
		if w.Snapshot {
			next.file, rm.snapshot = rm.snapshot, nil
		}
		rm.writes <- next
	}
	if out.Snapshot != "" && !rm.fetching {
		rm.fetching = true
		rm.running.Go(func() { rm.fetchSnapshot(out.Snapshot) })
	}
	return true
}

func (rm *replicaManager) timeout() time.Duration { return rm.member.cfg.FailureTimeout }

// tick drives the replica's clock. A stalled process misses ticks, and so does not take its peers for dead.
func (rm *replicaManager) tick() {
	ticker := time.NewTicker(rm.timeout() / ticksPerTimeout)
	defer ticker.Stop()
	for {
		var nearest []string
		for _, p := range rm.member.link.Peers() {
			if p.Reachable {
				nearest = append(nearest, p.Name)
			}
		}
		rm.do(func() {
			rm.ticks++
			rm.tickTimes[rm.ticks%uint64(len(rm.tickTimes))] = time.Now()
			rm.updateEligible()
			rm.replica.SetNearest(nearest)
			if rm.replica.Tick(); rm.replica.Promise().Term == 0 && rm.eligible() {
				rm.claim()
			}
		})
		select {
		case <-ticker.C:
		case <-rm.ctx.Done():
			return
		}
	}
}
