package lab

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/brume-edge/brume/bench/internal/bare"
	"github.com/brume-edge/brume/internal/rig"
)

// MQTTBroker is Mosquitto, used with MQTT 5 at QoS 1.
type MQTTBroker struct {
	*rig.Mosquitto
	ctx context.Context
	// brumeAddr is where Brume connects: the broker, or Proxy if there is one.
	brumeAddr string
	Proxy     *rig.Proxy
}

// Mosquitto starts a broker that drops nothing. The caller closes it.
func (l *Lab) Mosquitto(persistent bool) (*MQTTBroker, error) {
	m, err := rig.NewMosquitto(rig.MosquittoOptions{
		Persistent: persistent,
		Config:     []string{"max_queued_messages 100000000", "max_inflight_messages 1000"},
	})
	if err != nil {
		return nil, err
	}
	return &MQTTBroker{Mosquitto: m, ctx: l.Ctx, brumeAddr: m.Addr}, nil
}

// ProxiedMosquitto starts a persistent broker that Brume reaches through a proxy, to be cut. The caller closes it.
func (l *Lab) ProxiedMosquitto() (*MQTTBroker, error) {
	b, err := l.Mosquitto(true)
	if err != nil {
		return nil, err
	}
	if b.Proxy, err = rig.NewProxy(b.Addr); err != nil {
		b.Close()
		return nil, err
	}
	b.brumeAddr = b.Proxy.Addr
	return b, nil
}

// Close stops the broker and its proxy.
func (b *MQTTBroker) Close() {
	if b.Proxy != nil {
		b.Proxy.Close()
	}
	b.Mosquitto.Close()
}

func (b *MQTTBroker) Ordered() bool { return true }

func (b *MQTTBroker) Input(topic, reader string) string {
	return fmt.Sprintf(`mqtt = { urls = ["tcp://%s"], topics = [%q], client_id = %q }`, b.brumeAddr, topic, reader)
}

func (b *MQTTBroker) Output(topic string) string {
	return fmt.Sprintf(`mqtt = { urls = ["tcp://%s"], topic = %q }`, b.brumeAddr, topic)
}

func (b *MQTTBroker) NewTopic(readers ...string) (string, error) {
	topic := rig.UniqueName("bench")
	for _, reader := range readers {
		if err := b.enrol(topic, reader); err != nil {
			return "", err
		}
	}
	return topic, nil
}

// enrol leaves an MQTT session behind that is subscribed to the topic.
func (b *MQTTBroker) enrol(topic, reader string) error {
	client, err := bare.DialMQTT(b.ctx, b.Addr, reader, nil)
	if err != nil {
		return err
	}
	return errors.Join(bare.Subscribe(b.ctx, client, topic), client.Disconnect(&paho.Disconnect{}))
}

func (b *MQTTBroker) Publish(topic string, readings iter.Seq[Reading]) error {
	client, err := bare.DialMQTT(b.ctx, b.Addr, "", nil)
	if err != nil {
		return err
	}
	defer hangUp(client)
	for r := range readings {
		if err := bare.Publish(b.ctx, client, topic, r.AppendJSON(nil)); err != nil {
			return err
		}
	}
	// Answers come in order, so this one stands for them all.
	_, err = client.Publish(b.ctx, &paho.Publish{Topic: "flush", QoS: 1})
	return err
}

func (b *MQTTBroker) Subscribe(topic string, receive func(Message)) (stop func(), err error) {
	reader := rig.UniqueName("inbox")
	if err := b.enrol(topic, reader); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(b.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			client, err := bare.DialMQTT(ctx, b.Addr, reader, func(p *paho.Publish) {
				receive(Message{p.Payload, p.Properties.User.Get(idName)})
			})
			if err != nil {
				continue
			}
			select {
			case <-client.Done():
			case <-ctx.Done():
				hangUp(client)
			}
		}
	})
	return func() { cancel(); running.Wait() }, nil
}

func hangUp(client *paho.Client) {
	_ = client.Disconnect(&paho.Disconnect{}) // The connection may be gone already.
}
