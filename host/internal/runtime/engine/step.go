package engine

import (
	"math"
	"sort"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A step is one visit to the whole graph: for a batch, a tick of the clock, or an input's end.
type step struct {
	// input is the one whose records or watermark move, if any.
	input *input
	// timeline says how its watermark rose, also for records that an actor never gets.
	timeline []record.Record
	now      int64
	// ready is when it could have begun, on the stopwatch.
	ready time.Duration
	// releases says that the input's watermark waits for fewer rows of its files than before.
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
	} else if i := sort.Search(len(s.timeline), func(i int) bool {
		return s.timeline[i].Watermark >= t
	}); i < len(s.timeline) {
		return s.timeline[i].Seq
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

// between returns how long after one time another is: at least 0, and at most the longest duration.
func between(from, to int64) int64 {
	if to <= from {
		return 0
	}
	return int64(min(uint64(to-from), math.MaxInt64))
}

// add returns t + d, held between the earliest and the latest real time. NoTime stays.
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
