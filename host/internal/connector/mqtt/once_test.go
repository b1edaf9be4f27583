package mqtt

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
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
					s := newMockSite(t, version)
					tr := &trial{host: &host{site: s, store: s.store()}, mock: s.mock(reuses, window), qos: qos}
					tr.restart()
					tr.settle()
					test(tr)
				})
			}
		}
	}
}

var anyBroker, reusingBroker = []bool{false, true}, []bool{true}

func newMockSite(t *testing.T, version string) *site {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, version: version, log: &logBuffer{}}
	s.env = connector.Env{Pipeline: "plant", Node: "node", Log: slog.New(slog.NewTextHandler(s.log, nil))}
	return s
}

// restart kills the input, if there is one, and starts another from the store.
func (tr *trial) restart() {
	tr.Helper()
	if tr.mock.cut(); tr.Input != nil {
		tr.must(tr.Close(tr.ctx))
	}
	tr.host = tr.start(tr.store, "topics: [t], qos: 2, urls: ['"+tr.mock.url+"']")
}

func (tr *trial) send(payloads ...string) { tr.mock.publish(tr.qos, payloads...) }

// rest commits until the broker has nothing left, and returns what came.
func (tr *trial) rest() []string {
	tr.Helper()
	tr.until("the broker has nothing left", func() bool {
		_ = tr.poll() // A link that was cut is made again.
		tr.commit()
		return tr.mock.is(tr.mock.idle)() && tr.receiver() != nil && tr.Status().Connected
	})
	return payloads(tr.hold(len(tr.got)))
}

// warmUp lets the input see how the broker gives its packet ids.
func (tr *trial) warmUp() {
	tr.Helper()
	rs := &tr.Input.(*input).memory.receipts
	tr.until("the broker is known", func() bool {
		tr.send("1")
		tr.equal(tr.rest(), "1")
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
		tr.hold(5)
		tr.mock.do(func() { tr.mock.deaf = true })
		tr.commit()
		tr.send(ones(3)...)
		tr.hold(3)
		// Twice, since the resends may be cut short too.
		tr.restart()
		tr.hold(3)
		tr.restart()
		tr.equal(tr.rest(), ones(3)...)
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
					tr.equal(tr.rest(), ones(burst)...)
					tr.mock.do(func() { tr.mock.mute = true })
					tr.send(ones(burst)...)
					fault(tr)
					tr.equal(tr.rest(), ones(burst)...)
				})
			})
		}
	}
}

// The commit that lets the last acknowledgement go is stored, but the acknowledgement never leaves.
func TestTheLastMessageOfASessionsFirstBurstIsNotRepeated(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.commit()
		for !slices.ContainsFunc(tr.pending, func(d stream.Delivery) bool { return d.MustWrite }) {
			tr.commit()
			tr.must(tr.read(tr.ctx))
		}
		tr.write()
		tr.restart()
		tr.equal(tr.rest())
	})
}

// The last message's acknowledgement is held back, so those after it are known to be new.
func TestReusedIDsBehindAHeldMessageAreNew(t *testing.T) {
	eachAge(t, reusingBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.mock.do(func() { tr.mock.mute = true })
		tr.commit()
		tr.until("four are acknowledged", tr.mock.is(func() bool {
			return len(tr.mock.inFlight) <= 1 || tr.mock.inFlight[3%len(tr.mock.inFlight)].received
		}))
		tr.send(ones(4)...)
		tr.restart()
		tr.equal(tr.rest(), ones(4)...)
	})
}

func TestResendsOnALiveConnectionAreProcessedOnce(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.mock.do(func() { tr.mock.resend(); tr.mock.resend() })
		tr.send("1")
		tr.hold(1)
		tr.equal(tr.rest())
		// A second acknowledgement could hit a later message with the same id.
		if !tr.mock.is(func() bool { return tr.mock.strays == 0 })() {
			tr.Error("a message was acknowledged twice")
		}
	})
}

func TestAResendThatCrossesItsAcknowledgementIsProcessedOnce(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.mock.do(func() { tr.commit(); tr.mock.resend() })
		tr.send("end")
		tr.equal(tr.rest(), "end")
	})
}

// Mosquitto 2.0 does this when a connection ends before it has resent a PUBREL.
func TestAMessageResentAfterItsPubrelIsProcessedOnce(t *testing.T) {
	s := newMockSite(t, "5")
	tr := &trial{host: &host{site: s, store: s.store()}, mock: s.mock(false, 20), qos: 2}
	tr.restart()
	tr.warmUp()
	tr.send(ones(5)...)
	tr.hold(5)
	tr.mock.do(func() { tr.mock.ignoresPubcomp = true })
	tr.commit()
	tr.until("all are released", tr.mock.is(func() bool { return tr.mock.inFlight[4].received }))
	tr.send("1")
	tr.hold(1)
	tr.write()
	tr.restart()
	tr.mock.do(func() {
		for _, f := range tr.mock.inFlight {
			f.received = false
		}
		tr.mock.ignoresPubcomp = false
	})
	tr.equal(tr.rest())
}

func TestReceiptsOfALostSessionDropNothing(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.write()
		tr.mock.forget()
		tr.restart()
		// The new session's messages have the same ids, and their first commit never happens.
		tr.must(tr.read(tr.ctx))
		if tr.Status().Connected {
			tr.Fatal("it subscribed while the old receipts were stored")
		}
		tr.commit()
		tr.send(ones(5)...)
		tr.hold(5)
		tr.restart()
		tr.equal(tr.rest(), ones(5)...)
	})
}

func TestALostSessionIsSubscribedToWhileThePipelineIsBlocked(t *testing.T) {
	t.Parallel()
	s := newMockSite(t, "5")
	tr := &trial{host: &host{site: s, store: s.store()}, mock: s.mock(false, 20), qos: 1}
	tr.restart()
	tr.send("a", "b")
	tr.hold(2)
	tr.write()
	tr.mock.forget()
	tr.restart()
	tr.send("c")
	tr.equal(payloads(tr.hold(1)), "c")
}

func TestOlderReceiptsDropNothing(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.equal(tr.rest(), ones(5)...)
		older := *tr.store
		tr.send(ones(7)...)
		tr.equal(tr.rest(), ones(7)...)
		tr.send(ones(5)...)
		tr.hold(5)
		*tr.store = older
		tr.restart()
		tr.equal(tr.rest(), ones(5)...)
	})
}

// finish stops the input in good order, as a pipeline does.
func (tr *trial) finish() {
	tr.commit()
	tr.pending = append(tr.pending, tr.Input.(stream.Finisher).Finish(tr.ctx))
	tr.stop()
}

func TestACopyOfAStoppedInputsStateDropsNothing(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		var lastID uint16
		tr.mock.do(func() { lastID = tr.mock.lastID })
		tr.send("left")
		tr.finish()
		older := *tr.store
		tr.restart()
		tr.equal(tr.rest(), "left")

		// A later run ends with equal messages in flight, under the same ids.
		tr.mock.forget()
		tr.restart()
		tr.settle()
		tr.mock.do(func() { tr.mock.lastID = lastID - 5 })
		tr.send(ones(5)...)
		tr.hold(5)
		*tr.store = older
		tr.restart()
		tr.equal(tr.rest(), ones(5)...)
	})
}

func TestAStopOnADeadLinkKeepsTheReceipts(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		tr.send(ones(5)...)
		tr.hold(5)
		tr.mock.do(func() { tr.mock.deaf = true })
		tr.commit()
		ctx, cancel := context.WithTimeout(tr.ctx, 5*time.Millisecond)
		defer cancel()
		tr.pending = append(tr.pending, tr.Input.(stream.Finisher).Finish(ctx))
		tr.commit()
		tr.restart()
		tr.equal(tr.rest())
	})
}

// idle acts as a pipeline in which no message changes anything. It reports whether it had to write.
func (tr *trial) idle() (wrote bool) {
	_ = tr.poll()
	if wrote = slices.ContainsFunc(tr.pending, func(d stream.Delivery) bool {
		return d.MustWrite || d.Position != nil
	}); wrote {
		tr.write()
	}
	tr.acknowledge()
	return wrote
}

func (tr *trial) writesFor(messages int) (writes int) {
	tr.Helper()
	tr.send(ones(messages)...)
	for !tr.mock.is(tr.mock.idle)() {
		tr.must(tr.ctx.Err())
		if tr.idle() {
			writes++
		}
	}
	tr.got = nil
	return writes
}

func TestMessagesThatChangeNothingNeedNoWrite(t *testing.T) {
	eachAge(t, anyBroker, func(tr *trial) {
		if writes := tr.writesFor(200); writes != 0 {
			tr.Errorf("%d writes", writes)
		}
		// Nor does one commit lead to another and another. At QoS 2, each PUBCOMP of its messages may ask for one.
		tr.send(ones(2)...)
		tr.hold(2)
		tr.commit()
		if writes := tr.writesFor(200); writes > 1 && tr.qos == 1 || writes > 2 {
			tr.Errorf("%d writes after a commit", writes)
		}
	})
}

func TestStoredReceiptsAreReplacedBeforeTheIDsComeRound(t *testing.T) {
	s := newMockSite(t, "5")
	tr := &trial{host: &host{site: s, store: s.store()}, mock: s.mock(false, 500), qos: 1}
	tr.restart()
	tr.warmUp()
	tr.send("1")
	tr.equal(tr.rest(), "1")
	// The next message gets the id of the last one that was committed.
	if writes := tr.writesFor(1<<16 - 2); writes == 0 || writes > 500 {
		t.Errorf("%d writes", writes)
	}
	tr.mock.do(func() { tr.mock.mute = true })
	tr.send("1")
	tr.restart()
	tr.equal(tr.rest(), "1")
}

func TestStoredReceiptsStaySmall(t *testing.T) {
	eachMock(t, anyBroker, 20, func(tr *trial) {
		tr.send(ones(2000)...)
		for largest := 0; len(tr.got) < 2000; {
			tr.must(tr.read(tr.ctx))
			tr.commit()
			if largest = max(largest, len(tr.store.Receipts)); largest > 1000 {
				tr.Fatalf("%d bytes", largest)
			}
		}
	})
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
				tr.write()
				committed, tr.got = committed+len(tr.got), nil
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
					tr.acknowledge()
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
			store, options := s.store(), fmt.Sprint("topics: [t], qos: ", qos)
			h := s.run(store, options)
			for range 6 {
				s.flood("t", qos, ones(10))
				h.hold(10)
				h.write()
				s.flood("t", qos, ones(3))
				h.hold(3)
				h.kill()
				h = s.start(store, options)
				h.expect("t", ones(3)...)
				s.until("the broker's window is empty", func() bool {
					s.must(h.poll())
					h.commit()
					r := h.receiver()
					r.mu.Lock()
					defer r.mu.Unlock()
					return r.acks.finished == r.acks.received
				})
			}
		})
	}
}
