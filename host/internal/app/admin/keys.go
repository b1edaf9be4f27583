package admin

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

func findKeyed(s store.Reader, name string) (manifest.Kind, error) {
	m, err := manifest.Load(s)
	if err != nil {
		return "", err
	}
	node, err := find(m, name)
	if node.Kind == manifest.Output {
		err = refuse("%s is an output, which has no keys; leave it out to see its backlog", name)
	}
	return node.Kind, err
}

// EachKey visits a node's keys in their stored order. A key is valid only during the visit.
func EachKey(s store.Reader, node string, visit func(key []byte) error) error {
	if _, err := findKeyed(s, node); err != nil {
		return err
	}
	prefix := store.Keyed.Of(node)
	return store.Each(s, store.Prefix(prefix), func(key, _ []byte) error {
		return visit(key[min(len(prefix)+1, len(key)):])
	})
}

// AppendName appends a JSON member that holds text, or under NAME_hex bytes that are not text.
func AppendName(dst []byte, name string, value []byte) []byte {
	if !utf8.Valid(value) || bytes.ContainsFunc(value, func(r rune) bool { return r < '\t' }) {
		name, value = name+"_hex", hex.AppendEncode(nil, value)
	}
	return json.AppendString(append(json.AppendString(dst, []byte(name)), ':'), value)
}

// WriteKey writes one key's values, timers and collections as a JSON object, on one line or indented.
func WriteKey(w io.Writer, s store.Reader, node string, key []byte, indent bool) error {
	kind, err := findKeyed(s, node)
	if err != nil {
		return err
	}
	return writeKey(w, s, kind, node, key, indent)
}

// WriteActorKey is WriteKey, on one line, for a store that need hold nothing but that key of an actor.
func WriteActorKey(w io.Writer, s store.Reader, actor string, key []byte) error {
	return writeKey(w, s, manifest.Actor, actor, key, false)
}

func writeKey(w io.Writer, s store.Reader, kind manifest.Kind, node string, key []byte, indent bool) error {
	stored, err := s.Get(store.AppendKeyedKey(store.Keyed.Of(node), key))
	if err != nil {
		return err
	}
	if stored == nil {
		return refuse("%s has no state for the key %q; leave the key out to list those that it has", node, key)
	}
	state, err := store.ParseKeyState(stored, nil)
	if err != nil {
		return err
	}
	p := &printer{out: bufio.NewWriter(w), indent: indent}
	p.open("{")
	p.item(AppendName(nil, "key", key))
	if kind == manifest.Input {
		p.item(appendTime([]byte(`"watermark":`), engine.KeyWatermark(state)))
	} else if err = p.state(state); err == nil {
		err = p.collections(s, node, key)
	}
	if err != nil {
		return err
	}
	p.close("}\n")
	return p.out.Flush()
}

func appendTime(dst []byte, t int64) []byte {
	return append(record.AppendTime(append(dst, '"'), t), '"')
}

// A printer streams JSON, since a collection may not fit in memory. Its writer keeps the first error for Flush.
type printer struct {
	out    *bufio.Writer
	indent bool
	depth  int
	// filled says that the innermost list or object has an item.
	filled bool
}

func (p *printer) newLine() {
	if p.indent {
		_, _ = p.out.WriteString("\n" + strings.Repeat("  ", p.depth))
	}
}

func (p *printer) item(text []byte) {
	if p.filled {
		_ = p.out.WriteByte(',')
	}
	if p.filled = true; p.depth > 0 {
		p.newLine()
	}
	_, _ = p.out.Write(console.AppendPlainJSON(nil, text))
}

func (p *printer) open(text string) {
	p.item([]byte(text))
	p.depth, p.filled = p.depth+1, false
}

func (p *printer) close(text string) {
	if p.depth--; p.filled {
		p.newLine()
	}
	_, _ = p.out.WriteString(text)
	p.filled = true
}

func (p *printer) state(state store.KeyState) error {
	p.item(strconv.AppendUint([]byte(`"state_version":`), uint64(state.Version), 10))
	if state.Expires != 0 {
		p.item(appendTime([]byte(`"expires":`), state.Expires))
	}
	if state.Clocked() && state.Clock.Watermark != record.NoTime {
		p.item(appendTime([]byte(`"watermark":`), state.Clock.Watermark))
	}
	p.open(`"values":{`)
	for i, name := range state.Names {
		text, err := abi.AppendJSON(append(json.AppendString(nil, []byte(name)), ':'), state.Values[i])
		if err != nil {
			return err
		}
		p.item(text)
	}
	p.close("}")
	p.open(`"timers":[`)
	for _, timer := range state.Timers {
		clock := `,"clock":"event","time":`
		if timer.Clock == record.WallClock {
			clock = `,"clock":"wall","time":`
		}
		text := append(strconv.AppendUint([]byte(`{"id":`), uint64(timer.ID), 10), clock...)
		p.item(append(appendTime(text, timer.Time), '}'))
	}
	p.close("]")
	return nil
}

func (p *printer) collections(s store.Reader, node string, key []byte) error {
	p.open(`"collections":{`)
	space, opening := store.Collections.Of(node), ""
	err := store.Each(s, store.Prefix(store.AppendScoped(space, key)), func(key, stored []byte) error {
		name, entry, value, err := engine.ParseCollection(key[len(space):], stored)
		if err != nil {
			return err
		}
		if next := string(json.AppendString(nil, name)) + ":["; next != opening {
			if opening != "" {
				p.close("]")
			}
			opening = next
			p.open(opening)
		}
		text := AppendName([]byte("{"), "entry", entry)
		if len(value) > 0 {
			text, err = abi.AppendJSON(append(text, `,"value":`...), value)
		}
		p.item(append(text, '}'))
		return err
	})
	if opening != "" {
		p.close("]")
	}
	p.close("}")
	return err
}
