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

// join looks for the mesh whenever this member has no leader or no vote. That is also how it learns of members that
// were added while it was away, one of which may be the leader.
func (ms *Membership) join() {
	var logged string
	var since time.Time
	var slowdown int
	for ms.ctx.Err() == nil {
		slowdown = ms.adaptElections(slowdown)
		var moved <-chan struct{}
		why, pause := "", ms.opts.Timeout<<(slowdown/2)
		if !ms.Joined() {
			moved, pause = ms.opts.Link.Changed(), pause/4
		}
		if ms.Leader() == "" || !ms.Joined() {
			why = ms.tryJoin()
		}
		ms.mu.Lock()
		if why != ms.waiting {
			ms.waiting, since = why, time.Now()
		}
		ms.mu.Unlock()
		// Short waits, as for an election or for members that start one after another, are not logged.
		if why == "" {
			logged = ""
		} else if why != logged && time.Since(since) > 2*ms.opts.Timeout {
			logged = why
			ms.opts.Log.Warn(why)
		}
		select {
		case <-ms.ctx.Done():
		case <-moved:
		case <-time.After(pause):
		}
	}
}

// maxSlowdown makes elections at most 16 times as long.
const maxSlowdown = 5

// adaptElections lengthens elections while they fail with a majority in reach, and shortens them again afterwards. On a
// machine short of CPU, the TLS handshakes for each attempt would otherwise make the next one fail too.
func (ms *Membership) adaptElections(slowdown int) int {
	if ms.Leader() != "" {
		slowdown = max(slowdown-1, 0)
	} else if ms.Majority() {
		slowdown = min(slowdown+1, maxSlowdown)
	}
	settings := ms.raft.ReloadableConfig()
	if want := settings.HeartbeatTimeout << max(slowdown-1, 0); want != settings.ElectionTimeout {
		settings.ElectionTimeout = want
		_ = ms.raft.ReloadConfig(settings) // It only checks that this is no less than the heartbeat's.
	}
	return slowdown
}

// Waiting says, for people, why this member takes no part in decisions. It is empty when the member does.
func (ms *Membership) Waiting() string {
	if ms.Leader() != "" && ms.Joined() {
		return ""
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return cmp.Or(ms.waiting, noLeader)
}

const noLeader = "waiting for a majority of the mesh to choose a leader"

// tryJoin takes the next step towards joining the mesh, and returns what it is waiting for.
func (ms *Membership) tryJoin() string {
	replies := ms.askPeers()
	if ms.blank() && !slices.ContainsFunc(slices.Collect(maps.Values(replies)), func(r reply) bool {
		return !r.blank
	}) {
		if why := ms.bootstrap(replies); why != "" {
			return cmp.Or(ms.refused(), why)
		}
	}
	s, leader := ms.State(), ms.Leader()
	for name, r := range replies {
		if r.state.Index > 0 && r.state.mesh != s.mesh {
			return fmt.Sprintf(
				"%s belongs to another mesh; on the node that is wrong, stop Brume and delete its state folder", name)
		}
		leader = cmp.Or(leader, r.leader)
	}
	if leader != "" && leader != ms.name && s.Index > 0 && !ms.Joined() {
		join := command{op: opJoin, name: ms.name, members: map[string]Member{ms.name: {Disk: ms.disk.id}}}
		if r := ms.call(ms.ctx, leader, join.encode()); r.err != nil {
			return fmt.Sprintf("cannot join through %s yet: %v", leader, r.err)
		}
		ms.opts.Log.Info("joined the mesh")
	}
	return cmp.Or(ms.refused(), noLeader)
}

// refused returns a message if a peer refuses this member's connections.
func (ms *Membership) refused() string {
	for _, p := range ms.opts.Link.Peers() {
		if errors.Is(p.Err, link.ErrRefused) {
			return fmt.Sprintf("%s refuses this node; if its certificate is this site's, "+
				"have a member admit it with `brume ctl mesh add %s ADDRESS`", p.Name, ms.name)
		}
	}
	return ""
}

// askPeers asks each peer in reach for its state.
func (ms *Membership) askPeers() map[string]reply {
	replies := map[string]reply{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, p := range ms.opts.Link.Peers() {
		if p.Reachable {
			calls.Go(func() {
				if r := ms.call(ms.ctx, p.Name, nil); r.err == nil {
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

// bootstrap starts a mesh if all the members in the file are blank and list each other. Only the first by name does so,
// and the rest hear of it through Raft. It returns why it can't.
func (ms *Membership) bootstrap(blank map[string]reply) string {
	listed := ms.listed()
	blank[ms.name] = reply{disk: ms.disk.id, listed: listed}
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
		id := serverID(name, r.disk)
		first.Servers = append(first.Servers, raft.Server{ID: id, Address: raft.ServerAddress(id)})
	}
	if missing != nil {
		names := strings.Join(missing, ", ")
		return "waiting for " + names + ": a new mesh starts once every node in [peers] has answered"
	}
	if listed[0] == ms.name {
		if err := wait(ms.ctx, ms.raft.BootstrapCluster(first)); err != nil {
			return "cannot start a new mesh: " + err.Error()
		}
		ms.opts.Log.Info("started a new mesh of " + strings.Join(listed, ", "))
	}
	return ""
}
