package json

import (
	"math/bits"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Bounds on a layout. Members beyond them are read without a prediction.
const (
	maxPredictions = 1024
	maxLead        = 128
)

// A layout predicts an object from the ones before it, since a sender mostly
// writes the same members in the same order. A wrong prediction only costs time.
type layout struct {
	members []prediction
	runs    runs
	// objects counts those read, and changed says that the runs are out of date.
	objects uint32
	changed bool
}

// A prediction holds the bytes that led from one value to the next, such as `,"name":`.
// They were valid then, so where they recur they need no scanning.
type prediction struct {
	// words holds the first 16 bytes of lead, and masks the bits of those that exist.
	words, masks [2]uint64
	lead         []byte
	// slot is nil if the member is not wanted.
	slot *slot
	// run is set if one starts here.
	run *run
	// digit says that the value has always been one digit, from 0 to 7.
	digit bool
}

// How many objects pass between rebuilding the runs, which is slow, and between
// starting afresh, which gives values that were once long another chance.
const (
	settleAfter = 64
	forgetAfter = 1 << 16
)

// tick is called before each object.
func (l *layout) tick() {
	if l.objects++; l.objects%settleAfter == 0 {
		l.settle()
	}
}

func (l *layout) settle() {
	if l.objects%forgetAfter == 0 {
		l.members = l.members[:0]
	} else if l.changed {
		l.runs.build(l.members)
		l.changed = false
	}
}

// learn predicts that member n will have this lead again. The member's value begins rest.
func (l *layout) learn(n int, lead, rest []byte, slot *slot) {
	if n > len(l.members) || n == maxPredictions || len(lead) > maxLead {
		return
	}
	if n == len(l.members) {
		l.members = append(l.members, prediction{})
	}
	p := &l.members[n]
	var head [16]byte
	size := uint(copy(head[:], lead))
	p.words = [2]uint64{load(head[:], 0), load(head[:], 8)}
	p.masks = [2]uint64{1<<(8*size) - 1, 1<<(8*(max(size, 8)-8)) - 1}
	p.lead, p.slot = append(p.lead[:0], lead...), slot
	p.digit = peek(rest, 0)-'0' < 8 && endsValue(peek(rest, 1)) && (slot == nil || slot.paths == nil)
	l.changed = true
}

func endsValue(c byte) bool { return c == ',' || c == '}' }

// follow reads from member n, at i, for as long as the members come as predicted
// and hold unsigned numbers or plain text. It returns where it stopped.
func (l *layout) follow(n int, doc []byte, i int, row []record.Value) (member, end int) {
	for n < len(l.members) {
		p := &l.members[n]
		if r := p.run; r != nil {
			miss := r.read(doc[i:], row)
			if miss < 0 {
				n, i = n+r.members, i+r.size
				continue
			}
			l.exclude(n, miss)
		}
		size := p.read(doc[i:], row)
		if size == 0 {
			break
		}
		n, i = n+1, i+size
	}
	return n, i
}

// exclude keeps out of future runs the member that ends nearest to where the run from n missed.
func (l *layout) exclude(n, miss int) {
	for ; n < len(l.members); n++ {
		if miss -= len(l.members[n].lead) + 1; miss <= 0 {
			l.members[n].digit, l.changed = false, true
			return
		}
	}
}

// read reads the member at the start of text if it is as predicted and holds a
// short unsigned number or plain text, and returns its size. Otherwise it returns 0.
func (p *prediction) read(text []byte, row []record.Value) int {
	// This has room for a lead of two words, a value of two, and the byte after it.
	const window = 33
	at := len(p.lead)
	if len(text) < window || at > 16 ||
		(load(text, 0)^p.words[0])&p.masks[0]|(load(text, 8)^p.words[1])&p.masks[1] != 0 {
		return 0
	}
	w := load(text, at)
	if byte(w) == '"' {
		return p.readText(text, row)
	}
	count := countDigits(w)
	if count == 0 || count > 1 && byte(w) == '0' {
		return 0
	}
	end := at + count
	if p.slot == nil {
		if count == 8 {
			end += countDigits(load(text, end))
		} else if text[end] == '.' && isDigit(text[end+1]) {
			end += 1 + countDigits(load(text, end+1))
		}
		if !endsValue(text[end]) {
			return 0
		}
		return end
	}
	number := digitsValue(w, count)
	if count == 8 {
		w = load(text, end)
		count = countDigits(w)
		number, end = number*uint64(powers[count])+digitsValue(w, count), end+count
	}
	if !endsValue(text[end]) || p.slot.paths != nil {
		return 0
	}
	set(&row[p.slot.field], record.Int, number, nil)
	return end
}

func (p *prediction) readText(text []byte, row []record.Value) int {
	end, plain := new(scanner).text(text, len(p.lead))
	switch {
	case end == failed:
		return 0
	case p.slot == nil:
		return end
	case !plain || p.slot.paths != nil:
		return 0
	}
	set(&row[p.slot.field], record.Text, 0, text[len(p.lead)+1:end-1:end-1])
	return end
}

// countDigits counts the digits that w starts with. It has no branch, since the
// length of a reading is what a processor cannot predict.
func countDigits(w uint64) int {
	w ^= '0' * ones
	return bits.TrailingZeros64((w|(w+6*ones))&(0xf0*ones)) >> 3
}

// digitsValue returns the number in w's first count bytes, by adding up pairs, then fours, then all eight.
func digitsValue(w uint64, count int) uint64 {
	w = w << uint(64-8*count) & (0x0f * ones)
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10000 + w>>32) & 0xffffffff
}
