package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// How far a feed stays ahead of the results. A file's lead must last for a whole life.
const brokerLead, fileLead = 4_000, 40_000

// A feed keeps a pipeline supplied with readings, however fast the machine is.
type feed struct {
	send func(iter.Seq[reading]) error
	done func() int
	lead int
	// halt stops a feed that runs by itself.
	halt func()

	mu      sync.Mutex
	next    func() (reading, bool)
	release func()
	err     error
	fed     atomic.Int64
}

// openFeed returns the input's lines of the pipeline file.
func (o *ordeal) openFeed() (component string, err error) {
	f := &feed{done: o.toFile.count, halt: func() {}}
	var b broker
	switch o.input {
	case "file":
		const name = "file-readings.jsonl"
		f.lead, o.ordered, component = fileLead, true, fmt.Sprintf("file = { paths = [%q] }", name)
		f.send = func(readings iter.Seq[reading]) error {
			_, err := o.appendReadings(name, readings)
			return err
		}
	case "mqtt":
		b = o.mqtt
	case "kafka":
		b = o.kafka
	default:
		return "", errors.New("there is no such input; choose from file, mqtt and kafka")
	}
	if b != nil {
		topic, err := b.newTopic("brume")
		if err != nil {
			return "", err
		}
		f.lead, o.ordered, component = brokerLead, b.ordered(), b.input(topic, "brume")
		f.send = func(readings iter.Seq[reading]) error {
			o.steady.Lock()
			defer o.steady.Unlock()
			return b.publish(topic, readings)
		}
	}
	f.next, f.release = iter.Pull(debsPlant(o.seed).readings(math.MaxInt))
	if o.feed = f; b != nil {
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
		readings := make([]reading, min(short, f.lead))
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

// A lineCounter follows a file that grows. It is safe for concurrent use.
type lineCounter struct {
	path string

	mu    sync.Mutex
	read  int64
	lines int
}

func (c *lineCounter) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, err := os.Open(c.path); err == nil {
		defer file.Close()
		more, _ := io.ReadAll(io.NewSectionReader(file, c.read, 1<<40)) // The next call reads what this one missed.
		c.read += int64(bytes.LastIndexByte(more, '\n') + 1)
		c.lines += bytes.Count(more, []byte("\n"))
	}
	return c.lines
}
