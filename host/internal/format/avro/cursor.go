package avro

import (
	"encoding/binary"
	"fmt"
)

// A few bytes can stand for a great deal of JSON, such as a billion nulls. So a datum
// may cost baseCost and costPerByte for each of its bytes, up to maxCost, where the
// cost is roughly the bytes of JSON that the schema adds to the data.
const (
	baseCost    = 1 << 20
	costPerByte = 256
	maxCost     = 128 << 20
	itemCost    = 8
)

// A cursor reads one datum. After a fault it yields zeros, and every loop ends.
type cursor struct {
	data []byte
	at   int
	// What is left of the bounds.
	depth, budget int

	fault   string
	faultAt int
}

func (s *Schema) cursor(data []byte) cursor {
	return cursor{data: data, depth: s.maxDepth, budget: baseCost + costPerByte*min(len(data), maxCost/costPerByte)}
}

const endsEarly = "it ends early"

func (c *cursor) fail(fault string) {
	if c.fault == "" {
		c.fault, c.faultAt = fault, c.at
	}
	c.at, c.budget = len(c.data), -1
}

func (c *cursor) err() error {
	if c.fault == "" {
		return nil
	}
	return fmt.Errorf("invalid Avro at byte %d: %s; check that it was written with this schema", c.faultAt+1, c.fault)
}

// finish checks that the datum was valid and is all there is.
func (c *cursor) finish() error {
	if c.at != len(c.data) {
		c.fail("bytes are left over")
	}
	return c.err()
}

func (c *cursor) spend(cost int) bool {
	if c.budget -= cost; c.budget < 0 {
		c.fail("it stands for too many values")
		return false
	}
	return true
}

// enter begins a record, array or map. If it succeeds, leave must follow.
func (c *cursor) enter(n *node) bool {
	if c.depth == 0 {
		c.fail("it is nested too deep")
	}
	if !c.spend(n.cost + 2) {
		return false
	}
	c.depth--
	return true
}

func (c *cursor) leave() { c.depth++ }

// isShort reports whether the next number takes one byte, as most do. short then reads it.
func (c *cursor) isShort() bool { return uint(c.at) < uint(len(c.data)) && c.data[c.at] < 0x80 }

func (c *cursor) short() int64 {
	b := c.data[c.at]
	c.at++
	return int64(b>>1) ^ -int64(b&1)
}

func (c *cursor) long() int64 {
	if c.isShort() {
		return c.short()
	}
	n, size := binary.Varint(c.data[c.at:])
	switch {
	case size == 0:
		c.fail(endsEarly)
	case size < 0:
		c.fail("a number is too long")
	default:
		c.at += size
	}
	return n
}

// take returns the next size bytes, or nil.
func (c *cursor) take(size int64) []byte {
	switch {
	case size < 0:
		c.fail("a length is negative")
	case size > int64(len(c.data)-c.at):
		c.fail(endsEarly)
	default:
		start := c.at
		c.at += int(size)
		return c.data[start:c.at:c.at]
	}
	return nil
}

// bits reads a little-endian number of size bytes.
func (c *cursor) bits(size int64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) boolean() bool {
	b := c.bits(1)
	if b > 1 {
		c.fail("a boolean is neither 0 nor 1")
	}
	return b == 1
}

// blob reads a string, bytes or a fixed.
func (c *cursor) blob(n *node) []byte {
	size := int64(n.size)
	if n.kind != kindFixed {
		size = c.long()
	}
	if n.logical.kind == decimal && c.spend(n.logical.scale) && size > maxDecimalSize {
		c.fail("a decimal is too long")
	}
	return c.take(size)
}

func (c *cursor) symbol(n *node) string {
	i := c.long()
	if i < 0 || i >= int64(len(n.symbols)) {
		c.fail("an enum has no such symbol")
		return ""
	}
	c.spend(len(n.symbols[i]))
	return n.symbols[i]
}

var nullNode = &node{}

// resolve returns the branch that a union takes, and any other node itself.
func (c *cursor) resolve(n *node) *node {
	if n.kind != kindUnion {
		return n
	}
	return c.branch(n)
}

func (c *cursor) branch(n *node) *node {
	i := c.long()
	if i < 0 || i >= int64(len(n.branches)) {
		c.fail("a union has no such branch")
		return nullNode
	}
	return n.branches[i]
}

// more reports whether an array or map has another item. It counts down the block in left, which starts at 0.
func (c *cursor) more(left *int64) bool {
	if *left == 0 {
		if *left = c.long(); *left < 0 {
			// The block's size follows. It is of no use, since the items must be checked.
			*left = -*left
			c.long()
		}
		if *left == 0 {
			return false
		}
	}
	*left--
	return c.spend(itemCost)
}
