package actor

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// A Layout names the parts of a [Codec] whose number and order come from params, such as
// one value for each field in a list. The user can then edit that list, and each part is
// still found. An actor numbers its layouts from 0, with constants.
type Layout int

// tagSize is the bytes that are stored for each part: a hash of its name.
const tagSize = 4

type layout struct {
	parts []string
	// tags has the parts' tags, encoded as one value.
	tags string
	// untagged is where each part is in state that was written with no layout.
	untagged []int
	// other caches the last tags read that differ from these, and indexes has each part's index under them.
	other   string
	indexes []int
}

// Layout declares a layout. Parts that mean the same have the same name, which may repeat.
//
// An actor that had no layout in an earlier release may find state without one. The result gives each part's index in
// such state, or -1 for a part that was added since.
func (s *Setup) Layout(id Layout, parts []string) (untagged []int) {
	if s.done || int(id) != len(s.layouts) {
		panic("layout " + strconv.Itoa(int(id)) + " is out of turn; declare each once in Setup, from 0 up")
	}
	tags := tagsOf(parts)
	earlier := tags
	if int(id) < len(s.untagged) {
		earlier = tagsOf(s.untagged[id])
	}
	l := layout{
		parts: slices.Clone(parts), tags: string(appendStr([]byte{byte(KindBytes)}, tags)),
		untagged: locate(tags, earlier),
	}
	l.other, l.indexes = earlier, l.untagged
	s.layouts = append(s.layouts, l)
	return slices.Clone(l.untagged)
}

// tagsOf hashes each name with 32-bit FNV-1a, which is part of the stored format.
func tagsOf(parts []string) string {
	var tags []byte
	for _, name := range parts {
		hash := uint32(2166136261)
		for i := range len(name) {
			hash = (hash ^ uint32(name[i])) * 16777619
		}
		tags = le.AppendUint32(tags, hash)
	}
	return string(tags)
}

// locate returns the index of each of tags among stored, or -1.
func locate(tags, stored string) []int {
	indexes := make([]int, len(tags)/tagSize)
	for i := range indexes {
		tag := tags[i*tagSize:][:tagSize]
		indexes[i] = -1
		for j := range len(stored) / tagSize {
			if stored[j*tagSize:][:tagSize] == tag && (indexes[i] < 0 || j == i) {
				indexes[i] = j
			}
		}
	}
	return indexes
}

// Layout writes which parts there are, in 4 bytes each.
func (e *Encoder) Layout(id Layout) { e.buf = append(e.buf, e.layouts[id].tags...) }

// Layout reads what [Encoder.Layout] wrote. It returns nil if the stored parts are the declared ones. Otherwise it
// returns the index at which each declared part was stored, or -1 for one that was not. Do not modify that list. The
// [State] is then stored again in the declared layout.
//
// If the next value is not bytes, it reads nothing: the state is from before the actor had this layout.
func (d *Decoder) Layout(id Layout) (indexes []int) {
	l := &d.layouts[id]
	// WebAssembly compares strings byte by byte, but can load a word from any address.
	if last := len(l.tags) - 8; runtime.GOARCH == "wasm" && last >= 0 && d.at+len(l.tags) < len(d.buf) {
		stored := unsafe.Add(unsafe.Pointer(unsafe.SliceData(d.buf)), d.at)
		tags := unsafe.Pointer(unsafe.StringData(l.tags))
		differences := wordAt(stored, last) ^ wordAt(tags, last)
		for at := 0; at < last; at += 8 {
			differences |= wordAt(stored, at) ^ wordAt(tags, at)
		}
		if differences == 0 {
			d.at += len(l.tags)
			return nil
		}
	}
	return d.findLayout(l)
}

func wordAt(p unsafe.Pointer, at int) uint64 { return *(*uint64)(unsafe.Add(p, at)) }

func (d *Decoder) findLayout(l *layout) []int {
	if strings.HasPrefix(stringOf(d.buf[d.at:]), l.tags) {
		d.at += len(l.tags)
		return nil
	}
	d.outdated = true
	if Kind(d.buf[d.at]) != KindBytes {
		return l.untagged
	}
	if stored := d.next().text; stored != l.other {
		l.other, l.indexes = string(bytesOf(stored)), locate(tagsOf(l.parts), stored)
	}
	return l.indexes
}
