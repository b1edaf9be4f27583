package sparkplug

import (
	"fmt"
	"iter"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// These two metrics of a node belong to the protocol, and give no records.
const bdSeqName, rebirthName = "bdSeq", "Node Control/Rebirth"

// A birth holds what a node or device has said of its metrics. It never changes.
type birth struct {
	// root stands for the device, and has the metrics as its members.
	root   definition
	byPath map[string]*definition
	// page is its stored form, and size about the memory that it takes.
	page []byte
	size int
}

// A definition is one metric of a birth.
type definition struct {
	// label is its name on the board. That ends with path, its name in records, which has those of its templates.
	label, path string
	// quoted is path as JSON.
	quoted             []byte
	alias              uint64
	datatype           datatype
	hasAlias, internal bool

	members []*definition
	byName  map[string]*definition
	// byAlias has nil for an alias that several members claim.
	byAlias map[uint64]*definition
}

// definitionSize is about what a definition takes, besides its name.
const definitionSize = 256

var errLongName = fmt.Errorf("a metric's name has more than %d bytes; shorten it", maxName)

// encodeBirth returns a version, and then each metric's depth, name, data type and alias. Values are left out, so
// a rebirth gives the same bytes, and need not be written.
func encodeBirth(p *payload) []byte {
	page := []byte{pageVersion}
	for i := range p.metrics {
		m := &p.metrics[i]
		t := m.datatype
		if m.form == templateValue {
			t = templateType
		}
		page = wire.String(wire.Uint(page, uint64(m.depth)), string(m.name))
		page = wire.Uint(wire.Bool(wire.Uint(page, uint64(t)), m.hasAlias), m.alias)
	}
	return page
}

func decodeBirth(a address, page []byte) (*birth, error) {
	b := &birth{root: rootOf(a), byPath: map[string]*definition{}, page: page, size: len(page)}
	parents := [maxNesting + 2]*definition{&b.root}
	r := wire.NewReader(page, pageVersion)
	for r.More() {
		depth, name, t, hasAlias, alias := r.Uint(), r.Bytes(), datatype(r.Uint()), r.Bool(), r.Uint()
		if depth > maxNesting {
			return nil, wire.ErrMalformed
		}
		parent := parents[depth]
		if parents[depth+1] = nil; parent == nil || len(name) == 0 {
			continue
		}
		d := parent.byName[string(name)]
		if d == nil { // A birth may also have a metric's history.
			if d = parent.member(name); d == nil {
				return nil, errLongName
			}
			d.datatype, d.hasAlias, d.alias = t, hasAlias, alias
			parent.add(d, len(name))
			if b.byPath[d.path], b.size = d, b.size+definitionSize+len(d.label)+len(d.quoted); b.size > maxKnown {
				return nil, errFull
			}
		}
		parents[depth+1] = d
	}
	return b, r.Err()
}

func rootOf(a address) definition { return definition{label: a.String()} }

// member returns a definition inside d that has only a name, or nil if that is too long.
func (d *definition) member(name []byte) *definition {
	label, length := d.label+"/"+string(name), len(name)
	if d.path != "" {
		length += len(d.path) + 1
	}
	if length > maxName {
		return nil
	}
	path := label[len(label)-length:]
	return &definition{
		label: label, path: path, quoted: json.AppendString(nil, []byte(path)),
		internal: (path == bdSeqName || path == rebirthName) && strings.Count(d.label, "/") == 1, // In a node.
	}
}

func (d *definition) add(member *definition, nameLength int) {
	if d.members == nil {
		d.byName, d.byAlias = map[string]*definition{}, map[uint64]*definition{}
	}
	d.members, d.byName[member.path[len(member.path)-nameLength:]] = append(d.members, member), member
	if _, taken := d.byAlias[member.alias]; member.hasAlias && taken {
		d.byAlias[member.alias] = nil
	} else if member.hasAlias {
		d.byAlias[member.alias] = member
	}
}

// find returns the member that a metric means, or nil.
func (d *definition) find(m *metric) *definition {
	switch {
	case len(m.name) > 0:
		return d.byName[string(m.name)]
	case m.hasAlias:
		return d.byAlias[m.alias]
	}
	return nil
}

// tags yields the definitions inside d that give records.
func (d *definition) tags() iter.Seq[*definition] {
	return func(yield func(*definition) bool) { d.walk(yield) }
}

func (d *definition) walk(yield func(*definition) bool) bool {
	for _, m := range d.members {
		if m.datatype != templateType && !m.internal && !yield(m) || !m.walk(yield) {
			return false
		}
	}
	return true
}

// confirmedBy reports whether a later birth gives each of b's metrics the same alias and data type.
func (b *birth) confirmedBy(later *birth) bool {
	for path, d := range b.byPath {
		if l := later.byPath[path]; l == nil || l.alias != d.alias || l.hasAlias != d.hasAlias ||
			l.datatype != d.datatype {
			return false
		}
	}
	return true
}
