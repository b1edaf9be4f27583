package file

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A report is what an output had last said once the disk had had so many calls.
type report struct {
	stream.Progress
	calls int
}

// A powerTest delivers the same records to one file, again and again.
type powerTest struct {
	*site
	rng     *rand.Rand
	name    string
	records []stream.Outgoing
}

// deliver sends what follows some progress in random batches, and as a runner does, opens again after an error.
// One in so many calls to the disk fails, or with 0 none.
func (p powerTest) deliver(dir string, from stream.Progress, failEvery int) (*disktest.Disk, []report) {
	d := must.Get(disktest.New(dir))(p)
	d.NoGarbage = true // Garbage cannot be told from another program's bytes.
	d.Fail = func(disktest.Call) error {
		if failEvery == 0 || p.rng.IntN(failEvery) > 0 {
			return nil
		}
		return []error{syscall.ENOSPC, syscall.EIO}[p.rng.IntN(2)]
	}
	out := must.Get(p.NewOutput(Output(), "path: "+p.name))(p).(*output)
	defer out.Close(p.Ctx)
	out.fs, out.path = d, filepath.Join(dir, p.name)
	reports := []report{{from, 0}}
	for open := false; !open || int(from.Through) < len(p.records); {
		var progress stream.Progress
		var err error
		if left := p.records[from.Through:]; open {
			progress, err = out.Write(p.Ctx, left[:min(1+p.rng.IntN(8), len(left))])
		} else {
			progress, err = out.Open(p.Ctx, stream.Resume{Durable: true, Position: from.Position})
		}
		if open = err == nil; open {
			from = stream.Progress{Through: max(from.Through, progress.Through), Position: progress.Position}
			reports = append(reports, report{from, d.Calls()})
		} else if stream.IsFatal(err) || !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO) {
			p.Fatalf("%s: %v", p.name, err)
		}
	}
	return d, reports
}

// stored returns the last report before a call, or an earlier one, since a store lags behind.
// The position from Open is stored before anything is written.
func (p powerTest) stored(reports []report, call int) stream.Progress {
	last := 0
	for last+1 < len(reports) && reports[last+1].calls <= call {
		last++
	}
	return reports[max(last-p.rng.IntN(3)/2, min(last, 1))].Progress
}

func (p powerTest) check(dir string, want []byte, when string) {
	p.Helper()
	if got := must.Read(p, filepath.Join(dir, p.name)); !bytes.Equal(got, want) {
		p.Fatalf("%s, %s has %d bytes of which %d are zero; want %d and %d", when, p.name,
			len(got), bytes.Count(got, []byte{0}), len(want), bytes.Count(want, []byte{0}))
	}
}

func TestNoPowerCutRepeatsOrLosesARecord(t *testing.T) {
	for seed := range disktest.Seeds {
		for _, name := range []string{"new/folder/out.jsonl", "out.csv", "out.avro"} {
			p := powerTest{site: newSite(t), rng: rand.New(rand.NewPCG(seed, 0)), name: name}
			if name == "out.avro" {
				p.write("r.avsc",
					`{"type":"record","name":"R","fields":[{"name":"a","type":"long"},{"name":"b","type":"string"}]}`)
				p.Env.Format.Schema = p.Env.Path("r.avsc")
			}
			var payloads []string
			for range 40 {
				// Many are equal, and some have several lines or sectors.
				text := strings.Repeat([]string{"x", `y\n`}[p.rng.IntN(2)], []int{1, 90, 700}[p.rng.IntN(3)])
				payloads = append(payloads, fmt.Sprintf(`{"a":%d,"b":"%s"}`, p.rng.IntN(2), text))
			}
			p.records = outgoing(1, payloads...)
			clean := t.TempDir()
			p.deliver(clean, stream.Progress{}, 0)
			want := must.Read(t, filepath.Join(clean, name))
			for _, failEvery := range []int{0, 0, 0, 4, 4, 8} {
				p.cutEverywhere(want, failEvery, fmt.Sprintf("seed %d, failing one call in %d", seed, failEvery))
			}
		}
	}
}

func (p powerTest) cutEverywhere(want []byte, failEvery int, when string) {
	dir, again := p.TempDir(), filepath.Join(p.TempDir(), "again")
	d, reports := p.deliver(dir, stream.Progress{}, failEvery)
	p.check(dir, want, when)
	for call, cut := range d.Cuts(0, p.rng, p.TempDir()) {
		next, nextReports := p.deliver(cut, p.stored(reports, call), failEvery)
		p.check(cut, want, fmt.Sprintf("%s, cut before call %d", when, call))

		// The power fails once more, while the file is being mended.
		early := p.rng.IntN(min(next.Calls(), 8) + 1)
		must.OK(p, next.Cut(early, p.rng, again))
		p.deliver(again, p.stored(nextReports, early), 0)
		p.check(again, want, fmt.Sprintf("%s, cut before call %d and then %d", when, call, early))
		must.OK(p, os.RemoveAll(again))
	}
}
