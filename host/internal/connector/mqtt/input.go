package mqtt

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/sparkplug"
)

// maxFilters keeps every SUBSCRIBE within the packet identifiers, retired ones included.
const maxFilters = 4096

type input struct {
	env          connector.Env
	client       client
	filters      []filter
	qos          byte
	skipRetained bool
	maxSize      int
	// A batch ends at batchBytes, and up to maxQueued wait.
	batchBytes, maxQueued int
	// cleanIsSet is true if the user chose clean_session.
	cleanIsSet    bool
	warnedExpiry  bool
	waitForSecond time.Duration

	// mu guards memory and every receiver, since an old one's deliveries may be committed while the next one runs.
	mu       sync.Mutex
	memory   memory
	receiver atomic.Pointer[receiver]
	// unacknowledged counts the deliveries that Read has returned, and whose Ack is yet to be called.
	unacknowledged int
}

// memory is what an input carries from one connection to the next.
type memory struct {
	position
	// unsaved is true while the position differs from the last one delivered.
	unsaved bool
	// live holds each topic's latest message in this run. The broker may have
	// retained it, but does not say so until it sends it a second time.
	live     digests
	receipts receipts
}

func newInput(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
	o := options{&connector.Options{Conf: conf}}
	in := &input{
		env: env, client: newClient(o, env), qos: byte(o.number("qos", 0, 2)),
		maxSize: cmp.Or(env.Format.MaxSize, record.DefaultMaxSize), cleanIsSet: conf.Contains("clean_session"),
		waitForSecond: waitForSecond, batchBytes: stream.MaxBytes, maxQueued: maxQueued,
	}
	hello := &in.client.hello
	hello.ReceiveMaximum = uint16(o.number("receive_maximum", 1, math.MaxUint16))
	hello.Clean = o.Flag("clean_session")
	hello.SessionExpiry = math.MaxUint32
	if conf.Contains("session_expiry") {
		hello.SessionExpiry = uint32(min(o.duration("session_expiry", time.Second)/time.Second, math.MaxUint32))
		if hello.Version != wire.V5 {
			o.Fail("session_expiry", "needs MQTT 5; in 3.1.1 it is a setting of the broker")
		}
	}
	switch retained := o.Text("retained"); retained {
	case "once", "skip":
		in.skipRetained = retained == "skip"
	default:
		o.Fail("retained", "%q is not a choice%s", retained, suggest.Hint(retained, []string{"once", "skip"}))
	}
	topics := o.Texts("topics")
	if len(topics) == 0 || len(topics) > maxFilters {
		o.Fail("topics", "has %d filters, but needs from 1 to %d", len(topics), maxFilters)
	}
	for _, text := range topics {
		f, err := parseFilter(text)
		if err != nil {
			o.Fail("topics", "%q %w", text, err)
		}
		in.filters = append(in.filters, f)
	}
	var made stream.Input = in
	if env.Format.Name == sparkplug.Format.Name && o.Err == nil {
		made = newSparkplugInput(in, o)
	}
	if o.Err != nil {
		return nil, o.Err
	}
	return made, nil
}

func (in *input) Traits() stream.Traits { return stream.Traits{} }

func (in *input) Start(resume stream.Resume) error {
	stored, err := decodePosition(resume.Position)
	if err != nil {
		return err
	}
	receipts, err := decodeReceipts(resume.ReceiptPages)
	if err != nil {
		return err
	}
	before := stored.encode()
	stored.adopt(in.filters)
	in.memory = memory{
		position: stored, unsaved: string(before) != string(stored.encode()), live: digests{}, receipts: receipts,
	}
	in.unacknowledged = 0
	in.client.identify(resume, "input", in.env)
	if !in.cleanIsSet {
		in.client.hello.Clean = !resume.Durable
	}
	return nil
}

// connect starts a receiver, unless there is one.
func (in *input) connect(ctx context.Context) error {
	if in.receiver.Load() != nil {
		return nil
	}
	conn, err := in.client.connect(ctx, in.maxSize)
	if err != nil {
		return err
	}
	in.env.Log.Info("connected", "broker", in.client.broker, "client_id", in.client.hello.ClientID,
		"resumed", conn.SessionPresent)
	in.checkSession(conn)
	in.receiver.Store(startReceiver(in, conn))
	return nil
}

func (in *input) Read(ctx context.Context) (stream.Delivery, error) {
	if err := in.connect(ctx); err != nil {
		return stream.Delivery{}, err
	}
	r := in.receiver.Load()
	delivery, ended, err := r.next(ctx)
	if ended {
		r.close(ctx)
		in.receiver.Store(nil)
		err = in.client.lost(err)
	}
	return delivery, err
}

// checkSession warns where the broker has not kept, or will not keep, the messages that the user counts on.
func (in *input) checkSession(conn *wire.Conn) {
	if in.client.hello.Clean {
		return
	}
	if !conn.SessionPresent && slices.ContainsFunc(in.memory.subscriptions, func(s *subscription) bool {
		return s.stage == settled
	}) {
		in.env.Log.Warn("the broker has lost the MQTT session, and any messages that it held for this input; " +
			"see that it has persistence, and how soon its sessions expire")
	}
	if conn.SessionExpiry < in.client.hello.SessionExpiry && !in.warnedExpiry {
		in.warnedExpiry = true
		in.env.Log.Warn("the broker limits how long it holds messages while this input is away; "+
			"raise its limit, or set session_expiry to match",
			"limit", time.Duration(conn.SessionExpiry)*time.Second)
	}
}

func (in *input) Status() stream.Status {
	if r := in.receiver.Load(); r != nil {
		return r.status()
	}
	return stream.Status{}
}

func (in *input) Close(ctx context.Context) error {
	if r := in.receiver.Swap(nil); r != nil {
		r.close(ctx)
	}
	return nil
}
