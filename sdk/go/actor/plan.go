package actor

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unsafe"
)

// A plan encodes and decodes one type. Reflection builds it once, in Setup. It then works through pointers, which is
// fast and reaches unexported fields.
type plan struct {
	encode func(*Encoder, unsafe.Pointer)
	// decode fills in a zero value.
	decode func(*Decoder, unsafe.Pointer)
}

type planner struct {
	state string
	seen  map[reflect.Type]*plan // so that a type may refer to itself
}

func (pl planner) plan(t reflect.Type) *plan {
	p := pl.seen[t]
	if p == nil {
		p = new(plan)
		pl.seen[t] = p
		*p = pl.build(t)
	}
	return p
}

func (pl planner) build(t reflect.Type) plan {
	switch t {
	case reflect.TypeFor[Value]():
		return scalarPlan((*Encoder).Value, (*Decoder).Value)
	case reflect.TypeFor[Time]():
		return scalarPlan((*Encoder).Time, (*Decoder).Time)
	case reflect.TypeFor[time.Time]():
		return scalarPlan(encodeStdTime, decodeStdTime)
	}
	if _, ok := reflect.New(t).Interface().(Codec); ok {
		return plan{
			func(e *Encoder, p unsafe.Pointer) { encodeSelf(e, reflect.NewAt(t, p).Interface().(Codec)) },
			func(d *Decoder, p unsafe.Pointer) { decodeSelf(d, reflect.NewAt(t, p).Interface().(Codec)) },
		}
	}
	if n, ok := integerOf(t); ok {
		return n.plan()
	}
	switch t.Kind() {
	case reflect.Bool:
		return scalarPlan((*Encoder).Bool, (*Decoder).Bool)
	case reflect.String:
		return scalarPlan((*Encoder).String, (*Decoder).String)
	case reflect.Float64:
		return scalarPlan((*Encoder).Float, (*Decoder).Float)
	case reflect.Float32:
		return scalarPlan(
			func(e *Encoder, f float32) { e.Float(float64(f)) },
			func(d *Decoder) float32 { return float32(d.Float()) })
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return scalarPlan((*Encoder).Bytes, (*Decoder).Bytes)
		}
		return pl.slice(t)
	case reflect.Array:
		return pl.array(t)
	case reflect.Pointer:
		return pl.pointer(t)
	case reflect.Struct:
		return pl.structure(t)
	case reflect.Map:
		if _, ok := integerOf(t.Key()); ok || t.Key().Kind() == reflect.String {
			return pl.table(t)
		}
	}
	panic("state " + strconv.Quote(pl.state) + " cannot store the type " + t.String() +
		"; leave it out with the tag `state:\"-\"`, or implement actor.Codec")
}

func scalarPlan[T any](encode func(*Encoder, T), decode func(*Decoder) T) plan {
	return plan{
		func(e *Encoder, p unsafe.Pointer) { encode(e, *(*T)(p)) },
		func(d *Decoder, p unsafe.Pointer) { *(*T)(p) = decode(d) },
	}
}

func encodeStdTime(e *Encoder, t time.Time) {
	if t.IsZero() {
		e.mark(KindNull)
	} else {
		e.Time(TimeOf(t))
	}
}

func decodeStdTime(d *Decoder) time.Time {
	if t, ok := d.expect(KindTime, "a time").Time(); ok {
		return t.UTC()
	}
	return time.Time{}
}

func (pl planner) slice(t reflect.Type) plan {
	elem, size := pl.plan(t.Elem()), t.Elem().Size()
	return plan{
		func(e *Encoder, p unsafe.Pointer) {
			s := reflect.NewAt(t, p).Elem()
			if s.IsNil() {
				e.mark(KindNull)
				return
			}
			encodeElements(e, elem, s.UnsafePointer(), size, s.Len())
		},
		func(d *Decoder, p unsafe.Pointer) {
			if !d.enter(KindList, "a list") {
				return
			}
			start, n := d.at, 0
			for ; d.More(); n++ {
				d.next()
			}
			d.at = start
			s := reflect.MakeSlice(t, n, n)
			decodeElements(d, elem, s.UnsafePointer(), size, n)
			reflect.NewAt(t, p).Elem().Set(s)
		},
	}
}

func (pl planner) array(t reflect.Type) plan {
	elem, size, n := pl.plan(t.Elem()), t.Elem().Size(), t.Len()
	return plan{
		func(e *Encoder, p unsafe.Pointer) { encodeElements(e, elem, p, size, n) },
		func(d *Decoder, p unsafe.Pointer) {
			if d.enter(KindList, "a list") {
				decodeElements(d, elem, p, size, n)
			}
		},
	}
}

func encodeElements(e *Encoder, elem *plan, first unsafe.Pointer, size uintptr, n int) {
	e.mark(KindList)
	for i := range uintptr(n) {
		elem.encode(e, unsafe.Add(first, i*size))
	}
	e.mark(kindEnd)
}

func decodeElements(d *Decoder, elem *plan, first unsafe.Pointer, size uintptr, n int) {
	for i := uintptr(0); i < uintptr(n) && d.More(); i++ {
		elem.decode(d, unsafe.Add(first, i*size))
	}
	d.leave()
}

func (pl planner) pointer(t reflect.Type) plan {
	elem := pl.plan(t.Elem())
	return plan{
		func(e *Encoder, p unsafe.Pointer) {
			if target := *(*unsafe.Pointer)(p); target != nil {
				elem.encode(e, target)
			} else {
				e.mark(KindNull)
			}
		},
		func(d *Decoder, p unsafe.Pointer) {
			if Kind(d.buf[d.at]) == KindNull {
				d.at++
				return
			}
			target := reflect.New(t.Elem()).UnsafePointer()
			elem.decode(d, target)
			*(*unsafe.Pointer)(p) = target
		},
	}
}

func (pl planner) structure(t reflect.Type) plan {
	type member struct {
		name   string
		offset uintptr
		plan   *plan
	}
	var members []member
	find := func(name string) int {
		return slices.IndexFunc(members, func(m member) bool { return m.name == name })
	}
	for i := range t.NumField() {
		f := t.Field(i)
		name := cmp.Or(f.Tag.Get("state"), f.Name)
		if find(name) >= 0 {
			panic("state " + strconv.Quote(pl.state) + " has two fields named " + strconv.Quote(name))
		}
		if name != "-" && name != "_" {
			members = append(members, member{name, f.Offset, pl.plan(f.Type)})
		}
	}
	return plan{
		func(e *Encoder, p unsafe.Pointer) {
			e.mark(KindTable)
			for _, m := range members {
				e.String(m.name)
				m.plan.encode(e, unsafe.Add(p, m.offset))
			}
			e.mark(kindEnd)
		},
		func(d *Decoder, p unsafe.Pointer) {
			if !d.enter(KindTable, "a struct") {
				return
			}
			// Members come in the order of the fields, unless the struct has changed since.
			for i := 0; d.More(); i++ {
				if name := d.next().text; i >= len(members) || members[i].name != name {
					if i = find(name); i < 0 {
						d.next()
						continue
					}
				}
				members[i].plan.decode(d, unsafe.Add(p, members[i].offset))
			}
			d.leave()
		},
	}
}

// table stores a Go map in the order of its keys, so that equal maps give equal bytes.
func (pl planner) table(t reflect.Type) plan {
	elem := pl.plan(t.Elem())
	number, numbered := integerOf(t.Key())
	return plan{
		func(e *Encoder, p unsafe.Pointer) {
			m := reflect.NewAt(t, p).Elem()
			if m.IsNil() {
				e.mark(KindNull)
				return
			}
			type member struct {
				name  string
				value reflect.Value
			}
			members := make([]member, 0, m.Len())
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			for it := m.MapRange(); it.Next(); {
				key.Elem().SetIterKey(it)
				if numbered {
					members = append(members,
						member{strconv.FormatInt(number.load(key.UnsafePointer()), 10), it.Value()})
				} else {
					members = append(members, member{*(*string)(key.UnsafePointer()), it.Value()})
				}
			}
			slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.name, b.name) })
			e.mark(KindTable)
			for _, m := range members {
				e.String(m.name)
				value.Elem().Set(m.value)
				elem.encode(e, value.UnsafePointer())
			}
			e.mark(kindEnd)
		},
		func(d *Decoder, p unsafe.Pointer) {
			if !d.enter(KindTable, "a map") {
				return
			}
			m, key, value := reflect.MakeMap(t), reflect.New(t.Key()), reflect.New(t.Elem())
			for d.More() {
				if name := d.String(); numbered {
					n, err := strconv.ParseInt(name, 10, 64)
					d.check(StringValue(name), err == nil && number.store(key.UnsafePointer(), n), t.Key().String())
				} else {
					*(*string)(key.UnsafePointer()) = name
				}
				value.Elem().SetZero()
				elem.decode(d, value.UnsafePointer())
				m.SetMapIndex(key.Elem(), value.Elem())
			}
			d.leave()
			reflect.NewAt(t, p).Elem().Set(m)
		},
	}
}
