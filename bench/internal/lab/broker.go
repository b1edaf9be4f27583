package main

import (
	"iter"
	"sync"
	"time"
)

// A broker is MQTT or Kafka, as the benchmarks use both.
type broker interface {
	// newTopic makes a topic that keeps its messages for the named readers until they come.
	newTopic(readers ...string) (string, error)
	// publish sends each reading as it is yielded, and returns when the broker has them all.
	publish(topic string, readings iter.Seq[reading]) error
	// subscribe calls receive from one goroutine until stop. It outlasts restarts of the broker.
	subscribe(topic string, receive func(message)) (stop func(), err error)
	// input and output give the component's line of a pipeline file.
	input(topic, reader string) string
	output(topic string) string
	// ordered says whether a topic keeps the order of all its messages, and not only of each key's.
	ordered() bool
}

type message struct {
	payload []byte
	// id is the brume_id, if there is one.
	id string
}

const idName = "brume_id"

// An inbox collects a topic's messages, and when they came.
type inbox struct {
	topic string
	stop  func()

	mu       sync.Mutex
	messages []message
	arrivals []time.Time
}

// newInbox makes a topic and collects what is written to it. The caller stops it.
func newInbox(b broker) (topic string, in *inbox, err error) {
	if topic, err = b.newTopic(); err != nil {
		return "", nil, err
	}
	in = &inbox{topic: topic}
	in.stop, err = b.subscribe(topic, func(m message) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.messages, in.arrivals = append(in.messages, m), append(in.arrivals, time.Now())
	})
	return topic, in, err
}

func (in *inbox) received() ([]message, []time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.messages, in.arrivals
}

func (in *inbox) count() int {
	messages, _ := in.received()
	return len(messages)
}
