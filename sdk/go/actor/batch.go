package actor

import (
	"cmp"
	"strconv"
	"unsafe"

	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// A keyRun is a key's working state during one call.
type keyRun struct {
	// due is the time of the first event timer, so that most records need one comparison.
	due           Time
	timers        []pendingTimer
	timersChanged bool
	// name is the copy that Key hands out, made at the first use.
	name  string
	named bool
}

// A cause is the record or timer that emits and rejections are attributed to.
type cause struct {
	effect byte // the effect that reports it to the host, or 0 during an upgrade or a merge
	sent   bool
	index  uint32 // of the record
	timer  Timer
}

// array returns the start of an array in the message, having checked its extent.
func (c *Context) array(s span, stride uintptr) unsafe.Pointer {
	if s.length == 0 {
		return nil
	}
	if s.offset%8 != 0 || uint64(s.offset)+uint64(s.length)*uint64(stride) > uint64(len(c.message)) {
		panic("the host sent a malformed batch")
	}
	return unsafe.Pointer(&c.message[s.offset])
}

func (c *Context) bytes(s span) []byte {
	end := s.offset + s.length
	return c.message[s.offset:end:end]
}

func (c *Context) wireKey(key uint32) *wireKey {
	return (*wireKey)(unsafe.Add(c.wireKeys, uintptr(key)*c.keyStride))
}

// stored returns a keyed value as it came with the batch.
func (c *Context) stored(key, index uint32) []byte {
	offset := unsafe.Sizeof(wireKey{}) + uintptr(index)*unsafe.Sizeof(span{})
	return c.bytes(*(*span)(unsafe.Add(unsafe.Pointer(c.wireKey(key)), offset)))
}

func (c *Context) begin(message []byte) {
	c.message = message
	c.header = (*wireHeader)(c.array(span{0, 1}, unsafe.Sizeof(wireHeader{})))
	c.keyStride = unsafe.Sizeof(wireKey{}) + uintptr(len(c.setup.states))*unsafe.Sizeof(span{})
	c.wireKeys = c.array(c.header.keys, c.keyStride)
	c.reply = c.reply[:replyStart]
	c.call++

	n := int(c.header.keys.length)
	c.keys = resize(c.keys, n)
	for _, state := range c.setup.states {
		state.begin(n)
	}
	for i := range c.keys {
		k := &c.keys[i]
		k.due, k.timers, k.timersChanged, k.named = endOfTime, k.timers[:0], false, false
		if timers := c.wireKey(uint32(i)).timers; timers.length > 0 {
			k.load(unsafe.Slice((*wireTimer)(c.array(timers, unsafe.Sizeof(wireTimer{}))), timers.length))
		}
	}
}

// resize keeps the elements past the length too, for the memory that they hold.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}

// run follows "What a guest does with it" in sdk/abi.md.
func (c *Context) run() {
	if c.header.flags&abi.FlagMerge != 0 {
		c.merge()
		return
	}
	for i := range c.keys {
		c.key = uint32(i)
		if version := c.wireKey(c.key).version; version != c.setup.stateVersion {
			c.upgrade(int(version))
		}
		if len(c.keys[i].timers) > 0 {
			c.fireGiven()
		}
	}
	if c.Ending() {
		return
	}
	if c.receive(); c.partial() {
		return
	}
	for i := range c.keys {
		if watermark := c.wireKey(uint32(i)).watermark; c.keys[i].due <= watermark {
			c.key = uint32(i)
			c.fireUpTo(watermark)
		}
	}
}

func (c *Context) receive() {
	header, width := c.header, len(c.setup.fields)
	stride := unsafe.Sizeof(wireRecord{}) + uintptr(width)*unsafe.Sizeof(wireField{})
	records := c.array(header.records, stride)
	for i := range header.records.length {
		r := (*wireRecord)(unsafe.Add(records, uintptr(i)*stride))
		k := &c.keys[r.key]
		c.key = r.key
		if k.due <= r.watermark {
			if c.partial() {
				break
			}
			header.cursor = 0
			c.fireUpTo(r.watermark)
		}
		header.cursor = i + 1
		c.cause.effect, c.cause.sent, c.cause.index = abi.EffectRecordCause, false, i
		c.watermark, c.building = r.watermark, 0
		if err := c.actor.Receive(c, Record{c, r}); err != nil {
			c.reject(err)
		}
		if k.due <= r.watermark {
			if c.partial() {
				break
			}
			c.fireOverdue()
		}
	}
	header.cursor = 0
}

func (c *Context) upgrade(from int) {
	upgrader, ok := c.actor.(Upgrader)
	if !ok {
		return
	}
	c.cause, c.watermark = cause{}, NoTime
	if err := upgrader.Upgrade(c, from); err != nil {
		panic("cannot upgrade state from version " + strconv.Itoa(from) + ": " + err.Error())
	}
}

func (c *Context) sendCause() {
	if c.cause.sent {
		return
	}
	c.cause.sent = true
	switch c.cause.effect {
	case abi.EffectRecordCause:
		makeRoom(&c.reply, 1+4)
		writerAfter(c.reply).u8(abi.EffectRecordCause).u32(c.cause.index).extend(&c.reply)
	case abi.EffectTimerCause:
		b := le.AppendUint32(append(c.reply, abi.EffectTimerCause), c.key)
		b = le.AppendUint32(b, uint32(c.cause.timer.Clock))
		c.reply = le.AppendUint64(b, uint64(c.cause.timer.Time))
	default:
		panic("an upgrade or a merge cannot emit; set a timer and emit from OnTimer")
	}
}

func (c *Context) reject(err error) {
	c.sendCause()
	c.reply = appendStr(append(c.reply, abi.EffectReject), cmp.Or(err.Error(), "the actor gave no reason"))
}

// flush adds the effects that are sent once for each call: state, timers and counts.
func (c *Context) flush() {
	for _, state := range c.setup.states {
		state.flush(c)
	}
	for i := range c.keys {
		if k := &c.keys[i]; k.timersChanged && !c.Ending() {
			c.reply = k.appendTimers(c.reply, uint32(i))
		}
	}
	for i, n := range c.setup.counts {
		if n != 0 {
			c.reply = le.AppendUint64(le.AppendUint32(append(c.reply, abi.EffectCount), uint32(i)), uint64(n))
			c.setup.counts[i] = 0
		}
	}
}
