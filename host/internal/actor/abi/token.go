package abi

import (
	"log/slog"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// This file serves an Actor that is no guest, but whose state, results and log must be like a guest's.

// An encoded value is a run of tokens. A token is a record.Value, of one of its own kinds or one of these.
const (
	// TokenTime has nanoseconds in its Bits.
	TokenTime = record.Kind(kindTime)
	// TokenList and TokenTable begin what TokenEnd ends.
	TokenList  = record.Kind(kindList)
	TokenTable = record.Kind(kindTable)
	TokenEnd   = record.Kind(kindEnd)
)

// AppendToken appends one token of an encoded value.
func AppendToken(dst []byte, token record.Value) []byte {
	if token.Kind == TokenTime {
		return appendWord(dst, kindTime, token.Bits)
	}
	return appendScalar(dst, token)
}

// CutToken returns the first token of a valid encoded value, and the rest. Bytes come as text.
func CutToken(encoded []byte) (token record.Value, rest []byte) {
	if len(encoded) == 0 {
		return record.Value{Kind: TokenEnd}, nil
	}
	r := reader{data: encoded}
	kind := r.u8()
	switch token.Kind = record.Kind(kind); kind {
	case kindBool:
		token.Bits = uint64(r.u8())
	case kindInt, kindFloat, kindTime:
		token.Bits = uint64(r.i64())
	case kindText, kindJSON:
		token.Bytes = r.str()
	case kindBytes:
		token = record.TextValue(r.str())
	}
	return token, encoded[r.at:]
}

// EncodeJSON returns JSON text as an encoded value, unless it is not valid or is nested too deep.
func EncodeJSON(text []byte) (encoded []byte, ok bool) {
	compact, err := json.AppendCompact(make([]byte, 0, len(text)), text)
	if err != nil {
		return nil, false
	}
	return unfold(make([]byte, 0, 2*len(compact)), compact)
}

// EncodeParams returns a node's params as an encoded table.
func EncodeParams(params map[string]any) ([]byte, error) { return appendParam(nil, params, 0) }

// IsFailedReading reports whether a field's text spells NaN or an infinity, and so reaches an actor as null.
func IsFailedReading(text []byte) bool { return isFailedReading(text) }

// What an emit or rejection, and an item of metadata, count towards a call's limit besides their sizes.
const (
	RecordCost = recordCost
	ItemCost   = itemCost
)

// OneLine makes an actor's text fit for a log or a rejection.
func OneLine(text string) string { return oneLine([]byte(text)) }

// A Log passes on what all instances of an actor log, at a bounded rate and length.
type Log struct{ log *guestLog }

// NewLog returns a Log that writes to out.
func NewLog(out *slog.Logger) Log { return Log{newGuestLog(out, time.Now)} }

// Write logs a line at a level from 0, debug, to 3, error.
func (l Log) Write(level uint32, message string) { l.log.write(level, []byte(message)) }

// Flush reports the lines that were dropped.
func (l Log) Flush() { l.log.flush() }
