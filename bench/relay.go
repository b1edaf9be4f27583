package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const forwardActor = `
[actor.job]
from = ["readings"]
wasm = "forward.wasm"
`

// A relay is a program that reads one topic and writes to another: Brume, or a bare client.
type relay struct {
	name    string
	command func(route) (*exec.Cmd, error)
	// after, if set, stops what command has started beside it, and returns the CPU time of that.
	after func() time.Duration
}

// A route is what a relay is to do in one run.
type route struct {
	from, to, reader string
	// forward asks for every record to be passed on, instead of the changes.
	forward bool
}

// relaySizes are the flags of the benchmarks that compare relays.
type relaySizes struct{ records, forwarded, paced, rounds *int }

func declareRelaySizes(flags *flag.FlagSet, records, forwarded int) relaySizes {
	return relaySizes{
		records:   lab.Count(flags, "records", records, "readings to detect changes in"),
		forwarded: lab.Count(flags, "forwarded", forwarded, "readings to pass on"),
		paced:     lab.Count(flags, "paced", 1000, "readings to measure latency with, at 100 a second"),
		rounds:    lab.Count(flags, "runs", 3, "runs of each throughput to take the median of"),
	}
}

// A race compares relays on one broker. The first is Brume, and the second the bare client that it is held to.
type race struct {
	*lab.Lab
	relaySizes
	broker lab.Broker
	relays []relay
	// steady leaves start-up out, by timing from the first result.
	steady bool
}

// newRace takes the names and flags of the bare clients.
func newRace(l *lab.Lab, b lab.Broker, sizes relaySizes, clients ...[]string) (*race, error) {
	if err := l.Module("plugins/detect", "detect.wasm"); err != nil {
		return nil, err
	}
	if err := l.Module("bench/actors/forward", "forward.wasm"); err != nil {
		return nil, err
	}
	r := &race{Lab: l, relaySizes: sizes, broker: b}
	r.relays = []relay{{name: "Brume", command: func(to route) (*exec.Cmd, error) {
		actor := fmt.Sprintf(lab.DetectActor, lab.DetectModule)
		if to.forward {
			actor = forwardActor
		}
		err := l.Pipeline("relay", lab.Job, b.Input(to.from, to.reader), actor, b.Output(to.to))
		return l.Fresh("relay"), err
	}}}
	program, err := l.Program("bench/client")
	for _, client := range clients {
		r.relays = append(r.relays, relay{name: client[0], command: func(to route) (*exec.Cmd, error) {
			flags := []string{"-from", to.from, "-to", to.to, "-id", to.reader, fmt.Sprint("-forward=", to.forward)}
			return l.Command(program, append(flags, client[1:]...)...), nil
		}})
	}
	return r, err
}

// A leg is one relay at work.
type leg struct {
	*rig.Process
	began   time.Time
	results *lab.Inbox
}

func (r *race) start(relay relay, route route) (*leg, error) {
	results, err := lab.NewInbox(r.broker)
	if err != nil {
		return nil, err
	}
	route.to = results.Topic
	cmd, err := relay.command(route)
	g := &leg{began: time.Now(), results: results}
	if err == nil {
		g.Process, err = rig.Start(cmd)
	}
	if err != nil {
		results.Stop()
	}
	return g, err
}

func (g *leg) stop() {
	g.Kill()
	g.results.Stop()
}

// finish waits for the wanted results, stops the relay, and checks them.
func (r *race) finish(g *leg, want []string, spell func([]byte) (string, error)) error {
	if err := r.Await(g.Process, "results", g.results.Count, len(want)); err != nil {
		return err
	}
	g.stop()
	messages, _ := g.results.Received()
	got := make([]string, len(messages))
	for i, m := range messages {
		var err error
		if got[i], err = spell(m.Payload); err != nil {
			return err
		}
	}
	if !r.broker.Ordered() {
		got, want = lab.ByKey(got), lab.ByKey(want)
	}
	return lab.SameRecords(got, want)
}

func spellChange(payload []byte) (string, error) {
	var c lab.Change
	err := json.Unmarshal(payload, &c)
	return c.String(), err
}

// spellReading puts the key first, as ByKey wants.
func spellReading(payload []byte) (string, error) {
	_, rest, _ := strings.Cut(string(payload), `"machine":"`)
	key, _, _ := strings.Cut(rest, `"`)
	return key + " " + string(payload), nil
}

// throughput prints how fast each relay works off the readings that wait for it, and returns those rates.
// They wait in the broker so that their publisher is no part of the measurement.
func (r *race) throughput(forward bool) ([]float64, error) {
	records, spell, title := *r.records, spellChange, "Change detection"
	if forward {
		records, spell, title = *r.forwarded, spellReading, "Every record passed on"
	}
	readings := lab.ChangedAt(lab.DEBSPlant(r.Seed).Readings(records), records)
	var want []string
	if forward {
		for reading := range readings {
			text, _ := spellReading(reading.AppendJSON(nil))
			want = append(want, text)
		}
	} else {
		want = lab.ChangesIn(readings, 1)
	}
	readers := make([]string, *r.rounds*len(r.relays))
	for i := range readers {
		readers[i] = rig.UniqueName("relay")
	}
	lab.Progress("publishing %s readings", lab.Grouped(records))
	topic, err := r.broker.NewTopic(readers...)
	if err == nil {
		err = r.broker.Publish(topic, readings)
	}
	if err != nil {
		return nil, err
	}

	runs := make([]lab.Contender, len(r.relays))
	for i, reader := range readers {
		relay, c := r.relays[i%len(runs)], &runs[i%len(runs)]
		lab.Progress("%s, round %d of %d", relay.name, i/len(runs)+1, *r.rounds)
		o, err := r.workOff(relay, route{from: topic, reader: reader, forward: forward}, want, spell)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", relay.name, err)
		}
		c.Name, c.Records, c.Runs = relay.name, records, append(c.Runs, o)
	}
	rows, rates := [][]string{{title, "Records", "Records a second", "CPU a record"}}, []float64{}
	for _, c := range runs {
		rates = append(rates, c.Rate())
		rows = append(rows, []string{c.Name, lab.Grouped(records), lab.Grouped(c.Rate()), lab.Micros(c.CPUPerRecord())})
	}
	r.Table(rows)
	return rates, nil
}

// workOff times a relay from its start until a subscriber has the last result.
func (r *race) workOff(
	relay relay, route route, want []string, spell func([]byte) (string, error),
) (o lab.Outcome, err error) {
	if relay.after != nil {
		defer func() { o.CPU += relay.after() }()
	}
	g, err := r.start(relay, route)
	if err != nil {
		return lab.Outcome{}, err
	}
	defer g.stop()
	if err := r.finish(g, want, spell); err != nil {
		return lab.Outcome{}, err
	}
	_, arrivals := g.results.Received()
	if r.steady {
		g.began = arrivals[0]
	}
	return lab.Outcome{Wall: arrivals[len(arrivals)-1].Sub(g.began), CPU: lab.CPUTime(g.Process)}, nil
}
