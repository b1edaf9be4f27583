package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// ordealJob takes the input's component, and those of the Kafka and MQTT outputs. The small
// backlogs hold a file input to the pace of the outputs, so that it is still being read at a kill.
const ordealJob = `
[input.readings]
%s
key = "machine"
time = "ts"
` + tallyActor + `parallelism = 2

[output.file]
from = ["job"]
file = { path = %q }

[output.kafka]
from = ["job"]
%s
max_backlog = "256KiB"

[output.mqtt]
from = ["job"]
%s
max_backlog = "256KiB"
`

// An ordeal kills one pipeline again and again, and breaks what it talks to.
type ordeal struct {
	*lab
	input  string
	random *rand.Rand

	mqtt     *mqttBroker
	mqttLink *rig.Proxy
	kafka    *kafkaBroker
	// steady is held to publish and to restart a broker, so that the input itself is beyond doubt.
	steady sync.Mutex
	feed   *feed
	// ordered says whether the input keeps the order of all readings, and not only of each key's.
	ordered bool

	toFile          *lineCounter
	toKafka, toMQTT *inbox

	// startUp is how long the last life took to get going.
	startUp time.Duration
	log     []byte

	kills, inFlight, atStart, cuts, restarts int
	// aborted counts the records that reached Kafka in transactions that never committed.
	aborted int
}

func (o *ordeal) run(kills int) (err error) {
	if o.mqtt, err = o.mosquitto(true); err != nil {
		return err
	}
	defer o.mqtt.Close()
	if o.mqttLink, err = rig.NewProxy(o.mqtt.Addr); err != nil {
		return err
	}
	defer o.mqttLink.Close()
	o.mqtt.brumeAddr = o.mqttLink.Addr
	if o.kafka, err = o.lab.kafka(3, rig.KafkaOptions{Durable: true, Proxied: true}); err != nil {
		return err
	}
	defer o.kafka.Close()

	var kafkaTopic, mqttTopic string
	if kafkaTopic, o.toKafka, err = newInbox(o.kafka); err != nil {
		return err
	}
	defer o.toKafka.stop()
	if mqttTopic, o.toMQTT, err = newInbox(o.mqtt); err != nil {
		return err
	}
	defer o.toMQTT.stop()
	o.toFile = &lineCounter{path: o.path(o.input + "-results.jsonl")}
	component, err := o.openFeed()
	if err != nil {
		return err
	}
	defer o.feed.close()
	if err := o.pipeline(o.input, ordealJob, component, o.toFile.path, o.kafka.output(kafkaTopic),
		o.mqtt.output(mqttTopic)); err != nil {
		return err
	}

	for life := 0; o.kills < kills; life++ {
		if life > 2*kills+10 {
			return errors.New("the input keeps ending before the kill")
		}
		if err := o.live(); err != nil {
			return fmt.Errorf("after %d kills: %w", o.kills, err)
		}
	}
	return o.finish()
}

// A fate is what befalls one life. Of each ten, the rest are simply killed at work. The faults
// come early, so that a short run has them all.
type fate int

const (
	mqttCut fate = 1 + iota
	kafkaCut
	killedAtStart
	mqttRestarted
	kafkaRestarted
)

func (o *ordeal) fate() fate { return fate(o.kills % 10) }

// live starts Brume and kills it. A file input may end first, which is not counted.
func (o *ordeal) live() error {
	if err := o.feed.topUp(); err != nil {
		return err
	}
	written, began := o.toFile.count(), time.Now()
	p, err := rig.Start(o.resume(o.input))
	if err != nil {
		return err
	}
	defer o.keepLog(p)
	defer p.Kill()

	starting := o.fate() == killedAtStart
	if starting {
		err = o.pause(o.startUp)
	} else if err = o.awaitFlow(p); err == nil {
		o.startUp = time.Since(began)
		err = o.disturb(p)
	}
	p.Kill()
	switch status := p.Cmd.ProcessState; {
	case status.Success() && o.input == "file":
		return nil
	case err != nil:
		return errors.Join(err, o.feed.topUp()) // A failed feed looks like a stuck pipeline.
	case status.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL:
		return ended(p)
	}
	o.kills++
	if now := o.toFile.count(); starting {
		o.atStart++
	} else if written < now && now < o.feed.count() {
		o.inFlight++
	}
	return nil
}

// awaitFlow returns once every output has got something more.
func (o *ordeal) awaitFlow(p *rig.Process) error {
	file, kafka, mqtt := o.toFile.count(), o.toKafka.count(), o.toMQTT.count()
	return cmp.Or(
		o.await(p, "lines in the file", o.toFile.count, file+1),
		o.await(p, "records in Kafka", o.toKafka.count, kafka+1),
		o.await(p, "MQTT messages", o.toMQTT.count, mqtt+1))
}

// disturb breaks a link or a broker, if that is the fate. Half of those times, Brume must recover before it is killed.
func (o *ordeal) disturb(p *rig.Process) error {
	const moment = 60 * time.Millisecond
	err := o.pause(moment)
	switch o.fate() {
	case mqttCut:
		o.cut(o.mqttLink)
	case kafkaCut:
		o.cut(o.kafka.Proxy)
	case mqttRestarted:
		err = cmp.Or(err, o.restart(o.mqtt.Restart))
	case kafkaRestarted:
		err = cmp.Or(err, o.restart(o.kafka.Restart))
	default:
		return err
	}
	if err == nil && o.random.IntN(2) == 0 {
		// What was on its way before the fault is no sign of recovery.
		err = cmp.Or(o.sleep(moment), o.awaitFlow(p))
	}
	return cmp.Or(err, o.pause(moment))
}

// cut first stalls the link, so that requests and answers are lost on the way.
func (o *ordeal) cut(link *rig.Proxy) {
	o.cuts++
	link.Stall()
	time.Sleep(20 * time.Millisecond)
	link.Cut()
	link.Resume()
}

func (o *ordeal) restart(broker func() error) error {
	o.steady.Lock()
	defer o.steady.Unlock()
	o.restarts++
	return broker()
}

func (o *ordeal) pause(upTo time.Duration) error {
	return o.sleep(time.Duration(o.random.Float64() * float64(upTo)))
}

// keepLog adds a life's log to a file, for -keep.
func (o *ordeal) keepLog(p *rig.Process) {
	o.log = fmt.Appendf(o.log, "--- %s at %s\n%s", p.Cmd.ProcessState, time.Now().Format(time.TimeOnly), &p.Stderr)
	_ = os.WriteFile(o.path(o.input+".log"), o.log, 0o600) // No result depends on it.
}
