package stream

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// An Output delivers records from the outbox, in order. One goroutine uses it.
type Output interface {
	// Open connects and finds out how far an earlier run got. It is called before
	// the first Write, and again, after a pause, when it or a Write has failed.
	// The first Position that it returns is stored before anything is written.
	Open(context.Context, Resume) (Progress, error)
	// Write returns once the records are safe with the receiver, and keeps no
	// reference to them. With an error, Progress says how many are. A Refusal makes
	// a dead letter of one record and needs no new Open; a Fatal error stops the pipeline.
	// The records all belong to one Run, and the delivery of earlier runs' records has been committed.
	Write(context.Context, []Outgoing) (Progress, error)
	Close(context.Context) error
}

// A Joiner is an Output that can deliver records in the transaction of the store itself.
// It is opened only if it declines some, which then wait in the outbox as usual.
type Joiner interface {
	Output
	// Join reports whether the store's next Commit will deliver the records, all or none. It is called by the goroutine
	// that commits.
	Join(Resume, []Outgoing) bool
}

// Outgoing is a record in the outbox.
type Outgoing struct {
	// Seq rises with each record of one output and is never 0. It may skip numbers.
	Seq uint64
	// Payload is JSON or raw bytes; nil is a tombstone.
	Payload []byte
	Key     []byte
	Meta    record.Meta
	Time    int64
	// Run is the ID of the run that made it. See Runs.
	Run string
}

// Progress says what an output has delivered.
type Progress struct {
	// Through is the Seq up to which every record is delivered, or 0 if there is no news.
	Through uint64
	// Position, if not nil, is stored when those records leave the outbox, and
	// comes back in Resume. Its first byte is its version.
	Position []byte
	// Lost counts the records that the receiver had taken, and has lost since the last Progress.
	Lost int64
}

// ErrStoreFirst, from Write, asks the caller to store the Progress, and then to write the remaining records.
var ErrStoreFirst = errors.New("the output's position must be stored before it writes")

// IDName is the header, user property or metadata that carries a record's ID.
const IDName = "brume_id"

// AppendID appends the record's ID, which stays the same when it is sent again and is given to no other record.
func (o *Outgoing) AppendID(dst []byte, storeID, output string) []byte {
	dst = append(append(dst, cmp.Or(o.Run, storeID)...), '-')
	dst = append(append(dst, output...), '-')
	return strconv.AppendUint(dst, o.Seq, 10)
}

// A Limiter is an Output that is slow on purpose. It gets few records at a time, so that its progress is stored.
type Limiter interface {
	Output
	// MaxRecords returns the most that one Write should be given, or 0 for no limit.
	MaxRecords() int
}
