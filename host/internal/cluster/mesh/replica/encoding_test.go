package replica

import (
	"bytes"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

var (
	joint    = []Quorum{{[]string{"a", "b"}, 1}, {[]string{"a", "b", "c"}, 2}}
	aState   = State{Promise{7, "b"}, Position{6, 300}, joint, true}
	messages = []Message{
		{Kind: Report, Promise: Promise{7, "b"}, Status: Status{
			Role: Owner, Oldest: Position{5, 1}, Stored: Position{6, 300}, Head: Position{7, 301},
			Whole: true, Orphaned: true, Resigned: true, Beat: 1000, Boot: 1 << 40, YourBoot: 3,
		}},
		{
			Kind: Cascade, Promise: Promise{7, "b"}, Reached: []string{"b", "a"},
			Entries: []Entry{{Prev: Position{6, 300}, Term: 7, Quorums: joint}},
		},
		{Kind: Fetch, Promise: Promise{7, "b"}, After: Position{6, 2}},
		{
			Kind: Repair, Promise: Promise{7, "b"}, Entries: []Entry{
				{Prev: Position{6, 2}, Term: 6, Data: []byte("one")},
				{Prev: Position{6, 3}, Term: 6, Data: []byte("two")},
			},
		},
		{Kind: Offer, Promise: Promise{7, "b"}, After: Position{6, 2}},
	}
)

// golden returns the encodings of messages, and then that of aState.
func golden(t testing.TB) (all [][]byte) {
	text, err := os.ReadFile("testdata/version1.hex")
	must.OK(t, err)
	for line := range strings.FieldsSeq(string(text)) {
		b, err := hex.DecodeString(line)
		must.OK(t, err)
		all = append(all, b)
	}
	return all
}

func TestVersion1StillReads(t *testing.T) {
	all := golden(t)
	for i, want := range messages {
		if got, err := DecodeMessage(all[i]); err != nil || !reflect.DeepEqual(got, want) ||
			!bytes.Equal(want.Append(nil), all[i]) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		for end := range all[i] {
			if _, err := DecodeMessage(all[i][:end]); err == nil {
				t.Errorf("message %d reads when cut to %d bytes", i, end)
			}
		}
	}
	if got, err := DecodeState(all[len(messages)]); err != nil || !reflect.DeepEqual(got, aState) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := DecodeMessage([]byte{2, 1}); err == nil || !strings.Contains(err.Error(), "newer Brume") {
		t.Errorf("a newer version gives %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, b := range golden(f) {
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if s, err := DecodeState(b); err == nil {
			if again, err := DecodeState(s.Append(nil)); err != nil || !reflect.DeepEqual(again, s) {
				t.Fatalf("%+v became %+v, %v", s, again, err)
			}
		}
		m, err := DecodeMessage(b)
		if err != nil {
			return
		}
		if again, err := DecodeMessage(m.Append(nil)); err != nil || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v became %+v, %v", m, again, err)
		}
		r := New(Config{
			Name: "a", Boot: 3, Fanout: 2, Acks: 1, Lease: 2, OwnerTimeout: 3, MaxLog: 1000, MaxMessage: 1000,
		}, aState)
		r.SetMembers([]string{"a", "b", "c"})
		r.SetNearest([]string{"b", "c"})
		m.From = "b"
		r.Step(m)
		if r.Tick(); r.Status().Head.Before(aState.Position) {
			t.Fatalf("%+v moved the copy back", m)
		}
	})
}
