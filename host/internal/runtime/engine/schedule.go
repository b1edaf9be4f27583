package engine

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A schedule maps ids to times, EndOfTime by default, and finds those that are due. It is a tree in which each node has
// the least of its children's times. Unlike a heap it yields ids in order, which is their order in memory.
type schedule struct {
	// levels[0] has the times by id, and the last level has only the root.
	levels [][]int64
}

const fanout = 8

func (s *schedule) time(id uint32) int64 {
	if len(s.levels) == 0 || int(id) >= len(s.levels[0]) {
		return record.EndOfTime
	}
	return s.levels[0][id]
}

// least returns the first time of all.
func (s *schedule) least() int64 {
	if len(s.levels) == 0 {
		return record.EndOfTime
	}
	return s.levels[len(s.levels)-1][0]
}

// leastFrom returns the first time that is not before from.
func (s *schedule) leastFrom(from int64) int64 {
	var descend func(depth, node int) int64
	descend = func(depth, node int) int64 {
		least := record.EndOfTime
		for i, t := range children(s.levels[depth], node) {
			if t >= from {
				least = min(least, t)
			} else if depth > 0 {
				least = min(least, descend(depth-1, node*fanout+i))
			}
		}
		return least
	}
	if least := s.least(); least >= from {
		return least
	}
	return descend(len(s.levels)-1, 0)
}

func (s *schedule) set(id uint32, t int64) {
	if s.time(id) == t {
		return
	}
	if len(s.levels) == 0 || int(id) >= len(s.levels[0]) {
		s.grow(int(id) + int(id)/2 + 1)
	}
	for _, level := range s.levels {
		if level[id] == t {
			return
		}
		level[id] = t
		id /= fanout
		t = slices.Min(children(level, int(id)))
	}
}

// children returns the part of a level that is below a node of the next.
func children(level []int64, node int) []int64 {
	return level[node*fanout : min((node+1)*fanout, len(level))]
}

// grow makes room for n ids.
func (s *schedule) grow(n int) {
	level := slices.Repeat([]int64{record.EndOfTime}, n)
	if len(s.levels) > 0 {
		copy(level, s.levels[0])
	}
	for s.levels = [][]int64{level}; len(level) > 1; s.levels = append(s.levels, level) {
		above := make([]int64, (len(level)+fanout-1)/fanout)
		for node := range above {
			above[node] = slices.Min(children(level, node))
		}
		level = above
	}
}

// due returns the ids whose time is at or before until, which is before EndOfTime.
func (s *schedule) due(until int64) (ids []uint32) {
	var descend func(depth, node int)
	descend = func(depth, node int) {
		for i, t := range children(s.levels[depth], node) {
			switch {
			case t > until:
			case depth == 0:
				ids = append(ids, uint32(node*fanout+i))
			default:
				descend(depth-1, node*fanout+i)
			}
		}
	}
	if s.least() <= until {
		descend(len(s.levels)-1, 0)
	}
	return ids
}
