package engine

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
)

// warnOfLossEvery is the least interval between warnings about one actor's losses.
const warnOfLossEvery = int64(time.Minute)

// count adds to one of the actor's counters, and warns if that counts a loss.
func (a *actor) count(c abi.Count) {
	total := &a.stats.Counters[a.counters[c.Index]]
	*total += c.N
	name := a.desc.Counters[c.Index]
	if c.N <= 0 || !slices.Contains(a.desc.Losses, name) {
		return
	}
	if a.stats.Cut += c.N; a.stats.Cut == c.N || a.step.now-a.lossLoggedAt >= warnOfLossEvery {
		a.lossLoggedAt = a.step.now
		a.engine.cfg.Log.Warn(
			"results are cut short or missed at a limit of the actor; raise that, or key its records more finely",
			"node", a.name, "counter", name, "so_far", *total)
	}
}
