package decode

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/json"
)

var errBadGzip = errors.New("the message is gzip, but is damaged or cut short")

// A mender is a Decoder's state for payloads that cannot be read as they came.
type mender struct {
	unzipper gzip.Reader
	unpacked bytes.Buffer
	mended   []byte
}

// document decodes a JSON message that is not empty. One that is not JSON may still be
// gzipped, hold a NaN, end in NULs or be a bare word.
func (d *Decoder) document(msg *record.Message, doc []byte) (err error) {
	if isGzip(doc) {
		if doc, err = d.unpack(doc); err != nil {
			return err
		}
	}
	// A bare word skips the first try, since building its error would take longer than reading it.
	m := &d.shaper.mender
	if doc[0] != '{' && takesWords(msg.Meta) {
		word := trimSpace(json.TrimNULs(bytes.TrimPrefix(doc, byteOrderMark)))
		if isBareText(word) {
			m.mended = json.AppendString(m.mended[:0], word)
			return d.reshape(msg, m.mended)
		}
	}
	if err = d.strictDocument(msg, doc); err == nil {
		return nil
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		return err
	}
	doc = bytes.TrimPrefix(doc, byteOrderMark)
	if m.mended = json.AppendMended(m.mended[:0], doc); bytes.Equal(m.mended, doc) {
		return err
	}
	return d.strictDocument(msg, d.batch.Arena.Copy(m.mended))
}

func isGzip(payload []byte) bool { return len(payload) > 2 && string(payload[:3]) == "\x1f\x8b\x08" }

// unpack returns what a gzipped payload holds, in the batch's memory. It is never empty.
func (d *Decoder) unpack(payload []byte) ([]byte, error) {
	m, limit := &d.shaper.mender, d.opts.Format.MaxSize
	m.unpacked.Reset()
	err := m.unzipper.Reset(bytes.NewReader(payload))
	if err == nil {
		_, err = m.unpacked.ReadFrom(io.LimitReader(&m.unzipper, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errBadGzip, err)
	case m.unpacked.Len() > limit:
		return nil, fmt.Errorf(
			"the message is gzip, and unpacks to more than the limit of %d bytes; raise max_size if that is right",
			limit)
	}
	payload = m.unpacked.Bytes()
	if d.isText() {
		if payload, err = format.CharsetOf(d.opts.Format).Decode(payload); err != nil {
			return nil, err
		}
	}
	if len(payload) == 0 {
		return nil, errors.New("the message is gzip with nothing in it")
	}
	return d.batch.Arena.Copy(payload), nil
}

func (d *Decoder) isText() bool {
	spec, err := formats.Lookup(d.opts.Format.Name)
	return err == nil && spec.Text
}

// takesWords reports whether a message came by MQTT. Elsewhere, as in a file, a word is more likely damage.
func takesWords(meta record.Meta) bool {
	_, ok := meta.Get("mqtt_topic")
	return ok || hasTopicFields(meta)
}

var (
	// label matches the start of text such as "[WARN] low oil".
	label = regexp.MustCompile(`^\[\pL[^][,"]*\]`)
	// fragment matches the start, the end or a member of a JSON document.
	fragment = regexp.MustCompile(`^["{[]|"\s*:|^[^{]*}$|^[^[]*\]$`)
)

// isBareText tells trimmed text such as ON from JSON, whether that is valid or broken, and from binary data.
func isBareText(text []byte) bool {
	if len(text) == 0 || json.Valid(text) || record.IsNotFinite(text) || !utf8.Valid(text) ||
		bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return false
	}
	if !bytes.ContainsAny(text, `"{}[]`) {
		return true
	}
	if label.Match(text) {
		return !json.Valid(json.AppendMended(nil, text))
	}
	return !fragment.Match(text)
}
