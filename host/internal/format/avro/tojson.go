package avro

import (
	"math"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// AppendJSON appends a datum as JSON. After an error it returns dst unchanged.
func (s *Schema) AppendJSON(dst, datum []byte) ([]byte, error) {
	c := s.cursor(datum)
	doc := c.appendJSON(dst, s.root)
	if err := c.finish(); err != nil {
		return dst, err
	}
	return doc, nil
}

func (c *cursor) appendJSON(dst []byte, n *node) []byte {
	switch n = c.resolve(n); n.kind {
	case kindBoolean:
		return strconv.AppendBool(dst, c.boolean())
	case kindInt, kindLong:
		number := c.long()
		if n.logical.kind != plain {
			if text, ok := n.logical.appendTime(append(dst, '"'), number); ok {
				return append(text, '"')
			}
		}
		return strconv.AppendInt(dst, number, 10)
	case kindFloat, kindDouble:
		return json.AppendFloat(dst, c.float(n))
	case kindString:
		return json.AppendString(dst, c.blob(n))
	case kindEnum:
		return json.AppendString(dst, []byte(c.symbol(n)))
	case kindBytes, kindFixed:
		return appendBinary(dst, n, c.blob(n))
	case kindRecord, kindArray, kindMap:
		if c.enter(n) {
			dst = c.appendNested(dst, n)
			c.leave()
		}
		return dst
	default:
		return append(dst, "null"...)
	}
}

// float reads a float or double.
func (c *cursor) float(n *node) float64 {
	if n.kind == kindDouble {
		return math.Float64frombits(c.bits(8))
	}
	return record.Widen(math.Float32frombits(uint32(c.bits(4))))
}

func appendBinary(dst []byte, n *node, raw []byte) []byte {
	switch n.logical.kind {
	case decimal:
		return n.logical.appendDecimal(dst, raw)
	case uuid:
		return append(appendUUID(append(dst, '"'), raw), '"')
	default:
		return json.AppendBytes(dst, raw)
	}
}

func (c *cursor) appendNested(dst []byte, n *node) []byte {
	brackets := "{}"
	if n.kind == kindArray {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range n.fields {
		dst = append(c.appendJSON(append(dst, n.fields[i].lead...), n.fields[i].node), ',')
	}
	for left := int64(0); n.kind != kindRecord && c.more(&left); {
		if n.kind == kindMap {
			dst = append(json.AppendString(dst, c.take(c.long())), ':')
		}
		dst = append(c.appendJSON(dst, n.items), ',')
	}
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, brackets[1])
}
