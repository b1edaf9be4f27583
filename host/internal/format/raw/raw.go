package framing

import "bytes"

var newline = []byte{'\n'}

type rawCutter struct{ whole, done bool }

func newRawCutter(o Options) cutter { return &rawCutter{whole: o.Whole} }

func (*rawCutter) head(*Reader) (bool, error) { return true, nil }

func (c *rawCutter) cut(r *Reader) error {
	switch {
	case !c.whole:
		for !r.full() {
			e, ok := r.nextLine()
			if !ok {
				break
			}
			r.emit(e)
		}
	case !r.eof:
		r.dropIfOversized(len(r.data))
	case !c.done:
		c.done = true
		r.emit(extent{size: len(r.data), used: len(r.data), open: true})
	}
	return nil
}

// nextLine finds the line that data starts with. Its size leaves out an LF or CRLF.
func (r *Reader) nextLine() (e extent, ok bool) {
	n := bytes.IndexByte(r.data, '\n')
	if e = (extent{size: n, used: n + 1, breaks: 1}); n < 0 {
		e = extent{size: len(r.data), used: len(r.data), open: true}
	}
	if e.size > 0 && r.data[e.size-1] == '\r' {
		e.size--
	}
	if n < 0 && !r.eof {
		r.dropIfOversized(e.size)
		return e, false
	}
	return e, r.pending()
}
