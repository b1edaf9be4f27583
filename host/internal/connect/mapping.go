package connect

import (
	"regexp"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
)

// A mapping is a Bloblang mapping as a step. Decoding JSON is most of a mapping's
// cost, so it decodes only the members that the mapping can reach. It errs towards more.
type mapping struct {
	executor *bloblang.Executor
	// raw is true if the mapping may read the payload's bytes.
	raw bool
	// members is nil if it may read any member.
	members map[string]string
}

var (
	// What reads the bytes, or runs Bloblang that is not in the text.
	readsBytes = regexp.MustCompile(`\b(content|bloblang|import)\b|\bfrom\s*"`)
	// What reads the whole document: json(), a match with no subject, and a name for the context.
	readsAll = regexp.MustCompile(`\bjson\b|\bmatch\s*[{#]|->`)
	// So does this, unless a member follows it rather than a method.
	thisAndMember = regexp.MustCompile(`\bthis\b(\.\w+\s*\(?)?`)
	word          = regexp.MustCompile(`\w+`)
)

func newMapping(text string, executor *bloblang.Executor) *mapping {
	m := &mapping{executor: executor, raw: readsBytes.MatchString(text)}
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
	if m.raw {
		return nil
	}
	object, err := decodeObject(payload, m.members)
	if err != nil {
		return nil // Benthos says what is wrong, if the mapping needs an object at all.
	}
	return object
}

func (m *mapping) apply(dst service.MessageBatch, msg *service.Message) (service.MessageBatch, error) {
	result, err := msg.BloblangQuery(m.executor)
	if result == nil {
		return dst, err
	}
	return append(dst, result), nil
}

func (m *mapping) close() {}
