package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	v5 "github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"
)

// Hello is the content of a CONNECT.
type Hello struct {
	Version                  Version
	ClientID, User, Password string
	Clean                    bool
	// KeepAlive and SessionExpiry are in seconds.
	KeepAlive     uint16
	SessionExpiry uint32
	// ReceiveMaximum is left to the broker if it is 0.
	ReceiveMaximum uint16
	Will           *Message
}

// Welcome is the content of a CONNACK, with the defaults for what it leaves out.
type Welcome struct {
	SessionPresent                bool
	KeepAlive                     uint16
	SessionExpiry                 uint32
	ReceiveMaximum, MaxPacketSize int
	MaxQoS                        byte
	Retain, SubscriptionIDs       bool
}

func (h *Hello) write(w io.Writer) error {
	will := h.Will
	if will == nil {
		will = &Message{}
	}
	if h.Version == V311 {
		return (&v3.ConnectPacket{
			FixedHeader: v3.FixedHeader{MessageType: v3.Connect}, ProtocolName: "MQTT", ProtocolVersion: byte(V311),
			ClientIdentifier: h.ClientID, CleanSession: h.Clean, Keepalive: h.KeepAlive,
			UsernameFlag: h.User != "", Username: h.User, PasswordFlag: h.Password != "", Password: []byte(h.Password),
			WillFlag: h.Will != nil, WillTopic: string(will.Topic), WillMessage: will.Payload, WillQos: will.QoS,
			WillRetain: will.Retain,
		}).Write(w)
	}
	properties := &v5.Properties{}
	if !h.Clean {
		properties.SessionExpiryInterval = &h.SessionExpiry
	}
	if h.ReceiveMaximum > 0 {
		properties.ReceiveMaximum = &h.ReceiveMaximum
	}
	_, err := (&v5.Connect{
		ProtocolName: "MQTT", ProtocolVersion: byte(V5), Properties: properties, WillProperties: &v5.Properties{},
		ClientID: h.ClientID, CleanStart: h.Clean, KeepAlive: h.KeepAlive,
		UsernameFlag: h.User != "", Username: h.User, PasswordFlag: h.Password != "", Password: []byte(h.Password),
		WillFlag: h.Will != nil, WillTopic: string(will.Topic), WillMessage: will.Payload,
		WillQOS: will.QoS, WillRetain: will.Retain,
	}).WriteTo(w)
	return err
}

// ErrNotMQTT is the error for a first packet that is no CONNACK.
var ErrNotMQTT = errors.New("the answer is not MQTT; check the URL's scheme and port")

var reasons311 = map[byte]Reason{1: BadVersion, 2: BadClientID, 3: ServerUnavailable, 4: BadPassword, 5: NotAuthorized}

// welcome reads a CONNACK. A refusal is returned as a Reason.
func (h *Hello) welcome(p Packet) (Welcome, error) {
	if p.Type != Connack || len(p.Body) < 2 {
		return Welcome{}, ErrNotMQTT
	}
	// A broker that has only 3.1.1 answers MQTT 5 in its own terms.
	if reason, ok := reasons311[p.Body[1]]; ok {
		return Welcome{}, reason
	}
	if p.Body[1] != 0 {
		return Welcome{}, Reason(p.Body[1]).explained(p.Body[2:], Connack)
	}
	var said v5.Properties
	if h.Version == V5 && len(p.Body) > 2 {
		if err := said.Unpack(bytes.NewBuffer(p.Body[2:]), v5.CONNACK); err != nil {
			return Welcome{}, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	w := Welcome{
		SessionPresent:  p.Body[0]&1 != 0,
		KeepAlive:       valueOr(said.ServerKeepAlive, 0),
		SessionExpiry:   valueOr(said.SessionExpiryInterval, h.SessionExpiry),
		ReceiveMaximum:  max(1, int(valueOr(said.ReceiveMaximum, 1<<16-1))),
		MaxPacketSize:   int(min(valueOr(said.MaximumPacketSize, MaxBody), MaxBody)),
		MaxQoS:          valueOr(said.MaximumQOS, 2),
		Retain:          valueOr(said.RetainAvailable, 1) != 0,
		SubscriptionIDs: h.Version == V5 && valueOr(said.SubIDAvailable, 1) != 0,
	}
	if w.KeepAlive == 0 {
		w.KeepAlive = h.KeepAlive
	}
	return w, nil
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

// RetainHandling says when an MQTT 5 broker answers a subscription with its retained messages.
type RetainHandling byte

// The ways of handling retained messages.
const (
	SendRetained RetainHandling = iota
	SendRetainedIfNew
	SendNoRetained
)

// A Subscription is the content of a SUBSCRIBE.
type Subscription struct {
	Filter   string
	QoS      byte
	Retained RetainHandling
	// ID, if not 0, comes back in Properties.Subscriptions.
	ID int
}

// Subscribe sends a SUBSCRIBE with the packet identifier id.
func (c *Conn) Subscribe(id uint16, s Subscription) {
	c.sendEncoded(func(w io.Writer) error {
		if c.Version == V311 {
			header := v3.FixedHeader{MessageType: v3.Subscribe, Qos: 1}
			return (&v3.SubscribePacket{
				FixedHeader: header, MessageID: id, Topics: []string{s.Filter}, Qoss: []byte{s.QoS},
			}).Write(w)
		}
		properties := &v5.Properties{}
		if s.ID != 0 {
			properties.SubscriptionIdentifier = &s.ID
		}
		options := []v5.SubOptions{{Topic: s.Filter, QoS: s.QoS, RetainHandling: byte(s.Retained)}}
		_, err := (&v5.Subscribe{PacketID: id, Properties: properties, Subscriptions: options}).WriteTo(w)
		return err
	})
}

// Unsubscribe sends an UNSUBSCRIBE with the packet identifier id.
func (c *Conn) Unsubscribe(id uint16, filter string) {
	c.sendEncoded(func(w io.Writer) error {
		if c.Version == V311 {
			header := v3.FixedHeader{MessageType: v3.Unsubscribe, Qos: 1}
			return (&v3.UnsubscribePacket{FixedHeader: header, MessageID: id, Topics: []string{filter}}).Write(w)
		}
		_, err := (&v5.Unsubscribe{PacketID: id, Properties: &v5.Properties{}, Topics: []string{filter}}).WriteTo(w)
		return err
	})
}

func (c *Conn) sendEncoded(encode func(io.Writer) error) {
	var packet bytes.Buffer
	if err := encode(&packet); err != nil {
		c.Abort(err)
		return
	}
	c.Send(packet.Bytes())
}

// Suback reads the answer to Subscribe, where a reason that has not failed is the QoS granted,
// or MQTT 5's answer to Unsubscribe.
func (p Packet) Suback(v Version) (id uint16, reason Reason, err error) {
	c := cursor{rest: p.Body}
	id = c.uint16()
	if v == V5 {
		c.take(c.varint())
	}
	if code := c.take(1); code != nil {
		reason = Reason(code[0])
	}
	return id, reason, c.err
}
