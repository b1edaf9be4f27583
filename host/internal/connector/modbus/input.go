package modbus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// warnEvery is how often the log is told of lost polls, at most.
const warnEvery = 10 * time.Minute

// gap tells actors that a record's nulls end the values before them.
var gap = record.Meta{connector.LocalHeader("brume_gap", "true")}

// An input polls within Read and keeps no queue, so nothing is read that the pipeline has no room for.
type input struct {
	address bus.Address
	unit    byte
	timeout time.Duration
	name    string
	tags    []*point
	log     *slog.Logger

	device   atomic.Pointer[bus.Device]
	now      func() int64
	plan     *plan
	schedule schedule
	board    tag.Board
	source   record.Source
	polls    int64
	// size is that of the last record, and stamp its time.
	size  int
	stamp int64
	// stamped is true from the moment that a record has its time until the pipeline has taken it.
	stamped atomic.Bool

	// live says that the last poll gave a reading, and lost that it failed. Neither is true before the first.
	live bool
	lost atomic.Bool
	// failure is for the next Read to return.
	failure error
	warned  [losses]struct {
		count int64
		at    time.Time
	}
}

func (in *input) Traits() stream.Traits { return stream.Traits{Sampled: true} }

func (in *input) Start(resume stream.Resume) error {
	if in.now = resume.Now; in.now == nil {
		in.now = func() int64 { return time.Now().UnixNano() }
	}
	in.source = record.Source{Name: fmt.Sprintf("%s unit %d", in.address, in.unit), Unit: "poll"}
	for _, p := range in.tags {
		in.board.Set(p.name, 0, nil, tag.Stale)
	}
	in.device.Store(bus.NewDevice(in.address, in.unit, in.timeout))
	return nil
}

func (in *input) Read(ctx context.Context) (stream.Delivery, error) {
	in.stamped.Store(false)
	if err := in.failure; err != nil {
		in.failure = nil
		return stream.Delivery{}, err
	}
	for wait := in.schedule.begin(time.Now()); wait > 0; wait = in.schedule.begin(time.Now()) {
		if !chans.Sleep(ctx, wait) {
			return stream.Delivery{}, ctx.Err()
		}
	}
	err := in.poll(ctx)
	if in.live && err != nil && ctx.Err() == nil {
		err = in.poll(ctx) // One lost frame is no outage.
	}
	if settling, ok := errors.AsType[bus.Settling](err); ok && chans.Sleep(ctx, time.Until(settling.Until)) {
		err = in.poll(ctx)
	}
	if in.schedule.end(time.Now(), err == nil); err != nil && ctx.Err() != nil {
		return stream.Delivery{}, ctx.Err()
	}
	wasLive := in.live
	in.live = err == nil
	if in.lost.Store(err != nil); err == nil {
		in.warnOfLosses()
		in.showTags()
		return in.deliver(), nil
	}
	in.board.Outdate()
	if err = fmt.Errorf("%s: %w", in.source.Name, err); !wasLive {
		return stream.Delivery{}, err
	}
	// One record of nulls begins the gap, or later nodes would take the last values to hold through it.
	in.failure = err
	in.takeTime()
	return in.deliver(), nil
}

// poll gives the record the time of the first answer.
func (in *input) poll(ctx context.Context) error {
	return in.device.Load().Poll(ctx, func(read bus.ReadFunc) error {
		err := in.plan.poll(func(s bus.Span) ([]byte, error) {
			data, err := read(s)
			if (err == nil || bus.IsRefusal(err)) && !in.stamped.Load() {
				in.takeTime()
			}
			return data, err
		}, time.Now())
		if ctx.Err() != nil {
			return ctx.Err() // The tags that it did not get to have not failed.
		}
		return err
	})
}

// takeTime rounds up to a millisecond, so that the time is not before a watermark from the same clock.
// No two records get the same.
func (in *input) takeTime() {
	const ms = int64(time.Millisecond)
	in.stamped.Store(true)
	in.stamp = max(in.now()/ms*ms, in.stamp) + ms
}

func (in *input) deliver() stream.Delivery {
	doc := json.AppendString(append(make([]byte, 0, in.size+in.size/8), `{"device":`...), []byte(in.name))
	doc = append(record.AppendTime(append(doc, `,"time":"`...), in.stamp), '"')
	var meta record.Meta
	for _, p := range in.tags {
		if doc = append(json.AppendString(append(doc, ','), []byte(p.name)), ':'); len(p.value) == 0 {
			doc, meta = append(doc, "null"...), gap
		}
		doc = append(doc, p.value...)
	}
	in.size, in.polls = len(doc), in.polls+1
	return stream.Delivery{Messages: []record.Message{
		{
			Payload: append(doc, '}'), Meta: meta, Time: in.stamp,
			Origin: record.Origin{Source: &in.source, At: in.polls},
		},
	}}
}

func (in *input) showTags() {
	for _, p := range in.tags {
		switch {
		case len(p.value) > 0:
			in.board.Set(p.name, in.stamp, p.value, tag.Good)
		case p.fault == nil:
			in.board.Set(p.name, in.stamp, nil, tag.Bad)
		case in.board.Fail(p.name, in.stamp, p.fault.Error()):
			in.log.Warn("a tag cannot be read, and is null until it can", "tag", p.name,
				"table", p.Table.String(), "address", p.Start, "error", p.fault.Error()+addressHint(p))
		}
	}
}

func addressHint(p *point) string {
	if !errors.Is(p.fault, bus.IllegalAddress) {
		return ""
	}
	if table, address := fromModicon(p.Start); table > bus.Coil {
		return fmt.Sprintf(`; if the manual means %s %d by it, set numbering = "modicon"`, table, address)
	}
	return "; check the table, and whether the manual counts from 1"
}

func (in *input) warnOfLosses() {
	now := time.Now()
	counts := in.schedule.counts(now)
	for reason, message := range []string{
		missed:  "polls were missed while the pipeline was paused or held up",
		overrun: "polls were skipped because one took too long; raise every, or read fewer tags on this line",
	} {
		if last := &in.warned[reason]; counts[reason] > last.count && now.Sub(last.at) >= warnEvery {
			in.log.Warn(message, lossNames[reason], counts[reason])
			last.count, last.at = counts[reason], now
		}
	}
}

func (in *input) Status() stream.Status {
	device := in.device.Load()
	status := stream.Status{
		Connected: device != nil && device.Connected() && !in.lost.Load(), Events: map[string]int64{}, Tags: &in.board,
	}
	for reason, n := range in.schedule.counts(time.Now()) {
		status.Events[lossNames[reason]] = n
	}
	if in.stamped.Load() {
		status.Behind = []string{""}
	}
	return status
}

func (in *input) Close(context.Context) error {
	if device := in.device.Swap(nil); device != nil {
		device.Close()
		in.schedule.stop()
	}
	return nil
}
