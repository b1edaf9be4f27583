// Package mqtt is the MQTT input and output, for MQTT 5 and 3.1.1.
package mqtt

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

func urlsField() *service.ConfigField {
	return service.NewStringListField("urls").Example([]string{"tcp://localhost:1883"}).
		Description("The broker, as `tcp://`, `ssl://`, `ws://` or `wss://`. " +
			"Of several, the first that accepts the connection is used.")
}

// clientFields are the options that the input and the output share.
func clientFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("protocol_version").Default("5").
			Description(
				"`\"5\"` or `\"3.1.1\"`. Only MQTT 5 carries user properties and tells why a message was refused."),
		service.NewStringField("client_id").Default("").
			Description("The name that the broker knows this client by; no other may use it. By default it is " +
				"derived from the pipeline's state and the node's name, so it stays the same over restarts."),
		service.NewStringField("user").Default("").Description("The user name, if the broker asks for one."),
		service.NewStringField("password").Default("").Secret().Description("The user's password."),
		service.NewIntField("keepalive").Default(30).
			Description("Seconds that the broker may leave a ping unanswered before the link counts as dead. " +
				"Too few cut a slow link; too many delay the reconnection and the will."),
		service.NewDurationField("connect_timeout").Default("30s").
			Description(
				"How long each URL may take to accept the connection, and the broker to answer a subscription."),
		service.NewObjectField("will",
			service.NewBoolField("enabled").Optional().
				Description("Whether to leave a will. By default, if it has a topic."),
			service.NewStringField("topic").Default("").Description("Where the will is published."),
			service.NewStringField("payload").Default("").Description("Its text."),
			service.NewIntField("qos").Default(0).Description("Its QoS: 0, 1 or 2."),
			service.NewBoolField("retained").Default(false).
				Description("Whether the broker keeps it for later subscribers."),
		).Description(
			"A last will: the message that the broker publishes when this client vanishes without disconnecting."),
		connector.TLSField(),
	}
}

// A client makes the connections of one input or output.
type client struct {
	endpoints []endpoint
	tls       *tls.Config
	timeout   time.Duration
	hello     wire.Hello
	// broker names the endpoint of the latest connection.
	broker string
	// clones is nil if the user has set the client id.
	clones *cloneWatch
}

func newClient(o options, env connector.Env) client {
	c := client{timeout: o.duration("connect_timeout", time.Millisecond), hello: wire.Hello{
		ClientID: o.short("client_id"), User: o.short("user"), Password: o.short("password"),
		KeepAlive: uint16(o.number("keepalive", 1, 1<<16-1)), Will: readWill(o),
	}}
	switch version := o.Text("protocol_version"); version {
	case "5", "5.0":
		c.hello.Version = wire.V5
	case "3.1.1":
		c.hello.Version = wire.V311
		if c.hello.User == "" && c.hello.Password != "" {
			o.Fail("password", "needs a user in MQTT 3.1.1")
		}
	default:
		o.Fail("protocol_version", `is %q; use "5" or "3.1.1"`, version)
	}
	var wrong *connector.OptionError
	if c.tls, wrong = env.TLS(o.Conf); wrong != nil {
		o.check(wrong.Option, wrong.Err)
	}
	// Commas let one environment variable hold several.
	for i, text := range strings.Split(strings.Join(o.Texts("urls"), ","), ",") {
		e, err := parseEndpoint(text, c.tls != nil)
		if err != nil {
			o.Fail("urls", "entry %d %w", i+1, err)
		}
		c.endpoints = append(c.endpoints, e)
	}
	return c
}

func readWill(o options) *wire.Message {
	will := &wire.Message{
		Topic: []byte(o.Text("will", "topic")), Payload: []byte(o.short("will.payload")),
		QoS: byte(o.number("will.qos", 0, 2)), Retain: o.Flag("will", "retained"),
	}
	enabled := len(will.Topic)+len(will.Payload) > 0
	if o.Conf.Contains("will", "enabled") {
		enabled = o.Flag("will", "enabled")
	}
	if !enabled {
		return nil
	}
	o.check("will.topic", checkTopic(string(will.Topic)))
	return will
}

// identify chooses the default client id: 23 letters and digits, which every broker must accept.
func (c *client) identify(resume stream.Resume, role string, env connector.Env) {
	if c.hello.ClientID == "" {
		c.clones = &cloneWatch{log: env.Log, renew: resume.Renew, rename: func(storeID string) string {
			sum := sha256.Sum256([]byte(storeID + "\x00" + role + "\x00" + resume.Name(env.Node)))
			return "brume" + hex.EncodeToString(sum[:9])
		}}
		c.hello.ClientID = c.clones.rename(resume.StoreID)
	}
}

// connectAny returns a connection to the first endpoint that accepts one.
func (c *client) connectAny(ctx context.Context, maxPayload int) (*wire.Conn, error) {
	var failures []string
	for _, e := range c.endpoints {
		conn, err := c.connectTo(ctx, e, maxPayload)
		if err == nil {
			c.broker = e.name
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failures = append(failures, e.name+": "+err.Error())
	}
	return nil, errors.New("cannot connect to " + strings.Join(failures, "; nor to "))
}

func (c *client) connectTo(ctx context.Context, e endpoint, maxPayload int) (conn *wire.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	hello := c.hello
	if e.login != nil && hello.User == "" {
		hello.User = e.login.Username()
		if password, ok := e.login.Password(); ok {
			hello.Password = password
		}
	}
	socket, err := e.dial(ctx, c.tls)
	if err == nil {
		conn, err = wire.Open(ctx, socket, &hello, maxPayload)
	}
	switch {
	case err == nil:
		return conn, nil
	case ctx.Err() != nil, os.IsTimeout(err):
		return nil, fmt.Errorf("no answer within the connect_timeout of %v", c.timeout)
	case errors.Is(err, wire.BadPassword), errors.Is(err, wire.NotAuthorized):
		return nil, fmt.Errorf("the broker refused user %q: %w; check user and password", hello.User, err)
	case errors.Is(err, wire.BadVersion):
		return nil, fmt.Errorf(`%w; set protocol_version to one that the broker has, "5" or "3.1.1"`, err)
	case errors.Is(err, wire.BadClientID):
		return nil, fmt.Errorf("the broker refused the client id %q; set another client_id", hello.ClientID)
	case hungUp(err):
		return nil, errors.New("it closed the connection without answering; " +
			"check the URL's scheme and port, the client certificate and protocol_version")
	}
	return nil, err
}

// lost explains the end of a connection.
func (c *client) lost(err error) error {
	switch {
	case errors.Is(err, wire.TakenOver):
		return fmt.Errorf("%s: a second client connected with the same client id %q; give each its own client_id",
			c.broker, c.hello.ClientID)
	case hungUp(err):
		// That is all that 3.1.1 and older MQTT 5 brokers say of a takeover.
		return fmt.Errorf("%s closed the connection; "+
			"if that repeats, look for a second client with the same client id %q", c.broker, c.hello.ClientID)
	}
	return fmt.Errorf("lost the connection to %s: %w", c.broker, err)
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}
