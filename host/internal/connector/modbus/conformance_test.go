package modbus

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"sync"
	"testing"

	server "github.com/simonvetter/modbus"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A counter's register holds the number of the next reading that the suite has not seen.
// It keeps a poll waiting until that reading has been sent.
type counter struct {
	server.RequestHandler
	changed    sync.Cond
	sent, seen int
}

func (c *counter) add(sent, seen int) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	c.sent, c.seen = c.sent+sent, c.seen+seen
	c.changed.Broadcast()
}

func (c *counter) HandleHoldingRegisters(*server.HoldingRegistersRequest) ([]uint16, error) {
	c.changed.L.Lock()
	defer c.changed.L.Unlock()
	for c.seen == c.sent {
		c.changed.Wait()
	}
	return []uint16{uint16(c.seen)}, nil
}

func TestModbusInputConforms(t *testing.T) {
	connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
		c, addr := &counter{changed: sync.Cond{L: new(sync.Mutex)}}, must.Get(rig.FreeAddr())(s)
		plc := must.Get(server.NewServer(&server.ServerConfiguration{
			URL: "tcp://" + addr, MaxClients: 100, Logger: log.New(io.Discard, "", 0),
		}, c))(s)
		must.OK(s, plc.Start())
		s.Cleanup(func() { c.add(1, 0); must.OK(s, plc.Stop()) })
		s.Link, s.NoRefusal = rig.StartProxy(s, addr), "it makes its records itself"
		s.Options = fmt.Sprintf("{url: 'tcp://%s', every: 1ms, timeout: 1m, tags: [{name: count, address: 0}]}",
			s.Link.Addr)
		s.Send = func(payloads []string) error { c.add(len(payloads), 0); return nil }
		s.Number = func(m record.Message) int {
			var reading struct{ Count *int }
			if must.OK(s, json.Unmarshal(m.Payload, &reading)); reading.Count == nil {
				return 0 // The nulls that begin an outage pass as a repeat, which only the cut link allows.
			}
			c.add(0, 1)
			return *reading.Count
		}
	})
}
