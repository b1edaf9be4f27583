package kafka

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

func TestInputPositionVersion1(t *testing.T) {
	stored := must.Read(t, "testdata/input-position-v1")
	want := Position{
		{"sensors", [16]byte{
			1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
		}, []Cursor{{0, NoEpoch}, {1 << 40, 7}}},
		{"old", [16]byte{}, []Cursor{{3, 0}}},
	}
	if got, err := DecodePosition(stored); err != nil || !reflect.DeepEqual(got, want) ||
		!bytes.Equal(want.Encode(), stored) {
		t.Fatalf("got %v and %v", got, err)
	}
	for n := 1; n < len(stored); n++ {
		_, err := DecodePosition(stored[:n])
		must.Fail(t, err, "damaged")
	}
	_, err := DecodePosition([]byte{2, 0})
	must.Fail(t, err, "version 2")
}

func TestStoredOutputPositionsOpen(t *testing.T) {
	for name, want := range map[string]outputPosition{
		"output-position-v1": {}, "output-position-v2": {"-abc", "topic", 300, 7},
	} {
		var l ledger
		if must.OK(t, l.resume(stream.Resume{Position: must.Read(t, "testdata/"+name)})); l.outputPosition != want ||
			!l.marked {
			t.Errorf("%s gave %+v", name, l)
		}
	}
}

func TestStoredMarksOpen(t *testing.T) {
	for name, want := range map[string]mark{
		"mark-v1": {1 << 40, []runEnd{{"", 1 << 40}}},
		"mark-v2": {290, []runEnd{{"0123456789abcdef", 300}, {"", 100}}},
	} {
		got, err := parseMark(string(must.Read(t, "testdata/"+name)))
		if must.OK(t, err); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v", name, got)
		}
	}
	_, err := parseMark("3 5 RUN:5")
	must.Fail(t, err, "not a mark")
}
