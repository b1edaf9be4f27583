package connectortest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A Reader drives an input as a pipeline does, but commits only when told to.
type Reader struct {
	stream.Input
	// Store has what the commits have stored. A later run starts from it.
	Store *stream.Resume
	// Got holds copies of the messages that are read and not yet taken, and Pending the deliveries not acknowledged.
	Got     []record.Message
	Pending []stream.Delivery
	// Retry makes Hold and Take read on after an error that a pipeline would only log. Otherwise any error fails.
	Retry bool

	h      *Harness
	closed atomic.Bool
}

// Start makes an input and starts it from the store. It is closed when the test ends.
func (h *Harness) Start(component connector.Input, options string, store *stream.Resume) *Reader {
	h.Helper()
	return must.Get(h.TryStart(component, options, store))(h)
}

// TryStart is Start for a test that expects an error.
func (h *Harness) TryStart(component connector.Input, options string, store *stream.Resume) (*Reader, error) {
	in, err := h.NewInput(component, options)
	if err == nil {
		err = in.Start(*store)
	}
	if err != nil {
		return nil, err
	}
	r := &Reader{Input: in, Store: store, h: h}
	h.Cleanup(func() { must.OK(h, r.Close(h.Ctx)) })
	return r, nil
}

// Close closes the input, unless it has done so already.
func (r *Reader) Close(ctx context.Context) error {
	if r.closed.Swap(true) {
		return nil
	}
	return r.Input.Close(ctx)
}

// Next reads one delivery into Got and Pending. A channel's records, and rows of a table, become plain messages.
func (r *Reader) Next(ctx context.Context) error {
	d, err := r.Read(ctx)
	if err != nil {
		return err
	}
	for _, m := range d.Messages {
		payload, unreadable := (&record.Record{Payload: m.Payload, Layout: m.Layout}).Bytes()
		err = errors.Join(err, unreadable)
		m.Payload, m.Layout, m.Meta = bytes.Clone(payload), nil, slices.Clone(m.Meta)
		for i := range m.Meta {
			m.Meta[i].Value = bytes.Clone(m.Meta[i].Value)
		}
		r.Got = append(r.Got, m)
	}
	for _, c := range d.Carried {
		r.Got = append(r.Got, record.Message{Payload: bytes.Clone(c.Payload)})
	}
	d.Position = bytes.Clone(d.Position)
	if r.Pending = append(r.Pending, d); d.Release != nil {
		d.Release()
	}
	return err
}

// NextUnless is Next, but stops waiting once done is true. Another goroutine may call done.
func (r *Reader) NextUnless(done func() bool) error {
	ctx, cancel := context.WithCancel(r.h.Ctx)
	var watching sync.WaitGroup
	if done() {
		cancel()
	} else {
		watching.Go(func() {
			for ctx.Err() == nil && !done() {
				time.Sleep(time.Millisecond)
			}
			cancel()
		})
	}
	defer watching.Wait()
	defer cancel()
	if err := r.Next(ctx); !errors.Is(err, context.Canceled) || r.h.Ctx.Err() != nil {
		return err
	}
	return nil
}

// check fails the test on an error of Next, unless Retry excuses it.
func (r *Reader) check(err error) {
	r.h.Helper()
	switch {
	case err == nil:
	case r.h.Ctx.Err() != nil:
		r.h.Fatalf("gave up reading: %v", context.Cause(r.h.Ctx))
	case !r.Retry || err == io.EOF || stream.IsFatal(err): //nolint:errorlint // A wrapped EOF is a lost connection.
		r.h.Fatalf("cannot read: %v", err)
	default:
		r.h.Env.Log.Info("reading again", "error", err)
		time.Sleep(retryPause)
	}
}

// Save stores the position and receipts of what is pending, and acknowledges nothing.
func (r *Reader) Save() {
	var receipts func() stream.Pages
	for _, d := range r.Pending {
		if d.Position != nil {
			r.Store.Position = d.Position
		}
		if d.ReceiptPages != nil {
			receipts = d.ReceiptPages
		}
	}
	if receipts != nil {
		pages := stream.Pages{} // A new map, since a test may have kept a copy of the store.
		maps.Copy(pages, r.Store.ReceiptPages)
		maps.Copy(pages, receipts())
		maps.DeleteFunc(pages, func(_ string, page []byte) bool { return page == nil })
		r.Store.ReceiptPages = pages
	}
}

// Acknowledge acknowledges what is pending, and stores nothing.
func (r *Reader) Acknowledge() {
	for _, d := range r.Pending {
		if d.Ack != nil {
			d.Ack()
		}
	}
	r.Pending = nil
}

// Commit is Save and then Acknowledge.
func (r *Reader) Commit() {
	r.Save()
	r.Acknowledge()
}

// Hold returns the next n messages, and commits nothing.
func (r *Reader) Hold(n int) []record.Message {
	r.h.Helper()
	for len(r.Got) < n {
		r.check(r.Next(r.h.Ctx))
	}
	taken := r.Got[:n:n]
	r.Got = r.Got[n:]
	return taken
}

// Take returns the next n messages, and commits after each delivery.
func (r *Reader) Take(n int) []record.Message {
	r.h.Helper()
	for r.Commit(); len(r.Got) < n; r.Commit() {
		r.check(r.Next(r.h.Ctx))
	}
	return r.Hold(n)
}

// Rest commits after each delivery until there is an error, such as io.EOF, and returns the payloads that came first.
func (r *Reader) Rest() (payloads []string, err error) {
	for ; err == nil; r.Commit() {
		err = r.Next(r.h.Ctx)
	}
	return Payloads(r.Hold(len(r.Got))), err
}

// Failure reads, without committing, until there is an error.
func (r *Reader) Failure() (err error) {
	for err == nil {
		err = r.Next(r.h.Ctx)
	}
	return err
}

// Stop commits and closes.
func (r *Reader) Stop() {
	r.h.Helper()
	r.Commit()
	must.OK(r.h, r.Close(r.h.Ctx))
}

// Finish is Stop with the last word that a pipeline gives a stream.Finisher.
func (r *Reader) Finish() {
	r.h.Helper()
	r.Commit()
	if finisher, ok := r.Input.(stream.Finisher); ok {
		r.Pending = append(r.Pending, finisher.Finish(r.h.Ctx))
	}
	r.Stop()
}

// Payloads returns those of the messages, as text.
func Payloads(messages []record.Message) (payloads []string) {
	for _, m := range messages {
		payloads = append(payloads, string(m.Payload))
	}
	return payloads
}
