package actortest

import (
	"bytes"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // so that a test does not depend on the zones of its machine

	"github.com/brume-edge/brume/sdk/go/actor"
)

// Limits of sdk/abi.md that an actor can pass with ordinary data.
const (
	maxKey   = 1024
	maxValue = 16 << 20
)

// A keyState is all that is stored for one key.
type keyState struct {
	key         string
	version     uint32
	values      map[string][]byte
	collections map[string][]entry
	timers      []actor.Timer
}

type entry struct{ key, value []byte }

func (k *keyState) empty() bool { return len(k.values)+len(k.collections)+len(k.timers) == 0 }

// A host serves an actor's imports.
type host struct {
	// keys and collections are those of the call in progress.
	keys        []*keyState
	collections []string

	// tables has the rows of each of the actor's tables, as encoded values.
	tables map[int]map[string][]byte

	zones map[string]*time.Location
	logs  []string
	// result is overwritten at each use, to catch code that holds on to it.
	result []byte
}

func (h *host) find(key, collection uint32, at []byte) (entries []entry, i int, found bool) {
	entries = h.keys[key].collections[h.collections[collection]]
	i, found = slices.BinarySearchFunc(entries, at, func(e entry, at []byte) int { return bytes.Compare(e.key, at) })
	return entries, i, found
}

func (h *host) store(key, collection uint32, entries []entry) {
	all, name := h.keys[key].collections, h.collections[collection]
	if all[name] = entries; len(entries) == 0 {
		delete(all, name)
	}
}

func (h *host) give(e entry) (key, value []byte, ok bool) {
	h.result = append(append(h.result[:0], e.key...), e.value...)
	return h.result[:len(e.key)], h.result[len(e.key):], true
}

func (h *host) Get(key, collection uint32, at []byte) (value []byte, ok bool) {
	if table := int(collection) - len(h.collections); table >= 0 {
		value, ok = h.tables[table][string(at)]
		return value, ok
	}
	entries, i, ok := h.find(key, collection, at)
	if ok {
		_, value, _ = h.give(entries[i])
	}
	return value, ok
}

func (h *host) Put(key, collection uint32, at, value []byte) {
	if len(at) > maxKey || len(value) > maxValue {
		panic(fmt.Sprintf("an entry has a key of %d bytes and a value of %d; the limits are %d and %d",
			len(at), len(value), maxKey, maxValue))
	}
	entries, i, found := h.find(key, collection, at)
	if !found {
		entries = slices.Insert(entries, i, entry{key: bytes.Clone(at)})
	}
	entries[i].value = bytes.Clone(value)
	h.store(key, collection, entries)
}

func (h *host) Delete(key, collection uint32, at []byte) {
	if entries, i, found := h.find(key, collection, at); found {
		h.store(key, collection, slices.Delete(entries, i, i+1))
	}
}

func (h *host) Scan(key, collection uint32, from []byte, reverse bool) (at, value []byte, ok bool) {
	entries, i, _ := h.find(key, collection, from)
	if reverse {
		if i--; len(from) == 0 {
			i = len(entries) - 1
		}
	}
	if i < 0 || i >= len(entries) {
		return nil, nil, false
	}
	return h.give(entries[i])
}

func (h *host) ZoneOffset(name []byte, at int64) (int32, bool) {
	zone := h.zones[string(name)]
	if zone == nil {
		var err error
		if zone, err = time.LoadLocation(string(name)); err != nil || zone == time.Local {
			return 0, false
		}
		if h.zones == nil {
			h.zones = map[string]*time.Location{}
		}
		h.zones[string(name)] = zone
	}
	_, seconds := time.Unix(0, at).In(zone).Zone()
	return int32(seconds), true
}

func (h *host) Log(level uint32, message []byte) {
	h.logs = append(h.logs, [...]string{"debug", "info", "warn", "error"}[level]+": "+string(message))
}
