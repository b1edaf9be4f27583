package actor

import "github.com/brume-edge/brume/sdk/go/internal/abi"

// Send emits the members as a JSON object.
func (e *Emitter) Send() {
	for len(e.nested) > 0 {
		e.End()
	}
	c := e.begin()
	makeRoom(&c.reply, 1+len(e.body)+1)
	writerAfter(c.reply).u8(byte(KindTable)).text(stringOf(e.body)).u8(byte(kindEnd)).extend(&c.reply)
}

// SendValue emits a value as the whole payload.
func (e *Emitter) SendValue(v Value) {
	if v.kind == KindMissing {
		v = NullValue()
	}
	e.sendWhole(v)
}

// SendBytes emits a payload byte for byte, be it JSON or not. As in
// [Record.Payload], nil is a tombstone.
func (e *Emitter) SendBytes(payload []byte) {
	if payload == nil {
		e.flags |= abi.EmitTombstone
	}
	e.sendWhole(borrow(KindBytes, payload))
}

// SendTombstone emits a record with no payload, which deletes its key from a compacted Kafka topic.
func (e *Emitter) SendTombstone() { e.SendBytes(nil) }

// Forward emits the payload of the record being handled. It does not need [Setup.NeedPayload].
func (e *Emitter) Forward() {
	if e.ctx.cause.effect != abi.EffectRecordCause {
		panic("only Receive has a record to forward; store its payload and use SendBytes")
	}
	e.sendWhole(Value{})
}

func (e *Emitter) sendWhole(v Value) {
	if len(e.body) > 0 {
		panic("a record with members must be sent with Send")
	}
	c := e.begin()
	c.reply = appendValue(c.reply, v)
}

// begin ends the emitter's use, and adds all of its effect but the payload to the reply.
func (e *Emitter) begin() *Context {
	if e.sent {
		panic("a record was sent twice; call Emit for each")
	}
	c := e.ctx
	c.sendCause()
	makeRoom(&c.reply, 1+4+1)
	writerAfter(c.reply).u8(abi.EffectEmit).u32(e.port.ordinal).u8(e.flags).extend(&c.reply)
	if e.flags != 0 {
		c.reply = e.appendChanges(c.reply)
	}
	for e.sent = true; c.building > 0 && c.emitters[c.building-1].sent; {
		c.building--
	}
	return c
}

// appendChanges appends what the With methods set.
func (e *Emitter) appendChanges(b []byte) []byte {
	if e.flags&abi.EmitKey != 0 {
		b = appendStr(b, e.key)
	}
	if e.flags&abi.EmitTime != 0 {
		b = le.AppendUint64(b, uint64(e.time))
	}
	if e.flags&abi.EmitMetadata != 0 {
		b = append(le.AppendUint32(b, e.metaCount), e.meta...)
	}
	return b
}
