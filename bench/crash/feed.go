package crash

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// How far a feed stays ahead of the results. A file's lead must last for a whole run of Brume.
const brokerLead, fileLead = 4_000, 40_000

// A feed keeps a pipeline supplied with readings, however fast the machine is.
type feed struct {
	send func(iter.Seq[lab.Reading]) error
	done func() int
	lead int
	// halt stops a feed that runs by itself.
	halt func()

	mu      sync.Mutex
	next    func() (lab.Reading, bool)
	release func()
	err     error
	fed     atomic.Int64
}

// openFeed returns the input's lines of the pipeline file.
func (t *trial) openFeed() (component string, err error) {
	f := &feed{done: t.toFile.Count, halt: func() {}}
	var b lab.Broker
	switch t.input {
	case "file":
		const name = "file-readings.jsonl"
		f.lead, t.ordered, component = fileLead, true, fmt.Sprintf("file = { paths = [%q] }", name)
		f.send = func(readings iter.Seq[lab.Reading]) error {
			_, err := t.AppendReadings(name, readings)
			return err
		}
	case "mqtt":
		b = t.mqtt
	case "kafka":
		b = t.kafka
	default:
		return "", errors.New("there is no such input; choose from file, mqtt and kafka")
	}
	if b != nil {
		topic, err := b.NewTopic("brume")
		if err != nil {
			return "", err
		}
		f.lead, t.ordered, component = brokerLead, b.Ordered(), b.Input(topic, "brume")
		f.send = func(readings iter.Seq[lab.Reading]) error {
			t.publishing.Lock()
			defer t.publishing.Unlock()
			return b.Publish(topic, readings)
		}
	}
	f.next, f.release = iter.Pull(lab.DEBSPlant(t.Seed).Readings(math.MaxInt))
	if t.feed = f; b != nil {
		f.flow()
	}
	return component, nil
}

// flow tops up until halt.
func (f *feed) flow() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil && f.topUp() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	})
	f.halt = func() { cancel(); running.Wait() }
}

// topUp restores the lead. It returns the feed's first error, from then on.
func (f *feed) topUp() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if short := f.done() + f.lead - f.count(); f.err == nil && short > 0 {
		readings := make([]lab.Reading, min(short, f.lead))
		for i := range readings {
			readings[i], _ = f.next()
		}
		f.fed.Add(int64(len(readings)))
		f.err = f.send(slices.Values(readings))
	}
	return f.err
}

func (f *feed) count() int { return int(f.fed.Load()) }

// close returns the feed's first error. It may be called again.
func (f *feed) close() error {
	f.halt()
	f.release()
	return f.err
}
