package runner

import (
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// pending gathers, beside the engine's state, all that the next commit covers. It is the engine's Sink.
type pending struct {
	runner *Runner

	// positions has each input's newest, or nil if the last commit has it.
	positions [][]byte
	// receipts likewise has each input's newest Delivery.ReceiptPages.
	receipts []func() stream.Pages
	// sequences are changes to the space of that name, by their keys.
	sequences map[string][]byte
	// acks have senders waiting for them; laterAcks can wait for a commit that is made anyway.
	acks, laterAcks []func()
	letters         [][]byte
	replayed        []uint64
	// extra holds the changes that Save was given.
	extra []store.Change
	undo  store.UndoLog
	// bytes is about the size of the records and letters.
	bytes int64
	// mustWrite says that something here must be stored before the next ack, and stale that anything could be.
	mustWrite, stale bool
	// awaited says that something other than an output or a sender's window waits for the commit.
	// urgent says that a user does, so that commit_interval doesn't apply.
	awaited, urgent bool
	// bulk says that the latest batch was a large one, from an input whose sender waits for no acknowledgement.
	bulk bool
}

// Send implements engine.Sink.
func (p *pending) Send(output int, rec *record.Record) {
	d := p.runner.drains[output]
	payload := rec.Payload
	if rec.Layout != nil {
		var err error
		if d.scratch, err = rec.Layout.AppendJSON(d.scratch[:0], payload); err != nil {
			p.DeadLetter(d.letter(rec.Key, rec.Time, rec.Meta, payload, err))
			return
		}
		payload = d.scratch
	}
	d.queue.Add(rec, payload)
	p.bytes += int64(len(payload)+len(rec.Key)) + 16
	p.mustWrite, d.added, d.prompt = true, true, d.prompt || rec.Origin != record.TimerOrigin
}

// carry is Send for a channel.
func (p *pending) carry(output int, c *record.Carried) {
	d := p.runner.drains[output]
	rec := stream.Enclose(c, d.meta)
	d.meta = rec.Meta
	p.Send(output, &rec)
}

// DeadLetter implements engine.Sink.
func (p *pending) DeadLetter(letter *store.DeadLetter) {
	if stored := p.runner.deadLetters.note(letter); stored != nil {
		p.letters, p.bytes, p.mustWrite = append(p.letters, stored), p.bytes+int64(len(stored)), true
	}
}

// addSequences takes the changes to an input's history. They must be written if the input cannot read again.
func (p *pending) addSequences(input string, pages stream.Pages, mustWrite bool) {
	for name, page := range pages {
		if p.sequences == nil {
			p.sequences = map[string][]byte{}
		}
		p.sequences[string(store.Sequences.Of(input))+name], p.mustWrite = page, p.mustWrite || mustWrite
	}
}

// cut takes everything for a commit.
func (p *pending) cut() *commit {
	r := p.runner
	c := &commit{
		changes: r.engine.Cut(p.undo.Finish(p.extra)), letters: p.letters, replayed: p.replayed,
		acks: append(p.laterAcks, p.acks...),
	}
	for i, position := range p.positions {
		if position != nil {
			c.changes = append(c.changes, store.Change{
				Key: store.Positions.Of(r.cfg.Pipeline.Inputs[i].Name), Value: position,
			})
		}
	}
	for i, receipts := range p.receipts {
		if receipts == nil {
			continue
		}
		prefix := store.Receipts.Of(r.cfg.Pipeline.Inputs[i].Name)
		for name, page := range receipts() {
			c.changes = append(c.changes, store.Change{Key: append(prefix, name...), Value: page})
		}
	}
	for key, page := range p.sequences {
		c.changes = append(c.changes, store.Change{Key: []byte(key), Value: page})
	}
	for _, d := range r.drains {
		c.changes, d.added, d.prompt = d.queue.Cut(c.changes), false, false
	}
	clear(p.positions)
	clear(p.receipts)
	*p = pending{runner: r, positions: p.positions, receipts: p.receipts}
	return c
}
