package protobuf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	asText = `time { seconds: 1700000000 nanos: 5000000 } temp: 0.1 count: 18446744073709551615 offset: -3
		state: RUNNING place { line_name: "L1" } samples: [1, -2] axes { key: "x" value { speed: 1.5 } }
		axes { key: "y" value {} } spare: 0 total { value: 9007199254740993 } cycle { seconds: 2 } raw: "\001\002"`
	asJSON = `{"time":"2023-11-14T22:13:20.005Z","temp":0.1,"count":18446744073709551615,"offset":-3,` +
		`"state":"RUNNING","place":{"line_name":"L1"},"samples":[1,-2],"axes":{"x":{"speed":1.5},"y":{"speed":0}},` +
		`"spare":0,"total":9007199254740993,"cycle":"2s","raw":"AQI="}`
	zeros = `{"temp":0,"count":0,"offset":0,"state":"STOPPED","samples":[],"axes":{}}`
)

var reading = record.Format{Schema: "testdata/plant/reading.proto"}

func protoc(t *testing.T, input string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(rig.Need(t, "protoc"), append(args, "-Itestdata", "plant/reading.proto")...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), t.Output()
	return must.Get(cmd.Output())(t)
}

// read returns a message as JSON, or its error.
func read(t *testing.T, f record.Format, cacheDir string, message []byte) (got string) {
	t.Helper()
	decoder, err := newDecoder(format.Input{Format: f, CacheDir: cacheDir, Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = decoder(t.Context(), message, func(doc []byte, _ record.Layout) { got = string(doc) })
	}
	if err != nil {
		return err.Error()
	}
	return got
}

func write(t *testing.T, f record.Format, cacheDir, doc string) ([]byte, error) {
	t.Helper()
	encoder := must.Get(newEncoder(format.Output{Format: f, CacheDir: cacheDir, Subject: "readings-value"}))(t)
	return encoder.Message(t.Context(), nil, []byte(doc))
}

func schemaFile(t *testing.T, text string) record.Format {
	path := filepath.Join(t.TempDir(), "own.proto")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return record.Format{Schema: path}
}

func TestProtocAgrees(t *testing.T) {
	set := record.Format{Schema: filepath.Join(t.TempDir(), "plant.desc")}
	protoc(t, "", "--include_imports", "-o", set.Schema)
	packed := record.Format{Schema: "gone.proto", SchemaText: string(must.Get(bundle(reading.Schema))(t))}
	theirs := protoc(t, asText, "--encode=plant.Reading")
	for _, f := range []record.Format{reading, set, packed} {
		must.Equal(t, read(t, f, "", theirs), asJSON)
		ours := must.Get(write(t, f, "", asJSON))(t)
		must.Equal(t, protoc(t, string(ours), "--decode=plant.Reading"),
			protoc(t, string(theirs), "--decode=plant.Reading"))
	}
	must.Contain(t, read(t, reading, "", protoc(t, "temp: nan", "--encode=plant.Reading")), `"temp":null`)

	protoc(t, "", "-o", set.Schema)
	must.Contain(t, read(t, set, "", theirs), "plant.desc", "--include_imports")
}

func TestZerosAreARecord(t *testing.T) {
	message := must.Get(write(t, reading, "", zeros))(t)
	must.Equal(t, message != nil && len(message) == 0, true)
	must.Equal(t, read(t, reading, "", message), zeros)
}

func TestMessagesOfAnotherTypeAreRefused(t *testing.T) {
	for message, want := range map[string]string{
		"\x10\x01":                 "field 2 does not have the type of plant.Reading.temp",
		"\x32\x02\x08\x01":         "plant.Place.line_name",
		"\x78\x01":                 "none of that type's fields",
		"\x15\x00":                 "cut short",
		"\x00\x00\x00\x00\x01\x00": "set schema_registry",
		// A newer sender's field is passed over.
		"\x18\x07\x78\x01": `"count":7`,
		"\x3a" + string(binary.AppendUvarint(nil, maxValues)) + strings.Repeat("\x01", maxValues): "more than 1048576",
	} {
		must.Contain(t, read(t, reading, "", []byte(message)), want)
	}
	for _, doc := range []string{`{"tmp":1}`, `{"offset":1.5}`, `{"state":"ON"}`, `21`} {
		_, err := write(t, reading, "", doc)
		must.Equal(t, errors.As(err, new(format.UnfitError)), true)
	}
}

func TestMistakesInTheSchema(t *testing.T) {
	const two = "\ufeffsyntax = \"proto3\";\r\nmessage A { int32 a = 1; }\r\nmessage B { int32 b = 1; }\r\n"
	for want, f := range map[string]record.Format{
		"set message to one of A, B":   schemaFile(t, two),
		`{"b":0}`:                      schemaFile(t, two).With("message", "B"),
		`did you mean "plant.Reading"`: reading.With("message", "plant.Readin"),
		"own.proto:2:":                 schemaFile(t, "syntax = \"proto3\";\nmessage A { int33 a = 1; }"),
		"missing-file.proto is not in": schemaFile(t, `import "missing-file.proto";`),
		"defines no message":           schemaFile(t, ""),
		"no such file":                 {Schema: "absent.proto"},
	} {
		must.Contain(t, read(t, f, "", nil), want)
	}
}

func TestTheRegistrysFraming(t *testing.T) {
	fake, cacheDir := srfake.New(), t.TempDir()
	defer fake.Close()
	source := func(name string) string { return string(must.Read(t, "testdata/plant/"+name)) }
	fake.SeedSchema("common", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: source("common.proto")})
	fake.SeedSchema("readings-value", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, Schema: source("reading.proto"),
		References: []sr.SchemaReference{{Name: "plant/common.proto", Subject: "common", Version: 1}},
	})
	only := record.Format{}.With("schema_registry.url", fake.URL())
	both := reading.With("schema_registry.url", fake.URL()).With("schema_registry.subject", "new-value")
	framed := func(body string, place ...int) []byte {
		return append(must.Get(new(sr.ConfluentHeader).AppendEncode(nil, 2, place))(t), body...)
	}
	bare := must.Get(write(t, reading, "", asJSON))(t)

	// The second round has only what the first left on disk.
	for range 2 {
		must.Equal(t, read(t, only, cacheDir, framed(string(bare), 1)), asJSON)
		must.Equal(t, read(t, only, cacheDir, framed("", 0)), `{"speed":0}`)
		must.Equal(t, read(t, only, cacheDir, framed("\x0a\x01a", 1, 0)), `{"text":"a"}`)
		must.Contain(t, read(t, only, cacheDir, framed("", 2)), "its schema lacks")
		must.Contain(t, read(t, only, cacheDir, bare), "zero byte")

		must.Equal(t, must.Get(write(t, only, cacheDir, asJSON))(t), framed(string(bare), 1))
		must.Equal(t, must.Get(write(t, only.With("message", "Axis"), cacheDir, `{}`))(t), framed("", 0))
		registered := must.Get(write(t, both, cacheDir, asJSON))(t)
		must.Equal(t, bytes.HasPrefix(registered, framed("", 1)), false)
		must.Equal(t, read(t, only, cacheDir, registered), asJSON)
		fake.Close()
	}
}
