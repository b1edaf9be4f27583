package fog

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// pace is the time between two readings.
const pace = 10 * time.Millisecond

const readingsTopic, channelTopic = "readings", "brume.fog.edges.cloud"

// A trial is what one arrangement gave.
type trial struct {
	// born has the time of each paced reading.
	born    []time.Time
	link    linkCounts
	results lab.Lines
}

// batches runs a process at the end of each period, on that period's readings and the earlier runs' state.
func (f *experiment) batches(period time.Duration) func(*trial) error {
	return func(r *trial) error {
		run := func(command func(string, ...string) *exec.Cmd, readings []lab.Reading) error {
			name := fmt.Sprintf("batch-%v-%d.jsonl", period, readings[0].Index)
			if _, err := f.AppendReadings(name, slices.Values(readings)); err != nil {
				return err
			}
			cmd := lab.WithEnv(command("batch"), "BATCH="+name)
			cmd.Stdout = &r.results
			_, err := f.Measure(cmd)
			return err
		}
		if err := run(f.Fresh, f.warmUp); err != nil {
			return err
		}
		began := time.Now()
		for i := range f.paced {
			r.born = append(r.born, began.Add(time.Duration(i)*pace))
		}
		due := began
		for readings := range slices.Chunk(f.paced, int(period/pace)) {
			due = due.Add(period)
			if err := f.Sleep(time.Until(due)); err != nil {
				return err
			}
			if err := run(f.Resume, readings); err != nil {
				return err
			}
		}
		return nil
	}
}

// broker starts a broker with the example's topics. The caller closes it.
func (f *experiment) broker(options rig.KafkaOptions) (*lab.KafkaBroker, error) {
	k, err := f.Kafka(1, options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(k.CreateTopic(readingsTopic, 1), k.CreateTopic(channelTopic, 1)); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// streaming runs the whole pipeline at the site.
func (f *experiment) streaming(r *trial) error {
	site, err := f.broker(rig.KafkaOptions{})
	if err != nil {
		return err
	}
	defer site.Close()
	return f.stream(r, site, &linkMeter{}, lab.WithEnv(f.Fresh("fog"), "SITE="+site.Seeds()))
}

// overLink has the replicator carry the readings to the whole pipeline, or the channel from one part to the other.
func (f *experiment) overLink(delay time.Duration, split bool) func(*trial) error {
	return func(r *trial) error {
		site, err := f.broker(rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer site.Close()
		cloud, err := f.broker(rig.KafkaOptions{Proxied: true})
		if err != nil {
			return err
		}
		defer cloud.Close()
		var meter linkMeter
		cloud.Proxy.SetDistance(rig.Distance{Delay: delay, Far: meter.far})
		replicator := lab.WithEnv(f.Fresh("replicate"), "SITE="+site.Seeds(), "CLOUD="+cloud.Seeds())
		if !split {
			return f.stream(r, site, &meter, lab.WithEnv(replicator, "TOPIC="+readingsTopic),
				lab.WithEnv(f.Fresh("fog"), "SITE="+cloud.Seeds()))
		}
		return f.stream(r, site, &meter, lab.WithEnv(replicator, "TOPIC="+channelTopic),
			lab.WithEnv(f.Fresh("parts/site"), "SITE="+site.Seeds(), "BRUME_VIA=kafka://"+site.Seeds()),
			lab.WithEnv(f.Fresh("parts/cloud"), "BRUME_VIA=kafka://"+cloud.Seeds()))
	}
}

// stream starts the commands, of which the last prints the results, and sends the readings to the site's broker.
func (f *experiment) stream(r *trial, site *lab.KafkaBroker, meter *linkMeter, commands ...*exec.Cmd) error {
	commands[len(commands)-1].Stdout = &r.results
	var running []*rig.Process
	for _, cmd := range commands {
		p, err := rig.Start(cmd)
		if err != nil {
			return err
		}
		defer p.Kill()
		running = append(running, p)
	}
	last := running[len(running)-1]
	var halted error
	err := site.Publish(readingsTopic, func(yield func(lab.Reading) bool) {
		for _, reading := range f.warmUp {
			if !yield(reading) {
				return
			}
		}
		halted = f.Await(last, "results", r.results.Count, 1)
		_, _ = meter.take() // Start-up does not count. An error comes again below.
		began := time.Now()
		for i, reading := range f.paced {
			if halted = errors.Join(halted, f.Sleep(time.Until(began.Add(time.Duration(i)*pace)))); halted != nil {
				return
			}
			if r.born = append(r.born, time.Now()); !yield(reading) {
				return
			}
		}
	})
	if err := errors.Join(halted, err); err != nil {
		return err
	}
	if err := f.Await(last, "results", r.results.Count, len(f.want)); err != nil {
		return err
	}
	if r.link, err = meter.take(); err != nil {
		return fmt.Errorf("reading the link: %w", err)
	}
	for _, p := range running {
		if err := lab.Terminate(p); err != nil {
			return err
		}
	}
	return nil
}
