package conformance

import (
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// partOf returns the state that some readings make in a partial call, and what they emit.
func partOf(t *testing.T, newGuest abi.NewGuest, readings ...reading) (abi.Key, *model) {
	m := start(t, newGuest, enough)
	call := m.call(readings...)
	call.Partial = true
	m.run(call)
	return m.keys[0], m
}

func TestAPartialCallEndsWhereATimerComesDue(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		for _, readings := range [][]reading{
			{do("get").at(1), event(10, plain), do("get").at(10)},
			{do("get").at(1), event(10, plain).at(10), do("get")},
		} {
			part, m := partOf(t, newGuest, readings...)
			if m.expect("k record@1 {}"); !slices.Equal(part.Timers, []record.Timer{{Time: 10}}) {
				t.Errorf("the timers are %v", part.Timers)
			}
		}
	})
}

func TestPartsAreMergedInOrderWithTheirTimers(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		second, _ := partOf(t, newGuest, do("set", arg("2")).at(3), event(20, plain))
		third, _ := partOf(t, newGuest, do("set", arg("4")).at(5), event(20, plain), event(10, victim))
		m := start(t, newGuest, enough)
		m.send(do("set", arg("1")), event(30, plain))
		call := m.call()
		call.Parts = []abi.Key{second, third}
		m.run(call)
		m.send(do("get"))
		m.expect(`k {"cell":12345}`)
		if want := []record.Timer{
			{Time: 10, ID: victim}, {Time: 20}, {Time: 30},
		}; !slices.Equal(m.keys[0].Timers, want) {
			t.Errorf("the timers are %v, want %v", m.keys[0].Timers, want)
		}
	})
}
