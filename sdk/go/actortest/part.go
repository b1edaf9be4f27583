package actortest

import (
	"errors"
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// SendPart is Send for records of one key that Brume has given to another instance: the actor receives them as if the
// key were new, and then merges what they made. It tests [actor.Setup.MergeWith], since the results must be Send's.
//
// The test fails if Brume would not merge them: if a timer of the key comes due, or they write to a Map or List.
func (h *Harness) SendPart(records ...Record) {
	h.tb().Helper()
	h.check(h.sendPart(records))
	h.Send()
}

func (h *Harness) sendPart(records []Record) error {
	b, err := h.newBatch(records)
	switch {
	case err != nil:
		return err
	case !h.description.Merges:
		return errors.New("the actor's Setup does not call MergeWith")
	case len(b.states) != 1:
		return errors.New("a part has the records of one key")
	}
	key, part := b.states[0], h.newKey(records[0].Key)
	if key.version != part.version {
		return errors.New("the key must be upgraded first; Send it a record")
	}
	b.states[0], b.flags = part, abi.FlagPartial
	if err := b.run(false); err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Concat(key.timers, part.timers), func(t actor.Timer) bool {
		return t.Clock == actor.EventClock && t.Time <= h.watermark || t.Clock == actor.WallClock && t.Time <= h.now
	}) {
		return errors.New("a timer comes due within the part; Send the record that makes it due")
	}
	for _, entries := range part.collections {
		if len(entries) > 0 {
			return errors.New("the part writes to a Map or List, so Brume would not merge it")
		}
	}
	merge := batch{Harness: h, states: []*keyState{key, part}, watermarks: b.watermarks, flags: abi.FlagMerge}
	defer h.store(key)
	return merge.run(false)
}
