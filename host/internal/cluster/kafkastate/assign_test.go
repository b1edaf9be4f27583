package kafkastate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// A model is a group whose hosts do at once whatever a plan says.
type model struct {
	tasks, standbys int
	hosts           []report
	joined          int
}

func (m *model) join() {
	m.joined++
	m.hosts = append(m.hosts, report{Peer: Peer{ID: fmt.Sprint(m.joined)}, Warmth: make([]warmth, m.tasks)})
}

// rebalance applies a plan, and returns it with the number of tasks that it has stopped.
func (m *model) rebalance(t *testing.T, rng *rand.Rand) (p plan, stopped int) {
	rng.Shuffle(len(m.hosts), func(i, j int) { m.hosts[i], m.hosts[j] = m.hosts[j], m.hosts[i] })
	p, err := decodeMessage[plan](encodeMessage(assign(m.hosts, m.tasks, m.standbys)), m.tasks)
	must.OK(t, err)
	for task, d := range p.Tasks {
		running := slices.IndexFunc(m.hosts, func(r report) bool { return slices.Contains(r.Owned, task) })
		switch {
		case running == d.Owner && running == nobody:
			t.Fatalf("task %d is left with no owner", task)
		case running != nobody && d.Owner == nobody:
			if stopped++; m.hosts[d.Successor].Warmth[task] != warm {
				t.Fatalf("task %d is stopped for an successor that is not warm", task)
			}
		case running != nobody && d.Owner != running:
			t.Fatalf("task %d is given to host %d while %d runs it", task, d.Owner, running)
		}
	}
	for i := range m.hosts {
		r := &m.hosts[i]
		for task := range r.Warmth {
			switch was := r.Warmth[task]; {
			case p.role(task, r.ID) == following && (was == warm || rng.IntN(2) == 0):
				r.Warmth[task] = warm
			case p.role(task, r.ID) == following:
				r.Warmth[task] = warming
			case p.role(task, r.ID) == owning:
				r.Warmth[task] = cold
			case was != cold || slices.Contains(r.Owned, task):
				r.Warmth[task] = cached
			}
		}
		r.Owned = p.tasksOf(r.ID, owning)
	}
	return p, stopped
}

// settle rebalances until nothing is to move, and checks the outcome.
func (m *model) settle(t *testing.T, rng *rand.Rand) (moves int) {
	for range 40 {
		p, stopped := m.rebalance(t, rng)
		if moves += stopped; slices.ContainsFunc(p.Tasks, func(d taskPlan) bool { return d.Successor != nobody }) {
			continue
		}
		for _, r := range m.hosts {
			if n := len(r.Owned); n < m.tasks/len(m.hosts) || n > (m.tasks+len(m.hosts)-1)/len(m.hosts) {
				t.Fatalf("a host has %d of %d tasks among %d hosts", n, m.tasks, len(m.hosts))
			}
		}
		for task, d := range p.Tasks {
			if hosts := slices.Compact(slices.Sorted(slices.Values(append(d.Followers, d.Owner)))); len(hosts) != min(1+
				m.standbys, len(m.hosts)) {
				t.Fatalf("task %d has the owner %d and the followers %v, with standbys = %d",
					task, d.Owner, d.Followers, m.standbys)
			}
		}
		return moves
	}
	t.Fatalf("%d tasks on %d hosts never settle", m.tasks, len(m.hosts))
	return 0
}

func TestPlansSettleEvenlyAndMoveLittle(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m := &model{tasks: 1 + rng.IntN(40), standbys: rng.IntN(3)}
		m.join()
		m.settle(t, rng)
		for range 12 {
			if len(m.hosts) > 1 && rng.IntN(3) == 0 {
				m.hosts = m.hosts[1:]
				m.settle(t, rng)
				continue
			}
			m.join()
			if moves, fair := m.settle(t, rng), m.tasks/len(m.hosts); moves > 2*fair {
				t.Fatalf("seed %d: a new host needs %d tasks, and %d were stopped", seed, fair, moves)
			}
		}
	}
}

func TestAnOrphanGoesToItsStandbyThoughThatIsBusier(t *testing.T) {
	p := assign([]report{
		{Warmth: []warmth{cold, cold, cold}},
		{Owned: []int{0, 1}, Warmth: []warmth{cold, cold, warm}},
	}, 3, 0)
	if p.Tasks[2].Owner != 1 {
		t.Fatalf("the plan is %+v", p.Tasks)
	}
}

func TestATaskThatIsBeingStoppedIsNotGivenBack(t *testing.T) {
	// Its successor has warmed to task 0 as well since.
	p := assign([]report{
		{Owned: []int{0, 1}, Leaving: []int{1}, Warmth: []warmth{cold, cold}},
		{Warmth: []warmth{warm, warm}},
	}, 2, 0)
	if p.Tasks[0].Owner != 0 || p.Tasks[1].Owner != nobody || p.Tasks[1].Successor != 1 {
		t.Fatalf("the plan is %+v", p.Tasks)
	}
}

func TestThePlanOfAHundredHostsFitsTheCoordinatorsRecord(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 1)), &model{tasks: 400, standbys: 1}
	for i := range 100 {
		m.join()
		id := fmt.Sprintf("%016x", rng.Uint64())
		m.hosts[i].Peer = Peer{
			id, fmt.Sprintf("worker-%d-%s", i, id[:6]), fmt.Sprintf("https://worker-%d.example.com:8443", i),
		}
	}
	p, _ := m.rebalance(t, rng)
	if size := len(m.hosts) * (len(encodeMessage(p)) + len(encodeMessage(m.hosts[0]))); size > 800_000 {
		t.Fatalf("the group's record takes %d bytes", size)
	}
}
