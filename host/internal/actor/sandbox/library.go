package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero"
)

// maxNesting bounds how deep a library and its Callback may call each other.
const maxNesting = 8

// A Library is an instance of a module that is not an actor, such as an interpreter. It has an actor's limits, and
// its user calls its exports. After a call has failed, Err says why, and every call returns 0.
type Library struct {
	// Callback serves the library's calls to the host, and may call the library in turn. A library that was built for
	// WASI imports nothing else, so it makes them by closing a file: it passes a number, and gets an errno.
	Callback func(number uint32) (errno uint32)

	guest *guest
	names []string
	// exports has a set for each depth of nesting, since wazero's functions are not re-entrant.
	exports [maxNesting][]*export
	depth   int
	stacks  [maxNesting][8]uint64
	err     error
}

// CompileLibrary is Compile for a module that becomes a Library.
func (s *Sandbox) CompileLibrary(wasm []byte) (*Module, error) {
	// The digest is hashed again so that Compile never finds this module, whose exports are unchecked.
	id := sha256.Sum256(wasm)
	return s.compileOnce(sha256.Sum256(id[:]), wasm, s.cache, func(wazero.CompiledModule) error { return nil })
}

// NewLibrary starts an instance. Call knows each export by its index in names. What it prints is dropped.
func (m *Module) NewLibrary(limits Limits, names []string) (*Library, error) {
	g, err := m.newGuest(limits, nil)
	if err != nil {
		return nil, err
	}
	g.library = &Library{guest: g, names: names}
	return g.library, nil
}

// Begin starts the timeout afresh. It covers all calls until the next Begin.
func (l *Library) Begin() { l.guest.begin() }

// Call calls an export, and returns its result if it has one.
func (l *Library) Call(index int, args ...uint64) uint64 {
	if l.err != nil {
		return 0
	}
	if l.exports[l.depth] == nil {
		l.exports[l.depth] = make([]*export, len(l.names))
	}
	g, f, stack := l.guest, l.exports[l.depth][index], l.stacks[l.depth][:]
	if f == nil {
		if f = findExport(g.instance, l.names[index]); f == nil {
			l.Fail(fmt.Errorf("the library doesn't export %s", l.names[index]))
			return 0
		}
		l.exports[l.depth][index] = f
	}
	copy(stack, args)
	outer := g.running
	g.running = f
	err := f.CallWithStack(g.ctx, stack)
	switch g.running = outer; {
	case err != nil:
		l.Fail(errors.Unwrap(g.explain(err))) // The library's own functions mean nothing to its user.
	case g.memory.refused:
		l.Fail(g.outOfMemory())
	default:
		return stack[0]
	}
	return 0
}

func (l *Library) callBack(stack []uint64) {
	if l.depth++; l.depth < maxNesting {
		stack[0] = uint64(l.Callback(uint32(stack[0])))
	} else {
		l.Fail(errStackOverflow)
	}
	l.depth--
	l.guest.abortOn(l.err)
}

// Bytes returns a part of the memory, which is valid until the next call. A part that is out of range is a failure,
// and after any failure it returns nil.
func (l *Library) Bytes(address, length uint32) []byte {
	if l.err != nil {
		return nil
	}
	view, ok := l.guest.memory.view(address, length)
	if !ok {
		l.Fail(l.guest.outOfRange("a value", address, length))
	}
	return view
}

// Fail ends the library's use, and from within Callback the call in progress too.
func (l *Library) Fail(cause error) { l.err = cmp.Or(l.err, cause) }

// Err returns the first failure.
func (l *Library) Err() error { return l.err }

// Close frees the memory.
func (l *Library) Close() {
	l.Fail(errClosed)
	l.guest.Close()
}
