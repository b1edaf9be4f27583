package formats_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// decoded returns the messages' records, and then each reject's cause after a "!".
func decoded(t *testing.T, f record.Format, messages ...record.Message) (got []string) {
	t.Helper()
	var batch record.Batch
	must.OK(t, must.Get(decode.New(decode.Options{Format: f}))(t).Decode(t.Context(), messages, 0, &batch))
	for _, r := range batch.Records {
		got = append(got, string(r.Payload))
	}
	for _, r := range batch.Rejects {
		got = append(got, "! "+r.Cause.Error())
	}
	return got
}

// readFile is decoded for a file, which it reads a byte at a time. It ends with the error that stops the file, if any.
func readFile(t *testing.T, f record.Format, file []byte, from framing.Mark) (got []string, last framing.Mark) {
	t.Helper()
	source := iotest.OneByteReader(bytes.NewReader(file))
	r := must.Get(framing.NewReader(source, framing.Options{Format: f, From: from}))(t)
	for last = from; ; {
		batch, err := r.Read()
		if errors.Is(err, io.EOF) {
			return got, last
		} else if err != nil {
			return append(got, "stop: "+err.Error()), last
		}
		got, last = append(got, decoded(t, f, batch.Messages...)...), batch.Mark
	}
}

func writeFile(t *testing.T, f record.Format, docs ...string) (file []byte) {
	t.Helper()
	w := must.Get(must.Get(encode.New(encode.Options{Format: f}))(t).File(nil))(t)
	for _, doc := range docs {
		file = must.Get(w.Append(t.Context(), file, []byte(doc), nil))(t)
	}
	return file
}

func python(t *testing.T, library, program string, input []byte) []byte {
	t.Helper()
	cmd := exec.Command(rig.NeedPython(t, library), "-c", "import sys, json, "+library+" as lib\n"+program)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
	return must.Get(cmd.Output())(t)
}

func TestPythonAgreesOnCBORAndMessagePack(t *testing.T) {
	const doc = `{"z":[0,23,24,255,256,65536,4294967296,-1,-25,-129,-9223372036854775808],` +
		`"count":18446744073709551615,` +
		`"temp":21.5,"tenth":0.1,"text":"Größe \"1\"\n","on":true,"off":false,"none":null,"in":{"a":[],"b":{}}}`
	for name, library := range map[string]string{"cbor": "cbor2", "msgpack": "msgpack"} {
		f := record.Format{Name: name}
		theirs := python(t, library, "sys.stdout.buffer.write(2 * lib.dumps(json.load(sys.stdin)))", []byte(doc))
		got, _ := readFile(t, f, theirs, framing.Mark{})
		must.Equal(t, got, []string{doc, doc})
		must.Equal(t, writeFile(t, f, doc, doc), theirs)
	}
}

// The items are from the specifications' examples and tables, each as the field v of a map.
func TestValuesThatJSONLacks(t *testing.T) {
	for _, c := range []struct{ format, item, want string }{
		{"cbor", "f93e00", "1.5"},
		{"cbor", "fa3dcccccd", "0.1"},
		{"cbor", "f97e00", "null"},
		{"cbor", "fbfff0000000000000", "null"},
		{"cbor", "f7", "null"},
		{"cbor", "3bffffffffffffffff", "-18446744073709551616"},
		{"cbor", "c249010000000000000000", "18446744073709551616"},
		{"cbor", "c48221196ab3", "27315e-2"},
		{"cbor", "c11a514b67b0", `"2013-03-21T20:04:00Z"`},
		{"cbor", "c1fb41d452d9ec200000", `"2013-03-21T20:04:00.5Z"`},
		{"cbor", "c074323031332d30332d32315432303a30343a30305a", `"2013-03-21T20:04:00Z"`},
		{"cbor", "4401020304", `"AQIDBA=="`},
		{"cbor", "7f657374726561646d696e67ff", `"streaming"`},
		{"cbor", "d9d9f7bf61610161629f0203ffff", `{"a":1,"b":[2,3]}`},
		{"cbor", "a201022104", `{"1":2,"-2":4}`},
		{"cbor", "a18001", "! a map has a key that is a map or an array"},
		{"cbor", "d81d00", "! the CBOR refers back"},
		{"cbor", "61ff", "! cbor: invalid UTF-8"},
		{"cbor", "9bffffffffffffffff", "! this is not CBOR"},
		{"cbor", "0000", "! this is not CBOR"},
		{"msgpack", "ca3dcccccd", "0.1"},
		{"msgpack", "cb7ff8000000000000", "null"},
		{"msgpack", "d6ff514b67b0", `"2013-03-21T20:04:00Z"`},
		{"msgpack", "d7ff77359400514b67b0", `"2013-03-21T20:04:00.5Z"`},
		{"msgpack", "c70cff00000000ffffffffffffffff", `"1969-12-31T23:59:59Z"`},
		{"msgpack", "d60501020304", `"AQIDBA=="`},
		{"msgpack", "c70303010203", `"AQID"`},
		{"msgpack", "c40401020304", `"AQIDBA=="`},
		{"msgpack", "820102fe04", `{"1":2,"-2":4}`},
		{"msgpack", "a1ff", "! a MessagePack string is not UTF-8"},
		{"msgpack", "ddffffffff", "! this is not MessagePack"},
		{"msgpack", "0000", "! this is not MessagePack"},
	} {
		field := map[string]string{"cbor": "a16176", "msgpack": "81a176"}[c.format]
		message := record.Message{Payload: must.Get(hex.DecodeString(field + c.item))(t)}
		got := strings.Join(decoded(t, record.Format{Name: c.format}, message), " ")
		if got != `{"v":`+c.want+`}` && (c.want[0] != '!' || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s %s: got %s, want %s", c.format, c.item, got, c.want)
		}
	}
}

// A message of any of these has a field n, and may hold another in its field in.
var binaryFormats = []record.Format{
	{Name: "cbor"}, {Name: "msgpack"}, {Name: "protobuf", Schema: "testdata/nested.proto"},
}

func TestBinaryFormatsHaveTheBoundsOfJSON(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"in":`, depth-1) + `{"n":1}` + strings.Repeat(`}`, depth-1))
	}
	for _, f := range append(binaryFormats, record.Format{Name: "json"}) {
		encoder := must.Get(encode.New(encode.Options{Format: f}))(t)
		read := func(f record.Format, depth int) string {
			payload := must.Get(encoder.Message(t.Context(), nil, nested(depth), nil))(t)
			return strings.Join(decoded(t, f, record.Message{Payload: payload}), " ")
		}
		for _, f.MaxDepth = range []int{1, 5, record.DefaultMaxDepth} {
			must.Equal(t, read(f, f.MaxDepth), string(nested(f.MaxDepth)))
			must.Contain(t, read(f, f.MaxDepth+1), "! ", "max_depth")
		}
		f.MaxSize = 10
		must.Contain(t, read(f, 10), "! ", "max_size")
		if f.Name != "json" {
			must.Contain(t, decoded(t, f, record.Message{Payload: nested(1)})[0], "! ", "check format")
		}
	}
}

func TestABinaryFileGoesOnFromAnyCut(t *testing.T) {
	docs := []string{`{"n":1}`, `{"in":{"n":300}}`, `{"n":3}`}
	for _, f := range binaryFormats {
		file := writeFile(t, f, docs...)
		for cut := range file {
			got, mark := readFile(t, f, file[:cut], framing.Mark{})
			if mark.Taken != 0 {
				must.Equal(t, got[len(got)-1], "! the file ends in the middle of a record")
				got = got[:len(got)-1]
			}
			rest, _ := readFile(t, f, file, mark)
			must.Equal(t, append(got, rest...), docs)
		}
		if f.Name != "protobuf" {
			got, _ := readFile(t, f, append(file, `{"n":4}`...), framing.Mark{})
			must.Contain(t, got[3], "stop: ", "after record 3", "check format")
		}
		f.MaxSize = 4
		got, _ := readFile(t, f, file, framing.Mark{})
		must.Contain(t, strings.Join(got, " "), "max_size")
	}
}

func FuzzBinaryMessages(f *testing.F) {
	var decoders []format.Decoder
	for _, each := range binaryFormats {
		decoders = append(decoders, must.Get(formats.Of(each).NewDecoder(format.Input{Format: each}))(f))
		encoder := must.Get(encode.New(encode.Options{Format: each}))(f)
		f.Add(must.Get(encoder.Message(f.Context(), nil, []byte(`{"n":-300,"in":{"n":1}}`), nil))(f))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for i, decoder := range decoders {
			yielded := false
			err := decoder(t.Context(), message, func(doc []byte, _ record.Layout) {
				if yielded = true; !json.Valid(doc) {
					t.Errorf("%s gave %q", binaryFormats[i].Name, doc)
				}
			})
			must.Equal(t, yielded, err == nil)
		}
	})
}
