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
	// other is the last tags that were read and are not these, and places is where each part is under them.
	other  string
	places []int
}

// Layout declares a layout. Parts that mean the same have the same name, which may repeat.
//
// An actor that had no layout in an earlier release may find state without one. The result says
// where each part is in such state, or has -1 for a part that was added since.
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
	l.other, l.places = earlier, l.untagged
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

// locate returns the place of each of tags among stored, or -1.
func locate(tags, stored string) []int {
	places := make([]int, len(tags)/tagSize)
	for i := range places {
		tag := tags[i*tagSize:][:tagSize]
		places[i] = -1
		for j := range len(stored) / tagSize {
			if stored[j*tagSize:][:tagSize] == tag && (places[i] < 0 || j == i) {
				places[i] = j
			}
		}
	}
	return places
}

// Layout writes which parts there are, in 4 bytes each.
func (e *Encoder) Layout(id Layout) { e.buf = append(e.buf, e.layouts[id].tags...) }

// Layout reads what [Encoder.Layout] wrote. It returns nil if the parts are as they are declared
// now. Otherwise it returns the place at which each was stored, or -1 for one that was not; don't
// change that list. A [State] that was read so is stored again, as it is declared now.
//
// If the next value is not bytes, it reads nothing: the state is from before the actor had this layout.
func (d *Decoder) Layout(id Layout) (places []int) {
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
		l.other, l.places = string(bytesOf(stored)), locate(tagsOf(l.parts), stored)
	}
	return l.places
}
