package wire

import (
	"bytes"
	"context"
	"errors"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	v5 "github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/brume-edge/brume/internal/must"
)

// The sizes lie around each step in the length of a length, and around the read buffer's.
func TestPublishAgreesWithPaho(t *testing.T) {
	for _, around := range []int{20, 127, 16383, readBuffer} {
		for size := around - 20; size <= around; size++ {
			for _, version := range []Version{V311, V5} {
				m := Message{
					Topic: []byte("a/b"), Payload: bytes.Repeat([]byte("x"), size), ID: 258, QoS: 2,
					Retain: true, Dup: true,
				}
				var want bytes.Buffer
				var err error
				if version == V5 {
					m.Properties = AppendUserProperty(nil, []byte("k"), []byte("v"))
					properties := &v5.Properties{User: []v5.User{{Key: "k", Value: "v"}}}
					_, err = (&v5.Publish{
						Topic: "a/b", Payload: m.Payload, PacketID: 258, QoS: 2, Retain: true, Duplicate: true,
						Properties: properties,
					}).WriteTo(&want)
				} else {
					header := v3.FixedHeader{MessageType: v3.Publish, Qos: 2, Retain: true, Dup: true}
					err = (&v3.PublishPacket{
						FixedHeader: header, TopicName: "a/b", Payload: m.Payload, MessageID: 258,
					}).Write(&want)
				}
				if err != nil || !bytes.Equal(m.Append(nil, version), want.Bytes()) || m.Size(version) != want.Len() {
					t.Fatalf("version %d, size %d is written differently: %v", version, size, err)
				}
				p, err := NewReader(iotest.HalfReader(&want), size).Next()
				if got, _, parseErr := p.Message(version); err != nil || parseErr != nil || !reflect.DeepEqual(got, m) {
					t.Fatalf("version %d, size %d is read differently: %v, %v", version, size, err, parseErr)
				}
			}
		}
	}
}

// answer opens a connection to a broker that says reply, and hangs up.
func answer(t *testing.T, reply string) (*Conn, error) {
	t.Helper()
	client, broker := net.Pipe()
	go func() {
		defer broker.Close()
		if _, err := NewReader(broker, 0).Next(); err == nil {
			_, _ = broker.Write([]byte(reply))
		}
	}()
	return Open(context.Background(), client, &Hello{Version: V5, KeepAlive: 30}, 0)
}

func TestGreetingIsRefused(t *testing.T) {
	for reply, want := range map[string]error{
		"\x20\x02\x00\x01":         BadVersion,
		"\x20\x03\x00\x86\x00":     BadPassword,
		"\x20\x04\x00\x00\x01\x7f": ErrMalformed,
		"\x20\x04\x00\x87\x01\x7f": NotAuthorized,
		"HTTP/1.1 400 Bad Request": ErrNotMQTT,
	} {
		if _, err := answer(t, reply); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", reply, err, want)
		}
	}
}

func TestBrokersLimitsAndReasonAreRead(t *testing.T) {
	c, err := answer(t, "\x20\x10\x01\x00\x0d\x13\x00\x07\x21\x00\x05\x27\xff\xff\xff\xff\x29\x00"+"\xe0\x01\x8e")
	must.OK(t, err)
	defer c.Close(context.Background())
	if want := (Welcome{
		SessionPresent: true, KeepAlive: 7, ReceiveMaximum: 5, MaxPacketSize: MaxBody, MaxQoS: 2, Retain: true,
	}); c.Welcome != want {
		t.Errorf("got %+v, want %+v", c.Welcome, want)
	}
	if _, err := c.Next(); !errors.Is(err, TakenOver) || !strings.Contains(err.Error(), "taken over") {
		t.Errorf("got %v", err)
	}
}

func TestTheBrokersOwnWordsAreShown(t *testing.T) {
	_, err := answer(t, "\x20\x0e\x00\x9c\x0b\x1f\x00\x04gone\x1c\x00\x01b")
	if want := `use another server ("gone"); it refers to "b"`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	c, err := answer(t, "\x20\x03\x00\x00\x00"+"\xe0\x09\x87\x07\x1f\x00\x04ACL\n")
	must.OK(t, err)
	defer c.Close(context.Background())
	if _, err := c.Next(); !errors.Is(err, NotAuthorized) ||
		!strings.HasSuffix(err.Error(), `not authorized ("ACL\n")`) {
		t.Errorf("got %v", err)
	}
}

// FuzzPackets checks that no bytes cause a panic, and that a message that was read is written back the same.
func FuzzPackets(f *testing.F) {
	m := Message{Topic: []byte("t"), QoS: 1, ID: 1, Properties: AppendUserProperty([]byte{11, 1}, []byte("k"), nil)}
	f.Add(m.Append(nil, V5))
	f.Add([]byte("\x20\x06\x00\x00\x03\x21\x00\x05\x90\x04\x00\x01\x00\x87\x40\x03\x00\x01\x10"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for r := NewReader(bytes.NewReader(stream), 0); ; {
			ready := r.Ready()
			p, err := r.Next()
			if err != nil {
				if ready {
					t.Fatalf("a packet was ready, but: %v", err)
				}
				return
			}
			_, _, _ = p.Ack()
			_, _, _ = p.Suback(V5)
			_ = Unspecified.explained(p.Body, Disconnect)
			_, _ = (&Hello{Version: V5}).welcome(p)
			m, _, err := p.Message(V5)
			if err != nil || new(Properties).Parse(m.Properties) != nil {
				continue
			}
			p, _ = NewReader(bytes.NewReader(m.Append(nil, V5)), len(m.Payload)).Next()
			if again, _, _ := p.Message(V5); !reflect.DeepEqual(m, again) {
				t.Fatalf("%+v became %+v", m, again)
			}
		}
	})
}
