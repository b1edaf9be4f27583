// Package sparkplug declares the format of Sparkplug B. A message means nothing without its node's earlier ones, so the
// mqtt input decodes it, and delivers each metric as JSON.
package sparkplug

import (
	"context"
	"errors"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// Format declares the format.
var Format = format.Spec{
	Name:        "sparkplug",
	Help:        "Sparkplug B, on an `mqtt` input: a record for each metric.",
	ContentType: "application/x-protobuf",
	DecodedBy:   "mqtt",
	NewDecoder:  func(format.Input) (format.Decoder, error) { return passRecord, nil },
}

var errAlone = errors.New("a Sparkplug message can be decoded only as it arrives, by the birth that came before it")

// passRecord refuses a whole message, such as a dead letter that is replayed.
func passRecord(_ context.Context, message []byte, yield func([]byte, record.Layout)) error {
	if len(message) == 0 || message[0] != '{' {
		return errAlone
	}
	yield(message, nil)
	return nil
}
