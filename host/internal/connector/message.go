package connector

import (
	"time"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
)

// The metadata that shows a record's key and event time to Benthos. It is not passed on.
const (
	KeyName  = "brume_key"
	TimeName = "brume_time"
)

// ShowKeyAndTime lets Bloblang read them as KeyName and TimeName.
func ShowKeyAndTime(msg *service.Message, key []byte, nanos int64) {
	msg.MetaSetMut(KeyName, string(key))
	msg.MetaSetMut(TimeName, time.Unix(0, nanos).UTC())
}

// Query returns the value of a mapping, or nil for deleted(). Benthos's BloblangQueryValue would give it no this.
func Query(msg *service.Message, mapping *bloblang.Executor) (any, error) {
	result, err := msg.BloblangQuery(mapping)
	if err != nil || result == nil {
		return nil, err
	}
	return result.AsStructured()
}
