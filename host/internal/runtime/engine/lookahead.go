package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Lookahead is the result of a first pass over an input's files. For each row, it knows the earliest time among the
// rows still to come, so a watermark that stays behind it makes no row late. The zero value describes sorted files.
type Lookahead struct {
	// rows counts rejects too, so that both passes agree on it even if the first checks less than the second.
	rows   int64
	latest int64
	// dips are the out-of-order rows that are earlier than every row after them. Their times therefore increase.
	dips []dip
}

type dip struct{ index, time int64 }

// maxDips bounds a Lookahead to 4 MiB. Past it, neighbours are merged, and the watermark rises in coarser steps.
const maxDips = 1 << 18

// Add takes the next batch of the first pass. It ignores records after the horizon, which the input will reject.
func (l *Lookahead) Add(batch *record.Batch, horizon int64) {
	rejects := 0
	for i := range batch.Records {
		for rejects < len(batch.Rejects) && batch.Rejects[rejects].Before <= i {
			rejects++
		}
		switch t, row := batch.Records[i].Time, l.rows+int64(i+rejects); {
		case t > horizon:
		case row == 0 || t >= l.latest:
			l.latest = add(t, batch.Slack)
		default:
			l.latest = max(l.latest, add(t, batch.Slack))
			l.addDip(dip{row, t})
		}
	}
	l.rows += int64(len(batch.Records) + len(batch.Rejects))
}

func (l *Lookahead) addDip(d dip) {
	for len(l.dips) > 0 && l.dips[len(l.dips)-1].time >= d.time {
		l.dips = l.dips[:len(l.dips)-1]
	}
	if len(l.dips) == maxDips {
		for i := range maxDips / 2 {
			l.dips[i] = dip{l.dips[2*i+1].index, l.dips[2*i].time}
		}
		l.dips = l.dips[:maxDips/2]
	}
	l.dips = append(l.dips, d)
}

// earliest returns the least time among the out-of-order records at or after an index. Indexes must not go back.
func (l *Lookahead) earliest(index int64) int64 {
	for len(l.dips) > 0 && l.dips[0].index < index {
		l.dips = l.dips[1:]
	}
	if len(l.dips) == 0 {
		return record.EndOfTime
	}
	return l.dips[0].time
}

// A ceiling keeps the watermark of files with no max_delay behind the rows that are yet to be read.
type ceiling struct {
	// ahead is nil if there was no first pass. Then any time may come until the input has ended.
	ahead *Lookahead
	read  int64
	// samples are the sorted times of some rows that were read and are still above the ceiling. They let it rise in
	// stages, so that a file that ends with its oldest row does not close all of its windows in one step.
	samples []int64
}

const (
	sampleEvery     = 512
	samplesPerStage = 16
	maxSamplesAbove = 1 << 16
)

// stage returns how far the ceiling may rise in one step, starting at from.
func (c *ceiling) stage(from int64) int64 {
	passed, _ := slices.BinarySearch(c.samples, add(from, 1))
	if c.samples = c.samples[passed:]; len(c.samples) <= samplesPerStage {
		return record.EndOfTime
	}
	return c.samples[samplesPerStage]
}

// next takes in the time of the next record, and returns the ceiling for it, which is at most stage.
func (c *ceiling) next(t, stage int64) int64 {
	level := record.NoTime
	if c.ahead != nil {
		level = min(c.ahead.earliest(c.read), stage)
	}
	if c.read++; c.read%sampleEvery == 0 && t > level {
		if len(c.samples) == maxSamplesAbove {
			for i := range maxSamplesAbove / 2 {
				c.samples[i] = c.samples[2*i]
			}
			c.samples = c.samples[:maxSamplesAbove/2]
		}
		i, _ := slices.BinarySearch(c.samples, t)
		c.samples = slices.Insert(c.samples, i, t)
	}
	return level
}

// LookAhead gives an input with AnyOrder the result of a first pass over the rows that it is about to deliver.
func (e *Engine) LookAhead(input int, ahead *Lookahead) {
	in := e.inputs[input]
	in.ceiling, in.clock.ceiling = ceiling{ahead: ahead}, record.NoTime
}

// Holds reports whether an input's watermark still waits for unread rows. After the last row, call Release until Holds
// is false.
func (e *Engine) Holds(input int) bool { return e.inputs[input].clock.ceiling != record.EndOfTime }

// Release lets the watermark of an input that has been read to its end rise by one stage.
func (e *Engine) Release(input int, now int64) error {
	in := e.inputs[input]
	in.clock.raiseCeiling(in.ceiling.stage(in.clock.ceiling))
	s := &step{input: in, now: now, releases: true}
	if in.keys == nil {
		return e.run(s)
	}
	err := in.keys.eachDue(record.EventClock, in.clock.ceiling, func(entries []*entry) error {
		for _, e := range entries {
			mark := record.Record{Key: e.key(), Seq: lastSeq, Watermark: in.raiseKey(e, perKeyClockOf(e))}
			s.timeline = append(s.timeline, mark)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.run(s)
}
