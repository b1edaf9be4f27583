package mqtt

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	defaultInFlight = 256
	// cautiousInFlight is below the 20 QoS 2 messages that Mosquitto holds for a client.
	cautiousInFlight = 10
	// minRate is about a message a day.
	minRate, maxRate = 1e-5, 1e6
	// maxDoublings bounds how far ack_timeout grows for a record that is never answered.
	maxDoublings = 4
)

type output struct {
	env           connector.Env
	client        client
	composer      composer
	maxInFlight   int
	maxPacketSize int
	ackTimeout    time.Duration
	pace          pace

	sender *sender
	// After a failure, records up to the Seq singlyThrough are sent one at a time.
	// That shows which is at fault, and keeps later ones from overtaking it at each try.
	singlyThrough       uint64
	warnedNoSubscribers bool
	// timeouts counts those since the last delivery. Each doubles the next, in case the broker is only slow.
	timeouts int
}

func newOutput(conf *service.ParsedConfig, env connector.Env) (stream.Output, error) {
	o := options{&connector.Options{Conf: conf}}
	out := &output{env: env, client: newClient(o, env), maxInFlight: defaultInFlight, maxPacketSize: wire.MaxBody}
	// The outbox knows what is undelivered, so the broker need remember nothing.
	out.client.hello.Clean = true
	out.composer = newComposer(o, env, out.client.hello.Version)
	if conf.Contains("max_in_flight") {
		out.maxInFlight = o.number("max_in_flight", 1, math.MaxUint16)
	} else if out.composer.qos == 2 && out.client.hello.Version == wire.V311 {
		out.maxInFlight = cautiousInFlight
	}
	if conf.Contains("max_packet_size") {
		out.maxPacketSize = o.number("max_packet_size", 1, wire.MaxBody)
	}
	out.ackTimeout = o.duration("ack_timeout", 10*time.Millisecond)
	if conf.Contains("max_rate") {
		if rate := connector.Read(o.Options, conf.FieldFloat, "max_rate"); rate >= minRate && rate <= maxRate {
			out.pace.gap = time.Duration(float64(time.Second) / rate)
		} else {
			o.Fail("max_rate", "is %v, but must be from %.5f to %.0f messages a second; leave it out for no limit",
				rate, minRate, maxRate)
		}
	}
	if o.Err != nil {
		return nil, o.Err
	}
	if err := out.composer.start(stream.Resume{}); err != nil {
		return nil, err
	}
	return out, nil
}

func (out *output) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	if resume.StoreID != out.composer.storeID {
		if err := out.composer.start(resume); err != nil {
			return stream.Progress{}, stream.Fatal(err)
		}
	}
	out.client.identify(resume, "output", out.env)
	return stream.Progress{}, out.connect(ctx)
}

// connect keeps a connection that is still up, so that a record's error publishes no will.
func (out *output) connect(ctx context.Context) error {
	if out.sender != nil {
		err := out.sender.conn.Err()
		if err == nil {
			return nil
		}
		out.env.Log.Warn("reconnecting", "cause", out.client.lost(err))
		out.disconnect(ctx)
	}
	conn, err := out.client.connect(ctx, 0)
	if err != nil {
		return err
	}
	out.sender = startSender(conn, out.maxInFlight)
	switch {
	case conn.MaxQoS < out.composer.qos:
		err = fmt.Errorf("%s takes no QoS above %d; lower qos", out.client.broker, conn.MaxQoS)
	case out.composer.retain && !conn.Retain:
		err = fmt.Errorf("%s takes no retained messages; remove retained", out.client.broker)
	default:
		out.env.Log.Info("connected", "broker", out.client.broker, "client_id", out.client.hello.ClientID)
		return nil
	}
	out.disconnect(ctx)
	return err
}

func (out *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	if err := out.connect(ctx); err != nil {
		return stream.Progress{}, err
	}
	f := flight{output: out, records: records}
	err := f.run(ctx)
	if f.done == 0 {
		return stream.Progress{}, err
	}
	return stream.Progress{Through: records[f.done-1].Seq}, err
}

// MaxRecords implements stream.Limiter, with a second's worth.
func (out *output) MaxRecords() int {
	if out.pace.gap == 0 {
		return 0
	}
	return max(1, int(time.Second/out.pace.gap))
}

func (out *output) Close(ctx context.Context) error {
	out.disconnect(ctx)
	return nil
}

func (out *output) disconnect(ctx context.Context) {
	if out.sender != nil {
		out.sender.close(ctx)
		out.sender = nil
	}
}
