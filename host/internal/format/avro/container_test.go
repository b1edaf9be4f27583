package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

var quiet = slog.New(slog.DiscardHandler)

func schemaFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "schema.avsc")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func newReader(t testing.TB, format record.Format, cacheDir string, log *slog.Logger) *Reader {
	t.Helper()
	r, err := NewReader(format, cacheDir, log)
	must.OK(t, err)
	return r
}

func newWriter(t testing.TB, format record.Format, cacheDir string) *Writer {
	t.Helper()
	w, err := NewWriter(format, cacheDir, "readings-value")
	must.OK(t, err)
	return w
}

// read returns the JSON of a message's data, or an error's text.
func read(t testing.TB, r *Reader, message []byte) string {
	var docs []byte
	var invalid error
	err := r.Rows(t.Context(), message, func(datum []byte, schema record.Layout) {
		var err error
		docs, err = schema.AppendJSON(docs, datum)
		invalid = errors.Join(invalid, err)
	})
	if err = errors.Join(err, invalid); err != nil {
		return err.Error()
	}
	return string(docs)
}

// libraryFile has the library write a container with a block for every two values.
func libraryFile(t testing.TB, codec ocf.Codec, values ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	opts := []ocf.WriterOpt{ocf.WithBlockCount(2)}
	if codec != nil {
		opts = append(opts, ocf.WithCodec(codec))
	}
	w, err := ocf.NewWriter(&file, avro.MustParse(oneField(`"string"`)), opts...)
	must.OK(t, err)
	for _, v := range values {
		err = errors.Join(err, w.Encode(map[string]any{"f": v}))
	}
	must.OK(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func codecs(t testing.TB) map[string]ocf.Codec {
	t.Helper()
	zstd, err := ocf.ZstdCodec(nil, nil)
	must.OK(t, err)
	return map[string]ocf.Codec{
		"null": nil, "deflate": ocf.DeflateCodec(1), "snappy": ocf.SnappyCodec(), "zstandard": zstd,
	}
}

func TestContainerCodecs(t *testing.T) {
	r := newReader(t, record.Format{MaxSize: 64 << 10}, "", quiet)
	for name, codec := range codecs(t) {
		file := libraryFile(t, codec, "a", "b", "c")
		if got := read(t, r, file); got != `{"f":"a"}{"f":"b"}{"f":"c"}` {
			t.Errorf("%s: got %s", name, got)
		}
		if got := read(t, r, file[:len(file)-1]); got != ErrShort.Error() {
			t.Errorf("%s, cut short: got %s", name, got)
		}
		file[len(file)-1]++
		if got := read(t, r, file); !strings.Contains(got, "sync marker") {
			t.Errorf("%s, damaged: got %s", name, got)
		}
	}
	for name, codec := range codecs(t) {
		if got := read(t, r, libraryFile(t, codec, strings.Repeat("x", 1<<20))); !strings.Contains(got,
			"more than 65536 bytes") {
			t.Errorf("%s, too large: got %.80s", name, got)
		}
	}
}

func TestLibraryReadsOurContainer(t *testing.T) {
	w := newWriter(t, record.Format{Schema: schemaFile(t, oneField(`"string"`))}, "")
	// The second file is the library's, so ours must take up its sync marker.
	for file, want := range map[string]string{"": "bc", string(libraryFile(t, nil, "a")): "abc"} {
		data := []byte(file)
		for _, doc := range []string{`{"f":"b"}`, `{"f":"c"}`} {
			appendDoc, err := w.File(data)
			must.OK(t, err)
			if same, err := appendDoc(t.Context(), data, []byte(`{"f":1}`)); err == nil || len(same) != len(data) {
				t.Fatal("a record that does not fit was written")
			}
			if data, err = appendDoc(t.Context(), data, []byte(doc)); err != nil {
				t.Fatal(err)
			}
		}
		r, err := ocf.NewReader(bytes.NewReader(data))
		var got string
		for err == nil {
			var v map[string]string
			err = r.Decode(&v)
			got += v["f"]
		}
		if !errors.Is(err, io.EOF) || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	for want, head := range map[string][]byte{
		"another Avro schema":   mustParse(t, `"int"`).Message([]byte{0}),
		"compressed":            libraryFile(t, ocf.SnappyCodec()),
		"not an Avro container": []byte("{}\n"),
	} {
		if _, err := w.File(head); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSchemaFile(t *testing.T) {
	text := oneField(`"string"`)
	r := newReader(t, record.Format{Schema: schemaFile(t, text)}, "", quiet)
	single, err := avro.MustParse(text).AppendSingleObject(nil, map[string]any{"f": "a"})
	must.OK(t, err)
	for _, message := range [][]byte{single, single[singleObjectSize:], r.schema.Message(single[singleObjectSize:])} {
		if got := read(t, r, message); got != `{"f":"a"}` {
			t.Errorf("%x: got %s", message, got)
		}
	}
	single[5]++
	if got := read(t, r, single); !strings.Contains(got, "another schema") {
		t.Errorf("got %s", got)
	}
	if got := read(t, newReader(t, record.Format{}, "", quiet), single); !strings.Contains(got, "needs a schema file") {
		t.Errorf("got %s", got)
	}
}

// FuzzContainer checks that every datum cut from a container is valid, whatever its schema.
func FuzzContainer(f *testing.F) {
	for _, codec := range codecs(f) {
		f.Add(libraryFile(f, codec, "a", "b", "c")[len(magic):])
	}
	f.Add(binary.AppendVarint(nil, 1<<40))
	f.Add(mustParse(f, oneField(`{"type":"array","items":["R",`+money+`]}`)).
		Message([]byte{2, 2, 2, 33, 0})[len(magic):])
	r := newReader(f, record.Format{MaxSize: 1 << 12}, "", quiet)
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = r.container(append([]byte(magic), data...), func(datum []byte, layout record.Layout) {
			if s, ok := layout.(*Schema); ok {
				checkExtractor(t, s, []string{"f", "value"}, datum)
			}
		})
	})
}
