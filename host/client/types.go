// Package client steers running hosts through their HTTP API.
package client

import (
	"encoding/json"
	"time"
)

// A Pipeline is one running pipeline. Its counts start when it is started or reloaded.
type Pipeline struct {
	Name string `json:"name"`
	// State is "running", "paused" or "stopped".
	State string `json:"state"`
	// Pausing says that a pause waits for the end of a batch.
	Pausing bool `json:"pausing,omitempty"`
	// Outcome is "failed" if an error has stopped it, and "finished" if the end of its inputs has.
	Outcome string `json:"outcome,omitempty"`
	// Problems has all that is wrong with it, errors first.
	Problems []Problem `json:"problems,omitempty"`

	UptimeNS int64   `json:"uptime_ns"`
	Latency  Latency `json:"latency_ns"`
	// SetAside counts the failed records that no errors port took.
	SetAside int64 `json:"set_aside"`
	// Lost counts the records that are gone for good, from outboxes, receivers and dead letters. A reload keeps it.
	Lost int64 `json:"lost"`
	// DeadLetters has the number in the store for each node that has any, from earlier runs too.
	DeadLetters map[string]int64 `json:"dead_letters,omitempty"`
	// Bottleneck names the operator or output that limits the pipeline, if one does.
	Bottleneck string `json:"bottleneck,omitempty"`

	Inputs    []Input    `json:"inputs"`
	Operators []Operator `json:"operators"`
	Outputs   []Output   `json:"outputs"`
	// Partitions is set where state is in Kafka. All else is then about this host's partitions alone.
	Partitions []Partition `json:"partitions,omitempty"`
	// Release is set where the pipeline comes from a registry.
	Release *Release `json:"release,omitempty"`
}

// A Partition says which hosts have the state of one partition number.
type Partition struct {
	// Owner is empty while the partition is changing hands. URL is that of its API, if it has one.
	Owner    string   `json:"owner"`
	URL      string   `json:"url,omitempty"`
	Standbys []string `json:"standbys"`
	// Here says that the owner is the host that was asked.
	Here bool `json:"here,omitempty"`
}

// Latency describes the records of the last minute or so, in nanoseconds. With none, it is all zero.
type Latency struct {
	Count int64 `json:"count"`
	Min   int64 `json:"min"`
	Avg   int64 `json:"avg"`
	Max   int64 `json:"max"`
	P50   int64 `json:"p50"`
	P90   int64 `json:"p90"`
	P99   int64 `json:"p99"`
}

// A Flow is a count of records, and how many a second there have been in the last few seconds.
type Flow struct {
	Total int64   `json:"total"`
	Rate  float64 `json:"rate"`
}

// Watermark says how far event time has got at a node. It is absent before the first record, and with one per key.
type Watermark struct {
	Time time.Time `json:"time"`
	// LagNS is how far it is behind the host's clock.
	LagNS int64 `json:"lag_ns"`
}

// An Input is a node that reads.
type Input struct {
	Name      string `json:"name"`
	Component string `json:"component"`
	Connected bool   `json:"connected"`
	// Trouble is the last error, while it lasts.
	Trouble string `json:"trouble,omitempty"`
	In      Flow   `json:"in"`
	Errors  Flow   `json:"errors"`
	Repeats int64  `json:"repeats"`
	// Finished says that it has reached its end. IdleNS is how long it has had no record.
	Finished bool  `json:"finished,omitempty"`
	IdleNS   int64 `json:"idle_ns"`
	// Lag is the number of messages that wait at the source, where it says.
	Lag       *int64     `json:"lag,omitempty"`
	Watermark *Watermark `json:"watermark,omitempty"`
	// Counters has what the input counts itself, such as missed_polls.
	Counters map[string]int64 `json:"counters,omitempty"`
	// Tags is set for an input that reads a machine.
	Tags *Tags `json:"tags,omitempty"`
}

// Tags are what an input has last read from a machine.
type Tags struct {
	// Counts has the number of tags of each quality.
	Counts map[string]int `json:"counts"`
	// Latest has up to 200 of them. If there are more, those that are not good have the first claim.
	Latest []Tag `json:"latest"`
}

// A Tag is one value of a machine.
type Tag struct {
	Name string `json:"name"`
	// Value is null if there is none. One of over 200 bytes is text with its start.
	Value json.RawMessage `json:"value"`
	Time  time.Time       `json:"time,omitzero"`
	// Quality is "good", "uncertain", "bad", or "stale" for the last value from a source that has gone away.
	Quality string `json:"quality"`
	// Trouble says why the tag failed.
	Trouble string `json:"trouble,omitempty"`
}

// An Operator is an actor's node: a splitter, its instances and a merger.
type Operator struct {
	Name string   `json:"name"`
	From []string `json:"from"`
	// Kind is "module", "script", "linked", "mapping" or "processors". Actor is the name that its code gives itself.
	Kind  string   `json:"kind"`
	Actor string   `json:"actor,omitempty"`
	Ports []string `json:"ports"`
	// SHA256 is the digest of the module that runs. Swapped says that this is not the file's, and
	// Candidate is the digest of one that takes over with the next record.
	SHA256    string `json:"sha256,omitempty"`
	Swapped   bool   `json:"swapped,omitempty"`
	Candidate string `json:"candidate,omitempty"`

	Parallelism int `json:"parallelism"`
	// Auto says that this follows the load, and Pinned that it would if a number had not been set through the API.
	Auto   bool `json:"auto,omitempty"`
	Pinned bool `json:"pinned,omitempty"`
	// Busy is the share of the last few seconds that its instances have spent working, from 0 to 1.
	Busy float64 `json:"busy"`
	// Load is the share in which any of them has, and so has kept the pipeline's other operators waiting.
	Load float64 `json:"load"`
	// PerRecordNS is its own time for one record, on average. Unlike Latency, it leaves out all waiting.
	PerRecordNS int64 `json:"per_record_ns"`

	In       Flow             `json:"in"`
	Out      Flow             `json:"out"`
	Errors   Flow             `json:"errors"`
	Late     Flow             `json:"late"`
	Counters map[string]int64 `json:"counters,omitempty"`
	// Cut counts the results that were cut short or missed at a limit of the actor.
	Cut int64 `json:"cut"`
	// Alarms is set for the actors alarm and silence, as of a recent look at what is committed.
	Alarms *Alarms `json:"alarms,omitempty"`

	// StateKeys and StateBytes describe what is committed, as of a recent look.
	StateKeys  int64      `json:"state_keys"`
	StateBytes int64      `json:"state_bytes"`
	Watermark  *Watermark `json:"watermark,omitempty"`

	// Latency is that of the whole operator, and Stretches has its parts.
	Latency   Latency   `json:"latency_ns"`
	Stretches Stretches `json:"stretches_ns"`
}

// Stretches are the parts of an operator's latency.
type Stretches struct {
	Splitter Latency `json:"splitter"`
	Instance Latency `json:"instance"`
	Merger   Latency `json:"merger"`
}

// An Output is a node that delivers.
type Output struct {
	Name      string   `json:"name"`
	Component string   `json:"component"`
	From      []string `json:"from"`
	Connected bool     `json:"connected"`
	Trouble   string   `json:"trouble,omitempty"`
	Out       Flow     `json:"out"`
	// Errors are the records that the receiver has refused.
	Errors Flow `json:"errors"`

	BacklogRecords int64 `json:"backlog_records"`
	BacklogBytes   int64 `json:"backlog_bytes"`
	MaxBacklog     int64 `json:"max_backlog"`
	Dropped        int64 `json:"dropped"`
	Lost           int64 `json:"lost"`
	// Latency lasts from the read to the delivery.
	Latency Latency `json:"latency_ns"`
}

// A Failure is a record that a node could not decode, process or deliver.
type Failure struct {
	At     time.Time `json:"at"`
	Node   string    `json:"node"`
	Error  string    `json:"error"`
	Origin string    `json:"origin,omitempty"`
	Key    string    `json:"key,omitempty"`
	// Payload is the start of the original bytes.
	Payload string `json:"payload,omitempty"`
}

// A Sample is one line of a tap. One with only Dropped, or nothing, keeps a quiet tap alive.
type Sample struct {
	Port string    `json:"port,omitempty"`
	Key  string    `json:"key,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// Record is the payload if that is JSON and not too long. Otherwise Text is its start.
	Record json.RawMessage `json:"record,omitempty"`
	Text   string          `json:"text,omitempty"`
	// Dropped counts the records that the tap has passed over since the last line.
	Dropped int64 `json:"dropped,omitempty"`
}

// A Swap is the answer to a new module.
type Swap struct {
	SHA256 string `json:"sha256"`
	// Running is false if no record has come to try it on. It takes over with the next, unless it traps.
	Running bool `json:"running"`
	// PauseNS is how long taking over held up the pipeline.
	PauseNS int64 `json:"pause_ns"`
}

// A Rescale is a number of instances, and how long changing to it held up the pipeline.
type Rescale struct {
	Parallelism int   `json:"parallelism"`
	PauseNS     int64 `json:"pause_ns"`
}

// OperatorNames is an adapter's list of its operators.
type OperatorNames struct {
	Operators []string `json:"operators"`
}

// A LatencyType chooses one figure of an operator's latency.
type LatencyType string

// The figures that every adapter has.
const (
	Min LatencyType = "min"
	Avg LatencyType = "avg"
	Max LatencyType = "max"
)

// OperatorLatency is an adapter's answer about latency.
type OperatorLatency struct {
	Operator  string      `json:"operator"`
	Type      LatencyType `json:"type"`
	LatencyNS int64       `json:"latency_ns"`
}

// OperatorParallelism is an adapter's answer about parallelism.
type OperatorParallelism struct {
	Operator    string `json:"operator"`
	Parallelism int    `json:"parallelism"`
}

// An Error is the body of every answer that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	// With status 421, Host names the host that has the key that was asked for, and URL its API, where those are known.
	Host string `json:"host,omitempty"`
	URL  string `json:"url,omitempty"`
	// Decisions are those that a refused reload needs.
	Decisions []Decision `json:"decisions,omitempty"`
}

func (e *Error) Error() string { return e.Message }
