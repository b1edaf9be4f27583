package mqtt

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

func ones(n int) []string { return slices.Repeat([]string{"1"}, n) }

// A trial is an input that reads from a mock.
type trial struct {
	*host
	mock *mock
	qos  byte
}

// eachMock runs a test for both versions and both QoS, with a broker that counts its packet ids or one that reuses
// them.
func eachMock(t *testing.T, lowestFree []bool, window int, test func(*trial)) {
	t.Helper()
	for _, version := range []string{"5", "3.1.1"} {
		for qos := byte(1); qos <= 2; qos++ {
			for _, reuses := range lowestFree {
				t.Run(fmt.Sprintf("%s/qos=%d/lowestFree=%t", version, qos, reuses), func(t *testing.T) {
					tr := newTrial(t, version, qos, reuses, window)
					tr.settle()
					test(tr)
				})
			}
		}
	}
}

var anyBroker, reusingBroker = []bool{false, true}, []bool{true}

func newMockSite(t *testing.T, version string) *site {
	return &site{Harness: connectortest.New(t), version: version}
}

func newTrial(t *testing.T, version string, qos byte, lowestFree bool, window int) *trial {
	s := newMockSite(t, version)
	tr := &trial{host: &host{s, &connectortest.Reader{Store: newStore()}}, mock: s.mock(lowestFree, window), qos: qos}
	tr.restart()
	return tr
}

// restart kills the input, if there is one, and starts another from the store.
func (tr *trial) restart() {
	tr.Helper()
	if tr.mock.cut(); tr.Input != nil {
		must.OK(tr, tr.Close(tr.Ctx))
	}
	tr.host = tr.start(tr.Store, "topics: [t], qos: 2, urls: ['"+tr.mock.url+"']")
}

func (tr *trial) send(payloads ...string) { tr.mock.publish(tr.qos, payloads...) }

// rest commits until the broker has nothing left, and returns what came.
func (tr *trial) rest() []string {
	tr.Helper()
	tr.Until("the broker has nothing left", func() bool {
		_ = tr.poll() // A link that was cut is made again.
		tr.Commit()
		return tr.mock.is(tr.mock.idle)() && tr.receiver() != nil && tr.Status().Connected
	})
	return payloads(tr.Hold(len(tr.Got)))
}

// warmUp lets the input see how the broker gives its packet ids.
func (tr *trial) warmUp() {
	tr.Helper()
	rs := &tr.Input.(*input).memory.receipts
	tr.Until("the broker is known", func() bool {
		tr.send("1")
		tr.Expect(tr.rest(), "1")
		r := tr.receiver()
		r.mu.Lock()
		defer r.mu.Unlock()
		return rs.counting() && !tr.mock.lowestFree || rs.doubt > firstDoubt
	})
}

// eachAge runs a test on a new session, and on one whose broker is known.
func eachAge(t *testing.T, lowestFree []bool, test func(*trial)) {
	t.Helper()
	t.Run("new", func(t *testing.T) { eachMock(t, lowestFree, 20, test) })
	t.Run("known", func(t *testing.T) { eachMock(t, lowestFree, 20, func(tr *trial) { tr.warmUp(); test(tr) }) })
}

func TestCommittedMessagesAreNotRepeatedAfterAKill(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.mock.do(func() { tr.mock.deaf = true })
		tr.Commit()
		tr.send(ones(3)...)
		tr.Hold(3)
		// Twice, since the resends may be cut short too.
		tr.restart()
		tr.Hold(3)
		tr.restart()
		tr.Expect(tr.rest(), ones(3)...)
	})
}

func TestAnEqualMessageWithAReusedIDIsNeverDropped(t *testing.T) {
	for _, burst := range []int{1, 5} {
		for name, fault := range map[string]func(*trial){"kill": (*trial).restart, "cut": func(tr *trial) {
			tr.mock.cut()
		}} {
			t.Run(fmt.Sprint(name, burst), func(t *testing.T) {
				eachAge(t, reusingBroker, func(tr *trial) {
					tr.send(ones(burst)...)
					tr.Expect(tr.rest(), ones(burst)...)
					tr.mock.do(func() { tr.mock.mute = true })
					tr.send(ones(burst)...)
					fault(tr)
					tr.Expect(tr.rest(), ones(burst)...)
				})
			})
		}
	}
}

// The commit that lets the last acknowledgement go is stored, but the acknowledgement never leaves.
func TestTheLastMessageOfASessionsFirstBurstIsNotRepeated(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.Commit()
		for !slices.ContainsFunc(tr.Pending, func(d stream.Delivery) bool { return d.MustWrite }) {
			tr.Commit()
			must.OK(tr, tr.Next(tr.Ctx))
		}
		tr.Save()
		tr.restart()
		tr.Expect(tr.rest())
	})
}

// The last message's acknowledgement is held back, so those after it are known to be new.
func TestReusedIDsBehindAHeldMessageAreNew(t *testing.T) {
	eachAge(t, reusingBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.mock.do(func() { tr.mock.mute = true })
		tr.Commit()
		tr.Until("four are acknowledged", tr.mock.is(func() bool {
			return len(tr.mock.inFlight) <= 1 || tr.mock.inFlight[3%len(tr.mock.inFlight)].received
		}))
		tr.send(ones(4)...)
		tr.restart()
		tr.Expect(tr.rest(), ones(4)...)
	})
}

func TestResendsOnALiveConnectionAreProcessedOnce(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.mock.do(func() { tr.mock.resend(); tr.mock.resend() })
		tr.send("1")
		tr.Hold(1)
		tr.Expect(tr.rest())
		// A second acknowledgement could hit a later message with the same id.
		if !tr.mock.is(func() bool { return tr.mock.strays == 0 })() {
			tr.Error("a message was acknowledged twice")
		}
	})
}

func TestAResendThatCrossesItsAcknowledgementIsProcessedOnce(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.mock.do(func() { tr.Commit(); tr.mock.resend() })
		tr.send("end")
		tr.Expect(tr.rest(), "end")
	})
}

// Mosquitto 2.0 does this when a connection ends before it has resent a PUBREL.
func TestAMessageResentAfterItsPubrelIsProcessedOnce(t *testing.T) {
	tr := newTrial(t, "5", 2, false, 20)
	tr.warmUp()
	tr.send(ones(5)...)
	tr.Hold(5)
	tr.mock.do(func() { tr.mock.ignoresPubcomp = true })
	tr.Commit()
	tr.Until("all are released", tr.mock.is(func() bool { return tr.mock.inFlight[4].received }))
	tr.send("1")
	tr.Hold(1)
	tr.Save()
	tr.restart()
	tr.mock.do(func() {
		for _, f := range tr.mock.inFlight {
			f.received = false
		}
		tr.mock.ignoresPubcomp = false
	})
	tr.Expect(tr.rest())
}

func TestReceiptsOfALostSessionDropNothing(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.Save()
		tr.mock.forget()
		tr.restart()
		// The new session's messages have the same ids, and their first commit never happens.
		must.OK(tr, tr.Next(tr.Ctx))
		if tr.Status().Connected {
			tr.Fatal("it subscribed while the old receipts were stored")
		}
		tr.Commit()
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.restart()
		tr.Expect(tr.rest(), ones(5)...)
	})
}

func TestALostSessionIsSubscribedToWhileThePipelineIsBlocked(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, "5", 1, false, 20)
	tr.send("a", "b")
	tr.Hold(2)
	tr.Save()
	tr.mock.forget()
	tr.restart()
	tr.send("c")
	tr.Expect(payloads(tr.Hold(1)), "c")
}

func TestOlderReceiptsDropNothing(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Expect(tr.rest(), ones(5)...)
		older := *tr.Store
		tr.send(ones(7)...)
		tr.Expect(tr.rest(), ones(7)...)
		tr.send(ones(5)...)
		tr.Hold(5)
		*tr.Store = older
		tr.restart()
		tr.Expect(tr.rest(), ones(5)...)
	})
}

func TestACopyOfAStoppedInputsStateDropsNothing(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		var lastID uint16
		tr.mock.do(func() { lastID = tr.mock.lastID })
		tr.send("left")
		tr.Finish()
		older := *tr.Store
		tr.restart()
		tr.Expect(tr.rest(), "left")

		// A later run ends with equal messages in flight, under the same ids.
		tr.mock.forget()
		tr.restart()
		tr.settle()
		tr.mock.do(func() { tr.mock.lastID = lastID - 5 })
		tr.send(ones(5)...)
		tr.Hold(5)
		*tr.Store = older
		tr.restart()
		tr.Expect(tr.rest(), ones(5)...)
	})
}

func TestAStopOnADeadLinkKeepsTheReceipts(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.Hold(5)
		tr.mock.do(func() { tr.mock.deaf = true })
		tr.Commit()
		ctx, cancel := context.WithTimeout(tr.Ctx, 5*time.Millisecond)
		defer cancel()
		tr.Pending = append(tr.Pending, tr.Input.(stream.Finisher).Finish(ctx))
		tr.Commit()
		tr.restart()
		tr.Expect(tr.rest())
	})
}

// idle acts as a pipeline in which no message changes anything. It reports whether it had to write.
func (tr *trial) idle() (wrote bool) {
	_ = tr.poll()
	if wrote = slices.ContainsFunc(tr.Pending, func(d stream.Delivery) bool {
		return d.MustWrite || d.Position != nil
	}); wrote {
		tr.Save()
	}
	tr.Acknowledge()
	return wrote
}

func (tr *trial) writesFor(messages int) (writes int) {
	tr.Helper()
	tr.send(ones(messages)...)
	for !tr.mock.is(tr.mock.idle)() {
		must.OK(tr, tr.Ctx.Err())
		if tr.idle() {
			writes++
		}
	}
	tr.Got = nil
	return writes
}

func TestMessagesThatChangeNothingNeedNoWrite(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		if writes := tr.writesFor(200); writes != 0 {
			tr.Errorf("%d writes", writes)
		}
		// Nor does one commit lead to another and another. At QoS 2, each PUBCOMP of its messages may ask for one.
		tr.send(ones(2)...)
		tr.Hold(2)
		tr.Commit()
		if writes := tr.writesFor(200); writes > 1 && tr.qos == 1 || writes > 2 {
			tr.Errorf("%d writes after a commit", writes)
		}
	})
}

func TestStoredReceiptsAreReplacedBeforeTheIDsComeRound(t *testing.T) {
	tr := newTrial(t, "5", 1, false, 500)
	tr.warmUp()
	tr.send("1")
	tr.Expect(tr.rest(), "1")
	// The next message gets the id of the last one that was committed.
	if writes := tr.writesFor(1<<16 - 2); writes == 0 || writes > 500 {
		t.Errorf("%d writes", writes)
	}
	tr.mock.do(func() { tr.mock.mute = true })
	tr.send("1")
	tr.restart()
	tr.Expect(tr.rest(), "1")
}

func TestStoredReceiptsStaySmall(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(2000)...)
		for largest := 0; len(tr.Got) < 2000; {
			must.OK(tr, tr.Next(tr.Ctx))
			tr.Commit()
			if largest = max(largest, size(tr.Store.ReceiptPages)); largest > 1000 {
				tr.Fatalf("%d bytes", largest)
			}
		}
	})
}

func TestASteadyCommitStoresOnlyItsOwnReceipts(t *testing.T) {
	const batch = 20
	tr := newTrial(t, "5", 1, false, 500)
	tr.warmUp()
	// Messages that arrive in several reads are acknowledged in parts, and the ping may come between them.
	afterPing := 0
	for round := range 20 {
		tr.send(ones(batch)...)
		tr.Hold(batch)
		most := 4*(batch+afterPing) + 2*(len(firstPage)+receiptsHeader+runHeader)
		if tr.Commit(); round > 0 && size(tr.Store.ReceiptPages) > most {
			t.Fatalf("%d bytes for %d messages", size(tr.Store.ReceiptPages), batch)
		}
		r := tr.receiver()
		tr.Until("the ping is answered", func() bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			afterPing = r.acks.unconfirmed.count
			return r.acks.ping == 0
		})
	}
}

func TestASubscriptionThatIsNeverAnsweredIsAskedForAgain(t *testing.T) {
	t.Parallel()
	s := newMockSite(t, "5")
	m := s.mock(false, 20)
	m.do(func() { m.ignoresSubscribe = true })
	h := s.start(newStore(), "topics: [t], connect_timeout: 1s, urls: ['"+m.url+"']")
	must.Fail(s, h.Failure(), `has not answered the subscription to "t" within 1s`, "connect_timeout")
	m.do(func() { m.ignoresSubscribe = false })
	m.publish(1, "a")
	s.Expect(payloads(h.Take(1)), "a")
}

// Equal payloads meet kills, cuts and links that lose one direction. The count must come out exact, but for
// one message a fault at QoS 1 while the broker is not known to count.
func TestRandomFaultsNeverLoseAMessage(t *testing.T) {
	for _, window := range []int{1, 8} {
		eachMock(t, anyBroker, window, func(tr *trial) {
			// One that reuses its ids has to be found out amid the faults.
			if !tr.mock.lowestFree {
				tr.warmUp()
			}
			random := rand.New(rand.NewPCG(1, uint64(window)))
			sent, committed, faults := 0, 0, 0
			write := func() {
				tr.Save()
				committed, tr.Got = committed+len(tr.Got), nil
			}
			for range 500 {
				switch n := random.IntN(100); {
				case n < 20:
					burst := 1 + random.IntN(3)
					sent += burst
					tr.send(ones(burst)...)
				case n < 60:
					if tr.receiver() == nil {
						tr.mock.cut()
					}
					_ = tr.poll()
				case n < 85:
					write()
					tr.Acknowledge()
				case n < 90:
					time.Sleep(100 * time.Microsecond)
				case n < 92:
					tr.mock.do(func() { tr.mock.deaf = true })
				case n < 94:
					tr.mock.do(func() { tr.mock.mute = true })
				case n < 97:
					faults++
					tr.mock.cut()
				default:
					if faults++; n < 99 {
						write()
					}
					tr.restart()
				}
			}
			tr.mock.cut()
			committed += len(tr.rest())
			allowed := 0
			if tr.mock.lowestFree && tr.qos == 1 {
				allowed = faults + 1
			}
			if committed < sent || committed > sent+allowed {
				tr.Errorf("%d of %d messages were committed, after %d faults", committed, sent, faults)
			}
		})
	}
}

func TestMosquittosResendsAreDropped(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		eachVersion(t, config(), func(s *site) {
			store, options := newStore(), fmt.Sprint("topics: [t], qos: ", qos)
			h := s.run(store, options)
			for range 6 {
				s.flood("t", qos, ones(10))
				h.Hold(10)
				h.Save()
				s.flood("t", qos, ones(3))
				h.Hold(3)
				h.kill()
				h = s.start(store, options)
				h.expect("t", ones(3)...)
				s.Until("the broker's window is empty", func() bool {
					must.OK(s, h.poll())
					h.Commit()
					r := h.receiver()
					r.mu.Lock()
					defer r.mu.Unlock()
					return r.acks.finished == r.acks.received
				})
			}
		})
	}
}
