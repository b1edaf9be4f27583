package engine

import "github.com/brume-edge/brume/host/internal/core/record"

// SetReplaying says whether the next steps run dead letters. Those may well crash an actor again, which is no sign that
// it is broken, and so does not count towards max_traps.
func (e *Engine) SetReplaying(replaying bool) { e.replaying = replaying }

// StepLetter is Step for what was decoded from one of an input's dead letters. It is none of the rows that a first pass
// has counted. Its partition is not known, so it moves the watermark only of an input that has none.
func (e *Engine) StepLetter(input int, batch *record.Batch, now int64) error {
	in := e.inputs[input]
	c, rows := &in.clock, in.ceiling
	defer func() { in.ceiling, c.lastPartition = rows, nil }()
	in.ceiling = ceiling{}
	if partitioned := len(c.partitions) > 0 && c.partitions[""] == nil; partitioned && len(batch.Records) > 0 {
		c.lastSource, c.lastPartition = batch.Records[0].Origin.Source, &partition{latest: record.EndOfTime}
	}
	return e.Step(input, batch, now)
}
