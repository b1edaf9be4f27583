package main

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

const fogReadings, fogChannel = "readings", "brume.fog.edges.cloud"

// A fogRun is what one arrangement gave. It is the standard output of the processes that print results.
type fogRun struct {
	// born has the time of each paced reading.
	born []time.Time
	link linkCounts

	mu       sync.Mutex
	partial  []byte
	results  []string
	arrivals []time.Time
}

func (r *fogRun) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.partial = append(r.partial, p...); ; {
		line, rest, ok := bytes.Cut(r.partial, []byte("\n"))
		if !ok {
			return len(p), nil
		}
		r.partial, r.results, r.arrivals = rest, append(r.results, string(line)), append(r.arrivals, time.Now())
	}
}

func (r *fogRun) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.results)
}

func withEnv(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// batches runs a process at the end of each period, on a file of that period's readings and the state of the runs
// before.
func (f *fogLab) batches(period time.Duration) func(*fogRun) error {
	return func(r *fogRun) error {
		run := func(command func(string, ...string) *exec.Cmd, readings []reading) error {
			name := fmt.Sprintf("batch-%v-%d.jsonl", period, readings[0].index)
			if _, err := f.appendReadings(name, slices.Values(readings)); err != nil {
				return err
			}
			cmd := withEnv(command("batch"), "BATCH="+name)
			cmd.Stdout = r
			_, err := f.measure(cmd)
			return err
		}
		if err := run(f.fresh, f.warmUp); err != nil {
			return err
		}
		began := time.Now()
		for i := range f.paced {
			r.born = append(r.born, began.Add(time.Duration(i)*pace))
		}
		due := began
		for readings := range slices.Chunk(f.paced, int(period/pace)) {
			due = due.Add(period)
			if err := f.sleep(time.Until(due)); err != nil {
				return err
			}
			if err := run(f.resume, readings); err != nil {
				return err
			}
		}
		return nil
	}
}

// fogKafka starts a broker with the example's topics. The caller closes it.
func (f *fogLab) fogKafka(options rig.KafkaOptions) (*kafkaBroker, error) {
	k, err := f.kafka(1, options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(k.CreateTopic(fogReadings, 1), k.CreateTopic(fogChannel, 1)); err != nil {
		k.Close()
		return nil, err
	}
	return k, nil
}

// streaming runs the whole pipeline at the site.
func (f *fogLab) streaming(r *fogRun) error {
	site, err := f.fogKafka(rig.KafkaOptions{})
	if err != nil {
		return err
	}
	defer site.Close()
	return f.stream(r, site, &linkMeter{}, withEnv(f.fresh("fog"), "SITE="+site.Seeds()))
}

// overLink has the replicator carry the readings to the whole pipeline, or the channel from one part to the other.
func (f *fogLab) overLink(delay time.Duration, split bool) func(*fogRun) error {
	return func(r *fogRun) error {
		site, err := f.fogKafka(rig.KafkaOptions{})
		if err != nil {
			return err
		}
		defer site.Close()
		cloud, err := f.fogKafka(rig.KafkaOptions{Proxied: true})
		if err != nil {
			return err
		}
		defer cloud.Close()
		var meter linkMeter
		cloud.Proxy.SetDistance(rig.Distance{Delay: delay, Far: meter.far})
		replicator := withEnv(f.fresh("replicate"), "SITE="+site.Seeds(), "CLOUD="+cloud.Seeds())
		if !split {
			return f.stream(r, site, &meter, withEnv(replicator, "TOPIC="+fogReadings),
				withEnv(f.fresh("fog"), "SITE="+cloud.Seeds()))
		}
		return f.stream(r, site, &meter, withEnv(replicator, "TOPIC="+fogChannel),
			withEnv(f.fresh("parts/site"), "SITE="+site.Seeds(), "BRUME_VIA=kafka://"+site.Seeds()),
			withEnv(f.fresh("parts/cloud"), "BRUME_VIA=kafka://"+cloud.Seeds()))
	}
}

// stream starts the commands, of which the last prints the results, and sends the readings to the site's broker.
func (f *fogLab) stream(r *fogRun, site *kafkaBroker, meter *linkMeter, commands ...*exec.Cmd) error {
	commands[len(commands)-1].Stdout = r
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
	err := site.publish(fogReadings, func(yield func(reading) bool) {
		for _, reading := range f.warmUp {
			if !yield(reading) {
				return
			}
		}
		halted = f.await(last, "results", r.count, 1)
		_, _ = meter.take() // Start-up does not count. An error comes again below.
		began := time.Now()
		for i, reading := range f.paced {
			if halted = errors.Join(halted, f.sleep(time.Until(began.Add(time.Duration(i)*pace)))); halted != nil {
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
	if err := f.await(last, "results", r.count, len(f.want)); err != nil {
		return err
	}
	if r.link, err = meter.take(); err != nil {
		return fmt.Errorf("reading the link: %w", err)
	}
	for _, p := range running {
		if status, err := p.Stop(syscall.SIGTERM); err != nil || status != 0 {
			return errors.Join(err, ended(p))
		}
	}
	return nil
}
