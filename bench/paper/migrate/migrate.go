package main

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// movingJob takes the input's and the output's component.
const movingJob = `
[input.readings]
%s
key = "machine"
time = "ts"

[actor.job]
from = ["readings"]
wasm = "tally.wasm"

[output.results]
from = ["job"]
%s
`

const (
	maxMovePause = 250 // ms
	// watchFor is how long the results are watched after a move, and before the next.
	watchFor = 500 * time.Millisecond
)

func migrate(flags *flag.FlagSet) func(*lab) error {
	keys := count(flags, "keys", 100_000, "keys with state")
	rate := count(flags, "rate", 1000, "records a second during the moves")
	moves := count(flags, "moves", 4, "moves, to and fro")
	return func(l *lab) error {
		if err := l.module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		b, err := l.mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		m := &moving{
			lab: l, broker: b, plant: plant{seed: l.seed, machines: *keys, changeEvery: 1000, step: time.Millisecond},
		}
		return m.run(*rate, *moves)
	}
}

// A moving is two hosts that pass one pipeline to and fro.
type moving struct {
	*lab
	broker  *mqttBroker
	plant   plant
	hosts   [2]*rig.Process
	addrs   [2]string
	results *inbox
}

func (m *moving) run(rate, moves int) error {
	in, err := m.broker.newTopic("moving")
	if err != nil {
		return err
	}
	out, results, err := newInbox(m.broker)
	if err != nil {
		return err
	}
	defer results.stop()
	m.results = results
	if err := m.pipeline("moving", movingJob, m.broker.input(in, "moving"), m.broker.output(out)); err != nil {
		return err
	}
	for i, files := range [][]string{{"moving.toml"}, nil} {
		if err := m.start(i, files); err != nil {
			return err
		}
		defer m.hosts[i].Kill()
	}

	feeding, stopFeeding := context.WithCancel(m.ctx)
	defer stopFeeding()
	filled, fed, sent := make(chan struct{}), make(chan error, 1), 0
	go func() { fed <- m.broker.publish(in, m.readings(feeding, filled, rate, &sent)) }()
	progress("filling %s keys", grouped(m.plant.machines))
	if err := m.await(m.hosts[0], "results", results.count, m.plant.machines); err != nil {
		return err
	}
	close(filled)
	if err := m.await(m.hosts[0], "results", results.count, m.plant.machines+rate/2); err != nil {
		return err
	}

	rows := [][]string{{"Move", "Entries", "Whole command", "Pause", "Gap", "Gap undisturbed"}}
	var pauses, gaps []float64
	for i := range moves {
		progress("move %d of %d", i+1, moves)
		s, err := m.move(i%2, 1-i%2)
		if err != nil {
			return err
		}
		pauses, gaps = append(pauses, s.pause), append(gaps, s.gap)
		rows = append(rows, []string{
			fmt.Sprint(i + 1), s.entries, inMillis.format(s.took), inMillis.format(s.pause), inMillis.format(s.gap),
			inMillis.format(s.calm),
		})
	}
	stopFeeding()
	if err := <-fed; err != nil {
		return err
	}
	repeats, err := m.check(m.hosts[moves%2], sent)
	if err != nil {
		return err
	}
	m.say("A Go module with state for %s keys, moved while it gets %s records a second over MQTT.\n"+
		"Its %s results are those of a run that never moved.", grouped(m.plant.machines), grouped(rate), grouped(sent))
	m.table(rows)
	m.under("Longest pause", slices.Max(pauses))
	m.under("Longest gap between two results", slices.Max(gaps))
	m.atMost("Results that came twice", float64(repeats), 0, whole)
	return nil
}

func (m *moving) under(what string, ms float64) {
	m.target(what, "under "+inMillis.format(maxMovePause), inMillis.format(ms), ms < maxMovePause)
}

// start gives a host a state folder and a compile cache of its own.
func (m *moving) start(i int, files []string) (err error) {
	if m.addrs[i], err = rig.FreeAddr(); err != nil {
		return err
	}
	name := fmt.Sprint("host", i)
	cmd := listening(m.command(m.brume, append([]string{"run", "--accept", "--state", m.state(name)}, files...)...),
		m.addrs[i])
	if files == nil {
		cmd.Env = append(cmd.Env, "BRUME_CACHE="+m.path(name+".cache"))
	}
	if m.hosts[i], err = rig.Start(cmd); err != nil {
		return err
	}
	return m.await(m.hosts[i], "starts", func() int {
		return strings.Count(m.hosts[i].Stderr.String(), "listening on")
	}, 1)
}

// readings gives one for each key at once, and after filled more at a rate, until ctx ends. It counts them in sent.
func (m *moving) readings(ctx context.Context, filled <-chan struct{}, rate int, sent *int) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		var began time.Time
		for r := range m.plant.readings(1 << 30) {
			if paced := r.index - m.plant.machines; paced == 0 {
				select {
				case <-filled:
				case <-ctx.Done():
				}
				began = time.Now()
			} else if paced > 0 {
				time.Sleep(time.Until(began.Add(time.Duration(paced) * time.Second / time.Duration(rate))))
			}
			if ctx.Err() != nil || !yield(r) {
				return
			}
			*sent++
		}
	}
}
