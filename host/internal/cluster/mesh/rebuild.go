package mesh

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/store"
)

var errOnlyCopy = errors.New("no other node has a copy")

// fatal reports whether an error is to end the process. Nothing that is written to a disk after it has failed can be
// trusted until the store has been opened by a new one.
func fatal(err error) bool {
	if errors.As(err, new(*store.DamageError)) {
		return errors.Is(err, errOnlyCopy)
	}
	return errors.Is(err, store.ErrFailed) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EROFS)
}

// failIfDamaged returns the error of a read, and gives up the copy if that has met damage.
func (rm *replicaManager) failIfDamaged(err error) error {
	if errors.As(err, new(*store.DamageError)) {
		rm.fail(err)
	}
	return err
}

// rebuild puts an empty store in the place of a damaged one, which is closed. The member then catches up like any
// with an empty disk. It first waits until its peers have shown that they can do without the damaged copy.
func (m *Member) rebuild(ctx context.Context, name string, damage *store.DamageError) error {
	log := m.log.With("pipeline", name)
	w := &reportWatch{last: map[string]replica.Message{}}
	m.mu.Lock()
	m.watches[name], m.openErrors[name] = w, damage.Error()
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.watches, name)
	}()
	ticker := time.NewTicker(m.cfg.FailureTimeout / ticksPerTimeout)
	defer ticker.Stop()
	for ticks := 1; ; ticks++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		verdict := w.judge(m.cfg.Name, name, m.membership.State())
		if verdict != undecided {
			verdict = m.confirmVerdict(ctx, name, w)
		}
		switch {
		case verdict == onlyCopy:
			return fmt.Errorf("%w, and %w", errOnlyCopy, damage)
		case verdict == replaceable:
			if err := m.disk(name).SetAside(filepath.Dir(damage.Path), brokenSuffix); err != nil {
				return err
			}
			log.Warn("this node's copy is damaged, and is rebuilt from its peers; check the disk",
				"cause", damage.Cause, "kept_as", damage.Path+brokenSuffix)
			return nil
		case ticks == 5*ticksPerTimeout:
			log.Error("this node's copy may have commits that no other has, and is rebuilt only once a peer owns the "+
				"pipeline; if none will, stop this node and deal with its store", "error", damage)
		}
	}
}

// confirmVerdict judges by the present members and term. Those that a member knows after a restart may be out of date.
func (m *Member) confirmVerdict(ctx context.Context, name string, w *reportWatch) verdict {
	ctx, cancel := context.WithTimeout(ctx, 5*m.cfg.FailureTimeout)
	defer cancel()
	decided, err := m.membership.Sync(ctx)
	if err != nil {
		return undecided
	}
	return w.judge(m.cfg.Name, name, decided)
}

// A verdict says what the mesh would lose with a damaged copy.
type verdict int

const (
	undecided verdict = iota
	replaceable
	onlyCopy
)

// A reportWatch holds the last Report of each peer about a pipeline whose copy here is damaged.
type reportWatch struct {
	mu   sync.Mutex
	last map[string]replica.Message
}

func (w *reportWatch) note(msg replica.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last[msg.From] = msg
}

// judge finds a copy replaceable if another member owns the pipeline, and so has every acknowledged commit, or if this
// is the only copy that is not whole.
func (w *reportWatch) judge(self, pipeline string, decided membership.State) verdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	var peers, whole, blank int
	for name, member := range decided.Members {
		if name == self || member.Disk == 0 {
			continue
		}
		peers++
		switch report, heard := w.last[name]; {
		case !heard:
		case report.Status.Role == replica.Owner && report.Promise.Term >= decided.Pipelines[pipeline].Term:
			return replaceable
		case report.Status.Whole:
			whole++
		case report.Status.Head == replica.Position{}:
			blank++
		}
	}
	switch peers {
	case blank:
		return onlyCopy
	case whole:
		return replaceable
	}
	return undecided
}
