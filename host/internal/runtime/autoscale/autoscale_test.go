package autoscale

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A plant is a model of one actor in an engine, with a queue at the broker before it.
type plant struct {
	Scaler
	random *rand.Rand
	// cost is one record's in seconds, and othersCost what it costs the other actors.
	cost, othersCost float64
	// keys bounds the instances that have work, and batch is the least that arrives at once.
	keys, batch float64
	noise       float64

	n       int
	queue   float64
	changes []string
}

func newPlant(seed uint64) *plant {
	return &plant{
		Scaler: Scaler{Min: 1, Max: 8, Target: 100 * time.Millisecond},
		random: rand.New(rand.NewPCG(seed, 0)), cost: 1e-3, keys: 1000, batch: 10, noise: 0.3, n: 1,
	}
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// run offers records at a rate for some seconds, and returns how many changes that brought.
func (p *plant) run(length int, rate float64) int {
	before := len(p.changes)
	noisy := func(x float64) float64 { return x * (1 + p.noise*(2*p.random.Float64()-1)) }
	for range length {
		p.queue += noisy(rate)
		cost := noisy(p.cost)
		own := cost / min(float64(p.n), p.keys)
		each := own + p.othersCost
		served := min(p.queue, 1/each)
		p.queue -= served
		// Batches grow as the engine fills up, to a bound.
		batch := p.batch / max(1-served*each, 0.05)
		n, why := p.Decide(Period{
			Length: time.Second, Instances: p.n, Records: int64(served),
			Busy: seconds(served * cost), Occupied: seconds(served * own), Others: seconds(served * p.othersCost),
			Latency: seconds(batch * each),
		})
		if n != p.n {
			p.n, p.changes = n, append(p.changes, why)
		}
	}
	return len(p.changes) - before
}

func eachSeed(t *testing.T, test func(p *plant) (ok bool)) {
	t.Helper()
	for seed := range uint64(50) {
		if p := newPlant(seed); !test(p) {
			t.Fatalf("seed %d: %d instances and %.0f records waiting, after\n%s",
				seed, p.n, p.queue, strings.Join(p.changes, "\n"))
		}
	}
}

func TestFollowsAStepUpAndDown(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		if p.run(60, 200) != 0 {
			return false
		}
		if p.run(15, 3000); p.n < 4 {
			return false
		}
		if p.run(60, 3000); p.queue > 1000 {
			return false
		}
		p.run(45, 200)
		return p.n == 1
	})
}

func TestSteadyNoisyLoadsSettle(t *testing.T) {
	for rate := 100.0; rate < 7000; rate *= 1.15 {
		eachSeed(t, func(p *plant) bool {
			p.run(300, rate)
			return p.run(3600, rate) <= 2 && p.queue < 2*rate
		})
	}
}

func TestOneSpikeChangesNothing(t *testing.T) {
	eachSeed(t, func(p *plant) bool { return p.run(30, 200)+p.run(1, 1000)+p.run(30, 200) == 0 })
}

func TestLearnsToSitOutARepeatingLull(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		cycles := func(n int) (changes int) {
			for range n {
				changes += p.run(20, 1100) + p.run(45, 50)
			}
			return changes
		}
		if p.Max = 2; cycles(4) < 2 || cycles(10) != 0 {
			return false
		}
		p.run(700, 0)
		return p.n == 1
	})
}

func TestBurstsOverTheTargetGetInstancesThoughMostlyIdle(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		p.batch = 250
		p.run(120, 100)
		return p.n >= 3 && p.n <= 5 && strings.Contains(p.changes[0], "latency target") && p.run(3600, 100) <= 1
	})
}

func TestTheOtherActorsTurnsCount(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		p.othersCost, p.Target = p.cost, time.Hour
		p.run(120, 550) // Alone, one instance would be busy for half of the time.
		return p.n > 1 && p.queue < 1000
	})
}

func TestInstancesThatWouldNotHelpAreNotStarted(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		p.othersCost = 20 * p.cost
		return p.run(600, 500) == 0
	})
	eachSeed(t, func(p *plant) bool {
		p.keys = 1
		return p.run(600, 5000) == 1 && p.n == 2
	})
}

func TestStaysWithinItsBounds(t *testing.T) {
	eachSeed(t, func(p *plant) bool {
		p.Min, p.Max, p.n = 2, 5, 2
		if p.run(60, 1e5); p.n != 5 {
			return false
		}
		p.queue = 0
		p.run(60, 0)
		return p.n == 2
	})
}
