package actor

import "iter"

// A List is a queue for each key: it grows at the end and shrinks from the
// front. Like a [Map] it stays with the host and may be large. T is as in [State].
type List[T any] struct {
	// The keys are consecutive, so an empty list leaves nothing behind, not even a length.
	items Map[int64, T]
}

// NewList declares a list under a name, by which it is found after a restart.
func NewList[T any](s *Setup, name string) List[T] { return List[T]{NewMap[int64, T](s, name)} }

// edge returns the first or last key without decoding its value.
func (l List[T]) edge(ctx *Context, last bool) (int64, bool) { return l.items.scanKey(ctx, nil, last) }

// Push adds a copy of a value at the end.
func (l List[T]) Push(ctx *Context, value T) {
	last, _ := l.edge(ctx, true)
	l.items.Set(ctx, last+1, value)
}

// Pop removes and returns the first value, which is the oldest.
func (l List[T]) Pop(ctx *Context) (value T, ok bool) {
	first, value, ok := l.items.First(ctx)
	if ok {
		l.items.Delete(ctx, first)
	}
	return value, ok
}

// First returns the oldest value.
func (l List[T]) First(ctx *Context) (value T, ok bool) {
	_, value, ok = l.items.First(ctx)
	return value, ok
}

// Last returns the newest value.
func (l List[T]) Last(ctx *Context) (value T, ok bool) {
	_, value, ok = l.items.Last(ctx)
	return value, ok
}

// Len returns the number of values, without reading them.
func (l List[T]) Len(ctx *Context) int {
	first, ok := l.edge(ctx, false)
	if !ok {
		return 0
	}
	last, _ := l.edge(ctx, true)
	return int(last - first + 1)
}

// All yields the values, oldest first.
func (l List[T]) All(ctx *Context) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, value := range l.items.All(ctx) {
			if !yield(value) {
				return
			}
		}
	}
}

// Clear removes every value.
func (l List[T]) Clear(ctx *Context) { l.items.Clear(ctx) }
