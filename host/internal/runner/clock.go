package runner

import (
	"sync"
	"time"
)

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
