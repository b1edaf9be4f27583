package kafkastate

import (
	"cmp"
	"slices"
)

// A report is what a host says of itself when the group is rebalanced.
type report struct {
	Peer
	// Round makes each report differ from the last, since only a changed one starts a rebalance.
	Round int `json:"round"`
	// Owned lists the tasks that it runs, and Leaving those of them that it has begun to stop.
	Owned   []int `json:"owned"`
	Leaving []int `json:"leaving,omitempty"`
	// Warmth says how soon it could take over each task.
	Warmth []warmth `json:"warmth"`
}

// A Peer is one of the hosts that share a pipeline.
type Peer struct {
	// ID is its instance in the group, Name what people know it by, and URL that of its API, if it has one.
	ID   string `json:"id"`
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

type warmth uint8

const (
	cold warmth = iota
	// A cached task has left a cache behind, a warming one is being followed, and a warm one has caught up.
	cached
	warming
	warm
)

// A plan says which host does what for each task. Hosts are given by their place in Peers.
type plan struct {
	Peers []Peer     `json:"peers"`
	Tasks []taskPlan `json:"tasks"`
}

const nobody = -1

type taskPlan struct {
	// Owner is nobody while the last owner stops the task. That host then starts another rebalance.
	Owner int `json:"owner"`
	// Successor, if not nobody, is to own the task next. It starts a rebalance once it is warm.
	Successor int `json:"heir"`
	// Followers keep up with the changelog. The successor is among them.
	Followers []int `json:"followers,omitempty"`
}

// assign makes the next plan. A task that has no owner gets the warmest host at once. One that
// is running moves only to even out the load, and only when its successor is warm.
func assign(reports []report, tasks, standbys int) plan {
	p := plan{Tasks: make([]taskPlan, tasks)}
	running, leaving := slices.Repeat([]int{nobody}, tasks), slices.Repeat([]int{nobody}, tasks)
	load := make([]int, len(reports))
	for host, r := range reports {
		p.Peers = append(p.Peers, r.Peer)
		for _, task := range r.Owned {
			if slices.Contains(r.Leaving, task) {
				leaving[task] = host
			} else if running[task] == nobody {
				running[task] = host
				load[host]++
			}
		}
	}
	// best returns the warmest host for a task that is not ruled out, and among equals the one with the least to do.
	best := func(task int, load []int, out func(host int) bool) int {
		choice := nobody
		for host, r := range reports {
			if !out(host) && (choice == nobody ||
				cmp.Or(cmp.Compare(reports[choice].Warmth[task], r.Warmth[task]), load[host]-load[choice]) < 0) {
				choice = host
			}
		}
		return choice
	}

	owners := slices.Clone(running)
	for task := range owners {
		if owners[task] == nobody {
			owners[task] = best(task, load, func(int) bool { return false })
			load[owners[task]]++
		}
	}
	for task, successor := range balance(reports, owners, load) {
		d := taskPlan{Owner: owners[task], Successor: nobody}
		switch ready := reports[successor].Warmth[task] == warm; {
		case successor == d.Owner:
		case running[task] == nobody && (ready || reports[d.Owner].Warmth[task] == cold):
			d.Owner = successor
		case ready:
			d = taskPlan{Owner: nobody, Successor: successor, Followers: []int{successor}}
		default:
			d.Successor, d.Followers = successor, []int{successor}
		}
		// A task that is being stopped is placed as if it had no owner, so that it is not given back. Its new owner
		// waits until it has stopped.
		if running[task] == nobody && leaving[task] != nobody && leaving[task] != d.Owner {
			d = taskPlan{Owner: nobody, Successor: d.Owner, Followers: []int{d.Owner}}
		}
		p.Tasks[task] = d
	}

	followed, fair := make([]int, len(reports)), tasks*standbys/len(reports)+1
	for task := range p.Tasks {
		// The host that is stopping the task does not follow it yet, or it would be as warm as the successor.
		for d := &p.Tasks[task]; len(d.Followers) < min(standbys, len(reports)-1) && d.Owner != nobody; {
			taken := func(host int) bool { return host == d.Owner || slices.Contains(d.Followers, host) }
			host := best(task, followed, func(host int) bool { return taken(host) || followed[host] >= fair })
			if host == nobody {
				host = best(task, followed, taken)
			}
			d.Followers = append(d.Followers, host)
			followed[host]++
		}
	}
	return p
}

// balance returns where the tasks would be if as few as possible moved to level the load, which it changes to match.
func balance(reports []report, owners, load []int) []int {
	homes := slices.Clone(owners)
	for {
		least, most := slices.Min(load), slices.Max(load)
		if most-least <= 1 {
			return homes
		}
		moved, to := nobody, nobody
		for host, r := range reports {
			for task := 0; task < len(homes) && load[host] == least; task++ {
				if load[homes[task]] == most && (moved == nobody || r.Warmth[task] > reports[to].Warmth[moved]) {
					moved, to = task, host
				}
			}
		}
		load[homes[moved]]--
		homes[moved] = to
		load[to]++
	}
}
