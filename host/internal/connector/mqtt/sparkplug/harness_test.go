package sparkplug

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

type proto = rig.Proto

// epoch is the node's time, in ms, when a test begins. The host's clock is an hour ahead of it.
const epoch = 1_780_000_000_000

// A plant is a Host with one edge node, and a store that each step commits to.
type plant struct {
	testing.TB
	host  *Host
	pages stream.Pages
	log   *rig.Capture
	// clock is the node's, in ms from epoch, and seq numbers its next message.
	clock, seq uint64
	// got describes what has come out, and written names the pages stored, since each was last looked at.
	got, written []string
}

func newPlant(t testing.TB) *plant {
	p := &plant{TB: t, pages: stream.Pages{}, log: &rig.Capture{}}
	p.restart()
	return p
}

func (p *plant) restart() {
	p.Helper()
	p.host = must.Get(New(Options{MaxSize: 1 << 16, Log: slog.New(slog.NewTextHandler(p.log, nil))}, p.pages))(p)
	p.host.Connected()
}

func (p *plant) publish(topic string, payload proto) {
	p.host.Receive(&record.Message{Payload: payload, Origin: record.Origin{Source: &record.Source{Name: topic}}},
		nanos(epoch+p.clock)+int64(time.Hour))
	p.commit()
}

// send publishes the node's next message. what is a verb, and perhaps /device.
func (p *plant) send(what string, metrics ...proto) {
	verb, device, _ := strings.Cut(what, "/")
	if verb == "NBIRTH" {
		p.seq = 0
	}
	payload := proto{}.Uint(1, epoch+p.clock).With(2, metrics...).Uint(3, p.seq%256)
	p.seq++
	p.publish(strings.TrimSuffix("spBv1.0/g/"+verb+"/n/"+device, "/"), payload)
}

// die publishes a will, which was written when the node connected.
func (p *plant) die(n uint64) {
	p.publish("spBv1.0/g/NDEATH/n", proto{}.Uint(1, epoch).With(2, bdSeq(n)))
}

func (p *plant) wait(d time.Duration) {
	for range d / Tick {
		p.clock += uint64(Tick.Milliseconds())
		p.host.Advance(Tick)
		p.commit()
	}
}

func (p *plant) commit() {
	b := p.host.Flush()
	defer b.Release()
	for _, m := range b.Messages {
		p.got = append(p.got, p.describe(m))
	}
	for range b.Rebirths {
		p.got = append(p.got, "rebirth")
	}
	maps.Copy(p.pages, b.Pages)
	maps.DeleteFunc(p.pages, func(_ string, page []byte) bool { return page == nil })
	p.written = slices.AppendSeq(p.written, maps.Keys(b.Pages))
}

// describe gives device/tag=value, and then whatever is not as usual. @ is the time, and ~ the event time.
func (p *plant) describe(m record.Message) string {
	if m.Err != nil {
		return "letter: " + strings.Join(strings.Fields(m.Err.Error())[:4], " ")
	}
	var r struct {
		Device, Tag, Quality string
		Time                 time.Time
		Value                json.RawMessage
	}
	must.OK(p, json.Unmarshal(m.Payload, &r))
	text := strings.TrimPrefix(fmt.Sprintf("%s/%s=%s %s", r.Device, r.Tag, r.Value, r.Quality), "/")
	text = strings.TrimSuffix(text, " good")
	if at := r.Time.UnixMilli() - epoch; at != int64(p.clock) {
		text += fmt.Sprint(" @", at)
	}
	if m.Time != r.Time.UnixNano() {
		text += fmt.Sprint(" ~", m.Time/1e6-epoch)
	}
	if _, gap := m.Meta.Get("brume_gap"); gap != (string(r.Value) == null) {
		p.Fatalf("%s has the metadata %v", text, m.Meta)
	}
	if _, historical := m.Meta.Get("sparkplug_historical"); historical {
		text += " historical"
	}
	return text
}

func (p *plant) expect(want ...string) {
	p.Helper()
	must.Equal(p, strings.Join(p.got, "\n"), strings.Join(want, "\n"))
	p.got = nil
}

const unborn = "letter: the message leaves names"

func named(name string, t datatype) proto { return proto{}.Text(1, name).Uint(4, uint64(t)) }
func bdSeq(n uint64) proto                { return named("bdSeq", uint64Type).Uint(11, n) }
func alias(n uint64) proto                { return proto{}.Uint(2, n) }

// declare and change are an Int16 in a birth, and in data.
func declare(name string, n uint64, value int16) proto {
	return append(named(name, int16Type), change(n, value)...)
}
func change(n uint64, value int16) proto { return alias(n).Uint(10, uint64(uint32(value))) }

// births sends those of the node, with its tag volts, and of its device press, with temp and bar.
func (p *plant) births() {
	p.send("NBIRTH", bdSeq(7), named(rebirthName, booleanType).Uint(14, 0), declare("volts", 1, 24))
	p.send("DBIRTH/press", declare("temp", 2, 20), declare("bar", 3, 5))
}

// born returns a plant whose births are a second old.
func born(t testing.TB) *plant {
	p := newPlant(t)
	p.births()
	p.expect("volts=24", "press/temp=20", "press/bar=5")
	p.wait(time.Second)
	return p
}
