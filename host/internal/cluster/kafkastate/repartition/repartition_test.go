package repartition

import (
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// task returns a store with an input, an actor whose key is given, and some entries.
func task(t *testing.T, key string, changes ...store.Change) store.Reader {
	s := store.NewMemory()
	m, err := manifest.Load(s)
	must.OK(t, err)
	m.Nodes["in"], m.Nodes["sum"] = manifest.Node{Kind: manifest.Input, Uses: "kafka"},
		manifest.Node{Kind: manifest.Actor, Keys: []string{key}}
	must.OK(t, s.Commit(append(changes, m.Change())))
	return s
}

func merge(t *testing.T, tasks ...store.Reader) (whole *store.Local, doubles Doubles) {
	dir := t.TempDir()
	must.OK(t, store.Replace(dir, nil, func(w *store.Loader) (err error) {
		doubles, err = Merge(tasks, nil, w)
		return err
	}))
	whole, err := store.Open(dir)
	must.OK(t, err)
	t.Cleanup(func() { whole.Close() })
	_, err = admin.Verify(whole)
	must.OK(t, err)
	return whole, doubles
}

func TestTheSlowestTaskSetsTheWatermark(t *testing.T) {
	clock := func(partition string, at int64) store.Reader {
		return task(t, "k", engine.StoredClock{Watermark: at, Latest: map[string]int64{partition: at + 5}}.Change("in"))
	}
	whole, _ := merge(t, clock("t/0", 90), clock("t/1", 20), clock("t/2", 50))
	got, err := engine.LoadClock(whole, "in")
	if must.OK(t, err); got.Watermark != 20 ||
		!maps.Equal(got.Latest, map[string]int64{"t/0": 95, "t/1": 25, "t/2": 55}) {
		t.Errorf("the clock is %v", got)
	}
	whole, _ = merge(t, clock("t/0", 90), task(t, "k"))
	if got, _ := engine.StoredWatermark(whole, "in"); got != record.NoTime {
		t.Errorf("with a partition that is yet to be read, the watermark is %d", got)
	}
}

type byCRC struct{}

func (byCRC) Home(_ string, key []byte) (int, error)        { return int(crc32.ChecksumIEEE(key) % 3), nil }
func (r byCRC) Likely(node string, key []byte) (int, error) { return r.Home(node, key) }
func (byCRC) KeyAt(_ string, rec *record.Record) []byte     { return rec.Key }

func TestIDsKeepTheirAgesThroughAMergeAndASplit(t *testing.T) {
	id := func(key string) []byte { return append(store.AppendScoped(nil, []byte(key)), '1') }
	seen := func(key string, at, now int64) store.Reader {
		return task(t, "k", engine.Seen{Age: now}.Change("in", nil), engine.Seen{Age: at}.Change("in", id(key)))
	}
	whole, _ := merge(t, seen("a", 7, 10), seen("b", 600, 1000))
	tasks := []*store.Memory{store.NewMemory(), store.NewMemory(), store.NewMemory()}
	split := Split{Tasks: len(tasks), Router: byCRC{}, Put: func(task int, key, value []byte) error {
		return tasks[task].Commit([]store.Change{{Key: slices.Clone(key), Value: slices.Clone(value)}})
	}}
	must.OK(t, split.Run(whole))
	for key, old := range map[string]int64{"a": 3, "b": 400} {
		home, _ := byCRC{}.Home("in", []byte(key))
		for _, want := range []store.Change{
			engine.Seen{Age: 1000}.Change("in", nil), engine.Seen{Age: 1000 - old}.Change("in", id(key)),
		} {
			if got, _ := tasks[home].Get(want.Key); !slices.Equal(got, want.Value) {
				t.Errorf("task %d has %q for %q, want %q", home, got, want.Key, want.Value)
			}
		}
	}
}

func TestADoubleKeyKeepsOnlyItsFirstStateAndAnEditStaysNoticeable(t *testing.T) {
	timer := func(at int64) []byte { return append(store.AppendTime(append(store.Timers.Of("sum"), 0), at), 'a') }
	state := func(key string, at int64) store.Reader {
		value := (&store.KeyState{Expires: at}).Append(nil)
		return task(t, key, store.Change{Key: store.AppendKeyedKey(store.Keyed.Of("sum"), []byte("a")), Value: value},
			store.Change{Key: timer(at), Value: []byte{1}})
	}
	whole, doubles := merge(t, task(t, "unused"), state("new", 5), state("old", 9))
	timers, err := store.Removal(whole, store.Prefix(store.Timers.Key()))
	if must.OK(t, err); doubles != (Doubles{1, "sum", "a"}) || len(timers) != 1 ||
		!slices.Equal(timers[0].Key, timer(5)) {
		t.Errorf("the doubles are %v, and the timers %q", doubles, timers)
	}
	m, err := manifest.Load(whole)
	if must.OK(t, err); !slices.Equal(m.Nodes["sum"].Keys, []string{"new", "old"}) {
		t.Errorf("the actor is %v", m.Nodes["sum"])
	}
}
