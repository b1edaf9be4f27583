// Package wear measures how much a small, steady stream of messages makes Brume write to its disk.
package wear

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/bare"
	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	rate, keys = 200, 1000
	topic      = "plant/readings"
	// target is in gigabytes a day.
	target = 5
)

// input takes the broker's address and further options.
const input = `
[input.readings]
mqtt = { urls = ["tcp://%s"], topics = ["` + topic + `"]%s }
key = "machine"
time = "ts"
`

const mean = `
[actor.job]
from = ["readings"]
use = "window"
params = { size = "1m", aggregates = { count = "count()", mean = "mean(temp)" } }

[output.results]
from = ["job"]
stdout = {}
`

// forward takes a broker's address.
const forward = `
[output.uplink]
from = ["readings"]
mqtt = { urls = ["tcp://%s"], topic = "cloud" }
`

// A row is one pipeline. They all run at once, on the same messages.
type row struct {
	name, options, job string
	// judged says that it is held to the target. check is given the ended process.
	judged bool
	check  func(*rig.Process) error

	process *rig.Process
	before  int64
}

// A trial is the messages that were sent.
type trial struct {
	*lab.Lab
	sent, payloadBytes int
	// counts has the number of readings of each key in each minute.
	counts map[string]int
}

// Declare implements lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	duration := flags.Duration("for", 5*time.Minute, "how long to send messages")
	return func(l *lab.Lab) error {
		broker, err := rig.NewMosquitto(rig.MosquittoOptions{})
		if err != nil {
			return err
		}
		defer broker.Close()
		down, err := rig.NewProxy(broker.Addr)
		if err != nil {
			return err
		}
		defer down.Close()
		down.Refuse()

		t := &trial{Lab: l, counts: map[string]int{}}
		held, old := fmt.Sprintf(forward, down.Addr), `, protocol_version = "3.1.1"`
		rows := []*row{
			{name: "MQTT 5, one-minute mean", job: mean, judged: true, check: t.printedMeans},
			{name: "MQTT 5, output down", job: held, judged: true, check: t.heldAll},
			{name: "MQTT 3.1.1, one-minute mean", options: old, job: mean, check: t.printedMeans},
			{name: "MQTT 3.1.1, output down", options: old, job: held, check: t.heldAll},
			{name: "MQTT 5, each sent on at once", job: fmt.Sprintf(forward, broker.Addr), check: t.readAll},
		}
		for i, r := range rows {
			name := fmt.Sprint("wear", i)
			if err := l.Pipeline(name, input+"%s", broker.Addr, r.options, r.job); err != nil {
				return err
			}
			if r.process, err = rig.Start(l.Fresh(name)); err != nil {
				return err
			}
			defer r.process.Kill()
			if err := l.Await(r.process, "connections", lab.Logged(r.process, "resumed=false"), 1); err != nil {
				return err
			}
		}
		return t.run(broker.Addr, rows, *duration)
	}
}

func (t *trial) run(addr string, rows []*row, duration time.Duration) error {
	// This is for the subscriptions, and the writes of a first start.
	if err := t.Sleep(3 * time.Second); err != nil {
		return err
	}
	for _, r := range rows {
		r.before = lab.ReadProc(r.process, "io").Number("write_bytes")
	}
	lab.Progress("sending for %s", duration)
	if err := errors.Join(t.publish(addr, duration), t.Sleep(2*time.Second)); err != nil {
		return err
	}
	perDay := func(bytes int64) float64 { return float64(bytes) / duration.Hours() * 24 / 1e9 }
	t.Say("%d synthetic messages a second over %s keys, from Mosquitto with its defaults, for %s. The payloads are "+
		"%.2f GB a day.\nThe figures are the kernel's write_bytes, with the tables that the stop writes.",
		rate, lab.Grouped(keys), duration, perDay(int64(t.payloadBytes)))
	table := [][]string{{"", "GB written a day"}}
	for _, r := range rows {
		if err := errors.Join(lab.Terminate(r.process), t.readAll(r.process), r.check(r.process)); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		written := lab.Written(r.process) - r.before
		if written <= 0 {
			return errors.New("the kernel has counted no writes; give -dir a folder on a real disk")
		}
		if table = append(table, []string{r.name, fmt.Sprintf("%.2f", perDay(written))}); r.judged {
			t.AtMost(r.name, perDay(written), target, "%.2f GB a day")
		}
	}
	t.Table(table)
	return nil
}

func (t *trial) publish(addr string, duration time.Duration) error {
	client, err := bare.DialMQTT(t.Ctx, addr, "", nil)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(t.Seed, 0))
	for began := time.Now(); t.sent < int(duration.Seconds()*rate); t.sent++ {
		at := began.Add(time.Duration(t.sent) * time.Second / rate)
		time.Sleep(time.Until(at))
		key := fmt.Sprintf("m%04d", rng.IntN(keys))
		payload := fmt.Appendf(nil, `{"machine":%q,"ts":%d,"temp":%.2f}`, key, at.UnixMilli(), 20+10*rng.Float64())
		if err := bare.Publish(t.Ctx, client, topic, payload); err != nil {
			return err
		}
		t.payloadBytes += len(payload)
		t.counts[fmt.Sprint(key, at.Truncate(time.Minute).Unix())]++
	}
	return nil
}

func said(p *rig.Process, format string, args ...any) error {
	if text := fmt.Sprintf(format, args...); !strings.Contains(p.Stderr.String(), text) {
		return fmt.Errorf("it did not say %q%s", text, lab.LastWords(p))
	}
	return nil
}

func (t *trial) readAll(p *rig.Process) error { return said(p, "%s records in", lab.Grouped(t.sent)) }

func (t *trial) heldAll(p *rig.Process) error {
	return said(p, "%s records not delivered yet", lab.Grouped(t.sent))
}

// printedMeans checks the counts of the windows that have closed.
func (t *trial) printedMeans(p *rig.Process) error {
	for line := range strings.Lines(p.Stdout.String()) {
		var w lab.Window
		if err := json.Unmarshal([]byte(line), &w); err != nil {
			return err
		}
		if want := t.counts[fmt.Sprint(w.Key, w.Start.Unix())]; w.Count != want {
			return fmt.Errorf("a window should count %d: %s", want, line)
		}
	}
	return nil
}
