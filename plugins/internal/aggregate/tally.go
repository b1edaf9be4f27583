package aggregate

import (
	"cmp"
	"slices"
)

// A tally has an amount for each of some keys, in their order.
type tally[K cmp.Ordered] []bin[K]

type bin[K cmp.Ordered] struct {
	key    K
	amount int64
}

func (t *tally[K]) add(key K, amount int64) {
	i, found := slices.BinarySearchFunc(*t, key, func(b bin[K], key K) int { return cmp.Compare(b.key, key) })
	if !found {
		*t = slices.Insert(*t, i, bin[K]{key: key})
	}
	(*t)[i].amount += amount
}

// append is add for a key that is not before the last.
func (t *tally[K]) append(b bin[K]) {
	if last := len(*t) - 1; last >= 0 && (*t)[last].key == b.key {
		(*t)[last].amount += b.amount
	} else {
		*t = append(*t, b)
	}
}

// plus returns the sum of two tallies, which shares no memory with them.
func (t tally[K]) plus(u tally[K]) tally[K] {
	all := make(tally[K], 0, len(t)+len(u))
	for len(t)+len(u) > 0 {
		if len(t) == 0 || len(u) > 0 && u[0].key < t[0].key {
			t, u = u, t
		}
		all.append(t[0])
		t = t[1:]
	}
	return all
}
