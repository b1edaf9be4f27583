package manifest

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// maxSearch bounds the entries that search visits. That covers every ordered subset of a list of 8, every subset of a
// table of 16, and one or two edits of longer ones.
const maxSearch = 100_000_000

// maxTried bounds the memory of search, in entries.
const maxTried = 4_000_000

// entries is a param that is a list, or a table in the order of its names.
type entries struct {
	values []any
	// names is nil for a list.
	names []string
	// texts has the JSON of each, as digest sees it.
	texts [][]byte
}

func entriesOf(param any) (e entries, ok bool) {
	switch param := param.(type) {
	case []any:
		e.values = param
	case pipeline.Table:
		e.names = slices.Sorted(maps.Keys(param))
		for _, name := range e.names {
			e.values = append(e.values, param[name])
		}
	default:
		return e, false
	}
	for i, value := range e.values {
		var text []byte
		if e.names != nil {
			text, _ = json.Marshal(e.names[i])
			text = append(text, ':')
		}
		body, _ := json.Marshal(value) // Only NaN fails, and then no digest matches.
		e.texts = append(e.texts, append(text, body...))
	}
	return e, true
}

// A choice is an ordered subset of the entries, by index. It is made of runes so that it converts to a map key.
type choice []rune

func (e entries) all() (c choice) {
	for i := range e.values {
		c = append(c, rune(i))
	}
	return c
}

func (e entries) digest(c choice) string {
	brackets := "[]"
	if e.names != nil {
		brackets = "{}"
	}
	text := []byte{brackets[0]}
	for n, i := range c {
		if n > 0 {
			text = append(text, ',')
		}
		text = append(text, e.texts[i]...)
	}
	return digestOf(append(text, brackets[1]))
}

// beginsWith reports whether some prefix of the entries has the digest.
func (e entries) beginsWith(digest string) bool {
	all := e.all()
	return slices.ContainsFunc(all, func(n rune) bool { return e.digest(all[:n]) == digest })
}

// search recovers the earlier value of a param from its digest, provided that entries have only been added or moved
// since. It tries the fewest edits first.
func (e entries) search(digest string) (param any, found bool) {
	queue, tried, work := []choice{e.all()}, map[string]bool{}, 0
	for ; len(queue) > 0; queue = queue[1:] {
		for c := range e.undo(queue[0]) {
			if work += len(c); work > maxSearch || len(tried)*len(e.values) > maxTried {
				return nil, false
			}
			if tried[string(c)] {
				continue
			}
			if e.digest(c) == digest {
				return e.param(c), true
			}
			tried[string(c)], queue = true, append(queue, slices.Clone(c))
		}
	}
	return nil, false
}

// undo yields what c may have been one edit earlier. Each is valid until the next.
func (e entries) undo(c choice) iter.Seq[choice] {
	return func(yield func(choice) bool) {
		was := make(choice, 0, len(c))
		try := func(parts ...choice) bool {
			was = was[:0]
			for _, part := range parts {
				was = append(was, part...)
			}
			return yield(was)
		}
		for n := 1; n < len(c); n++ { // n entries were added in a row.
			for i := 0; i+n <= len(c); i++ {
				if !try(c[:i], c[i+n:]) {
					return
				}
			}
		}
		if e.names != nil {
			return
		}
		if was = append(was[:0], c...); len(c) > 2 {
			if slices.Reverse(was); !yield(was) {
				return
			}
		}
		for j := range c { // One was moved up or down, or two were exchanged.
			for i := range j {
				if !try(c[:i], c[i+1:j+1], c[i:i+1], c[j+1:]) || !try(c[:i], c[j:j+1], c[i:j], c[j+1:]) ||
					!try(c[:i], c[j:j+1], c[i+1:j], c[i:i+1], c[j+1:]) {
					return
				}
			}
		}
	}
}

func (e entries) param(c choice) any {
	list, table := []any{}, pipeline.Table{}
	for _, i := range c {
		if list = append(list, e.values[i]); e.names != nil {
			table[e.names[i]] = e.values[i]
		}
	}
	if e.names != nil {
		return table
	}
	return list
}
