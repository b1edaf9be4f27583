package disktest

import (
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// sectorSize is the unit in which a write reaches the disk, or does not.
const sectorSize = 512

// Cut makes a new folder dir with what the disk could hold if the power failed before a call.
//
// What has been synced is there. Of the rest, the cut keeps none, all, or a random part: each sector of a write and
// each change to a folder lasts or not by itself, so later ones overtake earlier ones. A sector of the last write may
// be garbled.
func (d *Disk) Cut(call int, rng *rand.Rand, dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := cut{rng: rng, odds: []float64{0, 0.5, 0.5, 0.9, 1}[rng.IntN(5)], calls: map[*node][]Call{}}
	for i, made := range d.calls[:call] {
		if c.calls[made.node] = append(c.calls[made.node], made); made.Kind == Write && !d.NoGarbage {
			c.last = &d.calls[i].Data
		}
	}
	return c.place(d.root, dir)
}

// Cuts yields, for each call from one on and for the end, its number and a folder as Cut makes it.
// The folder is below scratch, and lasts until the next.
func (d *Disk) Cuts(from int, rng *rand.Rand, scratch string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		dir := filepath.Join(scratch, "cut")
		for call := from; call <= d.Calls(); call++ {
			if err := d.Cut(call, rng, dir); err != nil {
				panic(err)
			}
			more := yield(call, dir)
			if os.RemoveAll(dir); !more {
				return
			}
		}
	}
}

type cut struct {
	rng *rand.Rand
	// odds are those that an unsynced change lasts.
	odds  float64
	calls map[*node][]Call
	last  *[]byte
}

func (c *cut) lasts() bool { return c.rng.Float64() < c.odds }

func (c *cut) place(n *node, path string) error {
	calls, synced := c.calls[n], 0
	for i, call := range calls {
		if call.Kind == Sync || call.Kind == SyncDir {
			synced = i
		}
	}
	if !n.isDir {
		return os.WriteFile(path, c.content(n, calls, synced), 0o600)
	}
	entries := maps.Clone(n.entries)
	for i, call := range calls {
		if i < synced || c.lasts() {
			call.edit(entries)
		}
	}
	err := os.Mkdir(path, 0o700)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err == nil {
			err = c.place(entries[name], filepath.Join(path, name))
		}
	}
	return err
}

func (c *cut) content(n *node, calls []Call, synced int) []byte {
	content := slices.Clone(n.content)
	grow := func(size int64) { content = append(content, make([]byte, max(size-int64(len(content)), 0))...) }
	for i, call := range calls {
		switch {
		case call.Kind == Truncate && (i < synced || c.lasts()):
			grow(call.Offset)
			content = content[:call.Offset]
		case call.Kind == Write:
			isLast := len(call.Data) > 0 && c.last != nil && len(*c.last) > 0 && &call.Data[0] == &(*c.last)[0]
			for at, data := call.Offset, call.Data; len(data) > 0; {
				size := min(int64(len(data)), sectorSize-at%sectorSize)
				if i < synced || c.lasts() {
					grow(at + size)
					copy(content[at:], data[:size])
				} else if isLast && c.odds > 0 && c.rng.IntN(4) == 0 {
					grow(at + size)
					for j := range size {
						content[at+j] = byte(c.rng.Uint32())
					}
				}
				at, data = at+size, data[size:]
			}
		}
	}
	return content
}

// Seeds yields the seeds for a test that cuts the power: one, or as many as $BRUME_POWER_SEEDS says.
func Seeds(yield func(uint64) bool) {
	n, _ := strconv.ParseUint(os.Getenv("BRUME_POWER_SEEDS"), 10, 64)
	for seed := uint64(1); seed <= max(n, 1) && yield(seed); seed++ {
	}
}
