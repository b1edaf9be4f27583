package mqtt

import (
	"context"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/connect/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/stream"
)

// maxQueued is how many full batches wait for a blocked pipeline before the socket is left unread.
const maxQueued = 4

// A receiver reads one connection of an input. Acknowledgements are tied to it,
// so they cannot reach a later connection, where their numbers may mean other messages.
type receiver struct {
	in   *input
	conn *wire.Conn
	// ready wakes Read, and room wakes the goroutine that reads the socket.
	ready, room chan struct{}
	running     sync.WaitGroup

	// mu guards what follows, and the input's memory.
	mu   sync.Mutex
	full []stream.Delivery
	open *batch
	// refusal is an error that Read has yet to report, and that leaves the connection up.
	refusal        error
	ended, closing bool

	handshake  handshake
	routes     routes
	properties wire.Properties
	retry      *time.Timer
}

// A batch collects what becomes one delivery.
type batch struct {
	*buffers
	acks []byte
	// probe asks for a probe once the batch is committed.
	probe bool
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

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func startReceiver(in *input, conn *wire.Conn) *receiver {
	r := &receiver{in: in, conn: conn, ready: make(chan struct{}, 1), room: make(chan struct{}, 1)}
	r.subscribe()
	r.running.Go(r.run)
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
		if err != nil || len(r.full) > 0 || pending && !r.conn.Ready() {
			signal(r.ready)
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
		return r.onPublish(p)
	case wire.Pubrel:
		id, _, _ := p.Ack()
		delete(r.in.memory.unreleased, id)
		return r.conn.Dismiss(p)
	case wire.Suback:
		return r.onSuback(p)
	case wire.Pingresp:
		r.onPong()
	case wire.Unsuback:
		return r.onUnsuback(p)
	default:
		return wire.ErrMalformed
	}
	return nil
}

func (r *receiver) awaitRoom() {
	for len(r.full) >= maxQueued && !r.closing && r.conn.Err() == nil {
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
	b, stirs := r.batch(), r.handshake.stirs
	r.open = nil
	d := stream.Delivery{Messages: b.messages, Release: b.release}
	if memory := &r.in.memory; memory.unsaved {
		d.Position, memory.unsaved = memory.encode(), false
	}
	if len(b.acks) > 0 || b.probe {
		d.Ack = func() {
			r.conn.Send(b.acks)
			if b.probe {
				r.probe(stirs)
			}
		}
	}
	return d
}

// next waits for a delivery. What was received comes before the error that ended the connection.
func (r *receiver) next(ctx context.Context) (d stream.Delivery, ended bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		switch {
		case r.refusal != nil:
			err, r.refusal = r.refusal, nil
			return d, false, err
		case len(r.full) > 0:
			d, r.full[0], r.full = r.full[0], d, r.full[1:]
			signal(r.room)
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

func (r *receiver) status() stream.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := stream.Status{Connected: !r.ended && r.handshake.subscribed()}
	if len(r.full) > 0 || r.open != nil && len(r.open.messages) > 0 {
		s.Behind = []string{""}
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
	signal(r.room)
	r.conn.Close(ctx)
	r.running.Wait()
}
