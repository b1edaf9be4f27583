package simulator

import (
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A plant computes any reading from its number alone, with integers only, so that
// it can start anywhere and gives the same bytes on every architecture.
type plant struct {
	seed            uint64
	machines        int64
	start, interval int64
}

// A signal gives one column's value from a machine's own randomness and a tick.
type signal func(r random, tick int64) int64

type column struct {
	// member is the comma, name and colon before the value.
	member string
	signal signal
}

// columns follow ts and index, in the order of the DEBS 2012 data.
var columns = func() (list []column) {
	add := func(prefix string, n int, s signal) {
		list = append(list, column{`,"` + prefix + strconv.Itoa(100 + n)[1:] + `":`, s})
	}
	for i, level := range []int64{13050, 14400, 8120} {
		add("mf", 1+i, power(i, level))
	}
	for i, level := range []int64{70, 193, 151} {
		add("pc", 13+i, counter(i, level))
	}
	for i := range 3 {
		add("pc", 25+i, constant(0))
	}
	list = append(list, column{`,"res":`, constant(0)})
	for i := range 6 {
		add("bm", 5+i, switching(i%3, i >= 3))
	}
	const on = 1<<15 | 1<<16 | 1<<23 | 1<<26
	for n := 1; n <= 36; n++ {
		add("pp", n, constant(int64(on)>>n&1))
	}
	add("pc", 1, constant(0))
	add("pc", 2, constant(0))
	return list
}()

func (p *plant) time(n int64) int64 { return p.start + n/p.machines*p.interval }

// appendReading appends reading n. The machines take turns within a tick.
func (p *plant) appendReading(dst []byte, n int64) []byte {
	tick, machine := n/p.machines, n%p.machines
	r := random(p.seed).with(0).with(machine)
	dst = record.AppendTime(append(dst, `{"ts":"`...), p.time(n))
	if p.machines > 1 {
		dst = strconv.AppendInt(append(dst, `","machine":"m`...), machine+1, 10)
	}
	dst = strconv.AppendInt(append(dst, `","index":`...), tick, 10)
	for _, c := range columns {
		dst = strconv.AppendInt(append(dst, c.member...), c.signal(r, tick), 10)
	}
	return append(dst, '}')
}

// The streams of randomness, each with room for three signals.
const (
	noiseStream = 3 * iota
	driftStream
	dipStream
	counterStream
	sensorStream
	valveStream
)

func constant(value int64) signal { return func(random, int64) int64 { return value } }

// power wanders within 1% of its level. About once in 6,000 ticks it dips to 60% for five.
func power(i int, level int64) signal {
	const block, blocksPerDip, dipTicks = 100, 60, 5
	return func(r random, tick int64) int64 {
		n, into := tick/block, tick%block
		drift := r.with(driftStream + int64(i))
		from, to := drift.with(n).below(101), drift.with(n+1).below(101)
		value := level - 55 + from + (to-from)*into/block + r.with(noiseStream+int64(i)).with(tick).below(11)
		if r.with(dipStream+int64(i)).with(n).below(blocksPerDip) == 0 && into >= block/2 && into < block/2+dipTicks {
			return value * 60 / 100
		}
		return value
	}
}

func counter(i int, level int64) signal {
	return func(r random, tick int64) int64 {
		return level - 3 + r.with(counterStream+int64(i)).with(tick).below(7)
	}
}

// switching flips a sensor once in every 50 ticks, and its valve 3 to 25 ticks later.
func switching(pair int, valve bool) signal {
	const cycle = 50
	return func(r random, tick int64) int64 {
		n := tick / cycle
		flip := 1 + r.with(sensorStream+int64(pair)).with(n).below(20)
		if valve {
			flip += 3 + r.with(valveStream+int64(pair)).with(n).below(23)
		}
		if tick%cycle >= flip {
			n++
		}
		return n & 1
	}
}

// random is a hash of the numbers that went into it.
type random uint64

// with mixes in a number, using the finaliser of SplitMix64.
func (r random) with(n int64) random {
	r += random(n+1) * 0x9e3779b97f4a7c15
	r = (r ^ r>>30) * 0xbf58476d1ce4e5b9
	r = (r ^ r>>27) * 0x94d049bb133111eb
	return r ^ r>>31
}

func (r random) below(n uint32) int64 { return int64(uint32(r>>32) % n) }
