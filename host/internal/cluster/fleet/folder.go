package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
)

// A folder holds one repository's releases on a gateway:
//
//	record.json       the record
//	DIGEST.gz         a file, by the digest of its content, so that no release downloads it again
//	DIGEST.part       a layer that is being downloaded
//	DIGEST.savepoint  the state that a release on trial may change beyond what the one before can read
type folder string

const recordName = "record.json"

// folderOf leaves out the host and the tag, so that a gateway that is given others still has a release to start from.
func folderOf(a *app.App, source registry.Address) (folder, error) {
	root, err := a.StateRoot("")
	return folder(filepath.Join(root, ".releases", url.PathEscape(source.Repository))), err
}

func (d folder) path(name string) string       { return filepath.Join(string(d), name) }
func (d folder) file(f release.File) string    { return d.path(f.Digest.Encoded() + ".gz") }
func (d folder) partial(f release.File) string { return d.path(f.Layer.Digest.Encoded() + ".part") }

func snapshotName(r *release.Release) string { return r.Digest.Encoded() + ".savepoint" }

// lock makes the folder, and keeps other processes out until the file is closed.
func (d folder) lock() (*os.File, error) {
	if err := disk.MkdirAll(disk.OS, string(d), 0o700); err != nil {
		return nil, fmt.Errorf("%w; give --state a folder that this user may write to", err)
	}
	lock, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		lock.Close()
		return nil, fmt.Errorf("%s is in use by another Brume; stop that one, or give this one another state folder", d)
	}
	return lock, nil
}

func (d folder) readRecord() (r record, _ error) {
	text, err := os.ReadFile(d.path(recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	if r, err = parseRecord(text); err != nil {
		return r, fmt.Errorf("%s: %w", d.path(recordName), err)
	}
	return r, nil
}

func (d folder) writeRecord(r record) error {
	return atomicfile.Write(d.path(recordName), r.encode(), 0o600)
}

// lacks lists those of a release's files that are not here.
func (d folder) lacks(r *release.Release) []release.File {
	return slices.DeleteFunc(r.Contents(), func(f release.File) bool {
		_, err := os.Stat(d.file(f))
		return err == nil
	})
}

// complete gives a finished download its name.
func (d folder) complete(f release.File) error {
	return cmp.Or(os.Rename(d.partial(f), d.file(f)), disk.OS.SyncDir(string(d)))
}

// read checks a file against its digest. It removes one that is damaged, which is then downloaded again.
func (d folder) read(f release.File) ([]byte, error) {
	layer, err := os.Open(d.file(f))
	if err != nil {
		return nil, err
	}
	defer layer.Close()
	data, err := f.Expand(layer)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", layer.Name(), err), os.Remove(layer.Name()))
	}
	return data, nil
}

// sweep removes what neither the record nor a release on its way needs. That may be nil.
func (d folder) sweep(r record, incoming *release.Release) {
	needed := map[string]bool{d.path(recordName): true}
	releases := []*release.Release{incoming}
	for _, h := range r.Held {
		releases = append(releases, h.Release)
		needed[d.path(snapshotName(h.Release))] = h.Trial != nil
	}
	if r.Attempt != nil {
		releases = append(releases, r.Attempt.Release)
	}
	if r.Return != nil && !r.Return.Mended {
		needed[d.path(r.Return.Snapshot)] = true
	}
	for _, one := range slices.DeleteFunc(releases, func(one *release.Release) bool { return one == nil }) {
		for _, f := range one.Contents() {
			needed[d.file(f)], needed[d.partial(f)] = true, true
		}
	}
	entries, _ := os.ReadDir(string(d)) // What stays is tried again the next time.
	for _, entry := range entries {
		if path := d.path(entry.Name()); !needed[path] {
			os.Remove(path)
		}
	}
}
