package lab

import (
	"iter"
)

// A Broker is MQTT or Kafka, as the benchmarks use both.
type Broker interface {
	// NewTopic makes a topic that keeps its messages for the named readers until they come.
	NewTopic(readers ...string) (string, error)
	// Publish sends each reading as it is yielded, and returns when the broker has them all.
	Publish(topic string, readings iter.Seq[Reading]) error
	// Subscribe calls receive from one goroutine until stop. It outlasts restarts of the broker.
	Subscribe(topic string, receive func(Message)) (stop func(), err error)
	// Input and Output give the component's line of a pipeline file.
	Input(topic, reader string) string
	Output(topic string) string
	// Ordered says whether a topic keeps the order of all its messages, and not only of each key's.
	Ordered() bool
}

type Message struct {
	Payload []byte
	// ID is the brume_id, if there is one.
	ID string
}

const idName = "brume_id"
