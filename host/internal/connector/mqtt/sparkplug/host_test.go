package sparkplug

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/internal/must"
)

func TestAliasesOutlastRestartsAndTheWrapOfTheSequence(t *testing.T) {
	p := born(t)
	for i := range int16(600) {
		if i%7 == 0 {
			p.restart()
		}
		p.send("DDATA/press", change(2, -i))
		p.expect(fmt.Sprint("press/temp=", -i))
	}
	p.wait(time.Minute)
	p.expect()
}

func TestOnlyAChangedBirthIsWritten(t *testing.T) {
	p := born(t)
	p.written = nil
	p.send("DDATA/press", change(2, 21))
	slices.Sort(p.written)
	must.Equal(t, p.written, []string{clockPage, nodePage + "g/n"})

	p.restart()
	p.births()
	isBirth := func(name string) bool { return strings.HasPrefix(name, birthPage) }
	must.Equal(t, slices.ContainsFunc(p.written, isBirth), false)

	p.got = nil
	p.send("DBIRTH/press", declare("temp", 3, 22))
	p.expect("press/bar=null stale", "press/temp=22")
	must.Equal(t, slices.Contains(p.written, birthPage+"g/n/press"), true)
}

func TestDataWithNoBirthIsKeptAndAsksOnce(t *testing.T) {
	p := newPlant(t)
	for i := range 200 {
		p.send("DDATA/press", change(2, 21), declare("bar", 3, 6))
		p.expect("press/bar=6", unborn)
		if p.wait(Tick); i == 0 {
			p.expect("rebirth")
		}
		p.restart()
	}
	p.wait(time.Minute)
	p.expect("rebirth")
	must.Contain(t, p.log.String(), "has not answered", "spBv1.0/g/NCMD/n")
	p.wait(10 * time.Minute)
	p.expect()
}

func TestALossyLinkIsAskedEverLessOften(t *testing.T) {
	p := born(t)
	for range 1800 {
		p.seq++
		p.send("NDATA", change(1, 25))
		if p.wait(time.Second); slices.Contains(p.got, "rebirth") {
			p.births()
		}
		p.got = nil
	}
	must.Equal(t, p.host.Events()["rebirth_requests"], 14) // Nine doublings, and then one in five minutes.
}

func TestDataAfterAGapWaitsForTheBirth(t *testing.T) {
	afterGap := func(t *testing.T) *plant {
		p := born(t)
		p.seq += 3
		p.send("DDATA/press", change(2, 21))
		p.send("DDATA/press", change(3, 6))
		p.wait(time.Second)
		p.expect("rebirth")
		p.restart()
		return p
	}
	t.Run("which is the same", func(t *testing.T) {
		p := afterGap(t)
		p.births()
		p.expect("volts=24", "press/temp=21 @1000", "press/bar=6 @1000", "press/temp=20", "press/bar=5")
	})
	t.Run("which has other aliases", func(t *testing.T) {
		p := afterGap(t)
		p.send("NBIRTH", bdSeq(8))
		p.wait(5 * time.Second)
		p.send("DBIRTH/press", declare("temp", 3, 20), declare("bar", 2, 5))
		p.expect("volts=null stale", unborn, unborn, "press/temp=20", "press/bar=5")
	})
	t.Run("which does not come", func(t *testing.T) {
		p := afterGap(t)
		p.wait(birthWait)
		p.send("DDATA/press", change(2, 22))
		p.restart()
		p.wait(time.Minute)
		p.expect("press/temp=21 @1000", "press/bar=6 @1000", "press/temp=22")
	})
}

func TestOvertakingAndRepeatsAreNoGap(t *testing.T) {
	p := born(t)
	for _, seq := range []uint64{3, 2, 4, 4, 5} {
		p.seq = seq
		p.send("NDATA", change(1, int16(seq)))
	}
	p.wait(time.Minute)
	p.expect("volts=3 @1000", "volts=2 @1000", "volts=4 @1000", "volts=4 @1000", "volts=5 @1000")
}

func TestDeaths(t *testing.T) {
	p := born(t)
	p.die(6)
	p.expect()

	p.send("DDEATH/press")
	p.expect("press/temp=null stale", "press/bar=null stale")
	p.send("DBIRTH/press", declare("temp", 2, 20))
	p.wait(45 * time.Second)
	p.restart()
	p.die(7)
	p.die(7)
	p.expect("press/temp=20", "volts=null stale", "press/temp=null stale")
	must.Equal(t, p.host.Board.Counts(), tag.Counts{tag.Stale: 2})

	// The node's next birth is missed, so the old aliases prove nothing.
	p.restart()
	p.send("DDATA/press", change(2, 21))
	p.wait(birthWait)
	p.expect("rebirth", unborn)
	p.send("DDATA/press", change(2, 22))
	p.births()
	p.expect("volts=24", "press/temp=22", "press/temp=20", "press/bar=5")
}

func TestNoValueCountsBeforeTheDeathThatItFollows(t *testing.T) {
	p := born(t)
	p.die(7)
	p.clock -= 30
	p.send("NBIRTH", bdSeq(8), declare("volts", 1, 23))
	p.send("NDATA", change(1, 22))
	must.Equal(t, p.got[3:], []string{"volts=23 ~1000", "volts=22 ~1000"})
}

func TestADeviceThatIsNotBornAgainTurnsStale(t *testing.T) {
	p := born(t)
	p.send("NBIRTH", bdSeq(7), declare("volts", 1, 24))
	p.restart()
	p.wait(time.Minute)
	p.expect("volts=24", "press/temp=null stale", "press/bar=null stale")
}

func TestValuesDoNotHoldThroughAnOutageThatLostMessages(t *testing.T) {
	p := born(t)
	p.restart()
	p.clock += 60_000
	p.send("NDATA", change(1, 25))
	p.wait(time.Second)
	p.expect("volts=25")

	p.restart()
	p.clock, p.seq = p.clock+60_000, p.seq+9
	p.send("NDATA", declare("volts", 1, 26))
	p.wait(time.Second)
	p.expect("volts=null stale @62000", "press/temp=null stale @62000", "press/bar=null stale @62000",
		"volts=26", "rebirth")
}

func TestTimes(t *testing.T) {
	p := newPlant(t)
	p.send("NBIRTH", declare("volts", 1, 24).Uint(3, epoch-9_000_000))
	p.wait(time.Minute)
	p.send("NDATA", change(1, 1).Uint(3, epoch+50_000), change(1, 2).Uint(3, epoch-100).Uint(5, 1))
	must.Equal(t, p.host.Board.List(1)[0].Value, "1")
	p.publish("spBv1.0/g/NDATA/n", proto{}.With(2, change(1, 3)))
	p.expect("volts=24 @-9000000 ~0", "volts=1 @50000", "volts=2 @-100 historical", "volts=3 @3660000")
}

func TestMessagesThatAreNotData(t *testing.T) {
	p := born(t)
	p.publish("spBv1.0/STATE/scada", proto(`{"online":true}`))
	p.publish("STATE/scada", proto("ONLINE"))
	p.publish("spBv1.0/g/NCMD/n", RebirthRequest(time.Now()))
	p.publish("spBv1.0/g/DCMD/n/press", proto{}.With(2, change(2, 99)))
	p.publish("spBv1.0/g/NDEATH/stranger", proto{}.With(2, bdSeq(0)))
	p.expect()
	for _, topic := range []string{"plant/temp", "spBv1.0/g/DDATA/n", "spBv1.0/g/NDATA/n/x", "spBv1.0/g/DDATA/n/a/b"} {
		p.publish(topic, nil)
		p.expect("letter: the topic is not")
	}
	p.publish("spBv1.0/g/NDATA/n", proto(`{"temp":21}`))
	p.expect("letter: the message is not")

	p.send("DDATA/press", change(9, 1), change(2, 21))
	p.wait(time.Second)
	p.expect("press/temp=21", "letter: the birth gives the", "rebirth")
	p.publish("spBv1.0/g/DBIRTH/n/press", proto("\x12\x7f"))
	p.expect("press/temp=null stale", "press/bar=null stale", "letter: the message is not")
}

func TestAnAliasOfTwoMetricsNamesNeither(t *testing.T) {
	p := newPlant(t)
	p.send("NBIRTH", declare("a", 0, 1), declare("b", 0, 2), declare("c", 0, 3))
	p.send("NDATA", change(0, 4), declare("b", 0, 5))
	p.expect("a=1", "b=2", "c=3", "b=5", "letter: the birth gives the")
}

func TestTheDeadMakeRoom(t *testing.T) {
	p := born(t)
	p.host.known += maxKnown - p.host.known
	p.send("DBIRTH/oven", declare("temp", 4, 180))
	p.expect("letter: the input's births would")
	p.wait(time.Second)
	p.send("DDEATH/press")
	p.got = nil
	p.send("DBIRTH/oven", declare("temp", 4, 180))
	p.expect("oven/temp=180")
	must.Equal(t, p.pages[birthPage+"g/n/press"], nil)
}

// A node shuffles its aliases at each start, over a link that loses messages, while the host restarts.
// Each value says which tag it belongs to.
func TestNoValueGetsAnotherTagsName(t *testing.T) {
	for seed := range uint64(50) {
		r, p, aliases := rand.New(rand.NewPCG(seed, 0)), newPlant(t), []int{0, 1, 2}
		births := func() {
			p.send("NBIRTH", bdSeq(0))
			var metrics []proto
			for i, a := range aliases {
				metrics = append(metrics, declare(fmt.Sprint(i), uint64(a), int16(i)))
			}
			p.send("DBIRTH/d", metrics...)
		}
		records := 0
		for range 200 {
			switch r.IntN(20) {
			case 0:
				p.restart()
			case 1:
				p.seq += 1 + r.Uint64N(5)
			case 2: // Both births are lost, which shows unless the sequence happens to fit.
				if p.seq > 20 {
					aliases, p.seq = r.Perm(3), 2
				}
			default:
				i := r.IntN(3)
				p.send("DDATA/d", change(uint64(aliases[i]), int16(i)))
			}
			p.wait(2 * Tick)
			if slices.Contains(p.got, "rebirth") {
				births()
			}
			for _, got := range p.got {
				if strings.HasPrefix(got, "d/") && !strings.Contains(got, "stale") {
					if records++; got[2] != got[4] {
						t.Fatalf("seed %d: %s", seed, got)
					}
				}
			}
			p.got = nil
		}
		if records < 50 {
			t.Fatalf("seed %d: only %d records", seed, records)
		}
	}
}

func TestStoredPagesOfVersion1(t *testing.T) {
	p := newPlant(t)
	must.OK(t, json.Unmarshal(must.Read(t, "testdata/pages-v1.json"), &p.pages))
	p.restart()
	p.clock, p.seq = 2000, 8
	p.wait(birthWait)
	p.send("DDATA/oven", alias(4).With(18, proto{}.With(2, change(5, -1))))
	p.die(6)
	p.die(7)
	p.expect("press/temp=-21 @1000", "oven/zone/heat=-1", "volts=null stale", "oven/zone/heat=null stale @6001",
		"press/temp=null stale", "press/bar=null stale")

	p.pages[birthPage+"g/n"][0]++
	_, err := New(Options{}, p.pages)
	must.Fail(t, err, "birth g/n", "newer Brume")
}
