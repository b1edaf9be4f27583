package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// A Space is the first byte of a key. In the spaces that belong to a node, its
// name and a zero byte follow.
type Space byte

// The spaces, with the rest of their keys. Numbers are big-endian, so that they sort.
const (
	Manifests   Space = 'm' // nothing: what the pipeline looked like
	DeadLetters Space = 'x' // number
	// node, zero, rank, number: the order in which dead letters are dropped; alone, their totals
	LetterIndex Space = 'y'
	Mesh        Space = 'n' // part: how far this copy of a mesh's pipeline is, and the pipeline itself

	Layouts   Space = 'k' // nothing: how keys are spread over partitions, where state is in Kafka
	Bookmarks Space = 'l' // nothing: how far a cache has read the changelog

	Undo Space = 'u' // number: the earlier values of what a step that is not finished has changed

	Overrides Space = 'v' // actor, part: what was changed while it ran

	Positions  Space = 'p' // input
	Receipts   Space = 'a' // input
	Sequences  Space = 'q' // input, hash of a key: how its local times ran when clocks were last set back
	Watermarks Space = 'w' // input or channel output
	SeenIDs    Space = 'd' // input, then scoped key, id; alone, the clock that ids age by
	SeenOrder  Space = 'e' // input, time, scoped key, id: an index that only version 1 of the ids has

	Keyed       Space = 's' // actor or input, key group, key
	Collections Space = 'c' // actor, scoped key, name with its length, entry
	Timers      Space = 't' // actor or input, clock, time, key
	Held        Space = 'h' // actor, time, edge, number

	Outbox  Space = 'o' // output, last Seq in the chunk
	Cursors Space = 'r' // output: how far it has got; with a Seq, the run whose records follow that
)

// The spaces that hold each kind of node's data.
var (
	InputSpaces  = []Space{Positions, Receipts, Sequences, Watermarks, SeenIDs, SeenOrder, Keyed, Timers}
	ActorSpaces  = []Space{Keyed, Collections, Timers, Held}
	OutputSpaces = []Space{Outbox, Cursors, Watermarks}
)

// Key returns the start of every key in a space that belongs to no node.
func (s Space) Key() []byte { return []byte{byte(s)} }

// Of returns the start of a node's keys in the space. Appending to it makes a copy.
func (s Space) Of(node string) []byte {
	key := make([]byte, len(node)+2)
	key[0] = byte(s)
	copy(key[1:], node)
	return key
}

// KeyGroups is the number of groups that keys hash into.
const KeyGroups = 128

// Group returns a key's group. The hash is part of the stored format.
func Group(key []byte) uint8 { return uint8(crc32.ChecksumIEEE(key) % KeyGroups) }

// AppendScoped appends a record's key so that more can follow it.
func AppendScoped(dst, key []byte) []byte {
	return append(binary.BigEndian.AppendUint16(append(dst, Group(key)), uint16(len(key))), key...)
}

// AppendTime appends a time so that earlier ones sort first.
func AppendTime(dst []byte, t int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(t)^(1<<63))
}

// CutTime splits what AppendTime appended from what follows. It is false if b is too short.
func CutTime(b []byte) (t int64, rest []byte, ok bool) {
	if len(b) < 8 {
		return 0, nil, false
	}
	return int64(binary.BigEndian.Uint64(b) ^ (1 << 63)), b[8:], true
}

// CutNode splits a key into the node that it belongs to and the rest. It is false in a space that belongs to none.
func CutNode(key []byte) (node, rest []byte, ok bool) {
	if len(key) == 0 || slices.Contains([]Space{Manifests, DeadLetters, LetterIndex, Mesh, Undo}, Space(key[0])) {
		return nil, nil, false
	}
	return bytes.Cut(key[1:], []byte{0})
}

// CutScoped splits what AppendScoped appended from what follows. It is false if b does not start so.
func CutScoped(b []byte) (key, rest []byte, ok bool) {
	if len(b) < 3 {
		return nil, nil, false
	}
	end := 3 + int(binary.BigEndian.Uint16(b[1:]))
	if len(b) < end {
		return nil, nil, false
	}
	return b[3:end], b[end:], b[0] == Group(b[3:end])
}
