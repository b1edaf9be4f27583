package app

import (
	"cmp"
	"fmt"
	"maps"
	"sync"

	"github.com/brume-edge/brume/host/internal/base/console"
)

// baseMemory is about what the process needs with no state and no module.
const baseMemory = 40 << 20

// A budget adds up what the running pipelines may use, to warn if the process may not have it all.
type budget struct {
	// limit is 0 if there is none.
	limit int64

	mu      sync.Mutex
	demands map[string]demand // by pipeline
}

// A demand is one pipeline's own bounds on memory.
type demand struct {
	owner                    *Live
	cache, modules, backlogs int64
}

// demand counts each actor at the most instances that it can reach by itself. The pipeline has not started yet.
func (l *Live) demand() demand {
	c := demand{owner: l}
	for i, node := range l.Spec.Actors {
		instances := node.Parallelism
		if node.Auto {
			instances = maxInstances(node)
		}
		if c.cache = l.Spec.State.Cache; l.loaded.digests[i] != "" || l.override[i].Module != "" {
			c.modules += int64(cmp.Or(l.override[i].Parallelism, instances)) * node.Memory
		}
	}
	if !l.base.Resume.Durable {
		for _, out := range l.Spec.Outputs {
			c.backlogs += cmp.Or(out.MaxBacklog, l.base.MaxBacklog)
		}
	}
	return c
}

// enter notes a pipeline's demand. It returns a warning if that is what takes the sum over the limit.
func (b *budget) enter(c demand) (warning string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.sum().total()
	b.demands[c.owner.Spec.Name] = c
	all := b.sum()
	if b.limit == 0 || all.total() <= b.limit || before > b.limit && len(b.demands) > 1 {
		return ""
	}
	return fmt.Sprintf("the cgroup allows %s of memory, but Brume may come to use %s and be killed: %s for modules, "+
		"%s for state, %s for backlogs and %s for itself; "+
		"lower the actors' memory or parallelism, cache in [state] or max_backlog, or raise the limit",
		console.Size(b.limit), console.Size(all.total()), console.Size(all.modules), console.Size(all.cache),
		console.Size(all.backlogs), console.Size(baseMemory))
}

// leave forgets a pipeline, unless a later version has taken its place.
func (b *budget) leave(l *Live) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.demands, func(_ string, c demand) bool { return c.owner == l })
}

func (b *budget) sum() (all demand) {
	for _, c := range b.demands {
		all.cache, all.modules, all.backlogs = all.cache+c.cache, all.modules+c.modules, all.backlogs+c.backlogs
	}
	return all
}

func (c demand) total() int64 { return baseMemory + c.cache + c.modules + c.backlogs }
