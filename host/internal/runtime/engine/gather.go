package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// gather passes the records on the actor's edges to it.
func (a *actor) gather() (err error) {
	switch limit := a.inputWatermark(a.step.input); {
	case a.replay != nil:
		err = a.take(a.replayed(), a.watermark)
	case a.buffer != nil:
		err = a.buffer.release(a, limit)
	default:
		a.items = slices.Grow(a.items, min(a.from.len(), a.engine.cfg.limits.items))
		for arrived := range a.from.all {
			if err = a.accept(arrived, limit); err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	return a.handleItems()
}

// accept is take, and handles the items when there are many.
func (a *actor) accept(arrived arrival, limit int64) error {
	if err := a.take(arrived, limit); err != nil || len(a.items) < a.engine.cfg.limits.items {
		return err
	}
	if err := a.handleItems(); err != nil {
		return err
	}
	a.keys = nil // Results point into it.
	return a.engine.relieve(true)
}

// take adds an item for a record. limit is the watermark of the inputs that are not part of this step.
func (a *actor) take(arrived arrival, limit int64) error {
	index := int32(a.stats.In - a.taken)
	a.stats.In++
	rec := arrived.Record
	if a.perKey && len(a.upstream) > 1 {
		var err error
		if limit, err = a.keyWatermark(rec.Key, a.step.input); err != nil {
			return err
		}
	}
	it := item{index: index, Record: abi.Record{
		Record: rec, Source: uint32(arrived.edge), Watermark: max(min(rec.Watermark, limit), a.watermark),
	}}
	row, err := a.row(arrived)
	if err == nil && len(a.spec.Key) > 0 {
		it.Record.Record, err = a.rekey(rec, row[len(a.desc.Fields):])
	}
	if err != nil {
		a.reject(&it, err.Error())
		return nil
	}
	it.Fields = row[:len(a.desc.Fields)]
	if len(a.missing.fields) > 0 {
		a.missing.observe(rec, it.Fields)
	}
	a.items = append(a.items, it)
	return nil
}

// row returns the values of the actor's fields. A record that comes straight from an input has them already.
func (a *actor) row(arrived arrival) ([]record.Value, error) {
	n := len(a.fields)
	if n == 0 {
		return nil, nil
	}
	edge := &a.from.edges[arrived.edge]
	extracted := edge.columns != nil && arrived.row >= 0 && edge.port.batch.Width >= edge.width
	if extracted && edge.adjacent {
		return edge.port.batch.Row(arrived.row)[edge.columns[0]:][:n], nil
	}
	// Earlier rows stay valid in the old array, so there is no need to copy them.
	if cap(a.values)-len(a.values) < n {
		a.values = make([]record.Value, 0, max(2*cap(a.values), n))
	}
	a.values = a.values[:len(a.values)+n]
	row := a.values[len(a.values)-n:]
	if !extracted {
		return row, a.reader.Read(arrived.Record, row)
	}
	all := edge.port.batch.Row(arrived.row)
	for i, column := range edge.columns {
		row[i] = all[column]
	}
	return row, nil
}

// rekey returns a copy of rec with the key that values make, or rec and an error.
func (a *actor) rekey(rec *record.Record, values []record.Value) (*record.Record, error) {
	start := len(a.keys)
	keys, err := decode.AppendKey(a.keys, a.spec.Key, values)
	if err != nil {
		return rec, err
	}
	a.keys, a.rekeyed = keys, append(a.rekeyed, *rec)
	rec = &a.rekeyed[len(a.rekeyed)-1]
	rec.Key = keys[start:len(keys):len(keys)]
	return rec, nil
}

func (a *actor) replayed() arrival {
	letter := a.replay
	rec := &record.Record{
		Payload: letter.Payload, Key: letter.Key, Meta: letter.Meta, Time: letter.Time, Arrival: a.step.now,
		Origin: record.Origin{Source: &record.Source{Name: letter.Origin}}, Seq: 1, Watermark: a.watermark,
	}
	if letter.Replay != nil {
		rec.Payload = letter.Replay
	}
	return arrival{Record: rec, edge: a.from.index(letter.From), row: -1}
}
