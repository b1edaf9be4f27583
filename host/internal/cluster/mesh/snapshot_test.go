package mesh

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/internal/must"
)

func TestOneSnapshotIsEnoughHoweverMuchIsCommittedMeanwhile(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	name := s.standbys()[0]
	must.OK(t, s.members[name].stop())
	dir := filepath.Dir(s.storePath(name))
	must.OK(t, os.RemoveAll(dir))
	s.commit(20)

	// Its disk stalls in the snapshot, which goes into the second store that it makes.
	d, resume := must.Get(disktest.New(filepath.Dir(dir)))(t), make(chan struct{})
	var stores atomic.Int32
	d.Fail = func(c disktest.Call) error {
		if c.Kind == disktest.Mkdir && strings.HasSuffix(c.Path, ".new") && stores.Add(1) == 2 {
			<-resume
		}
		return nil
	}
	m, release := s.start(name, d), sync.OnceFunc(func() { close(resume) })
	defer release()
	s.await("it installs a snapshot", func() bool { return stores.Load() == 2 })
	term := m.membership.State().Pipelines["p"].Term
	s.commit(10 * smallLog / (16 << 10))
	release()
	s.commit(20)
	s.agree()
	if m.membership.State().Pipelines["p"].Term == term { // A new owner may need another.
		must.Equal(t, m.said("copied the pipeline's state"), 1)
	}
}

func TestACommitThatFitsNoMessageNeedsNoSnapshot(t *testing.T) {
	s := newSite(t, "a", "b")
	m := s.members[s.standbys()[0]]
	term, before := m.membership.State().Pipelines["p"].Term, m.said("copied the pipeline's state")
	s.put(make([]byte, maxMessage+1))
	s.commit(1)
	s.agree()
	if m.membership.State().Pipelines["p"].Term == term {
		must.Equal(t, m.said("copied the pipeline's state"), before)
	}
}

func commitOf(index uint64, size int) replica.Write {
	data := []byte(strings.Repeat(string(rune('a'+index)), size))
	return replica.Write{
		Entries: []replica.Entry{{Prev: replica.Position{Term: 1, Index: index}, Term: 1, Data: data}},
	}
}

func TestASpoolCarriesCommitsOfAnySizeAndGivesItsSpaceBack(t *testing.T) {
	s := must.Get(newSpool(t.TempDir()))(t)
	defer s.close()
	room := s.room
	sizes := []int{1, link.MaxPayload + 1, partSize, segmentSize / 2, 100}
	for i, size := range sizes {
		s.add(commitOf(uint64(i), size))
	}
	must.Equal(t, len(s.segments), 2)
	for i, size := range sizes {
		must.Equal(t, must.Get(readCommit(s))(t), commitOf(uint64(i), size).Entries[0])
	}
	_, err := readCommit(s)
	must.Equal(t, err, io.EOF)
	must.Equal(t, s.room, room)
}

func TestASpoolEndsWhenItIsFullOrHasAGap(t *testing.T) {
	for want, last := range map[error]replica.Write{errSpoolFull: commitOf(1, 600), errSpoolGap: {Snapshot: true}} {
		s := &spool{dir: t.TempDir(), room: 1000}
		s.add(commitOf(0, 600))
		s.add(last)
		_, err := readCommit(s)
		must.Equal(t, err, want)
		must.Equal(t, len(s.segments), 0)
	}
}
