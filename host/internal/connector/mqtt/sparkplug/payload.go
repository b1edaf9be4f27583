package sparkplug

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/brume-edge/brume/host/internal/core/tag"
)

// The bounds on one message.
const (
	maxMetrics = 1 << 18
	maxNesting = 16
)

var (
	errMalformed = errors.New("the message is not Sparkplug B, or is cut short")
	errTooMany   = fmt.Errorf("the message has more than %d metrics; send fewer at a time", maxMetrics)
	errTooDeep   = fmt.Errorf("the message's templates are nested more than %d deep", maxNesting)
)

// A payload is a parsed message. It points into the message's bytes.
type payload struct {
	// time is when it was sent, or 0.
	time   int64
	seq    uint8
	hasSeq bool
	// metrics has the members of each template right after it. Definitions of templates are left out.
	metrics []metric
}

type metric struct {
	name  []byte
	alias uint64
	// time is when the value was taken, or 0.
	time int64
	value
	datatype datatype
	// depth counts the templates that it is inside.
	depth                uint8
	quality              tag.Quality
	hasAlias, historical bool
}

// nanos converts a timestamp. One that no clock can have meant is as good as none.
func nanos(millis uint64) int64 {
	const year2200 = 7258118400_000
	if millis >= year2200 {
		return 0
	}
	return int64(millis) * int64(time.Millisecond)
}

// parse replaces p's content. A compressed message may hold up to limit bytes.
func (p *payload) parse(message []byte, limit int) error {
	packed, err := p.parseFields(message)
	if err != nil || packed == nil {
		return err
	}
	if message, err = unpack(packed, limit); err != nil {
		return err
	}
	if packed, err = p.parseFields(message); packed != nil {
		return errMalformed
	}
	return err
}

// parseFields returns the body if that is the real message, compressed as Eclipse Tahu's libraries do it.
func (p *payload) parseFields(message []byte) (packed []byte, err error) {
	*p = payload{metrics: p.metrics[:0]}
	f, compressed := fields{rest: message}, false
	for err == nil && f.next() {
		switch f.key {
		case 1<<3 | varint:
			p.time = nanos(f.number)
		case 2<<3 | delimited:
			err = p.parseMetric(f.data, 0)
		case 3<<3 | varint:
			p.seq, p.hasSeq = uint8(f.number), true
		case 4<<3 | delimited:
			compressed = string(f.data) == "SPBV1.0_COMPRESSED"
		case 5<<3 | delimited:
			packed = f.data
		}
	}
	switch {
	case f.broken:
		return nil, errMalformed
	case !compressed:
		return nil, err
	}
	return packed, err
}

func unpack(packed []byte, limit int) (message []byte, err error) {
	var r io.Reader
	if bytes.HasPrefix(packed, []byte("\x1f\x8b")) {
		r, err = gzip.NewReader(bytes.NewReader(packed))
	} else {
		r, err = zlib.NewReader(bytes.NewReader(packed))
	}
	if err == nil {
		message, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the message is compressed, but is damaged: %w", err)
	case len(message) > limit:
		return nil, fmt.Errorf("the message unpacks to more than %d bytes; raise max_size if that is right", limit)
	}
	return message, nil
}

func (p *payload) parseMetric(encoded []byte, depth uint8) error {
	at := len(p.metrics)
	if at == maxMetrics {
		return errTooMany
	}
	p.metrics = append(p.metrics, metric{depth: depth})
	m, f, null := &p.metrics[at], fields{rest: encoded}, false
	for f.next() {
		switch f.key {
		case 1<<3 | delimited:
			m.name = f.data
		case 2<<3 | varint:
			m.alias, m.hasAlias = f.number, true
		case 3<<3 | varint:
			m.time = nanos(f.number)
		case 4<<3 | varint:
			m.datatype = datatype(min(f.number, math.MaxUint8))
		case 5<<3 | varint:
			m.historical = f.number != 0
		case 7<<3 | varint:
			null = f.number != 0
		case 9<<3 | delimited:
			m.quality = qualityIn(f.data)
		default:
			m.take(&f, 10)
		}
	}
	switch {
	case f.broken:
		return errMalformed
	case null:
		m.value = value{}
	case m.form == templateValue:
		return p.parseTemplate(m.data, depth+1)
	}
	return nil
}

// parseTemplate adds the members of the last metric, or removes it if it is only a definition.
func (p *payload) parseTemplate(encoded []byte, depth uint8) (err error) {
	if depth > maxNesting {
		return errTooDeep
	}
	at, f, isDefinition := len(p.metrics)-1, fields{rest: encoded}, false
	for err == nil && f.next() {
		switch f.key {
		case 2<<3 | delimited:
			err = p.parseMetric(f.data, depth)
		case 5<<3 | varint:
			isDefinition = f.number != 0
		}
	}
	if f.broken {
		return errMalformed
	}
	if isDefinition && depth == 1 { // Some nodes leave the flag set on an instance's inner templates.
		p.metrics = p.metrics[:at]
	}
	return err
}

// qualityIn reads the property Quality from a property set.
func qualityIn(properties []byte) tag.Quality {
	at := 0
	for f := (fields{rest: properties}); ; {
		if !f.next() {
			return tag.Good
		}
		if f.key == 1<<3|delimited {
			if bytes.EqualFold(f.data, []byte("Quality")) {
				break
			}
			at++
		}
	}
	var code value
	for f := (fields{rest: properties}); at >= 0 && f.next(); {
		if f.key != 2<<3|delimited {
			continue
		}
		for property := (fields{rest: f.data}); at == 0 && property.next(); {
			code.take(&property, 3)
		}
		at--
	}
	// The specification has 192, 500 and 0. Nodes also pass on OPC's codes, which these come from.
	switch n := uint32(code.number); {
	case code.form != intValue && code.form != longValue, n >= 192 && n <= 255:
		return tag.Good
	case n == 500:
		return tag.Stale
	case n >= 64 && n <= 127, n>>30 == 1:
		return tag.Uncertain
	}
	return tag.Bad
}

// bdSeq returns the number that pairs a node's birth with its death.
func (p *payload) bdSeq() (n uint64, ok bool) {
	for i := range p.metrics {
		if m := &p.metrics[i]; m.depth == 0 && string(m.name) == bdSeqName {
			return m.number, m.form == longValue || m.form == intValue
		}
	}
	return 0, false
}

// sent returns the sender's time, as well as the message tells it, or 0.
func (p *payload) sent() int64 {
	newest := p.time
	for i := 0; p.time == 0 && i < len(p.metrics); i++ {
		if !p.metrics[i].historical {
			newest = max(newest, p.metrics[i].time)
		}
	}
	return newest
}

// needsBirth reports whether any metric lacks its name, or a data type that it cannot be read without.
func (p *payload) needsBirth() bool {
	for i := range p.metrics {
		if m := &p.metrics[i]; len(m.name) == 0 || m.datatype == unknownType && m.needsType() {
			return true
		}
	}
	return false
}
