package actor

import (
	"iter"
	"reflect"
)

// A Map is an ordered map for each key. It stays with the host, and only the
// entries that are used cross the sandbox, so it may be large. It may be changed during a loop over it.
//
// K is a string, an integer, a [Time], a time.Time, or a struct of those,
// which sorts field by field; encoded, it takes at most 1,024 bytes. V is as in [State].
type Map[K comparable, V any] struct{ c *collection[K, V] }

type collection[K comparable, V any] struct {
	index  uint32
	keys   entryCoder[K]
	values coder[V]
}

// NewMap declares a map under a name, by which it is found after a restart.
func NewMap[K comparable, V any](s *Setup, name string) Map[K, V] {
	c := &collection[K, V]{index: s.declareState(&s.collections, name)}
	c.keys.parts = entryParts(name, reflect.TypeFor[K](), 0)
	c.values.init(name)
	return Map[K, V]{c}
}

func (m Map[K, V]) declared() *collection[K, V] {
	if m.c == nil {
		panic("a Map or List was not declared; assign it from actor.NewMap or actor.NewList in Setup")
	}
	return m.c
}

// Get returns a copy of an entry's value.
func (m Map[K, V]) Get(ctx *Context, key K) (value V, ok bool) {
	c := m.declared()
	encoded, ok := ctx.imports.Get(ctx.key, c.index, c.keys.encode(ctx, key))
	if ok {
		value = c.values.decode(ctx, encoded)
	}
	return value, ok
}

// Set stores a copy of a value.
func (m Map[K, V]) Set(ctx *Context, key K, value V) {
	c := m.declared()
	ctx.imports.Put(ctx.key, c.index, c.keys.encode(ctx, key), c.values.encode(ctx, value))
}

// Delete removes an entry, if it is there.
func (m Map[K, V]) Delete(ctx *Context, key K) {
	c := m.declared()
	ctx.imports.Delete(ctx.key, c.index, c.keys.encode(ctx, key))
}

// Clear removes every entry.
func (m Map[K, V]) Clear(ctx *Context) {
	c := m.declared()
	for ctx.entry = ctx.entry[:0]; ; {
		entry, _, ok := ctx.imports.Scan(ctx.key, c.index, ctx.entry, false)
		if !ok {
			return
		}
		ctx.entry = append(ctx.entry[:0], entry...)
		ctx.imports.Delete(ctx.key, c.index, ctx.entry)
	}
}

// First returns the entry with the lowest key.
func (m Map[K, V]) First(ctx *Context) (key K, value V, ok bool) { return m.scan(ctx, nil, false) }

// Last returns the entry with the highest key.
func (m Map[K, V]) Last(ctx *Context) (key K, value V, ok bool) { return m.scan(ctx, nil, true) }

// KeyFrom returns the first key at or after a key. It is faster than From, since it does not decode the value.
func (m Map[K, V]) KeyFrom(ctx *Context, key K) (K, bool) {
	return m.scanKey(ctx, m.declared().keys.encode(ctx, key), false)
}

// KeyBefore returns the last key before a key. It is faster than Before, since it does not decode the value.
func (m Map[K, V]) KeyBefore(ctx *Context, key K) (before K, ok bool) {
	if entry := m.declared().keys.encode(ctx, key); len(entry) > 0 {
		return m.scanKey(ctx, entry, true)
	}
	return before, false
}

// All yields the entries in order.
func (m Map[K, V]) All(ctx *Context) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for k, v, ok := m.First(ctx); ok && yield(k, v); {
			k, v, ok = m.after(ctx, k)
		}
	}
}

// From yields the entries at or after a key, in order.
func (m Map[K, V]) From(ctx *Context, key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for k, v, ok := m.scan(ctx, m.declared().keys.encode(ctx, key), false); ok && yield(k, v); {
			k, v, ok = m.after(ctx, k)
		}
	}
}

// Backward yields the entries in reverse order.
func (m Map[K, V]) Backward(ctx *Context) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for k, v, ok := m.Last(ctx); ok && yield(k, v); {
			k, v, ok = m.before(ctx, k)
		}
	}
}

// Before yields the entries before a key, nearest first.
func (m Map[K, V]) Before(ctx *Context, key K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for k, v, ok := m.before(ctx, key); ok && yield(k, v); {
			k, v, ok = m.before(ctx, k)
		}
	}
}

func (m Map[K, V]) after(ctx *Context, key K) (K, V, bool) {
	ctx.entry = append(m.c.keys.encode(ctx, key), 0)
	return m.scan(ctx, ctx.entry, false)
}

func (m Map[K, V]) before(ctx *Context, key K) (k K, v V, ok bool) {
	// Nothing is before the empty key, which a reverse scan would take for the end.
	if entry := m.declared().keys.encode(ctx, key); len(entry) > 0 {
		return m.scan(ctx, entry, true)
	}
	return k, v, false
}

func (m Map[K, V]) scan(ctx *Context, from []byte, reverse bool) (key K, value V, ok bool) {
	c := m.declared()
	entry, encoded, ok := ctx.imports.Scan(ctx.key, c.index, from, reverse)
	if ok {
		key, value = c.keys.decode(ctx, entry), c.values.decode(ctx, encoded)
	}
	return key, value, ok
}

func (m Map[K, V]) scanKey(ctx *Context, from []byte, reverse bool) (key K, ok bool) {
	c := m.declared()
	entry, _, ok := ctx.imports.Scan(ctx.key, c.index, from, reverse)
	if ok {
		key = c.keys.decode(ctx, entry)
	}
	return key, ok
}
