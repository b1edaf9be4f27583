package wire

import (
	"bytes"
	"fmt"

	v5 "github.com/eclipse/paho.golang/packets"
)

// A Reason is an MQTT 5 reason code. Those of 3.1.1 are translated to it.
type Reason byte

// The reasons that Brume acts on.
const (
	NoSubscribers     Reason = 0x10
	Unspecified       Reason = 0x80
	BadVersion        Reason = 0x84
	BadClientID       Reason = 0x85
	BadPassword       Reason = 0x86
	NotAuthorized     Reason = 0x87
	ServerUnavailable Reason = 0x88
	TakenOver         Reason = 0x8E
	BadTopic          Reason = 0x90
	TooLarge          Reason = 0x95
	BadPayload        Reason = 0x99
)

var reasons = map[Reason]string{
	0x00:              "normal disconnection",
	Unspecified:       "no reason given",
	0x81:              "malformed packet",
	0x82:              "protocol error",
	0x83:              "not accepted by this broker",
	BadVersion:        "unsupported protocol version",
	BadClientID:       "client id not valid",
	BadPassword:       "wrong user name or password",
	NotAuthorized:     "not authorized",
	ServerUnavailable: "server unavailable",
	0x89:              "server busy",
	0x8A:              "banned",
	0x8B:              "server shutting down",
	0x8C:              "bad authentication method",
	0x8D:              "keepalive timeout",
	TakenOver:         "MQTT session taken over",
	0x8F:              "topic filter not valid",
	BadTopic:          "topic not valid",
	0x91:              "packet identifier in use",
	0x92:              "packet identifier not found",
	0x93:              "too many messages in flight",
	TooLarge:          "packet too large",
	0x96:              "message rate too high",
	0x97:              "quota exceeded",
	0x98:              "administrative action",
	BadPayload:        "payload format not valid",
	0x9A:              "retained messages not supported",
	0x9B:              "QoS not supported",
	0x9C:              "use another server",
	0x9D:              "server moved",
	0x9E:              "shared subscriptions not supported",
	0x9F:              "connection rate exceeded",
	0xA0:              "maximum connection time reached",
	0xA1:              "subscription identifiers not supported",
	0xA2:              "wildcards not supported",
}

// Failed reports whether r is a refusal.
func (r Reason) Failed() bool { return r >= Unspecified }

func (r Reason) Error() string {
	if text, ok := reasons[r]; ok {
		return text
	}
	return fmt.Sprintf("reason code %#02x", byte(r))
}

// explained adds what the properties that follow r in a packet say. Cloud brokers tell the real cause only there.
func (r Reason) explained(properties []byte, in Type) error {
	var said v5.Properties
	var err error = r
	if said.Unpack(bytes.NewBuffer(properties), byte(in)) != nil {
		return err
	}
	if said.ReasonString != "" {
		err = fmt.Errorf("%w (%.200q)", err, said.ReasonString)
	}
	if said.ServerReference != "" {
		err = fmt.Errorf("%w; it refers to %.200q", err, said.ServerReference)
	}
	return err
}
