package framing

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"golang.org/x/text/transform"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// The stampBits of a Mark's State tell which encoding its offsets were counted after. They are 0 for none.
const (
	stampShift = 52
	stampBits  = 0x7ff << stampShift
)

func stamp(c format.Charset) uint64 {
	if c.Name == "" {
		return 0
	}
	return uint64(crc32.ChecksumIEEE([]byte(c.Name))%0x7ff+1) << stampShift
}

var errOtherEncoding = errors.New("part of the file was read with another encoding, so its position is unknown; " +
	"set encoding as it was, or give the input a new name to read its files afresh")

// decodeText consumes a byte order mark, and has the text converted to UTF-8.
func (r *Reader) decodeText() error {
	s := &r.stream
	for !s.EOF && (len(s.Data) < 2 || string(s.Data) == format.BOM[:2]) {
		if err := r.fill(); err != nil {
			return err
		}
	}
	marked := bytes.HasPrefix(s.Data, []byte(format.BOM))
	convert := transform.Transformer(nil)
	if wide := wideCharset(s.Data); wide.Name != "" {
		convert = wide.Transformer()
	} else if r.charset = format.CharsetOf(s.Format); marked {
		s.Consume(len(format.BOM))
		r.charset = format.Charset{}
	} else if r.charset.Name != "" {
		convert = r.charset.Transformer()
	}
	if err := r.recount(); err != nil || convert == nil {
		return err
	}
	rest := r.src
	if r.failure != nil {
		rest = failedReader{r.failure}
	}
	r.src = transform.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(s.Data)), rest), convert)
	s.Data, s.EOF, r.failure = s.Data[:0], false, nil
	return r.fill()
}

// wideCharset knows UTF-16 by its byte order mark, or by a first character that is ASCII.
func wideCharset(data []byte) format.Charset {
	name := ""
	switch {
	case len(data) < 2:
	case format.HasUTF16BOM(data), data[0] != 0 && data[1] == 0:
		name = "utf-16le"
	case data[0] == 0 && data[1] != 0:
		name = "utf-16be"
	}
	return format.CharsetOf(record.Format{}.With(format.Encoding.Name, name))
}

// recount mends a Mark that was made before the option encoding was set, and so counts the file's own bytes.
func (r *Reader) recount() error {
	was := r.from.State & stampBits
	if r.from.State &^= stampBits; was == stamp(r.charset) || r.from.Offset == 0 {
		return nil
	}
	src, ok := r.src.(io.Seeker)
	if was != 0 || !ok {
		return errOtherEncoding
	}
	for _, offset := range []*int64{&r.section, &r.from.Offset} {
		_, err := src.Seek(0, io.SeekStart)
		if err == nil {
			*offset, err = io.Copy(io.Discard,
				transform.NewReader(io.LimitReader(r.src, *offset), r.charset.Transformer()))
		}
		if err != nil {
			return err
		}
	}
	_, err := src.Seek(int64(len(r.stream.Data)), io.SeekStart)
	return err
}

// checkText refuses the messages that are not in the input's encoding. They all lie in consumed.
func (r *Reader) checkText(consumed []byte) {
	if r.charset.Check(consumed) == nil {
		return
	}
	for i := range r.stream.Messages {
		if m := &r.stream.Messages[i]; m.Err == nil {
			m.Err = r.charset.Check(m.Payload)
		}
	}
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
