package cases

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// maxCount bounds the readings of one step.
const maxCount = 100_000_000

// standIn says how to imitate an input.
func (f *File) standIn(in *pipeline.Input) connector.StandIn {
	return f.connectors.Inputs[in.Component.Name].StandIn
}

// readFeed reads step t of case c, which has the defaults for where the messages come from.
func (r *reader) readFeed(c, t table) *feed {
	owner := func(key string) table {
		if !t.has(key) && c.has(key) {
			return c
		}
		return t
	}
	f := &feed{input: r.input(owner("input"), "input"), timestamp: get(r, owner("timestamp"), "timestamp", asTime)}
	in := r.spec.Inputs[f.input]
	f.format, f.byName = in.Format, in.Format.Name == ""
	standIn := r.standIn(in)
	if standIn.Format != nil {
		f.format = standIn.Format(in.Component.Options, in.Format)
	}
	switch {
	case t.has("count"):
		if f.count = get(r, t, "count", pipeline.AsInt); standIn.Generate == nil {
			r.fail(t.at("count"), "takes readings from a simulator, and input %s is %s; use send or file",
				in.Name, in.Component.Name)
		} else if f.count < 1 || f.count > maxCount {
			r.fail(t.at("count"), "must be from 1 to %d", maxCount)
		}
	case t.has("file"):
		if f.file = get(r, t, "file", pipeline.AsText); !filepath.IsAbs(f.file) {
			f.file = filepath.Join(filepath.Dir(r.Path), f.file)
		}
		if info, err := os.Stat(f.file); err != nil || !info.Mode().IsRegular() {
			r.fail(t.at("file"), "%s is not a file; its path starts at the cases' folder", f.file)
		}
		f.format = formats.ForFile(f.file, in.Format)
	case t.has("base64"):
		r.readBase64(t, f)
	default:
		r.readSend(t, f)
	}
	r.address(owner, f)
	return f
}

func (r *reader) readBase64(t table, f *feed) {
	if f.format.Text("schema_registry.url") != "" {
		r.fail(t.at("base64"), "the input needs its schema registry to read these; write the records as JSON with send")
	}
	for path, value := range elements(t.at("base64"), t.values["base64"]) {
		text, ok := value.(string)
		payload, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if !ok || err != nil {
			r.fail(path, "expected a message in Base64, such as \"AAEC/w==\", not %.60s", describe(value))
		}
		f.messages = append(f.messages, payload)
	}
}

func (r *reader) readSend(t table, f *feed) {
	// Nobody writes a binary format by hand, and a table is a record whatever the input's format.
	asJSON, tables := formats.Of(f.format).Binary, 0
	if text, ok := t.values["send"].(string); ok {
		f.text = text
	} else {
		for path, value := range elements(t.at("send"), t.values["send"]) {
			if _, ok := value.(map[string]any); ok {
				tables++
			}
			f.messages = append(f.messages, r.payload(path, value))
		}
	}
	if asJSON || formats.Of(f.format).NewDecoder != nil && tables > 0 {
		f.format = jsonFormat(f.format)
	}
}

func jsonFormat(f record.Format) record.Format {
	return record.Format{Name: record.FormatJSON, MaxSize: f.MaxSize, MaxDepth: f.MaxDepth}
}

// address gives a feed the origin and metadata that its input would.
func (r *reader) address(owner func(key string) table, f *feed) {
	in := r.spec.Inputs[f.input]
	standIn := r.standIn(in)
	text := func(key string) string { return get(r, owner(key), key, asScalar) }
	a := connector.Address{Topic: text("topic"), Topics: connector.Texts(in.Component.Options[standIn.Topics])}
	if a.Topic == "" && len(a.Topics) == 1 && !strings.ContainsAny(a.Topics[0], "+#{,$") {
		a.Topic = a.Topics[0]
	}
	if slices.Contains(standIn.Keys, "partition") {
		a.Partition = get(r, owner("partition"), "partition", pipeline.AsInt)
	}
	if slices.Contains(standIn.Keys, "key") && owner("key").has("key") {
		a.Key = []byte(text("key"))
	}
	if f.file != "" {
		a.File = text("file")
	}
	if standIn.Describe != nil {
		var err error
		f.source, f.meta, err = standIn.Describe(a)
		if key, ok := errors.AsType[*connector.OptionError](err); ok {
			r.fail(owner(key.Option).at(key.Option), "%v", key.Err)
		} else if err != nil {
			r.fail(owner("topic").path, "%v", err)
		}
	}
	f.source, f.offset = cmp.Or(f.source, &record.Source{Name: in.Name, Unit: "message"}), standIn.Offset
	for _, key := range []string{"topic", "key", "partition"} {
		if slices.Contains(standIn.Keys, key) {
			continue
		}
		// A case's default may be meant for another input.
		if t := owner(key); t.has(key) && (!t.has("step") || len(r.spec.Inputs) == 1) {
			r.fail(t.at(key), "input %s is %s, whose messages have no %s; "+
				"for other metadata use meta = { name = \"value\" }", in.Name, in.Component.Name, key)
		}
	}
	extra := r.texts(owner("meta"), "meta")
	for _, name := range slices.Sorted(maps.Keys(extra)) {
		if i := slices.IndexFunc(f.meta, func(h record.Header) bool { return h.Name == name }); i >= 0 {
			f.meta[i].Value = []byte(extra[name])
		} else {
			f.meta = append(f.meta, record.Header{Name: name, Value: []byte(extra[name])})
		}
	}
}
