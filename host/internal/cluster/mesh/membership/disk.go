package membership

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	osdisk "github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/wire"
)

// labelKey holds the member's name and its disk's number. It is in the same file as the votes, so that both are lost
// together.
var labelKey = []byte("brume")

// A disk is Raft's storage.
type disk struct {
	id        uint64
	log       *raftboltdb.BoltStore
	snapshots raft.SnapshotStore
}

// brokenSuffix ends the name under which the last damaged folder is kept.
const brokenSuffix = ".broken"

// openOrReplaceDisk starts afresh if the disk is damaged. The member then has a new number, as with any empty disk.
func openOrReplaceDisk(o Options, name string) (*disk, error) {
	d, err := openDisk(o.Dir, name, raftLogger(o.Log))
	damage, ok := errors.AsType[*damageError](err)
	if !ok {
		return d, err
	}
	kept := o.Dir + brokenSuffix
	if err := os.RemoveAll(kept); err != nil {
		return nil, err
	}
	if err := os.Rename(o.Dir, kept); err != nil {
		return nil, err
	}
	o.Log.Warn("this node's record of the mesh is damaged, so it joins again; check the disk",
		"cause", damage.cause, "kept_as", kept)
	return openDisk(o.Dir, name, raftLogger(o.Log))
}

func openDisk(dir, name string, logger hclog.Logger) (*disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d := new(disk)
	err := d.open(dir, name, logger)
	if err != nil {
		if d.log != nil {
			d.log.Close()
		}
		return nil, err
	}
	// Neither bbolt nor Raft syncs the folders that they are in, and a vote must not be lost with its file's name.
	if err := cmp.Or(osdisk.OS.SyncDir(dir), osdisk.OS.SyncDir(filepath.Dir(dir))); err != nil {
		return nil, errors.Join(err, d.log.Close())
	}
	return d, nil
}

// open takes the panics and faults of bbolt and Raft for damage.
func (d *disk) open(dir, name string, logger hclog.Logger) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(dir, fmt.Errorf("%v", cause))
		}
	}()
	d.log, err = raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(dir, "raft.db"), BoltOptions: &bbolt.Options{Timeout: time.Second},
	})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("another node is running in %s; give each its own state folder", dir)
	case errors.As(err, new(syscall.Errno)):
		return err
	case err != nil:
		return damaged(dir, err)
	}
	if err := d.loadID(dir, name); err != nil {
		return err
	}
	if d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 2, logger); err != nil {
		return err
	}
	snapshots, err := d.snapshots.List()
	if err != nil {
		return err
	}
	if err := d.checkLog(snapshots); err != nil {
		return damaged(dir, err)
	}
	return nil
}

// checkLog reads what Raft will start from: the newest snapshot that is sound, and every entry after it.
func (d *disk) checkLog(snapshots []*raft.SnapshotMeta) error {
	var covered uint64
	for _, meta := range snapshots {
		if _, content, err := d.snapshots.Open(meta.ID); err == nil {
			content.Close()
			covered = meta.Index
			break
		}
	}
	if covered == 0 && len(snapshots) > 0 {
		return errors.New("none of its snapshots can be read")
	}
	last, err := d.log.LastIndex()
	for i := covered + 1; i <= last && err == nil; i++ {
		var entry raft.Log
		switch err = d.log.GetLog(i, &entry); {
		case err != nil:
		case entry.Index != i:
			err = errors.New("an entry is out of place")
		case entry.Type == raft.LogConfiguration:
			raft.DecodeConfiguration(entry.Data) // It panics if it cannot.
		case entry.Type == raft.LogCommand:
			// One from a newer release is no damage.
			if _, unread := decodeCommand(entry.Data); errors.Is(unread, wire.ErrMalformed) {
				err = unread
			}
		}
	}
	return err
}

// loadID reads the disk's number, or gives it one.
func (d *disk) loadID(dir, name string) error {
	label, err := d.log.Get(labelKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		d.id = rand.Uint64() | 1
		// Snapshots that outlived their log would make the member look as if it had a history.
		if err := os.RemoveAll(filepath.Join(dir, "snapshots")); err != nil {
			return err
		}
		return d.log.Set(labelKey, wire.Uint(wire.String([]byte{version}, name), d.id))
	}
	r := wire.NewReader(label, version)
	owner := r.Text()
	if d.id = r.Uint(); err != nil || r.Err() != nil {
		return damaged(dir, errors.Join(err, r.Err()))
	}
	if owner != name {
		return fmt.Errorf("%s belongs to the node %s, not to %s; "+
			"if it came with a copied disk, delete the state folder", dir, owner, name)
	}
	return nil
}

// loggedMesh returns the mesh ID in the log's bootstrap entry, or 0 if there is no such entry.
func (d *disk) loggedMesh() uint64 {
	var entry raft.Log
	for i := uint64(1); d.log.GetLog(i, &entry) == nil; i++ {
		if entry.Type != raft.LogCommand {
			continue
		}
		if cmd, err := decodeCommand(entry.Data); err == nil && cmd.op == opBootstrap {
			return cmd.nonce
		}
	}
	return 0
}

// A damageError says that Raft's files are not what was written.
type damageError struct {
	dir   string
	cause error
}

func damaged(dir string, cause error) error { return &damageError{dir, cause} }

func (e *damageError) Error() string {
	return fmt.Sprintf("cannot read %s: %v; if the other nodes are well, delete the state folder and this one "+
		"catches up", e.dir, e.cause)
}

// serverID returns what Raft calls a member with a given disk. It serves as the address too.
func serverID(name string, disk uint64) raft.ServerID {
	return raft.ServerID(name + "/" + strconv.FormatUint(disk, 16))
}

func parseServerID(id raft.ServerID) (name string, disk uint64) {
	name, digits, _ := strings.Cut(string(id), "/")
	disk, _ = strconv.ParseUint(digits, 16, 64)
	return name, disk
}
