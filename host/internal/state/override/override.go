// Package override stores what was changed about an actor while it ran.
package override

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// version 2 has Code and Scale in the place of Node.
const version = 2

// An Override is stored as a version byte and JSON under the actor's name.
type Override struct {
	// Code is a digest of the module that the file named, and Scale of its options for parallelism.
	// A swap lasts until the first changes, and a rescale until the second does.
	Code  string `json:"code"`
	Scale string `json:"scale"`
	// Node, in version 1, is a digest of all the node's options.
	Node string `json:"node,omitempty"`

	Parallelism int    `json:"parallelism,omitempty"`
	Module      string `json:"module,omitempty"`
	// Candidate is a module that waits for its first records.
	Candidate string `json:"candidate,omitempty"`
}

// Empty reports whether it changes nothing.
func (o Override) Empty() bool { return o.Parallelism == 0 && o.Module == "" && o.Candidate == "" }

// Under returns what lasts of the override under a node as the file has it now. module is the digest of the one that it
// names.
func (o Override) Under(node *pipeline.Actor, module string) Override {
	// The digests are stored, so they list the options themselves.
	now := Override{
		Code:  digest("%q %q %q", module, node.SHA256, node.Use),
		Scale: digest("%d %t %d %d", node.Parallelism, node.Auto, node.MinParallelism, node.MaxParallelism),
	}
	unchanged := o.Node == nodeDigest(node, module)
	if unchanged || o.Code == now.Code {
		now.Module, now.Candidate = o.Module, o.Candidate
	}
	if unchanged || o.Scale == now.Scale {
		now.Parallelism = o.Parallelism
	}
	return now
}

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
	text, err := wire.BodyUpTo(stored, version)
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

// nodeDigest is the Node of version 1.
func nodeDigest(node *pipeline.Actor, module string) string {
	params, _ := json.Marshal(node.Params) // Only NaN fails, and digests as nothing.
	processors, _ := json.Marshal(node.Processors)
	return digest("%q %q %q %q %s %s %q %q %t %d %t %d %d %d %d %d %d %d",
		module, node.SHA256, node.Use, node.Mapping, processors, params, node.From, node.Key, node.OrderByTime,
		node.Parallelism, node.Auto, node.MinParallelism, node.MaxParallelism, node.LatencyTarget,
		node.Memory, node.Timeout, node.StateTTL, node.MaxTraps)
}

func digest(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return hex.EncodeToString(sum[:])
}
