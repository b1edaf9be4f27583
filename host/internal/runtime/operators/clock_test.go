package operators

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins/window"
)

// A metronome is an input with a record each second and no time field, and the output for their windows.
type metronome struct {
	left int

	mu      sync.Mutex
	windows []countedWindow
}

type countedWindow struct {
	Start time.Time
	N     int
}

func (*metronome) Traits() stream.Traits       { return stream.Traits{Finite: true} }
func (*metronome) Start(stream.Resume) error   { return nil }
func (*metronome) Status() stream.Status       { return stream.Status{Connected: true} }
func (*metronome) Close(context.Context) error { return nil }

func (*metronome) Open(context.Context, stream.Resume) (stream.Progress, error) {
	return stream.Progress{}, nil
}

func (m *metronome) Read(context.Context) (stream.Delivery, error) {
	if m.left--; m.left < 0 {
		return stream.Delivery{}, io.EOF
	}
	time.Sleep(time.Second)
	return stream.Delivery{Messages: []record.Message{{Payload: []byte(`{}`)}}}, nil
}

func (m *metronome) Write(_ context.Context, records []stream.Outgoing) (p stream.Progress, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, out := range records {
		var w countedWindow
		if err := json.Unmarshal(out.Payload, &w); err != nil {
			return p, err
		}
		m.windows, p.Through = append(m.windows, w), out.Seq
	}
	return p, nil
}

func (m *metronome) emitted() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.windows)
}

func TestTheHostClockStepsFrom1970AndBackAnHour(t *testing.T) {
	for _, by := range []string{"event", "arrival", "processing"} {
		synctest.Test(t, func(t *testing.T) {
			const records = 360
			spec, problems := pipeline.Parser{}.Parse("test.toml", []byte(`
input.in = { stdin = {} }
actor.w = { from = ["in"], use = "window", params = { size = "10s", by = "`+by+`", aggregates = { n = "count()" } } }
output.out = { from = ["w"], stdout = {} }
`))
			if len(problems) > 0 {
				t.Fatal(problems)
			}
			actor, err := abi.Load(linked.Guest(window.New), abi.Config{Params: spec.Actors[0].Params})
			must.OK(t, err)
			var clockError atomic.Int64
			clockError.Store(-time.Now().UnixNano())
			m := &metronome{left: records}
			r, err := runner.New(runner.Config{
				Pipeline: spec, Inputs: []stream.Input{m}, Actors: []abi.Actor{actor}, Outputs: []stream.Output{m},
				Store: store.NewMemory(), MaxBacklog: 1 << 20, Final: true, Log: slog.New(slog.DiscardHandler),
				Stderr: io.Discard,
				Now:    func() time.Time { return time.Now().Add(time.Duration(clockError.Load())) },
			})
			must.OK(t, err)
			done := make(chan error)
			go func() { done <- r.Run(t.Context()) }()

			// In each stretch of about 100 s, windows go on closing: half as often after the step back.
			const to2026 = 26 * 365 * 24 * time.Hour
			for _, step := range []time.Duration{to2026, to2026 - time.Hour, to2026 - time.Hour} {
				before := m.emitted()
				time.Sleep(100*time.Second + time.Millisecond)
				if closed := m.emitted() - before; closed < 4 || closed > 12 {
					t.Errorf("by %s: %d windows closed in 100 s", by, closed)
				}
				clockError.Store(int64(step))
			}
			must.OK(t, <-done)
			total := 0
			for i, w := range m.windows {
				if total += w.N; w.N == 0 || i > 0 && !w.Start.After(m.windows[i-1].Start) {
					t.Errorf("by %s: window %d is empty or out of order: %v", by, i, w)
				}
			}
			if first, last := m.windows[0].Start.UTC(), m.windows[len(m.windows)-1].Start.UTC(); total != records ||
				first.Year() != 1970 || last.Year() < 2025 {
				t.Errorf("by %s: %d of %d records are in windows from %v to %v", by, total, records, first, last)
			}
		})
	}
}
