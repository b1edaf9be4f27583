// Package disktest is a disk that can lose power, fail and fill up.
//
// A Disk passes every call to a real folder and records it. After one run, Cuts shows what that folder could have
// held had the power failed at each of the calls.
package disktest

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// The calls that change a disk.
const (
	Create   = "create"
	Mkdir    = "mkdir"
	Rename   = "rename"
	Link     = "link"
	Remove   = "remove"
	SyncDir  = "syncdir"
	Write    = "write"
	Truncate = "truncate"
	Sync     = "sync"
)

// A Call is one change to the disk.
type Call struct {
	Kind, Path string
	// Offset is where Data is written, or the size that a file is given.
	Offset int64
	Data   []byte

	// node is the file or folder that it changes. name and from are entries of that, and target is what name is given.
	node, target *node
	name, from   string
}

// A node is a file or a folder, whatever its names.
type node struct {
	isDir bool
	// content and entries are what it had before the first call.
	content []byte
	entries map[string]*node
	// now is its entries after the calls so far.
	now map[string]*node
}

// A Disk is a disk.FS for what is below one folder. It really syncs nothing, to be quick.
type Disk struct {
	// Fail, if set, may refuse a call with an error. The first half of a refused write is made all the same.
	Fail func(Call) error
	// NoGarbage makes a cut leave only zeros where a write did not last, as ext4, XFS and btrfs do by default.
	NoGarbage bool

	mu    sync.Mutex
	dir   string
	root  *node
	calls []Call
}

// New returns a Disk on which all that is in dir now is durable.
func New(dir string) (*Disk, error) {
	root, err := read(dir)
	return &Disk{dir: dir, root: root}, err
}

func read(path string) (*node, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		content, err := os.ReadFile(path)
		return &node{content: content}, err
	}
	n := newDir()
	for _, entry := range entries {
		child, err := read(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, err
		}
		n.entries[entry.Name()], n.now[entry.Name()] = child, child
	}
	return n, nil
}

func newDir() *node { return &node{isDir: true, entries: map[string]*node{}, now: map[string]*node{}} }

// Calls returns the number of calls so far.
func (d *Disk) Calls() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.calls)
}

// find returns the node that has a path now. It is nil if there is none.
func (d *Disk) find(path string) *node {
	if path == d.dir {
		return d.root
	}
	if parent := filepath.Dir(path); parent != path {
		if dir := d.find(parent); dir != nil {
			return dir.now[filepath.Base(path)]
		}
	}
	return nil
}

// do makes a call, and records it if it succeeds. The lock is held.
func (d *Disk) do(c Call, real func() error) error {
	if d.Fail != nil {
		if err := d.Fail(c); err != nil {
			return &fs.PathError{Op: c.Kind, Path: c.Path, Err: err}
		}
	}
	if err := real(); err != nil || c.node == nil {
		return err
	}
	if d.calls = append(d.calls, c); c.node.isDir {
		c.edit(c.node.now)
	}
	return nil
}

// edit applies a call to a folder's entries.
func (c Call) edit(entries map[string]*node) {
	if delete(entries, c.from); c.target != nil {
		entries[c.name] = c.target
	}
}

// entry makes a call that gives a name in a folder to a target, and takes another away.
func (d *Disk) entry(kind, path, from string, target func() *node, real func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := Call{Kind: kind, Path: path, node: d.find(filepath.Dir(path)), name: filepath.Base(path), from: from}
	c.target = target()
	return d.do(c, real)
}

// Mkdir implements disk.FS.
func (d *Disk) Mkdir(path string, mode fs.FileMode) error {
	return d.entry(Mkdir, path, "", newDir, func() error { return os.Mkdir(path, mode) })
}

// Rename implements disk.FS, within one folder.
func (d *Disk) Rename(from, to string) error {
	if filepath.Dir(from) != filepath.Dir(to) {
		panic("disktest: a rename between folders")
	}
	return d.entry(Rename, to, filepath.Base(from), func() *node { return d.find(from) }, func() error {
		return os.Rename(from, to)
	})
}

// Link implements disk.FS.
func (d *Disk) Link(from, to string) error {
	return d.entry(Link, to, "", func() *node { return d.find(from) }, func() error { return os.Link(from, to) })
}

// RemoveAll implements disk.FS. A folder's entries go one by one.
func (d *Disk) RemoveAll(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return nil
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if err := d.RemoveAll(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return d.entry(Remove, path, filepath.Base(path), func() *node {
		return nil
	}, func() error { return os.Remove(path) })
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.do(Call{Kind: SyncDir, Path: path, node: d.find(path)}, func() error { return nil })
}

// OpenFile implements disk.FS.
func (d *Disk) OpenFile(path string, flag int, mode fs.FileMode) (disk.File, error) {
	f := &file{disk: d, appends: flag&os.O_APPEND != 0}
	open := func() (err error) {
		f.File, err = os.OpenFile(path, flag&^os.O_TRUNC&^os.O_APPEND, mode)
		return err
	}
	var err error
	if _, missing := os.Lstat(path); missing != nil && flag&os.O_CREATE != 0 {
		err = d.entry(Create, path, "", func() *node { return new(node) }, open)
		flag &^= os.O_TRUNC
	} else {
		err = open()
	}
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	f.node = d.find(path)
	d.mu.Unlock()
	if flag&os.O_TRUNC != 0 {
		err = f.Truncate(0)
	}
	return f, err
}

type file struct {
	*os.File
	disk    *Disk
	node    *node
	appends bool
}

func (f *file) do(kind string, offset int64, data []byte, real func() error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.disk.do(Call{Kind: kind, Path: f.Name(), Offset: offset, Data: slices.Clone(data), node: f.node}, real)
}

func (f *file) WriteAt(data []byte, offset int64) (n int, err error) {
	err = f.do(Write, offset, data, func() (err error) {
		n, err = f.File.WriteAt(data, offset)
		return err
	})
	if err != nil && n == 0 && len(data) > 1 {
		f.disk.mu.Lock()
		defer f.disk.mu.Unlock()
		n, _ = f.File.WriteAt(data[:len(data)/2], offset)
		f.disk.calls = append(f.disk.calls, Call{
			Kind: Write, Offset: offset, Data: slices.Clone(data[:n]), node: f.node,
		})
	}
	return n, err
}

func (f *file) Write(data []byte) (int, error) {
	whence := io.SeekCurrent
	if f.appends {
		whence = io.SeekEnd
	}
	offset, err := f.Seek(0, whence)
	if err != nil {
		return 0, err
	}
	n, err := f.WriteAt(data, offset)
	_, _ = f.Seek(offset+int64(n), io.SeekStart) // It has just done one.
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.do(Truncate, size, nil, func() error { return f.File.Truncate(size) })
}

func (f *file) Sync() error { return f.do(Sync, 0, nil, func() error { return nil }) }

// FailOnce makes the call that follows so many more fail with err.
func (d *Disk) FailOnce(after int, err error) {
	d.Fail = func(Call) error {
		if after--; after == -1 {
			return err
		}
		return nil
	}
}
