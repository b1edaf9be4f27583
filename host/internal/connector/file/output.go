package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

type output struct {
	batcher
	fs   disk.FS
	path string

	// One of these is set while the output is open.
	regular *appender
	pipe    *os.File
	// progress is the latest reported, which may be ahead of what Open is told.
	progress stream.Progress
	// run is the ID of the run whose records the file may hold past the position.
	run string
}

func newOutput(o *connector.Options, env connector.Env) (stream.Output, error) {
	path := o.Text("path")
	switch {
	case path == "":
		o.Fail("path", "name a file")
	case strings.Contains(path, "${!"):
		o.Fail("path", "the path cannot hold an expression; write {date}, {hour} or a {field}")
	case path == "/dev/stdout":
		return newStdout(env)
	}
	env.Format = formats.ForFile(path, env.Format)
	if _, err := newEncoder(env, ""); err != nil {
		return nil, err
	}
	if isGzip(path) || strings.ContainsAny(path, "{}") {
		return &archive{env: env, fs: disk.OS, paths: newPaths(o, env, path), atOnce: maxOpenFiles}, nil
	}
	return &output{batcher: batcher{env: env}, fs: disk.OS, path: env.Path(path)}, nil
}

func (o *output) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	_ = o.Close(ctx) // all that was reported has been synced
	if o.resume = resume; o.progress.Position == nil {
		o.progress.Position = resume.Position
	}
	encoder, err := newEncoder(o.env, resume.CacheDir)
	if err != nil {
		return stream.Progress{}, err
	}
	info, err := os.Stat(o.path)
	switch {
	case err != nil || info.Mode().IsRegular():
		err = o.openFile(encoder)
	case info.IsDir():
		err = stream.Fatal(fmt.Errorf("%s is a folder; set path to a file in it", o.path))
	default:
		err = o.openPipe(encoder)
	}
	if err != nil {
		return stream.Progress{}, err
	}
	return o.progress, nil
}

func (o *output) openFile(encoder *encode.Encoder) (err error) {
	if o.regular, err = openAppender(o.fs, o.path, encoder.Lines()); err != nil {
		return err
	}
	if len(o.progress.Position) > 0 && o.progress.Position[0] != archiveVersion { // The path may have been edited.
		delivered, err := parseOutputPosition(o.progress.Position)
		if err != nil {
			return stream.Fatal(err)
		}
		o.run = delivered.run
		if same, err := o.regular.rewind(delivered.fingerprint); err != nil {
			return err
		} else if !same {
			o.env.Log.Warn("the file was rotated, replaced or truncated; appending to what is there now",
				"path", o.path)
		}
	}
	head, err := o.regular.head(encode.HeadSize)
	if err != nil {
		return err
	}
	if err := o.begin(encoder, o.resume, head); err != nil {
		return stream.Fatal(fmt.Errorf("%s: %w", o.path, err))
	}
	position, err := o.regular.position(o.run)
	if err == nil {
		o.progress.Position = position
	}
	return err
}

// openPipe opens a FIFO or a device without waiting for a reader.
func (o *output) openPipe(encoder *encode.Encoder) (err error) {
	o.pipe, err = os.OpenFile(o.path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) {
		return fmt.Errorf("nothing is reading %s yet", o.path)
	} else if err != nil {
		return err
	}
	return o.begin(encoder, o.resume, nil)
}

func (o *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	if o.regular != nil && len(records) > 0 && o.resume.Runs.Of(records[0].Seq) != o.run {
		return o.beginRun(ctx, o.resume.Runs.Of(records[0].Seq))
	}
	if o.regular != nil && o.regular.moved() {
		if _, err := o.Open(ctx, o.resume); err != nil {
			return stream.Progress{}, err
		}
	}
	stopped := o.encode(ctx, records)
	if len(o.ends) == 0 {
		return stream.Progress{}, stopped
	}
	progress := stream.Progress{Through: records[len(o.ends)-1].Seq}
	var err error
	if o.pipe != nil {
		err = writePipe(ctx, o.pipe, o.bytes)
	} else if err = o.regular.append(o.bytes, o.ends); err == nil {
		progress.Position, err = o.regular.position(o.run)
	}
	if err != nil {
		return stream.Progress{}, err
	}
	o.progress = progress
	return progress, stopped
}

// beginRun moves the position to the end of the file, which is stored before a run's first record is written.
// What the file holds by then is not that run's, even if the bytes are equal, as after an older store is put back.
func (o *output) beginRun(ctx context.Context, run string) (stream.Progress, error) {
	o.run, o.resume.Position, o.progress = run, nil, stream.Progress{}
	progress, err := o.Open(ctx, o.resume)
	return progress, cmp.Or(err, stream.ErrStoreFirst)
}

func writePipe(ctx context.Context, pipe *os.File, data []byte) error {
	// A device that has no deadlines does not block for long.
	defer context.AfterFunc(ctx, func() { _ = pipe.SetWriteDeadline(time.Now()) })()
	if _, err := pipe.Write(data); err != nil {
		return err
	}
	return settle(ctx, pipe)
}

func (o *output) Close(context.Context) error {
	var file io.Closer
	switch {
	case o.regular != nil:
		file = o.regular.file
	case o.pipe != nil:
		file = o.pipe
	default:
		return nil
	}
	o.regular, o.pipe = nil, nil
	return file.Close()
}
