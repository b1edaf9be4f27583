package bare

import (
	"bufio"
	"context"
	"errors"
	"net"

	"github.com/eclipse/paho.golang/paho"
)

// ReceiveMaximum is the default of Brume's mqtt input.
const ReceiveMaximum = 4096

// buffered spares Paho several system calls for each packet that it reads.
type buffered struct {
	*net.TCPConn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

// DialMQTT connects with MQTT 5. A client that has an id has a persistent MQTT session.
// Messages go to receive in order, and each is acknowledged when that returns.
func DialMQTT(ctx context.Context, addr, id string, receive func(*paho.Publish)) (*paho.Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	client := paho.NewClient(paho.ClientConfig{
		Conn: buffered{conn.(*net.TCPConn), bufio.NewReaderSize(conn, 64<<10)},
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(p paho.PublishReceived) (bool, error) {
			receive(p.Packet)
			return true, nil
		}},
	})
	properties := &paho.ConnectProperties{ReceiveMaximum: new(uint16(ReceiveMaximum)), RequestProblemInfo: true}
	if id != "" {
		properties.SessionExpiryInterval = new(uint32(24 * 60 * 60))
	}
	if _, err := client.Connect(ctx, &paho.Connect{
		ClientID: id, CleanStart: id == "", Properties: properties,
	}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return client, nil
}

// Subscribe subscribes at QoS 1.
func Subscribe(ctx context.Context, client *paho.Client, topic string) error {
	_, err := client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
	return err
}

// Publish sends at QoS 1. It waits for an answer only when the broker's limit of unanswered messages is reached.
func Publish(ctx context.Context, client *paho.Client, topic string, payload []byte) error {
	_, err := client.PublishWithOptions(ctx, &paho.Publish{Topic: topic, QoS: 1, Payload: payload},
		paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
	return err
}
