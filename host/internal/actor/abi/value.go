package abi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

var (
	errTooDeep    = fmt.Errorf("a value is nested more than %d deep", MaxDepth)
	errMemberName = errors.New("the name of a table's member is not text")
	errTrailing   = errors.New("bytes follow the end of a value")
	errTooMuch    = fmt.Errorf("its output passes the limit of %d MiB for one call", MaxReply>>20)
)

// AppendJSON appends an encoded value, such as stored state, as JSON on one line.
func AppendJSON(dst, value []byte) ([]byte, error) {
	r := reader{data: value}
	out := r.appendJSON(dst, 0, math.MaxInt)
	if err := r.end(); err != nil {
		return dst, fmt.Errorf("malformed value: %w", err)
	}
	return out, nil
}

// CheckStored returns an error if a value is malformed or too large to store.
func CheckStored(value []byte) error {
	if len(value) > MaxValue {
		return fmt.Errorf("a stored value of %d bytes passes the limit of %d MiB; spread it over a collection",
			len(value), MaxValue>>20)
	}
	r := reader{data: value}
	r.skipValue(0)
	return r.end()
}

func (r *reader) end() error {
	if r.left() > 0 {
		return errTrailing
	}
	return r.err
}

// more says whether the list or table at this depth has another element.
func (r *reader) more(depth int) bool {
	if depth >= MaxDepth {
		r.fail(errTooDeep)
	}
	return r.err == nil && !r.skip(kindEnd)
}

func (r *reader) memberName() []byte {
	if !r.skip(kindText) && r.has(1) {
		r.fail(errMemberName)
	}
	return r.str()
}

func (r *reader) skipValue(depth int) {
	switch kind := r.u8(); kind {
	case kindMissing, kindNull:
	case kindBool:
		r.u8()
	case kindInt, kindFloat, kindTime:
		r.i64()
	case kindText, kindJSON, kindBytes:
		r.str()
	case kindList:
		for r.skipNumbers(); r.more(depth); r.skipNumbers() {
			r.skipValue(depth + 1)
		}
	case kindTable:
		for r.more(depth) {
			r.memberName()
			r.skipValue(depth + 1)
		}
	default:
		r.fail(fmt.Errorf("a value has the unknown kind %d", kind))
	}
}

// skipNumbers passes a run of ints, floats and times, which is what most hot state is.
func (r *reader) skipNumbers() {
	rest := r.data[r.at:]
	for len(rest) > 8 && (rest[0] == kindInt || rest[0] == kindFloat || rest[0] == kindTime) {
		rest = rest[9:]
	}
	r.at = len(r.data) - len(rest)
}

// appendJSON renders the next value, and fails once dst is longer than limit.
func (r *reader) appendJSON(dst []byte, depth, limit int) []byte {
	switch kind := r.u8(); kind {
	case kindMissing, kindNull:
		dst = append(dst, "null"...)
	case kindBool:
		dst = strconv.AppendBool(dst, r.u8() != 0)
	case kindInt:
		dst = strconv.AppendInt(dst, r.i64(), 10)
	case kindFloat:
		dst = json.AppendFloat(dst, math.Float64frombits(uint64(r.i64())))
	case kindText:
		dst = r.appendString(dst, r.str(), limit)
	case kindJSON:
		out, err := json.AppendCompact(dst, r.str())
		if err != nil {
			r.fail(fmt.Errorf("a value of kind json is not JSON: %w", err))
			break
		}
		dst = out
	case kindTime:
		dst = append(record.AppendTime(append(dst, '"'), r.i64()), '"')
	case kindBytes:
		dst = append(base64.StdEncoding.AppendEncode(append(dst, '"'), r.str()), '"')
	case kindList:
		dst = append(dst, '[')
		for start := len(dst); r.more(depth); {
			dst = r.appendJSON(comma(dst, start), depth+1, limit)
		}
		dst = append(dst, ']')
	case kindTable:
		if dst = append(dst, '{'); depth == 0 {
			r.cache.next = 0
		}
		for start := len(dst); r.more(depth); {
			if named := r.appendName(comma(dst, start), limit); !r.skip(kindMissing) {
				dst = r.appendJSON(named, depth+1, limit)
			}
		}
		dst = append(dst, '}')
	default:
		r.fail(fmt.Errorf("a value has the unknown kind %d", kind))
	}
	if len(dst) > limit {
		r.fail(errTooMuch)
	}
	return dst
}

// piece is how much of a long text is rendered at once.
const piece = 1 << 20

// appendString refuses long text before rendering it, since escapes can make it six times longer.
func (r *reader) appendString(dst, text []byte, limit int) []byte {
	if len(text) > piece && !fitsAsString(text, limit-len(dst)) {
		r.fail(errTooMuch)
		return dst
	}
	return json.AppendString(dst, text)
}

func fitsAsString(text []byte, room int) bool {
	var scratch []byte
	for part := range slices.Chunk(text, piece) {
		scratch = json.AppendString(scratch[:0], part)
		if room -= len(scratch); room < 0 {
			return false
		}
	}
	return true
}

func comma(dst []byte, start int) []byte {
	if len(dst) > start {
		return append(dst, ',')
	}
	return dst
}
