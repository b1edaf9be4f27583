package file

import (
	"errors"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/internal/must"
)

func newAvroSite(t *testing.T) *site {
	s := newSite(t)
	s.write("r.avsc", `{"type":"record","name":"R","fields":[
		{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-micros"}]},
		{"name":"cost","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}]}`)
	s.Env.Format.Schema = s.Env.Path("r.avsc")
	return s
}

var avroDocs = []string{
	`{"at":"2024-01-31T08:00:00.000001Z","cost":0.33}`, `{"at":null,"cost":0.00}`, `{"at":null,"cost":0.00}`,
}

func TestAvroFileRoundTrips(t *testing.T) {
	s := newAvroSite(t)
	out, _ := s.open("out.avro", nil)
	position := s.send(out, outgoing(1, avroDocs[0]))
	read := s.runs(`paths: [out.avro]`, nil)
	read(avroDocs[0])

	out, _ = s.open("out.avro", position)
	_, err := out.Write(t.Context(), outgoing(2, `{"cost":"free"}`))
	if refusal := new(stream.Refusal); !errors.As(err, &refusal) || !strings.Contains(err.Error(), `"cost"`) {
		t.Fatalf("got %v, want a refusal that names the field", err)
	}
	s.send(out, outgoing(3, avroDocs[1:]...))
	read(strings.Join(avroDocs[1:], " "))
	read("")
}

// TestAvroExactlyOnceAfterACrash cuts the file inside its header, and at every byte of its blocks.
func TestAvroExactlyOnceAfterACrash(t *testing.T) {
	s, records := newAvroSite(t), outgoing(1, avroDocs...)
	out, start := s.open("out.avro", nil)
	afterOne := s.send(out, records[:1])
	size := len(s.content("out.avro"))
	s.send(out, records[1:])
	want := s.content("out.avro")
	resume := func(cut int, position []byte, records []stream.Outgoing) {
		for _, zeros := range []int{0, len(want) - cut} {
			s.write("out.avro", want[:cut]+strings.Repeat("\x00", zeros))
			out, _ := s.open("out.avro", position)
			s.send(out, records)
			s.holds("out.avro", want)
			must.OK(s, out.Close(t.Context()))
		}
	}
	for cut := 0; cut <= len(want); cut += 17 {
		resume(cut, start, records)
	}
	for cut := size; cut <= len(want); cut++ {
		resume(cut, afterOne, records[1:])
	}
}
