package engine

import (
	"math"
	"sort"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A step is one pass over the whole graph, for a batch, a tick of the clock, or an input's end.
type step struct {
	// input is the one whose records or watermark move, if any.
	input *input
	// timeline records how the input's watermark rose, including at records that an actor never gets.
	timeline []record.Record
	now      int64
	// ready is when it could have begun, on the stopwatch.
	ready time.Duration
	// releases is set if the step raised the ceiling on a file input's watermark.
	releases bool
	// measuresSilence says that the step asks how long the input's keys have been silent.
	measuresSilence bool

	byKey  map[string][]*record.Record
	extras int32
}

// The record at index i of a batch has Seq 2i+1, which leaves room for the rejects between records.
const (
	firstSeq = 0
	lastSeq  = math.MaxInt32
)

// extraSeq returns a Seq after those of all records, and after the last that it returned.
func (s *step) extraSeq() int32 {
	s.extras++
	return lastSeq/2 + s.extras
}

// reached returns the Seq at which the watermark of key reached t.
func (s *step) reached(key []byte, t int64) int32 {
	if s.input != nil && s.input.perKey {
		line := s.keys()[string(key)]
		if i := sort.Search(len(line), func(i int) bool { return line[i].Watermark >= t }); i < len(line) {
			return line[i].Seq
		}
		return lastSeq
	}
	line := s.timeline
	if i := sort.Search(len(line), func(i int) bool { return line[i].Watermark >= t }); i < len(line) {
		return line[i].Seq
	}
	return lastSeq
}

// keys returns the timeline of each key.
func (s *step) keys() map[string][]*record.Record {
	if s.byKey == nil {
		s.byKey = map[string][]*record.Record{}
		for i := range s.timeline {
			rec := &s.timeline[i]
			s.byKey[string(rec.Key)] = append(s.byKey[string(rec.Key)], rec)
		}
	}
	return s.byKey
}

// between returns to - from, clamped to the range from 0 to the longest duration.
func between(from, to int64) int64 {
	if to <= from {
		return 0
	}
	return int64(min(uint64(to-from), math.MaxInt64))
}

// add returns t + d, saturating short of EndOfTime. NoTime plus anything is NoTime.
func add(t, d int64) int64 {
	switch sum := t + d; {
	case t == record.NoTime:
		return t
	case d > 0 && (sum < t || sum == record.EndOfTime):
		return record.EndOfTime - 1
	case d < 0 && sum > t:
		return record.NoTime
	default:
		return sum
	}
}
