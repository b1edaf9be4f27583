package quickjs

// A Class is a kind of object, as the interpreter numbers them.
type Class uint32

// Some of the classes.
const (
	ClassObject    Class = 1
	ClassArray     Class = 2
	ClassError     Class = 3
	ClassDate      Class = 10
	classFunction  Class = 13
	classGenerator Class = 17
	classBuffer    Class = 20
	ClassProxy     Class = 51
)

// An atom is the name of a property.
type atom uint32

// maxAtoms bounds each of the two caches of names.
const maxAtoms = 4096

// atom returns an atom that is valid until the next one is asked for.
func (e *Engine) atom(name []byte) atom {
	a, ok := e.atoms[string(name)]
	if !ok {
		if len(e.atoms) == maxAtoms {
			for _, old := range e.atoms {
				e.c(freeAtom, uint64(old))
			}
			clear(e.atoms)
		}
		a = atom(e.c(newAtomLen, e.put(name), uint64(len(name))))
		e.atoms[string(name)] = a
	}
	return a
}

func (e *Engine) name(a atom) string {
	name, ok := e.names[a]
	if !ok {
		if len(e.names) == maxAtoms {
			for old := range e.names {
				e.c(freeAtom, uint64(old))
			}
			clear(e.names)
		}
		name = string(e.appendCString(nil, e.c(atomToCStringLen, uint64(e.out), uint64(a))))
		e.names[atom(e.c(dupAtom, uint64(a)))] = name
	}
	return name
}

// NewObject returns {}.
func (e *Engine) NewObject() Value { return Value(e.c(newObject)) }

// NewObjectOf returns Object.create(prototype).
func (e *Engine) NewObjectOf(prototype Value) Value {
	return Value(e.c(newObjectProto, uint64(prototype)))
}

// NewProxy returns new Proxy(target, handler).
func (e *Engine) NewProxy(target, handler Value) Value {
	return Value(e.c(newProxy, uint64(target), uint64(handler)))
}

// NewArray returns [].
func (e *Engine) NewArray() Value { return Value(e.c(newArray)) }

// ordinary marks a property as configurable, writable and enumerable.
const ordinary = 7

// Define takes a value and gives it to an object under a name, whatever the object's prototype has.
func (e *Engine) Define(object Value, name []byte, v Value) {
	e.c(definePropertyValue, uint64(object), uint64(e.atom(name)), uint64(v), ordinary)
}

// A Key is a string or symbol that is ready to name a property. It is never freed.
type Key atom

// NewKey returns a string or symbol as a Key.
func (e *Engine) NewKey(name Value) Key { return Key(e.c(valueToAtom, uint64(name))) }

// DefineKey is Define for a Key.
func (e *Engine) DefineKey(object Value, key Key, v Value) {
	e.c(definePropertyValue, uint64(object), uint64(key), uint64(v), ordinary)
}

// DefineAt is Define for an index.
func (e *Engine) DefineAt(array Value, index int, v Value) {
	e.c(definePropertyValueUint32, uint64(array), uint64(index), uint64(v), ordinary)
}

// Get returns object[name].
func (e *Engine) Get(object Value, name string) (Value, error) {
	return e.result(e.c(getProperty, uint64(object), uint64(e.atom([]byte(name)))))
}

// At returns array[index].
func (e *Engine) At(array Value, index uint32) (Value, error) {
	return e.result(e.c(getPropertyUint32, uint64(array), uint64(index)))
}

// Len returns the length of an object of ClassArray.
func (e *Engine) Len(array Value) uint32 {
	e.c(getLength, uint64(array), uint64(e.out))
	return e.word(e.out)
}

// Class returns an object's class.
func (e *Engine) Class(object Value) Class { return Class(e.Library.Call(getClassID, uint64(object))) }

// Prototype returns an object's prototype, which is good only for comparing.
func (e *Engine) Prototype(object Value) (Value, error) {
	prototype, err := e.result(e.c(getPrototype, uint64(object)))
	e.Free(prototype)
	return prototype, err
}

// Extensible reports whether properties can be added to an object.
func (e *Engine) Extensible(object Value) bool { return uint32(e.c(isExtensible, uint64(object))) == 1 }

// The kinds of property that can be listed.
const (
	enumerableNames = 1 | 16
	privateNames    = 4
)

// Members visits what Object.entries gives, and stops at the first error. It frees each value after its visit.
func (e *Engine) Members(object Value, visit func(name string, v Value) error) error {
	return e.members(object, enumerableNames, func(a atom, v Value) error { return visit(e.name(a), v) })
}

// Size returns how many members an object has, and 0 for anything else.
func (e *Engine) Size(object Value) int {
	if int32(e.c(getOwnPropertyNames, uint64(e.out), uint64(e.out+4), uint64(object), enumerableNames)) < 0 {
		e.Free(Value(e.c(getException)))
		return 0
	}
	count := e.word(e.out + 4)
	e.c(freePropertyEnum, uint64(e.word(e.out)), uint64(count))
	return int(count)
}

func (e *Engine) members(object Value, kinds uint64, visit func(atom, Value) error) error {
	if int32(e.c(getOwnPropertyNames, uint64(e.out), uint64(e.out+4), uint64(object), kinds)) < 0 {
		return e.exception()
	}
	list, count := e.word(e.out), e.word(e.out+4)
	defer e.c(freePropertyEnum, uint64(list), uint64(count))
	for i := range count {
		a := atom(e.word(list + 8*i + 4)) // A JSPropertyEnum is a bool and an atom.
		v, err := e.result(e.c(getProperty, uint64(object), uint64(a)))
		if err == nil {
			err = visit(a, v)
		}
		if e.Free(v); err != nil {
			return err
		}
	}
	return e.Err()
}
