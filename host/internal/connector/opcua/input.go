package opcua

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// overdue is how long a contact may take before the input no longer counts as connected. That is well before its
// timeout, so that the silence of a pulled cable closes no window.
const overdue = contactEvery + 3*time.Second

// An input asks the server for changes only when it is read, so those of a blocked pipeline wait in the server's
// queues.
type input struct {
	settings
	client *client
	env    connector.Env
	origin record.Source

	// A contact runs on a goroutine of its own, so that a cancelled Read does not break the connection.
	// It alone uses source and timeline. contact gives its error, and is nil while none is under way.
	contact  chan error
	ctx      context.Context //nolint:containedctx // It outlasts each Read, and ends at Close.
	cancel   context.CancelFunc
	source   *source
	timeline *timeline
	// unread has the last contact's readings that are not yet delivered.
	unread []reading

	memory    memory
	board     tag.Board
	counts    counts
	connected atomic.Bool
	// asked is when the contact that is under way began.
	asked atomic.Pointer[time.Time]
}

func (in *input) Traits() stream.Traits { return stream.Traits{} }

func (in *input) Start(resume stream.Resume) (err error) {
	in.memory.tags, in.origin.Name = in.tags, in.client.URL
	if in.timeline, err = in.memory.restore(resume.ReceiptPages); err != nil {
		return err
	}
	in.timeline.polled = in.poll
	in.source = &source{
		settings: in.settings, client: in.client, board: &in.board, counts: &in.counts,
		namespaces: namespaces{log: in.env.Log, meant: map[uint16]string{}},
	}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	return in.client.prepare()
}

func (in *input) Read(ctx context.Context) (stream.Delivery, error) {
	if in.contact == nil && len(in.unread) == 0 {
		done := make(chan error, 1)
		in.contact = done
		go func() { done <- in.fetch() }()
	}
	if in.contact != nil {
		select {
		case err := <-in.contact:
			if in.contact = nil; err != nil {
				return stream.Delivery{}, in.env.Redacted(err)
			}
		case <-ctx.Done():
			return stream.Delivery{}, ctx.Err()
		}
	}
	return in.deliver(), nil
}

// fetch makes one contact with the server.
func (in *input) fetch() error {
	in.asked.Store(new(time.Now()))
	defer in.asked.Store(nil)
	changes, serverTime, err := in.source.next(in.ctx)
	if in.connected.Store(err == nil); err != nil {
		return err
	}
	in.show(changes, serverTime)
	in.unread = in.timeline.place(changes, serverTime, time.Now())
	return nil
}

// maxNamed is how many failed tags one contact names in the log. The API has the others.
const maxNamed = 20

// show puts changes on the board, and logs each tag's first failure.
func (in *input) show(changes []change, serverTime int64) {
	failed := 0
	for i := range changes {
		c, spec := &changes[i], in.tags[changes[i].tag]
		if !c.Status.IsBad() {
			in.board.Set(spec.name, c.time(serverTime), c.JSON, c.quality())
		} else if cause := explain(c.Status); in.board.Fail(spec.name, c.time(serverTime), cause) {
			if failed++; failed <= maxNamed {
				in.env.Log.Warn("a tag has no value", "tag", spec.name, "id", spec.node.String(), "cause", cause)
			}
		}
	}
	if failed > maxNamed {
		in.env.Log.Warn("more tags have no value", "count", failed-maxNamed)
	}
}

func explain(status ua.Status) string {
	switch {
	case isMissing(status):
		return status.Error() + ": the server has no such node now; `brume browse` lists those that it has"
	case status.Code() == ua.BadAttributeIDInvalid:
		return status.Error() + ": the node is no variable; name those inside it"
	case status.Code() == ua.BadDataTypeIDUnknown:
		return "it holds a structure; name the variables inside it"
	}
	return status.Error()
}

// gap tells windows that a record's null ends the value that held.
var gap = record.Meta{connector.LocalHeader("brume_gap", "true")}

// deliver makes messages of the next readings. With none, the delivery still stores the clock, if there is a commit.
func (in *input) deliver() stream.Delivery {
	messages := make([]record.Message, 0, min(len(in.unread), stream.MaxMessages))
	maxSize := cmp.Or(in.env.Format.MaxSize, record.DefaultMaxSize)
	text := make([]byte, 0, 128*cap(messages))
	for len(messages) < cap(messages) && len(text) < stream.MaxBytes {
		r, start := &in.unread[len(messages)], len(text)
		text = json.AppendString(append(text, `{"tag":`...), []byte(in.tags[r.tag].name))
		text = record.AppendTime(append(text, `,"time":"`...), r.time)
		text = append(append(text, `","value":`...), r.value...)
		text = append(append(append(text, `,"quality":"`...), r.quality.String()...), `"}`...)
		m := record.Message{
			Payload: text[start:len(text):len(text)], Time: r.event, Origin: record.Origin{Source: &in.origin},
		}
		if len(m.Payload) > maxSize {
			m.Err = fmt.Errorf("the tag's record has %d bytes, which is more than max_size", len(m.Payload))
		}
		if r.quality == tag.Bad {
			m.Meta = gap
		}
		messages = append(messages, m)
	}
	readings, clock := in.unread[:len(messages)], in.timeline.clock
	in.unread = in.unread[len(messages):]
	// A delivery is released once the pipeline has taken it in, and from then on every commit covers it.
	return stream.Delivery{
		Messages: messages, ReceiptPages: in.memory.pages, Release: func() { in.memory.note(readings, clock) },
	}
}

func (in *input) Status() stream.Status {
	asked := in.asked.Load()
	return stream.Status{
		Connected: in.connected.Load() && (asked == nil || time.Since(*asked) < overdue),
		Tags:      &in.board,
		Events: map[string]int64{
			"disconnects": in.counts.disconnects.Load(), "gaps": in.counts.gaps.Load(),
			"overflows": in.counts.overflows.Load(), "missed_polls": in.counts.missedPolls.Load(),
		},
	}
}

func (in *input) Close(ctx context.Context) error {
	if in.cancel == nil {
		return nil
	}
	if in.cancel(); in.contact != nil {
		<-in.contact
		in.contact = nil
	}
	in.source.close(ctx)
	in.connected.Store(false)
	return nil
}
