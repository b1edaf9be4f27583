package actor

import (
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A Part is the state that a run of the current key's records has made, starting from none. Read it with [State.In].
type Part struct{ key uint32 }

// MergeWith says that the actor's state merges, which lets Brume spread the records of one busy key over instances.
//
// Each instance but the first then receives a run of consecutive records as if the key were new, and merge is called
// with what each run made, in their order. It must leave the key as if it had received those records itself. So what
// Receive emits, rejects and counts must not depend on state: emit from OnTimer, which always sees the whole.
//
// The part's timers have been set for the key when merge is called, and the watermark is that of the part's first
// record. No timer was due during the run, and it wrote to no [Map] or [List]. Merge cannot emit. An error acts as a
// panic does: the parts are dropped, and one instance receives their records.
//
// An actor that has no state and no timers is spread without this.
func (s *Setup) MergeWith(merge func(ctx *Context, part Part) error) {
	s.mustBeOpen("a merge")
	s.merge = merge
}

// In returns a part's value, and whether it has one. The caller may keep and change it.
func (s State[T]) In(ctx *Context, part Part) (value T, ok bool) {
	current := ctx.key
	ctx.key = part.key
	value, ok = s.Get(ctx), s.Has(ctx)
	s.column.cell(ctx).foreign = true
	ctx.key = current
	return value, ok
}

func (s *Setup) stateless() bool {
	return len(s.values)+len(s.collections)+len(s.expected) == 0 && s.ctx.timerHandler == nil
}

// partial reports whether the call must end, rather than fire a timer.
func (c *Context) partial() bool { return c.header.flags&abi.FlagPartial != 0 }

func (c *Context) merge() {
	c.key, c.cause = 0, cause{}
	for part := uint32(1); int(part) < len(c.keys); part++ {
		for _, t := range c.keys[part].timers {
			c.SetTimer(t.Timer)
		}
		c.watermark, c.building = c.wireKey(part).watermark, 0
		if err := c.setup.merge(c, Part{part}); err != nil {
			panic("cannot merge: " + err.Error())
		}
	}
}
