package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// restingJob takes the input, the actor and the output.
const restingJob = `
[input.readings]
%s
key = "machine"
time = "ts"
%s
[output.results]
from = ["job"]
%s
`

// A resident is one kind of actor in a pipeline from MQTT to MQTT.
type resident struct {
	name, id, code string
	maxMiB         float64

	topic   string
	results *inbox
	process *rig.Process
	starts  []time.Duration
}

func footprint(flags *flag.FlagSet) func(*lab) error {
	idle := flags.Duration("idle", 30*time.Second, "how long to watch the idle processes")
	starts := count(flags, "runs", 5, "starts to take the median of")
	pipelines := count(flags, "pipelines", 50, "pipelines that share a module")
	return func(l *lab) error {
		info, err := os.Stat(l.brume)
		if err != nil {
			return err
		}
		l.say("The binary has %s bytes.", grouped(info.Size()))
		l.atMost("Size on disk", float64(info.Size())/1e6, rig.MaxBinary/1e6, "%.2f MB")

		if err := errors.Join(l.module("plugins/detect", "detect.wasm"),
			l.module("sdk/rust/examples/changes", "rust.wasm")); err != nil {
			return err
		}
		b, err := l.mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		all := []*resident{
			{name: "Linked actor", id: "linked", code: `use = "detect"`, maxMiB: 45},
			{name: "Rust module", id: "rust", code: `wasm = "rust.wasm"`, maxMiB: 45},
			{name: "Go module", id: "go", code: detectModule, maxMiB: 60},
		}
		for _, r := range all {
			defer r.close()
			if err := r.settle(l, b, *starts); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
		if err := l.atRest(all, *idle); err != nil {
			return err
		}
		return l.sharing(b, *pipelines)
	}
}

// settle starts the pipeline several times on the same state, each time with readings
// waiting in the broker, of which the last is a change. It leaves the last process running.
func (r *resident) settle(l *lab, b *mqttBroker, starts int) (err error) {
	progress("starting with a %s", r.name)
	if r.topic, err = b.newTopic(r.id); err != nil {
		return err
	}
	if _, r.results, err = newInbox(b); err != nil {
		return err
	}
	if err := l.pipeline(r.id, restingJob, b.input(r.topic, r.id), fmt.Sprintf(detectActor, r.code),
		b.output(r.results.topic)); err != nil {
		return err
	}
	p := debsPlant(l.seed)
	p.machines, p.changeEvery = 1, 1
	readings := slices.Collect(p.readings(1 + starts))
	for i, sent := 1, 0; i <= starts; i, sent = i+1, i+1 {
		if r.process != nil {
			if status, err := r.process.Stop(syscall.SIGTERM); err != nil || status != 0 {
				return errors.Join(err, ended(r.process))
			}
		}
		if err := b.publish(r.topic, slices.Values(readings[sent:i+1])); err != nil {
			return err
		}
		began := time.Now()
		if r.process, err = rig.Start(l.resume(r.id)); err != nil {
			return err
		}
		if err := l.await(r.process, "results", r.results.count, i); err != nil {
			return err
		}
		_, arrivals := r.results.received()
		r.starts = append(r.starts, arrivals[i-1].Sub(began))
	}
	var text strings.Builder
	messages, _ := r.results.received()
	for _, m := range messages {
		text.WriteString(string(m.payload) + "\n")
	}
	return printsAs[change](changesIn(slices.Values(readings), 1))(text.String())
}

func (r *resident) close() {
	if r.process != nil {
		r.process.Kill()
	}
	if r.results != nil && r.results.stop != nil {
		r.results.stop()
	}
}

// atRest watches the processes side by side, once their last commits are done.
func (l *lab) atRest(all []*resident, watch time.Duration) error {
	progress("idling")
	if err := l.sleep(settling); err != nil {
		return err
	}
	before := make([]activity, len(all))
	for i, r := range all {
		before[i] = activityOf(r.process)
	}
	if err := l.sleep(watch); err != nil {
		return err
	}
	l.say("Change detection from MQTT to MQTT, with state on disk. "+
		"The first result is the median of %d starts on a warm cache.\n"+
		"The last of those processes then idles for %s.", len(all[0].starts), watch)
	rows := [][]string{{"", "First result", "Resident", "Of it heap", "Idle CPU", "Wake-ups a second"}}
	for i, r := range all {
		now, status := activityOf(r.process), readProc(r.process, "status")
		if now.cpu == 0 {
			return fmt.Errorf("%s: the process has ended, or the kernel keeps no schedstat%s",
				r.name, lastWords(r.process))
		}
		const share unit = "%.3f%%"
		first, size := millis(median(r.starts)), mib(status.number("VmRSS")<<10)
		cpu := 100 * (now.cpu - before[i].cpu).Seconds() / watch.Seconds()
		rows = append(rows, []string{
			r.name, inMillis.format(first), inMiB.format(size), inMiB.format(mib(status.number("RssAnon") << 10)),
			share.format(cpu), fmt.Sprintf("%.1f", float64(now.wakeUps-before[i].wakeUps)/watch.Seconds()),
		})
		l.atMost(r.name+": first result", first, 200, inMillis)
		l.atMost(r.name+": resident when idle", size, r.maxMiB, inMiB)
		l.atMost(r.name+": share of a core when idle", cpu, 0.1, share)
		r.process.Kill()
	}
	l.table(rows)
	return nil
}

// An activity is what all the threads of a process have done so far.
type activity struct {
	cpu     time.Duration
	wakeUps int64
}

// activityOf reads the scheduler's own figures, since those in stat count in steps of 10 ms.
func activityOf(p *rig.Process) (a activity) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.Cmd.Process.Pid))
	for _, thread := range threads {
		var ran, waited, turns int64
		if _, err := fmt.Sscan(string(readProc(p, "task/"+thread.Name()+"/schedstat")),
			&ran, &waited, &turns); err == nil {
			a.cpu, a.wakeUps = a.cpu+time.Duration(ran), a.wakeUps+turns
		}
	}
	return a
}
