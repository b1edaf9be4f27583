package engine

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A node is what inputs and actors have in common.
type node struct {
	engine *Engine
	name   string
	// upstream holds the inputs whose records can reach it.
	upstream  []*input
	ancestors ancestors
	// nameSum seeds the hash in a record's Device, so that equal keys of different nodes are different devices.
	nameSum uint32
	// perKey is set if an upstream input has watermark = "per_key".
	perKey bool

	main, errors port
	named        []*port
	stats        NodeStats
	// doneAt is when it finished its part of the step, on the stopwatch.
	doneAt time.Duration
}

func (e *Engine) newNode(name string) node {
	return node{
		engine: e, name: name, nameSum: crc32.Checksum([]byte(name), castagnoli),
		errors: port{name: pipeline.ErrorsPort},
	}
}

// A port holds the records that a node has sent in the current step.
type port struct {
	name    string
	read    bool
	records []record.Record
	// spool has them instead if they are very many.
	spool spool
	// coming counts the results that are yet to be put in it.
	coming int
	// batch is set on an input's main port, and has the records' extracted fields.
	batch *record.Batch
}

func (n *node) port(name string) *port {
	switch name {
	case "":
		return &n.main
	case pipeline.ErrorsPort:
		return &n.errors
	}
	if i := slices.IndexFunc(n.named, func(p *port) bool { return p.name == name }); i >= 0 {
		return n.named[i]
	}
	return nil
}

func (n *node) emptyPorts() {
	n.main.empty()
	n.errors.empty()
	for _, port := range n.named {
		port.empty()
	}
}

func (p *port) empty() { p.records, p.coming, p.spool = emptied(p.records), 0, spool{} }

func (p *port) len() int { return len(p.records) + p.spool.len }

// A portReader goes through the records of a port.
type portReader struct {
	// records are the next, of which the first is number row.
	records []record.Record
	row     int
	spooled *spoolReader
}

func (p *port) reader() portReader {
	r := portReader{records: p.records}
	if p.spool.len > 0 {
		r.spooled = p.spool.reader()
		r.refill()
	}
	return r
}

// advance moves past the first record, which stays valid.
func (r *portReader) advance() {
	if r.records, r.row = r.records[1:], r.row+1; len(r.records) == 0 && r.spooled != nil {
		r.refill()
	}
}

func (r *portReader) refill() {
	r.records = make([]record.Record, 0, resultBlock)
	for next := new(result); len(r.records) < resultBlock && r.spooled.next(next); {
		r.records = append(r.records, next.Record)
	}
}

// maxReused is the largest list whose memory is reused in the next step.
const maxReused = 1 << 14

// emptied clears a list for reuse, so that it keeps no batch alive. It drops one that a burst made large.
func emptied[T any](list []T) []T {
	if cap(list) > maxReused {
		return nil
	}
	clear(list)
	return list[:0]
}

// An edge connects a port to a node that reads it.
type edge struct {
	name pipeline.Port
	node *node
	port *port
	// columns are the indexes of the reading actor's fields among those that the input extracts.
	columns []int
	// adjacent says that the columns follow one another, so that a row needs no copy.
	adjacent bool
	// width is how many fields a batch must have for the columns to be among them.
	width int
	rest  portReader
}

// A merge reads several ports as one.
type merge struct{ edges []edge }

// An arrival is a record on an edge.
type arrival struct {
	*record.Record
	edge int
	// row is its index in its port, or -1 if it comes from an order buffer or a replay.
	row int
}

func comparePositions(a, b *record.Record) int {
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Watermark, b.Watermark))
}

// all yields the ports' records by position, and at equal positions in the order of the edges.
func (m *merge) all(yield func(arrival) bool) {
	for i := range m.edges {
		m.edges[i].rest = m.edges[i].port.reader()
	}
	defer func() {
		for i := range m.edges {
			m.edges[i].rest = portReader{} // It would keep a batch alive.
		}
	}()
	for {
		var first arrival
		for i := range m.edges {
			e := &m.edges[i]
			if len(e.rest.records) == 0 {
				continue
			}
			if rec := &e.rest.records[0]; first.Record == nil || comparePositions(rec, first.Record) < 0 {
				first = arrival{rec, i, e.rest.row}
			}
		}
		if first.Record == nil || !yield(first) {
			return
		}
		m.edges[first.edge].rest.advance()
	}
}

func (m *merge) len() (n int) {
	for i := range m.edges {
		n += m.edges[i].port.len()
	}
	return n
}

// index returns the index of the edge from a port, or 0 if the pipeline no longer has that edge.
func (m *merge) index(port string) int {
	return max(0, slices.IndexFunc(m.edges, func(e edge) bool { return e.name.String() == port }))
}
