package mqtt

import (
	"fmt"
	"testing"
)

func TestM4RetainedMessageIsProcessedOnce(t *testing.T) {
	for _, options := range []string{"topics: ['t/#']", "topics: ['t/#'], clean_session: true", "topics: ['t/#'], qos: 0"} {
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

func TestM4RetainedMessageIsSkipped(t *testing.T) {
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

func TestM4MessageSeenLiveIsNotRepeatedAsRetained(t *testing.T) {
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

func TestM4ReconnectionBringsOnlyNewRetainedMessages(t *testing.T) {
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

func TestM4RetainedMessageOutlivesACrashBeforeItsCommit(t *testing.T) {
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

func TestM4CrashAmidManyRetainedMessages(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		const count = 300
		var records []string
		for i := range count {
			records = append(records, fmt.Sprintf(`{"n":%d}`, i))
		}
		_, err := s.output("topic: 't/{n}', retained: true, urls: ['"+s.broker.URL()+"']").Write(s.ctx, outgoing(records...))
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
