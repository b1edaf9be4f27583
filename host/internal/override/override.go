// Package override stores what was changed about an actor while it ran.
package override

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

const version = 1

// An Override is stored as a version byte and JSON under the actor's name.
type Override struct {
	// Node is the digest of the node as the file had it. The override lasts until that changes.
	Node        string `json:"node"`
	Parallelism int    `json:"parallelism,omitempty"`
	Module      string `json:"module,omitempty"`
	// Candidate is a module that waits for its first records.
	Candidate string `json:"candidate,omitempty"`
}

// Empty reports whether it changes nothing.
func (o Override) Empty() bool { return o == Override{Node: o.Node} }

// Key returns the key of an actor's module, or with "" that of its override.
func Key(actor, digest string) []byte { return append(store.Overrides.Of(actor), digest...) }

// Change returns the change that stores the override, or removes an empty one.
func (o Override) Change(actor string) store.Change {
	change := store.Change{Key: Key(actor, "")}
	if !o.Empty() {
		text, _ := json.Marshal(o) // It holds only strings and a number.
		change.Value = append([]byte{version}, text...)
	}
	return change
}

// Read returns an actor's override, which is zero if it has none.
func Read(s store.Reader, actor string) (Override, error) {
	stored, err := s.Get(Key(actor, ""))
	if stored == nil {
		return Override{}, err
	}
	return parse(stored)
}

func parse(stored []byte) (o Override, err error) {
	text, err := wire.Body(stored, version)
	if err != nil {
		return o, err
	}
	if json.Unmarshal(text, &o) != nil || o.Parallelism < 0 || o.Parallelism > pipeline.MaxParallelism {
		return Override{}, wire.ErrMalformed
	}
	return o, nil
}

// CheckEntry says whether an entry parses. rest is what follows the actor's name in its key.
func CheckEntry(rest, value []byte) (err error) {
	switch len(rest) {
	case 0:
		_, err = parse(value)
	case digestSize:
		_, _, err = parseHead(value)
	case digestSize + 4:
		_, err = wire.Body(value, piecesVersion)
	default:
		err = wire.ErrMalformed
	}
	return err
}

// NodeDigest covers what the file says of a node, and the digest of the module that it names.
// It is stored, so it lists the options itself: one that is added later may count only when it is set.
func NodeDigest(node *pipeline.Actor, module string) string {
	params, _ := json.Marshal(node.Params) // Only NaN fails, and digests as nothing.
	processors, _ := json.Marshal(node.Processors)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %s %s %q %q %t ", module, node.SHA256, node.Use, node.Mapping, processors, params, node.From, node.Key, node.OrderByTime)
	fmt.Fprintf(sum, "%d %t %d %d %d ", node.Parallelism, node.Auto, node.MinParallelism, node.MaxParallelism, node.LatencyTarget)
	fmt.Fprintf(sum, "%d %d %d %d", node.Memory, node.Timeout, node.StateTTL, node.MaxTraps)
	return hex.EncodeToString(sum.Sum(nil))
}
