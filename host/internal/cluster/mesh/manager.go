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
	// Its peers wait that out, and two ticks more: the first may be due at once, and another overdue.
	waitTicks = ticksPerTimeout + 2
	// An owner gives way when one write takes this long. SD cards do stall for seconds.
	diskTicks = 30 * ticksPerTimeout

	maxLog = 32 << 20
	// maxMessage leaves room in a frame for the names.
	maxMessage = link.MaxPayload - 64<<10
)

// A keeper is a node's part in one pipeline. It gives a replica.Replica its clock, disk and network.
type keeper struct {
	node      *Member
	name, dir string
	log       *slog.Logger
	local     *store.Local

	// life ends when the keeper is closing, or with the failure of its disk.
	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	// writes has room for the one that the replica hands out at a time.
	writes chan write
	// repacked wakes the goroutine that checks the pipeline, and ripe the one that runs it.
	repacked, ripe chan struct{}
	updates        chan update
	// sending is full while a snapshot goes out.
	sending chan struct{}

	mu      sync.Mutex
	replica *replica.Replica
	// snapshot is the one that the replica has taken, until its turn comes to be written.
	snapshot *os.File
	// ticks counts them, and tickTimes holds the times of the last few.
	ticks     uint64
	tickTimes [2 * ticksPerTimeout]time.Time
	tenure    *tenure
	// claiming and fetching say that a term or a snapshot has been asked for.
	claiming, fetching bool
	fitness            fitness
	// logged is the last term of another node's that the log has.
	logged uint64
	// doing is what the owner's pipeline does when it is not running.
	doing Activity
}

func openKeeper(n *Member, name string) (*keeper, error) {
	k := &keeper{
		node: n, name: name, dir: filepath.Join(n.dir, name), log: n.log.With("pipeline", name), doing: Waiting,
		writes: make(chan write, 1), repacked: make(chan struct{}, 1), ripe: make(chan struct{}, 1),
		updates: make(chan update), sending: make(chan struct{}, 1),
	}
	var err error
	if k.local, err = store.Open(k.dir); err != nil {
		return nil, explainDamage(err)
	}
	state, err := readState(k.local)
	if err == nil && state.Position == foreign {
		err = checkCustody(k.dir)
	}
	if err != nil {
		k.local.Close()
		return nil, explainDamage(err)
	}
	k.life, k.fail = context.WithCancelCause(context.Background())
	k.replica = replica.New(replica.Config{
		Name: n.cfg.Name, Boot: rand.Uint64() | 1, Fanout: n.cfg.Nearest, Acks: n.cfg.AckReplicas,
		Lease: waitTicks, Patience: waitTicks, DiskPatience: diskTicks, MaxLog: maxLog, MaxMessage: maxMessage,
	}, state)
	k.replica.SetWilling(false)
	k.followCouncil()
	return k, nil
}

// run returns nil once ctx has ended and the pipeline is handed over, or else the failure of the disk.
func (k *keeper) run(ctx context.Context) error {
	k.running.Go(k.tick)
	k.running.Go(k.writeAll)
	k.running.Go(k.confirm)
	k.running.Go(k.checkPacks)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(k.life, stop)()
	defer context.AfterFunc(ctx, func() { k.do(func() { k.fitness.leaving = true; k.setWilling() }) })()
	k.own(ctx)
	k.handOver()

	failure := context.Cause(k.life)
	k.mu.Lock()
	k.fail(nil) // Under the lock, so that nothing more is started.
	k.mu.Unlock()
	k.running.Wait()
	if k.snapshot != nil {
		k.snapshot.Close()
	}
	if len(k.writes) > 0 {
		(<-k.writes).file.Close() // It may be nil, which Close allows.
	}
	return errors.Join(failure, k.local.Close())
}

// do changes the replica under the lock, and then does all that follows from that. It
// is false, and has done nothing, if the keeper is closing.
func (k *keeper) do(change func()) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.life.Err() != nil {
		return false
	}
	change()
	// This comes before any message, since one may tell the peers that this node has stopped.
	k.review()
	if p := k.replica.Promise(); p.Term > k.logged && p.Owner != k.node.cfg.Name {
		k.logged = p.Term
		k.log.Info("standing by for "+p.Owner, "term", p.Term)
	}
	if k.replica.ShouldClaim() {
		k.claim()
	}
	out := k.replica.Take()
	k.send(out.Messages)
	if w, ok := k.replica.NextWrite(); ok {
		next := write{Write: w}
		if w.Snapshot {
			next.file, k.snapshot = k.snapshot, nil
		}
		k.writes <- next
	}
	if out.Snapshot != "" && !k.fetching {
		k.fetching = true
		k.running.Go(func() { k.fetchSnapshot(out.Snapshot) })
	}
	return true
}

func (k *keeper) timeout() time.Duration { return k.node.cfg.FailureTimeout }

// tick drops the ticks that a stalled process has missed, so such a process suspects nobody.
func (k *keeper) tick() {
	ticker := time.NewTicker(k.timeout() / ticksPerTimeout)
	defer ticker.Stop()
	for {
		var nearest []string
		for _, p := range k.node.link.Peers() {
			if p.Reachable {
				nearest = append(nearest, p.Name)
			}
		}
		k.do(func() {
			k.ticks++
			k.tickTimes[k.ticks%uint64(len(k.tickTimes))] = time.Now()
			k.setWilling()
			k.replica.SetNearest(nearest)
			if k.replica.Tick(); k.replica.Promise().Term == 0 && k.willing() {
				k.claim()
			}
		})
		select {
		case <-ticker.C:
		case <-k.life.Done():
			return
		}
	}
}
