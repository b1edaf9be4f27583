package channel

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

var update = flag.Bool("update", false, "write the golden files")

// golden returns the file's content, which must be what this version writes.
func golden(t *testing.T, name string, written []byte) []byte {
	t.Helper()
	if *update {
		must.OK(t, os.WriteFile("testdata/"+name, written, 0o644))
	}
	stored, err := os.ReadFile("testdata/" + name)
	must.OK(t, err)
	must.Equal(t, string(written), string(stored))
	return stored
}

func encode(h header, items []item) []byte {
	message, before := h.append(nil), item{seq: h.after}
	for _, it := range items {
		message, before = appendItem(message, &it, &before), it
	}
	return message
}

func decode(message []byte) (header, []item, error) {
	h, body, err := parseHeader(message)
	if err != nil {
		return h, nil, err
	}
	items, err := decodeItems(nil, h, body, new(stream.Origins))
	return h, items, err
}

func origin(name string) record.Origin {
	if name == "" {
		return record.Origin{}
	}
	return record.Origin{Source: &record.Source{Name: name}}
}

func sampleMessage() (header, []item) {
	const noon = 1767268800_000_000_000
	meta := record.Meta{
		{Name: "machine", Value: []byte("press 1"), Local: true, Field: true}, {Name: "null"},
		{Name: "empty", Value: []byte{}},
	}
	items := []item{
		{record.Carried{
			Record: record.Record{
				Key: []byte("m1"), Payload: []byte(`{"temp": 71.5}`), Time: noon, Arrival: noon + 5,
				Watermark: record.NoTime, Origin: origin("a.csv line 9"), Meta: meta,
			},
		}, 8},
		{record.Carried{
			Port: "late", Record: record.Record{
				Key: []byte{0, 0xFF, '%'}, Payload: []byte("two\nlines\x00"), Time: noon - 7, Watermark: noon - 9,
				Origin: origin("a.csv line 10"), Meta: meta[:1],
			},
		}, 9},
		{record.Carried{Record: record.Record{Key: []byte{}, Time: noon + 3, Watermark: noon + 1}}, 10},
		{record.Carried{
			Record: record.Record{Key: []byte("größe"), Payload: []byte{}, Time: noon + 3, Watermark: noon + 1},
		}, 14},
		{record.Carried{
			Kind: record.CarriedWatermark, Record: record.Record{Time: noon + 9, Watermark: record.EndOfTime},
		}, 15},
		{record.Carried{Kind: record.CarriedEnd}, 16},
	}
	for i := range items {
		items[i].Sender = "berlin"
	}
	return header{verb: data, sender: "berlin", store: "00000000000000ab-0badcafe", after: 7}, items
}

func TestGoldenMessage(t *testing.T) {
	wantHeader, want := sampleMessage()
	h, items, err := decode(golden(t, "message.v1", encode(wantHeader, want)))
	must.OK(t, err)
	must.Equal(t, h, wantHeader)
	must.Equal(t, items, want)
}

func TestGoldenPositions(t *testing.T) {
	runs := []*run{{store: "new", last: 300, committed: 300, ended: true}, {store: "old", last: 7, committed: 7}}
	written := senderTable{
		senders: map[string]*sender{"a": {name: "a", listed: true, runs: runs}, "gone": {name: "gone"}},
	}
	opens := func(stored []byte) {
		read := senderTable{names: []string{"a"}}
		broker, grown, err := read.load(stored)
		must.OK(t, err)
		must.Equal(t, []any{read.senders, read.rereadTo, string(broker), grown},
			[]any{written.senders, written.rereadTo, "offsets", false})
	}
	first, err := os.ReadFile("testdata/input.v1")
	must.OK(t, err)
	opens(first)
	runs[1].continued, written.senders["a"].next, written.rereadTo = true, 40, 41
	opens(golden(t, "input.v2", written.position([]byte("offsets"))))

	var p packer
	must.OK(t, p.resume(resumeOf("s", golden(t, "output.v1", new(packer).skipRefused(200, 202)))))
	must.Equal(t, []uint64{p.before(203), p.before(204)}, []uint64{200, 203})
}

func TestAnyItemsSurvive(t *testing.T) {
	text := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOfN(rapid.SampledFrom([]byte("a\n %=|+\x00\xff")), 0, 4),
		rapid.SliceOf(rapid.Byte()))
	times := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{0, 1, record.NoTime, record.EndOfTime}))
	rapid.Check(t, func(t *rapid.T) {
		var want []item
		seq := uint64(0)
		for range rapid.IntRange(1, 6).Draw(t, "items") {
			seq += rapid.Uint64Range(1, 3).Draw(t, "step")
			it := item{seq: seq, Carried: record.Carried{Port: string(text.Draw(t, "port")), Record: record.Record{
				Key: text.Draw(t, "key"), Payload: text.Draw(t, "payload"),
				Origin: origin(string(text.Draw(t, "origin"))),
				Time:   times.Draw(t, "time"), Arrival: times.Draw(t, "arrival"), Watermark: times.Draw(t, "watermark"),
			}}}
			for range rapid.IntRange(0, 3).Draw(t, "headers") {
				it.Meta = append(it.Meta, record.Header{
					Name: string(text.Draw(t, "name")), Value: text.Draw(t, "value"),
					Local: rapid.Bool().Draw(t, "local"), Field: rapid.Bool().Draw(t, "field"),
				})
			}
			want = append(want, it)
		}
		message := encode(header{verb: data}, want)
		if _, got, err := decode(message); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q gave %v, %+v", message, err, got)
		}
	})
}

func TestBadMessagesAreRefusedWhole(t *testing.T) {
	const good = "brume/1 data store=s\n| fine\n"
	for message, want := range map[string]string{
		`{"temp":1}`: "not a channel's", "": "not a channel's", "brume/2 data": "newer Brume", "brume/1": "damaged",
		"brume/1 data after=x": "damaged",
		good + "n=9 | short":   "damaged", good + "v3=x | a": "damaged", good + "s=0 | a": "damaged",
		good + "o5=x | a": "damaged",
		good + "k=%z | a": "damaged", good + "stop": "damaged", good + "m=100000 end\nv=a end": "damaged",
		good + strings.Repeat("end\n", maxItems): "damaged",
	} {
		if _, items, err := decode([]byte(message)); err == nil ||
			!strings.Contains(err.Error(), want) || len(items) > 0 {
			t.Errorf("%.60q gave %d items and %v, want %q", message, len(items), err, want)
		}
	}
}

// FuzzMessage holds that whatever is read can be written so that it reads the same.
func FuzzMessage(f *testing.F) {
	f.Add(encode(sampleMessage()))
	f.Add([]byte("brume/1 ask store=s last=3 round=4 proof=5"))
	f.Fuzz(func(t *testing.T, message []byte) {
		h, items, err := decode(message)
		if err != nil {
			return
		}
		written := encode(h, items)
		again, itemsAgain, err := decode(written)
		if err != nil || again != h || !bytes.Equal(encode(again, itemsAgain), written) {
			t.Fatalf("%q was written as %q: %v", message, written, err)
		}
	})
}
