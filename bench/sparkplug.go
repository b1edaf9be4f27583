package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/brume-edge/brume/bench/internal/bare"
	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const sparkplugJob = `
[input.plant]
%s
key = ["group", "node", "device"]
%s

[output.results]
from = ["plant"]
file = { path = "metrics.jsonl" }
`

// plantMetrics is a synthetic device whose messages each have a value for all its tags. The first is its birth.
type plantMetrics struct {
	messages, tags int
	start          time.Time
}

func (p plantMetrics) time(message int) time.Time {
	return p.start.Add(time.Duration(message) * time.Millisecond)
}

func (p plantMetrics) value(message, tag int) float64 { return float64((message*7+tag)%9000) / 10 }

func (p plantMetrics) records(message int) (all []string) {
	for tag := range p.tags {
		all = append(all, fmt.Sprintf(
			`{"group":"g","node":"n","device":"","tag":"line/t%d","time":%q,"value":%v,"quality":"good"}`,
			tag, p.time(message).Format(time.RFC3339Nano), p.value(message, tag)))
	}
	return all
}

func (p plantMetrics) asJSON(message int) (topic string, payload []byte) {
	if p.tags == 1 {
		return "spBv1.0/g/NDATA/n", []byte(p.records(message)[0])
	}
	return "spBv1.0/g/NDATA/n", []byte("[" + strings.Join(p.records(message), ",") + "]")
}

func (p plantMetrics) asSparkplug(message int) (topic string, payload []byte) {
	at, metrics := uint64(p.time(message).UnixMilli()), make([]rig.Proto, p.tags)
	topic = "spBv1.0/g/NDATA/n"
	for tag := range metrics {
		metrics[tag] = rig.Proto{}.Uint(2, uint64(tag)).Uint(3, at).Double(13, p.value(message, tag))
		if message == 0 {
			topic, metrics[tag] = "spBv1.0/g/NBIRTH/n", metrics[tag].Text(1, fmt.Sprint("line/t", tag)).Uint(4, 10)
		}
	}
	return topic, rig.Proto{}.Uint(1, at).With(2, metrics...).Uint(3, uint64(message%256))
}

func sparkplug(flags *flag.FlagSet) func(*lab.Lab) error {
	count := lab.Count(flags, "messages", 100_000,
		"how many messages to send with one metric; with 50, a fifth of that")
	rounds := lab.Count(flags, "rounds", 3, "how many runs to take the median of")
	return func(l *lab.Lab) error {
		b, err := l.Mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		l.Say("Synthetic metrics that wait in Mosquitto at QoS 1, written to a file with state on disk.\n"+
			"Both formats give the same file. Rates include start-up, and are the median of %d runs.", *rounds)
		start := time.Now().UTC().Truncate(time.Second)
		for _, p := range []plantMetrics{{*count, 1, start}, {*count / 5, 50, start}} {
			var rates [2][]float64
			var cpu [2][]time.Duration
			for i := range 2 * *rounds {
				took, used, err := p.run(l, b, i%2 == 1)
				if err != nil {
					return err
				}
				metrics := p.messages * p.tags
				rates[i%2] = append(rates[i%2], float64(metrics)/took.Seconds())
				cpu[i%2] = append(cpu[i%2], used/time.Duration(metrics))
			}
			plain, packed := lab.Median(rates[0]), lab.Median(rates[1])
			l.Say("With %d in a message: Sparkplug %s metrics a second at %s of CPU each, JSON %s at %s.", p.tags,
				lab.Grouped(packed), lab.Micros(lab.Median(cpu[1])), lab.Grouped(plain), lab.Micros(lab.Median(cpu[0])))
			l.AtLeast(fmt.Sprintf("Rate of Sparkplug to JSON's, with %d in a message", p.tags), packed/plain,
				0.5, lab.Times)
		}
		return nil
	}
}

// run queues the messages, and measures a run that reads them all.
func (p plantMetrics) run(l *lab.Lab, b *lab.MQTTBroker, isSparkplug bool) (took, cpu time.Duration, err error) {
	option, encode, reader := `time = "time"`, p.asJSON, rig.UniqueName("reader")
	if isSparkplug {
		option, encode = `format = "sparkplug"`, p.asSparkplug
	}
	if err := l.Pipeline("sparkplug", sparkplugJob, b.Input("spBv1.0/#", reader), option); err != nil {
		return 0, 0, err
	}
	if err := errors.Join(p.queue(l, b.Addr, reader, encode), os.RemoveAll(l.Path("metrics.jsonl"))); err != nil {
		return 0, 0, err
	}
	results, started := lab.LineCounter{Path: l.Path("metrics.jsonl")}, time.Now()
	process, err := rig.Start(l.Fresh("sparkplug"))
	if err != nil {
		return 0, 0, err
	}
	defer process.Kill()
	if err := l.Await(process, "metrics", results.Count, p.messages*p.tags); err != nil {
		return 0, 0, err
	}
	took = time.Since(started)
	if err := errors.Join(lab.Terminate(process), subscribe(l, b.Addr, reader, false)); err != nil {
		return 0, 0, err
	}
	return took, lab.CPUTime(process), p.check(results.Path)
}

// subscribe begins or ends a session's subscription.
func subscribe(l *lab.Lab, addr, reader string, on bool) error {
	client, err := bare.DialMQTT(l.Ctx, addr, reader, nil)
	if err != nil {
		return err
	}
	if on {
		err = bare.Subscribe(l.Ctx, client, "spBv1.0/#")
	} else {
		_, err = client.Unsubscribe(l.Ctx, &paho.Unsubscribe{Topics: []string{"spBv1.0/#"}})
	}
	return errors.Join(err, client.Disconnect(&paho.Disconnect{}))
}

func (p plantMetrics) queue(l *lab.Lab, addr, reader string, encode func(int) (string, []byte)) error {
	if err := subscribe(l, addr, reader, true); err != nil {
		return err
	}
	client, err := bare.DialMQTT(l.Ctx, addr, "", nil)
	if err != nil {
		return err
	}
	for i := 0; i < p.messages && err == nil; i++ {
		topic, payload := encode(i)
		err = bare.Publish(l.Ctx, client, topic, payload)
	}
	if err == nil { // Answers come in order, so this one stands for them all.
		_, err = client.Publish(l.Ctx, &paho.Publish{Topic: "flush", QoS: 1})
	}
	return errors.Join(err, client.Disconnect(&paho.Disconnect{}))
}

func (p plantMetrics) check(path string) error {
	got, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var want []string
	for i := range p.messages {
		want = append(want, p.records(i)...)
	}
	return lab.SameRecords(strings.Fields(string(got)), want)
}
