package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
)

const (
	defaultMaxPause = 10 * time.Second
	// Rounds of copying end with one that has smallRound changes or fewer, or that has not shrunk by a quarter.
	smallRound = 256
	maxRounds  = 32
	// A round that has sent maxResends times as many changes as the store has entries is given up.
	maxResends = 4
)

// drainDeadline keeps a slow output from lengthening the pause. What it has not delivered moves with the outbox.
var drainDeadline = runner.DrainDeadline{
	LastWrite: 30 * time.Millisecond, Cancel: 120 * time.Millisecond, Close: 50 * time.Millisecond,
	Reason: errors.New("the pipeline is being handed over"),
}

// A departure is the source's side of one migration.
type departure struct {
	*Migrator
	name     string
	dir      string
	handover *app.Handover
	source   *mirror.Source
	to       ownership.Destination
	maxPause time.Duration
	target   *client.Sender
	moved    client.Moved
	// released says that the pipeline must not run here again, and inDoubt that the mark may not say so.
	released, inDoubt bool
}

// Depart moves a pipeline to another host. If ctx ends before the release, the pipeline stays.
func (h *Migrator) Depart(ctx context.Context, p *app.Pipeline, move client.Move) (client.Moved, error) {
	to := ownership.Destination{URL: move.To.URL, CA: move.To.CA, Ticket: ownership.Ticket(move.To.Ticket)}
	target, err := newSender(to)
	if err != nil || move.To.Ticket.ID == "" || move.MaxPauseNS < 0 {
		err = cmp.Or(err, errors.New("give the target's ticket, and no negative max_pause_ns"))
		return client.Moved{}, refusal(http.StatusBadRequest, "%v", err)
	}
	if old, found, _ := h.find(move.To.Ticket.ID); found && old.Stage == client.Leaving {
		// Its cancellation may be on its way.
		return client.Moved{}, refusal(http.StatusConflict, "that ticket has been used; ask the target for another")
	}
	defer h.hold()()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life, cancel)()
	handover, err := p.BeginHandover()
	if err != nil {
		return client.Moved{}, fmt.Errorf("%s cannot move: %w", p.Spec.Name, err)
	}
	defer handover.Close()
	d := &departure{
		Migrator: h, name: p.Spec.Name, dir: p.Dir(), handover: handover, to: to, target: target,
		maxPause: cmp.Or(time.Duration(move.MaxPauseNS), defaultMaxPause),
	}
	h.mu.Lock()
	d.source = h.running[d.name].source
	h.mu.Unlock()
	d.source.Begin()
	defer d.source.End()

	log := h.logOf(d.name)
	log.Info("moving to " + move.To.URL)
	err = d.run(ctx)
	if d.released {
		h.forget(p)
	}
	switch {
	case d.inDoubt:
		log.Error("stopped", "error", err)
		return client.Moved{}, err
	case err != nil:
		log.Warn("not moved, so it stays here", "error", err)
		h.cancelAbandoned(p)
		return client.Moved{}, blame(d.name, err)
	}
	log.Info("moved to "+move.To.URL, "pause", time.Duration(d.moved.PauseNS).Round(time.Millisecond).String())
	return d.moved, nil
}

// blame rewords the target's errors, so that one such as a wrong token is not taken for the source's.
func blame(name string, err error) error {
	status := http.StatusBadGateway
	if answer, ok := errors.AsType[*client.Error](err); ok {
		switch answer.Status {
		case http.StatusUnauthorized, http.StatusNotFound:
			err = errors.New("the target no longer expects it, as after a restart; try again")
		case http.StatusConflict, http.StatusUnprocessableEntity:
			status, err = answer.Status, fmt.Errorf("the target refuses it:\n%w", err)
		default:
			err = fmt.Errorf("the target failed: %w", err)
		}
	}
	return refusal(status, "%s stays where it is: %v", name, err)
}

func (h *Migrator) forget(p *app.Pipeline) {
	h.mu.Lock()
	if r := h.running[p.Spec.Name]; r != nil && r.pipeline == p {
		delete(h.running, p.Spec.Name)
	}
	h.mu.Unlock()
	h.monitor.Remove(p)
}

// mark records the departure at a stage.
func (d *departure) mark(stage ownership.Stage) error {
	return ownership.Update(d.dir, func(m *ownership.Mark) error {
		m.Out = &ownership.Departure{Stage: stage, To: d.to, StoreID: d.handover.StoreID, At: time.Now().UTC()}
		if stage == ownership.Released {
			m.In = nil
		}
		return nil
	})
}

func (d *departure) run(ctx context.Context) error {
	payload := d.handover.Pack.Encode()
	if len(payload) > pack.MaxPayload {
		return fmt.Errorf("its modules are larger than %d MiB", pack.MaxPayload>>20)
	}
	for _, step := range []func() error{
		func() error { return d.mark(ownership.Leaving) },
		func() error { return d.target.Offer(ctx, payload, d.handover.StoreID) },
		func() error { return d.catchUp(ctx) },
		func() error { return d.target.Check(ctx) },
		func() error { return d.catchUp(ctx) },
		ctx.Err,
	} {
		if err := step(); err != nil {
			return err
		}
	}

	var failure error
	paused := time.Now()
	err := d.handover.Halt(ctx, drainDeadline, func() bool {
		failure = d.handOver(ctx)
		return d.released
	}, func() {
		if failure == nil {
			d.tell(paused)
		}
	})
	return errors.Join(failure, err)
}

// catchUp copies in rounds while the pipeline runs, until little is left.
func (d *departure) catchUp(ctx context.Context) error {
	before := -1
	for range maxRounds {
		if err := d.handover.Flush(ctx); err != nil {
			return err
		}
		changes, err := d.round(ctx, d.target.Copy)
		if err != nil || changes <= smallRound || before >= 0 && changes > before-before/4 {
			return err
		}
		before = changes
	}
	return nil
}

// round sends all that the copy lacks. The final chunk goes through last, and the others through Copy.
func (d *departure) round(ctx context.Context, last func(context.Context, []byte) error) (changes int, err error) {
	var entries int64
	for chunk := new(mirror.Chunk); !chunk.Whole && err == nil; {
		if entries = max(entries, d.moved.Entries); int64(changes) > maxResends*(entries+smallRound) {
			return 0, mirror.ErrOutrun
		}
		if chunk, err = d.source.Next(); err != nil {
			return 0, err
		}
		send, data := d.target.Copy, chunk.Encode()
		if chunk.Whole {
			send = last
		}
		changes += len(chunk.Changes)
		d.moved.Entries, d.moved.Bytes = chunk.Checksum.Entries, d.moved.Bytes+int64(len(data))
		err = send(ctx, data)
	}
	return changes, err
}

// handOver has the target prepare, and then releases the pipeline.
func (d *departure) handOver(ctx context.Context) error {
	late := fmt.Errorf("the target was not ready within the longest pause, %v", d.maxPause)
	ctx, cancel := context.WithTimeoutCause(ctx, d.maxPause, late)
	defer cancel()
	if _, err := d.round(ctx, d.target.Prepare); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := d.mark(ownership.Released)
	if d.inDoubt = err != nil && !d.unrelease(); d.inDoubt {
		err = fmt.Errorf("%s has stopped, since its release may or may not be on the disk: %w; "+
			"repair the disk and restart this host, which then keeps it or hands it over", d.name, err)
	}
	d.released = err == nil || d.inDoubt
	return err
}

// unrelease makes sure that a release which failed to be written is not on the disk all the same.
func (d *departure) unrelease() bool {
	m, err := ownership.Read(d.dir)
	return err == nil && !m.Gone() || d.mark(ownership.Leaving) == nil
}

// tell tells the target of the release, or leaves that to announce.
func (d *departure) tell(paused time.Time) {
	to, dir := d.to, d.dir
	d.moved.Migration = client.Migration{ID: to.Ticket.ID, Pipeline: d.name, Stage: client.Left, Peer: to.URL}
	ctx, cancel := context.WithTimeout(d.life, callTimeout)
	defer cancel()
	answer, err := d.target.Release(ctx)
	if d.moved.Migration.Trouble = answer.Trouble; err == nil {
		d.moved.PauseNS = int64(time.Since(paused))
		err = markLeft(dir, to.Ticket.ID)
	}
	if err != nil {
		d.moved.Migration.Stage, d.moved.Migration.Trouble = client.Released, err.Error()
		releaseHold := d.hold()
		if !d.spawn(func() { defer releaseHold(); d.announce(d.name, dir, to) }) {
			releaseHold()
		}
	}
}
