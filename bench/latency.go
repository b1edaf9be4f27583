package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// pace is the time between two readings while latency is measured.
const pace = 10 * time.Millisecond

// latency prints how long each relay takes from a reading's publisher to its result's subscriber, and sets the target.
func (r *race) latency() error {
	rows, medians := [][]string{{"Latency at 100 records a second", "Samples", "Mean", "Median", "p99"}}, []float64{}
	add := func(name string, samples []float64) {
		rows = append(rows, []string{
			name, lab.Grouped(len(samples)), lab.InMillis.Format(mean(samples)),
			lab.InMillis.Format(lab.Median(samples)),
			lab.InMillis.Format(lab.Quantile(samples, 0.99)),
		})
		medians = append(medians, lab.Median(samples))
	}
	for _, relay := range r.relays {
		lab.Progress("latency of %s", relay.name)
		samples, err := r.delays(relay)
		if err != nil {
			return fmt.Errorf("%s: %w", relay.name, err)
		}
		if add(relay.name, samples); relay.name == kafkaStore {
			r.AtMost("Mean turnaround with state in Kafka", mean(samples), 7, lab.InMillis)
		}
	}
	commits, err := commitTimes(r.Lab, max(*r.paced/2, 1))
	if err != nil {
		return err
	}
	add("A small commit on this disk", commits)
	r.Table(rows)
	r.AtMost("Median latency above the bare client's and a commit",
		medians[0]-medians[1]-lab.Median(commits), 1, lab.InMillis)
	return nil
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// delays returns milliseconds.
func (r *race) delays(relay relay) ([]float64, error) {
	p := lab.DEBSPlant(r.Seed)
	p.ChangeEvery = 1
	// Each machine's first reading is a baseline, and its second shows that the relay is ready.
	warmUp := 2 * p.Machines
	readings := p.Readings(warmUp + *r.paced)
	reader := rig.UniqueName("relay")
	topic, err := r.broker.NewTopic(reader)
	if err != nil {
		return nil, err
	}
	g, err := r.start(relay, route{from: topic, reader: reader})
	if err != nil {
		return nil, err
	}
	defer g.stop()

	var sent []time.Time
	var halted error
	tick := time.NewTicker(pace)
	defer tick.Stop()
	err = r.broker.Publish(topic, func(yield func(lab.Reading) bool) {
		for reading := range readings {
			if reading.Index == warmUp {
				halted = r.Await(g.Process, "results", g.results.Count, warmUp-p.Machines)
			}
			if halted = errors.Join(halted, r.Ctx.Err()); halted != nil {
				return
			}
			if reading.Index >= warmUp {
				<-tick.C
			}
			if sent = append(sent, time.Now()); !yield(reading) {
				return
			}
		}
	})
	if err := errors.Join(halted, err); err != nil {
		return nil, err
	}
	if err := r.finish(g, lab.ChangesIn(readings, 1), spellChange); err != nil {
		return nil, err
	}

	var delays []float64
	messages, arrivals := g.results.Received()
	for i, m := range messages {
		var c lab.Change
		if err := json.Unmarshal(m.Payload, &c); err != nil {
			return nil, err
		}
		if index := int(c.Time.Sub(lab.PlantStart) / p.Step); index >= warmUp {
			delays = append(delays, lab.Millis(arrivals[i].Sub(sent[index])))
		}
	}
	return delays, nil
}

// commitTimes returns the milliseconds that it takes to write one page and sync it, n times at the pace,
// on the disk that has Brume's state.
func commitTimes(l *lab.Lab, n int) (samples []float64, err error) {
	file, err := os.Create(l.Path("commits"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tick := time.NewTicker(pace)
	defer tick.Stop()
	page := make([]byte, 4096)
	for i := 0; i < n && err == nil; i++ {
		<-tick.C
		began := time.Now()
		_, err = file.Write(page)
		err = errors.Join(err, file.Sync(), l.Ctx.Err())
		samples = append(samples, lab.Millis(time.Since(began)))
	}
	return samples, err
}
