package influxdb

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector/web"
)

const (
	positionVersion = 1
	// remembered is how many slots back a point's twin is found.
	remembered = 1 << 15
	// minReach is how many slots a position holds at least.
	minReach = 16
	// reachLasts is for how many more slots each twin keeps a long reach, up to twice its length.
	reachLasts = 256
)

// taken remembers which times the latest points of each series have, since InfluxDB lets a point replace one with the
// same series and time. It moves such a twin to the next free nanosecond.
//
// A point that is sent again after a crash must get the same time, or it would replace its twin and be there twice.
// So the position holds the last slots, as far back as twins have lately been found. Where there are none, it is small.
type taken struct {
	// slots are in order. They are numbered from 1, and the first of these has the number dropped+1.
	slots   []slot
	dropped int
	// latest has the number of each ID's last slot.
	latest map[uint64]int

	// reach is how many slots a position holds. It is needed up to the slot with the number neededUntil.
	reach, neededUntil int
	// found counts the slots that were found since rewind, and furthest is the longest distance to one.
	found, furthest int
}

type slot struct {
	// id is a hash of a series and a time.
	id uint64
	// moved is how far the last twin of that time was moved.
	moved int64
	// seq is the record that added the slot, and previous the number of the ID's slot before it, or 0.
	seq      uint64
	previous int
}

func (t *taken) last() int { return t.dropped + len(t.slots) }

func (t *taken) add(s slot) {
	s.previous = t.latest[s.id]
	t.slots = append(t.slots, s)
	t.latest[s.id] = t.last()
}

func (t *taken) find(id uint64) (_ slot, found bool) {
	number := t.latest[id]
	distance := t.last() - number + 1
	if number <= t.dropped || distance > remembered {
		return slot{}, false
	}
	t.found, t.furthest = t.found+1, max(t.furthest, distance)
	return t.slots[number-t.dropped-1], true
}

// take returns the time for a record's point.
func (t *taken) take(series []byte, time int64, seq uint64) int64 {
	hash := fnv.New64a()
	hash.Write(series)
	sum := hash.Sum64()
	id := func(time int64) uint64 { return sum + uint64(time)*0x9e3779b97f4a7c15 }
	twin, found := t.find(id(time))
	if !found {
		t.add(slot{id: id(time), seq: seq})
		return time
	}
	step := int64(1)
	if (time+1)%1000 == 0 { // A window's result has its last nanosecond, and must stay within it.
		step = -1
	}
	moved := twin.moved
	for found {
		moved += step
		_, found = t.find(id(time + moved))
	}
	t.add(slot{id: id(time + moved), seq: seq})
	t.add(slot{id: id(time), moved: moved, seq: seq})
	return time + moved
}

// reachFurther reports whether the twins found since rewind need a longer position stored before they are sent.
func (t *taken) reachFurther() bool {
	if t.furthest > t.reach/2 {
		until := min(max(t.neededUntil, t.last())+t.found*reachLasts, t.last()+2*t.furthest+reachLasts)
		t.neededUntil = max(t.neededUntil, until)
	}
	if t.furthest <= t.reach {
		return false
	}
	t.reach = min(t.furthest+t.furthest/4, remembered)
	return true
}

// rewind gives back the times of the records after a Seq, and forgets what is too old.
func (t *taken) rewind(through uint64) {
	for n := len(t.slots); n > 0 && t.slots[n-1].seq > through; n-- {
		s := t.slots[n-1]
		if t.slots, t.latest[s.id] = t.slots[:n-1], s.previous; s.previous <= t.dropped {
			delete(t.latest, s.id)
		}
	}
	if old := len(t.slots) - remembered; old > remembered/4 {
		for _, s := range t.slots[:old] {
			if t.dropped++; t.latest[s.id] == t.dropped {
				delete(t.latest, s.id)
			}
		}
		t.slots = slices.Delete(t.slots, 0, old)
	}
	if t.found, t.furthest = 0, 0; t.last() > t.neededUntil {
		t.reach = minReach
	}
}

func (t *taken) position() []byte {
	position := wire.Uint([]byte{positionVersion}, uint64(t.reach))
	for _, s := range t.slots[max(0, len(t.slots)-t.reach):] {
		position = wire.Int(binary.LittleEndian.AppendUint64(position, s.id), s.moved)
	}
	return position
}

func parseTaken(position []byte) (*taken, error) {
	t := &taken{latest: map[uint64]int{}, reach: minReach}
	if len(position) == 0 {
		return t, nil
	}
	r := wire.NewReader(position, positionVersion)
	t.reach = int(min(r.Uint(), remembered))
	for r.More() {
		if id := r.Take(8); id != nil {
			t.add(slot{id: binary.LittleEndian.Uint64(id), moved: r.Int()})
		}
	}
	// The twins that needed this reach are among the records that are sent again.
	t.neededUntil = t.last() + max(web.DefaultBatch, 2*t.reach)
	return t, r.Err()
}
