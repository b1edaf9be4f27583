package meter

import (
	"errors"
	"fmt"
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

// The kinds of import and export.
const (
	kindFunction = 0
	kindGlobal   = 3
)

// sectionKinds is in the order that a module must keep.
var sectionKinds = [...]struct {
	id   byte
	name string
	// rewrite returns the section's new content, or nil to drop it.
	rewrite func(*module, *reader) []byte
	// added is set where the meter has something to add even if the section is absent.
	added bool
}{
	{sectionType, "type", (*module).typeSection, true},
	{sectionImport, "import", (*module).importSection, true},
	{sectionFunction, "function", (*module).functionSection, false},
	{sectionTable, "table", (*module).tableSection, false},
	{sectionMemory, "memory", (*module).keptSection, false},
	{sectionTag, "tag", (*module).tagSection, false},
	{sectionGlobal, "global", (*module).globalSection, true},
	{sectionExport, "export", (*module).exportSection, true},
	{sectionStart, "start", (*module).droppedSection, false},
	{sectionElement, "element", (*module).elementSection, false},
	{sectionDataCount, "data count", (*module).dataCountSection, false},
	{sectionCode, "code", (*module).codeSection, false},
	{sectionData, "data", (*module).dataSection, false},
}

// A module is what is known so far of the one being rewritten. Each of the
// meter's additions comes after the guest's own, so a count here is also its index.
type module struct {
	types      []signature
	functions  []uint32 // their types, imports first
	imports    uint32
	globals    uint32
	maxResults uint32 // of any type
	locals     uint32 // in all functions
	start      []byte // the start section
	dataNamed  bool   // instructions may name data segments
	unknown    error
}

type signature struct{ params, results uint32 }

// moved returns a function's index once the meter's import is in place.
func (m *module) moved(function uint32) uint32 {
	if function >= m.imports {
		return function + 1
	}
	return function
}

// note records an ErrUnknown for later, so that the rest of the module is still checked. It returns any other error.
func (m *module) note(err error) error {
	if !errors.Is(err, ErrUnknown) {
		return err
	}
	if m.unknown == nil {
		m.unknown = err
	}
	return nil
}

func (m *module) keptSection(r *reader) []byte { return r.take(uint32(len(r.rest))) }

func (m *module) droppedSection(r *reader) []byte {
	m.keptSection(r)
	return nil
}

func (m *module) tagSection(r *reader) []byte {
	r.count()
	r.unknown("section", sectionTag)
	return nil
}

func (m *module) typeSection(r *reader) []byte {
	valueTypes := func() uint32 {
		n := r.count()
		for range n {
			r.valueType()
		}
		return n
	}
	n := r.count()
	start := r.rest
	for range n {
		r.expect(typeFunc, "type")
		t := signature{valueTypes(), valueTypes()}
		m.types = append(m.types, t)
		m.maxResults = max(m.maxResults, t.results)
	}
	out := append(appendU32(nil, n+1), r.since(start)...)
	return append(out, typeFunc, 0, 1, typeI32)
}

func (m *module) importSection(r *reader) []byte {
	m.imports = r.count()
	start := r.rest
	for range m.imports {
		from, name := string(r.sized()), string(r.sized())
		if r.byte() != kindFunction {
			r.fail(&ImportError{from, name})
		}
		if from == ImportModule {
			r.fail(fmt.Errorf("the name %q is reserved", from))
		}
		m.functions = append(m.functions, r.index("type", uint32(len(m.types))))
	}
	out := append(appendU32(nil, m.imports+1), r.since(start)...)
	out = appendSized(appendSized(out, []byte(ImportModule)), []byte(ImportName))
	return appendU32(append(out, kindFunction), uint32(len(m.types)))
}

func (m *module) functionSection(r *reader) []byte {
	start := r.rest
	for range r.count() {
		m.functions = append(m.functions, r.index("type", uint32(len(m.types))))
	}
	return start
}

// tableSection gives each table a maximum: an equal share of MaxTableElements.
func (m *module) tableSection(r *reader) []byte {
	n := r.count()
	out := appendU32(nil, n)
	for range n {
		start := r.rest
		r.valueType()
		out = append(out, r.since(start)...)
		flags, least, most := r.byte(), r.u32(), MaxTableElements/n
		if least > most {
			r.fail(fmt.Errorf("a table has %d elements, and the limit is %d", least, most))
		}
		if flags == 1 {
			most = min(most, r.u32())
		} else if flags != 0 {
			r.unknown("kind of table", uint32(flags))
		}
		out = appendU32(appendU32(append(out, 1), least), most)
	}
	return out
}

func (m *module) globalSection(r *reader) []byte {
	n := r.count()
	out := appendU32(nil, n+1)
	for range n {
		start := r.rest
		r.valueType()
		r.byte()
		out = m.constant(append(out, r.since(start)...), r)
		m.globals++
	}
	return append(out, typeI32, 1, opI32Const, 0, opEnd)
}

// constant copies a constant expression.
func (m *module) constant(out []byte, r *reader) []byte {
	for r.err == nil {
		in := m.instruction(r, 0)
		out = m.emit(out, in)
		if in.op == opEnd {
			break
		}
	}
	return out
}

func (m *module) exportSection(r *reader) []byte {
	n := r.count()
	var out []byte
	for range n {
		name, kind := r.sized(), r.byte()
		if string(name) == StartExport {
			r.fail(fmt.Errorf("the name %q is reserved", name))
		}
		out = append(appendSized(out, name), kind)
		switch kind {
		case kindFunction:
			out = m.functionIndex(out, r)
		case kindGlobal:
			out = appendU32(out, r.index("global", m.globals))
		default:
			out = appendU32(out, r.u32())
		}
	}
	if m.start != nil {
		start := &reader{rest: m.start}
		f := start.index("function", uint32(len(m.functions)))
		if start.err != nil || start.more() || m.types[m.functions[f]] != (signature{}) {
			r.fail(errors.New("the start function is missing, or has parameters or results"))
		}
		out = appendU32(append(appendSized(out, []byte(StartExport)), kindFunction), m.moved(f))
		n++
	}
	return append(appendU32(nil, n), out...)
}

func (m *module) functionIndex(out []byte, r *reader) []byte {
	return appendU32(out, m.moved(r.index("function", uint32(len(m.functions)))))
}

func (m *module) elementSection(r *reader) []byte {
	const inactive, explicit, expressions = 1, 2, 4
	n := r.count()
	out := appendU32(nil, n)
	for range n {
		flags := r.index("kind of element segment", 8)
		out = append(out, byte(flags))
		if flags&inactive == 0 {
			if flags&explicit != 0 {
				out = appendU32(out, r.u32()) // the table
			}
			out = m.constant(out, r)
		}
		if flags&(inactive|explicit) != 0 {
			start := r.rest
			if flags&expressions != 0 {
				r.valueType()
			} else {
				r.expect(kindFunction, "kind of element")
			}
			out = append(out, r.since(start)...)
		}
		elements := r.count()
		out = appendU32(out, elements)
		for range elements {
			if flags&expressions != 0 {
				out = m.constant(out, r)
			} else {
				out = m.functionIndex(out, r)
			}
		}
	}
	return out
}

// nameSection keeps the names of functions, as far as they can be read.
func (m *module) nameSection(content []byte) []byte {
	const functionNames = 1
	var names []byte
	var n uint32
	for r := (&reader{rest: content}); r.more(); {
		id, part := r.byte(), &reader{rest: r.sized()}
		if id != functionNames {
			continue
		}
		for range part.count() {
			if f, name := part.u32(), part.sized(); part.err == nil {
				names = appendSized(appendU32(names, m.moved(f)), name)
				n++
			}
		}
	}
	out := append(appendSized(nil, []byte("name")), functionNames)
	return appendSized(out, append(appendU32(nil, n), names...))
}
