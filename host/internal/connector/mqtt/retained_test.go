package mqtt

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

func TestRetainedMessageIsProcessedOnce(t *testing.T) {
	for _, options := range []string{
		"topics: ['t/#']", "topics: ['t/#'], clean_session: true", "topics: ['t/#'], qos: 0",
	} {
		eachVersion(t, config(), func(s *site) {
			s.publish("t/a", "kept", "-r")
			store := s.store()
			h := s.run(store, options)
			s.equal(describe(h.take(1)[0].Meta)[2:], "mqtt_retained=true local")
			for range 3 {
				h.stop()
				h = s.run(store, options)
				h.expect("t/end")
			}
			h.stop()
		})
	}
}

func TestRetainedMessageIsSkipped(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.publish("t/a", "kept", "-r")
		store := s.store()
		for range 3 {
			h := s.run(store, "topics: ['t/#'], retained: skip")
			s.publish("t/b", "live", "-r")
			h.expect("t/end", "live")
			h.stop()
		}
	})
}

func TestMessageSeenLiveIsNotRepeatedAsRetained(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		h := s.run(store, "topics: ['t/#']")
		s.publish("t/a", "live", "-r")
		s.publish("t/a", "live", "-r")
		h.expect("t/end", "live", "live")
		h.stop()
		s.publish("t/b", "queued", "-r")
		s.run(store, "topics: ['t/#']").expect("t/end", "queued")
	})
}

func TestReconnectionBringsOnlyNewRetainedMessages(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.publish("t/same", "old", "-r")
		s.publish("t/changed", "old", "-r")
		h := s.run(s.store(), "topics: ['t/#'], clean_session: true")
		s.publish("t/live", "live", "-r")
		h.expect("t/end", "old", "old", "live")
		s.link.Cut()
		s.mentions(h.failure(), "connection")
		s.publish("t/changed", "new", "-r")
		h.settle()
		h.expect("t/end", "new")
	})
}

func TestRetainedMessageOutlivesACrashBeforeItsCommit(t *testing.T) {
	for _, qos := range []string{"0", "1", "2"} {
		eachVersion(t, config(), func(s *site) {
			s.publish("t/a", "kept", "-r", "-q", qos)
			store := s.store()
			h := s.start(store, "topics: ['t/#'], qos: 2")
			// Whatever came before the message is committed.
			for len(h.got) == 0 {
				h.commit()
				s.must(h.read(s.ctx))
			}
			h.kill()
			s.run(store, "topics: ['t/#'], qos: 2").expect("t/end", "kept")
		})
	}
}

func TestCrashAmidManyRetainedMessages(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		const count = 300
		var records []string
		for i := range count {
			records = append(records, fmt.Sprintf(`{"n":%d}`, i))
		}
		_, err := s.output("topic: 't/{n}', retained: true, urls: ['"+s.broker.URL()+"']").
			Write(s.ctx, outgoing(records...))
		s.must(err)

		store, seen := s.store(), map[string]int{}
		const options = "topics: ['t/#'], receive_maximum: 20"
		h := s.start(store, options)
		committed := payloads(append(h.take(50), h.got...))
		h.kill()
		h = s.run(store, options)
		for _, p := range append(committed, payloads(h.take(count-len(committed)))...) {
			seen[p]++
		}
		if len(seen) != count {
			s.Errorf("%d of %d were processed", len(seen), count)
		}
		h.expect("t/end")
	})
}

func TestRetainedMessageIsNotRepeatedAfterAStopBeforeTheSubscriptionSettles(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.publish("t/a", "old", "-r")
		store := s.store()
		h := s.start(store, "topics: ['t/#']")
		h.hold(1)
		s.publish("t/a", "new", "-r")
		h.hold(1)
		h.write()
		h.kill()
		s.run(store, "topics: ['t/#']").expect("t/end")
	})
}

func TestARefusedFilterLetsTheOthersSettle(t *testing.T) {
	eachVersion(t, rig.AllowingOnly(t, "open/#"), func(s *site) {
		store := s.store()
		h := s.start(store, "topics: ['#', open/a]")
		s.mentions(h.failure(), "refused the subscription")
		s.until("the other is settled", func() bool {
			_ = h.poll()
			h.commit()
			stored, err := decodePosition(store.Position)
			return err == nil && stored.String() == "# asked; open/a settled; "
		})
	})
}

// Something is always on its way, so no probe is ever answered in silence.
func TestSubscriptionSettlesUnderSteadyTraffic(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		s := newSite(t, version, config())
		store := s.store()
		s.run(store, "topics: [busy]").stop()
		s.link.SetDistance(rig.Distance{
			Delay: 25 * time.Millisecond, Far: func([]byte) (up, down io.Writer) { return io.Discard, io.Discard },
		})
		traffic := s.output("topic: busy, max_rate: 100, client_id: busy, urls: ['" + s.broker.URL() + "']")
		ctx, cancel := context.WithCancel(s.ctx)
		var sending sync.WaitGroup
		sending.Go(func() { _, _ = traffic.Write(ctx, outgoing(numbers(10_000)...)) })
		s.run(store, "topics: [busy, 'new/#']")
		cancel()
		sending.Wait()
	}
}

func TestRetainedMessageBehindABacklogOutlivesAKill(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		eachVersion(t, config("max_inflight_messages 5"), func(s *site) {
			store, options := s.store(), fmt.Sprintf("receive_maximum: 5, qos: %d, topics: [busy", qos)
			s.run(store, options+"]").stop()
			s.flood("busy", qos, numbers(300))
			s.publish("new", "kept", "-r")
			h := s.start(store, options+", new]")
			h.take(100)
			h.kill()
			h = s.start(store, options+", new]")
			s.publish("busy", "end")
			var got []string
			for !slices.Contains(got, "end") || !slices.Contains(got, "kept") {
				got = append(got, payloads(h.take(1))...)
			}
			h.expect("busy")
		})
	}
}
