package actor

import (
	"unsafe"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A State is one value for each key, which Brume stores. It crosses the sandbox
// with every batch that has its key, so keep it small and put the rest in a [Map] or [List].
//
// T may be a bool, a number, a string, a [Time], a time.Time, a [Value], a
// [Codec], or a struct, slice, array, map or pointer made of those. A struct's
// fields are stored by name, unexported ones too, so they can be added, removed
// and reordered later. The tag `state:"name"` renames one, and `state:"-"` leaves it out.
type State[T any] struct{ column *column[T] }

// NewState declares a value under a name, by which it is found after a restart.
func NewState[T any](s *Setup, name string) State[T] {
	col := &column[T]{index: s.declareState(&s.values, name)}
	col.coder.init(name)
	s.states = append(s.states, col)
	return State[T]{col}
}

// Get returns the current key's value, or the zero value if it has none. To
// change a slice or map in it, use Edit.
func (s State[T]) Get(ctx *Context) T {
	c := s.column.cell(ctx)
	if c.call != ctx.call {
		s.column.load(ctx, c)
	}
	return c.value
}

// Has reports whether the current key has a value.
func (s State[T]) Has(ctx *Context) bool {
	if c := s.column.cell(ctx); c.call == ctx.call {
		return c.present
	}
	return len(ctx.stored(ctx.key, s.column.index)) > 0
}

// Set stores a value, at no cost to the disk if it is the same as before. The
// state takes over any slices and maps in it: do not reuse them for another key.
func (s State[T]) Set(ctx *Context, value T) {
	c := s.column.cell(ctx)
	c.value, c.call, c.present, c.foreign = value, ctx.call, true, true
	s.column.touch(ctx, c)
}

// Edit returns the current key's value for changing in place, until the handler
// returns. As with Set, the state takes over any memory that is put in it.
func (s State[T]) Edit(ctx *Context) *T {
	c := s.column.cell(ctx)
	if c.call != ctx.call {
		s.column.load(ctx, c)
	}
	c.present = true
	s.column.touch(ctx, c)
	return &c.value
}

// Clear removes the current key's value. A key with no state and no timers takes no room.
func (s State[T]) Clear(ctx *Context) {
	var zero T
	c := s.column.cell(ctx)
	c.value, c.call, c.present = zero, ctx.call, false
	s.column.touch(ctx, c)
}

// A keyedValue is a column of any type.
type keyedValue interface {
	begin(keys int)
	flush(ctx *Context)
}

// A column holds one State's value for each key of the call in progress.
type column[T any] struct {
	cells   []cell[T]
	changed []uint32
	index   uint32
	coder   coder[T]
}

type cell[T any] struct {
	// call is the call in which the cell was filled. In any other it is spare memory.
	call             uint64
	present, changed bool
	// foreign marks a value from Set. Its memory is the caller's, so nothing may be decoded into it.
	foreign bool
	value   T
	self    Codec // the value, if T is a Codec
}

func (col *column[T]) cell(ctx *Context) *cell[T] {
	if col == nil {
		panic("a State was not declared; assign it from actor.NewState in Setup")
	}
	return &col.cells[ctx.key]
}

func (col *column[T]) touch(ctx *Context, c *cell[T]) {
	if !c.changed {
		c.changed = true
		col.changed = append(col.changed, ctx.key)
	}
}

func (col *column[T]) begin(keys int) {
	// Starting afresh also lets go of what a much larger batch left behind.
	if keys > len(col.cells) || keys < len(col.cells)/16 && len(col.cells) > 4096 {
		col.cells = make([]cell[T], keys+keys/4)
		for i := range col.cells {
			if col.coder.self != nil {
				col.cells[i].self = any(&col.cells[i].value).(Codec)
			}
		}
	}
}

func (col *column[T]) load(ctx *Context, c *cell[T]) {
	stored := ctx.stored(ctx.key, col.index)
	if c.self == nil || c.foreign || len(stored) == 0 {
		var zero T
		c.value, c.foreign = zero, false
	}
	if c.call, c.present = ctx.call, len(stored) > 0; !c.present {
		return
	}
	d := &ctx.decoder
	d.buf, d.at, d.state, d.outdated = stored, 0, &col.coder.state, false
	if c.self != nil {
		d.openSelf()
		c.self.DecodeState(d)
	} else {
		col.coder.plan.decode(d, unsafe.Pointer(&c.value))
	}
	// Rewrite it, or a removed part would come back with a stale value if it were added again.
	if d.outdated {
		col.touch(ctx, c)
	}
}

func (col *column[T]) flush(ctx *Context) {
	for _, key := range col.changed {
		c := &col.cells[key]
		c.changed = false
		var encoded []byte
		if c.present {
			encoded = col.coder.encode(ctx, c.value)
		}
		if string(encoded) != string(ctx.stored(key, col.index)) {
			b := le.AppendUint32(le.AppendUint32(append(ctx.reply, abi.EffectSetValue), key), col.index)
			ctx.reply = appendStr(b, stringOf(encoded))
		}
	}
	col.changed = col.changed[:0]
}
