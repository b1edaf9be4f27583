package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	soakRound = 20 * time.Second
	// fewestRounds leaves six between the quarters that are compared.
	fewestRounds = 12
	// outageTime is long enough for some attempts to reconnect to fail.
	outageTime = time.Second
)

func soak(flags *flag.FlagSet) func(*lab) error {
	length := flags.Duration("for", 20*time.Minute, "how long to go on")
	rate := count(flags, "rate", 100, "readings a second into each of the three inputs")
	return func(l *lab) error {
		if err := l.module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		return (&soaking{lab: l}).run(*length, *rate)
	}
}

// A soaking is one process that is fed, changed and cut off in rounds that are all alike.
type soaking struct {
	*lab
	brume *rig.Process
	url   string
	api   *client.Client
	wasm  []byte

	mqtt     *mqttBroker
	mqttLink *rig.Proxy
	kafka    *kafkaBroker
	// steady is held to publish and during an outage, so that the input itself is beyond doubt.
	steady sync.Mutex

	soakLoad
}

func (s *soaking) run(length time.Duration, rate int) (err error) {
	if s.mqtt, err = s.mosquitto(true); err != nil {
		return err
	}
	defer s.mqtt.Close()
	if s.mqttLink, err = rig.NewProxy(s.mqtt.Addr); err != nil {
		return err
	}
	defer s.mqttLink.Close()
	s.mqtt.brumeAddr = s.mqttLink.Addr
	if s.kafka, err = s.lab.kafka(1, rig.KafkaOptions{Proxied: true}); err != nil {
		return err
	}
	defer s.kafka.Close()
	defer s.closeInboxes()
	if err := errors.Join(s.writePipelines(), s.start()); err != nil {
		return err
	}
	defer func() { s.brume.Kill(); _ = s.write("soak.log", "%s", &s.brume.Stderr) }() // It is only for -keep.

	ctx, stopFeeding := context.WithCancel(s.ctx)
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
	s.say("%d rounds in %s, each with a swap, four rescales, two reloads and an outage of each broker.\n"+
		"%s synthetic readings went into each of MQTT, Kafka and a file, and all five outputs are right.",
		len(rounds), time.Since(began).Round(time.Second), grouped(s.published.Load()))
	s.flat(rounds)
	s.atMost("Compiled code on disk", mib(diskUse(s.path("cache"))), 256, inMiB)
	return nil
}

func (s *soaking) start() error {
	addr, err := rig.FreeAddr()
	if err != nil {
		return err
	}
	s.url = "http://" + addr
	if s.api, err = client.New(client.Options{URL: s.url, Token: apiToken}); err != nil {
		return err
	}
	if s.wasm, err = os.ReadFile(s.path("tally.wasm")); err != nil {
		return err
	}
	if s.brume, err = rig.Start(listening(s.command(s.lab.brume, "run", "--state", s.state("soak"), "up.toml",
		"down.toml"), addr)); err != nil {
		return err
	}
	// The port is taken first, and answers once the pipelines run.
	if !rig.Until(func() bool {
		_, err = s.api.Pipelines(s.ctx)
		return err == nil || s.ctx.Err() != nil
	}) || err != nil {
		s.brume.Kill()
		return fmt.Errorf("%w%s", err, lastWords(s.brume))
	}
	return nil
}

// rounds returns what the process held at the end of each. On a busy machine they take longer, so there are fewer.
func (s *soaking) rounds(length time.Duration) (all []holdings, err error) {
	each := min(soakRound, length/fewestRounds)
	for began := time.Now(); len(all) < fewestRounds || time.Since(began) < length; {
		round, end := len(all), time.Now().Add(each)
		if err := s.disturb(round); err != nil {
			return nil, fmt.Errorf("round %d: %w%s", round+1, err, lastWords(s.brume))
		}
		held, err := s.leastHeld(end)
		if err != nil {
			return nil, fmt.Errorf("round %d: %w%s", round+1, err, lastWords(s.brume))
		}
		progress("round %d, after %s: %s", round+1, time.Since(began).Round(time.Second), held)
		all = append(all, held)
	}
	return all, nil
}

// disturb makes each kind of change, and returns when the results have caught up.
func (s *soaking) disturb(round int) error {
	if err := s.turnFiles(); err != nil {
		return err
	}
	pipelines := []string{"up", "down"}
	for i, name := range pipelines {
		if _, err := s.api.Rescale(s.ctx, name, "job", 3); err != nil {
			return err
		}
		if round%len(pipelines) == i {
			if _, err := s.api.Swap(s.ctx, name, "job", moduleVersion(s.wasm, round)); err != nil {
				return err
			}
		}
		if _, err := s.api.Rescale(s.ctx, name, "job", 1); err != nil {
			return err
		}
		if _, err := s.api.Reload(s.ctx, name); err != nil {
			return err
		}
	}
	if err := s.outages(); err != nil {
		return err
	}
	return s.catchUp()
}

func (s *soaking) outages() error {
	s.steady.Lock()
	defer s.steady.Unlock()
	s.kafka.Proxy.Refuse()
	s.mqttLink.Refuse()
	err := s.sleep(outageTime)
	s.kafka.Proxy.Resume()
	defer s.mqttLink.Resume()
	return errors.Join(err, s.mqtt.Restart())
}

// finish has the last of the file read, stops Brume, and checks all results.
func (s *soaking) finish() error {
	if err := s.turnFiles(); err != nil {
		return err
	}
	if _, err := s.api.Reload(s.ctx, "up"); err != nil {
		return err
	}
	if err := s.catchUp(); err != nil {
		return err
	}
	if status, err := s.brume.Stop(syscall.SIGTERM); err != nil || status != 0 {
		return errors.Join(err, ended(s.brume))
	}
	return s.check()
}
