package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

// An input is the file input without follow. It reads each file once, and ends.
type input struct {
	settings
	// durable is true if a later run will go on from this one.
	durable bool
	writers writers

	// queue holds the files to come, after the current one.
	queue   []*source
	current *reading
	// behind and ahead hold the encoded bookmarks of the files before and after the current one.
	// With the current file's between them, they are the position.
	behind, ahead []byte

	done, total atomic.Int64
	ended       atomic.Bool
}

// A reading is a file that is open.
type reading struct {
	*source
	file   *os.File
	frames *framing.Reader
	// end is the input's progress once it has been read.
	end int64
	// waits is true if its last line is left for a later run.
	waits bool
}

func (in *input) Traits() stream.Traits { return stream.Traits{Finite: true, Replayable: true} }

func (in *input) Reread(log *slog.Logger) stream.Input {
	again := &input{settings: in.settings}
	again.env.Log = log
	return again
}

func (in *input) Start(resume stream.Resume) error {
	bookmarks, err := parseBookmarks(resume.Position)
	if err != nil {
		return err
	}
	in.durable = resume.Durable
	if in.queue, err = findFiles(in.patterns, in.env, false); err != nil {
		return err
	}
	absent, err := assign(in.queue, bookmarks, in.env.Log)
	if err != nil {
		return err
	}
	in.behind = []byte{inputVersion}
	for _, b := range absent {
		in.behind = b.append(in.behind)
	}
	for _, s := range in.queue {
		in.ahead = s.bookmark.append(in.ahead)
		in.total.Add(s.size)
	}
	return nil
}

func (in *input) Read(ctx context.Context) (stream.Delivery, error) {
	for in.current == nil {
		if err := ctx.Err(); err != nil {
			return stream.Delivery{}, err
		}
		if len(in.queue) == 0 {
			if in.ended.Swap(true) {
				return stream.Delivery{}, io.EOF
			}
			return stream.Delivery{Position: in.behind}, nil
		}
		s := in.queue[0]
		in.queue, in.ahead = in.queue[1:], in.ahead[len(s.bookmark.append(nil)):]
		if err := in.open(s); err != nil {
			return stream.Delivery{}, stream.Fatal(fmt.Errorf("%s: %w", s.path, err))
		}
	}
	c := in.current
	batch, err := c.frames.Read()
	switch {
	case errors.Is(err, io.EOF):
		c.bookmark.done = !c.waits
		in.finish()
		return stream.Delivery{}, nil
	case err != nil:
		return stream.Delivery{}, readError(c.path, err)
	}
	if batch.Mark.Taken != 0 && in.durable && !isGzip(c.path) && beingWritten(c.file, c.bookmark.size, &in.writers) {
		in.env.Log.Warn("the last line has no line break, and seems to be half written; a later run will read it",
			"path", c.path, "line", batch.Mark.Line+1)
		batch.Messages, batch.Mark.Taken, c.waits = batch.Messages[:len(batch.Messages)-1], 0, true
		if before := c.bookmark.mark; before.Offset == batch.Mark.Offset {
			batch.Mark.Taken, batch.Notes = before.Taken, nil
		}
	}
	d := in.deliver(c.source, batch)
	d.Position = slices.Concat(in.behind, c.bookmark.append(nil), in.ahead)
	return d, nil
}

// open makes s the current file, unless it holds nothing new. It is read up to the size that it has now.
func (in *input) open(s *source) error {
	in.current = &reading{source: s, end: in.done.Load() + s.size}
	f, err := os.Open(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		in.env.Log.Warn("the file went away before its turn", "path", s.path)
		in.finish()
		return nil
	} else if err != nil {
		return err
	}
	in.current.file = f
	if fresh, err := in.updateBookmark(s, f); err != nil || !fresh {
		in.finish()
		return err
	}
	hole := holeSize(f, s.bookmark.size)
	content := io.NewSectionReader(f, hole, s.bookmark.size-hole)
	in.current.frames, err = in.newFrames(s, &meter{content, &in.done, in.done.Load(), in.current.end})
	return err
}

// updateBookmark makes the file's bookmark cover all of it, and reports whether any is unread.
func (in *input) updateBookmark(s *source, f *os.File) (fresh bool, err error) {
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	next := &bookmark{name: s.nameSum()}
	if old := s.bookmark; old != nil {
		same, err := old.matches(f)
		switch {
		case err != nil:
			return false, err
		case !same:
			in.env.Log.Warn("the file was replaced before its turn; reading it from its start", "path", s.path)
			in.behind = old.append(in.behind) // the next run may find that content under another name
		case info.Size() > old.size:
			in.env.Log.Info("the file has grown since the last run; reading what is new",
				"path", s.path, "bytes", info.Size()-old.size)
			next.mark = old.mark
		case old.done:
			return false, nil
		default:
			next.mark = old.mark
		}
	}
	s.bookmark = next
	next.fingerprint, err = takeFingerprint(f, info.Size())
	return true, err
}

// finish closes the current file, and moves its bookmark to behind.
func (in *input) finish() {
	c := in.current
	// An empty file's fingerprint would match any other.
	if c.bookmark != nil && (c.bookmark.size > 0 || c.bookmark.mark != framing.Mark{}) {
		in.behind = c.bookmark.append(in.behind)
	}
	if c.file != nil {
		c.file.Close()
	}
	in.done.Store(c.end)
	in.current = nil
}

func (in *input) Status() stream.Status {
	status := stream.Status{Connected: true, Done: in.done.Load(), Total: in.total.Load()}
	if !in.ended.Load() {
		status.Behind = []string{""}
	}
	return status
}

func (in *input) Close(context.Context) error {
	if in.current != nil {
		in.finish()
	}
	return nil
}

// A meter reports how far a file has been read, as progress from start to end.
type meter struct {
	*io.SectionReader
	done       *atomic.Int64
	start, end int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.SectionReader.Read(p)
	at, _ := m.Seek(0, io.SeekCurrent)
	m.done.Store(min(m.start+at, m.end))
	if errors.Is(err, io.EOF) && at < m.Size() {
		return n, errors.New("the file was truncated while it was being read; start again to read it from its start")
	}
	return n, err
}
