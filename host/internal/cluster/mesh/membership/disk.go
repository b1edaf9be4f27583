package membership

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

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

func openDisk(dir, name string, logger hclog.Logger) (*disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	log, err := raftboltdb.New(raftboltdb.Options{
		Path: filepath.Join(dir, "raft.db"), BoltOptions: &bbolt.Options{Timeout: time.Second},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another node is running in %s; give each its own state folder", dir)
	} else if errors.Is(err, os.ErrPermission) {
		return nil, err
	} else if err != nil {
		return nil, damaged(dir, err)
	}
	d := &disk{log: log}
	if err = d.loadID(dir, name); err == nil {
		d.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 2, logger)
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	return d, nil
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

func damaged(dir string, err error) error {
	return fmt.Errorf(
		"cannot read %s: %w; if the other nodes are well, delete the state folder and this one catches up", dir, err)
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
