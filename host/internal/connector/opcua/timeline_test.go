package opcua

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/opcua/ua"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return noon.Add(time.Duration(seconds * float64(time.Second))) }

func said(tag, value int, seconds float64) change {
	return change{tag: tag, Value: ua.Value{JSON: []byte(strconv.Itoa(value)), SourceTime: at(seconds).UnixNano()}}
}

func first(c change) change {
	c.first = true
	return c
}

func newMemory() *memory { return &memory{tags: []tagSpec{{name: "a"}, {name: "b"}, {name: "c"}}} }

// contact requires the readings of one, each as "tag value time event" with times in seconds from noon.
func contact(t *testing.T, line *timeline, seconds float64, changes []change, want ...string) []reading {
	t.Helper()
	readings := line.place(changes, at(seconds).UnixNano(), at(seconds))
	var got []string
	for _, r := range readings {
		got = append(got, fmt.Sprintf("%d %s %v %v", r.tag, r.value,
			time.Unix(0, r.time).Sub(noon).Seconds(), time.Unix(0, r.event).Sub(noon).Seconds()))
	}
	must.Equal(t, got, want)
	return readings
}

func TestEventTimes(t *testing.T) {
	line := must.Get(newMemory().restore(nil))(t)
	// An old value counts from the present.
	contact(t, line, 0, []change{first(said(0, 1, 0)), first(said(1, 1, -86400))}, "1 1 -86400 -3", "0 1 0 0")
	// What waited in the server's queues keeps its times, and is sorted.
	contact(t, line, 50, []change{said(0, 2, 10), said(0, 3, 50), said(1, 2, 20)},
		"0 2 10 10", "1 2 20 20", "0 3 50 50")
	// After an outage, what has not changed is not repeated, and what has did not hold meanwhile.
	contact(t, line, 600, []change{first(said(0, 4, 600)), first(said(1, 2, 20))},
		"0 null 50.001 50.001", "0 4 600 600")
	// The clock runs on in a silence, as the watermark does, so a change that is noticed late is not late.
	contact(t, line, 700, nil)
	contact(t, line, 701, []change{said(1, 3, 650)}, "1 3 650 698")
	// One tag's time in the future affects no other record.
	contact(t, line, 702, []change{said(1, 4, 1e6)}, "1 4 1e+06 1e+06")
	contact(t, line, 703, []change{said(0, 5, 703)}, "0 5 703 703")
	contact(t, line, 710, []change{said(1, 5, 710)}, "1 5 710 710")
	// A controller restarts with its clock unset.
	contact(t, line, 800, []change{first(said(0, 6, -1e8))}, "0 null 710.001 710.001", "0 6 -1e+08 797")
}

func TestAClockThatWasFastIsLetCatchUp(t *testing.T) {
	c := clock{now: at(100).UnixNano(), heard: noon}
	for s := 1.0; s <= 300; s++ {
		c.advance(at(s).UnixNano(), at(s).UnixNano(), at(s))
	}
	must.Equal(t, c.now, at(300).UnixNano())
}

func TestNoRecordIsLateOrRepeated(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, stored := newMemory(), stream.Pages{}
		line := must.Get(m.restore(stored))(t)
		present := []change{said(0, 0, -1e6), said(1, 0, -5000), said(2, 0, 0)}
		now, newest, seen := 0.0, int64(0), map[string]bool{}
		for step := 1; step < 100; step++ {
			now += random.ExpFloat64() * 10
			var changes []change
			for i := range present {
				if random.IntN(3) == 0 {
					present[i] = said(i, step, now-random.ExpFloat64()*20)
					changes = append(changes, present[i])
				}
			}
			if step == 1 || random.IntN(10) == 0 {
				line, changes = must.Get(m.restore(stored))(t), []change{
					first(present[0]), first(present[1]), first(present[2]),
				}
			}
			readings := line.place(changes, at(now).UnixNano(), at(now))
			for _, r := range readings {
				id := fmt.Sprint(r.tag, " ", string(r.value), " ", r.time)
				if newest = max(newest, r.event); r.event < newest-slack || seen[id] {
					t.Fatalf("seed %d, step %d: %s is repeated, or %v late",
						seed, step, id, time.Duration(newest-r.event))
				}
				seen[id] = true
			}
			for _, c := range changes {
				must.Equal(t, seen[fmt.Sprint(c.tag, " ", string(c.JSON), " ", c.SourceTime)], true)
			}
			m.note(readings, line.clock)
			maps.Copy(stored, m.pages())
		}
	}
}

func TestTheStoredTimelineOpens(t *testing.T) {
	var pages stream.Pages
	must.OK(t, json.Unmarshal(must.Read(t, "testdata/timeline-v1.json"), &pages))
	m := &memory{tags: []tagSpec{{name: "c"}, {name: "a"}}}
	line := must.Get(m.restore(pages))(t)
	contact(t, line, 60, []change{first(said(1, 1, -10)), first(said(0, 4, 60))}, "0 null 0.001 0.001", "0 4 60 60")
	page, removed := m.pages()["tag b"]
	must.Equal(t, removed && page == nil, true)

	pages["tag a"][0]++
	_, err := m.restore(pages)
	must.Fail(t, err, `"tag a"`)
}
