// Package migrate moves a pipeline between two hosts under load, and measures the pause. State migration is one of
// the techniques in Samarev (2023).
package migrate

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	maxMovePause = 250 // ms
	// watchFor is how long the results are watched after a move, and before the next.
	watchFor = 500 * time.Millisecond
)

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	keys := lab.Count(flags, "keys", 100_000, "keys with state")
	rate := lab.Count(flags, "rate", 1000, "records a second during the moves")
	moves := lab.Count(flags, "moves", 4, "moves, to and fro")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		b, err := l.Mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		m := &trial{
			Lab: l, broker: b, plant: lab.Plant{
				Seed: l.Seed, Machines: *keys, ChangeEvery: 1000, Step: time.Millisecond,
			},
		}
		return m.run(*rate, *moves)
	}
}

// A trial is two hosts that pass one pipeline to and fro.
type trial struct {
	*lab.Lab
	broker  *lab.MQTTBroker
	plant   lab.Plant
	hosts   [2]*rig.Process
	addrs   [2]string
	results *lab.Inbox
}

func (m *trial) run(rate, moves int) error {
	in, err := m.broker.NewTopic("moving")
	if err != nil {
		return err
	}
	results, err := lab.NewInbox(m.broker)
	if err != nil {
		return err
	}
	defer results.Stop()
	m.results = results
	input, output := m.broker.Input(in, "moving"), m.broker.Output(results.Topic)
	if err := m.Pipeline("moving", lab.Job, input, lab.TallyActor, output); err != nil {
		return err
	}
	for i, files := range [][]string{{"moving.toml"}, nil} {
		if err := m.start(i, files); err != nil {
			return err
		}
		defer m.hosts[i].Kill()
	}

	feeding, stopFeeding := context.WithCancel(m.Ctx)
	defer stopFeeding()
	filled, fed, sent := make(chan struct{}), make(chan error, 1), 0
	go func() { fed <- m.broker.Publish(in, m.readings(feeding, filled, rate, &sent)) }()
	lab.Progress("filling %s keys", lab.Grouped(m.plant.Machines))
	if err := m.Await(m.hosts[0], "results", results.Count, m.plant.Machines); err != nil {
		return err
	}
	close(filled)
	if err := m.Await(m.hosts[0], "results", results.Count, m.plant.Machines+rate/2); err != nil {
		return err
	}

	rows := [][]string{{"Move", "Entries", "Whole command", "Pause", "Gap", "Gap undisturbed"}}
	var pauses, gaps []float64
	for i := range moves {
		lab.Progress("move %d of %d", i+1, moves)
		s, err := m.move(i%2, 1-i%2)
		if err != nil {
			return err
		}
		pauses, gaps = append(pauses, s.pause), append(gaps, s.gap)
		rows = append(rows, []string{
			fmt.Sprint(i + 1), s.entries, lab.InMillis.Format(s.took), lab.InMillis.Format(s.pause),
			lab.InMillis.Format(s.gap),
			lab.InMillis.Format(s.calm),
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
	m.Say("A Go module with state for %s keys, moved while it gets %s records a second over MQTT.\n"+
		"Its %s results are those of a run that never moved.",
		lab.Grouped(m.plant.Machines), lab.Grouped(rate), lab.Grouped(sent))
	m.Table(rows)
	m.under("Longest pause", slices.Max(pauses))
	m.under("Longest gap between two results", slices.Max(gaps))
	m.AtMost("Results that came twice", float64(repeats), 0, lab.Whole)
	return nil
}

func (m *trial) under(what string, ms float64) {
	m.Target(what, "under "+lab.InMillis.Format(maxMovePause), lab.InMillis.Format(ms), ms < maxMovePause)
}

// start gives a host a state folder and a compile cache of its own.
func (m *trial) start(i int, files []string) (err error) {
	if m.addrs[i], err = rig.FreeAddr(); err != nil {
		return err
	}
	name := fmt.Sprint("host", i)
	args := append([]string{"run", "--accept", "--state", m.State(name)}, files...)
	cmd := lab.Listening(m.Command(m.Brume, args...), m.addrs[i])
	if files == nil {
		cmd.Env = append(cmd.Env, "BRUME_CACHE="+m.Path(name+".cache"))
	}
	if m.hosts[i], err = rig.Start(cmd); err != nil {
		return err
	}
	return m.Await(m.hosts[i], "starts", lab.Logged(m.hosts[i], "listening on"), 1)
}

// readings gives one for each key at once, and after filled more at a rate, until ctx ends. It counts them in sent.
func (m *trial) readings(ctx context.Context, filled <-chan struct{}, rate int, sent *int) iter.Seq[lab.Reading] {
	return func(yield func(lab.Reading) bool) {
		var began time.Time
		for r := range m.plant.Readings(1 << 30) {
			if paced := r.Index - m.plant.Machines; paced == 0 {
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
