package mqtt

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

const (
	// A client looks for a clone once the broker has closed suspectAfter connections in a row, each within briefFor.
	suspectAfter, briefFor = 6, 30 * time.Second
	// listenFor is how long a search waits to be disconnected. It outlasts the longest pause before a clone connects
	// again.
	listenFor = 8 * time.Second
	// trustFor is the pause between two searches for a clone.
	trustFor = 10 * time.Minute
)

// A cloneWatch ends the fight between two copies of one store, whose default client ids are equal. A broker
// closes a client's connection whenever the other connects, and most do not say why.
type cloneWatch struct {
	log *slog.Logger
	// rename returns another client id. renew is Resume.Renew.
	rename func(storeID string) string
	renew  func(context.Context) (string, error)

	last      *wire.Conn
	connected time.Time
	closed    int
	trusted   time.Time
}

func closedByBroker(conn *wire.Conn) bool {
	return hungUp(conn.Err()) || errors.Is(conn.Err(), wire.TakenOver)
}

// suspects notes how the last connection ended, and reports whether it is time to look for a clone.
func (w *cloneWatch) suspects() bool {
	if w.last != nil && closedByBroker(w.last) && time.Since(w.connected) < briefFor {
		w.closed++
	} else {
		w.closed = 0
	}
	w.last = nil
	return w.closed >= suspectAfter && time.Now().After(w.trusted)
}

// connect returns a connection to the first endpoint that accepts one, under a new client id if a clone has this one.
func (c *client) connect(ctx context.Context, maxPayload int) (conn *wire.Conn, err error) {
	w := c.clones
	// A session is given up only for an id that the next run will know.
	if w == nil || !c.hello.Clean && w.renew == nil {
		return c.connectAny(ctx, maxPayload)
	}
	if w.suspects() {
		var found bool
		if conn, found = c.lookForClone(ctx, maxPayload); found {
			err = c.takeNewID(ctx)
		}
		w.closed, w.trusted = 0, time.Now().Add(trustFor)
	}
	if conn == nil && err == nil {
		conn, err = c.connectAny(ctx, maxPayload)
	}
	w.last, w.connected = conn, time.Now()
	return conn, err
}

// lookForClone concludes that there is one if the broker twice closes an idle connection with this client id, while a
// control connection with a random id stays open.
// Two clones close each other's by turns, so only one of them finds the other.
//
// If a connection begins a new session, it is returned for use, since a later one would not hear of the lost session.
func (c *client) lookForClone(ctx context.Context, maxPayload int) (fresh *wire.Conn, found bool) {
	other := *c
	other.hello.ClientID, other.hello.Clean, other.hello.SessionExpiry, other.hello.Will = c.clones.rename(rand.Text()),
		true, 0, nil
	control, err := other.connectAny(ctx, 0)
	if err != nil {
		return nil, false
	}
	defer discard(ctx, control)()
	for range 2 {
		conn, err := c.connectAny(ctx, maxPayload)
		if err != nil || !c.hello.Clean && !conn.SessionPresent {
			return conn, false
		}
		hangUp := discard(ctx, conn)
		waitFor(ctx, conn, listenFor)
		closed := closedByBroker(conn)
		if hangUp(); !closed {
			return nil, false
		}
	}
	waitFor(ctx, control, time.Second) // If the broker or the link has failed, it ends by then.
	return nil, control.Err() == nil && ctx.Err() == nil && other.broker == c.broker
}

// discard reads a connection and acknowledges nothing, so the broker keeps a session's messages. The result closes it.
func discard(ctx context.Context, conn *wire.Conn) (hangUp func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for err := error(nil); err == nil; {
			_, err = conn.Next()
		}
	}()
	return func() {
		conn.Close(ctx)
		<-done
	}
}

func waitFor(ctx context.Context, conn *wire.Conn, most time.Duration) {
	select {
	case <-conn.Done():
	case <-time.After(most):
	case <-ctx.Done():
	}
}

// takeNewID leaves the client id, and any session, to the clone.
func (c *client) takeNewID(ctx context.Context) (err error) {
	storeID := rand.Text()
	if !c.hello.Clean {
		if storeID, err = c.clones.renew(ctx); err != nil {
			return err
		}
	}
	was := c.hello.ClientID
	c.hello.ClientID = c.clones.rename(storeID)
	c.clones.log.Warn("another client keeps connecting with this client id, as a clone of this state would; "+
		"taking a new one", "was", was, "client_id", c.hello.ClientID)
	return nil
}
