package runner

import (
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// maxSetback is how far a clock may have fallen back between runs. More is taken for a correction.
const maxSetback = int64(24 * time.Hour)

// A steadyClock follows the wall clock forwards but never goes back. After a step
// back it runs at half speed until the wall clock has caught up, so records that are
// stamped on arrival are not late, and their windows go on closing.
type steadyClock struct {
	wall func() time.Time

	mu   sync.Mutex
	last int64
	at   time.Time // by the monotonic clock
}

func newSteadyClock(wall func() time.Time) *steadyClock {
	if wall == nil {
		wall = time.Now
	}
	return &steadyClock{wall: wall, last: wall().UnixNano(), at: time.Now()}
}

func (c *steadyClock) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := time.Now()
	c.last, c.at = max(c.wall().UnixNano(), c.last+int64(at.Sub(c.at))/2), at
	return c.last
}

// resume starts the clock no earlier than the stored watermarks, if they all came from it.
// A host with no battery for its clock wakes from a power cut in the past.
func (c *steadyClock) resume(cfg *Config) error {
	reached := c.last
	for i, in := range cfg.Pipeline.Inputs {
		if traits := cfg.Inputs[i].Traits(); in.Time != "" || traits.Replayable || traits.Channel {
			return nil
		}
		watermark, err := engine.StoredWatermark(cfg.Store, in.Name)
		if err != nil {
			return err
		}
		reached = max(reached, watermark)
	}
	if c.last < engine.ClockIsSet || reached-c.last <= maxSetback {
		c.last = reached
	}
	return nil
}
