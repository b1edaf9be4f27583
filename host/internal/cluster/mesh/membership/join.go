package membership

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
)

// join looks for the mesh whenever this node has no leader or no vote. Asking around is
// also how it learns of members that were added while it was away, one of which may lead.
func (c *Membership) join() {
	var logged string
	var since time.Time
	var strain int
	for c.life.Err() == nil {
		strain = c.pace(strain)
		var moved <-chan struct{}
		why, pause := "", c.opts.Timeout<<(strain/2)
		if !c.Joined() {
			moved, pause = c.opts.Link.Changed(), pause/4
		}
		if c.Leader() == "" || !c.Joined() {
			why = c.seek()
		}
		c.mu.Lock()
		if why != c.waiting {
			c.waiting, since = why, time.Now()
		}
		c.mu.Unlock()
		// An election, or nodes that start one after another, are not worth a line.
		if why == "" {
			logged = ""
		} else if why != logged && time.Since(since) > 2*c.opts.Timeout {
			logged = why
			c.opts.Log.Warn(why)
		}
		select {
		case <-c.life.Done():
		case <-moved:
		case <-time.After(pause):
		}
	}
}

// maxStrain makes elections at most 16 times as long.
const maxStrain = 5

// pace lengthens elections while they fail with a majority in reach, and shortens them again afterwards.
// On a starved node the handshakes for each new election and survey would otherwise make the next one fail too.
func (c *Membership) pace(strain int) int {
	if c.Leader() != "" {
		strain = max(strain-1, 0)
	} else if c.Majority() {
		strain = min(strain+1, maxStrain)
	}
	settings := c.raft.ReloadableConfig()
	if want := settings.HeartbeatTimeout << max(strain-1, 0); want != settings.ElectionTimeout {
		settings.ElectionTimeout = want
		_ = c.raft.ReloadConfig(settings) // It only checks that this is no less than the heartbeat's.
	}
	return strain
}

// Waiting says, for people, why this node takes no part in decisions. It is empty when the node does.
func (c *Membership) Waiting() string {
	if c.Leader() != "" && c.Joined() {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.waiting, noLeader)
}

const noLeader = "waiting for a majority of the mesh to choose a leader"

// seek takes the next step towards the mesh, and returns what it is waiting for.
func (c *Membership) seek() string {
	replies := c.survey()
	if c.blank() && !slices.ContainsFunc(slices.Collect(maps.Values(replies)), func(r reply) bool { return !r.blank }) {
		if why := c.found(replies); why != "" {
			return cmp.Or(c.refused(), why)
		}
	}
	s, leader := c.State(), c.Leader()
	for name, r := range replies {
		if r.state.Index > 0 && r.state.mesh != s.mesh {
			return fmt.Sprintf(
				"%s belongs to another mesh; on the node that is wrong, stop Brume and delete its state folder", name)
		}
		leader = cmp.Or(leader, r.leader)
	}
	if leader != "" && leader != c.name && s.Index > 0 && !c.Joined() {
		claim := command{op: opSeat, name: c.name, members: map[string]Member{c.name: {Disk: c.disk.id}}}
		if r := c.call(c.life, leader, claim.encode()); r.err != nil {
			return fmt.Sprintf("cannot join through %s yet: %v", leader, r.err)
		}
		c.opts.Log.Info("joined the mesh")
	}
	return cmp.Or(c.refused(), noLeader)
}

// refused explains it if a peer shuts this node out.
func (c *Membership) refused() string {
	for _, p := range c.opts.Link.Peers() {
		if errors.Is(p.Err, link.ErrRefused) {
			return fmt.Sprintf("%s refuses this node; if its certificate is this site's, "+
				"have a member admit it with `brume ctl mesh add %s ADDRESS`", p.Name, c.name)
		}
	}
	return ""
}

// survey asks each peer in reach how it stands.
func (c *Membership) survey() map[string]reply {
	replies := map[string]reply{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, p := range c.opts.Link.Peers() {
		if p.Reachable {
			calls.Go(func() {
				if r := c.call(c.life, p.Name, nil); r.err == nil {
					mu.Lock()
					defer mu.Unlock()
					replies[p.Name] = r
				}
			})
		}
	}
	calls.Wait()
	return replies
}

// found starts a mesh if all the nodes of the file are blank and list each other. Only
// the first by name does so, and the rest hear of it through Raft. It returns why it can't.
func (c *Membership) found(blank map[string]reply) string {
	listed := c.listed()
	blank[c.name] = reply{disk: c.disk.id, listed: listed}
	var first raft.Configuration
	var missing []string
	for _, name := range listed {
		r, answered := blank[name]
		if !answered {
			missing = append(missing, name)
		} else if !slices.Equal(r.listed, listed) {
			return fmt.Sprintf("this node's file lists %s, but %s's lists %s; a new mesh needs the same nodes in each",
				strings.Join(listed, ", "), name, strings.Join(r.listed, ", "))
		}
		id := seat(name, r.disk)
		first.Servers = append(first.Servers, raft.Server{ID: id, Address: raft.ServerAddress(id)})
	}
	if missing != nil {
		return "waiting for " + strings.Join(missing,
			", ") + ": a new mesh starts once every node in [peers] has answered"
	}
	if listed[0] == c.name {
		if err := wait(c.life, c.raft.BootstrapCluster(first)); err != nil {
			return "cannot start a new mesh: " + err.Error()
		}
		c.opts.Log.Info("started a new mesh of " + strings.Join(listed, ", "))
	}
	return ""
}
