package formats_test

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/internal/must"
)

// hexFormat is a whole format: JSON in hexadecimal.
var hexFormat = format.Spec{
	Name:        "hex",
	Help:        "JSON in hexadecimal.",
	ContentType: "text/plain",
	NewDecoder:  format.Converter(hex.AppendDecode).NewDecoder,
	NewEncoder: format.Converter(func(dst, doc []byte) ([]byte, error) {
		return hex.AppendEncode(dst, doc), nil
	}).NewEncoder,
}

func TestConvertersMakeAFormat(t *testing.T) {
	listed := formats.All
	t.Cleanup(func() { formats.All = listed })
	formats.All = append(slices.Clip(listed), &hexFormat)
	asHex := record.Format{Name: "hex"}

	encoder := must.Get(encode.New(encode.Options{Format: asHex}))(t)
	var messages []record.Message
	for _, doc := range []string{`{"m":"a"}`, `{"m":"b"}`, `[{"m":"c"},{"m":"d"}]`, `{"m":`} {
		payload := must.Get(encoder.Message(t.Context(), nil, []byte(doc), nil))(t)
		messages = append(messages, record.Message{Payload: payload})
	}
	messages = append(messages, record.Message{Payload: []byte("not hex")})

	var batch record.Batch
	decoder := must.Get(decode.New(decode.Options{Format: asHex, Key: []string{"m"}}))(t)
	must.OK(t, decoder.Decode(t.Context(), messages, 0, &batch))
	var got []string
	for _, r := range batch.Records {
		got = append(got, string(r.Key)+" "+string(r.Payload))
	}
	for _, r := range batch.Rejects {
		got = append(got, "! "+string(r.Message.Payload))
	}
	must.Equal(t, got,
		[]string{`a {"m":"a"}`, `b {"m":"b"}`, `c {"m":"c"}`, `d {"m":"d"}`, "! 7b226d223a", "! not hex"})

	_, err := encoder.File(nil)
	must.Fail(t, err, `format "hex" cannot be written to a file`)
	_, err = framing.NewReader(strings.NewReader(""), framing.Options{Format: asHex})
	must.Fail(t, err, `format "hex" cannot be read from a file`)
}

func TestEveryFormatDescribesItself(t *testing.T) {
	for _, spec := range formats.All {
		if spec.Help == "" || spec.ContentType == "" || formats.Of(record.Format{Name: spec.Name}) != spec {
			t.Errorf("%q needs Help, a ContentType and a name of its own", spec.Name)
		}
		for _, extension := range spec.Extensions {
			must.Equal(t, formats.ForFile("press"+extension.Name, record.Format{}).Name, spec.Name)
		}
	}
}

func TestFileNameFillsInOnlyWhatIsOpen(t *testing.T) {
	tsv := formats.ForFile("logs/Press.TSV.1.gz", record.Format{})
	must.Equal(t, tsv, record.Format{Name: "csv"}.With("delimiter", "\t"))
	for _, set := range []record.Format{{Name: "raw"}, tsv.With("delimiter", ";")} {
		must.Equal(t, formats.ForFile("press.tsv", set), set)
	}
}

func TestDeadLetterOfAFileKnowsItsFormat(t *testing.T) {
	for _, f := range []record.Format{{Name: "csv"}, {Name: "avro", Schema: "n.avsc", SchemaText: `"long"`}} {
		file := must.Get(must.Get(encode.New(encode.Options{Format: f}))(t).File(nil))(t)
		data := must.Get(file.Append(t.Context(), nil, []byte("7"), nil))(t)
		reader := must.Get(framing.NewReader(strings.NewReader(string(data)), framing.Options{Format: f}))(t)
		row := must.Get(reader.Read())(t).Messages[0]
		must.Equal(t, formats.ForReplay(row.Layout.Message(row.Payload), record.Format{}).Name, f.Name)
	}
}
