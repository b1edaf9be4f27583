package crash

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// trialJob takes the input's component, and those of the Kafka, MQTT and PostgreSQL outputs. The small
// backlogs hold a file input to the pace of the outputs, so that it is still being read at a kill.
const trialJob = `
[input.readings]
%s
key = "machine"
time = "ts"
` + lab.TallyActor + `parallelism = 2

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

[output.postgres]
from = ["job"]
%s
max_backlog = "256KiB"
`

// A trial kills one pipeline again and again, and breaks what it talks to.
type trial struct {
	*lab.Lab
	input  string
	random *rand.Rand

	mqtt  *lab.MQTTBroker
	kafka *lab.KafkaBroker
	// publishing is held to publish, to cut a link and to restart a broker, so that no reading is lost on its way in.
	publishing sync.Mutex
	feed       *feed
	// ordered says whether the input keeps the order of all readings, and not only of each key's.
	ordered bool

	toFile          *lab.LineCounter
	toKafka, toMQTT *lab.Inbox
	toTable         *table
	// rows is what the table held at the end.
	rows string

	// startUp is how long the last run took to get going.
	startUp time.Duration
	log     []byte

	kills, inFlight, atStart, cuts, restarts int
	// aborted counts the records that reached Kafka in transactions that never committed.
	aborted int
}

func (t *trial) run(kills int) (err error) {
	if t.mqtt, err = t.ProxiedMosquitto(); err != nil {
		return err
	}
	defer t.mqtt.Close()
	if t.kafka, err = t.Kafka(3, rig.KafkaOptions{Durable: true, Proxied: true}); err != nil {
		return err
	}
	defer t.kafka.Close()

	if t.toKafka, err = lab.NewInbox(t.kafka); err != nil {
		return err
	}
	defer t.toKafka.Stop()
	if t.toMQTT, err = lab.NewInbox(t.mqtt); err != nil {
		return err
	}
	defer t.toMQTT.Stop()
	if t.toTable, err = newTable(); err != nil {
		return err
	}
	defer t.toTable.Close()
	t.toFile = &lab.LineCounter{Path: t.Path(t.input + "-results.jsonl")}
	component, err := t.openFeed()
	if err != nil {
		return err
	}
	defer t.feed.close()
	toKafka, toMQTT := t.kafka.Output(t.toKafka.Topic), t.mqtt.Output(t.toMQTT.Topic)
	if err := t.Pipeline(t.input, trialJob, component, t.toFile.Path, toKafka, toMQTT, t.toTable.output()); err != nil {
		return err
	}

	for life := 0; t.kills < kills; life++ {
		if life > 2*kills+10 {
			return errors.New("the input keeps ending before the kill")
		}
		if err := t.runAndKill(); err != nil {
			return fmt.Errorf("after %d kills: %w", t.kills, err)
		}
	}
	return t.finish()
}

// A fault is what happens to one run of Brume before it is killed. They repeat every ten kills, of which
// the others have no fault. The faults come first, so that a short test has them all.
type fault int

const (
	postgresKilled fault = iota
	mqttCut
	kafkaCut
	killedAtStart
	mqttRestarted
	kafkaRestarted
	postgresCut
)

func (t *trial) fault() fault { return fault(t.kills % 10) }

// runAndKill starts Brume and kills it. A file input may end first, which is not counted.
func (t *trial) runAndKill() error {
	if err := t.feed.topUp(); err != nil {
		return err
	}
	written, began := t.toFile.Count(), time.Now()
	p, err := rig.Start(t.Resume(t.input))
	if err != nil {
		return err
	}
	defer t.keepLog(p)
	defer p.Kill()

	starting := t.fault() == killedAtStart
	if starting {
		err = t.pause(t.startUp)
	} else if err = t.awaitFlow(p); err == nil {
		t.startUp = time.Since(began)
		err = t.disturb(p)
	}
	p.Kill()
	switch status := p.Cmd.ProcessState; {
	case status.Success() && t.input == "file":
		return nil
	case err != nil:
		return errors.Join(err, t.feed.topUp()) // A failed feed looks like a stuck pipeline.
	case status.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL:
		return lab.Ended(p)
	}
	t.kills++
	if now := t.toFile.Count(); starting {
		t.atStart++
	} else if written < now && now < t.feed.count() {
		t.inFlight++
	}
	return nil
}

// awaitFlow returns once every output has got something more.
func (t *trial) awaitFlow(p *rig.Process) error {
	file, kafka, mqtt, rows := t.toFile.Count(), t.toKafka.Count(), t.toMQTT.Count(), t.toTable.Count()
	return cmp.Or(
		t.Await(p, "lines in the file", t.toFile.Count, file+1),
		t.Await(p, "records in Kafka", t.toKafka.Count, kafka+1),
		t.Await(p, "MQTT messages", t.toMQTT.Count, mqtt+1),
		t.Await(p, "rows in PostgreSQL", t.toTable.Count, rows+1))
}

// disturb breaks a link or a server, if such a fault is due. Half of those times, Brume must recover before it is
// killed.
func (t *trial) disturb(p *rig.Process) error {
	const moment = 60 * time.Millisecond
	err := t.pause(moment)
	switch t.fault() {
	case mqttCut:
		t.cut(t.mqtt.Proxy)
	case kafkaCut:
		t.cut(t.kafka.Proxy)
	case postgresCut:
		t.cut(t.toTable.link)
	case postgresKilled:
		err = cmp.Or(err, t.restart(t.toTable.killAndRestart))
	case mqttRestarted:
		err = cmp.Or(err, t.restart(t.mqtt.Restart))
	case kafkaRestarted:
		err = cmp.Or(err, t.restart(t.kafka.Restart))
	default:
		return err
	}
	if err == nil && t.random.IntN(2) == 0 {
		// What was on its way before the fault is no sign of recovery.
		err = cmp.Or(t.Sleep(moment), t.awaitFlow(p))
	}
	return cmp.Or(err, t.pause(moment))
}

// cut first stalls the link, so that requests and answers are lost on the way.
func (t *trial) cut(link *rig.Proxy) {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	t.cuts++
	link.Stall()
	time.Sleep(20 * time.Millisecond)
	link.Cut()
	link.Resume()
}

func (t *trial) restart(broker func() error) error {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	t.restarts++
	return broker()
}

func (t *trial) pause(upTo time.Duration) error {
	return t.Sleep(time.Duration(t.random.Float64() * float64(upTo)))
}

// keepLog adds a run's log to a file, for -keep.
func (t *trial) keepLog(p *rig.Process) {
	t.log = fmt.Appendf(t.log, "--- %s at %s\n%s", p.Cmd.ProcessState, time.Now().Format(time.TimeOnly), &p.Stderr)
	_ = os.WriteFile(t.Path(t.input+".log"), t.log, 0o600) // No result depends on it.
}
