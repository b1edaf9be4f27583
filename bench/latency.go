package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/brume-edge/brume/internal/rig"
)

// pace is the time between two readings while latency is measured.
const pace = 10 * time.Millisecond

// latency prints how long each relay takes from a reading's publisher to its result's subscriber, and sets the target.
func (r *race) latency() error {
	rows, medians := [][]string{{"Latency at 100 records a second", "Samples", "Mean", "Median", "p99"}}, []float64{}
	add := func(name string, samples []float64) {
		rows = append(rows, []string{
			name, grouped(len(samples)), inMillis.format(mean(samples)), inMillis.format(median(samples)),
			inMillis.format(quantile(samples, 0.99)),
		})
		medians = append(medians, median(samples))
	}
	for _, relay := range r.relays {
		progress("latency of %s", relay.name)
		samples, err := r.delays(relay)
		if err != nil {
			return fmt.Errorf("%s: %w", relay.name, err)
		}
		if add(relay.name, samples); relay.name == kafkaStore {
			r.atMost("Mean turnaround with state in Kafka", mean(samples), 7, inMillis)
		}
	}
	commits, err := r.commitTimes(max(*r.paced/2, 1))
	if err != nil {
		return err
	}
	add("A small commit on this disk", commits)
	r.table(rows)
	r.atMost("Median latency above the bare client's and a commit", medians[0]-medians[1]-median(commits), 1, inMillis)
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
	p := debsPlant(r.seed)
	p.changeEvery = 1
	// Each machine's first reading is a baseline, and its second shows that the relay is ready.
	warmUp := 2 * p.machines
	readings := p.readings(warmUp + *r.paced)
	reader := rig.UniqueName("relay")
	topic, err := r.broker.newTopic(reader)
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
	err = r.broker.publish(topic, func(yield func(reading) bool) {
		for reading := range readings {
			if reading.index == warmUp {
				halted = r.await(g.Process, "results", g.results.count, warmUp-p.machines)
			}
			if halted = errors.Join(halted, r.ctx.Err()); halted != nil {
				return
			}
			if reading.index >= warmUp {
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
	if err := r.finish(g, changesIn(readings, 1), spellChange); err != nil {
		return nil, err
	}

	var delays []float64
	messages, arrivals := g.results.received()
	for i, m := range messages {
		var c change
		if err := json.Unmarshal(m.payload, &c); err != nil {
			return nil, err
		}
		if index := int(c.Time.Sub(plantStart) / p.step); index >= warmUp {
			delays = append(delays, millis(arrivals[i].Sub(sent[index])))
		}
	}
	return delays, nil
}

// commitTimes returns the milliseconds that n small bbolt commits take at the pace, on the disk that has Brume's state.
func (l *lab) commitTimes(n int) (samples []float64, err error) {
	db, err := bolt.Open(l.path("commits.db"), 0o600, nil)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	tick := time.NewTicker(pace)
	defer tick.Stop()
	for i := 0; i < n && err == nil; i++ {
		<-tick.C
		began := time.Now()
		err = db.Update(func(tx *bolt.Tx) error {
			b, err := tx.CreateBucketIfNotExists([]byte("state"))
			if err != nil {
				return err
			}
			return b.Put([]byte(strconv.Itoa(i%100)), slices.Repeat([]byte{byte(i)}, 32))
		})
		samples, err = append(samples, millis(time.Since(began))), errors.Join(err, l.ctx.Err())
	}
	return samples, err
}
