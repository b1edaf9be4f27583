package api

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	alarmsEvery    = time.Second
	maxShownAlarms = 100
)

// quietStates has the actors that raise alarms, and each one's state for a key that has none.
// Each stores a key's status in a value with the actor's own name.
var quietStates = map[string]string{"alarm": "normal", "silence": "reporting"}

// sampleAlarms keeps looking for the alarms that are active, in a hundredth of the time at most. It reads them from the
// state, so one that was raised before a restart is among them.
func (m *monitor) sampleAlarms(ctx context.Context) {
	for ctx.Err() == nil {
		live, all := m.Live(), map[string]*client.Alarms{}
		for i, actor := range live.Spec.Actors {
			desc := live.Actor(i).Description
			if quietStates[desc.Name] == "" || !slices.Contains(desc.Values, desc.Name) {
				continue
			}
			alarms, err := findAlarms(ctx, live.Stores(), actor.Name, desc.Name)
			if err != nil { // The pipeline reports a store that fails.
				alarms = (*m.alarms.Load())[actor.Name]
			}
			all[actor.Name] = alarms
		}
		m.alarms.Store(&all)
		chans.Sleep(ctx, alarmsEvery)
	}
}

func findAlarms(ctx context.Context, stores []store.Reader, node, actor string) (*client.Alarms, error) {
	alarms := &client.Alarms{Latest: []client.Alarm{}}
	keepLatest := func() {
		slices.SortFunc(alarms.Latest, func(a, b client.Alarm) int {
			return cmp.Or(b.Since.Compare(a.Since), strings.Compare(a.Key, b.Key))
		})
		alarms.Latest = alarms.Latest[:min(len(alarms.Latest), maxShownAlarms)]
	}
	var state store.KeyState
	var text []byte
	names := []string{actor}
	err := eachKey(ctx, stores, node, backgroundRest, func(key, stored []byte) bool {
		if state.Parse(stored, names) != nil || len(state.Values[0]) == 0 {
			return true
		}
		var alarm client.Alarm
		text, _ = abi.AppendJSON(text[:0], state.Values[0]) // It is left empty, and so no alarm, if it is malformed.
		if json.Unmarshal(text, &alarm) != nil || alarm.State == "" || alarm.State == quietStates[actor] {
			return true
		}
		alarm.Key = string(key)
		alarms.Active, alarms.Latest = alarms.Active+1, append(alarms.Latest, alarm)
		if len(alarms.Latest) == 2*maxShownAlarms {
			keepLatest()
		}
		return true
	})
	keepLatest()
	return alarms, err
}
