package json

import (
	"bytes"
	"errors"
	"slices"
)

// Members validates an object, and calls visit with each member's unescaped name
// and its value's text. The name is valid only during the call. It stops at the
// first fault, or at the first error from visit, and returns that.
func Members(doc []byte, visit func(name, raw []byte) error) error {
	s := scanner{maxDepth: depthLimit}
	i := skipSpace(doc, 0)
	if peek(doc, i) != '{' {
		return s.finish(doc, s.fail(i, "an object"))
	}
	var buf []byte
	for first := true; ; first = false {
		name, start := s.nextMember(doc, i, first)
		if name == nil {
			return s.finish(doc, start)
		}
		if i = s.value(doc, start, 1); i == failed {
			return s.err(doc)
		}
		if err := visit(unquote(&buf, name), doc[start:i:i]); err != nil {
			return err
		}
	}
}

// Fields visits the members of an object, or any other document as the field "value".
func Fields(doc []byte, visit func(name, raw []byte) error) error {
	if bytes.HasPrefix(bytes.TrimSpace(doc), []byte("{")) {
		return Members(doc, visit)
	}
	return visit([]byte(ValueField), doc)
}

// Elements is like Members, for an array.
func Elements(doc []byte, visit func(raw []byte) error) error {
	s := scanner{maxDepth: depthLimit}
	i := skipSpace(doc, 0)
	if peek(doc, i) != '[' {
		return s.finish(doc, s.fail(i, "an array"))
	}
	for first := true; ; first = false {
		start, more := s.nextElement(doc, i, first)
		if !more {
			return s.finish(doc, start)
		}
		if i = s.value(doc, start, 1); i == failed {
			return s.err(doc)
		}
		if err := visit(doc[start:i:i]); err != nil {
			return err
		}
	}
}

// Valid reports whether doc is JSON.
func Valid(doc []byte) bool {
	s := scanner{maxDepth: depthLimit}
	end := s.value(doc, skipSpace(doc, 0), 0)
	return end != failed && skipSpace(doc, end) == len(doc)
}

// Bounds on what Names lists.
const (
	maxNames     = 256
	maxNameDepth = 8
	maxNameSize  = 255
)

var errEnough = errors.New("enough names")

// Names lists a document's fields in order, for messages. Those in nested objects
// are dotted. It gives at most 256 names, from at most 8 levels, and none if doc is not JSON.
func Names(doc []byte) []string {
	if !Valid(doc) {
		return nil
	}
	if doc[skipSpace(doc, 0)] != '{' {
		return []string{ValueField}
	}
	return appendNames(nil, "", doc, 1)
}

func appendNames(names []string, prefix string, object []byte, depth int) []string {
	// The object is valid, so the only error is errEnough.
	_ = Members(object, func(member, raw []byte) error {
		if len(names) == maxNames {
			return errEnough
		}
		name := prefix + string(member[:min(len(member), maxNameSize)])
		if raw[0] == '{' && raw[skipSpace(raw, 1)] != '}' && depth < maxNameDepth {
			names = appendNames(names, name+".", raw, depth+1)
		} else if !slices.Contains(names, name) {
			names = append(names, name)
		}
		return nil
	})
	return names
}
