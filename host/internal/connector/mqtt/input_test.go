package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/rig"
)

func TestNamedLevelsAndMetadata(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		h := s.run(s.store(), "topics: ['plant/{machine}/{tag}']")
		s.publish("plant/press/temp", "23.5")
		s.publish("plant/press/temp", "", "-q", "0")
		got := h.take(2)
		s.equal(describe(got[0].Meta), "mqtt_topic=plant/press/temp local",
			"mqtt_qos=1 local", "mqtt_retained=false local",
			"machine=press local field", "tag=temp local field")
		s.equal([]string{got[0].Origin.String(), describe(got[1].Meta)[1]}, "plant/press/temp", "mqtt_qos=0 local")
		if got[1].Payload == nil {
			s.Error("an empty payload became a tombstone")
		}
	})
}

func TestBrokerForgetsItsSubscriptions(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		h := s.run(s.store(), "topics: [t]")
		s.must(s.broker.Restart())
		s.mentions(h.failure(), s.link.Addr)
		if h.Status().Connected {
			s.Error("it claims to be connected")
		}
		h.settle()
		s.publish("t", "after")
		h.expect("t", "after")
	})
}

func TestSubscribesWhenTheBrokerHasAnEmptySession(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		s.run(store, "topics: [t], client_id: gate").stop()
		s.must(s.broker.Restart())
		// As if the host had died between CONNECT and SUBSCRIBE.
		s.publish("other", "x", "-c", "-i", "gate")
		s.run(store, "topics: [t], client_id: gate").expect("t")
	})
}

func TestFilterEditedBetweenRuns(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		s.run(store, "topics: ['old/#', kept]").stop()
		s.flood("old/a", 1, numbers(100))
		s.publish("old/b", "covered by the new filter too")
		s.publish("kept", "queued")

		const edited = "topics: [kept, 'new/+', old/b]"
		h := s.start(store, edited)
		// The retired filter is not forgotten while its backlog lasts.
		s.must(h.read(s.ctx))
		h.pending, h.got = []stream.Delivery{{Position: h.pending[0].Position}}, nil
		h.commit()
		h.kill()

		h = s.run(store, edited)
		s.publish("old/a", "stale")
		s.publish("new/a", "fresh")
		h.expect("kept", "covered by the new filter too", "queued", "fresh")
		if strings.Contains(string(store.Position), "old/#") {
			s.Error("the retired filter is still stored")
		}
	})
}

func TestUnknownSubscriptionIsSetAside(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.run(s.store(), "topics: [old], client_id: gate").stop()
		s.publish("old", "left over")
		s.mentions(s.run(s.store(), "topics: [new], client_id: gate").take(1)[0].Err, "clean_session")
	})
}

func TestBacklogWhileDown(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		eachVersion(t, config(), func(s *site) {
			store, options := s.store(), fmt.Sprint("topics: [t], qos: ", qos)
			s.run(store, options).stop()
			s.flood("t", qos, numbers(500))
			h := s.start(store, options)
			s.equal(payloads(h.take(500)), numbers(500)...)
			h.stop()
			s.run(store, options).expect("t")
		})
	}
}

func TestBacklogOutlivesABrokerRestart(t *testing.T) {
	eachVersion(t, rig.MosquittoOptions{Persistent: true}, func(s *site) {
		store, options := s.store(), "topics: [t, '+']"
		s.run(store, options).stop()
		s.flood("t", 1, numbers(100))
		s.must(s.broker.Restart())
		s.run(store, options).expect("t", numbers(100)...)
	})
}

func TestSessionIsCleanWithoutDurableState(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		store.Durable = false
		s.run(store, "topics: [t]").stop()
		s.publish("t", "while away")
		s.run(store, "topics: [t]").expect("t")
	})
}

func TestSharedSubscription(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		a, b := s.run(s.store(), "topics: ['$share/g/{name}']"), s.run(s.store(), "topics: ['$share/g/{name}']")
		s.flood("t", 1, numbers(200))
		// Mosquitto takes turns.
		all := append(a.take(100), b.take(100)...)
		s.equal(slices.Sorted(slices.Values(payloads(all))), slices.Sorted(slices.Values(numbers(200)))...)
		s.equal(describe(all[0].Meta)[3:4], "name=t local field")
	})
}

func TestOverlappingFiltersGiveOneCopy(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		s.run(store, "topics: ['a/{y}', other]").stop()
		s.publish("a/b", "queued for one filter")
		s.publish("a/c", "retained", "-r")
		h := s.run(store, "topics: ['{x}/b', 'a/#', 'a/{y}', other]")
		s.publish("a/b", "matches three")
		s.equal(payloads(h.take(2)), "queued for one filter", "retained")
		s.equal(describe(h.take(1)[0].Meta)[3:], "x=a local field", "y=b local field")
		h.expect("other")
	})
}

func TestUncommittedMessagesComeAgain(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		eachVersion(t, config(), func(s *site) {
			store, options := s.store(), fmt.Sprint("topics: [t], qos: ", qos)
			h := s.run(store, options)
			s.flood("t", qos, []string{"a", "b"})
			h.take(2)
			s.flood("t", qos, []string{"c", "d"})
			h.hold(2)
			h.must(h.Close(s.ctx))

			h = s.start(store, options)
			s.equal(payloads(h.hold(2)), "c", "d")
			h.kill()
			s.run(store, options).expect("t", "c", "d")
		})
	}
}

func TestAcksFollowTheOrderOfArrival(t *testing.T) {
	eachVersion(t, config("log_type all"), func(s *site) {
		h := s.run(s.store(), "topics: [t], client_id: gate")
		s.flood("t", 1, numbers(15))
		h.hold(15)
		acks := func() (ids []string) {
			for _, line := range strings.Split(s.broker.Log(), "Received PUBACK from gate (Mid: ")[1:] {
				ids = append(ids, line[:strings.IndexByte(line, ',')])
			}
			return ids
		}
		conn := h.receiver().conn
		ping := conn.Ping()
		s.until("the broker has read all that was sent", func() bool { return conn.Pongs() >= ping })
		s.equal(acks())
		s.until("all are acknowledged", func() bool {
			s.must(h.poll())
			h.commit()
			return len(acks()) >= 15
		})
		s.equal(acks(), numbers(16)[1:]...)
	})
}

func TestAcksNeverReachALaterConnection(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := s.store()
		h := s.run(store, "topics: [t]")
		s.publish("t", "first")
		h.hold(1)
		// The new session numbers its messages from the start again.
		s.must(s.broker.Restart())
		s.mentions(h.failure(), "connection")
		old := h.pending
		h.pending = nil
		h.settle()
		s.publish("t", "second")
		h.hold(1)
		h.pending = old
		h.stop()
		s.run(store, "topics: [t]").expect("t", "second")
	})
}

func TestCutLinkRepeatsNothing(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		eachVersion(t, config(), func(s *site) {
			h := s.run(s.store(), fmt.Sprint("topics: [t], qos: ", qos))
			s.flood("t", qos, []string{"a", "b"})
			h.hold(2)
			s.link.Cut()
			s.mentions(h.failure(), "connection")
			h.expect("t")
		})
	}
}

func TestOversizedMessagesAreSetAside(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.env.Format.MaxSize = 100_000
		store := s.store()
		h := s.run(store, "topics: [t]")
		s.flood("t", 1, []string{
			strings.Repeat("x", 100_000), strings.Repeat("y", 100_001), strings.Repeat("z", 3<<20), "good",
		})
		got := h.take(4)
		s.must(got[0].Err)
		s.mentions(got[1].Err, "100001", "100000")
		s.mentions(got[2].Err, "3145728")
		s.equal(payloads(got), strings.Repeat("x", 100_000), strings.Repeat("y", keptOfOversized),
			strings.Repeat("z", keptOfOversized), "good")
		h.stop()
		s.run(store, "topics: [t]").expect("t")
	})
}

func TestBlockedPipelineIsBoundedAndStaysConnected(t *testing.T) {
	t.Parallel()
	s := newSite(t, "5", config("log_type all"))
	h := s.run(s.store(), "topics: [t], keepalive: 2, client_id: gate")
	const count = 150
	s.flood("t", 1, slices.Repeat([]string{strings.Repeat("x", 100_000)}, count))
	r := h.receiver()
	queued := func() (batches int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.full)
	}
	s.until("the queue is full", func() bool { return queued() >= maxQueued })
	pings := func() int { return strings.Count(s.broker.Log(), "Received PINGREQ from gate") }
	before := pings()
	s.until("two keepalives have passed", func() bool { return pings() >= before+4 })
	if status := h.Status(); queued() != maxQueued || !status.Connected || len(status.Behind) != 1 {
		t.Fatalf("%d batches are queued; status %+v", queued(), status)
	}
	h.take(count)
	h.expect("t")
}

func TestKeepaliveFindsADeadLink(t *testing.T) {
	t.Parallel()
	s := newSite(t, "3.1.1", rig.MosquittoOptions{})
	h := s.run(s.store(), "topics: [t], keepalive: 2")
	s.link.Stall()
	s.publish("t", "during")
	s.mentions(h.failure(), "keepalive")
	s.link.Resume()
	h.expect("t", "during")
}

func TestMessagesThatTheBrokerDroppedAreReported(t *testing.T) {
	eachVersion(t, config("max_queued_messages 100"), func(s *site) {
		store := s.store()
		s.run(store, "topics: [t]").stop()
		s.flood("t", 1, numbers(150))
		h := s.start(store, "topics: [t]")
		if h.take(100); strings.Contains(s.log.String(), "WARN") {
			s.Fatalf("it warned too early:\n%s", s.log)
		}
		h.expect("t")
		s.mentions(errors.New(s.log.String()), "max_queued_messages", "skipped_packet_ids=50")
	})
}
