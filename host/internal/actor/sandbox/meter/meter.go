// Package meter rewrites a WebAssembly module so that it calls the host at short
// intervals, whatever it does. That call lets Go's collector run, and is where
// the host enforces its limits on time and stack.
//
// The rewritten module spends fuel from a global of its own. One unit pays for
// one instruction, four bytes or elements of a bulk instruction, or about one
// byte of native stack. Each function and each turn of a loop pays in advance
// for all of its code.
package meter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// What a rewritten module adds to its imports and exports.
const (
	// ImportModule and ImportName name a function, () -> i32, that is called when
	// the fuel has run out. It returns more, or traps.
	ImportModule = "brume:meter"
	ImportName   = "refuel"
	// StartExport replaces the start section, so that the host runs that function like any other.
	StartExport = "brume:start"
)

// Bounds on a module.
const (
	MaxTableElements = 1 << 20 // in all of its tables together, after any growth
	maxLocals        = 50_000  // in one function
	maxTotalLocals   = 1 << 22 // in all of its functions
)

// Header begins every core module.
const Header = "\x00asm\x01\x00\x00\x00"

// ErrUnknown is in the chain of the error for a module that goes beyond
// WebAssembly 2.0, and has no other fault that the meter could see.
var ErrUnknown = errors.New("not in WebAssembly 2.0")

var errBlockType = errors.New("a block has no such type")

// An ImportError refuses an import that is not a function.
type ImportError struct{ Module, Name string }

func (e *ImportError) Error() string {
	return fmt.Sprintf("the import %q from %q is not a function", e.Name, e.Module)
}

// Rewrite returns the metered form of a module, which shares no memory with it.
//
// It validates the module's structure, lengths and those indices that could reach
// what it adds. Types are left to the runtime: the rewriting changes none, so one
// validation of the result serves for both. Of the custom sections, only the
// names of functions are kept.
//
// With ErrUnknown it returns a module as well, which lacks only the metering.
func Rewrite(wasm []byte) ([]byte, error) {
	sections, names, err := split(wasm)
	if err != nil {
		return nil, err
	}
	m := module{start: sections[sectionStart]}
	out := append(make([]byte, 0, len(wasm)+len(wasm)/8), Header...)
	for _, kind := range sectionKinds {
		content := sections[kind.id]
		if content == nil {
			if !kind.added {
				continue
			}
			content = []byte{0}
		}
		r := &reader{rest: content}
		rewritten := kind.rewrite(&m, r)
		if r.more() {
			r.fail(errors.New("it has bytes left over"))
		}
		if err := m.note(r.err); err != nil {
			return nil, fmt.Errorf("%s section: %w", kind.name, err)
		}
		if rewritten != nil {
			out = appendSized(append(out, kind.id), rewritten)
		}
	}
	if m.unknown != nil {
		if out, err = m.unmetered(sections); err != nil {
			return nil, err
		}
	}
	if names != nil {
		out = appendSized(append(out, sectionCustom), m.nameSection(names))
	}
	return out, m.unknown
}

// unmetered returns the module with its tables bounded, its start function exported, and no other change.
func (m *module) unmetered(sections [sectionTag + 1][]byte) ([]byte, error) {
	m.imports = math.MaxUint32 // no function moves
	out := []byte(Header)
	for _, kind := range sectionKinds {
		content := sections[kind.id]
		if content != nil && (kind.id == sectionTable || kind.id == sectionExport || kind.id == sectionStart) {
			r := &reader{rest: content}
			if content = kind.rewrite(m, r); r.err != nil {
				return nil, fmt.Errorf("%s section: it has a form that can't be bounded", kind.name)
			}
		}
		if content != nil {
			out = appendSized(append(out, kind.id), content)
		}
	}
	return out, nil
}

// split returns the contents of the sections by id, and of the name section.
func split(wasm []byte) (sections [sectionTag + 1][]byte, names []byte, err error) {
	rest, ok := bytes.CutPrefix(wasm, []byte(Header))
	if !ok {
		return sections, nil, errors.New("it lacks the header of a core module")
	}
	r := &reader{rest: rest}
	for next := 0; r.more(); {
		id, content := r.byte(), r.sized()
		if id == sectionCustom {
			if custom := (&reader{rest: content}); string(custom.sized()) == "name" {
				names = custom.rest
			}
			continue
		}
		for next < len(sectionKinds) && sectionKinds[next].id != id {
			next++
		}
		if next == len(sectionKinds) {
			r.fail(fmt.Errorf("section %d is unknown or out of order", id))
			break
		}
		sections[id] = content
		next++
	}
	return sections, names, r.err
}
