package replica

import (
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

// version is the first byte of an encoded Message or State. The rest is in package wire's forms.
const version = 1

var errMalformed = errors.New("a replication message is malformed")

// Append encodes the message, without From and To.
func (m *Message) Append(dst []byte) []byte {
	dst = appendPromise(append(dst, version, byte(m.Kind)), m.Promise)
	switch m.Kind {
	case Report:
		s := &m.Status
		var flags uint64
		for i, flag := range s.flags() {
			if *flag {
				flags |= 1 << i
			}
		}
		for _, n := range [...]uint64{uint64(s.Role), flags, s.Beat, s.Boot, s.YourBoot} {
			dst = wire.Uint(dst, n)
		}
		return appendPosition(appendPosition(appendPosition(dst, s.Oldest), s.Stored), s.Head)
	case Fetch, Offer:
		return appendPosition(dst, m.After)
	default:
		dst = wire.Uint(appendNames(dst, m.Reached), uint64(len(m.Entries)))
		for _, e := range m.Entries {
			dst = wire.Bytes(appendQuorums(wire.Uint(appendPosition(dst, e.Prev), e.Term), e.Quorums), e.Data)
		}
		return dst
	}
}

func (s *Status) flags() [6]*bool {
	return [...]*bool{&s.Whole, &s.Promised, &s.Orphaned, &s.Eligible, &s.Stalled, &s.Resigned}
}

// DecodeMessage reads what Append wrote. The entries' data points into b.
func DecodeMessage(b []byte) (Message, error) {
	if len(b) > 0 && b[0] > version {
		return Message{}, fmt.Errorf("a replication message has version %d, from a newer Brume; upgrade this one", b[0])
	}
	r := reader{Reader: wire.NewReader(b, version)}
	m := Message{Kind: Kind(r.upTo(uint64(Offer))), Promise: r.promise()}
	switch m.Kind {
	case Report:
		s := &m.Status
		s.Role = Role(r.upTo(uint64(Owner)))
		flags := r.Uint()
		for i, flag := range s.flags() {
			*flag = flags&(1<<i) != 0
		}
		s.Beat, s.Boot, s.YourBoot = r.Uint(), r.Uint(), r.Uint()
		s.Oldest, s.Stored, s.Head = r.position(), r.position(), r.position()
	case Fetch, Offer:
		m.After = r.position()
	case Cascade, Repair:
		m.Reached = r.names()
		for n := r.Count(); n > 0 && r.valid(); n-- {
			e := Entry{Prev: r.position(), Term: r.Uint(), Quorums: r.quorums(), Data: r.Bytes()}
			r.bad = r.bad || e.Term > m.Promise.Term || !e.Prev.Before(e.Position())
			m.Entries = append(m.Entries, e)
		}
	default:
		r.bad = true
	}
	if !r.valid() || r.More() {
		return Message{}, errMalformed
	}
	return m, nil
}

// Append encodes the state.
func (s State) Append(dst []byte) []byte {
	dst = appendPosition(appendPromise(append(dst, version), s.Promise), s.Position)
	return wire.Bool(appendQuorums(dst, s.Quorums), s.Whole)
}

// DecodeState reads what Append wrote.
func DecodeState(b []byte) (State, error) {
	r := reader{Reader: wire.NewReader(b, version)}
	s := State{Promise: r.promise(), Position: r.position(), Quorums: r.quorums(), Whole: r.Bool()}
	if r.Err() == nil && (r.bad || r.More()) {
		return State{}, wire.ErrMalformed
	}
	return s, r.Err()
}

func appendPromise(dst []byte, p Promise) []byte { return wire.String(wire.Uint(dst, p.Term), p.Owner) }

func appendPosition(dst []byte, p Position) []byte { return wire.Uint(wire.Uint(dst, p.Term), p.Index) }

func appendNames(dst []byte, names []string) []byte {
	dst = wire.Uint(dst, uint64(len(names)))
	for _, name := range names {
		dst = wire.String(dst, name)
	}
	return dst
}

func appendQuorums(dst []byte, quorums []Quorum) []byte {
	dst = wire.Uint(dst, uint64(len(quorums)))
	for _, q := range quorums {
		dst = wire.Uint(appendNames(dst, q.Members), uint64(q.Acks))
	}
	return dst
}

// maxNames bounds a decoded list of members.
const maxNames = 1024

type reader struct {
	wire.Reader
	// bad says that a value was out of its range.
	bad bool
}

func (r *reader) valid() bool { return !r.bad && r.Err() == nil }

func (r *reader) upTo(limit uint64) uint64 {
	n := r.Uint()
	if n > limit {
		r.bad = true
		return 0
	}
	return n
}

func (r *reader) promise() Promise   { return Promise{r.Uint(), r.Text()} }
func (r *reader) position() Position { return Position{r.Uint(), r.Uint()} }

func (r *reader) names() (names []string) {
	for n := r.upTo(maxNames); n > 0 && r.valid(); n-- {
		names = append(names, r.Text())
	}
	return names
}

func (r *reader) quorums() (quorums []Quorum) {
	for range r.upTo(2) {
		q := Quorum{Members: r.names(), Acks: int(r.upTo(maxNames))}
		r.bad = r.bad || q.Acks >= len(q.Members)
		quorums = append(quorums, q)
	}
	return quorums
}
