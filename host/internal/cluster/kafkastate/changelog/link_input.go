package changelog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A link input's position is this version, the kafka input's position, the watermark, and for each sender its watermark
// and the kind of its last message.
const linkPositionVersion = 1

// purgeEvery is how often the records that a task has committed are deleted from a repartition topic.
const purgeEvery = time.Minute

// A linkInput reads a task's partition of a repartition topic, and works out one watermark from those of all the tasks.
type linkInput struct {
	*kafka.Source
	writer    *Writer
	log       *slog.Logger
	senders   senders
	watermark int64

	// safe is the offset up to which records are committed, and purged that up to which they are deleted.
	safe     atomic.Int64
	purged   int64
	purgedAt time.Time
	warned   bool
}

type sender struct {
	watermark int64
	last      record.CarriedKind
}

type senders []sender

// least returns the watermark of the slowest sender that is neither idle nor at its end. If all are, it is that of the
// fastest.
func (all senders) least() int64 {
	slowest, fastest := record.EndOfTime, record.NoTime
	for _, s := range all {
		if fastest = max(fastest, s.watermark); s.last != record.CarriedIdle && s.last != record.CarriedEnd {
			slowest = min(slowest, s.watermark)
		}
	}
	return min(slowest, fastest)
}

// LinkInput returns the task's receiving end of a link.
func (w *Writer) LinkInput(link string, log *slog.Logger) stream.Input {
	topic := w.Repartition(link)
	return &linkInput{
		Source: w.PartitionInput(topic, subset(topic, w.task, w.Tasks), log), writer: w, log: log,
		senders: make(senders, w.Tasks), purgedAt: time.Now(),
	}
}

func (in *linkInput) Traits() stream.Traits { return stream.Traits{Replayable: true, Channel: true} }

func (in *linkInput) Start(resume stream.Resume) error {
	in.watermark = record.NoTime
	for i := range in.senders {
		in.senders[i].watermark = record.NoTime
	}
	if resume.Position != nil {
		r := wire.NewReader(resume.Position, linkPositionVersion)
		resume.Position, in.watermark = r.Bytes(), r.Int()
		for i := range in.senders {
			in.senders[i] = sender{r.Int(), record.CarriedKind(r.Uint())}
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	return in.Source.Start(resume)
}

func (in *linkInput) Read(ctx context.Context) (stream.Delivery, error) {
	in.purge(ctx)
	read, err := in.Source.Read(ctx)
	if err != nil {
		return read, err
	}
	d := stream.Delivery{Release: read.Release, Carried: make([]record.Carried, 0, len(read.Messages))}
	u := unpacker{tasks: len(in.senders)}
	for i := range read.Messages {
		c, from, err := u.unpack(&read.Messages[i])
		if err != nil {
			return stream.Delivery{}, stream.Fatal(fmt.Errorf("%s: %w; only Brume may write to this topic",
				read.Messages[i].Origin, err))
		}
		if in.update(&in.senders[from], &c) || c.Kind == record.CarriedRecord {
			c.Kind, c.Watermark = min(c.Kind, record.CarriedWatermark), in.watermark
			d.Carried = append(d.Carried, c)
		}
	}
	d.Position = wire.Int(wire.Bytes([]byte{linkPositionVersion}, read.Position), in.watermark)
	for _, s := range in.senders {
		d.Position = wire.Uint(wire.Int(d.Position, s.watermark), uint64(s.last))
	}
	offset := in.Next()
	d.Ack = func() { in.safe.Store(offset) }
	return d, nil
}

// update records a sender's message, and reports whether the watermark has risen.
func (in *linkInput) update(s *sender, c *record.Carried) bool {
	before, was := in.watermark, *s
	*s = sender{max(s.watermark, c.Watermark), c.Kind}
	// A sender that was ahead of the watermark, and neither was nor is idle, cannot change it.
	if was.watermark <= before || max(was.last, s.last) > record.CarriedWatermark {
		in.watermark = max(before, in.senders.least())
	}
	return in.watermark > before
}

// purge deletes what is committed, since the topic keeps records for ever.
func (in *linkInput) purge(ctx context.Context) {
	safe := in.safe.Load()
	if safe <= in.purged || time.Since(in.purgedAt) < purgeEvery {
		return
	}
	in.purged, in.purgedAt = safe, time.Now()
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	var upTo kadm.Offsets
	upTo.AddOffset(in.Topics[0], int32(in.writer.task), safe, kafka.NoEpoch)
	deleted, err := kadm.NewClient(in.writer.admin).DeleteRecords(ctx, upTo)
	if err = errors.Join(err, deleted.Error()); err != nil && !in.warned {
		in.log.Warn("cannot delete used records, so the repartition topic grows",
			"topic", in.Topics[0], "error", in.Explain(err))
	}
	in.warned = err != nil
}

// Unread reports whether a link's topic holds committed records that a task, at a stored position or none, has yet to
// take. It waits for open transactions, since Kafka confirms a commit before its records can be read.
func (s *Client) Unread(ctx context.Context, link string, task int, stored []byte) (unread bool, err error) {
	err = s.EachUnread(ctx, link, task, stored, func(*record.Carried) bool {
		unread = true
		return false
	})
	return unread, err
}

// EachUnread visits those records until visit returns false. Each is valid only during its visit.
func (s *Client) EachUnread(
	ctx context.Context, link string, task int, stored []byte, visit func(*record.Carried) bool,
) (err error) {
	tasks, from := s.Changelog.Partitions, int64(Start)
	if stored != nil {
		r := wire.NewReader(stored, linkPositionVersion)
		at, err := kafka.DecodePosition(r.Bytes())
		if err = errors.Join(r.Err(), err); err != nil || len(at) != 1 || len(at[0].Cursors) != 1 {
			return errors.Join(wire.ErrMalformed, err)
		}
		from = at[0].Cursors[0].Offset
	}
	err = s.follow(ctx, s.Repartition(link), task, tasks, from,
		func(messages []record.Message, at Progress) (bool, error) {
			u := unpacker{tasks: tasks}
			for i := range messages {
				c, _, err := u.unpack(&messages[i])
				if err != nil || c.Kind == record.CarriedRecord && !visit(&c) {
					return false, err
				}
			}
			return at.Next < at.End, nil
		})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return err
}
