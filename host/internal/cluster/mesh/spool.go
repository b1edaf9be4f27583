package mesh

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

const (
	// segmentSize is the step in which a spool gives its space back.
	segmentSize = 64 << 20
	// partSize is the most that one frame holds of a commit, which may be larger than any frame.
	partSize = 1 << 20
)

var (
	errSpoolFull = errors.New("the commits that wait for the peer have filled half of the free disk; " +
		"its link or disk is too slow, or this disk too small")
	errSpoolGap   = errors.New("this node's own copy was replaced meanwhile")
	errEndOfRound = errors.New("the spool is empty for now")
)

// A spool is a queue on disk of the commits that a peer misses while it gets a snapshot. Read returns them as frames,
// for readCommit. Its files have no names and are never synced, since they are of no use after a crash.
type spool struct {
	dir string

	mu       sync.Mutex
	segments []segment
	// room is how many more bytes it may hold.
	room int64
	err  error
}

type segment struct {
	file          *os.File
	read, written int64
}

// newSpool returns a spool that leaves half of the free space to the store.
func newSpool(dir string) (*spool, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return &spool{dir: dir, room: int64(disk.Bavail * uint64(disk.Bsize) / 2)}, err
}

// add queues the commits of a write that is on the disk. A failure is the reader's to see.
func (s *spool) add(w replica.Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.Snapshot {
		s.discard(errSpoolGap)
	}
	for i := 0; i < len(w.Entries) && s.err == nil; i++ {
		if err := s.push(w.Entries[i]); err != nil {
			s.discard(err)
		}
	}
}

func (s *spool) push(e replica.Entry) error {
	if int64(len(e.Data)) > s.room {
		return errSpoolFull
	}
	if n := len(s.segments); n == 0 || s.segments[n-1].written >= segmentSize {
		file, err := tempFile(s.dir)
		if err != nil {
			return err
		}
		s.segments = append(s.segments, segment{file: file})
	}
	last := &s.segments[len(s.segments)-1]
	size, err := writeCommit(last.file, e)
	s.room, last.written = s.room-size, last.written+size
	return err
}

// Read returns io.EOF once all that has been added so far is read.
func (s *spool) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	} else if len(s.segments) == 0 {
		return 0, io.EOF
	}
	first := &s.segments[0]
	n, err := first.file.ReadAt(p[:min(int64(len(p)), first.written-first.read)], first.read)
	if first.read += int64(n); first.read == first.written {
		first.file.Close()
		s.room, s.segments = s.room+first.written, s.segments[1:]
	}
	return n, err
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.discard(os.ErrClosed)
}

func (s *spool) discard(why error) {
	for _, seg := range s.segments {
		seg.file.Close()
	}
	s.segments, s.err = nil, why
}

// tempFile returns a file with no name.
func tempFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "snapshot")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// writeCommit returns the length of the frames.
func writeCommit(w io.Writer, e replica.Entry) (size int64, err error) {
	msg := replica.Message{Kind: replica.Repair, Promise: replica.Promise{Term: e.Term}, Entries: []replica.Entry{e}}
	for left := msg.Append(nil); len(left) > 0 && err == nil; {
		part, kind := left, byte(frameCommit)
		if len(part) > partSize {
			part, kind = part[:partSize], frameCommitPart
		}
		err = link.WriteFrame(w, kind, part)
		left, size = left[len(part):], size+int64(link.FrameSize(len(part)))
	}
	return size, err
}

// maxCommit bounds a commit that is read from a spool.
const maxCommit = 1 << 30

// readCommit returns the next commit of a spool, or errEndOfRound.
func readCommit(r io.Reader) (replica.Entry, error) {
	var message []byte
	for len(message) < maxCommit {
		kind, part, err := link.ReadFrame(r, partSize)
		if err != nil {
			return replica.Entry{}, err
		} else if kind == frameSpool {
			return replica.Entry{}, errEndOfRound
		}
		if message = append(message, part...); kind == frameCommitPart {
			continue
		}
		msg, err := replica.DecodeMessage(message)
		if err != nil {
			return replica.Entry{}, err
		} else if kind == frameCommit && len(msg.Entries) == 1 {
			return msg.Entries[0], nil
		}
		break
	}
	return replica.Entry{}, errors.New("the peer sent something that is not a commit")
}
