package kafka

import (
	"bytes"
	"os"
	"reflect"
	"testing"
)

func golden(t *testing.T, name string) []byte {
	b, err := os.ReadFile("testdata/" + name)
	check(t, err)
	return b
}

func TestInputPositionVersion1(t *testing.T) {
	stored := golden(t, "input-position-v1")
	want := position{
		{"sensors", [16]byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, []cursor{{0, noEpoch}, {1 << 40, 7}}},
		{"old", [16]byte{}, []cursor{{3, 0}}},
	}
	if got, err := decodePosition(stored); err != nil || !reflect.DeepEqual(got, want) || !bytes.Equal(want.encode(), stored) {
		t.Fatalf("got %v and %v", got, err)
	}
	for n := 1; n < len(stored); n++ {
		_, err := decodePosition(stored[:n])
		mentions(t, err, "damaged")
	}
	_, err := decodePosition([]byte{2, 0})
	mentions(t, err, "version 2")
}

func TestOutputPositionAndMarkVersion1(t *testing.T) {
	equal(t, markedPosition, golden(t, "output-position-v1"))
	stored, want := string(golden(t, "mark-v1")), mark{1 << 40, "ABCDEFGH2345"}
	if got, err := parseMark(stored); err != nil || got != want || want.String() != stored {
		t.Fatalf("got %v and %v", got, err)
	}
	_, err := parseMark("2 5 RUN")
	mentions(t, err, "not a mark")
}
