// Package spread times how a commit spreads under nearest-first replication and under the Raft
// library, on one modelled network. It is a test because only a test can have virtual time,
// which makes the figures the same on any machine. `go run ./bench replication` drives it.
package spread

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

var trialsFile = flag.String("trials", "", "run the trials in this JSON `file`, and write their results into it")

// A trial is a number of commits from one node, each made when the one before has settled.
type trial struct {
	// OneWay holds the delays, as OneWay[from][to].
	OneWay [][]time.Duration
	// Uplink is each node's rate in bytes a second, and 0 for no limit.
	Uplink int
	// Nearest is n, and 0 for Raft.
	Nearest               int
	Origin, Commits, Size int

	Result result
}

// A result holds means over a trial's commits.
type result struct {
	// First, Majority and All are until so many nodes hold a commit. Acked is until its origin may release it.
	First, Majority, All, Acked time.Duration
	// Busiest and Total are the bytes for a commit, beyond those of an idle mesh. Idle is the most that a node sends in
	// an idle second.
	Busiest, Total, Idle float64
}

// A protocol starts on a network, and returns what makes a commit and waits until it is acknowledged.
type protocol func(*testing.T, trial, *network, *holders) (commit func(data []byte))

const (
	settling = time.Second
	idling   = 2 * time.Second
	patience = time.Minute
)

func (tr trial) run(t *testing.T) (r result) {
	synctest.Test(t, func(t *testing.T) {
		start := protocol(nearestFirst)
		if tr.Nearest == 0 {
			start = plainRaft
		}
		net, held, random := newNetwork(t, tr), &holders{}, rand.NewChaCha8([32]byte{byte(tr.Origin)})
		commit := start(t, tr, net, held)
		once := func() (acked time.Duration, times []time.Duration) {
			data := make([]byte, tr.Size)
			_, _ = random.Read(data)
			all := held.expect(data, len(tr.OneWay))
			commit(data)
			acked = time.Since(held.began)
			select {
			case times = <-all:
			case <-time.After(patience):
				t.Fatal("a commit did not reach every node")
			}
			// The random part keeps commits out of step with either protocol's timers.
			time.Sleep(settling + time.Duration(random.Uint64()%uint64(settling/4)))
			return acked, times
		}
		once() // Connections open, and followers catch up.
		idle := net.measure(func() { time.Sleep(idling) })
		began, n := time.Now(), time.Duration(tr.Commits)
		busy := net.measure(func() {
			for range tr.Commits {
				acked, times := once()
				r.First, r.Majority, r.All = r.First+times[1]/n, r.Majority+times[len(times)/2]/n, r.All+
					times[len(times)-1]/n
				r.Acked += acked / n
			}
		})
		for node := range busy {
			rate := idle[node] / idling.Seconds()
			each := (busy[node] - rate*time.Since(began).Seconds()) / float64(tr.Commits)
			r.Busiest, r.Total, r.Idle = max(r.Busiest, each), r.Total+each, max(r.Idle, rate)
		}
	})
	return r
}

// holders notes when each node stores the commit that is being timed.
type holders struct {
	mu    sync.Mutex
	data  []byte
	began time.Time
	lacks []bool
	times []time.Duration
	all   chan []time.Duration
}

func (h *holders) expect(data []byte, nodes int) <-chan []time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.data, h.began, h.lacks, h.times, h.all = data, time.Now(), slices.Repeat([]bool{true},
		nodes), nil, make(chan []time.Duration, 1)
	return h.all
}

func (h *holders) stored(node int, data []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.data == nil || !h.lacks[node] || !slices.Equal(data, h.data) {
		return
	}
	h.lacks[node] = false
	if h.times = append(h.times, time.Since(h.began)); len(h.times) == len(h.lacks) {
		h.all <- h.times
	}
}

func TestMain(m *testing.M) {
	if flag.Parse(); *trialsFile != "" {
		_ = flag.Set("test.run", "^TestTrials$")
	}
	m.Run()
}

// TestTrials runs the trials that it is given, or else some whose results follow from arithmetic.
func TestTrials(t *testing.T) {
	if *trialsFile == "" {
		knownAnswers(t)
		return
	}
	var trials []trial
	text, err := os.ReadFile(*trialsFile)
	if err == nil {
		err = json.Unmarshal(text, &trials)
	}
	for i := range trials {
		trials[i].Result = trials[i].run(t)
	}
	if err == nil {
		text, _ = json.Marshal(trials)
		err = os.WriteFile(*trialsFile, text, 0o600)
	}
	must.OK(t, err)
}

// knownAnswers puts five nodes 10 ms apart on a line, with the origin at one end.
func knownAnswers(t *testing.T) {
	const ms, size = time.Millisecond, 100_000
	line := make([][]time.Duration, 5)
	for a := range line {
		for b := range line {
			line[a] = append(line[a], time.Duration(max(a-b, b-a))*10*ms)
		}
	}
	// At this rate a copy takes 10 ms to leave. Raft's four share the uplink, while a chain sends one at each hop.
	for _, c := range []struct {
		nearest, uplink int
		want            result
	}{
		{0, 0, result{
			First: 10 * ms, Majority: 20 * ms, All: 40 * ms, Acked: 40 * ms, Busiest: 4 * size, Total: 4 * size,
		}},
		{1, 0, result{First: 10 * ms, Majority: 20 * ms, All: 40 * ms, Acked: 20 * ms, Busiest: size, Total: 4 * size}},
		{0, 100 * size, result{
			First: 50 * ms, Majority: 60 * ms, All: 80 * ms, Acked: 80 * ms, Busiest: 4 * size, Total: 4 * size,
		}},
		{1, 100 * size, result{
			First: 20 * ms, Majority: 40 * ms, All: 80 * ms, Acked: 30 * ms, Busiest: size, Total: 4 * size,
		}},
	} {
		got, want := trial{OneWay: line, Uplink: c.uplink, Nearest: c.nearest, Commits: 2, Size: size}.run(t), c.want
		near := func(got, want float64) bool { return got > 0.97*want && got < 1.03*want }
		for _, pair := range [][2]time.Duration{
			{got.First, want.First}, {got.Majority, want.Majority}, {got.All, want.All}, {got.Acked, want.Acked},
		} {
			if !near(float64(pair[0]), float64(pair[1])) || !near(got.Busiest, want.Busiest) ||
				!near(got.Total, want.Total) {
				t.Errorf("n = %d, uplink %d: got %+v, want %+v", c.nearest, c.uplink, got, want)
				break
			}
		}
	}
}
