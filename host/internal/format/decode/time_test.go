package decode

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

func TestTimeInSeveralFields(t *testing.T) {
	d := newDecoder(t, Options{Time: "d", MoreTime: []string{"t"}})
	got := transcript(t, decode(t, d, messages(nil,
		`{"d":"2.1.1970","t":" 0:01"}`, `{"d":19700101,"t":"000002"}`, `{"d":"1970-01-01","t":""}`, `{"d":1}`)))
	must.Equal(t, strings.Join(got, "\n"), `"" 86460 {"d":"2.1.1970","t":" 0:01"}
"" 2 {"d":19700101,"t":"000002"}
! {"d":"1970-01-01","t":""}: time = ["d", "t"]: one of these fields is empty
! {"d":1}: time = "t" names a field that the record lacks; it has d`)
}

func TestANumberThatMayBeADateStopsTheInput(t *testing.T) {
	for _, c := range []struct {
		format, times string
		stops         bool
		rejects       int
	}{
		{"", "45413.25", true, 1},
		{"", "0 100 45413", true, 1},
		{"", "36000 36526", true, 1},
		{"", `"202405010830"`, true, 1},
		{"", "100 -5 70000 631152000 631152000000", false, 0},
		{"", "0 10000 20000 30000 40000 50000", false, 0},
		{"unix", "45413", false, 0},
		{"", "1714550400 45413", false, 1},
	} {
		var msgs []record.Message
		for text := range strings.FieldsSeq(c.times) {
			msgs = append(msgs, messages(nil, `{"ts":`+text+`}`)...)
		}
		var b record.Batch
		err := newDecoder(t, Options{Time: "ts", TimeFormat: c.format}).Decode(t.Context(), msgs, now, &b)
		if stream.IsFatal(err) != c.stops || len(b.Rejects) != c.rejects {
			t.Errorf("%+v: got %v and %d rejects", c, err, len(b.Rejects))
		}
	}
}

// localMessages writes each time as its zone's clocks show it.
func localMessages(key string, times ...time.Time) (msgs []record.Message) {
	for _, at := range times {
		msgs = append(msgs, messages(nil, fmt.Sprintf(`{"k":%q,"ts":%q}`, key, at.Format(time.DateTime)))...)
	}
	return msgs
}

func TestRepeatedHour(t *testing.T) {
	for name, change := range map[string]string{
		"Europe/Berlin": "2024-10-27T01:00:00Z", "America/New_York": "2023-11-05T06:00:00Z",
	} {
		zone, at := must.Get(record.ParseZone(name))(t), must.Get(time.Parse(time.RFC3339, change))(t)
		for _, c := range []struct {
			// minutes are from the change.
			minutes []int
			// together says that only the later records show where the first belongs.
			together bool
		}{
			{minutes: []int{-90, -60, -30, 0, 30, 60}},
			{minutes: []int{60, 30, 0, -30, -60, -90}},
			{minutes: []int{-120, -60, 0, 60}},
			{minutes: []int{60, 0, -60, -120}},
			{minutes: []int{-120, -120, -60, -60, 0, 0, 60, 60}},
			{minutes: []int{-60, -60, -45, -45, -15, -15, 0, 0, 45, 45}},
			{minutes: []int{-50, -40, -20, -30, -10, 0, 10}},
			{minutes: []int{-3, -2, 0, -1, 1}},
			{minutes: []int{-20, 0, 50}},
			{minutes: []int{-70, -10, 40}},
			{minutes: []int{-60, 0, 60}, together: true},
			{minutes: []int{30, 0, -30, -60, -90}, together: true},
			{minutes: []int{-15, -30, -45, -60, -75}, together: true},
		} {
			// The second key is a whole sequence behind the first.
			var times []time.Time
			var want, got []int
			for _, m := range c.minutes {
				times = append(times, at.Add(time.Duration(m)*time.Minute).In(zone))
			}
			msgs := slices.Concat(localMessages("a", times...), localMessages("b", times...))
			want = slices.Concat(c.minutes, c.minutes)
			size := 1
			if c.together {
				size = len(msgs)
			}
			stored := stream.Pages{}
			for part := range slices.Chunk(msgs, size) {
				var h History
				must.OK(t, h.Restore(stored))
				d := newDecoder(t, Options{Key: []string{"k"}, Time: "ts", TimeZone: zone, History: &h})
				for _, rec := range decode(t, d, part).Records {
					got = append(got, int(time.Unix(0, rec.Time).Sub(at).Minutes()))
				}
				for name, page := range h.Changes() {
					stored[name] = page
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
			first := decode(t, newDecoder(t, Options{Time: "ts", TimeZone: zone, TimeOnly: true}), msgs)
			for i, rec := range first.Records {
				if early := times[i%len(times)].UnixNano() - rec.Time; early < 0 || early > first.Slack {
					t.Errorf("%s: a first pass over %v is %d too early at %d", name, want, early, i)
				}
			}
		}
	}
}

func TestSequencesAreBounded(t *testing.T) {
	var h History
	change := clockChange{at: 1e18, shift: int64(time.Hour)}
	for key := range uint64(maxSequences) {
		h.set(key, sequence{last: change.at})
	}
	h.Changes()
	must.Equal(t, h.makeRoom(change), false)
	change.at += int64(365 * 24 * time.Hour)
	must.Equal(t, h.makeRoom(change), true)
	must.Equal(t, len(h.Changes()), maxSequences)
}

func TestStoredSequenceOpens(t *testing.T) {
	var h History
	must.OK(t, h.Restore(stream.Pages{
		"\xaf\x63\xdc\x4c\x86\x01\xec\x8c": must.Get(os.ReadFile("testdata/sequence.v1"))(t),
	}))
	must.Equal(t, h.sequences[hashKey([]byte("a"))],
		sequence{last: 1729990800e9, step: 1800e9, count: 1, countBefore: 2, newestFirst: true})
}
