package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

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

func backlog(flags *flag.FlagSet) func(*lab) error {
	records := count(flags, "records", 1_000_000, "readings in a backlog")
	idle := flags.Duration("idle", 12*time.Second, "how long to watch the idle pipeline")
	return func(l *lab) error {
		if err := l.module("bench/actors/forward", "forward.wasm"); err != nil {
			return err
		}
		o := &outage{lab: l}
		return o.run([]int{max(*records/10, 1), *records, *records}, *idle)
	}
}

// An outage is one pipeline whose uplink dies several times.
type outage struct {
	*lab
	plant, cloud *kafkaBroker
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
	readings := func(n int) iter.Seq[reading] { return changedAt(debsPlant(o.seed).readings(n), ends...) }
	if o.plant, err = o.kafka(1, rig.KafkaOptions{}); err != nil {
		return err
	}
	defer o.plant.Close()
	if o.cloud, err = o.kafka(1, rig.KafkaOptions{Proxied: true}); err != nil {
		return err
	}
	defer o.cloud.Close()
	if o.topic, err = o.plant.newTopic(); err != nil {
		return err
	}
	uplink, err := o.cloud.newTopic()
	if err != nil {
		return err
	}
	expected, release := iter.Pull(readings(ends[2]))
	defer release()
	stop, err := o.cloud.subscribe(uplink, o.expect(expected))
	if err != nil {
		return err
	}
	defer stop()
	if err := o.pipeline("backlog", backlogJob, o.plant.input(o.topic, "brume"), o.cloud.output(uplink)); err != nil {
		return err
	}
	if o.brume, err = rig.Start(o.fresh("backlog")); err != nil {
		return err
	}
	defer o.brume.Kill()

	o.say("Synthetic readings of 56 fields build up behind a dead uplink to Kafka, and then drain, " +
		"three times in one process.")
	rows := [][]string{{"Round", "Records", "Built a second", "Drained a second", "Peak heap", "Peak disk"}}
	rounds := make([]round, len(sizes))
	for i, size := range sizes {
		progress("round %d", i+1)
		if rounds[i], err = o.round(readings(ends[i]), ends[i]-size, ends[i]); err != nil {
			return fmt.Errorf("round %d: %w", i+1, err)
		}
		r := rounds[i]
		rows = append(rows, []string{
			grouped(i + 1), grouped(size), grouped(float64(size) / r.build.Seconds()),
			grouped(float64(size) / r.drain.Seconds()),
			inMiB.format(mib(r.heap)), inMiB.format(mib(r.disk)),
		})
	}
	o.table(rows)
	o.atMost("Peak heap to that with a tenth of the backlog",
		float64(max(rounds[1].heap, rounds[2].heap))/float64(rounds[0].heap), 1.5, times)
	o.atMost("Disk in the third round to that in the second",
		float64(rounds[2].disk)/float64(rounds[1].disk), 1.1, times)
	if err := o.idle(idle); err != nil {
		return err
	}
	if status, err := o.brume.Stop(syscall.SIGTERM); err != nil || status != 0 {
		return errors.Join(err, ended(o.brume))
	}
	return o.fault()
}

// expect returns a subscriber that wants exactly these readings, in order.
func (o *outage) expect(next func() (reading, bool)) func(message) {
	var want []byte
	return func(m message) {
		r, more := next()
		if want = r.appendJSON(want[:0]); !more || !bytes.Equal(m.payload, want) {
			o.wrong.CompareAndSwap(nil,
				new(fmt.Errorf("record %d in the cloud is wrong: %s", o.delivered.Load(), m.payload)))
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
func (o *outage) round(readings iter.Seq[reading], from, to int) (r round, err error) {
	changes := changesIn(readings, 1)
	done := make(chan struct{})
	var watching sync.WaitGroup
	var heap, disk int64
	watching.Go(func() {
		for tick := time.Tick(sampleEvery); ; {
			size, _ := o.files()
			heap, disk = max(heap, readProc(o.brume, "status").number("RssAnon")<<10), max(disk, size)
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
	err = o.plant.publish(o.topic, func(yield func(reading) bool) {
		for reading := range readings {
			if reading.index >= from && !yield(reading) {
				return
			}
		}
	})
	printed := func() int { return strings.Count(o.brume.Stdout.String(), "\n") }
	if err == nil {
		err = o.await(o.brume, "lines of local output", printed, len(changes))
	}
	if err != nil {
		return r, err
	}
	r.build = time.Since(began)
	if err := printsAs[change](changes)(o.brume.Stdout.String()); err != nil {
		return r, fmt.Errorf("local output: %w", err)
	}
	delivered := func() int { return int(o.delivered.Load()) }
	if delivered() != from {
		return r, errors.New("records got through the dead uplink")
	}

	o.cloud.Proxy.Resume()
	if err := o.await(o.brume, "records in the cloud", delivered, from+1); err != nil {
		return r, err
	}
	began = time.Now()
	err = o.await(o.brume, "records in the cloud", delivered, to)
	r.drain = time.Since(began)
	return r, errors.Join(err, o.fault())
}

// files returns the size of the state's files, and when the latest was changed.
func (o *outage) files() (size int64, changed time.Time) {
	_ = filepath.Walk(o.state("backlog"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // Files come and go meanwhile.
			if size += info.Size(); info.ModTime().After(changed) {
				changed = info.ModTime()
			}
		}
		return nil
	})
	return size, changed
}

// idle looks for writes in two ways, since the kernel counts none on a disk that is memory.
func (o *outage) idle(watch time.Duration) error {
	progress("idling")
	written := func() int64 { return readProc(o.brume, "io").number("write_bytes") }
	if err := o.sleep(settling); err != nil {
		return err
	}
	before := written()
	_, changed := o.files()
	if err := o.sleep(watch); err != nil {
		return err
	}
	size, latest := o.files()
	o.say("Brume wrote %s to disk in all, and its state now takes %s.",
		inMiB.format(mib(before)), inMiB.format(mib(size)))
	o.atMost(fmt.Sprintf("Bytes written in %s of idling", watch), float64(written()-before), 0, whole)
	o.target("State files changed meanwhile", "false", fmt.Sprint(!latest.Equal(changed)), latest.Equal(changed))
	return nil
}
