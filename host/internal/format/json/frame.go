package framing

import (
	"bytes"
	"errors"

	"github.com/brume-edge/brume/host/internal/format/json"
)

// The states of a JSON stream. They are stored in positions.
const (
	// Nothing is known yet.
	jsonStart = iota
	// The first object was on one line, and what follows it will tell.
	jsonFirst
	// A line from { to } is taken for one record without a look inside.
	jsonLines
	// Objects span lines or share them.
	jsonValues
	// The records are the elements of an array.
	jsonArray
)

var (
	errNotJSON   = errors.New(`this is not JSON; set format to "csv", "avro" or "raw"`)
	errOpenArray = errors.New("the array has no closing ]; the file may have been cut short")
)

type jsonCutter struct {
	// guessed is true if the user named no format.
	guessed bool
	// indent counts the white space between the last line break and the current value.
	indent int
	// scan is in use while a value has been begun.
	scan     scanner
	scanning bool
	done     bool
}

func newJSONCutter(o Options) cutter { return &jsonCutter{guessed: o.Format.Name == ""} }

// head refuses a file of an unknown format before any of it is consumed.
func (c *jsonCutter) head(r *Reader) (bool, error) {
	const enough = 20
	seen := 0
	for line := range bytes.Lines(r.data) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 {
			continue
		}
		if !c.guessed || r.pipe || line[0] == '{' || line[0] == '[' || json.Valid(line) {
			return true, nil
		}
		if seen++; seen == enough {
			break
		}
	}
	if seen > 0 {
		return false, errNotJSON
	}
	return true, nil
}

func (c *jsonCutter) cut(r *Reader) error {
	for !r.full() && !c.done {
		if r.state == jsonLines && !c.scanning && len(r.data) > 0 && r.data[0] == '{' && r.skipped == nil {
			e, ok := r.nextLine()
			if !ok {
				return nil
			}
			if r.data[e.size-1] == '}' && !e.open || e.size > r.maxSize {
				r.emit(e)
				c.indent = 0
				continue
			}
		}
		if !c.step(r) {
			break
		}
	}
	return nil
}

// step consumes some white space, a bracket or a message, unless it needs more data.
func (c *jsonCutter) step(r *Reader) bool {
	switch {
	case c.scanning:
		return c.value(r)
	case r.skipped != nil:
		return c.line(r)
	case len(r.data) == 0:
		if c.done = r.eof; c.done && r.state == jsonArray {
			if m := r.emit(extent{open: true}); m != nil {
				m.Err = errOpenArray
			}
		}
		return false
	}
	switch first := r.data[0]; {
	case first == '\n':
		if r.line, c.indent = r.line+1, 0; r.state == jsonFirst {
			r.state = jsonLines
		}
	case first == ' ' || first == '\t':
		c.indent++
	case first == '\r' || first == ',':
	case first == ']' && r.state == jsonArray:
		r.state = jsonValues
	case first == '[' && r.state != jsonArray && r.state != jsonLines:
		return c.openArray(r)
	case first == '{' || first == '[' || r.state == jsonArray:
		c.begin(r)
		return true
	default:
		return c.line(r)
	}
	r.consume(1)
	return true
}

// openArray streams an array, unless it looks like a line such as [1,2].
func (c *jsonCutter) openArray(r *Reader) bool {
	const maxPadding = 256
	rest := bytes.TrimLeft(r.data[1:min(len(r.data), maxPadding)], " \t")
	switch {
	case len(rest) == 0 && !r.eof && len(r.data) < maxPadding:
		return false
	case len(rest) == 0 || bytes.IndexByte([]byte("{]\r\n"), rest[0]) >= 0:
		r.consume(1)
		r.state = jsonArray
	default:
		c.begin(r)
	}
	return true
}

func (c *jsonCutter) begin(r *Reader) {
	if r.state == jsonFirst {
		r.state = jsonValues
	}
	c.scan, c.scanning = scanner{first: r.data[0], indent: c.indent}, true
}

func (c *jsonCutter) line(r *Reader) bool {
	e, ok := r.nextLine()
	if !ok {
		return false
	}
	c.indent = 0
	if m := r.emit(e); m != nil && m.Err == nil && c.guessed && r.state == jsonStart && !json.Valid(m.Payload) {
		m.Err = errNotJSON
	}
	return true
}

func (c *jsonCutter) value(r *Reader) bool {
	end, result := c.scan.run(r.data, r.eof)
	if result == unfinished {
		if r.dropIfOversized(end) {
			c.scan.dropped(end)
		}
		return false
	}
	c.scanning = false
	e := extent{size: end, used: end, open: result == cutShort}
	if e.open {
		e.used, c.done = len(r.data), true
	}
	e.breaks = bytes.Count(r.data[:e.used], newline)
	if r.state == jsonStart && result == closed && c.scan.first == '{' {
		if r.state = jsonFirst; c.scan.multiline {
			r.state = jsonValues
		}
	}
	r.emit(e)
	return true
}
