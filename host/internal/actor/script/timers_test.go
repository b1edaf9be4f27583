package script

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

const alarmClock = `
export function receive(record, ctx) { for (const name in record) ctx.setTimer(name, record[name]) }
export function timer(name, ctx) { ctx.emit([name, ctx.time, ctx.state]) }`

func TestANameHasOneTimer(t *testing.T) {
	r := start(t, alarmClock, roomy, nil)
	r.sendEach(`{"b":1,"c":3,"a":9}`, `{"b":5}`, `{"a":5}`)
	r.key.Watermark = 5e6
	must.Equal(t, r.send(), `["c",3,{}]`+"\n"+`["a",5,{}]`+"\n"+`["b",5,{}]`)
	must.Equal(t, len(r.key.Timers)+len(r.key.Values[timersValue])+len(r.key.Values[stateValue]), 0)
}

// The engine gives a key's timers one at a time to find the one that traps, and then drops that.
func TestTimersThatTheEngineLeavesOut(t *testing.T) {
	r := start(t, alarmClock, roomy, nil)
	r.send(`{"a":1,"b":2,"c":3}`)
	all := r.key.Timers
	r.key.Timers, r.key.Watermark = all[:1], 1e6
	must.Equal(t, r.send(), `["a",1,{}]`)
	r.key.Timers, r.key.Watermark = all[2:], 3e6
	must.Equal(t, r.send(), `["c",3,{}]`)
	must.Equal(t, r.send("{}"), "")
	must.Equal(t, len(r.key.Values[timersValue]), 0)
}

func TestMicrosecondsSurviveJavaScript(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 10_000 {
		at := (random.Int64N(4e15) - 2e15) >> random.IntN(50) * 1000
		if got, _ := fromMillis(toMillis(at)); got != at {
			t.Fatalf("%d came back as %d", at, got)
		}
	}
}

// The golden file has what version 0 stored for a key: its state, and the names of its timers.
func TestStoredStateOpens(t *testing.T) {
	r := start(t, `export function receive() {}
		export function timer(name, ctx) { ctx.emit([name, ctx.time, ctx.state, typeof ctx.state.big]) }`, roomy, nil)
	for i, line := range strings.Fields(string(must.Read(t, "testdata/state-0.hex"))) {
		r.key.Values[i] = must.Get(hex.DecodeString(line))(t)
	}
	r.key.Timers, r.key.Watermark = []record.Timer{{Time: 5e6, ID: 0xe8b7be43}}, 5e6
	must.Equal(t, r.send(), `["a",5,{"n":1,"big":2,"list":[1.5,"x",true,null,"1970-01-01T00:00:00Z"]},"bigint"]`)
}
