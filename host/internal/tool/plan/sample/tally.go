package sample

import (
	"bytes"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/tool/plan"
)

// A tally counts what one node gets, spends and emits.
type tally struct {
	in     int64
	spent  time.Duration
	ports  map[string]*count
	rekeys bool
	// read is the bytes in an input's messages.
	read int64
}

type count struct{ records, bytes int64 }

func (t *tally) port(name string) *count {
	if t.ports[name] == nil {
		t.ports[name] = &count{}
	}
	return t.ports[name]
}

func (c *count) add(payload []byte) { c.records, c.bytes = c.records+1, c.bytes+int64(len(payload)) }

// pass counts a record in the form in which it would leave the machine.
func (c *count) pass(rec *record.Record) {
	payload, _ := rec.Bytes() // One that can't be rendered takes no room on a link.
	c.add(payload)
}

// scale sets the number of records, and keeps their mean size.
func (c *count) scale(records int64) {
	c.records, c.bytes = records, int64(float64(c.bytes)*(float64(records)/float64(c.records)))
}

func (t *tally) decoded(messages []record.Message, batch *record.Batch) {
	t.in += int64(len(messages))
	for i := range messages {
		t.read += int64(len(messages[i].Payload))
	}
	for i := range batch.Records {
		t.port("").pass(&batch.Records[i])
	}
	for _, reject := range batch.Rejects {
		t.port(pipeline.ErrorsPort).add(reject.Message.Payload)
	}
}

func (t *tally) measured() plan.Measured {
	m := plan.Measured{
		Records: t.in, Cost: float64(t.spent) / float64(t.in), Rekeys: t.rekeys, Ports: map[string]plan.Emitted{},
	}
	m.Size = float64(t.read) / float64(t.in)
	for name, c := range t.ports {
		m.Ports[name] = plan.Emitted{Records: c.records, Size: float64(c.bytes) / float64(c.records)}
	}
	return m
}

// A timedActor tallies its calls. The engine has no clock to do it with.
type timedActor struct {
	abi.Actor
	tally *tally
}

func (a timedActor) NewInstance() (abi.Instance, error) {
	instance, err := a.Actor.NewInstance()
	if err != nil {
		return nil, err
	}
	return timedInstance{instance, a.tally, append([]string{""}, a.Description().Ports...)}, nil
}

type timedInstance struct {
	abi.Instance
	tally *tally
	ports []string
}

func (i timedInstance) Process(call *abi.Call, effects *abi.Effects) error {
	t, start := i.tally, time.Now()
	if err := i.Instance.Process(call, effects); err != nil {
		return err // The engine calls again with the records that were not to blame.
	}
	t.spent += time.Since(start)
	t.in += int64(len(call.Records))
	for _, emit := range effects.Emits {
		cause, key := &record.Record{}, emit.Cause.Key
		if emit.Cause.Record >= 0 {
			cause, key = call.Records[emit.Cause.Record].Record, call.Records[emit.Cause.Record].KeyIndex
		}
		switch {
		case emit.Rejection != "":
			t.port(pipeline.ErrorsPort).pass(cause)
		case emit.Forward:
			t.port(i.ports[emit.Port]).pass(cause)
		default:
			t.port(i.ports[emit.Port]).add(emit.Payload)
		}
		t.rekeys = t.rekeys || emit.Key != nil && !bytes.Equal(emit.Key, call.Keys[key].Key)
	}
	return nil
}
