package stream

import (
	"context"
	"time"
)

// ProbeEvery is how often an idle output asks its receiver, where that costs traffic on a link that may be metered.
const ProbeEvery = 30 * time.Second

// A Prober is an Output that can tell whether its receiver is there while it has nothing to write.
type Prober interface {
	Output
	// Probe is called between writes, and delivers nothing. An error leads to a new Open.
	Probe(context.Context) error
	// ProbeInterval is how long the output is idle before each Probe.
	ProbeInterval() time.Duration
}
