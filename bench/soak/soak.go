// Package soak runs one process for a long time under load, swaps, reloads and outages, and watches it for leaks.
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	roundTime = 20 * time.Second
	// fewestRounds leaves six between the quarters that are compared.
	fewestRounds = 12
	// outageTime is long enough for some attempts to reconnect to fail.
	outageTime = time.Second
)

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	length := flags.Duration("for", 20*time.Minute, "how long to go on")
	rate := lab.Count(flags, "rate", 100, "readings a second into each of the three inputs")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		return (&trial{Lab: l}).run(*length, *rate)
	}
}

// A trial is one process that is fed, changed and cut off in rounds that are all alike.
type trial struct {
	*lab.Lab
	brume *rig.Process
	url   string
	api   *client.Client
	wasm  []byte

	mqtt  *lab.MQTTBroker
	kafka *lab.KafkaBroker
	// publishing is held to publish and during an outage, so that no reading is lost on its way in.
	publishing sync.Mutex

	load
}

func (s *trial) run(length time.Duration, rate int) (err error) {
	if s.mqtt, err = s.ProxiedMosquitto(); err != nil {
		return err
	}
	defer s.mqtt.Close()
	if s.kafka, err = s.Kafka(1, rig.KafkaOptions{Proxied: true}); err != nil {
		return err
	}
	defer s.kafka.Close()
	defer s.closeInboxes()
	if err := errors.Join(s.writePipelines(), s.start()); err != nil {
		return err
	}
	defer func() { s.brume.Kill(); _ = s.Write("soak.log", "%s", &s.brume.Stderr) }() // It is only for -keep.

	ctx, stopFeeding := context.WithCancel(s.Ctx)
	fed := make(chan error, 1)
	go func() { fed <- s.feed(ctx, rate) }()
	began := time.Now()
	rounds, err := s.rounds(length)
	stopFeeding()
	if err = errors.Join(err, <-fed); err != nil {
		return err
	}
	if err := s.finish(); err != nil {
		return err
	}
	s.Say("%d rounds in %s, each with a swap, four rescales, two reloads and an outage of each broker.\n"+
		"%s synthetic readings went into each of MQTT, Kafka and a file, and all five outputs are right.",
		len(rounds), time.Since(began).Round(time.Second), lab.Grouped(s.published.Load()))
	checkGrowth(&s.Report, rounds)
	code, _ := lab.DiskUse(s.Path("cache"))
	s.AtMost("Compiled code on disk", lab.MiB(code), 256, lab.InMiB)
	return nil
}

func (s *trial) start() error {
	addr, err := rig.FreeAddr()
	if err != nil {
		return err
	}
	s.url = "http://" + addr
	if s.api, err = client.New(client.Options{URL: s.url, Token: lab.APIToken}); err != nil {
		return err
	}
	if s.wasm, err = os.ReadFile(s.Path("tally.wasm")); err != nil {
		return err
	}
	cmd := s.Command(s.Brume, "run", "--state", s.State("soak"), "up.toml", "down.toml")
	if s.brume, err = rig.Start(lab.Listening(cmd, addr)); err != nil {
		return err
	}
	// The port is taken first, and answers once the pipelines run.
	if !rig.Until(func() bool {
		_, err = s.api.Pipelines(s.Ctx)
		return err == nil || s.Ctx.Err() != nil
	}) || err != nil {
		s.brume.Kill()
		return fmt.Errorf("%w%s", err, lab.LastWords(s.brume))
	}
	return nil
}

// rounds returns the process's usage at the end of each. On a busy machine they take longer, so there are fewer.
func (s *trial) rounds(length time.Duration) (all []usage, err error) {
	each := min(roundTime, length/fewestRounds)
	for began := time.Now(); len(all) < fewestRounds || time.Since(began) < length; {
		round, end := len(all), time.Now().Add(each)
		if err := s.disturb(round); err != nil {
			return nil, fmt.Errorf("round %d: %w%s", round+1, err, lab.LastWords(s.brume))
		}
		held, err := s.leastUsage(end)
		if err != nil {
			return nil, fmt.Errorf("round %d: %w%s", round+1, err, lab.LastWords(s.brume))
		}
		lab.Progress("round %d, after %s: %s", round+1, time.Since(began).Round(time.Second), held)
		all = append(all, held)
	}
	return all, nil
}

// disturb makes each kind of change, and returns when the results have caught up.
func (s *trial) disturb(round int) error {
	if err := s.rotateFiles(); err != nil {
		return err
	}
	pipelines := []string{"up", "down"}
	for i, name := range pipelines {
		if _, err := s.api.Rescale(s.Ctx, name, "job", 3); err != nil {
			return err
		}
		if round%len(pipelines) == i {
			if _, err := s.api.Swap(s.Ctx, name, "job", lab.ModuleVersion(s.wasm, round)); err != nil {
				return err
			}
		}
		if _, err := s.api.Rescale(s.Ctx, name, "job", 1); err != nil {
			return err
		}
		if _, err := s.api.Reload(s.Ctx, name); err != nil {
			return err
		}
	}
	if err := s.outages(); err != nil {
		return err
	}
	return s.catchUp()
}

func (s *trial) outages() error {
	s.publishing.Lock()
	defer s.publishing.Unlock()
	s.kafka.Proxy.Refuse()
	s.mqtt.Proxy.Refuse()
	err := s.Sleep(outageTime)
	s.kafka.Proxy.Resume()
	defer s.mqtt.Proxy.Resume()
	return errors.Join(err, s.mqtt.Restart())
}

// finish has the last of the file read, stops Brume, and checks all results.
func (s *trial) finish() error {
	if err := s.rotateFiles(); err != nil {
		return err
	}
	if _, err := s.api.Reload(s.Ctx, "up"); err != nil {
		return err
	}
	if err := s.catchUp(); err != nil {
		return err
	}
	if err := lab.Terminate(s.brume); err != nil {
		return err
	}
	return s.check()
}
