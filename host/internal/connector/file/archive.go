package file

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

const (
	// maxOpenFiles is how many files are written at once, so that their syncs overlap. None stays open.
	maxOpenFiles = 8
	// maxBatchFiles bounds the files that one batch goes to.
	maxBatchFiles = 4096
	// keptFiles is how many files stay in the position once they are written. More would spare a commit when they are
	// written again, but make every commit larger.
	keptFiles = 32
)

// An archive is a file output whose path depends on the record, or is compressed.
//
// Its position lists files, each with the end of its last delivered record. A file is written only while the stored
// position lists it. So after a crash, all that was written and not yet noted lies past those ends, and is found there.
type archive struct {
	env    connector.Env
	fs     disk.FS
	paths  paths
	atOnce int

	resume  stream.Resume
	encoder *encode.Encoder
	files   map[string]*archiveFile
	// run is the ID of the run whose records the files may hold past the position.
	run string
	// position is the latest reported, which may be ahead of what Open is told.
	position []byte
	// batches counts the batches so far.
	batches int
}

func (a *archive) Open(_ context.Context, resume stream.Resume) (_ stream.Progress, err error) {
	if a.resume = resume; a.position == nil {
		a.position = resume.Position
	}
	if a.encoder, err = newEncoder(a.env, resume.CacheDir); err != nil {
		return stream.Progress{}, err
	}
	stored, err := parseArchivePosition(a.position)
	if err != nil {
		return stream.Progress{}, stream.Fatal(err)
	}
	a.run, a.files = stored.run, map[string]*archiveFile{}
	for _, name := range slices.Sorted(maps.Keys(stored.files)) {
		if encode.IsUnfit(a.paths.check(name)) {
			continue
		}
		f := a.newFile(name)
		f.delivered, f.listed, a.files[name] = stored.files[name], true, f
		// This mends what a crash tore. A file that fails is tried again, and reported, if a record goes to it.
		_, _ = f.refresh(a.encoder)
	}
	return a.report(0), nil
}

func (*archive) Close(context.Context) error { return nil }

func (a *archive) newFile(name string) *archiveFile {
	f := &archiveFile{fs: a.fs, path: filepath.Join(a.paths.folder, name)}
	if f.content = (&plainContent{lines: a.encoder.Lines()}); a.paths.gzip {
		f.content = &gzipContent{lines: a.encoder.Lines()}
	}
	return f
}

func (a *archive) report(through uint64) stream.Progress {
	position := archivePosition{a.run, map[string]fingerprint{}}
	for name, f := range a.files {
		position.files[name] = f.delivered
	}
	a.position = position.encode()
	return stream.Progress{Through: through, Position: a.position}
}

func (a *archive) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, _ error) {
	for len(records) > 0 {
		// What the files hold by now is not a new run's, even if the bytes are equal.
		if run := a.resume.Runs.Of(records[0].Seq); run != a.run {
			a.run = run
			clear(a.files)
		}
		targets, changed, stopped := a.route(records)
		if changed {
			a.forget()
			if progress = a.report(progress.Through); a.resume.Durable {
				return progress, stream.ErrStoreFirst
			}
		}
		n, failed := a.encode(ctx, records, targets)
		if err := a.flush(ctx); err != nil {
			return progress, err
		}
		if n > 0 {
			a.forget()
			progress, records = a.report(records[n-1].Seq), records[n:]
		}
		if stopped = cmp.Or(failed, stopped); encode.IsUnfit(stopped) {
			return progress, &stream.Refusal{Seq: records[0].Seq, Cause: stopped}
		} else if stopped != nil {
			return progress, stopped
		}
	}
	return progress, nil
}

// route begins a batch, and returns the file of each of its records, up to one that fails.
// changed says that the position does not list those files as they are now.
func (a *archive) route(records []stream.Outgoing) (targets []*archiveFile, changed bool, err error) {
	a.batches++
	var name []byte
	for i, files := 0, 0; i < len(records) && files < maxBatchFiles; i++ {
		if name, err = a.paths.template.Append(name[:0], &records[i]); err != nil {
			return targets, changed, format.Unfit(
				fmt.Errorf("path: %w; any name but {date} and {hour} must be a field", err))
		}
		f := a.files[string(name)]
		if f == nil || f.batch != a.batches {
			if f == nil {
				f = a.newFile(string(name))
			}
			if err := a.paths.check(string(name)); err != nil {
				return targets, changed, err
			}
			moved, err := f.refresh(a.encoder)
			if err != nil {
				return targets, changed, err
			}
			a.files[string(name)], f.batch = f, a.batches
			files, changed = files+1, changed || moved
		}
		targets = append(targets, f)
	}
	return targets, changed, nil
}

// encode gives each record to its file, and returns how many it has given when one fails.
func (a *archive) encode(ctx context.Context, records []stream.Outgoing, targets []*archiveFile) (int, error) {
	var id []byte
	for i, f := range targets {
		if a.env.IDField != "" {
			id = records[i].AppendID(id[:0], a.resume.StoreID, a.resume.Name(a.env.Node))
		}
		if err := f.add(ctx, records[i].Payload, id); err != nil {
			return i, err
		}
	}
	return len(targets), nil
}

func (a *archive) flush(ctx context.Context) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(a.atOnce)
	for _, name := range slices.Sorted(maps.Keys(a.files)) {
		if f := a.files[name]; len(f.ends) > 0 {
			writes.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				return f.flush()
			})
		}
	}
	return writes.Wait()
}

// forget drops the files that have rested longest, but not the present batch's, nor one with records yet to be found.
func (a *archive) forget() {
	if len(a.files) <= keptFiles {
		return
	}
	names := slices.SortedFunc(maps.Keys(a.files), func(x, y string) int {
		return cmp.Or(a.files[y].batch-a.files[x].batch, cmp.Compare(x, y))
	})
	for _, name := range names[keptFiles:] {
		if f := a.files[name]; f.batch != a.batches && f.settled() {
			delete(a.files, name)
		}
	}
}
