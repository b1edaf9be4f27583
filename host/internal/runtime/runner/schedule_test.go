package runner

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// commitsFor plays a sender that has a message ready at each interval, and stops at so many unacknowledged.
// Commits take no time. It returns how many there were in a minute, and how many messages got through.
func commitsFor(interval time.Duration, limit int) (commits, sent int) {
	var w window
	var acks []func()
	start := time.Unix(1, 0)
	held := start
	for now := start; now.Sub(start) < time.Minute; now = now.Add(100 * time.Microsecond) {
		if len(acks) < limit && time.Duration(sent)*interval <= now.Sub(start) {
			if len(acks) == 0 {
				held = now
			}
			acks, sent = append(acks, w.received(1, now, func() {})), sent+1
		}
		if len(acks) > 0 && !earlier(w.due(now), held.Add(maxHold)).After(now) {
			w.committing(now)
			for _, ack := range acks {
				ack()
			}
			acks, commits = nil, commits+1
		}
	}
	return commits, sent
}

func TestCommitsAreAsFewAsASendersWindowAllows(t *testing.T) {
	for name, c := range map[string]struct {
		interval                      time.Duration
		limit, mostCommits, leastSent int
	}{
		"a wide window":           {5 * time.Millisecond, 4096, 60, 12_000},
		"twenty in flight":        {5 * time.Millisecond, 20, 600, 12_000},
		"a flood, twenty at once": {0, 20, 30_000, 590_000},
		"a flood, one by one":     {0, 1, 600_000, 590_000},
		"a flood, wide":           {0, 4096, 1200, 600_000},
		"a trickle":               {time.Second, 4096, 60, 60},
	} {
		if commits, sent := commitsFor(c.interval, c.limit); commits > c.mostCommits || sent < c.leastSent {
			t.Errorf("%s: %d commits for %d messages", name, commits, sent)
		}
	}
}

func TestOnlyAWaitingOutputGetsACommitAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		state       string
		down, flash bool
		least, most int
	}{
		"connected":              {least: 1000, most: 1020},
		"down":                   {down: true, least: 9, most: 120},
		"on a card":              {flash: true, least: 45, most: 65},
		"on a card, with no cap": {state: `commit_interval = "0s"`, flash: true, least: 1000, most: 1020},
	} {
		t.Run(name, func(t *testing.T) {
			live(t, c.state, "", func(t *testing.T, w *world) {
				w.outputs[0].down, w.outputs[1].down, w.onFlash = c.down, c.down, c.flash
				_, stop := w.start()
				defer stop()
				w.feed(1000, 1)
				time.Sleep(2 * quietAfter)
				if acked, writes := w.counts(); acked != 1000 || writes < c.least || writes > c.most {
					t.Errorf("%d acknowledged in %d writes", acked, writes)
				}
			})
		})
	}
}

func TestAnInputThatIsCatchingUpSharesCommits(t *testing.T) {
	const batches = 100
	for name, c := range map[string]struct {
		size        int
		replayable  bool
		least, most int
	}{
		"large batches":       {bulkSize, true, 5, 10},
		"small ones":          {bulkSize - 1, true, batches, batches + 5},
		"a sender that waits": {bulkSize, false, batches, batches + 5},
	} {
		t.Run(name, func(t *testing.T) {
			live(t, "", "", func(t *testing.T, w *world) {
				w.inputs[0].batch, w.inputs[0].replayable = c.size, c.replayable
				_, stop := w.start()
				defer stop()
				for range batches {
					w.inputs[0].send(slices.Repeat([]string{`{"k":"a","v":1000}`}, c.size)...)
					time.Sleep(time.Millisecond)
				}
				time.Sleep(bulkSpacing)
				if _, writes := w.counts(); w.outputs[0].count() != batches*c.size || writes < c.least ||
					writes > c.most {
					t.Errorf("%d results in %d writes", w.outputs[0].count(), writes)
				}
			})
		})
	}
}

func TestAStoreThatHasFailedEndsTheRun(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		cfg := w.config()
		cfg.Store = failedStore{w.disk}
		w.inputs[0].send(`{"k":"a","v":1}`)
		must.Fail(t, w.newRunner(cfg).Run(t.Context()), store.ErrFailed.Error())
		must.Equal(t, w.inputs[0].acked, 0)
	})
}

// A failedStore takes only the commits that have no record.
type failedStore struct{ *store.Memory }

func (s failedStore) Commit(changes []store.Change) error {
	if slices.ContainsFunc(changes, func(c store.Change) bool { return c.Key[0] == byte(store.Outbox) }) {
		return store.ErrFailed
	}
	return s.Memory.Commit(changes)
}

// echo answers each record from a timer, a millisecond later.
type echo struct{}

func (echo) Setup(s *sdk.Setup) error {
	s.WallClockOnly()
	return nil
}

func (echo) Receive(ctx *sdk.Context, _ sdk.Record) error {
	ctx.SetTimer(sdk.Timer{Time: ctx.Now().Add(time.Millisecond), Clock: sdk.WallClock})
	return nil
}

func (echo) OnTimer(ctx *sdk.Context, _ sdk.Timer) error {
	ctx.Emit().Bool("echo", true).Send()
	return nil
}

func TestTheResultsOfTimersShareCommits(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		cfg := w.config()
		cfg.Actors[0] = must.Get(abi.Load(linked.Guest(func() sdk.Actor { return echo{} }), abi.Config{}))(t)
		ctx, stop := context.WithCancel(t.Context())
		go func() {
			defer stop()
			w.feed(1000, 1)
			time.Sleep(2 * pipeline.ResultSpacing)
			if _, writes := w.counts(); w.outputs[0].count() != 1000 || writes > 65 {
				t.Errorf("%d results in %d writes", w.outputs[0].count(), writes)
			}
		}()
		must.OK(t, w.newRunner(cfg).Run(ctx))
	})
}
