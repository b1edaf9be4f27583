package conformance

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"

	"github.com/brume-edge/brume/internal/must"
)

type params = map[string]any

// A reading is a record to send. Without a key it has the key "k".
type reading struct {
	key, payload    string
	time, watermark int64
	source          uint32
	meta            record.Meta
	// tombstone sends the payload's fields but not the payload.
	tombstone bool
}

// A model is the least engine that can keep an actor's state between calls.
type model struct {
	t         testing.TB
	actor     abi.Actor
	instance  abi.Instance
	extractor record.Extractor

	now, watermark int64
	keys           []abi.Key
	collections    collections
	counts         map[string]int64
	// writes counts the values that the actor has set, and lines is what it has emitted.
	writes int
	lines  []string
	log    bytes.Buffer
}

func start(t testing.TB, newGuest abi.NewGuest, given params) *model {
	t.Helper()
	return startWith(t, func(cfg abi.Config) (abi.Actor, error) { return abi.Load(newGuest, cfg) }, given)
}

func startWith(t testing.TB, load func(abi.Config) (abi.Actor, error), given params) *model {
	t.Helper()
	m := &model{t: t, watermark: record.NoTime, collections: collections{}, counts: map[string]int64{}}
	log := slog.New(slog.NewTextHandler(&m.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	if m.actor, err = load(abi.Config{
		Params: given, Sources: []string{"left", "right.late"}, Log: log,
	}); err != nil {
		t.Fatal(err)
	}
	m.extractor = json.NewExtractor(m.actor.Description().Fields, record.DefaultMaxDepth)
	m.replace()
	t.Cleanup(func() { m.instance.Close(); m.actor.Close() })
	return m
}

// replace goes on with a new instance.
func (m *model) replace() {
	next, err := m.actor.NewInstance()
	must.OK(m.t, err)
	if m.instance != nil {
		m.instance.Close()
	}
	m.instance = next
}

func (m *model) key(name string) uint32 {
	i := slices.IndexFunc(m.keys, func(k abi.Key) bool { return string(k.Key) == name })
	if i < 0 {
		d := m.actor.Description()
		i, m.keys = len(m.keys), append(m.keys,
			abi.Key{Key: []byte(name), Values: make([][]byte, len(d.Values)), Version: d.StateVersion})
	}
	return uint32(i)
}

// call makes a batch. Every key that has been seen is in it.
func (m *model) call(readings ...reading) *abi.Call {
	call := &abi.Call{Now: m.now, Collections: m.collections}
	for _, r := range readings {
		fields := make([]record.Value, len(m.actor.Description().Fields))
		if err := m.extractor.Extract([]byte(r.payload), fields); err != nil {
			m.t.Fatalf("%s: %v", r.payload, err)
		}
		for i := range fields {
			fields[i].Bytes = bytes.Clone(fields[i].Bytes)
		}
		rec := &record.Record{Time: r.time, Arrival: r.time + 1, Meta: r.meta}
		if !r.tombstone {
			rec.Payload = []byte(r.payload)
		}
		if r.watermark != 0 {
			m.watermark = r.watermark
		}
		call.Records = append(call.Records, abi.Record{
			Record: rec, KeyIndex: m.key(cmp.Or(r.key, "k")), Source: r.source, Watermark: m.watermark, Fields: fields,
		})
	}
	for i := range m.keys {
		m.keys[i].Watermark = m.watermark
	}
	call.Keys = m.keys
	return call
}

func (m *model) send(readings ...reading) {
	m.t.Helper()
	m.run(m.call(readings...))
}

func (m *model) run(call *abi.Call) {
	m.t.Helper()
	var effects abi.Effects
	must.OK(m.t, m.instance.Process(call, &effects))
	d := m.actor.Description()
	for i := range m.keys {
		m.keys[i].Version = d.StateVersion
	}
	for _, set := range effects.Values {
		m.keys[set.Key].Values[set.Index] = slices.Clone(set.Value)
		m.writes++
	}
	for _, set := range effects.Timers {
		m.keys[set.Key].Timers = set.Timers
	}
	for _, count := range effects.Counts {
		m.counts[d.Counters[count.Index]] += count.N
	}
	for _, emit := range effects.Emits {
		m.lines = append(m.lines, m.line(call, emit))
	}
}

// line shows an emit: its key, its cause if that is a timer or has a time, what it changes, and its payload.
func (m *model) line(call *abi.Call, e abi.Emit) string {
	var words []string
	if e.Cause.Record < 0 {
		words = append(words, string(call.Keys[e.Cause.Key].Key),
			fmt.Sprint([]string{"event@", "wall@"}[e.Cause.Clock], e.Cause.Time))
	} else if rec := call.Records[e.Cause.Record]; rec.Time == 0 {
		words = append(words, string(call.Keys[rec.KeyIndex].Key))
	} else {
		words = append(words, string(call.Keys[rec.KeyIndex].Key), fmt.Sprint("record@", rec.Time))
	}
	if e.Port > 0 {
		words = append(words, "port="+m.actor.Description().Ports[e.Port-1])
	}
	if e.Key != nil {
		words = append(words, "key="+string(e.Key))
	}
	if e.Time != record.NoTime {
		words = append(words, fmt.Sprint("time=", e.Time))
	}
	for _, h := range e.Meta {
		word := h.Name + "=null"
		if h.Value != nil {
			word = h.Name + "=" + strconv.Quote(string(h.Value))
		}
		if h.Local {
			word = "local:" + word
		}
		words = append(words, word)
	}
	switch {
	case e.Rejection != "":
		words = append(words, "rejected: "+e.Rejection)
	case e.Forward:
		words = append(words, "forwarded")
	case e.Payload == nil:
		words = append(words, "tombstone")
	default:
		words = append(words, string(e.Payload))
	}
	return strings.Join(words, " ")
}

// expect takes the lines so far. A wanted line that ends in "…" gives only the start.
func (m *model) expect(want ...string) {
	m.t.Helper()
	if !slices.EqualFunc(m.lines, want, func(got, want string) bool {
		start, cut := strings.CutSuffix(want, "…")
		return got == want || cut && strings.HasPrefix(got, start)
	}) {
		m.t.Errorf("got\n%.3000s\nwant\n%.3000s", strings.Join(m.lines, "\n"), strings.Join(want, "\n"))
	}
	m.lines = nil
}

type collections map[abi.Collection]map[string][]byte

func (s collections) Get(c abi.Collection, entry []byte) ([]byte, bool, error) {
	value, ok := s[c][string(entry)]
	return value, ok, nil
}

func (s collections) Put(c abi.Collection, entry, value []byte) error {
	if s[c] == nil {
		s[c] = map[string][]byte{}
	}
	s[c][string(entry)] = bytes.Clone(value)
	return nil
}

func (s collections) Delete(c abi.Collection, entry []byte) error {
	delete(s[c], string(entry))
	return nil
}

func (s collections) Scan(c abi.Collection, from []byte, reverse bool) (entry, value []byte, ok bool, err error) {
	entries := slices.Sorted(maps.Keys(s[c]))
	i, _ := slices.BinarySearch(entries, string(from))
	if reverse && len(from) == 0 {
		i = len(entries)
	}
	if reverse {
		i--
	}
	if i < 0 || i == len(entries) {
		return nil, nil, false, nil
	}
	return []byte(entries[i]), s[c][entries[i]], true, nil
}
