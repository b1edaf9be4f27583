package mqtt

// gaps notices messages that a broker has dropped from a full queue. Mosquitto tells no client of
// that, but it has given them packet ids, so its ids jump.
type gaps struct {
	last uint16
	// run counts the consecutive ids up to last.
	run int
}

const (
	// Some brokers share their ids among clients, so a jump counts only after minRun consecutive ones.
	minRun = 64
	// Overlapping filters can make a broker skip a few.
	minGap = 8
)

// skipped returns how many ids are missing before that of the next message, or 0 if that means nothing.
func (g *gaps) skipped(id uint16) (missing int) {
	missing = (int(id) - int(g.last) - 1 + 65535) % 65535
	run := g.run
	if g.last, g.run = id, g.run+1; missing > 0 {
		g.run = 0
	}
	// At 1, a broker has begun to use its ids again.
	if run < minRun || missing < minGap || id == 1 {
		return 0
	}
	return missing
}
