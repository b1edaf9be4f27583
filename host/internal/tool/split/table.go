package split

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// lineWidth is where a table or a list stops being written on one line.
const lineWidth = 120

// A table is a TOML table that keeps its order. Its values are tables, []any and the parser's scalars.
type table []entry

type entry struct {
	key   string
	value any
}

// ordered turns what the parser gave into tables.
func ordered(doc *pipeline.Document, path []string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		t := table{}
		for _, key := range doc.Keys(path, v) {
			t = append(t, entry{key, ordered(doc, pipeline.Below(path, key), v[key])})
		}
		return t
	case []any, []map[string]any:
		list := []any{}
		for i, item := range pipeline.AsList(v) {
			list = append(list, ordered(doc, pipeline.Below(path, strconv.Itoa(i)), item))
		}
		return list
	}
	return value
}

func listOf(items []string) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func (t table) index(key string) int {
	return slices.IndexFunc(t, func(e entry) bool { return e.key == key })
}

func (t table) get(key string) any {
	if i := t.index(key); i >= 0 {
		return t[i].value
	}
	return nil
}

func (t table) table(key string) table {
	inner, _ := t.get(key).(table)
	return inner
}

// with returns a copy in which key has that value.
func (t table) with(key string, value any) table {
	t = slices.Clone(t)
	if i := t.index(key); i >= 0 {
		t[i].value = value
		return t
	}
	return append(t, entry{key, value})
}

func (t table) without(keys ...string) table {
	return slices.DeleteFunc(slices.Clone(t), func(e entry) bool { return slices.Contains(keys, e.key) })
}

// mapTexts returns a copy of a value with each text replaced. A list's elements have the list's path.
func mapTexts(path []string, value any, change func(path []string, text string) string) any {
	switch v := value.(type) {
	case string:
		return change(path, v)
	case table:
		t := make(table, len(v))
		for i, e := range v {
			t[i] = entry{e.key, mapTexts(pipeline.Below(path, e.key), e.value, change)}
		}
		return t
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = mapTexts(path, item, change)
		}
		return list
	}
	return value
}

// variablesIn lists the variables that a value uses, in order.
func variablesIn(value any) (names []string) {
	mapTexts(nil, value, func(_ []string, text string) string {
		names = append(names, pipeline.Variables(text)...)
		return text
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// appendDocument writes a pipeline, with a header for each node.
func appendDocument(text []byte, doc table) []byte {
	for _, e := range doc {
		switch inner, isTable := e.value.(table); {
		case !isTable:
			text = fmt.Appendf(text, "%s = %s\n", tomlKey(e.key), inline(e.value))
		case e.key == "state":
			text = appendTable(text, e.key, inner)
		default:
			for _, n := range inner {
				text = appendTable(text, e.key+"."+tomlKey(n.key), n.value.(table))
			}
		}
	}
	return text
}

func appendTable(text []byte, header string, t table) []byte {
	var pairs []byte
	var long table
	for _, e := range t {
		key, value := tomlKey(e.key), inline(e.value)
		fits := len(key)+len(value) < lineWidth
		switch v := e.value.(type) {
		case table:
			if !fits {
				long = append(long, e)
				continue
			}
		case []any:
			if !fits {
				value = "[\n  " + strings.Join(inlineEach(v), ",\n  ") + ",\n]"
			}
		case string:
			if strings.Contains(v, "\n") && !strings.Contains(v+"'", "''") &&
				isPrintable(strings.NewReplacer("\n", "", "\t", "").Replace(v)) {
				value = "'''\n" + v + "'''"
			}
		}
		pairs = fmt.Appendf(pairs, "%s = %s\n", key, value)
	}
	if pairs != nil || long == nil {
		text = fmt.Appendf(text, "\n[%s]\n%s", header, pairs)
	}
	for _, e := range long {
		text = appendTable(text, header+"."+tomlKey(e.key), e.value.(table))
	}
	return text
}

func inline(value any) string {
	switch v := value.(type) {
	case table:
		if len(v) == 0 {
			return "{}"
		}
		pairs := make([]string, len(v))
		for i, e := range v {
			pairs[i] = tomlKey(e.key) + " = " + inline(e.value)
		}
		return "{ " + strings.Join(pairs, ", ") + " }"
	case []any:
		return "[" + strings.Join(inlineEach(v), ", ") + "]"
	case string:
		if strings.ContainsAny(v, `"\`) && !strings.Contains(v, "'") && isPrintable(v) {
			return "'" + v + "'"
		}
	}
	pair, _ := toml.Marshal(map[string]any{"v": value}) // It takes any scalar that the parser gave.
	return strings.TrimSuffix(strings.TrimPrefix(string(pair), "v = "), "\n")
}

func inlineEach(list []any) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = inline(item)
	}
	return texts
}

func tomlKey(key string) string {
	if pipeline.CheckName(key) == nil {
		return key
	}
	return inline(key)
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
