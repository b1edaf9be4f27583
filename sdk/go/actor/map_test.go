package actor_test

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// checkOrder stores ascending keys in a shuffled order, and walks them in every way.
func checkOrder[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	var m actor.Map[K, int]
	s := newStage(t, func(s *actor.Setup) { m = actor.NewMap[K, int](s, "m") })
	s.do(func(ctx *actor.Context) {
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(keys)) {
			m.Set(ctx, keys[i], i)
		}
	})
	walk := func(entries iter.Seq2[K, int], next, step, end int) {
		for key, i := range entries {
			equal(t, i, next)
			equal(t, key, keys[i])
			next += step
		}
		equal(t, next, end)
	}
	s.do(func(ctx *actor.Context) {
		walk(m.All(ctx), 0, 1, len(keys))
		walk(m.Backward(ctx), len(keys)-1, -1, -1)
		for i, key := range keys {
			walk(m.From(ctx, key), i, 1, len(keys))
			walk(m.Before(ctx, key), i-1, -1, -1)
		}
		for key := range m.From(ctx, keys[1]) {
			m.Delete(ctx, key)
		}
		walk(m.All(ctx), 0, 1, 1)
		m.Clear(ctx)
	})
	equal(t, len(s.Keys()), 0)
}

func TestMapKeysKeepTheirOrder(t *testing.T) {
	checkOrder(t, "", "\x00", "a", "a\x00", "ab", "b", "\xff")
	checkOrder[int64](t, math.MinInt64, -256, -1, 0, 1, 256, math.MaxInt64)
	checkOrder[int8](t, -128, -1, 0, 127)
	checkOrder[uint64](t, 0, 1, 1<<63, math.MaxUint64)
	checkOrder(t, actor.NoTime, -1, 0, 1)
	checkOrder(t, time.Time{}, time.Unix(-1, 0).UTC(), time.Unix(1, 0).UTC())
	type key struct {
		name string
		at   actor.Time
		tag  string
	}
	checkOrder(t, key{"", 9, ""}, key{"a", -1, "z"}, key{"a", 1, ""}, key{"a", 1, "a"}, key{"a", math.MaxInt64, ""},
		key{"a\x00", -5, ""}, key{"a\x00\xff", 0, ""}, key{"a\x01", 0, ""})
}

func TestListIsAQueue(t *testing.T) {
	var list actor.List[string]
	s := newStage(t, func(s *actor.Setup) { list = actor.NewList[string](s, "l") })
	random := rand.New(rand.NewPCG(3, 4))
	var model []string
	for i := range 200 {
		s.do(func(ctx *actor.Context) {
			if random.IntN(2) == 0 {
				model = append(model, string(rune('A'+i)))
				list.Push(ctx, model[len(model)-1])
				last, _ := list.Last(ctx)
				equal(t, last, model[len(model)-1])
				return
			}
			first, _ := list.First(ctx)
			popped, ok := list.Pop(ctx)
			if equal(t, ok, len(model) > 0); ok {
				equal(t, []string{first, popped}, []string{model[0], model[0]})
				model = model[1:]
			}
			equal(t, list.Len(ctx), len(model))
			equal(t, slices.Equal(slices.Collect(list.All(ctx)), model), true)
		})
		equal(t, len(s.Keys()), min(1, len(model)))
	}
}
