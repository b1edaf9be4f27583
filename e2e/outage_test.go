package e2e

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// faultUnderLoad has a fault strike two hosts while they have a backlog. The readings
// are sent beforehand, so that the producer has no part in it.
func (f *fleet) faultUnderLoad(fault func(a, b *fleetHost)) {
	f.t.Helper()
	f.setenv("STANDBYS", "1")
	a, b := f.host("a"), f.host("b")
	for range 2 {
		a.runs(2)
		b.runs(2)
		f.must(f.produce(3000))
		fault(a, b)
		f.byKey(f.results, f.sent-fleetMachines)
	}
	f.matchesOneHost(a, b)
}

func TestHostsOutliveABrokerRestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true, Durable: true})
	f.faultUnderLoad(func(a, _ *fleetHost) {
		f.kafka.Stop()
		a.until("trouble", func() bool { return a.status().Inputs[0].Trouble != "" })
		// The partitions' tasks report it first, and end before the host itself has missed the broker.
		a.until("a failed heartbeat", func() bool {
			in := a.status().Inputs[0]
			if in.Trouble == "" || in.Connected {
				a.fatalf("the input looks well again while the broker is down: %+v", in)
			}
			return strings.Contains(in.Trouble, "staying in group")
		})
		f.must(f.kafka.Start())
	})
}

func TestHostsThatAreCutOffStandDownAndComeBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true, Proxied: true})
	f.write("fleet.toml", strings.ReplaceAll(fleetPipeline, `["${KAFKA}"]`, `["${KAFKA}"], timeout = "3s"`))
	cuts := []func(){f.kafka.Proxy.Refuse, f.kafka.Proxy.Stall}
	f.faultUnderLoad(func(a, b *fleetHost) {
		cuts[0]()
		cuts = cuts[1:]
		for _, h := range []*fleetHost{a, b} {
			h.until("no partitions", func() bool { return h.status().Operators[0].Parallelism == 0 })
		}
		f.kafka.Proxy.Resume()
	})
}
