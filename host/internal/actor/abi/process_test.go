package abi

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// golden reads a file of commented hex, which was written from sdk/abi.md.
func golden(t testing.TB, name string) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	must.OK(t, err)
	b, err := hex.AppendDecode(nil, regexp.MustCompile(`#.*|\s`).ReplaceAll(text, nil))
	must.OK(t, err)
	return b
}

func TestGoldenBatchAndReply(t *testing.T) {
	in := startFake(t, func(_ *fakeGuest, message []byte) ([]byte, error) {
		if want := golden(t, "batch.hex"); !bytes.Equal(message, want) {
			t.Errorf("the batch is\n%swant\n%s", hex.Dump(message), hex.Dump(want))
		}
		// A guest may overwrite the message, and the next batch must not show it.
		copy(message, bytes.Repeat([]byte{0xee}, len(message)))
		return golden(t, "reply.hex"), nil
	})
	second, timer := Cause{Record: 1}, Cause{Record: -1, Clock: record.WallClock, Time: 0x55}
	want := Effects{
		Emits: []Emit{
			{Cause: second, Payload: []byte(`{"a":7}`), Time: record.NoTime},
			{Cause: second, Port: 1, Forward: true, Time: record.NoTime},
			{Cause: second, Rejection: "no", Time: record.NoTime},
			{
				Cause: timer, Payload: []byte("hi"), Key: []byte("k"),
				Time: 9, Meta: record.Meta{{Name: "h", Value: []byte{}}},
			},
			{Cause: timer, Time: record.NoTime},
		},
		Values: []SetValue{{Value: []byte{kindNull}}, {Index: 1}},
		Timers: []SetTimers{{Timers: []record.Timer{{Time: 2, ID: 5}, {Time: 1, Clock: record.WallClock}}}},
		Counts: []Count{{N: 3}},
	}
	var got Effects
	for range 2 {
		if err := in.Process(sampleCall(), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
}

var emitting = raw(wire(effectRecord, 1, effectEmit, 0, byte(0)))

func TestMalformedReplies(t *testing.T) {
	for _, c := range []struct {
		want    string
		suspect int
		reply   []byte
	}{
		{"unknown code 9", -1, wire(byte(9))},
		{"record 2 is out of range", -1, wire(effectRecord, 2)},
		{"record 4294967295 is out of range", -1, wire(effectRecord, -1)},
		{"key 1 is out of range", -1, wire(effectTimer, 1, 0, int64(0))},
		{"clock 2 is out of range", -1, wire(effectTimer, 0, 2, int64(0))},
		{"before stating a cause", -1, wire(effectEmit, 0, byte(0), kindNull)},
		{"before stating a cause", -1, wire(effectReject, "no")},
		{"port 2 is out of range", 0, wire(effectRecord, 0, effectEmit, 2, byte(0), kindNull)},
		{"unknown flags", 0, wire(effectRecord, 0, effectEmit, 0, byte(32), kindNull)},
		{"not an object", 0, wire(effectRecord, 0, effectEmit, 0, byte(emitMerge), kindNull)},
		{"new key of 1025 bytes", 0,
			wire(effectRecord, 0, effectEmit, 0, byte(emitKey), strings.Repeat("k", 1025), kindNull)},
		{"cut short", 0, wire(effectRecord, 0, effectEmit, 0, byte(emitMeta), -1)},
		{"payload of a timer", -1, wire(effectTimer, 0, 0, int64(0), effectEmit, 0, byte(0), kindMissing)},
		{"cut short", 1, wire(emitting, kindText, -1)},
		{"cut short", 1, wire(emitting, kindList, kindNull)},
		{"unknown kind 11", 1, wire(emitting, kindEnd)},
		{"is not text", 1, wire(emitting, kindTable, kindNull, kindNull, kindEnd)},
		{"is not JSON", 1, wire(emitting, kindJSON, `{"a":`)},
		{"nested more than 256", 1, wire(emitting, raw(bytes.Repeat([]byte{kindList}, 1e6)))},
		{"value 2 is out of range", -1, wire(effectValue, 0, 2, "")},
		{"bytes follow", -1, wire(effectValue, 0, 0, "\x01\x01")},
		{"limit of 16 MiB", -1, wire(effectValue, 0, 0, MaxValue+1, raw(make([]byte, MaxValue+1)))},
		{"1025 timers", -1, wire(effectTimers, 0, 1025)},
		{"counter 1 is out of range", -1, wire(effectCount, 1, int64(1))},
		{"limit of 64 MiB", -1, make([]byte, MaxReply+1)},
		{"limit of 64 MiB", 1, wire(emitting, kindText, 12<<20, raw(make([]byte, 12<<20)))},
		{"limit of 64 MiB", 1, bytes.Repeat(wire(emitting, kindMissing), MaxReply/recordCost+1)},
	} {
		var effects Effects
		wantTrap(t, replying(t, c.reply).Process(sampleCall(), &effects), c.want, c.suspect)
		if len(effects.Emits) > 0 {
			t.Errorf("%s: the emits were kept", c.want)
		}
	}
}

func TestCursorNamesTheSuspect(t *testing.T) {
	for cursor, suspect := range map[uint32]int{0: -1, 1: 0, 2: 1, 3: -1, math.MaxUint32: -1} {
		err := startFake(t, func(g *fakeGuest, message []byte) ([]byte, error) {
			le.PutUint32(message[CursorOffset:], cursor)
			g.Log(levelReason, []byte("boom"))
			return nil, ErrTimeout
		}).Process(sampleCall(), new(Effects))
		wantTrap(t, err, "boom: the call timed out", suspect)
		if !errors.Is(err, ErrTimeout) {
			t.Errorf("%v hides its cause", err)
		}
	}
}

func TestEmitsOutliveLaterCalls(t *testing.T) {
	reply := wire(emitting, kindText, "one", effectValue, 0, 0, "\x02\x01")
	in := replying(t, reply)
	var first, later Effects
	must.OK(t, in.Process(sampleCall(), &first))
	copy(reply, wire(emitting, kindText, "two", effectValue, 0, 0, "\x02\x00"))
	if value := first.Values[0].Value; value[1] != 1 {
		t.Errorf("the value %v lies in the guest's memory", value)
	}
	must.OK(t, in.Process(sampleCall(), &later))
	_ = append(first.Emits[0].Payload, "spill"...)
	if a, b := string(first.Emits[0].Payload), string(later.Emits[0].Payload); a != `"one"` || b != `"two"` {
		t.Errorf("got %s, then %s", a, b)
	}
}

type quoting struct{ record.Layout }

func (quoting) AppendJSON(dst, payload []byte) ([]byte, error) {
	if len(payload) == 0 {
		return nil, errors.New("an empty row")
	}
	return append(append(append(dst, '"'), payload...), '"'), nil
}

func TestPayloadCrossesAsJSONAndOnlyIfAsked(t *testing.T) {
	call := sampleCall()
	call.Records[0].Layout, call.Records[0].Payload = quoting{}, []byte("row")
	for _, asked := range []bool{true, false} {
		message, err := encodeBatch(nil, &Description{Payload: asked, Metadata: asked}, call)
		if err != nil || bytes.Contains(message, []byte(`"row"`)) != asked ||
			bytes.Contains(message, wire("t", "x")) != asked {
			t.Errorf("asked %v: %q, %v", asked, message, err)
		}
	}
	call.Records[1].Layout = quoting{}
	wantTrap(t, replying(t, nil).Process(call, new(Effects)), "an empty row", 1)
}

func TestNoAllocationForEachRecord(t *testing.T) {
	call := sampleCall()
	call.Records = slices.Repeat(call.Records, 500)
	in := replying(t, bytes.Repeat(wire(emitting, kindTable, kindText, "temp", kindFloat, 1.5, kindEnd), 1000))
	var effects Effects
	allocations := testing.AllocsPerRun(20, func() {
		must.OK(t, in.Process(call, &effects))
	})
	if allocations > 1 {
		t.Errorf("1000 records in and out took %v allocations", allocations)
	}
}

func TestAppendJSON(t *testing.T) {
	got, err := AppendJSON([]byte("> "), wire(kindList,
		kindMissing, kindBool, byte(1), kindInt, int64(9007199254740993), kindFloat, 0.1, kindFloat,
		math.NaN(), kindFloat, math.Inf(1),
		kindText, "a\"\n", kindJSON, "{ \"a\":\n1 }", kindTime, int64(1_500_000_000), kindBytes, "\xff",
		kindTable, kindText, "gone", kindMissing, kindText, "a", kindNull, kindText,
		"b", kindList, kindEnd, kindEnd, kindEnd))
	want := `> [null,true,9007199254740993,0.1,null,null,"a\"\n",{"a":1},"1970-01-01T00:00:01.5Z","/w==",{"a":null,` +
		`"b":[]}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	for depth, ok := range map[int]bool{0: false, MaxDepth: true, MaxDepth + 1: false} {
		value := append(bytes.Repeat([]byte{kindList}, depth), bytes.Repeat([]byte{kindEnd}, depth)...)
		if _, err := AppendJSON(nil, value); (err == nil) != ok || (CheckStored(value) == nil) != ok {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func FuzzEffects(f *testing.F) {
	f.Add(golden(f, "reply.hex"))
	f.Add(wire(emitting, kindList, kindJSON, "[1, 2]", kindTime, int64(1), kindFloat, 1.5, kindBytes, "b", kindEnd))
	var reply []byte
	in := startFake(f, func(*fakeGuest, []byte) ([]byte, error) { return reply, nil })
	f.Fuzz(func(t *testing.T, data []byte) {
		reply = data
		var e Effects
		if err := in.Process(sampleCall(), &e); err != nil {
			if trap, ok := errors.AsType[*Trap](err); !ok || trap.Suspect < -1 || trap.Suspect > 1 {
				t.Fatalf("got %#v", err)
			}
			return
		}
		ok := true
		for _, emit := range e.Emits {
			ok = ok && emit.Cause.Record >= -1 && emit.Cause.Record < 2 && emit.Cause.Key == 0 &&
				emit.Port >= 0 && emit.Port < 2
			ok = ok && (!emit.Forward || emit.Cause.Record >= 0) && len(emit.Key) <= record.MaxKey
			sentAsBytes := bytes.Contains(data, wire(kindBytes, string(emit.Payload)))
			ok = ok && (emit.Payload == nil || sentAsBytes ||
				json.Valid(emit.Payload) && !bytes.Contains(emit.Payload, []byte("\n")))
		}
		for _, set := range e.Values {
			ok = ok && set.Key == 0 && set.Index < 2
		}
		for _, set := range e.Timers {
			ok = ok && set.Key == 0 && slices.IsSortedFunc(set.Timers, record.Timer.Compare)
		}
		for _, count := range e.Counts {
			ok = ok && count.Index == 0
		}
		if !ok {
			t.Fatalf("accepted %+v", e)
		}
	})
}
