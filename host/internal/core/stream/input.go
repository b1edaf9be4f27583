// Package stream is the contract between a running pipeline and its inputs and outputs.
package stream

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// An Input reads messages. One goroutine calls Start, then Read until it is
// done; Close comes after the last Ack. Status may be called at any time.
type Input interface {
	Traits() Traits
	// Start says where to go on from. It uses no network, and its error stops the pipeline.
	Start(Resume) error
	// Read connects if need be, waits for a message, and returns it with all the
	// others that are ready now, up to about MaxMessages or MaxBytes. It returns
	// io.EOF at the end of a finite input. A Fatal error stops the pipeline; any
	// other is logged, and Read is called again after a pause.
	Read(context.Context) (Delivery, error)
	Status() Status
	// Close sends the acknowledgements that are still due and disconnects.
	Close(context.Context) error
}

// A Finisher is an Input with ReceiptPages that it can drop when the pipeline stops in good order.
type Finisher interface {
	Input
	// Finish follows the last Read, while the earlier deliveries are committed. It returns an
	// empty Delivery, or one that has just ReceiptPages and Ack, for one more commit.
	Finish(context.Context) Delivery
}

// A Rereader is an Input whose messages can be read twice.
type Rereader interface {
	// Reread returns a new input with the same options.
	Reread(*slog.Logger) Input
}

// The size at which an input stops adding to a Delivery.
const (
	MaxMessages = 2048
	MaxBytes    = 1 << 20
)

// Traits are the facts about an input that are known before it starts.
type Traits struct {
	// Finite inputs end by themselves.
	Finite bool
	// Replayable inputs read again from a stored position, so no sender waits for their commits.
	Replayable bool
	// Channel inputs deliver Carried in place of Messages, and end only when their stream has ended for good.
	Channel bool
	// Sampled inputs ask a source that keeps nothing for them, so their silence counts even while it cannot be reached.
	Sampled bool
}

// A Delivery is what one Read returns. It may hold no messages.
type Delivery struct {
	Messages []record.Message
	// Carried holds records and watermarks. Partitions then lists the senders that have not ended.
	Carried []record.Carried
	// Position, if not nil, is stored in the commit that covers these messages
	// and comes back in Resume. Its first byte is its version. An input that is
	// not Replayable sets it only when it changes, since it then forces a write.
	Position []byte
	// ReceiptPages, if not nil, gives what lets the input recognise these messages if their sender repeats them. It
	// forces no write. A commit calls the newest that it covers, stores the pages that it returns, and only then
	// calls any further Ack. It returns only the pages changed since the last call, with nil for one to remove.
	ReceiptPages func() Pages
	// MustWrite makes Ack wait for a commit even if the messages change nothing.
	MustWrite bool
	// Partitions, if not nil, lists every record.Source.Partition of the input from now on.
	Partitions []string
	// Ack, if not nil, is called once the messages are safe, in the order of the
	// deliveries, from one goroutine. It must not block for long.
	Ack func()
	// Release, if not nil, is called when Messages and their payloads are no
	// longer in use, which may be before Ack.
	Release func()
}

// Pages are the named parts of something that is too large to store whole in each commit.
// The first byte of each is its version.
type Pages map[string][]byte

// Resume is what an input or output is told of earlier runs.
type Resume struct {
	// StoreID identifies the pipeline's stored state: 16 hexadecimal digits,
	// chosen at random when the store is made.
	StoreID string
	// FirstName, if set, is what the node was called before any rename.
	FirstName string
	// Durable is false when state is in memory, so that no later run will resume this one.
	Durable bool
	// CacheDir is a folder for data that can be fetched again. Empty if not Durable.
	CacheDir string
	// Position is the last Delivery.Position or Progress.Position stored, or nil.
	Position []byte
	// Runs, for an output, says which run made each record, and Through is the last Seq that has left the outbox.
	Runs    Runs
	Through uint64
	// Renew, if set, stores and returns a new StoreID, for an input that finds a clone using its identity.
	Renew func(context.Context) (storeID string, err error)
	// ReceiptPages holds every page of Delivery.ReceiptPages that is stored.
	ReceiptPages Pages
	// Now, if set, is the clock that gives times of arrival, for an input that stamps its own. It never goes back.
	Now func() int64
}

// Name returns the name that, with StoreID, identifies the node to brokers and in brume_id.
func (r Resume) Name(node string) string { return cmp.Or(r.FirstName, node) }

// Status is a snapshot of an input.
type Status struct {
	Connected bool
	// Behind lists the partitions that are known to hold unread messages. An input
	// without partitions lists "" while it does.
	Behind []string
	// Done and Total measure a finite input's progress, in any unit. Total is 0 if unknown.
	Done, Total int64
	// Lag is the number of messages that waited at the source when it last said, if HasLag.
	Lag    int64
	HasLag bool
	// Trouble is a fault that lasts, for an input that tries again by itself in place of failing a Read.
	Trouble string
	// Events has what the input counts itself in this run, by names such as "missed_polls". It is the caller's to keep.
	Events map[string]int64
	// Tags, for an input that reads a machine, is where it keeps their latest values.
	Tags *tag.Board
}
