package mqtt

import (
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// A composer turns records into messages.
type composer struct {
	env           connector.Env
	version       wire.Version
	template      *connector.Template
	qos           byte
	retain        bool
	storeID, node string
	encoder       *encode.Encoder

	// These are reused from one message to the next.
	topic, id, payload, properties, name, value []byte
}

func newComposer(o options, env connector.Env, version wire.Version) composer {
	template, err := connector.NewTemplate(o.Text("topic"), escapeLevel)
	if err == nil {
		err = checkTopic(template.Outline("x"))
	}
	o.check("topic", err)
	return composer{
		env: env, version: version, template: template, qos: byte(o.number("qos", 0, 2)), retain: o.Flag("retained"),
		payload: make([]byte, 0, 16<<10),
	}
}

func (c *composer) start(resume stream.Resume) (err error) {
	c.storeID, c.node = resume.StoreID, resume.Name(c.env.Node)
	c.encoder, err = encode.New(encode.Options{
		Format: c.env.Format, Fields: c.env.Fields, IDField: c.env.IDField,
		CacheDir: resume.CacheDir, Subject: c.env.Pipeline + "." + c.env.Node + "-value",
	})
	return err
}

// compose returns a message that is valid until the next call, or a Refusal if there can never be one.
func (c *composer) compose(ctx context.Context, rec *stream.Outgoing) (m wire.Message, err error) {
	if c.topic, err = c.template.Append(c.topic[:0], rec); err != nil {
		return m, refuse(rec, "cannot build the topic: %w", err)
	}
	if len(c.topic) == 0 || len(c.topic) > wire.MaxString {
		return m, refuse(rec, "the topic has %d bytes, but MQTT needs from 1 to %d", len(c.topic), wire.MaxString)
	}
	c.id = rec.AppendID(c.id[:0], c.storeID, c.node)
	payload, err := c.encoder.Message(ctx, c.payload, rec.Payload, c.id)
	if err != nil {
		if encode.IsUnfit(err) {
			err = refuse(rec, "%w", err)
		}
		return m, err
	}
	if c.version == wire.V5 {
		if err := c.setProperties(rec); err != nil {
			return m, refuse(rec, "%w", err)
		}
	}
	return wire.Message{Topic: c.topic, Payload: payload, Properties: c.properties, QoS: c.qos, Retain: c.retain}, nil
}

var (
	idName          = []byte(stream.IDName)
	errLongProperty = errors.New("an item of metadata is longer than the 65535 bytes of a user property")
)

func (c *composer) setProperties(rec *stream.Outgoing) error {
	c.properties = c.properties[:0]
	for _, h := range rec.Meta {
		if h.Local || h.Name == stream.IDName {
			continue
		}
		// A binary Kafka header would make the broker hang up.
		c.name, c.value = appendEscaped(c.name[:0], []byte(h.Name), ""), appendEscaped(c.value[:0], h.Value, "")
		if len(c.name) > wire.MaxString || len(c.value) > wire.MaxString {
			return errLongProperty
		}
		c.properties = wire.AppendUserProperty(c.properties, c.name, c.value)
	}
	if c.env.IDField == "" {
		c.properties = wire.AppendUserProperty(c.properties, idName, c.id)
	}
	return nil
}

func refuse(rec *stream.Outgoing, format string, args ...any) error {
	return &stream.Refusal{Seq: rec.Seq, Cause: fmt.Errorf(format, args...)}
}
