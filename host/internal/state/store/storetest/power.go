package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Buffer is small, so that a short run has many flushes and merges.
const Buffer = 32 << 10

// Reopen opens the store in a folder, reads and verifies all of it, and closes it.
func Reopen(dir string) (Model, error) {
	d, err := disktest.New(dir)
	if err != nil {
		return nil, err
	}
	s, err := store.Disk{FS: d, Buffer: Buffer}.Open(dir)
	if err != nil {
		return nil, err
	}
	m, err := Content(s)
	return m, cmp.Or(err, s.Verify(), s.Close())
}

// A moment is what a store may hold from one call to the disk on.
type moment struct {
	call    int
	allowed []Model
}

// CutPower makes some commits, among them rewrites, restarts and a disk that fills up. It then cuts the power before
// each call to the disk, and checks that the store opens with all that was acknowledged and no half of a commit.
// From one of the cuts it goes on, for so many rounds in all. It returns the number of cuts.
func CutPower(seed uint64, rounds, commits int, scratch string) (cuts int, err error) {
	w := &Workload{Rand: rand.New(rand.NewPCG(seed, 0))}
	dir := filepath.Join(scratch, "0")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return 0, err
	}
	for round := range rounds {
		d, err := disktest.New(dir)
		if err != nil {
			return cuts, err
		}
		history, err := w.run(d, dir, commits)
		if err != nil {
			return cuts, fmt.Errorf("seed %d, round %d: %w", seed, round, err)
		}
		for call, cut := range d.Cuts(0, w.Rand, scratch) {
			for len(history) > 1 && history[1].call <= call {
				history = history[1:]
			}
			got, err := Reopen(cut)
			if err == nil && !slices.ContainsFunc(history[0].allowed, func(m Model) bool {
				return maps.Equal(m, got)
			}) {
				err = errors.New("the store holds neither the last commit that was acknowledged nor a later one")
			}
			if cuts++; err != nil {
				return cuts, fmt.Errorf("seed %d, round %d, cut before call %d: %w", seed, round, call, err)
			}
		}
		dir = filepath.Join(scratch, fmt.Sprint(round+1))
		if err := d.Cut(w.Rand.IntN(d.Calls()), w.Rand, dir); err != nil {
			return cuts, err
		}
	}
	return cuts, nil
}

func (w *Workload) run(d *disktest.Disk, dir string, commits int) (history []moment, err error) {
	full := 0 // the number of further calls that may find the disk full
	d.Fail = func(c disktest.Call) error {
		if full > 0 && (c.Kind == disktest.Write || c.Kind == disktest.Sync || c.Kind == disktest.Create) {
			if full--; w.Rand.IntN(2) == 0 {
				return syscall.ENOSPC
			}
		}
		return nil
	}
	open := store.Disk{FS: d, Buffer: Buffer}.Open
	s, err := open(dir)
	if err != nil {
		return nil, err
	}
	model, err := Content(s)
	history = []moment{{0, []Model{model}}}
	// unsure has the outcomes of the commits that failed since the last that did not.
	var unsure []Model
	for ; commits > 0 && err == nil; commits-- {
		changes := w.Next()
		next := model.With(changes)
		unsure = append(unsure, next)
		history = append(history, moment{d.Calls(), append(slices.Clone(unsure), model)})
		switch choice := w.Rand.IntN(30); {
		case choice == 0 && full == 0:
			err = s.Rewrite(func(to *store.Loader) error {
				return cmp.Or(store.Each(s, store.Range{}, to.Put), to.Apply(changes))
			})
		case choice == 1 && full == 0:
			if err = cmp.Or(s.Commit(changes), s.Close()); err == nil {
				s, err = open(dir)
			}
		case choice < 5:
			full = w.Rand.IntN(20)
			fallthrough
		default:
			if err = s.Commit(changes); disk.IsFull(err) {
				err = nil
				continue
			}
		}
		model, unsure = next, nil
		history = append(history, moment{d.Calls(), []Model{model}})
	}
	if err != nil {
		return nil, err
	}
	if got, err := Content(s); err != nil || !maps.Equal(got, model) {
		return nil, cmp.Or(err, errors.New("the open store does not hold what was committed"))
	}
	return history, s.Close()
}
