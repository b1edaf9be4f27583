package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// live runs a test, on a simulated clock, in a world with an endless MQTT input and two outputs.
func live(t *testing.T, state, uplink string, test func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, fmt.Sprintf(`
[state]
%s
[input.mqtt]
[actor.sum]
from = ["mqtt"]
[output.kafka]
from = ["sum"]
%s
[output.http]
from = ["sum"]
`, state, uplink))
		w.inputs[0].endless = true
		test(t, w)
	})
}

// feed sends n messages with this v, one every 10 ms.
func (w *world) feed(n, v int) {
	for range n {
		w.inputs[0].send(fmt.Sprintf(`{"k":"a","v":%d}`, v))
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *world) counts() (acked, writes int) {
	synctest.Wait()
	w.with(func() { acked, writes = w.inputs[0].acked, w.writes })
	return acked, writes
}

func sums(from, to int) (payloads []string) {
	for sum := from; sum <= to; sum++ {
		payloads = append(payloads, fmt.Sprintf(`{"k":"a","sum":%d}`, sum))
	}
	return payloads
}

func TestNothingChangedNeedsNoWriteAndIdleWritesNothing(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		_, stop := w.start()
		defer stop()
		w.feed(100, 0)
		if acked, writes := w.counts(); acked != 100 || writes != 0 {
			t.Errorf("%d acknowledged after %d writes, want 100 after none", acked, writes)
		}
		w.feed(1, 1)
		time.Sleep(time.Minute)
		_, before := w.counts()
		time.Sleep(24 * time.Hour)
		if _, after := w.counts(); after != before {
			t.Errorf("%d writes while idle", after-before)
		}
	})
}

func TestCommitIntervalSpacesTheWrites(t *testing.T) {
	live(t, `commit_interval = "1s"`, "", func(t *testing.T, w *world) {
		_, stop := w.start()
		w.feed(500, 1)
		if _, writes := w.counts(); writes > 6 {
			t.Errorf("%d writes in 5 s", writes)
		}
		if stop(); !slices.Equal(w.outputs[0].payloads, sums(1, 500)) {
			t.Errorf("got %d records", len(w.outputs[0].payloads))
		}
	})
}

func TestAFullDiskHoldsAcksUntilThereIsRoom(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		_, stop := w.start()
		defer stop()
		w.with(func() { w.diskFull = true })
		w.feed(50, 1)
		time.Sleep(time.Hour)
		if acked, _ := w.counts(); acked != 0 || w.outputs[0].count() != 0 ||
			!strings.Contains(w.log.String(), "no space left") {
			t.Errorf("%d acknowledged and %d sent; log: %s", acked, w.outputs[0].count(), &w.log)
		}
		w.with(func() { w.diskFull = false })
		time.Sleep(time.Minute)
		if acked, _ := w.counts(); acked != 50 || w.outputs[0].count() != 50 {
			t.Errorf("%d acknowledged and %d sent", acked, w.outputs[0].count())
		}
	})
}

func TestADeadUplinkHoldsUpNothingElse(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		uplink, alarm := w.outputs[0], w.outputs[1]
		uplink.down = true
		_, stop := w.start()
		w.feed(100, 1)
		if stop(); w.inputs[0].acked != 100 || alarm.count() != 100 || uplink.count() != 0 {
			t.Errorf("%d acknowledged, %d alarms", w.inputs[0].acked, alarm.count())
		}
		r, stop := w.start()
		if got := r.Status().Outputs[0].Records; got != 100 {
			t.Errorf("a backlog of %d", got)
		}
		w.with(func() { uplink.down = false })
		time.Sleep(time.Minute)
		if stop(); !slices.Equal(uplink.payloads, sums(1, 100)) || alarm.count() != 100 {
			t.Errorf("the uplink got %d and the alarm %d", uplink.count(), alarm.count())
		}
	})
}

func TestAFullBacklogBlocksAfterWarnings(t *testing.T) {
	live(t, "", "max_backlog = 4000", func(t *testing.T, w *world) {
		w.outputs[0].down = true
		_, stop := w.start()
		w.feed(300, 1)
		log := w.log.String()
		if acked, _ := w.counts(); acked > 60 || !strings.Contains(log, "backlog is growing") ||
			!strings.Contains(log, "has reached max_backlog") {
			t.Errorf("%d acknowledged; log: %s", acked, log)
		}
		w.with(func() { w.outputs[0].down = false })
		time.Sleep(time.Minute)
		if stop(); !slices.Equal(w.outputs[0].payloads, sums(1, 300)) {
			t.Errorf("got %d records", w.outputs[0].count())
		}
	})
}

func TestDropOldestKeepsTheNewestAndCounts(t *testing.T) {
	live(t, "", "max_backlog = 4000\nwhen_full = \"drop_oldest\"", func(t *testing.T, w *world) {
		w.outputs[0].down = true
		r, stop := w.start()
		w.feed(300, 1)
		w.with(func() { w.outputs[0].down = false })
		time.Sleep(time.Minute)
		stop()
		dropped := int(r.Status().Outputs[0].Dropped)
		if dropped < 200 || !slices.Equal(w.outputs[0].payloads, sums(dropped+1, 300)) || w.outputs[1].count() != 300 {
			t.Errorf("%d dropped, %d sent, and %d to the other output",
				dropped, w.outputs[0].count(), w.outputs[1].count())
		}
	})
}

func TestEagerSendsBeforeTheCommit(t *testing.T) {
	live(t, `commit_interval = "1h"`, "eager = true", func(t *testing.T, w *world) {
		_, stop := w.start()
		defer stop()
		w.feed(10, 1)
		if eager, patient := w.outputs[0].count(), w.outputs[1].count(); eager != 10 || patient != 0 {
			t.Errorf("the eager output has %d and the other %d", eager, patient)
		}
	})
}

func TestDeadLettersAreBoundedAndReplayed(t *testing.T) {
	live(t, "max_dead_letters = 2000", "", func(t *testing.T, w *world) {
		w.spec.Inputs[0].Key = []string{"mistyped"}
		r, stop := w.start()
		w.feed(50, 1)
		stop()
		kept, status := len(w.deadLetters()), r.Status()
		if kept < 5 || kept > 30 || status.DeadLetters != 50 || status.DroppedLetters != int64(50-kept) {
			t.Fatalf("%d kept; %+v", kept, status)
		}

		w.spec.Inputs[0].Key = []string{"k"}
		cfg := w.config()
		cfg.Replay = func(number uint64, _ *store.DeadLetter) bool { return number != 50 }
		must.OK(t, w.newRunner(cfg).Run(context.Background()))
		if !slices.Equal(w.outputs[0].payloads, sums(1, kept-1)) || len(w.deadLetters()) != 1 {
			t.Errorf("replayed %v and left %v", w.outputs[0].payloads, w.deadLetters())
		}
	})
}

func TestWhatWasReadBeforeAnInputFailedIsDelivered(t *testing.T) {
	live(t, "", "", func(t *testing.T, w *world) {
		cut := errors.New("the file is cut short")
		w.inputs[0].end = stream.Fatal(cut)
		w.feed(50, 1)
		if err := w.newRunner(w.config()).Run(context.Background()); !errors.Is(err, cut) ||
			w.outputs[0].count() != 50 {
			t.Errorf("got %v after %d records", err, w.outputs[0].count())
		}
	})
}

func TestTheClockNeverGoesBackAndKeepsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var offset time.Duration
		clock := newSteadyClock(func() time.Time { return time.Now().Add(offset) })
		start := clock.now()
		offset = -time.Hour
		time.Sleep(time.Minute)
		if got := time.Duration(clock.now() - start); got != 30*time.Second {
			t.Errorf("it moved %v in the minute after a step back", got)
		}
		time.Sleep(2 * time.Hour)
		if got := clock.now(); got != time.Now().Add(offset).UnixNano() {
			t.Errorf("it has not rejoined the wall clock: %v", time.Unix(0, got))
		}
	})
}

// A gateway with no battery for its clock wakes from a power cut in the past.
func TestArrivalsAreNotLateAfterARestartInThePast(t *testing.T) {
	before := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		name, option string
		wakes        time.Time
		resumes      bool
	}{
		{"an hour back", "", before.Add(-time.Hour), true},
		{"never set", "", time.Unix(0, 0), true},
		{"corrected by a year", "", before.AddDate(-1, 0, 0), false},
		{"times from a field", `time = "ts"`, before.Add(-time.Hour), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, 1, "[input.mqtt]\n"+c.option+"\n[output.http]\nfrom = [\"mqtt\"]")
			w.inputs[0].send(`{"k":"a","ts":"2030-01-01T00:00:00Z"}`)
			cfg := w.config()
			cfg.Now = func() time.Time { return before }
			must.OK(t, w.newRunner(cfg).Run(t.Context()))
			cfg = w.config()
			cfg.Now = func() time.Time { return c.wakes }
			r := w.newRunner(cfg)
			defer r.Close()
			if now := time.Unix(0, r.clock.now()); now.Before(before) == c.resumes {
				t.Errorf("its clock reads %v", now)
			}
		})
	}
}
