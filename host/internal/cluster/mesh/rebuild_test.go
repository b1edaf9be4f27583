package mesh

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/disk/disktest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/state/store/storetest"
	"github.com/brume-edge/brume/internal/must"
)

const rebuilt = "is rebuilt from its peers"

func TestACopyThatIsDamagedAtTheStartIsRebuilt(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	name := s.standbys()[0]
	for range 2 {
		must.OK(t, s.members[name].stop())
		s.damage(name)
		m := s.start(name, nil)
		s.commit(5)
		s.agree()
		must.Equal(t, m.said(rebuilt), 1)
		path := s.storePath(name)
		must.Equal(t, must.Get(filepath.Glob(path+".*"))(t), []string{path + brokenSuffix})
	}
}

func TestAnOwnerThatReadsDamageHandsOverAndIsRebuilt(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.restart(func() {})
	owner, l := s.owner()
	s.damage(owner)
	_, err := storetest.Content(l)
	must.Fail(t, err, "is damaged")
	s.commit(5)
	s.agree()
	must.Equal(t, s.members[owner].said("handed over to"), 1)
	must.Equal(t, s.members[owner].said(rebuilt), 1)
}

func TestACopyThatMeetsDamageInASnapshotIsRebuilt(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.restart(func() {})
	s.agree()
	names := s.standbys()
	s.damage(names[0])
	file := must.Get(tempFile(s.dir))(t)
	defer file.Close()
	_, err := s.members[names[1]].manager("p").download(t.Context(), names[0], file)
	must.Fail(t, err)
	s.await("it is rebuilt", func() bool { return s.members[names[0]].said(rebuilt) == 1 })
	s.agree()
}

func TestTheOnlyCopyIsNotDiscarded(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b"}} {
		t.Run(names[len(names)-1], func(t *testing.T) {
			s := newSite(t, names...)
			s.restart(func() {
				s.damage("a")
				must.OK(t, os.RemoveAll(s.storePath("b")))
			})
			s.await("it stops", func() bool { return chans.Closed(s.members["a"].ended) })
			must.Fail(t, s.members["a"].stop(), "no other node has a copy", "`brume state salvage`")
			_, err := store.Open(filepath.Dir(s.storePath("a")))
			must.Fail(t, err, "is damaged")
		})
	}
}

// The last commits may be on just those two.
func TestTwoDamagedCopiesOfThreeAreKept(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.restart(func() {
		s.damage("a")
		s.damage("b")
	})
	for _, name := range []string{"a", "b"} {
		m := s.members[name]
		s.await("it says so", func() bool { return m.said("brume state salvage") > 0 })
		must.Equal(t, m.said(rebuilt), 0)
		must.Equal(t, m.Status().Pipelines[0].Activity, Broken)
	}
}

// failDisk restarts a member on a disk that fails with an error while the returned flag is set.
func (s *site) failDisk(name string, failure error) *atomic.Bool {
	must.OK(s, s.members[name].stop())
	d, failing := must.Get(disktest.New(filepath.Join(s.dir, name)))(s), new(atomic.Bool)
	d.Fail = func(c disktest.Call) error {
		if failing.Load() && c.Kind == disktest.Write {
			return failure
		}
		return nil
	}
	s.start(name, d)
	s.agree()
	failing.Store(true)
	return failing
}

func TestAFailingDiskEndsTheMember(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	name := s.standbys()[0]
	s.failDisk(name, syscall.EIO)
	s.commit(5)
	s.await("it stops", func() bool { return chans.Closed(s.members[name].ended) })
	must.Equal(t, errors.Is(s.members[name].stop(), store.ErrFailed), true)
	s.start(name, nil)
	s.agree()
}

func TestAFullDiskLosesNothing(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	name := s.standbys()[0]
	full := s.failDisk(name, syscall.ENOSPC)
	m := s.members[name]
	s.commit(5)
	s.await("it says so", func() bool { return m.said("make room") > 0 })
	full.Store(false)
	s.agree()
	must.Equal(t, m.said(rebuilt)+m.said("copied the pipeline's state"), 0)
}
