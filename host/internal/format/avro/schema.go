// Package avro reads and writes Avro: single data, Confluent framing with a
// schema registry, and container files. Data are read as JSON would be, so actors
// see no difference.
package avro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// Bounds on a schema.
const (
	maxSchemaSize = 1 << 20
	depthLimit    = 10000
)

// A Schema is the record.Layout of the data written with one Avro schema.
type Schema struct {
	root *node
	// text is the schema as JSON that refers to no other.
	text        string
	fingerprint uint64
	maxDepth    int
}

// laxNames admits names such as "flow-rate", which some writers allow.
var laxNames = avro.WithLaxNames(nil)

// Parse compiles a schema. Its data may be nested maxDepth deep, or the default if that is zero.
func Parse(text string, maxDepth int) (*Schema, error) {
	if len(text) > maxSchemaSize {
		return nil, fmt.Errorf("the Avro schema has more than %d bytes", maxSchemaSize)
	}
	parsed, err := avro.Parse(text, laxNames)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	c := compiler{named: map[string]*node{}}
	root := c.compile(parsed.Root(), "", "")
	if c.err != nil {
		return nil, c.err
	}
	return &Schema{
		root:        root,
		text:        text,
		fingerprint: binary.BigEndian.Uint64(parsed.Fingerprint(avro.NewRabin())),
		maxDepth:    min(cmp.Or(maxDepth, record.DefaultMaxDepth), depthLimit),
	}, nil
}

// load compiles the format's schema file. It returns nil if there is none.
func load(format record.Format) (*Schema, error) {
	if format.Schema == "" {
		return nil, nil
	}
	text := format.SchemaText
	if text == "" {
		data, err := os.ReadFile(format.Schema)
		if err != nil {
			return nil, fmt.Errorf("schema: %w", err)
		}
		text = string(data)
	}
	s, err := Parse(strings.TrimPrefix(text, "\ufeff"), format.MaxDepth)
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", format.Schema, err)
	}
	return s, nil
}

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindDouble
	kindFloat
	kindEnum
	kindString
	kindBytes
	kindFixed
	kindRecord
	kindMap
	kindArray
	kindUnion
)

var kindNames = []string{
	"null", "boolean", "int", "long", "double", "float", "enum", "string", "bytes",
	"fixed", "record", "map", "array", "union",
}

// A node is one type in a schema. Records make cycles of them.
type node struct {
	kind    kind
	logical logical
	// name is what messages call the type.
	name string

	fields  []field
	symbols []string
	// index finds a field or a symbol by name.
	index map[string]int
	// cost is the bytes that a record's names add to its JSON.
	cost int

	items    *node
	branches []*node
	// trials holds the indexes of the branches in the order that encoding tries them.
	trials []int
	size   int
}

type field struct {
	name string
	// lead is the field's quoted name and a colon.
	lead []byte
	node *node
	// integer says that the field is an int or long, perhaps in a union with null.
	// If so, tag is the byte that selects the number, and otherwise noTag.
	integer bool
	tag     byte
	// varints counts the integers outside unions that follow each other from this field on.
	varints int
	// stride covers this field and the next few.
	stride stride
	// fallback encodes the default. It is nil if there is none.
	fallback func() ([]byte, error)
}

const noTag = 0xff

// A stride is the bit pattern of some consecutive fields when each is an integer of one
// byte, as most signals are. One masked word then checks them all.
type stride struct {
	mask, want   uint64
	fields, size uint8
}

func strideOf(fields []field) (s stride) {
	for i := 0; i < len(fields) && fields[i].integer && s.size < 7; i++ {
		if tag := fields[i].tag; tag != noTag {
			s.mask, s.want, s.size = s.mask|0xff<<(8*s.size), s.want|uint64(tag)<<(8*s.size), s.size+1
		}
		s.mask, s.size, s.fields = s.mask|0x80<<(8*s.size), s.size+1, s.fields+1
	}
	return s
}

// optional returns the other branch of a union of one type with null, and its index.
// For any other node it returns the node itself and -1.
func (n *node) optional() (*node, int) {
	if len(n.branches) == 2 {
		for i, branch := range n.branches {
			if n.branches[1-i].kind == kindNull {
				return branch, i
			}
		}
	}
	return n, -1
}

type compiler struct {
	named map[string]*node
	err   error
}

// compile converts a type that is written inside namespace. A logical type that
// was put on the enclosing field, a common slip, is given as lifted.
func (c *compiler) compile(from *avro.SchemaNode, namespace, lifted string) *node {
	k := slices.Index(kindNames, strings.Replace(from.Type, "error", "record", 1))
	if k < 0 {
		n := cmp.Or(c.named[namespace+"."+from.Type], c.named[from.Type], c.named["."+from.Type])
		if n == nil {
			c.err = fmt.Errorf("the Avro schema does not define the type %q", from.Type)
			return &node{}
		}
		return n
	}
	n := &node{kind: kind(k), name: kindNames[k], size: from.Size, symbols: from.Symbols}
	if n.logical = logicalOf(n, cmp.Or(from.LogicalType, lifted), from); n.logical.kind != plain {
		n.name = cmp.Or(from.LogicalType, lifted)
	}
	if n.kind == kindRecord || n.kind == kindEnum || n.kind == kindFixed {
		name := from.Name
		if namespace = from.Namespace; strings.Contains(name, ".") {
			dot := strings.LastIndexByte(name, '.')
			namespace, name = name[:dot], name[dot+1:]
		}
		c.named[namespace+"."+name], n.index = n, map[string]int{}
	}
	switch n.kind {
	case kindRecord:
		for i := range from.Fields {
			f := c.field(&from.Fields[i], namespace)
			n.fields, n.index[f.name], n.cost = append(n.fields, f), i, n.cost+len(f.lead)
		}
		for i, varints := len(n.fields)-1, 0; i >= 0; i-- {
			f := &n.fields[i]
			if varints++; !f.integer || f.tag != noTag {
				varints = 0
			}
			f.varints, f.stride = varints, strideOf(n.fields[i:])
		}
	case kindEnum:
		for i, symbol := range n.symbols {
			n.index[symbol] = i
		}
	case kindArray:
		n.items = c.compile(from.Items, namespace, "")
	case kindMap:
		n.items = c.compile(from.Values, namespace, "")
	case kindUnion:
		names := make([]string, len(from.Branches))
		for i := range from.Branches {
			branch := c.compile(&from.Branches[i], namespace, lifted)
			n.branches, n.trials, names[i] = append(n.branches, branch), append(n.trials, i), branch.name
		}
		slices.SortStableFunc(n.trials, func(a, b int) int { return n.branches[a].rank() - n.branches[b].rank() })
		n.name = strings.Join(names, " or ")
	default:
	}
	return n
}

// rank orders a union's branches so that a value takes the one that keeps it best.
func (n *node) rank() int {
	switch n.logical.kind {
	case plain:
		return 2 * int(n.kind)
	case decimal:
		return 2*int(kindDouble) - 1
	default:
		return 2*int(kindString) - 1
	}
}

func (c *compiler) field(from *avro.SchemaField, namespace string) field {
	lifted, _ := from.Props["logicalType"].(string)
	f := field{name: from.Name, node: c.compile(&from.Type, namespace, lifted), tag: noTag}
	f.lead = append(json.AppendString(nil, []byte(f.name)), ':')
	inner, branch := f.node.optional()
	if f.integer = inner.kind == kindInt || inner.kind == kindLong; branch >= 0 {
		f.tag = byte(2 * branch)
	}
	if from.HasDefault {
		// Only outputs need defaults, and each costs a schema of its own.
		f.fallback = sync.OnceValues(func() ([]byte, error) {
			s, err := from.Type.Schema(laxNames)
			if err != nil {
				return nil, err
			}
			return s.Encode(from.Default)
		})
	}
	return f
}
