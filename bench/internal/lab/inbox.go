package lab

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// An Inbox collects a topic's messages, and when they came.
type Inbox struct {
	Topic string
	Stop  func()

	mu       sync.Mutex
	Messages []Message
	arrivals []time.Time
}

// NewInbox makes a topic and collects what is written to it. The caller stops it.
func NewInbox(b Broker) (*Inbox, error) {
	topic, err := b.NewTopic()
	if err != nil {
		return nil, err
	}
	in := &Inbox{Topic: topic}
	in.Stop, err = b.Subscribe(topic, func(m Message) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.Messages, in.arrivals = append(in.Messages, m), append(in.arrivals, time.Now())
	})
	return in, err
}

func (in *Inbox) Received() ([]Message, []time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.Messages, in.arrivals
}

func (in *Inbox) Count() int {
	messages, _ := in.Received()
	return len(messages)
}

// DistinctIDs returns a function that counts the brume_ids in an inbox.
func DistinctIDs(in *Inbox) func() int {
	ids, read := map[string]bool{}, 0
	return func() int {
		messages, _ := in.Received()
		for ; read < len(messages); read++ {
			ids[messages[read].ID] = true
		}
		return len(ids)
	}
}

// Flush stops an inbox once it has everything that Brume sent, late repeats included. It publishes a marker for
// each machine, and so to each partition that has results, waits for the markers, and removes them.
func (l *Lab) Flush(b Broker, in *Inbox) error {
	p := DEBSPlant(l.Seed)
	if err := b.Publish(in.Topic, p.Readings(p.Machines)); err != nil {
		return err
	}
	isMarker := func(m Message) bool { return bytes.HasPrefix(m.Payload, []byte(`{"ts"`)) }
	markers, read := 0, 0
	if !rig.Until(func() bool {
		messages, _ := in.Received()
		for ; read < len(messages); read++ {
			if isMarker(messages[read]) {
				markers++
			}
		}
		return markers >= p.Machines || l.Ctx.Err() != nil
	}) {
		return errors.New("a subscriber never got to the end of its topic")
	}
	in.Stop()
	in.Messages, in.arrivals = slices.DeleteFunc(in.Messages, isMarker), nil
	return l.Ctx.Err()
}
