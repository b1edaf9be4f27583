package mqtt

import (
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// A link that dies with no reset looks like devices that have all gone quiet, until the keepalive ends it. So when
// messages stop, the input pings once, and is not connected while a ping is overdue. Together these two times are
// well inside the default idle_after.
const pingInLullAfter, pingOverdueAfter = 2 * time.Second, 4 * time.Second

// A lull is the time since the last message.
type lull struct {
	// broken is set by each message.
	broken, pinged bool
	since          time.Time
}

// inDoubt reports whether messages may be held up on their way. It is to be called about once a second.
func (l *lull) inDoubt(conn *wire.Conn) bool {
	if l.broken || l.since.IsZero() {
		*l = lull{since: time.Now()}
	} else if !l.pinged && time.Since(l.since) >= pingInLullAfter {
		l.pinged = true
		conn.Ping()
	}
	return conn.Unanswered() >= pingOverdueAfter
}
