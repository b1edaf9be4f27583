package benthos

import (
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/format/json"
)

// A mapping is a Bloblang mapping as a step. Decoding JSON is most of a mapping's
// cost, so it decodes only the members that the mapping can reach. In doubt it decodes more.
type mapping struct {
	executor *bloblang.Executor
	// raw is true if the mapping may read the payload's bytes.
	raw bool
	// members is nil if it may read any member.
	members map[string]string

	text  string
	log   *slog.Logger
	first sync.Once
}

var (
	// What reads the bytes, or runs Bloblang that is not in the text.
	readsBytes = regexp.MustCompile(`\b(content|bloblang|import)\b|\bfrom\s*"`)
	// What reads the whole document: json(), a match with no subject, and a name for the context.
	readsAll = regexp.MustCompile(`\bjson\b|\bmatch\s*[{#]|->`)
	// The keyword `this` reads it all too, unless a member follows, and not a method.
	thisAndMember = regexp.MustCompile(`\bthis\b(\.\w+\s*\(?)?`)
	word          = regexp.MustCompile(`\w+`)
)

func newMapping(text string, executor *bloblang.Executor, log *slog.Logger) *mapping {
	m := &mapping{executor: executor, raw: readsBytes.MatchString(text), text: text, log: log}
	if readsAll.MatchString(text) {
		return m
	}
	for _, use := range thisAndMember.FindAllString(text, -1) {
		if use == "this" || use[len(use)-1] == '(' {
			return m
		}
	}
	// Any word may be a member, since "this." may be left out.
	m.members = map[string]string{}
	for _, name := range word.FindAllString(text, -1) {
		m.members[name] = name
	}
	return m
}

func (m *mapping) decode(payload []byte) map[string]any {
	if m.first.Do(func() { m.warnOfDots(payload) }); m.raw {
		return nil
	}
	object, err := decodeObject(payload, m.members)
	if err != nil {
		return nil // Benthos says what is wrong, if the mapping needs an object at all.
	}
	return object
}

// warnOfDots explains the null that a column such as Motor.Speed gives: all else in Brume tries the whole name first.
func (m *mapping) warnOfDots(payload []byte) {
	_ = json.Members(payload, func(name, _ []byte) error { // Only an object has names.
		if text := string(name); strings.Contains(text, ".") && strings.Contains(m.text, "this."+text) {
			m.log.Warn("to Bloblang this." + text +
				" is a path, but the record has a field with that whole name; write this." + strconv.Quote(text))
		}
		return nil
	})
}

func (m *mapping) apply(dst service.MessageBatch, msg *service.Message) (service.MessageBatch, error) {
	result, err := msg.BloblangQuery(m.executor)
	if result == nil {
		return dst, err
	}
	return append(dst, result), nil
}

func (m *mapping) close() {}
