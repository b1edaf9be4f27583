package override

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A module has a head under the actor's name and its digest. In version 1 that holds the whole
// module. In version 2 it holds the number of pieces, whose keys add their own number to the head's.
const (
	wholeVersion  = 1
	piecesVersion = 2
	// pieceSize is part of the format. Small pieces let a module be committed a little at a time.
	pieceSize  = 3900
	maxPieces  = 1 << 16
	digestSize = 2 * sha256.Size
)

func pieceKey(actor, digest string, n int) []byte {
	return binary.BigEndian.AppendUint32(Key(actor, digest), uint32(n))
}

// ModuleChanges returns the changes that store a module. They may be committed a few at a time, in order.
func ModuleChanges(actor, digest string, wasm []byte) (changes []store.Change) {
	for piece := range slices.Chunk(wasm, pieceSize) {
		changes = append(changes, store.Change{
			Key: pieceKey(actor, digest, len(changes)), Value: append([]byte{piecesVersion}, piece...),
		})
	}
	return append(changes, store.Change{
		Key: Key(actor, digest), Value: binary.BigEndian.AppendUint32([]byte{piecesVersion}, uint32(len(changes))),
	})
}

// ModuleRemoval returns the changes that remove a module. It reads only the head, and leaves the pieces if that is
// damaged.
func ModuleRemoval(s store.Reader, actor, digest string) []store.Change {
	head, _ := s.Get(Key(actor, digest))
	_, pieces, _ := parseHead(head)
	changes := []store.Change{{Key: Key(actor, digest)}}
	for n := range pieces {
		changes = append(changes, store.Change{Key: pieceKey(actor, digest, n)})
	}
	return changes
}

// EntryOf returns the Key that an entry belongs to, which for a piece is that of its module.
func EntryOf(key []byte) []byte {
	_, rest, _ := store.CutNode(key)
	return key[:len(key)-max(len(rest)-digestSize, 0)]
}

// ReadModule returns a module that an override names.
func ReadModule(s store.Reader, actor, digest string) ([]byte, error) {
	head, err := s.Get(Key(actor, digest))
	if err != nil {
		return nil, err
	}
	if head == nil {
		return nil, fmt.Errorf("the store lacks the module %s", digest)
	}
	wasm, pieces, err := parseHead(head)
	if err != nil {
		return nil, err
	}
	wasm = slices.Grow(wasm, pieces*pieceSize)
	err = store.Each(s, store.Range{From: pieceKey(actor, digest, 0), To: pieceKey(actor, digest, pieces)},
		func(_, value []byte) error {
			piece, err := wire.Body(value, piecesVersion)
			wasm = append(wasm, piece...)
			return err
		})
	if sum := sha256.Sum256(wasm); err == nil && hex.EncodeToString(sum[:]) != digest {
		return nil, errors.New("the module does not match its digest")
	}
	return wasm, err
}

func parseHead(head []byte) (whole []byte, pieces int, err error) {
	if len(head) > 0 && head[0] == wholeVersion {
		return head[1:], 0, nil
	}
	count, err := wire.Body(head, piecesVersion)
	if err != nil {
		return nil, 0, err
	}
	if len(count) != 4 || binary.BigEndian.Uint32(count) > maxPieces {
		return nil, 0, wire.ErrMalformed
	}
	return nil, int(binary.BigEndian.Uint32(count)), nil
}

// CheckModules says whether every module that an override names is whole.
func CheckModules(s store.Reader) error {
	named := map[string]Override{}
	err := store.Each(s, store.Prefix(store.Overrides.Key()), func(key, value []byte) (err error) {
		if actor, rest, _ := store.CutNode(key); len(rest) == 0 {
			named[string(actor)], err = parse(value)
		}
		return err
	})
	for actor, o := range named {
		for _, digest := range []string{o.Module, o.Candidate} {
			if digest == "" {
				continue
			}
			if _, wrong := ReadModule(s, actor, digest); wrong != nil {
				return fmt.Errorf("the module that was swapped into %s cannot be read: %w", actor, wrong)
			}
		}
	}
	return err
}
