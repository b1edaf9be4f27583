package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
)

// A pace holds the waits of a followed input.
type pace struct {
	// poll is the least time between two looks at the files.
	poll time.Duration
	// copying is how long a file is left alone after a copy of it has changed, since truncation comes next.
	copying time.Duration
	// finished is how long a rotated file must rest before its last line counts without a line break.
	finished time.Duration
	// linger is how long a file that has left the paths stays open after its last change.
	linger time.Duration
}

var defaultPace = pace{
	poll: 200 * time.Millisecond, copying: 2 * time.Second, finished: 5 * time.Second, linger: time.Minute,
}

// errMayGrow stands for io.EOF in a file that is not finished, so that its last line waits for a line break.
var errMayGrow = errors.New("the file may grow")

// A follower is the file input with follow = true. In each round it scans the files, and reads what is new in each.
type follower struct {
	tracker
	writers writers

	// queue holds the files that are left in this round. The first is being read while frames is set.
	queue  []*tracked
	frames *framing.Reader
	// nextScan is put off by slow scans and slow seeks, so that they take at most a tenth of the time.
	nextScan time.Time
	// delivered is the last position that Read returned.
	delivered []byte
	caughtUp  atomic.Bool
}

func (*follower) Traits() stream.Traits { return stream.Traits{Replayable: true} }

func (in *follower) Start(resume stream.Resume) (err error) {
	if in.absent, err = parseBookmarks(resume.Position); err != nil {
		return err
	}
	in.delivered, in.first = resume.Position, len(resume.Position) == 0 || resume.Position[0] != followVersion
	files, err := in.list()
	if err == nil && len(files) == 0 {
		in.env.Log.Warn("no file matches yet; waiting for one", "paths", in.patterns, "folder", in.env.Dir)
	}
	return err
}

func (in *follower) Read(ctx context.Context) (stream.Delivery, error) {
	for ctx.Err() == nil {
		if len(in.queue) > 0 {
			if d, err := in.read(in.queue[0]); err != nil || len(d.Messages) > 0 {
				return d, err
			}
			continue
		}
		if in.moved && !in.first {
			in.moved = false
			if position := in.position(); !bytes.Equal(position, in.delivered) {
				// The first says which rotated files are history, so a crash must not move it.
				first := len(in.delivered) == 0
				in.delivered = position
				return stream.Delivery{Position: position, MustWrite: first}, nil
			}
		}
		if err := in.nextRound(ctx); err != nil {
			return stream.Delivery{}, err
		}
	}
	return stream.Delivery{}, ctx.Err()
}

func (in *follower) nextRound(ctx context.Context) error {
	in.caughtUp.Store(in.scanned && !in.hasUnread())
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(in.nextScan)):
	}
	start := time.Now()
	err := in.scan(start)
	in.nextScan = time.Now().Add(in.pace.poll)
	if errors.Is(err, errRotating) {
		return nil
	} else if err != nil {
		in.caughtUp.Store(false)
		return err
	}
	in.spent(start)
	beingCopied := map[*tracked]bool{}
	for _, f := range in.files {
		if f.original != nil && !isGzip(f.path) && start.Sub(f.changed) < in.pace.copying {
			beingCopied[f.original] = true
		}
	}
	for _, f := range in.files {
		due := f.unread || in.mayBeFinished(f) && start.Sub(f.opened) >= in.pace.finished
		if due && f.readable() && !beingCopied[f] {
			in.queue = append(in.queue, f)
		}
	}
	in.caughtUp.Store(!in.hasUnread())
	return nil
}

// spent puts off the next scan for work that began at start.
func (in *follower) spent(start time.Time) {
	if next := time.Now().Add(min(9*time.Since(start), 10*time.Second)); next.After(in.nextScan) {
		in.nextScan = next
	}
}

func (in *follower) mayBeFinished(f *tracked) bool {
	return (f.age > 0 || f.gone || in.whole) && time.Since(f.changed) >= in.pace.finished
}

// read returns the file's next messages. If it has none, it leaves the queue.
func (in *follower) read(f *tracked) (d stream.Delivery, err error) {
	if in.frames == nil {
		defer in.spent(time.Now())
		if err := in.open(f); err != nil {
			return d, in.endRound(err)
		}
	}
	batch, err := in.frames.Read()
	// What was read from a file that has been truncated meanwhile may be a mix of old and new.
	if err := f.check(); err != nil {
		if batch != nil {
			batch.Release()
		}
		return d, in.endRound(err)
	}
	if ended := errors.Is(err, io.EOF); ended || errors.Is(err, errMayGrow) {
		f.bookmark.done, f.unread, in.moved = ended, false, true
		f.rest()
		in.queue, in.frames = in.queue[1:], nil
		return d, nil
	} else if err != nil {
		return d, readError(f.path, err)
	}
	d = in.deliver(f.source, batch)
	d.Position = in.position()
	in.delivered = d.Position
	return d, nil
}

// endRound leaves the rest to the next scan. It returns the cause, unless that is only a rotation.
func (in *follower) endRound(cause error) error {
	in.queue[0].rest()
	if in.queue, in.frames = nil, nil; errors.Is(cause, errRotating) {
		return nil
	}
	return cause
}

// open prepares to read a file up to the size that the scan saw.
func (in *follower) open(f *tracked) error {
	if err := f.open(); err != nil {
		return err
	}
	// In this order, a truncation cannot join the old mark to the new content.
	grown, err := takeFingerprint(f.file, f.size)
	if errors.Is(err, io.EOF) {
		err = errRotating
	}
	if err := cmp.Or(f.check(), err); err != nil {
		return err
	}
	f.bookmark.fingerprint, f.opened, f.openLine = grown, time.Now(), false

	start := holeSize(f.file, f.size)
	var content io.Reader = io.NewSectionReader(f.file, start, f.size-start)
	if !isGzip(f.path) && (!in.mayBeFinished(f) || in.writers.has(f.file)) {
		end, spec := f.size, formats.Of(formats.ForFile(f.path, in.env.Format))
		_, last := lastLines(f.file, end)
		f.openLine = len(last) > 0 && !spec.Binary && !in.whole
		// A JSON object is whole at its brace, but on a line of its own it waits like any other line.
		if f.openLine && last[0] == '{' && spec.Name == record.FormatJSON {
			end = max(start, end-int64(len(last)))
		}
		content = growing{io.NewSectionReader(f.file, start, end-start)}
	}
	if in.frames, err = in.newFrames(f.source, content); err != nil {
		return readError(f.path, err)
	}
	return nil
}

func (in *follower) Status() stream.Status {
	if in.caughtUp.Load() {
		return stream.Status{Connected: true}
	}
	return stream.Status{Connected: true, Behind: []string{""}}
}

func (in *follower) Close(context.Context) error {
	for _, f := range in.files {
		f.close()
	}
	return nil
}

// growing is the part of a file that has been written so far.
type growing struct{ *io.SectionReader }

func (g growing) Read(p []byte) (int, error) {
	n, err := g.SectionReader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errMayGrow
	}
	return n, err
}

// holeSize counts the NULs that start a file which was truncated under a writer that kept its offset.
func holeSize(r io.ReaderAt, size int64) (hole int64) {
	buf := make([]byte, 32<<10)
	for hole < size {
		n, err := r.ReadAt(buf[:min(int64(len(buf)), size-hole)], hole)
		rest := len(bytes.TrimLeft(buf[:n], "\x00"))
		if hole += int64(n - rest); rest > 0 || err != nil {
			break
		}
	}
	if hole == 1 { // UTF-16 may start with one.
		return 0
	}
	return hole
}
