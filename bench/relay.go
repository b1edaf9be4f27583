package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// relayJob takes the input's component, the actor and the output's component.
const relayJob = `
[input.readings]
%s
key = "machine"
time = "ts"
%s
[output.results]
from = ["job"]
%s
`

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
		records:   count(flags, "records", records, "readings to detect changes in"),
		forwarded: count(flags, "forwarded", forwarded, "readings to pass on"),
		paced:     count(flags, "paced", 1000, "readings to measure latency with, at 100 a second"),
		rounds:    count(flags, "runs", 3, "runs of each throughput to take the median of"),
	}
}

// A race compares relays on one broker. The first is Brume, and the second the bare client that it is held to.
type race struct {
	*lab
	relaySizes
	broker broker
	relays []relay
	// steady leaves start-up out, by timing from the first result.
	steady bool
}

// newRace takes the names and flags of the bare clients.
func (l *lab) newRace(b broker, sizes relaySizes, clients ...[]string) (*race, error) {
	if err := l.module("plugins/detect", "detect.wasm"); err != nil {
		return nil, err
	}
	if err := l.module("bench/actors/forward", "forward.wasm"); err != nil {
		return nil, err
	}
	r := &race{lab: l, relaySizes: sizes, broker: b}
	r.relays = []relay{{name: "Brume", command: func(to route) (*exec.Cmd, error) {
		actor := fmt.Sprintf(detectActor, detectModule)
		if to.forward {
			actor = forwardActor
		}
		err := l.pipeline("relay", relayJob, b.input(to.from, to.reader), actor, b.output(to.to))
		return l.fresh("relay"), err
	}}}
	program, err := l.program("bench/client")
	for _, client := range clients {
		r.relays = append(r.relays, relay{name: client[0], command: func(to route) (*exec.Cmd, error) {
			flags := []string{"-from", to.from, "-to", to.to, "-id", to.reader, fmt.Sprint("-forward=", to.forward)}
			return l.command(program, append(flags, client[1:]...)...), nil
		}})
	}
	return r, err
}

// A leg is one relay at work.
type leg struct {
	*rig.Process
	began   time.Time
	results *inbox
}

func (r *race) start(relay relay, route route) (*leg, error) {
	topic, results, err := newInbox(r.broker)
	if err != nil {
		return nil, err
	}
	route.to = topic
	cmd, err := relay.command(route)
	g := &leg{began: time.Now(), results: results}
	if err == nil {
		g.Process, err = rig.Start(cmd)
	}
	if err != nil {
		results.stop()
	}
	return g, err
}

func (g *leg) stop() {
	g.Kill()
	g.results.stop()
}

// finish waits for the wanted results, stops the relay, and checks them.
func (r *race) finish(g *leg, want []string, spell func([]byte) (string, error)) error {
	if err := r.await(g.Process, "results", g.results.count, len(want)); err != nil {
		return err
	}
	g.stop()
	messages, _ := g.results.received()
	got := make([]string, len(messages))
	for i, m := range messages {
		var err error
		if got[i], err = spell(m.payload); err != nil {
			return err
		}
	}
	if !r.broker.ordered() {
		got, want = byKey(got), byKey(want)
	}
	return sameRecords(got, want)
}

func spellChange(payload []byte) (string, error) {
	var c change
	err := json.Unmarshal(payload, &c)
	return c.String(), err
}

// spellReading puts the key first, as byKey wants.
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
	readings := changedAt(debsPlant(r.seed).readings(records), records)
	var want []string
	if forward {
		for reading := range readings {
			text, _ := spellReading(reading.appendJSON(nil))
			want = append(want, text)
		}
	} else {
		want = changesIn(readings, 1)
	}
	readers := make([]string, *r.rounds*len(r.relays))
	for i := range readers {
		readers[i] = rig.UniqueName("relay")
	}
	progress("publishing %s readings", grouped(records))
	topic, err := r.broker.newTopic(readers...)
	if err == nil {
		err = r.broker.publish(topic, readings)
	}
	if err != nil {
		return nil, err
	}

	runs := make([]contender, len(r.relays))
	for i, reader := range readers {
		relay, c := r.relays[i%len(runs)], &runs[i%len(runs)]
		progress("%s, round %d of %d", relay.name, i/len(runs)+1, *r.rounds)
		o, err := r.workOff(relay, route{from: topic, reader: reader, forward: forward}, want, spell)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", relay.name, err)
		}
		c.name, c.records, c.runs = relay.name, records, append(c.runs, o)
	}
	rows, rates := [][]string{{title, "Records", "Records a second", "CPU a record"}}, []float64{}
	for _, c := range runs {
		rows, rates = append(rows, []string{
			c.name, grouped(records), grouped(c.rate()), micros(c.cpuPerRecord()),
		}), append(rates, c.rate())
	}
	r.table(rows)
	return rates, nil
}

// workOff times a relay from its start until a subscriber has the last result.
func (r *race) workOff(
	relay relay, route route, want []string, spell func([]byte) (string, error),
) (o outcome, err error) {
	if relay.after != nil {
		defer func() { o.cpu += relay.after() }()
	}
	g, err := r.start(relay, route)
	if err != nil {
		return outcome{}, err
	}
	defer g.stop()
	if err := r.finish(g, want, spell); err != nil {
		return outcome{}, err
	}
	_, arrivals := g.results.received()
	if r.steady {
		g.began = arrivals[0]
	}
	return outcome{wall: arrivals[len(arrivals)-1].Sub(g.began), cpu: cpuTime(g.Process)}, nil
}
