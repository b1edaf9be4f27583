package benthos

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A step is a mapping or a chain of processors. It gets one record at a time, so
// that its results depend on no other record and each has its cause.
type step interface {
	// decode may return the payload as the object that the step will read, to spare Benthos the parsing.
	decode(payload []byte) map[string]any
	// apply appends the results to dst. An error rejects the record.
	apply(dst service.MessageBatch, msg *service.Message) (service.MessageBatch, error)
	close()
}

// A benthosActor runs a step. Brume stores no state for it.
type benthosActor struct {
	name    string
	timeout time.Duration
	redact  func(string) string
	newStep func() (step, error)
	// stateless is not set for processors, which may have caches or act on the world, nor for an ordered mapping.
	stateless bool
}

// ordered matches Bloblang whose results may depend on the order in which it gets records: it counts, reads the
// clock, or takes in other files.
var ordered = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`\b(count|counter|random_int|now|timestamp_unix\w*|uuid_v7|ksuid)\s*\(|\b(import|from)\s*"`)
})

func (a *benthosActor) Description() *abi.Description {
	return &abi.Description{Name: a.name, Payload: true, Metadata: true, Stateless: a.stateless, Pinned: !a.stateless}
}

// Close has nothing to free: the instances hold the processors.
func (a *benthosActor) Close() {}

func (a *benthosActor) NewInstance() (abi.Instance, error) {
	s, err := a.newStep()
	if err != nil {
		return nil, err
	}
	return &instance{benthosActor: a, step: s}, nil
}

type instance struct {
	*benthosActor
	step    step
	results service.MessageBatch
	// reply holds the payloads of one call. They belong to the caller, so each call has a new one.
	reply []byte
}

func (in *instance) Close() { in.step.close() }

// Process applies the timeout to each record. Applied to the batch, it would have
// the engine repeat work that may have effects outside, such as HTTP requests.
func (in *instance) Process(call *abi.Call, effects *abi.Effects) (err error) {
	effects.Reset()
	in.reply = make([]byte, 0, len(in.reply))
	suspect := 0
	defer func() {
		if p := recover(); p != nil {
			err = &abi.Trap{Cause: fmt.Errorf("the %s crashed: %v", in.name, p), Suspect: suspect}
		}
	}()
	start, last := time.Now(), time.Duration(0)
	for ; suspect < len(call.Records); suspect++ {
		cause, before := abi.Cause{Record: suspect}, len(effects.Emits)
		if err := in.process(call.Records[suspect].Record, cause, effects); err != nil {
			rejection := cmp.Or(in.redact(err.Error()), "rejected")
			effects.Emits = append(effects.Emits[:before], abi.Emit{Cause: cause, Rejection: rejection})
		}
		now := time.Since(start)
		if now-last >= in.timeout {
			return &abi.Trap{Cause: fmt.Errorf("%w after %v", abi.ErrTimeout, in.timeout), Suspect: suspect}
		}
		if len(in.reply) > abi.MaxReply {
			return &abi.Trap{Cause: fmt.Errorf("the results exceed %d MiB", abi.MaxReply>>20), Suspect: -1}
		}
		last = now
	}
	return nil
}

func (in *instance) process(rec *record.Record, cause abi.Cause, effects *abi.Effects) error {
	payload, err := rec.Bytes()
	if err != nil {
		return err
	}
	msg := newMessage(payload, rec.Meta)
	connector.ShowKeyAndTime(msg, rec.Key, rec.Time)
	object := in.step.decode(payload)
	if object != nil {
		msg.SetStructured(object)
	}
	if in.results, err = in.step.apply(in.results[:0], msg); err != nil {
		return err
	}
	for _, result := range in.results {
		emit := abi.Emit{Cause: cause, Time: record.NoTime, Forward: untouched(result, payload, object)}
		if !emit.Forward {
			start := len(in.reply)
			if in.reply, err = appendPayload(in.reply, result); err != nil {
				return err
			}
			emit.Payload = in.reply[start:len(in.reply):len(in.reply)]
		}
		unchanged, added := changedMeta(result, rec.Meta)
		emit.Meta = added
		if emit.ReplaceMeta = len(unchanged) < len(rec.Meta); emit.ReplaceMeta {
			emit.Meta = append(cloneMeta(unchanged), added...)
		}
		effects.Emits = append(effects.Emits, emit)
	}
	return nil
}

// untouched reports whether a result still holds the very payload or object that the step was given.
func untouched(result *service.Message, payload []byte, object map[string]any) bool {
	if object != nil {
		if !result.HasStructured() {
			return false
		}
		value, _ := result.AsStructured()
		same, ok := value.(map[string]any)
		return ok && reflect.ValueOf(same).UnsafePointer() == reflect.ValueOf(object).UnsafePointer()
	}
	if !result.HasBytes() {
		return payload == nil && !result.HasStructured()
	}
	now, _ := result.AsBytes()
	return payload != nil && len(now) == len(payload) && (len(now) == 0 || &now[0] == &payload[0])
}

// cloneMeta copies metadata, whose values last only as long as their batch.
func cloneMeta(meta record.Meta) record.Meta {
	clone := make(record.Meta, len(meta))
	for i, h := range meta {
		if clone[i] = h; h.Value != nil {
			clone[i].Value = append([]byte{}, h.Value...)
		}
	}
	return clone
}
