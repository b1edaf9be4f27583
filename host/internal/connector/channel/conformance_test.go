package channel

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/rig"
)

// A transport starts a broker, and returns a link to it, the URL through that link, and the URL for the other side.
type transport func(testing.TB) (link *rig.Proxy, linked, other string)

func eachTransport(t *testing.T, test func(*testing.T, transport)) {
	t.Run("mqtt", func(t *testing.T) {
		test(t, func(t testing.TB) (*rig.Proxy, string, string) {
			broker := rig.StartMosquitto(t, rig.MosquittoOptions{})
			link := rig.StartProxy(t, broker.Addr)
			return link, "mqtt://" + link.Addr, "mqtt://" + broker.Addr
		})
	})
	t.Run("kafka", func(t *testing.T) {
		test(t, func(t testing.TB) (*rig.Proxy, string, string) {
			k := rig.StartKafka(t, rig.KafkaOptions{Proxied: true})
			return k.Proxy, "kafka://" + k.Seeds(), "kafka://" + k.Seeds()
		})
	})
}

func TestChannelInputConforms(t *testing.T) {
	eachTransport(t, func(t *testing.T, start transport) {
		connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
			link, linked, other := start(s)
			sender := newSite(s.TB, other)
			s.Options, s.Link = fmt.Sprintf("{url: %q, name: %s}", linked, sender.name), link
			s.NoRefusal = "it is the sender that refuses a record"
			box, last := connectortest.Outbox{Store: *connectortest.NewStore()}, 0
			out := sender.output(box.Store)
			s.Send = func(payloads []string) error {
				box.Records, last = append(box.Records, outbox(uint64(last+1), payloads...)...), last+len(payloads)
				return box.Drain(s.Ctx, out)
			}
		})
	})
}

func TestChannelOutputConforms(t *testing.T) {
	eachTransport(t, func(t *testing.T, start transport) {
		connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
			link, linked, other := start(s)
			receiver := newSite(s.TB, other)
			s.Options, s.Link = fmt.Sprintf("{url: %q, name: %s, max_message_bytes: 64KiB}",
				linked, receiver.name), link
			s.Channel, s.Unfit = true, strings.Repeat("1", 64<<10)

			var received rig.Capture
			var reading sync.WaitGroup
			in := receiver.input(nil)
			ctx, stop := context.WithCancel(s.Ctx)
			s.Cleanup(func() { stop(); reading.Wait() })
			reading.Go(func() {
				for ; ctx.Err() == nil; in.Commit() {
					if in.Next(ctx) != nil {
						time.Sleep(10 * time.Millisecond)
					}
					fmt.Fprintln(&received, strings.Join(connectortest.Payloads(in.Hold(len(in.Got))), " "))
				}
			})
			s.Received = func() []string { return strings.Fields(received.String()) }
		})
	})
}
