package format

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Encoding is the option of every format that is Text.
var Encoding = Option{
	Name: "encoding", InputOnly: true, Parse: parseEncoding,
	Help: "JSON and CSV: how text is encoded, as a WHATWG label such as `windows-1252` or `shift_jis`. " +
		"A byte order mark overrules it. Default: UTF-8.",
}

// ErrNotUTF8 is the error for text that needs the option encoding.
var ErrNotUTF8 = errors.New(`the text is not UTF-8; set the input's encoding, such as encoding = "windows-1252" ` +
	`(Western), "shift_jis" (Japanese), "gbk" (Chinese) or "utf-16le"`)

func parseEncoding(label string) (string, error) {
	e, err := htmlindex.Get(label)
	if err != nil || e == encoding.Replacement {
		return "", fmt.Errorf(`%q is not a known encoding; use a WHATWG label such as "windows-1252", "shift_jis", `+
			`"gbk" or "utf-16le"`, label)
	}
	return htmlindex.Name(e)
}

// A Charset turns an input's bytes into UTF-8. The zero value expects UTF-8.
type Charset struct {
	// Name is empty for UTF-8.
	Name     string
	encoding encoding.Encoding
}

// CharsetOf returns the Charset that the option encoding names.
func CharsetOf(f record.Format) Charset {
	name := f.Text(Encoding.Name)
	if e, err := htmlindex.Get(name); err == nil && e != unicode.UTF8 {
		return Charset{name, e}
	}
	return Charset{}
}

// Transformer converts text as its byte order mark says, or else from the Charset.
func (c Charset) Transformer() transform.Transformer {
	if c.encoding == nil {
		return unicode.BOMOverride(transform.Nop)
	}
	return unicode.BOMOverride(c.encoding.NewDecoder())
}

// Check reports whether text, which has been converted, had bytes that the Charset lacks.
func (c Charset) Check(text []byte) error {
	switch {
	case !utf8.Valid(text):
		return ErrNotUTF8
	case c.encoding != nil && bytes.ContainsRune(text, utf8.RuneError):
		return fmt.Errorf("the text has bytes that are not %s; check encoding", c.Name)
	}
	return nil
}

// Decode returns a whole message as UTF-8, without a byte order mark. One that is so already is not copied.
func (c Charset) Decode(message []byte) ([]byte, error) {
	if rest, marked := bytes.CutPrefix(message, []byte(BOM)); marked {
		return rest, Charset{}.Check(rest)
	}
	if c.encoding != nil || HasUTF16BOM(message) {
		var err error
		if message, _, err = transform.Bytes(c.Transformer(), message); err != nil {
			return nil, err
		}
	}
	return message, c.Check(message)
}

// BOM is the byte order mark in UTF-8.
const BOM = "\xef\xbb\xbf"

// HasUTF16BOM reports whether data starts with either byte order mark of UTF-16.
func HasUTF16BOM(data []byte) bool {
	return len(data) >= 2 && (data[0] == 0xff && data[1] == 0xfe || data[0] == 0xfe && data[1] == 0xff)
}

// IsUTF8 reports whether text is UTF-8. ASCII in UTF-16, which has a NUL in each character, is not.
func IsUTF8(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }
