package avro

import (
	"encoding/binary"
	"math/bits"
)

// skip checks a value.
func (c *cursor) skip(n *node) {
	switch n = c.resolve(n); n.kind {
	case kindBoolean:
		c.boolean()
	case kindInt, kindLong:
		c.long()
	case kindFloat:
		c.take(4)
	case kindDouble:
		c.take(8)
	case kindString, kindBytes, kindFixed:
		c.blob(n)
	case kindEnum:
		c.symbol(n)
	case kindRecord:
		if c.enter(n) {
			c.skipFields(n.fields)
			c.leave()
		}
	case kindArray, kindMap:
		if c.enter(n) {
			for left := int64(0); c.more(&left); c.skip(n.items) {
				if n.kind == kindMap {
					c.take(c.long())
				}
			}
			c.leave()
		}
	default:
	}
}

func (c *cursor) skipFields(fields []field) {
	for len(fields) > 0 {
		done := 0
		if f := &fields[0]; f.varints > 0 {
			done, c.at = skipVarints(c.data, c.at, min(f.varints, len(fields)))
		} else if f.integer {
			done, c.at = skipIntegers(fields, c.data, c.at)
		}
		if done == 0 {
			c.skip(fields[0].node)
			done = 1
		}
		fields = fields[done:]
	}
}

// skipVarints passes up to n numbers, a word at a time, by counting the bytes that end one. It stops
// at a number that is cut short or longer than a word, and returns how many it passed and where they end.
func skipVarints(data []byte, at, n int) (done, end int) {
	const highs = 0x8080808080808080
	for done < n && len(data) >= 8 {
		from := min(at, len(data)-8)
		ends := (highs &^ binary.LittleEndian.Uint64(data[from:from+8])) >> uint(8*(at-from))
		if ends == 0 {
			break
		}
		count := bits.OnesCount64(ends)
		for ; count > n-done; count-- {
			ends &^= 1 << 63 >> uint(bits.LeadingZeros64(ends))
		}
		done, at = done+count, at+bits.Len64(ends)/8
	}
	return done, at
}

// skipIntegers passes fields for as long as they are short integers or null,
// and returns how many it passed and where they end.
func skipIntegers(fields []field, data []byte, at int) (done, end int) {
	for i := 0; i < len(fields); i++ {
		f, next := &fields[i], at
		if !f.integer || uint(next) >= uint(len(data)) {
			return i, at
		}
		if s := &f.stride; at+8 <= len(data) && binary.LittleEndian.Uint64(data[at:at+8])&s.mask == s.want &&
			i+int(s.fields) <= len(fields) {
			i, at = i+int(s.fields)-1, at+int(s.size)
			continue
		}
		if f.tag != noTag {
			if data[next] == f.tag^2 {
				at++
				continue
			}
			if next++; data[at] != f.tag || next == len(data) {
				return i, at
			}
		}
		for data[next] >= 0x80 {
			if next++; next == len(data) || next > at+3 {
				return i, at
			}
		}
		at = next + 1
	}
	return len(fields), at
}
