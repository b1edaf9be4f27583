package sparkplug

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/host/internal/format/json"
)

const (
	// maxText bounds the records of one Batch, each of which repeats names that its message has only once.
	maxText = 64 << 20
	// maxNamed is how many failed tags one Batch names in the log. The API has the others.
	maxNamed = 20
)

var errText = fmt.Errorf("the message's records would take more than %d MiB; send fewer metrics at a time", maxText>>20)

// A Batch is what a Host has made of some messages.
type Batch struct {
	// Messages are records as JSON, and whole messages with the Err that makes them dead letters.
	Messages []record.Message
	// Pages belong in the commit that covers the messages. If MustWrite, they are reason enough for one.
	Pages     stream.Pages
	MustWrite bool
	// Rebirths are the topics to publish a RebirthRequest to.
	Rebirths []string

	text   []byte
	failed int
}

var spareBatches = sync.Pool{New: func() any { return new(Batch) }}

func newBatch() *Batch { return spareBatches.Get().(*Batch) }

// Release lets the batch's memory be used again.
func (b *Batch) Release() {
	if cap(b.text) <= 4*stream.MaxBytes {
		clear(b.Messages)
		*b = Batch{Messages: b.Messages[:0], text: b.text[:0]}
		spareBatches.Put(b)
	}
}

func opening(a address) []byte {
	text := json.AppendString([]byte(`{"group":`), []byte(a.group))
	text = json.AppendString(append(text, `,"node":`...), []byte(a.node))
	text = json.AppendString(append(text, `,"device":`...), []byte(a.device))
	return append(text, `,"tag":`...)
}

// write makes a record of each metric, and reports whether the birth, which may be nil, had them all. If some cannot
// be read, the message also becomes a dead letter. born is the event time of a birth, and 0 for data.
func (d *device) write(in arrival, b *birth, born int64) (declared bool) {
	// levels has the templates that the next metric may be inside, whose time and flags it inherits.
	var levels [maxNesting + 2]struct {
		*definition
		reading
	}
	if levels[0].time = cmp.Or(in.time, in.now); b != nil {
		levels[0].definition = &b.root
	} else {
		levels[0].definition = new(rootOf(d.address))
	}
	var unread error
	w, newest := d.writer(in.Message), int64(0)
	declared = true
	for i := range in.metrics {
		m := &in.metrics[i]
		outer := &levels[m.depth]
		if levels[m.depth+1].definition = nil; outer.definition == nil {
			continue
		}
		if len(w.out.text) > maxText {
			unread = errText
			break
		}
		t := outer.find(m)
		if t == nil {
			var err error
			if t, err = undeclared(outer.definition, m, b != nil); err != nil {
				declared, unread = false, cmp.Or(unread, err)
				continue
			}
			declared = declared && t.internal
		}
		r := reading{
			time: cmp.Or(m.time, outer.time), quality: cmp.Or(m.quality, outer.quality),
			historical: m.historical || outer.historical,
		}
		if r.event = r.time; !r.historical {
			r.event = d.settle(max(r.time, born))
			newest = max(newest, r.event)
		}
		switch {
		case t.internal:
		case m.form == templateValue:
			levels[m.depth+1].definition, levels[m.depth+1].reading = t, r
		case m.form == noValue && t.datatype == templateType:
			for member := range t.tags() {
				w.write(member, r, &m.value, unknownType)
			}
		default:
			w.write(t, r, &m.value, cmp.Or(m.datatype, t.datatype))
		}
	}
	if d.newest = cmp.Or(newest, d.newest); unread != nil {
		w.host.reject(in.Message, unread)
	}
	return declared
}

var (
	errUnborn = errors.New("the message leaves names or data types to a birth, and none is known to hold for it; " +
		"later ones are read once the node has sent its births again")
	errNameless = errors.New("a metric has neither a name nor an alias")
)

// undeclared defines a metric that no birth has, if it says enough of itself.
func undeclared(parent *definition, m *metric, hasBirth bool) (*definition, error) {
	switch {
	case len(m.name) > 0 && (m.datatype != unknownType || !m.needsType()):
		if t := parent.member(m.name); t != nil {
			return t, nil
		}
		return nil, errLongName
	case len(m.name) == 0 && !m.hasAlias:
		return nil, errNameless
	case !hasBirth:
		return nil, errUnborn
	case len(m.name) > 0:
		return nil, fmt.Errorf("the metric %.100q has no data type, and is not in the birth", m.name)
	}
	return nil, fmt.Errorf("the birth gives the alias %d to no metric, or to several", m.alias)
}

// A reading is what a record says besides its tag and value.
type reading struct {
	// time is the record's field, and event its event time.
	time, event int64
	quality     tag.Quality
	historical  bool
}

// A writer makes the records that one message leads to.
type writer struct {
	host    *Host
	out     *Batch
	opening []byte
	cause   *record.Message
	// metas has the cause's metadata with each combination of the two flags, once that has been needed.
	metas [4]record.Meta
	// stamp is the text of the time stamped. Most of a message's metrics share one.
	stamp   []byte
	stamped int64
}

func (d *device) writer(cause *record.Message) writer {
	return writer{host: d.parent.host, out: d.parent.host.out, opening: d.opening, cause: cause}
}

func (w *writer) stale(t *definition, at int64) {
	w.write(t, reading{time: at, event: at, quality: tag.Stale}, &value{}, unknownType)
}

var errBadQuality = errors.New("its node says that its quality is bad")

func (w *writer) write(t *definition, r reading, v *value, as datatype) {
	start := len(w.out.text)
	text := append(append(append(w.out.text, w.opening...), t.quoted...), `,"time":"`...)
	if at := len(text); w.stamp != nil && w.stamped == r.time {
		text = append(text, w.stamp...)
	} else {
		text = record.AppendTime(text, r.time)
		w.stamp, w.stamped = text[at:], r.time
	}
	text = append(text, `","value":`...)
	at := len(text)
	var err error
	switch r.quality {
	case tag.Bad:
		err = errBadQuality
	case tag.Stale:
		text = append(text, null...)
	default:
		text, err = v.appendJSON(text, as, start+w.host.options.MaxSize)
	}
	if err != nil {
		text, r.quality = append(text[:at], null...), tag.Bad
	}
	isNull := text[at] == 'n'
	if !r.historical {
		w.show(t, r, text[at:], err)
	}
	text = append(append(append(text, `,"quality":"`...), r.quality.String()...), `"}`...)
	w.out.text, w.out.Messages = text, append(w.out.Messages, record.Message{
		Payload: slices.Clip(text[start:]), Time: r.event, Origin: w.cause.Origin, Meta: w.meta(isNull, r.historical),
	})
}

// show puts a value on the board, and logs each tag's first failure.
func (w *writer) show(t *definition, r reading, value []byte, failure error) {
	if failure == nil {
		w.host.Board.Set(t.label, r.time, value, r.quality)
	} else if w.host.Board.Fail(t.label, r.time, failure.Error()) {
		if w.out.failed++; w.out.failed <= maxNamed {
			w.host.options.Log.Warn("a tag has no value", "tag", t.label, "cause", failure)
		}
	}
}

// flags are local metadata. The first tells windows that a record's null ends the value that held.
var flags = [...]record.Meta{
	1: {gapHeader}, 2: {historicalHeader}, 3: {gapHeader, historicalHeader},
}

var (
	gapHeader        = connector.LocalHeader("brume_gap", "true")
	historicalHeader = connector.LocalHeader("sparkplug_historical", "true")
)

func (w *writer) meta(isNull, historical bool) record.Meta {
	i := 0
	if isNull {
		i |= 1
	}
	if historical {
		i |= 2
	}
	if i == 0 {
		return w.cause.Meta
	}
	if w.metas[i] == nil {
		w.metas[i] = slices.Concat(flags[i], w.cause.Meta)
	}
	return w.metas[i]
}
