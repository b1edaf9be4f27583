package simulate

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
)

// A stopwatch notes when each line is written, on the test's own clock.
type stopwatch struct {
	began time.Time
	// delay is how long each write takes.
	delay time.Duration
	lines []string
}

func (w *stopwatch) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		w.lines = append(w.lines, fmt.Sprint(time.Since(w.began), " ", strings.TrimSpace(line)))
	}
	time.Sleep(w.delay)
	return len(p), nil
}

func TestPace(t *testing.T) {
	const three = "t\n100\n101\n104\n"
	one := []string{"fields = ['index']"}
	for name, c := range map[string]struct {
		csv      string
		options  Options
		delay    time.Duration
		want     []string
		setAside int64
	}{
		"a slow output causes no drift": {csv: three, options: Options{Pace: Pace{Interval: time.Second, Speed: 1}},
			delay: 300 * time.Millisecond,
			want:  []string{`0s {"t":100}`, `1s {"t":101}`, `2s {"t":104}`}},
		"recorded, twice as fast": {csv: three, options: Options{Time: "t", Pace: Pace{Speed: 2}},
			want: []string{`0s {"t":100}`, `500ms {"t":101}`, `2s {"t":104}`}},
		"as fast as possible": {csv: three, options: Options{Time: "t"},
			want: []string{`0s {"t":100}`, `0s {"t":101}`, `0s {"t":104}`}},
		"out of order": {csv: "t\n100\n103\n90\n102\n104\n", options: Options{Time: "t", Pace: Pace{Speed: 1}},
			want: []string{`0s {"t":100}`, `3s {"t":103}`, `3s {"t":90}`, `3s {"t":102}`, `4s {"t":104}`}},
		"a loop waits the mean gap": {csv: three, options: Options{
			Time: "t", Pace: Pace{Speed: 1, Loop: true, Count: 5},
		},
			want: []string{`0s {"t":100}`, `1s {"t":101}`, `4s {"t":104}`, `6s {"t":100}`, `7s {"t":101}`}},
		"a bad row is reported once and not counted": {csv: "t\n100\nsoon\n", options: Options{
			Time: "t", Pace: Pace{Interval: time.Second, Speed: 1, Loop: true, Count: 3},
		},
			want: []string{`0s {"t":100}`, `1s {"t":100}`, `2s {"t":100}`}, setAside: 1},
		"an empty file does not loop": {csv: "t\n", options: Options{Pace: Pace{Speed: 1, Loop: true}}},
		"the stop time itself is left out": {csv: three, options: Options{
			Pace: Pace{Interval: time.Second, Speed: 1, Loop: true, For: 2 * time.Second},
		},
			want: []string{`0s {"t":100}`, `1s {"t":101}`}},
		"the earlier stop time wins": {csv: three, options: Options{
			Pace: Pace{Interval: time.Second, Speed: 1, For: time.Hour, Until: time.Unix(946684801, 0)},
		},
			want: []string{`0s {"t":100}`}},
		"stamped in place": {csv: "t,n\n100,1\n101,2\n", options: Options{Time: "t", Pace: Pace{Speed: 4, Stamp: "t"}},
			want: []string{`0s {"t":"2000-01-01T00:00:00Z","n":1}`, `250ms {"t":"2000-01-01T00:00:00.25Z","n":2}`}},
		"stamped at the end": {csv: three, options: Options{Pace: Pace{Speed: 1, Count: 1, Stamp: "at"}},
			want: []string{`0s {"t":100,"at":"2000-01-01T00:00:00Z"}`}},
		"machines report together": {options: Options{
			Machines: 2, Start: "now", Set: one, Pace: Pace{Interval: time.Minute, Speed: 60, Count: 3},
		},
			want: []string{`0s {"index":0}`, `0s {"index":0}`, `1s {"index":1}`}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.csv != "" {
				c.options.File = filepath.Join(t.TempDir(), "${odd}.csv")
				must.OK(t, os.WriteFile(c.options.File, []byte(c.csv), 0o600))
			}
			synctest.Test(t, func(t *testing.T) {
				out := &stopwatch{began: time.Now(), delay: c.delay}
				a := wiring.NewApp(app.Options{Stdout: out, Stderr: io.Discard, Log: slog.New(slog.DiscardHandler)})
				defer a.Close()
				sim, err := New(t.Context(), a, c.options)
				if err == nil {
					err = sim.Run(t.Context())
				}
				must.OK(t, err)
				if s := sim.Status(); !slices.Equal(out.lines, c.want) || s.Sent != int64(len(c.want)) ||
					s.DeadLetters != c.setAside {
					t.Errorf("sent %q with %+v, want %q", out.lines, s, c.want)
				}
			})
		})
	}
}

func TestAStopTimeEndsTheWaitForADeadOutput(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "file")
	must.OK(t, os.WriteFile(blocker, nil, 0o600))
	synctest.Test(t, func(t *testing.T) {
		a := wiring.NewApp(app.Options{Log: slog.New(slog.DiscardHandler)})
		defer a.Close()
		sim, err := New(t.Context(), a, Options{
			Machines: 1, Start: "now", To: filepath.Join(blocker, "out.jsonl"),
			Pace: Pace{Interval: time.Second, Speed: 1, For: 3 * time.Second},
		})
		if err == nil {
			err = sim.Run(t.Context())
		}
		must.OK(t, err)
		if s := sim.Status(); s.Undelivered != 3 || s.Elapsed != 3*time.Second+deliveryGrace {
			t.Errorf("it ended with %+v", s)
		}
	})
}

func TestTarget(t *testing.T) {
	for to, want := range map[string]table{
		"mqtts://me:pw@host/a/{b}/50%?": {"mqtt": table{"urls": []string{"mqtts://me:pw@host"}, "topic": "a/{b}/50%?"}},
		"kafka://a:1,b:2/t":             {"kafka": table{"seed_brokers": []string{"a:1", "b:2"}, "topic": "t"}},
		"https://host/in?x=1":           {"http_client": table{"url": "https://host/in?x=1"}},
		"file:///data/out.csv":          {"file": table{"path": "/data/out.csv"}},
		"out.csv":                       {"file": table{"path": "out.csv"}},
	} {
		if got, err := target(to); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v (%v), want %v", to, got, err, want)
		}
	}
	for _, to := range []string{"amqp://me:hunter2@host/q", "mqtt://me:hunter2@host", "kafka://me:hunter2@host/t"} {
		if _, err := target(to); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", to, err)
		}
	}
}

func TestParseUntil(t *testing.T) {
	now := time.Date(2030, 5, 1, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for text, want := range map[string]time.Duration{
		"18:30": 6*time.Hour + 30*time.Minute, "11:00:00": 23 * time.Hour, "2030-05-01 13:00:00": time.Hour,
		"2030-05-01T13:00:00Z": 3 * time.Hour,
	} {
		if at, err := ParseUntil(text, now); err != nil || at.Sub(now) != want {
			t.Errorf("%s: in %v (%v), want %v", text, at.Sub(now), err, want)
		}
	}
	for _, text := range []string{"2030-05-01T10:00:00Z", "soon", "25:00"} {
		if at, err := ParseUntil(text, now); err == nil {
			t.Errorf("%s reads as %v", text, at)
		}
	}
}
