package mesh

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/state/store/storetest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const smallLog = 256 << 10

// A site is real members in one process. Their one pipeline is retired, so the test can commit in its place.
type site struct {
	*testing.T
	dir       string
	addresses map[string]string
	members   map[string]*testMember
	workload  storetest.Workload
	// want is what has been acknowledged.
	want storetest.Model
}

type testMember struct {
	*Member
	// stop returns what Run did. ended is closed once that has returned.
	stop  func() error
	ended chan struct{}

	logMu  sync.Mutex
	logged bytes.Buffer
}

func (m *testMember) Write(line []byte) (int, error) {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return m.logged.Write(line)
}

func (m *testMember) said(text string) int {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return strings.Count(m.logged.String(), text)
}

func newSite(t *testing.T, names ...string) *site {
	t.Parallel()
	s := &site{
		T: t, dir: t.TempDir(), addresses: map[string]string{}, members: map[string]*testMember{},
		workload: storetest.Workload{Rand: rand.New(rand.NewPCG(1, 1))}, want: storetest.Model{},
	}
	must.Get(certs.Make(s.dir, names...))(t)
	for _, name := range names {
		s.addresses[name] = must.Get(rig.FreeAddr())(t)
	}
	for _, name := range names {
		s.start(name, nil)
	}
	s.commit(20)
	s.agree()
	return s
}

func (s *site) start(name string, fs disk.FS) *testMember {
	m := &testMember{ended: make(chan struct{})}
	cfg := &config.Member{
		Name: name, Listen: s.addresses[name], Address: s.addresses[name], Certs: s.dir, Peers: maps.Clone(s.addresses),
		Nearest: 2, AckReplicas: 1, FailureTimeout: time.Second,
	}
	delete(cfg.Peers, name)
	log := slog.New(slog.NewTextHandler(io.MultiWriter(m, s.Output()), nil)).With("node", name)
	a := app.New(app.Options{StateDir: filepath.Join(s.dir, name), CacheDir: s.dir, Log: log})
	m.Member = must.Get(Open(s.Context(), cfg, a))(s)
	m.listed["p"], m.maxLog, m.fs = retired, smallLog, fs
	ctx, cancel := context.WithCancel(s.Context())
	var err error
	go func() {
		defer close(m.ended)
		err = m.Run(ctx, nil)
	}()
	m.stop = sync.OnceValue(func() error {
		cancel()
		<-m.ended
		m.Close()
		a.Close()
		return err
	})
	s.Cleanup(func() { _ = m.stop() })
	s.members[name] = m
	return m
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	if !rig.Until(done) {
		s.Fatal("gave up waiting until " + what)
	}
}

// owner waits for a member that has the lease and has stored the pipeline.
func (s *site) owner() (owner string, l *lease) {
	s.Helper()
	s.await("there is an owner", func() bool {
		for name, m := range s.members {
			if rm := m.manager("p"); rm != nil {
				rm.do(func() {
					if rm.lease != nil && rm.lease.ended() == nil && rm.activity == Retired {
						owner, l = name, rm.lease
					}
				})
			}
		}
		return l != nil
	})
	return owner, l
}

// standbys returns the members that are not the owner.
func (s *site) standbys() (names []string) {
	owner, _ := s.owner()
	for name := range s.members {
		if name != owner {
			names = append(names, name)
		}
	}
	return names
}

// commit makes n commits of 16 KiB, each to a key of its own.
func (s *site) commit(n int) {
	s.Helper()
	for range n {
		s.put(s.workload.Value(16 << 10))
	}
}

func (s *site) put(value []byte) {
	s.Helper()
	key := fmt.Append(store.Keyed.Of("actor"), len(s.want))
	s.await("a commit is acknowledged", func() bool {
		_, l := s.owner()
		return l.Commit([]store.Change{{Key: key, Value: value}}) == nil
	})
	s.want[string(key)] = string(value)
}

// agree waits until every member's copy is whole, and has just what was acknowledged.
func (s *site) agree() {
	s.Helper()
	for name, m := range s.members {
		s.await(name+" has every commit", func() bool {
			rm := m.manager("p")
			if rm == nil {
				return false
			}
			state, _ := readState(rm.local)
			got, _ := storetest.Content(rm.local)
			delete(got, string(stateKey))
			delete(got, string(packKey))
			return state.Whole && maps.Equal(got, s.want)
		})
	}
}

func (s *site) storePath(name string) string { return filepath.Join(s.dir, name, "p", store.FileName) }

// damage overwrites a part of a member's largest table.
func (s *site) damage(name string) {
	var largest []byte
	var path string
	for _, table := range must.Get(filepath.Glob(s.storePath(name) + "/*.table"))(s) {
		if content := must.Read(s, table); len(content) > len(largest) {
			largest, path = content, table
		}
	}
	file := must.Get(os.OpenFile(path, os.O_WRONLY, 0))(s)
	defer file.Close()
	must.Get(file.WriteAt(make([]byte, 512), int64(len(largest)/2)))(s)
}

// restart stops all members, which leaves their commits in tables, and starts them again.
func (s *site) restart(between func()) {
	for _, name := range s.standbys() {
		must.OK(s, s.members[name].stop())
	}
	for _, m := range s.members {
		must.OK(s, m.stop())
	}
	between()
	for name := range s.addresses {
		s.start(name, nil)
	}
}
