package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// hoard keeps a kilobyte for each key until the tenth second.
type hoard struct{ kept sdk.State[string] }

const hoardSize = 1 << 10

func (a *hoard) Setup(s *sdk.Setup) error {
	a.kept = sdk.NewState[string](s, "kept")
	return nil
}

func (a *hoard) Receive(ctx *sdk.Context, _ sdk.Record) error {
	a.kept.Set(ctx, strings.Repeat("x", hoardSize))
	ctx.SetTimer(sdk.Timer{Time: 10e9})
	return nil
}

func (a *hoard) OnTimer(ctx *sdk.Context, _ sdk.Timer) error {
	ctx.Emit().Int("size", int64(len(a.kept.Get(ctx)))).Send()
	a.kept.Clear(ctx)
	return nil
}

// sendKeys sends a reading at time t for each of the keys from one number up to another, and commits as it goes.
func (b *harness) sendKeys(from, to int, t int64) {
	for ; from < to; from += 500 {
		var readings []reading
		for i := from; i < min(from+500, to); i++ {
			readings = append(readings, reading{k: fmt.Sprintf("%06d", i), t: t})
		}
		b.send(0, readings...)
		b.commit()
	}
}

// A counted store counts the entries that are asked for or scanned.
type counted struct {
	*store.Memory
	reads atomic.Int64
}

func (c *counted) Get(key []byte) ([]byte, error) {
	c.reads.Add(1)
	return c.Memory.Get(key)
}

func (c *counted) Scan(r store.Range, visit func(key, value []byte) bool) error {
	return c.Memory.Scan(r, func(key, value []byte) bool { c.reads.Add(1); return visit(key, value) })
}

func TestTheStatesThatOneStepClearsAreNotInMemoryTogether(t *testing.T) {
	const keys = 16 * maxWakes
	b := newHarness(t, "[state]\ncache = \"1MiB\"\n"+single("", `use = "hoard"`))
	b.sendKeys(0, keys, 1)
	var peak int64
	b.cfg.Stopwatch = func() time.Duration { peak = max(peak, b.cache.size); return 1 }
	must.OK(t, b.End(0, true, b.now))
	if all := int64(keys * hoardSize); peak > all/4 {
		t.Errorf("the cache held %d bytes to clear %d", peak, all)
	}
	var want []string
	for i := range keys {
		want = append(want, fmt.Sprintf(`%06d {"size":%d}`, i, hoardSize))
	}
	b.expect("out", want...)
	if n := b.stored(store.ActorSpaces...); n != 0 || b.cache.size > 1<<20 {
		t.Errorf("%d entries are left in the store, and %d bytes in the cache", n, b.cache.size)
	}
}

func TestANewKeySeldomCostsARead(t *testing.T) {
	b := newHarness(t, "[state]\ncache = \"1MiB\"\n"+single("", `use = "number"`))
	b.sendKeys(0, 20_000, 1)
	if b.store.reads.Load() > 200 {
		t.Errorf("20,000 new keys took %d reads", b.store.reads.Load())
	}
	if b.sendKeys(0, 1000, 2); b.store.reads.Load() < 1000 || !strings.Contains(b.got["out"][20_000], `"n":2`) {
		t.Errorf("after %d reads, a key that had left the cache gave %s", b.store.reads.Load(), b.got["out"][20_000])
	}
}

func TestADirectoryMatchesAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var p pool
	var d directory
	d.resize(minCells)
	model := map[int]*entry{}
	for i := range 40_000 {
		// Few hashes make long runs, and half of them lie at the table's end, where a run wraps.
		n := rng.IntN(1000)
		key, hash := fmt.Append(nil, n), uint32(n%50*3-75)
		e := d.find(&p, hash, key)
		if e != model[n] {
			t.Fatalf("step %d found %v for %d, want %v", i, e, n, model[n])
		}
		switch filling := i/5000%2 == 0; {
		case e == nil && filling:
			e = p.add()
			e.data, e.keySize, model[n] = key, uint32(len(key)), e
			d.add(hash, e.id)
		case e != nil && (!filling || rng.IntN(4) == 0):
			d.remove(hash, e.id)
			p.remove(e)
			delete(model, n)
		}
	}
	if len(p.blocks) > 1000/blockSize+1 || len(d.cells) > 8*len(model)+minCells {
		t.Errorf("%d keys take %d blocks and %d cells", len(model), len(p.blocks), len(d.cells))
	}
}

func TestAScheduleMatchesAList(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	var s schedule
	var model []int64
	for range 3000 {
		if rng.IntN(4) == 0 || len(model) == 0 {
			model = append(model, record.EndOfTime)
		}
		id, until := rng.IntN(len(model)), rng.Int64N(100)
		if model[id] = rng.Int64N(1000); rng.IntN(3) == 0 {
			model[id] = record.EndOfTime
		}
		s.set(uint32(id), model[id])
		var want []uint32
		for id, time := range model {
			if time <= until {
				want = append(want, uint32(id))
			}
		}
		if got := s.due(until); !slices.Equal(got, want) || s.least() != slices.Min(model) {
			t.Fatalf("due at %d are %v, want %v; the least is %d, want %d",
				until, got, want, s.least(), slices.Min(model))
		}
	}
}
