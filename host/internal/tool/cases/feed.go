package cases

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/core/record"
)

const (
	simulator = "simulator"
	// maxCount bounds the readings of one step.
	maxCount = 100_000_000
)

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
	f.format = in.Format
	if paths := textList(in.Component.Options["paths"]); in.Component.Name == "file" && len(paths) > 0 {
		f.format = file.FormatOf(paths[0], in.Format)
	}
	switch {
	case t.has("count"):
		if f.count = get(r, t, "count", pipeline.AsInt); in.Component.Name != simulator {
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
		f.format = file.FormatOf(f.file, in.Format)
	case t.has("base64"):
		r.readBase64(t, f)
	default:
		r.readSend(t, f)
	}
	r.address(owner, f)
	return f
}

func (r *reader) readBase64(t table, f *feed) {
	if f.format.Registry.URL != "" {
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
	// Nobody writes Avro by hand, and a table is a record whatever the input's format.
	asJSON, tables := f.format.Name == record.FormatAvro, 0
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
	if asJSON || f.format.Name == record.FormatCSV && tables > 0 {
		f.format = jsonFormat(f.format)
	}
}

func jsonFormat(f record.Format) record.Format {
	return record.Format{Name: record.FormatJSON, MaxSize: f.MaxSize, MaxDepth: f.MaxDepth}
}

// address gives a feed the origin and metadata that its input would.
func (r *reader) address(owner func(key string) table, f *feed) {
	in := r.spec.Inputs[f.input]
	text := func(key string) string { return get(r, owner(key), key, asScalar) }
	topic, topics := text("topic"), textList(in.Component.Options["topics"])
	if topic == "" && len(topics) == 1 && !strings.ContainsAny(topics[0], "+#{,$") {
		topic = topics[0]
	}
	f.source = &record.Source{Name: in.Name, Unit: "message"}
	misplaced := []string{"topic", "key", "partition"}
	switch in.Component.Name {
	case "mqtt":
		var err error
		if f.meta, err = mqtt.Meta(topics, topic); topic == "" {
			r.fail(owner("topic").path, "topic is missing; give one that matches %s", strings.Join(topics, " or "))
		} else if err != nil {
			r.fail(owner("topic").at("topic"), "%v", err)
		}
		f.source, misplaced = &record.Source{Name: topic}, misplaced[1:]
	case "kafka":
		if topic == "" {
			r.fail(owner("topic").path, "topic is missing; say which of the input's topics this is")
		}
		partition := strconv.FormatInt(get(r, owner("partition"), "partition", pipeline.AsInt), 10)
		f.source, misplaced = &record.Source{
			Name: topic + " partition " + partition, Unit: "offset", Partition: topic + "/" + partition,
		}, nil
		f.meta = record.Meta{
			{Name: "kafka_key", Local: true}, local("kafka_topic", topic), local("kafka_partition", partition),
		}
		if owner("key").has("key") {
			f.meta[0] = local("kafka_key", text("key"))
		}
	case "file":
		if f.file != "" {
			f.meta = record.Meta{local("path", text("file"))}
		}
	}
	for _, key := range misplaced {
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

func local(name, value string) record.Header {
	return record.Header{Name: name, Value: []byte(value), Local: true}
}

func textList(option any) (list []string) {
	for _, value := range elements(nil, option) {
		list = append(list, fmt.Sprint(value))
	}
	return list
}
