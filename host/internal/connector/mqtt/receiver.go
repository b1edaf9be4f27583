package mqtt

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// maxQueued is how many full batches wait for a blocked pipeline before the socket is left unread.
const maxQueued = 4

// A receiver reads one connection of an input. Acknowledgements are tied to it,
// so they cannot reach a later connection, where their numbers may mean other messages.
type receiver struct {
	in   *input
	conn *wire.Conn
	// session is a hash of the client id.
	session uint64
	// ready wakes Read, and room wakes the goroutine that reads the socket.
	ready, room chan struct{}
	running     sync.WaitGroup

	// mu is the input's, and guards what follows.
	mu   *sync.Mutex
	full []stream.Delivery
	open *batch
	// refusal is an error that Read has yet to report, and that leaves the connection up.
	refusal        error
	ended, closing bool
	// finishing is true once the pipeline takes no more messages.
	finishing bool

	acks       acks
	gaps       gaps
	handshake  handshake
	lull       lull
	routes     routes
	properties wire.Properties
	retry      *time.Timer
}

// A batch collects what becomes one delivery.
type batch struct {
	*buffers
	// acknowledges is true if the broker waits for the batch's commit, and mustWrite if that has to store the receipts.
	acknowledges, mustWrite bool
	// answers holds packets for the broker other than each message's first acknowledgement. finishes counts
	// its PUBCOMPs for this connection's messages, and completes is the seq of the last PUBCOMP.
	answers   []byte
	finishes  int
	completes uint64
	// bare is true if the batch only forces a commit, and must take no messages.
	bare bool
	// awaited is true if the handshake waits for the batch's commit.
	awaited bool
	// then, if not nil, is called once the batch is committed.
	then func()
}

type buffers struct {
	messages []record.Message
	payloads []byte
	// size counts the messages' bytes, with their metadata.
	size int
}

var spareBuffers = sync.Pool{New: func() any { return &buffers{payloads: make([]byte, 0, 4<<10)} }}

func (b *buffers) release() {
	if cap(b.payloads) <= 2*stream.MaxBytes {
		clear(b.messages)
		*b = buffers{messages: b.messages[:0], payloads: b.payloads[:0]}
		spareBuffers.Put(b)
	}
}

func startReceiver(in *input, conn *wire.Conn) *receiver {
	r := &receiver{
		in: in, conn: conn, session: hashText(in.client.hello.ClientID), mu: &in.mu,
		ready: make(chan struct{}, 1), room: make(chan struct{}, 1),
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	in.memory.receipts.connected(conn.SessionPresent)
	r.subscribe()
	r.running.Go(r.run)
	r.running.Go(r.awaitSubacks)
	return r
}

func (r *receiver) run() {
	for {
		p, err := r.conn.Next()
		r.mu.Lock()
		if err == nil && !r.closing {
			err = r.handle(p)
		}
		if err != nil {
			r.conn.Abort(err)
			r.ended = true
		}
		pending := r.pending()
		// Whatever else has arrived joins the batch before Read is woken.
		if err != nil || r.finishing || len(r.full) > 0 || pending && (!r.conn.Ready() || r.crowded()) {
			chans.Nudge(r.ready)
		}
		r.awaitRoom()
		r.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (r *receiver) handle(p wire.Packet) error {
	switch p.Type {
	case wire.Publish:
		if r.finishing {
			return nil
		}
		r.lull.broken = true
		return r.onPublish(p)
	case wire.Pubrel:
		return r.onPubrel(p)
	case wire.Suback:
		return r.onSuback(p)
	case wire.Pingresp:
		r.onConfirmed()
		r.onPong()
	case wire.Unsuback:
		return r.onUnsuback(p)
	default:
		return wire.ErrMalformed
	}
	return nil
}

func (r *receiver) crowded() bool {
	return len(r.full) >= r.in.maxQueued || r.acks.received-r.acks.due >= maxUncommitted
}

func (r *receiver) awaitRoom() {
	for r.crowded() && !r.finishing && !r.closing && r.conn.Err() == nil {
		r.conn.Pause(true)
		r.mu.Unlock()
		select {
		case <-r.room:
		case <-r.conn.Done():
		}
		r.mu.Lock()
		r.conn.Pause(false)
	}
}

func (r *receiver) pending() bool { return r.open != nil || r.in.memory.unsaved || r.refusal != nil }

func (r *receiver) batch() *batch {
	if r.open == nil {
		r.open = &batch{buffers: spareBuffers.Get().(*buffers)}
	}
	return r.open
}

// seal ends the open batch. Its position covers its messages and no later ones.
func (r *receiver) seal() stream.Delivery {
	b, memory := r.batch(), &r.in.memory
	r.open = nil
	d := stream.Delivery{Messages: b.messages, Release: b.release, MustWrite: b.mustWrite}
	if memory.unsaved {
		d.Position, memory.unsaved = memory.encode(), false
	}
	through, received, events := memory.receipts.newest, r.acks.received, r.handshake.events
	// A clean session's messages never come again on another connection.
	if b.mustWrite || b.acknowledges && !r.in.client.hello.Clean {
		d.ReceiptPages = func() stream.Pages {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.in.client.hello.Clean {
				return memory.receipts.commit(mark{})
			}
			return memory.receipts.commit(through)
		}
	}
	if b.acknowledges || b.awaited {
		d.Ack = func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			memory.receipts.safe, r.handshake.committedEvents = through, events
			if b.then != nil {
				b.then()
			}
			r.acknowledge(b, received)
			r.probe()
			r.in.unacknowledged--
			if current := r.in.receiver.Load(); current != nil && current.finishing {
				chans.Nudge(current.ready)
			}
		}
	}
	return d
}

// next waits for a delivery. What was received comes before the error that ended the connection.
func (r *receiver) next(ctx context.Context) (d stream.Delivery, ended bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if d.Ack != nil {
			r.in.unacknowledged++
		}
	}()
	for {
		switch {
		case r.refusal != nil:
			err, r.refusal = r.refusal, nil
			return d, false, err
		case len(r.full) > 0:
			d, r.full[0], r.full = r.full[0], d, r.full[1:]
			chans.Nudge(r.room)
			return d, false, nil
		case r.pending():
			return r.seal(), false, nil
		case r.ended:
			return d, true, r.conn.Err()
		case ctx.Err() != nil:
			return d, false, ctx.Err()
		}
		r.mu.Unlock()
		select {
		case <-r.ready:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
}

func hasMessages(d stream.Delivery) bool { return len(d.Messages) > 0 }

func (r *receiver) status() stream.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := stream.Status{Connected: !r.ended && r.handshake.subscribed()}
	if slices.ContainsFunc(r.full, hasMessages) || r.open != nil && len(r.open.messages) > 0 {
		s.Behind = []string{""}
	} else if s.Connected && r.lull.inDoubt(r.conn) {
		s.Connected = false
	}
	return s
}

func (r *receiver) close(ctx context.Context) {
	r.mu.Lock()
	r.closing = true
	if r.retry != nil {
		r.retry.Stop()
	}
	r.mu.Unlock()
	chans.Nudge(r.room)
	r.conn.Close(ctx)
	r.running.Wait()
}
