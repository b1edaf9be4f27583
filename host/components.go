package host

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// An Input is a kind of input that the program supplies, through Options.Inputs. A pipeline names it as it does a
// built-in one, and the options format, key, time and the rest apply to its messages.
// It cannot be nested in another input, and a pipeline that has it cannot come from another host.
type Input struct {
	Options []Option
	// Finite says that Read ends with io.EOF. If all of a pipeline's inputs do, its state is by default in memory.
	Finite bool
	// Replayable says that the Reader goes on from its position, so that no sender waits and commits can be fewer.
	Replayable bool
	// StampsTime says that messages have a Time, so that the input allows for some being out of order.
	StampsTime bool
	// New checks the options. It must not connect or start anything, since it is also called for a mere check.
	New func(Config) (Reader, error)
}

// A Reader reads an input's messages. One goroutine calls Start, then Read, and last Close.
type Reader interface {
	// Start gives the last Batch.Position that was committed, or nil. It should not wait for the network,
	// and its error stops the pipeline.
	Start(position []byte) error
	// Read connects if need be, waits for a message or the end of ctx, and returns all that are ready, up to about
	// 2,000 or a megabyte. It returns io.EOF at the end. A Fatal error stops the pipeline; any other is logged, and
	// Read is called again after a pause. A Batch that comes with an error is processed first.
	//
	// The input counts as connected from a Read that succeeds until one that fails, and only then does its silence
	// close windows. So return an empty Batch on connecting.
	Read(ctx context.Context) (Batch, error)
	// Close follows the last Ack.
	Close(ctx context.Context) error
}

// A Batch is what one Read returns. The Reader must not change what it refers to afterwards.
type Batch struct {
	Messages []Message
	// Position, if not nil, is stored in the same commit as the effects of these messages.
	// A Reader that goes on from it has each message counted exactly once.
	Position []byte
	// Ack, if not nil, is called after that commit, in the order of the batches, from another goroutine than Read's.
	// It is never called for a batch that was not committed. It must not block for long.
	Ack func()
}

// A Message is decoded into records as the input's format says. One that cannot be becomes a dead letter.
type Message struct {
	Payload []byte
	// Meta can be read by the pipeline as @name. Outputs do not send it on.
	Meta map[string]string
	// Time is the event time, unless the input has the option time. The zero value is the time of arrival.
	Time time.Time
}

// An Output is a kind of output that the program supplies, through Options.Outputs. Its records wait in the outbox
// until it has taken them, so it gets each at least once, in order.
// A pipeline that has it cannot come from another host.
type Output struct {
	Options []Option
	// New checks the options. It must not connect or start anything, since it is also called for a mere check.
	New func(Config) (Writer, error)
}

// A Writer delivers an output's records. One goroutine uses it.
type Writer interface {
	// Write connects if need be, and returns once the records are safe with the receiver, or ctx has ended.
	// It keeps no reference to them. With an error, n says how many of the first are safe. An error from Refuse then
	// makes a dead letter of records[n], and one from Fatal stops the pipeline. After any other, Write is called again
	// with the rest, after a pause.
	Write(ctx context.Context, records []Record) (n int, err error)
	Close(ctx context.Context) error
}

// A Record is a result on its way to an output.
type Record struct {
	// ID is the record's brume_id, which is the same when it is written again, and which no other record has.
	ID  string
	Key []byte
	// Payload is encoded as the output's format, fields and id_field say.
	Payload []byte
	// Meta has the first value of each name.
	Meta map[string]string
	Time time.Time
}

// Fatal marks an error of a Reader or Writer that trying again cannot cure.
func Fatal(err error) error { return stream.Fatal(err) }

// Refuse marks an error of Write which says that the receiver will never take one record, such as one too large.
func Refuse(err error) error { return &stream.Refusal{Cause: err} }

// An Option is one key of a component's table. Load reports one that is unknown, missing or of another type.
type Option struct {
	Name     string
	Type     OptionType
	Required bool
	// Help is a sentence, which is shown when a required option is missing.
	Help string
}

// An OptionType names the method of Config that reads an option.
type OptionType uint8

// The types of options.
const (
	TextOption OptionType = iota
	TextsOption
	IntOption
	FloatOption
	BoolOption
	DurationOption
)

// A Config is one node's options, with their variables replaced. One that is not set has the zero value.
// To read an option as another type than it was declared with is an error of Load.
type Config struct {
	// Node is the name of the input or output in the pipeline.
	Node string
	// Dir is the folder of the pipeline file, at which relative paths should start.
	Dir string
	// Log names the pipeline and the node.
	Log *slog.Logger

	options *connector.Options
}

// Has reports whether an option is set.
func (c Config) Has(option string) bool { return c.options.Conf.Contains(option) }

// Text reads a TextOption.
func (c Config) Text(option string) string { return c.options.Text(option) }

// Texts reads a TextsOption, which is written as a list or as one text.
func (c Config) Texts(option string) []string { return c.options.Texts(option) }

// Int reads an IntOption.
func (c Config) Int(option string) int {
	return connector.Read(c.options, c.options.Conf.FieldInt, option)
}

// Float reads a FloatOption.
func (c Config) Float(option string) float64 {
	return connector.Read(c.options, c.options.Conf.FieldFloat, option)
}

// Bool reads a BoolOption.
func (c Config) Bool(option string) bool { return c.options.Flag(option) }

// Duration reads a DurationOption, such as "1.5s" or "7d".
func (c Config) Duration(option string) time.Duration {
	return connector.Read(c.options, c.options.Conf.FieldDuration, option)
}

// Errorf returns an error for New, which Load reports with the option's file and line.
func (c Config) Errorf(option, format string, args ...any) error {
	return &connector.OptionError{Option: option, Err: fmt.Errorf(format, args...)}
}
