package mqtt

import (
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

const defaultAckTimeout = 10 * time.Second

// A deadline notices a broker that keeps the connection but withholds an answer. It passes only
// once a ping has shown that the broker has read the request, so a slow link is not taken for that.
type deadline struct {
	*time.Ticker
	conn *wire.Conn
	// answers is how many there had been at the last tick. ping, unless 0, was sent after the last of them.
	answers int
	ping    uint64
	late    int
}

// A deadline ticks this often within its timeout. The first tick sends the ping.
const deadlineTicks = 4

// newDeadline starts a deadline, which the caller stops.
func newDeadline(conn *wire.Conn, timeout time.Duration) *deadline {
	return &deadline{Ticker: time.NewTicker(timeout / deadlineTicks), conn: conn}
}

// passed is called at each tick at which an answer is awaited, with the number of answers so far.
func (d *deadline) passed(answers int) bool {
	switch {
	case answers != d.answers:
		d.answers, d.ping, d.late = answers, 0, 0
	case d.ping == 0:
		d.ping = d.conn.Ping()
	case d.conn.Pongs() >= d.ping:
		d.late++
	}
	return d.late >= deadlineTicks-1
}
