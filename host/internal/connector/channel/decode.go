package channel

import (
	"bytes"
	"math"
	"net/url"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A decoder reads the items of one message. They point into it.
type decoder struct {
	rest    []byte
	damaged bool
	// headers counts those that it has made room for.
	headers int
	origins *stream.Origins
}

// decodeItems appends all of a message's items to dst, or none.
func decodeItems(dst []item, h header, body []byte, origins *stream.Origins) ([]item, error) {
	d, first := decoder{rest: body, origins: origins}, len(dst)
	for before := (&item{
		seq: h.after, Carried: record.Carried{Sender: h.sender},
	}); len(d.rest) > 0; before = &dst[len(dst)-1] {
		dst = append(dst, *before)
		if d.next(&dst[len(dst)-1], before); d.damaged || len(dst)-first > maxItems {
			return dst[:first], errDamaged
		}
	}
	return dst, nil
}

// next reads a line into it, which starts as a copy of before.
func (d *decoder) next(it, before *item) {
	it.seq, it.Kind, it.Payload = before.seq+1, record.CarriedRecord, nil
	size, ownMeta := -1, false
	// A word for the watermark comes after that for the time.
	for !d.damaged {
		end := 0
		for end < len(d.rest) && d.rest[end] != ' ' && d.rest[end] != '\n' {
			end++
		}
		word := d.rest[:end:end]
		if end == len(d.rest) || d.rest[end] == '\n' {
			it.Kind = d.kind(word)
			d.take(end)
			break
		}
		if d.rest = d.rest[end+1:]; string(word) == wordRecord {
			if size < 0 {
				if size = bytes.IndexByte(d.rest, '\n'); size < 0 {
					size = len(d.rest)
				}
			}
			it.Payload = d.take(size)
			break
		}
		name, value, hasValue := bytes.Cut(word, []byte("="))
		if d.damaged = len(name) == 0; d.damaged {
			break
		}
		switch index := name[1:]; name[0] {
		case 's':
			it.seq = before.seq + uint64(d.number(value, 1, math.MaxInt64))
		case 'p':
			it.Port = string(d.text(value))
		case 'k':
			it.Key = d.text(value)
		case 't':
			it.Time = before.Time + d.difference(value)
			it.Watermark = impliedWatermark(before, it.Time)
		case 'a':
			it.Arrival = before.Arrival + d.difference(value)
		case 'w':
			if it.Watermark = record.NoTime; hasValue {
				it.Watermark = it.Time + d.difference(value)
			}
		case 'o':
			was := before.Origin.String()
			it.Origin = d.origins.Join(was[:d.index(index, min(len(was), maxShared))], d.text(value))
		case 'n':
			size = int(d.number(value, 0, maxMessage))
		case 'm':
			it.Meta, ownMeta = d.resize(it.Meta, int(d.number(value, 0, maxHeaders))), true
		case 'h', 'v':
			if !ownMeta {
				it.Meta, ownMeta = d.resize(it.Meta, len(it.Meta)), true
			}
			d.setHeader(it.Meta, name[0], d.index(index, len(it.Meta)-1), d.text(value))
		default:
			d.damaged = true
		}
	}
	d.damaged = d.damaged || it.seq > math.MaxInt64
}

func (d *decoder) kind(word []byte) record.CarriedKind {
	switch string(word) {
	case wordWatermark:
		return record.CarriedWatermark
	case wordEnd:
		return record.CarriedEnd
	}
	d.damaged = string(word) != wordTombstone
	return record.CarriedRecord
}

// take returns the last n bytes of a line.
func (d *decoder) take(n int) []byte {
	if n > len(d.rest) || n < len(d.rest) && d.rest[n] != '\n' {
		d.damaged = true
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[min(n+1, len(d.rest)):]
	return taken
}

func (d *decoder) resize(meta record.Meta, n int) record.Meta {
	if d.headers += n; d.headers > maxHeaders {
		d.damaged = true
	}
	if d.damaged || n == 0 {
		return nil
	}
	resized := make(record.Meta, n)
	copy(resized, meta)
	return resized
}

func (d *decoder) setHeader(meta record.Meta, letter byte, i int, text []byte) {
	switch {
	case d.damaged:
	case letter == 'v':
		meta[i].Value = text
	case len(text) == 0 || text[0]-'0' > flagLocal|flagField:
		d.damaged = true
	default:
		flags := text[0] - '0'
		meta[i].Name, meta[i].Local, meta[i].Field = string(text[1:]), flags&flagLocal != 0, flags&flagField != 0
	}
}

func (d *decoder) number(text []byte, least, most int64) int64 {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < least || n > most {
		d.damaged = true
		return 0
	}
	return n
}

func (d *decoder) difference(text []byte) int64 { return d.number(text, math.MinInt64, math.MaxInt64) }

func (d *decoder) index(text []byte, most int) int {
	if len(text) == 0 && most >= 0 {
		return 0
	}
	return int(d.number(text, 0, int64(most)))
}

func (d *decoder) text(escaped []byte) []byte {
	if bytes.IndexByte(escaped, '%') < 0 {
		return escaped
	}
	text, err := url.PathUnescape(string(escaped))
	d.damaged = d.damaged || err != nil
	return []byte(text)
}
