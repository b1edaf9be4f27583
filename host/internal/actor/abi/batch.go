package abi

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// The sizes of a batch's fixed parts.
const (
	headerSize = 32
	keySize    = 32
	spanSize   = 8
	timerSize  = 16
	recordSize = 48
	fieldSize  = 16
)

// The flags of a batch's header.
const (
	flagEnding = 1 << iota
	flagInputEnd
	flagResumed
	flagIdle
	flagPartial
	flagMerge
)

// encodeBatch writes a call into an empty buffer: the header, the arrays of
// keys, records and timers, and then the bytes that they point to.
func encodeBatch(buf []byte, d *Description, call *Call) ([]byte, error) {
	keyStride := keySize + spanSize*len(d.Values)
	recordStride := recordSize + fieldSize*len(d.Fields)
	keys := call.Keys
	if len(call.Parts) > 0 {
		keys = slices.Concat(keys, call.Parts)
	}
	keysAt := headerSize
	if call.HasResumed {
		keysAt += 16
	} else if call.InputEnded {
		keysAt += 8
	}
	recordsAt := keysAt + keyStride*len(keys)
	timersAt := recordsAt + recordStride*len(call.Records)
	size := timersAt
	for i := range keys {
		size += timerSize * len(keys[i].Timers)
	}
	buf = slices.Grow(buf, size)[:size]
	clear(buf)

	le.PutUint64(buf, span(keysAt, len(keys)))
	le.PutUint64(buf[8:], span(recordsAt, len(call.Records)))
	le.PutUint64(buf[16:], uint64(call.Now))
	if call.Ending {
		buf[28] |= flagEnding
	}
	if call.Partial {
		buf[28] |= flagPartial
	}
	if len(call.Parts) > 0 {
		buf[28] |= flagMerge
	}
	if call.InputEnded {
		buf[28] |= flagInputEnd
		le.PutUint64(buf[headerSize:], uint64(call.InputEnd))
	}
	if call.HasResumed {
		if buf[28] |= flagResumed; call.Idle {
			buf[28] |= flagIdle
		}
		le.PutUint64(buf[headerSize+8:], uint64(call.Resumed))
	}

	for i := range keys {
		key, at := &keys[i], keysAt+i*keyStride
		buf = attach(buf, at, key.Key)
		le.PutUint64(buf[at+8:], span(timersAt, len(key.Timers)))
		le.PutUint64(buf[at+16:], uint64(key.Watermark))
		le.PutUint32(buf[at+24:], key.Version)
		for j, value := range key.Values[:min(len(key.Values), len(d.Values))] {
			buf = attach(buf, at+keySize+j*spanSize, value)
		}
		for _, timer := range key.Timers {
			le.PutUint64(buf[timersAt:], uint64(timer.Time))
			le.PutUint32(buf[timersAt+8:], timer.ID)
			le.PutUint32(buf[timersAt+12:], uint32(timer.Clock))
			timersAt += timerSize
		}
	}

	for i := range call.Records {
		var err error
		if buf, err = encodeRecord(buf, recordsAt+i*recordStride, d, &call.Records[i]); err != nil {
			return buf, &Trap{Cause: err, Suspect: i}
		}
	}
	if uint64(len(buf)) > math.MaxInt32 {
		return buf, &Trap{Cause: errors.New("the records and their keys' state pass 2 GiB"), Suspect: -1}
	}
	return buf, nil
}

func encodeRecord(buf []byte, at int, d *Description, rec *Record) ([]byte, error) {
	fixed := (*[recordSize]byte)(buf[at:])
	le.PutUint32(fixed[0:], rec.KeyIndex)
	le.PutUint32(fixed[4:], rec.Source)
	le.PutUint64(fixed[8:], uint64(rec.Time))
	le.PutUint64(fixed[16:], uint64(rec.Watermark))
	le.PutUint64(fixed[24:], uint64(rec.Arrival))

	for j := range rec.Fields[:len(d.Fields)] {
		value := &rec.Fields[j]
		field := (*[fieldSize]byte)(buf[at+recordSize+j*fieldSize:])
		if value.Kind < record.Text {
			le.PutUint64(field[0:], uint64(value.Kind))
			le.PutUint64(field[8:], value.Bits)
			continue
		}
		if isFailedReading(value.Bytes) && !slices.Contains(d.Identifiers, uint32(j)) {
			le.PutUint64(field[0:], uint64(record.Null))
			continue
		}
		le.PutUint64(field[0:], span(int(value.Kind), len(value.Bytes)))
		le.PutUint64(field[8:], uint64(len(buf)))
		buf = append(buf, value.Bytes...)
	}
	for _, j := range d.Identifiers {
		if value := &rec.Fields[j]; value.Kind == record.Float {
			field, start := at+recordSize+int(j)*fieldSize, len(buf)
			buf = json.AppendValue(buf, *value)
			le.PutUint64(buf[field:], span(int(record.JSON), len(buf)-start))
			le.PutUint64(buf[field+8:], uint64(start))
		}
	}

	switch {
	case !d.Payload:
	case rec.Layout != nil:
		start := len(buf)
		out, err := rec.Layout.AppendJSON(buf, rec.Payload)
		if err != nil {
			return buf, fmt.Errorf("the record cannot be written as JSON: %w", err)
		}
		buf = out
		le.PutUint64(buf[at+32:], span(start, len(buf)-start))
	case rec.Payload != nil:
		buf = attach(buf, at+32, rec.Payload)
	}
	if d.Metadata && len(rec.Meta) > 0 {
		start := len(buf)
		buf = appendMeta(buf, rec.Meta)
		le.PutUint64(buf[at+40:], span(start, len(buf)-start))
	}
	return buf, nil
}

// isFailedReading reports whether text is NaN or an infinity, which many senders of JSON put in quotes.
// INF is left alone, since it is also a level in logs.
func isFailedReading(text []byte) bool { return record.IsNotFinite(text) && string(text) != "INF" }

func appendMeta(dst []byte, meta record.Meta) []byte {
	dst = le.AppendUint32(dst, uint32(len(meta)))
	for i := range meta {
		var flags byte
		if meta[i].Local {
			flags |= metaLocal
		}
		if meta[i].Value == nil {
			flags |= metaNull
		}
		dst = appendStr(appendStr(append(dst, flags), meta[i].Name), meta[i].Value)
	}
	return dst
}

// attach appends data and points the span at buf[at:] to it.
func attach(buf []byte, at int, data []byte) []byte {
	le.PutUint64(buf[at:], span(len(buf), len(data)))
	return append(buf, data...)
}

// span packs two u32s for one little-endian store.
func span(offset, length int) uint64 { return uint64(uint32(offset)) | uint64(length)<<32 }
