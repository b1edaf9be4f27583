package avro

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

// magic begins every container file.
const magic = "Obj\x01"

const syncSize = 16

// Bounds on a container file. A block is bounded both before and after decompression.
const (
	MaxHeaderSize = 2 * maxSchemaSize
	MaxBlockSize  = 64 << 20
	// maxEmpty bounds a block's data of no bytes, as those of the schema "null" are.
	maxEmpty = 1 << 16
)

// ErrShort says that a header or block goes on beyond the bytes given.
var ErrShort = errors.New("the Avro container is cut short")

// A Header is the start of a container file.
type Header struct {
	Schema *Schema
	// Size is the header's length in bytes.
	Size  int
	codec string
	sync  [syncSize]byte
}

// ParseHeader reads the header at the start of data.
func ParseHeader(data []byte, maxDepth int) (*Header, error) {
	return parseHeader(data, func(text []byte) (*Schema, error) { return Parse(string(text), maxDepth) })
}

func parseHeader(data []byte, parse func(text []byte) (*Schema, error)) (*Header, error) {
	if n := min(len(data), len(magic)); string(data[:n]) != magic[:n] {
		return nil, errors.New(
			"this is not an Avro container file, since it does not begin with Obj and the byte 1; check format")
	}
	c := cursor{data: data[:min(len(data), MaxHeaderSize)], budget: baseCost}
	c.take(int64(len(magic)))
	h := &Header{codec: "null"}
	var text []byte
	for left := int64(0); c.more(&left); {
		switch name, value := c.take(c.long()), c.take(c.long()); string(name) {
		case "avro.schema":
			text = value
		case "avro.codec":
			h.codec = string(value)
		}
	}
	copy(h.sync[:], c.take(syncSize))
	switch {
	case c.fault == endsEarly && len(data) < MaxHeaderSize:
		return nil, ErrShort
	case c.fault != "":
		return nil, fmt.Errorf("the Avro container's header is damaged, or longer than %d bytes", MaxHeaderSize)
	case decompressors[h.codec] == nil:
		return nil, fmt.Errorf("the Avro container's codec %.32q cannot be read; "+
			"write it with null, deflate, snappy or zstandard", h.codec)
	}
	var err error
	if h.Schema, err = parse(text); err != nil {
		return nil, err
	}
	h.Size = c.at
	return h, nil
}

// A Block holds some of a container file's data.
type Block struct {
	// Size is the block's length in the file.
	Size int
	// Left counts the data that Next has yet to return.
	Left int

	schema *Schema
	rest   []byte
}

// Block reads the block at the start of data, into which the result may point.
// After an error other than ErrShort, a Size above 0 still leads to the next block.
func (h *Header) Block(data []byte) (Block, error) { return h.block(data, MaxBlockSize) }

func (h *Header) block(data []byte, limit int) (Block, error) {
	c := cursor{data: data}
	count, size := c.long(), c.long()
	switch {
	case c.fault == endsEarly:
		return Block{}, ErrShort
	case c.fault != "" || count < 0 || size < 0:
		return Block{}, errors.New("an Avro block's length is damaged")
	case size > int64(limit):
		return Block{}, tooLarge(limit)
	}
	b := Block{Size: c.at + int(size) + syncSize, schema: h.Schema}
	packed, sync := c.take(size), c.take(syncSize)
	if c.fault != "" {
		return b, ErrShort
	}
	if !bytes.Equal(sync, h.sync[:]) {
		return Block{}, errors.New("an Avro block is damaged: it does not end with the file's sync marker")
	}
	var err error
	if b.rest, err = decompressors[h.codec](packed, limit); err != nil {
		return b, fmt.Errorf("an Avro block cannot be read as %s: %w", h.codec, err)
	}
	if count > int64(len(b.rest))+maxEmpty || count == 0 && len(b.rest) > 0 {
		return b, errors.New("an Avro block's count of records is damaged")
	}
	b.Left = int(count)
	return b, nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("an Avro block has more than %d bytes; write smaller blocks", limit)
}

// Next returns the next datum, while Left is above zero. After a fault the others
// cannot be found, so it then returns all the remaining bytes, and Left becomes zero.
func (b *Block) Next() ([]byte, error) {
	c := b.schema.cursor(b.rest)
	c.skip(b.schema.root)
	err := c.err()
	if b.Left == 1 {
		err = c.finish()
	}
	if err != nil {
		err = fmt.Errorf("the last %d records of a block cannot be read: %w", b.Left, err)
		b.Left = 0
		return b.rest, err
	}
	datum := b.rest[:c.at:c.at]
	b.rest, b.Left = b.rest[c.at:], b.Left-1
	return datum, nil
}

// newHeader returns the header for a new file. Its sync marker is a hash rather
// than random, so that the same records always make the same file.
func newHeader(s *Schema) *Header {
	sum := sha256.Sum256([]byte(s.text))
	return &Header{Schema: s, codec: "null", sync: [syncSize]byte(sum[:])}
}

func (h *Header) appendTo(dst []byte) []byte {
	dst = binary.AppendVarint(append(dst, magic...), 2)
	for _, text := range [...]string{"avro.schema", h.Schema.text, "avro.codec", h.codec} {
		dst = append(binary.AppendVarint(dst, int64(len(text))), text...)
	}
	return append(append(dst, 0), h.sync[:]...)
}

// appendBlock appends an uncompressed block of one datum.
func (h *Header) appendBlock(dst, datum []byte) []byte {
	dst = binary.AppendVarint(binary.AppendVarint(dst, 1), int64(len(datum)))
	return append(append(dst, datum...), h.sync[:]...)
}

// Message returns a container file of one datum, which every Avro input can read.
func (s *Schema) Message(datum []byte) []byte {
	h := newHeader(s)
	return h.appendBlock(h.appendTo(nil), datum)
}
