package simulator

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A position is its version, then three numbers: a hash of the options that shape
// the readings, the time of the first, and the number of the next.
const (
	positionVersion = 1
	positionSize    = 1 + 3*8
)

// maxBatch keeps a delivery near half a MiB.
const maxBatch = 1024

type simulator struct {
	plant
	count  int64
	speed  float64
	log    *slog.Logger
	source *record.Source

	options uint64
	next    atomic.Int64
	// The pace is kept from the first read of this run, which began with firstTick.
	began     time.Time
	firstTick int64
}

type batch struct {
	messages []record.Message
	payloads []byte
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (s *simulator) Traits() stream.Traits {
	return stream.Traits{Finite: s.count > 0, Replayable: true}
}

func (s *simulator) Start(resume stream.Resume) error {
	s.options = uint64(random(s.seed).with(s.machines).with(s.interval).with(s.start))
	switch p := resume.Position; {
	case len(p) == 0:
	case len(p) != positionSize || p[0] != positionVersion || p[positionSize-1] > math.MaxInt8:
		return errors.New("the stored position was not written by this version of the simulator; " +
			"give the input a new name to start afresh")
	case binary.LittleEndian.Uint64(p[1:]) != s.options:
		s.log.Warn("the simulator's options have changed; starting from its first reading")
	default:
		s.start = int64(binary.LittleEndian.Uint64(p[9:]))
		s.next.Store(int64(binary.LittleEndian.Uint64(p[17:])))
	}
	if s.start == record.NoTime {
		s.start = time.Now().Truncate(time.Millisecond).UnixNano()
	}
	return nil
}

func (s *simulator) Read(ctx context.Context) (stream.Delivery, error) {
	next := s.next.Load()
	if s.count > 0 && next >= s.count {
		return stream.Delivery{}, io.EOF
	}
	end, err := s.wait(ctx, next)
	if err != nil {
		return stream.Delivery{}, err
	}
	if s.count > 0 {
		end = min(end, s.count)
	}
	if (end-1)/s.machines > (record.EndOfTime-1-max(s.start, 0))/s.interval {
		return stream.Delivery{},
			stream.Fatal(errors.New("the readings' times would pass the year 2262; lower interval, count or start"))
	}
	b := batches.Get().(*batch)
	b.messages, b.payloads = b.messages[:0], b.payloads[:0]
	for n := next; n < end; n++ {
		from := len(b.payloads)
		b.payloads = s.appendReading(b.payloads, n)
		b.messages = append(b.messages, record.Message{
			Payload: b.payloads[from:len(b.payloads):len(b.payloads)],
			Origin:  record.Origin{Source: s.source, At: n + 1},
			Time:    s.time(n),
		})
	}
	s.next.Store(end)
	position := append(make([]byte, 0, positionSize), positionVersion)
	for _, n := range [...]uint64{s.options, uint64(s.start), uint64(end)} {
		position = binary.LittleEndian.AppendUint64(position, n)
	}
	return stream.Delivery{Messages: b.messages, Position: position, Release: func() { batches.Put(b) }}, nil
}

// wait returns when reading next is due, with the end of those that are.
func (s *simulator) wait(ctx context.Context, next int64) (end int64, err error) {
	if s.speed == 0 {
		return next + maxBatch, ctx.Err()
	}
	tick := next / s.machines
	if s.began.IsZero() {
		s.began, s.firstTick = time.Now(), tick
	}
	perTick := float64(s.interval) / s.speed
	due := time.Duration(min(float64(tick-s.firstTick)*perTick, 1<<62))
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(due - time.Since(s.began)):
	}
	ticks := 1 + int64(min(float64(time.Since(s.began)-due)/perTick, maxBatch))
	return min((tick+ticks)*s.machines, next+maxBatch), nil
}

func (s *simulator) Status() stream.Status {
	status := stream.Status{Connected: true, Done: s.next.Load(), Total: s.count}
	if s.speed == 0 && (s.count == 0 || status.Done < s.count) {
		status.Behind = []string{""}
	}
	return status
}

func (*simulator) Close(context.Context) error { return nil }
