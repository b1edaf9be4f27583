package rig

import (
	"io"
	"net"
	"slices"
	"time"
)

// A Distance makes some of a Proxy's connections those of a far client.
type Distance struct {
	// Delay is added each way. It does not limit the rate.
	Delay time.Duration
	// Far is given a client's first bytes. It returns nil to leave the connection alone,
	// or else writers that get a copy of what passes to the server and from it.
	Far func(first []byte) (up, down io.Writer)
}

// SetDistance applies to the connections that come after it.
func (p *Proxy) SetDistance(d Distance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.distance = d
}

// ends returns where to write for the server and for the client. With a Distance, it waits for the client to speak.
func (p *Proxy) ends(server, client net.Conn) (up, down io.WriteCloser) {
	p.mu.Lock()
	d := p.distance
	p.mu.Unlock()
	up, down = server, client
	if d.Far == nil {
		return up, down
	}
	first := make([]byte, 4<<10)
	n, _ := io.ReadAtLeast(client, first, 1) // The relay meets any error again.
	if upCopy, downCopy := d.Far(first[:n]); upCopy != nil {
		up, down = delay(server, upCopy, d.Delay), delay(client, downCopy, d.Delay)
	}
	_, _ = up.Write(first[:n]) // Likewise.
	return up, down
}

// A delayLine passes each write on after a fixed time. With 1,024 on their way, the next one waits.
type delayLine struct {
	by     time.Duration
	chunks chan chunk
	done   chan struct{}
}

type chunk struct {
	data []byte
	due  time.Time
}

func delay(to net.Conn, copied io.Writer, by time.Duration) *delayLine {
	d := &delayLine{by, make(chan chunk, 1024), make(chan struct{})}
	go func() {
		defer close(d.done)
		defer to.Close()
		both := io.MultiWriter(copied, to)
		for c := range d.chunks {
			time.Sleep(time.Until(c.due))
			if _, err := both.Write(c.data); err != nil {
				to.Close() // That ends the relay from it, and so the connection.
			}
		}
	}()
	return d
}

func (d *delayLine) Write(p []byte) (int, error) {
	d.chunks <- chunk{slices.Clone(p), time.Now().Add(d.by)}
	return len(p), nil
}

// Close waits for what is on its way.
func (d *delayLine) Close() error {
	close(d.chunks)
	<-d.done
	return nil
}
