package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file shares a job among an actor's instances. Instances hold nothing between calls, so each job is shared
// afresh.

// minShare is the least work that is worth waking another instance for.
const minShare = 100 * time.Microsecond

// sharing is what an actor with several instances knows of its load.
type sharing struct {
	records, wakes pace
	groups         groupLoads
	hot            hotKeys
	// jobs has the part of each instance that is in use.
	jobs []job
}

// A pace is the time that recent calls took, and the records or keys that they had.
type pace struct{ busy, size float64 }

func (p *pace) add(busy time.Duration, size int) {
	p.busy, p.size = p.busy/2+float64(busy), p.size/2+float64(size)
}

// shares returns how many instances, up to most, would each have minShare of work. It is most until there is a measure.
func (p *pace) shares(size, most int) int {
	if p.busy > 0 {
		work := float64(size) * p.busy / p.size
		most = int(min(work/float64(minShare), float64(most)))
	}
	return min(most, size)
}

func (a *actor) paceOf(j job) *pace {
	if len(j.items) > 0 {
		return &a.sharing.records
	}
	return &a.sharing.wakes
}

// instancesFor returns how many instances a job is worth.
func (a *actor) instancesFor(j job) int {
	n := a.paceOf(j).shares(j.size(), len(a.workers))
	if a.callSize > 0 {
		n = max(n, min((j.size()+a.callSize-1)/a.callSize, len(a.workers)))
	}
	return max(n, 1)
}

// dispatchPart runs a job on as many instances as it is worth, and applies their effects.
func (a *actor) dispatchPart(j job) error {
	if len(a.workers) == 1 {
		w := a.workers[0]
		return w.finish(j, w.call(j))
	}
	groups := &a.sharing.groups
	if a.desc.Pinned {
		groups.assignRanges(len(a.workers))
		return a.runJobs(a.byGroup(j, len(a.workers)))
	}
	for j.size() > 0 {
		n := a.instancesFor(j)
		switch {
		case n == 1:
			return a.runAlone(j)
		case a.desc.Stateless && len(j.items) > 0:
			return a.runJobs(a.partials(j.items, n))
		}
		groups.count(j)
		hot := a.hotKey(j.items, groups.assignByLoad(n), n)
		if hot == nil {
			return a.runJobs(a.byGroup(j, n))
		}
		var own []item
		own, j.items = a.sharing.hot.separate(j.items, hot)
		if err := a.spread(own); err != nil {
			return err
		}
	}
	return nil
}

// partials cuts records into n consecutive runs, whose keys start with no state.
func (a *actor) partials(items []item, n int) []job {
	jobs := a.sharing.jobs[:0]
	for i := range n {
		jobs = append(jobs, job{items: items[i*len(items)/n : (i+1)*len(items)/n], partial: true})
	}
	a.sharing.jobs = jobs
	return jobs
}

// byGroup gives each of n instances the records or keys of the groups that it was assigned.
func (a *actor) byGroup(j job, n int) []job {
	for _, w := range a.workers {
		w.part = job{items: emptied(w.part.items), wakes: emptied(w.part.wakes), ending: j.ending}
	}
	owners := &a.sharing.groups.owners
	for _, it := range j.items {
		part := &a.workers[owners[it.entry.group]].part
		part.items = append(part.items, it)
	}
	for _, wake := range j.wakes {
		part := &a.workers[owners[wake.entry.group]].part
		part.wakes = append(part.wakes, wake)
	}
	a.sharing.jobs = a.sharing.jobs[:0]
	for _, w := range a.workers[:n] {
		a.sharing.jobs = append(a.sharing.jobs, w.part)
	}
	return a.sharing.jobs
}

func (a *actor) runAlone(j job) error {
	a.sharing.jobs = append(a.sharing.jobs[:0], j)
	return a.runJobs(a.sharing.jobs)
}

// runJobs runs each job on the instance of the same index, and applies their effects.
func (a *actor) runJobs(jobs []job) error {
	a.callTogether(jobs)
	return finishJobs(a.workers, jobs)
}

// callTogether makes the calls of runJobs side by side, and leaves each outcome with its worker.
func (a *actor) callTogether(jobs []job) {
	var running sync.WaitGroup
	first := slices.IndexFunc(jobs, func(j job) bool { return j.size() > 0 })
	for i, j := range jobs {
		if w := a.workers[i]; i > first && j.size() > 0 {
			running.Go(func() { w.timedCall(j) })
		}
	}
	a.workers[first].timedCall(jobs[first])
	running.Wait()

	busy, size := time.Duration(0), 0
	for i, j := range jobs {
		if j.size() > 0 {
			busy, size = busy+a.workers[i].took, size+j.size()
		}
	}
	a.paceOf(jobs[first]).add(busy, size)
}

func (w *worker) timedCall(j job) {
	began := w.actor.engine.paced()
	w.outcome = w.call(j)
	w.took = w.actor.engine.paced() - began
}

// paced reads Config.Pace, or is 0 if there is none.
func (e *Engine) paced() time.Duration {
	if e.cfg.Pace == nil {
		return 0
	}
	return e.cfg.Pace()
}

// finishJobs applies the outcomes that callTogether left, and lets go of the jobs.
func finishJobs(workers []*worker, jobs []job) error {
	defer clear(jobs)
	for i, j := range jobs {
		if w := workers[i]; j.size() > 0 {
			if err := w.finish(j, w.outcome); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupLoads assigns key groups to instances.
type groupLoads struct {
	// sizes has each group's records or keys in a job.
	sizes  [store.KeyGroups]int
	owners [store.KeyGroups]uint8
}

func (g *groupLoads) count(j job) {
	clear(g.sizes[:])
	for i := range j.items {
		g.sizes[j.items[i].entry.group]++
	}
	for _, wake := range j.wakes {
		g.sizes[wake.entry.group]++
	}
}

// assignRanges gives each of n instances a fixed range of groups.
func (g *groupLoads) assignRanges(n int) {
	for group := range g.owners {
		g.owners[group] = uint8(group * n / store.KeyGroups)
	}
}

// assignByLoad gives each group, the largest first, to the least loaded of n instances. It returns the greatest load.
func (g *groupLoads) assignByLoad(n int) int {
	order := make([]int, 0, store.KeyGroups)
	for group, size := range g.sizes {
		if size > 0 {
			order = append(order, group)
		}
	}
	slices.SortFunc(order, func(x, y int) int { return cmp.Compare(g.sizes[y], g.sizes[x]) })
	loads := make([]int, n, store.KeyGroups)
	for _, group := range order {
		least := slices.Index(loads, slices.Min(loads))
		g.owners[group] = uint8(least)
		loads[least] += g.sizes[group]
	}
	return slices.Max(loads)
}

func (g *groupLoads) largest() uint8 { return uint8(slices.Index(g.sizes[:], slices.Max(g.sizes[:]))) }
