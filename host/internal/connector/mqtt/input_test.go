package mqtt

import (
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/rig"

	"github.com/brume-edge/brume/internal/must"
)

func TestNamedLevelsAndMetadata(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		h := s.run(newStore(), "topics: ['plant/{machine}/{tag}']")
		s.publish("plant/press/temp", "23.5")
		s.publish("plant/press/temp", "", "-q", "0")
		got := h.Take(2)
		s.Expect(describe(got[0].Meta), "mqtt_topic=plant/press/temp local",
			"mqtt_qos=1 local", "mqtt_retained=false local",
			"machine=press local field", "tag=temp local field")
		s.Expect([]string{got[0].Origin.String(), describe(got[1].Meta)[1]}, "plant/press/temp", "mqtt_qos=0 local")
		if got[1].Payload == nil {
			s.Error("an empty payload became a tombstone")
		}
	})
}

func TestBrokerForgetsItsSubscriptions(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		h := s.run(newStore(), "topics: [t]")
		must.OK(s, s.broker.Restart())
		must.Fail(s, h.Failure(), s.link.Addr)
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
		store := newStore()
		s.run(store, "topics: [t], client_id: gate").Stop()
		must.OK(s, s.broker.Restart())
		// As if the host had died between CONNECT and SUBSCRIBE.
		s.publish("other", "x", "-c", "-i", "gate")
		s.run(store, "topics: [t], client_id: gate").expect("t")
	})
}

func TestFilterEditedBetweenRuns(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		s.run(store, "topics: ['old/#', kept]").Stop()
		s.flood("old/a", 1, numbers(100))
		s.publish("old/b", "covered by the new filter too")
		s.publish("kept", "queued")

		const edited = "topics: [kept, 'new/+', old/b]"
		h := s.start(store, edited)
		// The retired filter is not forgotten while its backlog lasts.
		must.OK(s, h.Next(s.Ctx))
		h.Pending, h.Got = []stream.Delivery{{Position: h.Pending[0].Position}}, nil
		h.Commit()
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
		s.run(newStore(), "topics: [old], client_id: gate").Stop()
		s.publish("old", "left over")
		must.Fail(s, s.run(newStore(), "topics: [new], client_id: gate").Take(1)[0].Err, "clean_session")
	})
}

func TestBacklogOutlivesABrokerRestart(t *testing.T) {
	eachVersion(t, rig.MosquittoOptions{Persistent: true}, func(s *site) {
		store, options := newStore(), "topics: [t, '+']"
		s.run(store, options).Stop()
		s.flood("t", 1, numbers(100))
		must.OK(s, s.broker.Restart())
		s.run(store, options).expect("t", numbers(100)...)
	})
}

func TestSessionIsCleanWithoutDurableState(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		store.Durable = false
		s.run(store, "topics: [t]").Stop()
		s.publish("t", "while away")
		s.run(store, "topics: [t]").expect("t")
	})
}

func TestSharedSubscription(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		a, b := s.run(newStore(), "topics: ['$share/g/{name}']"), s.run(newStore(), "topics: ['$share/g/{name}']")
		s.flood("t", 1, numbers(200))
		// Mosquitto takes turns.
		all := append(a.Take(100), b.Take(100)...)
		s.Expect(slices.Sorted(slices.Values(payloads(all))), slices.Sorted(slices.Values(numbers(200)))...)
		s.Expect(describe(all[0].Meta)[3:4], "name=t local field")
	})
}

func TestOverlappingFiltersGiveOneCopy(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		s.run(store, "topics: ['a/{y}', other]").Stop()
		s.publish("a/b", "queued for one filter")
		s.publish("a/c", "retained", "-r")
		h := s.run(store, "topics: ['{x}/b', 'a/#', 'a/{y}', other]")
		s.publish("a/b", "matches three")
		s.Expect(payloads(h.Take(2)), "queued for one filter", "retained")
		s.Expect(describe(h.Take(1)[0].Meta)[3:], "x=a local field", "y=b local field")
		h.expect("other")
	})
}

func TestAcksFollowTheOrderOfArrival(t *testing.T) {
	eachVersion(t, config("log_type all"), func(s *site) {
		h := s.run(newStore(), "topics: [t], client_id: gate")
		s.flood("t", 1, numbers(15))
		h.Hold(15)
		acks := func() (ids []string) {
			for _, line := range strings.Split(s.broker.Log(), "Received PUBACK from gate (Mid: ")[1:] {
				ids = append(ids, line[:strings.IndexByte(line, ',')])
			}
			return ids
		}
		conn := h.receiver().conn
		ping := conn.Ping()
		s.Until("the broker has read all that was sent", func() bool { return conn.Pongs() >= ping })
		s.Expect(acks())
		s.Until("all are acknowledged", func() bool {
			must.OK(s, h.poll())
			h.Commit()
			return len(acks()) >= 15
		})
		s.Expect(acks(), numbers(16)[1:]...)
	})
}

func TestAcksNeverReachALaterConnection(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		store := newStore()
		h := s.run(store, "topics: [t]")
		s.publish("t", "first")
		h.Hold(1)
		// The new session numbers its messages from the start again.
		must.OK(s, s.broker.Restart())
		must.Fail(s, h.Failure(), "connection")
		old := h.Pending
		h.Pending = nil
		h.settle()
		s.publish("t", "second")
		h.Hold(1)
		h.Pending = old
		h.Stop()
		s.run(store, "topics: [t]").expect("t", "second")
	})
}

func TestOversizedMessagesAreSetAside(t *testing.T) {
	eachVersion(t, config(), func(s *site) {
		s.Env.Format.MaxSize = 100_000
		store := newStore()
		h := s.run(store, "topics: [t]")
		s.flood("t", 1, []string{
			strings.Repeat("x", 100_000), strings.Repeat("y", 100_001), strings.Repeat("z", 3<<20), "good",
		})
		got := h.Take(4)
		must.OK(s, got[0].Err)
		must.Fail(s, got[1].Err, "100001", "100000")
		must.Fail(s, got[2].Err, "3145728")
		s.Expect(payloads(got), strings.Repeat("x", 100_000), strings.Repeat("y", oversizedPrefix),
			strings.Repeat("z", oversizedPrefix), "good")
		h.Stop()
		s.run(store, "topics: [t]").expect("t")
	})
}

func TestBlockedPipelineIsBoundedAndStaysConnected(t *testing.T) {
	t.Parallel()
	s := newSite(t, "5", config("log_type all"))
	h := s.run(newStore(), "topics: [t], keepalive: 2, client_id: gate")
	const count = 150
	s.flood("t", 1, slices.Repeat([]string{strings.Repeat("x", 100_000)}, count))
	r := h.receiver()
	queued := func() (batches int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.full)
	}
	s.Until("the queue is full", func() bool { return queued() >= maxQueued })
	pings := func() int { return strings.Count(s.broker.Log(), "Received PINGREQ from gate") }
	before := pings()
	s.Until("two keepalives have passed", func() bool { return pings() >= before+4 })
	if status := h.Status(); queued() != maxQueued || !status.Connected || len(status.Behind) != 1 {
		t.Fatalf("%d batches are queued; status %+v", queued(), status)
	}
	h.Take(count)
	h.expect("t")
}

func TestKeepaliveFindsADeadLink(t *testing.T) {
	t.Parallel()
	s := newSite(t, "3.1.1", rig.MosquittoOptions{})
	h := s.run(newStore(), "topics: [t], keepalive: 2")
	s.link.Stall()
	s.publish("t", "during")
	must.Fail(s, h.Failure(), "keepalive")
	s.link.Resume()
	h.expect("t", "during")
}

func TestAStalledLinkCountsAsDownLongBeforeTheKeepalive(t *testing.T) {
	t.Parallel()
	s := newSite(t, "5", rig.MosquittoOptions{})
	h := s.run(newStore(), "topics: [t], keepalive: 3600")
	doubts := func() bool { return !h.Input.Status().Connected }
	s.link.Stall()
	if !rig.Until(doubts) {
		t.Fatal("the input claims to be connected")
	}
	s.link.Resume()
	if !rig.Until(func() bool { return !doubts() }) {
		t.Fatal("the broker has answered, but the input is still in doubt")
	}
}

func TestMessagesThatTheBrokerDroppedAreReported(t *testing.T) {
	eachVersion(t, config("max_queued_messages 100"), func(s *site) {
		store := newStore()
		s.run(store, "topics: [t]").Stop()
		s.flood("t", 1, numbers(150))
		h := s.start(store, "topics: [t]")
		if h.Take(100); strings.Contains(s.Logs.String(), "WARN") {
			s.Fatalf("it warned too early:\n%s", s.Logs)
		}
		h.expect("t")
		s.Logged("max_queued_messages", "skipped_packet_ids=50")
	})
}
