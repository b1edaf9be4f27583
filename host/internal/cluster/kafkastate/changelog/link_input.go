package kafka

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
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A gather's position is this version, the kafka input's position, the watermark, and each sender's watermark and last
// kind of news.
const linkPositionVersion = 1

// purgeEvery is how often the records that a task has committed are deleted from a repartition topic.
const purgeEvery = time.Minute

// A linkInput reads a task's partition of a repartition topic, and works out one watermark from those of all the tasks.
type linkInput struct {
	*Source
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
	g := &linkInput{
		Source: w.partition(w.Repartition(link), w.task, w.Tasks), senders: make(senders, w.Tasks), purgedAt: time.Now(),
	}
	g.log = log
	return g
}

func (g *linkInput) Traits() stream.Traits { return stream.Traits{Replayable: true, Channel: true} }

func (g *linkInput) Start(resume stream.Resume) error {
	g.watermark = record.NoTime
	for i := range g.senders {
		g.senders[i].watermark = record.NoTime
	}
	if resume.Position != nil {
		r := wire.NewReader(resume.Position, linkPositionVersion)
		resume.Position, g.watermark = r.Bytes(), r.Int()
		for i := range g.senders {
			g.senders[i] = sender{r.Int(), record.CarriedKind(r.Uint())}
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	return g.Source.Start(resume)
}

func (g *linkInput) Read(ctx context.Context) (stream.Delivery, error) {
	g.purge(ctx)
	read, err := g.Source.Read(ctx)
	if err != nil {
		return read, err
	}
	d := stream.Delivery{Release: read.Release, Carried: make([]record.Carried, 0, len(read.Messages))}
	u := unpacker{tasks: len(g.senders)}
	for i := range read.Messages {
		c, from, err := u.unpack(&read.Messages[i])
		if err != nil {
			return stream.Delivery{}, stream.Fatal(fmt.Errorf("%s: %w; only Brume may write to this topic",
				read.Messages[i].Origin, err))
		}
		if g.update(&g.senders[from], &c) || c.Kind == record.CarriedRecord {
			c.Kind, c.Watermark = min(c.Kind, record.CarriedWatermark), g.watermark
			d.Carried = append(d.Carried, c)
		}
	}
	d.Position = wire.Int(wire.Bytes([]byte{linkPositionVersion}, read.Position), g.watermark)
	for _, s := range g.senders {
		d.Position = wire.Uint(wire.Int(d.Position, s.watermark), uint64(s.last))
	}
	offset := g.position[0].Cursors[0].Offset
	d.Ack = func() { g.safe.Store(offset) }
	return d, nil
}

// update takes in what a sender says, and reports whether the watermark has risen.
func (g *linkInput) update(s *sender, c *record.Carried) bool {
	before, was := g.watermark, *s
	*s = sender{max(s.watermark, c.Watermark), c.Kind}
	// One that is ahead already, and goes on, changes nothing.
	if was.watermark <= before || max(was.last, s.last) > record.CarriedWatermark {
		g.watermark = max(before, g.senders.least())
	}
	return g.watermark > before
}

// purge deletes what is committed, since the topic keeps records for ever.
func (g *linkInput) purge(ctx context.Context) {
	safe := g.safe.Load()
	if safe <= g.purged || time.Since(g.purgedAt) < purgeEvery {
		return
	}
	g.purged, g.purgedAt = safe, time.Now()
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	var upTo kadm.Offsets
	upTo.AddOffset(g.Topics[0], int32(g.subset.Partition), safe, NoEpoch)
	deleted, err := kadm.NewClient(g.kafka).DeleteRecords(ctx, upTo)
	if err = errors.Join(err, deleted.Error()); err != nil && !g.warned {
		g.log.Warn("cannot delete used records, so the repartition topic grows",
			"topic", g.Topics[0], "error", g.Explain(err))
	}
	g.warned = err != nil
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
		at, err := DecodePosition(r.Bytes())
		if err = errors.Join(r.Err(), err); err != nil || len(at) != 1 || len(at[0].Cursors) != 1 {
			return errors.Join(wire.ErrMalformed, err)
		}
		from = at[0].Cursors[0].Offset
	}
	err = s.follow(ctx, s.partition(s.Repartition(link), task, tasks),
		from, func(messages []record.Message, at Progress) (bool, error) {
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
