package abi

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// A fakeGuest says what no SDK would. The conformance suite has the real guests.
type fakeGuest struct {
	Imports
	description []byte
	process     func(g *fakeGuest, message []byte) ([]byte, error)
	setup       []byte
	closed      int
}

func (g *fakeGuest) Configure(message []byte) ([]byte, error) {
	g.setup = message
	return g.description, nil
}
func (g *fakeGuest) Process(message []byte) ([]byte, error) { return g.process(g, message) }
func (g *fakeGuest) Close()                                 { g.closed++ }

func (g *fakeGuest) start(imports Imports) (Guest, error) {
	g.Imports = imports
	return g, nil
}

type (
	table map[string]any
	// raw is bytes with no length before them.
	raw []byte
)

func encode(t testing.TB, v any) []byte {
	t.Helper()
	b, err := appendParam(nil, v, 0)
	must.OK(t, err)
	return b
}

// wire writes a byte as a u8, an int as a u32, an int64 or float64 in eight bytes, and a string as a str.
func wire(parts ...any) (b []byte) {
	for _, part := range parts {
		switch p := part.(type) {
		case byte:
			b = append(b, p)
		case int:
			b = le.AppendUint32(b, uint32(p))
		case int64:
			b = le.AppendUint64(b, uint64(p))
		case float64:
			b = le.AppendUint64(b, math.Float64bits(p))
		case string:
			b = appendStr(b, p)
		case raw:
			b = append(b, p...)
		default:
			panic(fmt.Sprintf("wire: %T", part))
		}
	}
	return b
}

var everything = table{
	"fields": []string{"temp", "name"}, "payload": true, "metadata": true,
	"values": []string{"a", "b"}, "collections": []string{"c"}, "ports": []string{"alarm"}, "counters": []string{"n"},
}

func startFake(t testing.TB, process func(*fakeGuest, []byte) ([]byte, error)) Instance {
	t.Helper()
	actor, err := Load((&fakeGuest{description: encode(t, everything), process: process}).start, Config{})
	must.OK(t, err)
	in, err := actor.NewInstance()
	must.OK(t, err)
	return in
}

func replying(t testing.TB, reply []byte) Instance {
	return startFake(t, func(*fakeGuest, []byte) ([]byte, error) { return reply, nil })
}

func sampleCall() *Call {
	return &Call{
		Now: 0x99,
		Keys: []Key{{
			Key: []byte("m1"), Values: [][]byte{nil, {kindBool, 1}}, Watermark: 0x77, Version: 3,
			Timers: []record.Timer{{Time: 0x55, ID: 7, Clock: record.WallClock}},
		}},
		Records: []Record{{
			Record: &record.Record{
				Payload: []byte("{}"), Time: 0x11, Arrival: 0x33,
				Meta: record.Meta{{Name: "t", Value: []byte("x"), Local: true}, {Name: "n"}},
			},
			Source: 1, Watermark: 0x22, Fields: []record.Value{record.FloatValue(1.5), record.TextValue([]byte("ab"))},
		}, {
			Record:    &record.Record{Time: -1},
			Watermark: record.NoTime, Fields: []record.Value{{}, record.IntValue(-2)},
		}},
	}
}

func wantTrap(t *testing.T, err error, message string, suspect int) {
	t.Helper()
	trap, ok := errors.AsType[*Trap](err)
	if !ok || !strings.Contains(err.Error(), message) || trap.Suspect != suspect {
		t.Errorf("got %v (%#v), want a trap with %q and suspect %d", err, trap, message, suspect)
	}
}
