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

	"github.com/brume-edge/brume/internal/must"
)

func TestRetainedMessageIsProcessedOnce(t *testing.T) {
	for _, options := range []string{
		"topics: ['t/#']", "topics: ['t/#'], clean_session: true", "topics: ['t/#'], qos: 0",
	} {
		eachVersion(t, config(), func(s *site) {
			s.publish("t/a", "kept", "-r")
			store := newStore()
			h := s.run(store, options)
			s.Expect(describe(h.Take(1)[0].Meta)[2:], "mqtt_retained=true local")
			for range 3 {
				h.Stop()
				h = s.run(store, options)
				h.expect("t/end")
			}
			h.Stop()
		})
	}
}

func TestRetainedMessageIsSkipped(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.publish("t/a", "kept", "-r")
		store := newStore()
		for range 3 {
			h := s.run(store, "topics: ['t/#'], retained: skip")
			s.publish("t/b", "live", "-r")
			h.expect("t/end", "live")
			h.Stop()
		}
	})
}

func TestMessageSeenLiveIsNotRepeatedAsRetained(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		h := s.run(store, "topics: ['t/#']")
		s.publish("t/a", "live", "-r")
		s.publish("t/a", "live", "-r")
		h.expect("t/end", "live", "live")
		h.Stop()
		s.publish("t/b", "queued", "-r")
		s.run(store, "topics: ['t/#']").expect("t/end", "queued")
	})
}

func TestReconnectionBringsOnlyNewRetainedMessages(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.publish("t/same", "old", "-r")
		s.publish("t/changed", "old", "-r")
		h := s.run(newStore(), "topics: ['t/#'], clean_session: true")
		s.publish("t/live", "live", "-r")
		h.expect("t/end", "old", "old", "live")
		s.link.Cut()
		must.Fail(s, h.Failure(), "connection")
		s.publish("t/changed", "new", "-r")
		h.settle()
		h.expect("t/end", "new")
	})
}

func TestRetainedMessageOutlivesACrashBeforeItsCommit(t *testing.T) {
	for _, qos := range []string{"0", "1", "2"} {
		eachVersion(t, config(), func(s *site) {
			s.publish("t/a", "kept", "-r", "-q", qos)
			store := newStore()
			h := s.start(store, "topics: ['t/#'], qos: 2")
			// Whatever came before the message is committed.
			for len(h.Got) == 0 {
				h.Commit()
				must.OK(s, h.Next(s.Ctx))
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
			Write(s.Ctx, outgoing(records...))
		must.OK(s, err)

		store, seen := newStore(), map[string]int{}
		const options = "topics: ['t/#'], receive_maximum: 20"
		h := s.start(store, options)
		committed := payloads(append(h.Take(50), h.Got...))
		h.kill()
		h = s.run(store, options)
		for _, p := range append(committed, payloads(h.Take(count-len(committed)))...) {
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
		store := newStore()
		h := s.start(store, "topics: ['t/#']")
		h.Hold(1)
		s.publish("t/a", "new", "-r")
		h.Hold(1)
		h.Save()
		h.kill()
		s.run(store, "topics: ['t/#']").expect("t/end")
	})
}

func TestARefusedFilterLetsTheOthersSettle(t *testing.T) {
	eachVersion(t, rig.AllowingOnly(t, "open/#"), func(s *site) {
		store := newStore()
		h := s.start(store, "topics: ['#', open/a]")
		must.Fail(s, h.Failure(), "refused the subscription")
		s.Until("the other is settled", func() bool {
			_ = h.poll()
			h.Commit()
			stored, err := decodePosition(store.Position)
			return err == nil && stored.String() == "# asked; open/a settled; "
		})
	})
}

// Something is always on its way, so no probe is ever answered in silence.
func TestSubscriptionSettlesUnderSteadyTraffic(t *testing.T) {
	for _, version := range []string{"5", "3.1.1"} {
		s := newSite(t, version, config())
		store := newStore()
		s.run(store, "topics: [busy]").Stop()
		s.link.SetDistance(rig.Distance{
			Delay: 25 * time.Millisecond, Far: func([]byte) (up, down io.Writer) { return io.Discard, io.Discard },
		})
		traffic := s.output("topic: busy, max_rate: 100, client_id: busy, urls: ['" + s.broker.URL() + "']")
		ctx, cancel := context.WithCancel(s.Ctx)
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
			store, options := newStore(), fmt.Sprintf("receive_maximum: 5, qos: %d, topics: [busy", qos)
			s.run(store, options+"]").Stop()
			s.flood("busy", qos, numbers(300))
			s.publish("new", "kept", "-r")
			h := s.start(store, options+", new]")
			// A commit covers all that was read, which may be the whole backlog and the retained message too.
			got := payloads(append(h.Take(100), h.Got...))
			h.kill()
			h = s.start(store, options+", new]")
			s.publish("busy", "end")
			for !slices.Contains(got, "end") || !slices.Contains(got, "kept") {
				got = append(got, payloads(h.Take(1))...)
			}
			h.expect("busy")
		})
	}
}
