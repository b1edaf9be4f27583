package pipeline

import (
	"cmp"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// The defaults of max_delay and idle_after.
const (
	defaultMaxDelay  = 5 * time.Second
	defaultIdleAfter = 10 * time.Second
)

// A Watermark says which records share a watermark.
type Watermark uint8

const (
	// AutoWatermark is the default. The input has one, which each actor holds back for keys whose clocks lag.
	AutoWatermark Watermark = iota
	// InputWatermark is one for all of the input's records.
	InputWatermark
	// KeyWatermark is one for each of the input's keys.
	KeyWatermark
)

var watermarks = []string{AutoWatermark: "auto", InputWatermark: "input", KeyWatermark: "per_key"}

func (w Watermark) String() string { return watermarks[w] }

// PerKey reports whether the input has watermark = "per_key".
func (in *Input) PerKey() bool { return in.Watermark == KeyWatermark }

func timeOption(in *Input) Option {
	var fields []string
	option := texts("time", &fields, "The field with the event time, or several that are joined by a space. "+
		"Default: the broker's timestamp, else the time of arrival.")
	set := option.set
	option.set = func(value any) error {
		if err := set(value); err != nil {
			return err
		}
		if in.Time = fields[0]; len(fields) > 1 {
			in.MoreTime = fields[1:]
		}
		return nil
	}
	return option
}

// Decoding returns the input's options that concern decoding.
func (in *Input) Decoding() decode.Options {
	return decode.Options{
		Format: in.Format, Each: in.Each, Key: in.Key,
		Time: in.Time, MoreTime: in.MoreTime, TimeFormat: in.TimeFormat, TimeZone: in.TimeZone,
	}
}

func timeOptions(in *Input) []Option {
	return []Option{
		choice("watermark", func(name string) { in.Watermark = Watermark(slices.Index(watermarks, name)) }, watermarks,
			"With `auto`, no device's clock makes another's records late. `input` is one watermark for all records, "+
				"and `per_key` one for each of the input's keys.").or("auto"),
		duration("max_delay", &in.MaxDelay, 0,
			"How far the watermark stays behind the latest time seen. Default: `"+defaultMaxDelay.String()+
				"`; for files, as far as their order needs; for times of arrival, `0s`."),
		duration("idle_after", &in.IdleAfter, 0,
			"How much silence advances the watermark, counted while the input is connected and caught up. "+
				"`0s` is never. "+
				"Default: `"+defaultIdleAfter.String()+"`, and never for a channel or where all inputs are files."),
		duration("key_idle_after", &in.KeyIdleAfter, 0,
			"With `watermark = \"auto\"`, how much silence advances one key's watermark. "+
				"Unset or `0s`, it is `idle_after`, or `"+defaultIdleAfter.String()+"` where that is never."),
		duration("max_ahead", &in.MaxAhead, 0,
			"A time further than this past the host's clock is an error. `0s` turns the check off.").or("24h"),
		integer("max_lead", &in.MaxLead, 1, 1e9,
			"How many records the input may read while its watermark is ahead of an input that it merges with.").
			or("100000"),
	}
}

// settleTime fills in the time options whose defaults depend on what the inputs read.
func (r *reader) settleTime(tables Table) {
	onlyFiles := true
	for _, in := range r.Inputs {
		if r.parser.Timing != nil {
			in.Component.Timing = r.parser.Timing(in.Component)
		}
		if formats.Of(in.Format).DecodedBy != "" {
			in.Component.Timing.Stamped = true
		}
		onlyFiles = onlyFiles && in.Component.ReadsFiles()
	}
	for _, in := range r.Inputs {
		table, _ := tables[in.Name].(Table)
		channel := in.Component.IsChannel()
		if table["key_idle_after"] != nil && in.Watermark != AutoWatermark {
			r.fail(in.Path("key_idle_after"), "works only with the default watermark; remove one of the two")
		}
		if channel && in.MaxDelay != 0 && in.Watermark != AutoWatermark {
			r.fail(in.Path("max_delay"), "the channel brings this watermark with it; remove max_delay")
		}
		// Times of arrival all come from this host's clock, and in order.
		onArrival := in.Time == "" && !channel && !in.Component.Timing.Stamped
		if onArrival && in.Watermark == AutoWatermark {
			in.Watermark = InputWatermark
		}
		if table["max_delay"] == nil && !onArrival {
			if in.AnyOrder = in.Component.ReadsFiles(); !in.AnyOrder {
				in.MaxDelay = defaultMaxDelay
			}
		}
		// A channel's silence may be an outage at the sender, which sends its own input's silence as watermarks.
		if table["idle_after"] == nil && !channel && !onlyFiles {
			in.IdleAfter = defaultIdleAfter
		}
		if in.KeyIdleAfter == 0 {
			in.KeyIdleAfter = cmp.Or(in.IdleAfter, defaultIdleAfter)
		}
	}
}

// Timing is what the defaults of an input's time options depend on.
type Timing struct {
	// Files says that the input reads nothing but files, to their end.
	Files bool
	// Stamped says that it, or an input inside it, gives its messages an event time.
	Stamped bool
}

// ReadsFiles reports whether an input reads nothing but files, to their end.
func (c Component) ReadsFiles() bool { return c.Timing.Files }

// Inputs returns the inputs inside one such as broker, sequence, batched or read_until.
func (c Component) Inputs() (inner []Component) {
	for _, option := range []string{"inputs", "input", "child"} {
		for _, item := range AsList(c.Options[option]) {
			table, _ := item.(Table)
			for name, value := range table {
				if options, ok := value.(Table); ok {
					inner = append(inner, Component{Name: name, Options: options})
				}
			}
		}
	}
	return inner
}

// Upstream returns the inputs whose records can reach an input or actor.
func (p *Pipeline) Upstream(node string) []*Input {
	feeds := map[string]bool{node: true}
	for _, a := range slices.Backward(p.Actors) {
		for _, port := range a.From {
			feeds[port.Node] = feeds[port.Node] || feeds[a.Name]
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Inputs), func(in *Input) bool { return !feeds[in.Name] })
}
