package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// ClockIsSet is the earliest plausible time. A host clock before it was never set, so max_ahead does not apply.
var ClockIsSet = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// An input is the node where records enter: it drops repeats and stamps watermarks.
type input struct {
	node
	spec   *pipeline.Input
	fields []string

	clock     inputClock
	ceiling   ceiling
	keys      *table // the watermarks, if each key has its own
	dedupe    *dedupe
	alignment alignment
	// timeline is reused for the steps of a channel input.
	timeline []record.Record
	// caughtUp is the wall-clock time since which it has been connected, with nothing to read.
	caughtUp int64
	uptime   uptime
	// lossless says that an outage leaves no gap in its records' times.
	lossless bool
	// began is the wall clock at its first step.
	began int64
	// unswept is the range of stored key clocks that sweep has not visited in this run.
	unswept *store.Range
	buf     []byte

	// finished says that it will deliver no more in this run, and ended that it never will.
	finished, ended bool
}

func (e *Engine) newInput(spec *pipeline.Input) (in *input, err error) {
	in = &input{node: e.newNode(spec.Name), spec: spec}
	in.upstream, in.perKey = []*input{in}, spec.PerKey()
	if err := in.clock.load(e.cache.store, spec.Name); err != nil {
		return nil, err
	}
	if in.clock.configure(spec, e.cfg.Final); in.perKey {
		if in.keys, err = e.cache.newTable(spec.Name); err != nil {
			return nil, err
		}
		in.keys.names = []string{"watermark"}
		in.unswept = new(store.Prefix(in.keys.prefix))
	}
	in.dedupe, err = newDedupe(in)
	return in, err
}

// extract adds fields to those that the input extracts, and returns their columns in its rows.
func (in *input) extract(fields []string) (columns []int, adjacent bool) {
	adjacent = true
	for i, field := range fields {
		column := slices.Index(in.fields, field)
		if column < 0 {
			column, in.fields = len(in.fields), append(in.fields, field)
		}
		columns = append(columns, column)
		adjacent = adjacent && column == columns[0]+i
	}
	return columns, adjacent
}

// Horizon returns the latest time that an input's max_ahead lets a record have.
func Horizon(spec *pipeline.Input, now int64) int64 {
	if spec.MaxAhead == 0 || now < ClockIsSet {
		return record.EndOfTime
	}
	return add(now, int64(spec.MaxAhead))
}

// admit moves the batch's records to the input's ports.
func (in *input) admit(batch *record.Batch, now int64) error {
	in.stats.In += int64(len(batch.Records) + len(batch.Rejects))
	horizon, stage := Horizon(in.spec, now), in.ceiling.stage(in.clock.ceiling)
	// Only actors that keep clocks of their own need to tell devices apart.
	marksDevices := slices.ContainsFunc(in.engine.actors, func(a *actor) bool { return a.perDevice })
	if in.spec.Dedupe != "" {
		if err := in.dedupe.prepare(batch); err != nil {
			return err
		}
	}
	rejects, kept := batch.Rejects, 0
	for i := range batch.Records {
		for ; len(rejects) > 0 && rejects[0].Before <= i; rejects = rejects[1:] {
			in.reject(rejects[0].Message, rejects[0].Cause, 2*i, now)
			in.ceiling.read++
		}
		rec := &batch.Records[i]
		if in.spec.AnyOrder {
			in.clock.raiseCeiling(in.ceiling.next(rec.Time, stage))
		}
		repeated, problem, err := in.check(rec, i, horizon)
		switch {
		case err != nil:
			return err
		case problem != nil:
			in.reject(record.Message{Payload: rec.Payload, Layout: rec.Layout, Meta: rec.Meta, Origin: rec.Origin},
				problem, 2*i, now)
			continue
		case repeated:
			in.stats.Repeats++
			continue
		}
		rec.Seq, rec.Watermark = int32(2*i+1), in.clock.observe(rec, now)
		if marksDevices {
			rec.Device = in.device(rec.Key)
		}
		if in.keys != nil {
			if rec.Watermark, err = in.observeKey(rec.Key, rec.Time, now); err != nil {
				return err
			}
		}
		if kept < i {
			batch.Records[kept] = *rec
			copy(batch.Row(kept), batch.Row(i))
		}
		kept++
	}
	for _, reject := range rejects {
		in.reject(reject.Message, reject.Cause, 2*len(batch.Records), now)
		in.ceiling.read++
	}
	in.main.records, in.main.batch = batch.Records[:kept], batch
	in.stats.Out += int64(kept)
	in.alignment.note(in.watermark(), kept)
	switch {
	case in.dedupe == nil:
		return nil
	case in.spec.Dedupe == "":
		return in.dedupe.purge(len(batch.Records))
	}
	return in.dedupe.forget(len(batch.Records))
}

// check reports whether record i of the batch is a repeat, or else what makes it a reject.
func (in *input) check(rec *record.Record, i int, horizon int64) (repeated bool, problem, err error) {
	if rec.Time > horizon {
		return false, fmt.Errorf("its time, %s, is more than max_ahead = %q past this host's clock; "+
			"set the sender's clock, or raise max_ahead",
			record.AppendTime(nil, rec.Time), in.spec.MaxAhead.String()), nil
	}
	if in.spec.Dedupe == "" {
		return false, nil, nil
	}
	if problem := in.dedupe.problems[i]; problem != nil {
		return false, problem, nil
	}
	repeated, err = in.dedupe.seen(i, rec.Time)
	return repeated, nil, err
}

func (in *input) reject(msg record.Message, cause error, seq int, now int64) {
	rec := record.Record{
		Payload: msg.Payload, Meta: msg.Meta, Origin: msg.Origin,
		Time: record.NoTime, Arrival: now, Seq: int32(seq), Watermark: in.watermark(),
	}
	letter := in.newDeadLetter(&rec, cause.Error(), now)
	if letter.Partial = msg.Err != nil; msg.Time != 0 {
		letter.Time = msg.Time
	}
	if msg.Layout != nil {
		letter.Replay = msg.Layout.Message(msg.Payload)
	}
	in.fail(rec, letter)
}

func (in *input) cut(changes []store.Change) []store.Change {
	if in.dedupe != nil {
		changes = in.dedupe.cut(changes)
	}
	return in.clock.cut(changes)
}

func (in *input) reset() {
	if in.main.batch != nil {
		in.main.records, in.main.batch = nil, nil
	}
	in.emptyPorts()
}
