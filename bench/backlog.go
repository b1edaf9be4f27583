package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// backlogJob takes the components of the input and of the uplink.
const backlogJob = `
[input.readings]
%s
key = "machine"
time = "ts"
` + forwardActor + `
[output.uplink]
from = ["job"]
%s

[actor.changes]
from = ["readings"]
use = "detect"
params = { fields = ["bm05", "bm06", "bm07", "bm08", "bm09", "bm10"] }

[output.local]
from = ["changes"]
stdout = {}
`

// settling is longer than Brume waits before it writes positions that nothing waits for.
const settling = 7 * time.Second

func backlog(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 1_000_000, "readings in a backlog")
	idle := flags.Duration("idle", 12*time.Second, "how long to watch the idle pipeline")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/forward", "forward.wasm"); err != nil {
			return err
		}
		o := &outage{Lab: l}
		return o.run([]int{max(*records/10, 1), *records, *records}, *idle)
	}
}

// An outage is one pipeline whose uplink dies several times.
type outage struct {
	*lab.Lab
	plant, cloud *lab.KafkaBroker
	topic        string
	brume        *rig.Process

	// delivered counts what has reached the cloud, and wrong is the first fault in that.
	delivered atomic.Int64
	wrong     atomic.Pointer[error]
}

// A round is one backlog, built and drained.
type round struct {
	build, drain time.Duration
	heap, disk   int64
}

func (o *outage) run(sizes []int, idle time.Duration) (err error) {
	ends := []int{sizes[0], sizes[0] + sizes[1], sizes[0] + sizes[1] + sizes[2]}
	readings := func(n int) iter.Seq[lab.Reading] { return lab.ChangedAt(lab.DEBSPlant(o.Seed).Readings(n), ends...) }
	if o.plant, err = o.Kafka(1, rig.KafkaOptions{}); err != nil {
		return err
	}
	defer o.plant.Close()
	if o.cloud, err = o.Kafka(1, rig.KafkaOptions{Proxied: true}); err != nil {
		return err
	}
	defer o.cloud.Close()
	if o.topic, err = o.plant.NewTopic(); err != nil {
		return err
	}
	uplink, err := o.cloud.NewTopic()
	if err != nil {
		return err
	}
	expected, release := iter.Pull(readings(ends[2]))
	defer release()
	stop, err := o.cloud.Subscribe(uplink, o.expect(expected))
	if err != nil {
		return err
	}
	defer stop()
	if err := o.Pipeline("backlog", backlogJob, o.plant.Input(o.topic, "brume"), o.cloud.Output(uplink)); err != nil {
		return err
	}
	if o.brume, err = rig.Start(o.Fresh("backlog")); err != nil {
		return err
	}
	defer o.brume.Kill()

	o.Say("Synthetic readings of 56 fields build up behind a dead uplink to Kafka, and then drain, " +
		"three times in one process.")
	rows := [][]string{{"Round", "Records", "Built a second", "Drained a second", "Peak heap", "Peak disk"}}
	rounds := make([]round, len(sizes))
	for i, size := range sizes {
		lab.Progress("round %d", i+1)
		if rounds[i], err = o.round(readings(ends[i]), ends[i]-size, ends[i]); err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
		r := rounds[i]
		rows = append(rows, []string{
			lab.Grouped(i + 1), lab.Grouped(size), lab.Grouped(float64(size) / r.build.Seconds()),
			lab.Grouped(float64(size) / r.drain.Seconds()),
			lab.InMiB.Format(lab.MiB(r.heap)), lab.InMiB.Format(lab.MiB(r.disk)),
		})
	}
	o.Table(rows)
	o.AtMost("Peak heap to that with a tenth of the backlog",
		float64(max(rounds[1].heap, rounds[2].heap))/float64(rounds[0].heap), 1.5, lab.Times)
	o.AtMost("Disk in the third round to that in the second",
		float64(rounds[2].disk)/float64(rounds[1].disk), 1.1, lab.Times)
	if err := o.idle(idle); err != nil {
		return err
	}
	if err := lab.Terminate(o.brume); err != nil {
		return err
	}
	return o.fault()
}

// expect returns a subscriber that wants exactly these readings, in order.
func (o *outage) expect(next func() (lab.Reading, bool)) func(lab.Message) {
	var want []byte
	return func(m lab.Message) {
		r, more := next()
		if want = r.AppendJSON(want[:0]); !more || !bytes.Equal(m.Payload, want) {
			o.wrong.CompareAndSwap(nil,
				new(fmt.Errorf("record %d in the cloud is wrong: %s", o.delivered.Load(), m.Payload)))
		}
		o.delivered.Add(1)
	}
}

func (o *outage) fault() error {
	if err := o.wrong.Load(); err != nil {
		return *err
	}
	return nil
}

// round sends the readings from one index to another. The last is a change, so the local output shows when all are
// stored.
func (o *outage) round(readings iter.Seq[lab.Reading], from, to int) (r round, err error) {
	changes := lab.ChangesIn(readings, 1)
	done := make(chan struct{})
	var watching sync.WaitGroup
	var heap, disk int64
	watching.Go(func() {
		for tick := time.Tick(lab.SampleEvery); ; {
			size, _ := lab.DiskUse(o.State("backlog"))
			heap, disk = max(heap, lab.ReadProc(o.brume, "status").Number("RssAnon")<<10), max(disk, size)
			select {
			case <-tick:
			case <-done:
				return
			}
		}
	})
	defer func() {
		close(done)
		watching.Wait()
		r.heap, r.disk = heap, disk
	}()

	o.cloud.Proxy.Refuse()
	began := time.Now()
	err = o.plant.Publish(o.topic, func(yield func(lab.Reading) bool) {
		for reading := range readings {
			if reading.Index >= from && !yield(reading) {
				return
			}
		}
	})
	printed := func() int { return strings.Count(o.brume.Stdout.String(), "\n") }
	if err == nil {
		err = o.Await(o.brume, "lines of local output", printed, len(changes))
	}
	if err != nil {
		return r, err
	}
	r.build = time.Since(began)
	if err := lab.PrintsAs[lab.Change](changes)(o.brume.Stdout.String()); err != nil {
		return r, fmt.Errorf("local output: %w", err)
	}
	delivered := func() int { return int(o.delivered.Load()) }
	if delivered() != from {
		return r, errors.New("records got through the dead uplink")
	}

	o.cloud.Proxy.Resume()
	if err := o.Await(o.brume, "records in the cloud", delivered, from+1); err != nil {
		return r, err
	}
	began = time.Now()
	err = o.Await(o.brume, "records in the cloud", delivered, to)
	r.drain = time.Since(began)
	return r, errors.Join(err, o.fault())
}

// idle looks for writes in two ways, since the kernel counts none on a disk that is memory.
func (o *outage) idle(watch time.Duration) error {
	lab.Progress("idling")
	written := func() int64 { return lab.ReadProc(o.brume, "io").Number("write_bytes") }
	if err := o.Sleep(settling); err != nil {
		return err
	}
	before := written()
	_, changed := lab.DiskUse(o.State("backlog"))
	if err := o.Sleep(watch); err != nil {
		return err
	}
	size, latest := lab.DiskUse(o.State("backlog"))
	o.Say("Brume wrote %s to disk in all, and its state now takes %s.",
		lab.InMiB.Format(lab.MiB(before)), lab.InMiB.Format(lab.MiB(size)))
	o.AtMost(fmt.Sprintf("Bytes written in %s of idling", watch), float64(written()-before), 0, lab.Whole)
	o.Target("State files changed meanwhile", "false", fmt.Sprint(!latest.Equal(changed)), latest.Equal(changed))
	return nil
}
