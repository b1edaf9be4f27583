package simulate

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// stamp sets a top-level field to the message's time: in its place if it is there, and otherwise last.
func stamp(msg *record.Message, field string) {
	rec := record.Record{Payload: msg.Payload, Layout: msg.Layout}
	payload, err := rec.Bytes()
	now := json.AppendString(nil, record.AppendTime(nil, msg.Time))
	out, found := append(make([]byte, 0, len(payload)+len(field)+len(now)+4), '{'), false
	member := func(name, value []byte) error {
		if string(name) == field {
			value, found = now, true
		}
		out = append(append(append(json.AppendString(out, name), ':'), value...), ',')
		return nil
	}
	if err == nil {
		err = json.Members(payload, member)
	}
	if err == nil && !found {
		err = member([]byte(field), nil)
	}
	if err != nil {
		msg.Err = fmt.Errorf("--stamp needs a record with fields: %w", err)
		return
	}
	out[len(out)-1] = '}'
	msg.Payload, msg.Layout = out, nil
}
