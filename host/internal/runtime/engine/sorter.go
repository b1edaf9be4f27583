package engine

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"
)

const (
	// resultSize is about the memory that a result takes besides its payload.
	resultSize  = 256
	resultBlock = 256
)

// A sorter puts an actor's results of one step in order, however many there are.
type sorter struct {
	// blocks is a list that grows without copying, and size is the memory of its results.
	blocks []*[resultBlock]result
	len    int32
	size   int
	ranks  []rank
	// runs hold the earlier results, each in order.
	runs []*spool
}

// A rank is a result's sort key. It is small, so that a long list is sorted within the CPU's cache.
type rank struct {
	watermark int64
	// keyStart is the first bytes of a timer's key.
	keyStart           uint64
	seq, index, result int32
}

func (s *sorter) at(i int32) *result { return &s.blocks[i/resultBlock][i%resultBlock] }

// add returns a zero result to fill in, which is valid until spill.
func (s *sorter) add() *result {
	if int(s.len) == len(s.blocks)*resultBlock {
		s.blocks = append(s.blocks, new([resultBlock]result))
	}
	s.len++
	return s.at(s.len - 1)
}

func (s *sorter) empty() {
	s.blocks = slices.Delete(s.blocks, min(len(s.blocks), maxReused/resultBlock), len(s.blocks))
	for i, block := range s.blocks {
		clear(block[:min(max(int(s.len)-i*resultBlock, 0), resultBlock)])
	}
	s.len, s.size, s.ranks = 0, 0, emptied(s.ranks)
}

func (s *sorter) reset() {
	s.empty()
	s.runs = nil
}

// spill moves the results that are in memory to a run.
func (s *sorter) spill(to *scratch) {
	run := &spool{scratch: to}
	s.inMemory(func(r *result) bool {
		run.add(r)
		return true
	})
	run.close()
	s.empty()
	s.runs = append(s.runs, run)
}

// all yields the results in order. Each is valid until the next. If there are runs, the rest must have been spilled.
func (s *sorter) all(yield func(*result) bool) {
	if s.runs == nil {
		s.inMemory(yield)
		return
	}
	var heads runHeads
	for i, run := range s.runs {
		if h := (&runHead{rest: run.reader(), run: i}); h.rest.next(&h.result) {
			heads = append(heads, h)
		}
	}
	for heap.Init(&heads); len(heads) > 0 && yield(&heads[0].result); {
		if h := heads[0]; h.rest.next(&h.result) {
			heap.Fix(&heads, 0)
		} else {
			heap.Pop(&heads)
		}
	}
}

func (s *sorter) inMemory(yield func(*result) bool) {
	s.ranks = slices.Grow(s.ranks[:0], int(s.len))
	for i := range s.len {
		r := s.at(i)
		var start [8]byte
		copy(start[:], r.timerKey)
		s.ranks = append(s.ranks, rank{r.Watermark, binary.BigEndian.Uint64(start[:]), r.Seq, r.index, i})
	}
	slices.SortFunc(s.ranks, func(x, y rank) int {
		switch {
		case x.seq != y.seq:
			return cmp.Compare(x.seq, y.seq)
		case x.watermark != y.watermark:
			return cmp.Compare(x.watermark, y.watermark)
		case x.index != y.index:
			return cmp.Compare(x.index, y.index)
		case x.keyStart != y.keyStart:
			return cmp.Compare(x.keyStart, y.keyStart)
		}
		return cmp.Or(bytes.Compare(s.at(x.result).timerKey, s.at(y.result).timerKey), cmp.Compare(x.result, y.result))
	})
	for _, rank := range s.ranks {
		if !yield(s.at(rank.result)) {
			return
		}
	}
}

// A runHead is the next result of a run.
type runHead struct {
	result
	rest *spoolReader
	run  int
}

// runHeads is a heap.Interface in the order of inMemory.
type runHeads []*runHead

func (h runHeads) Less(i, j int) bool {
	x, y := h[i], h[j]
	return cmp.Or(comparePositions(&x.Record, &y.Record), cmp.Compare(x.index, y.index),
		bytes.Compare(x.timerKey, y.timerKey), cmp.Compare(x.run, y.run)) < 0
}

func (h runHeads) Len() int      { return len(h) }
func (h runHeads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (*runHeads) Push(any)       { panic("runs are only taken out") }

func (h *runHeads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
