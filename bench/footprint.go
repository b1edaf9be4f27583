package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// A resident is one kind of actor in a pipeline from MQTT to MQTT.
type resident struct {
	name, id, code string
	maxMiB         float64

	topic   string
	results *lab.Inbox
	process *rig.Process
	starts  []time.Duration
}

func footprint(flags *flag.FlagSet) func(*lab.Lab) error {
	idle := flags.Duration("idle", 30*time.Second, "how long to watch the idle processes")
	starts := lab.Count(flags, "runs", 5, "starts to take the median of")
	pipelines := lab.Count(flags, "pipelines", 50, "pipelines that share a module")
	return func(l *lab.Lab) error {
		info, err := os.Stat(l.Brume)
		if err != nil {
			return err
		}
		l.Say("The binary has %s bytes.", lab.Grouped(info.Size()))
		l.AtMost("Size on disk", float64(info.Size())/1e6, rig.MaxBinary/1e6, "%.2f MB")

		err = errors.Join(l.Module("plugins/detect", "detect.wasm"), l.Module("sdk/rust/examples/changes", "rust.wasm"))
		if err != nil {
			return err
		}
		b, err := l.Mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		all := []*resident{
			{name: "Linked actor", id: "linked", code: `use = "detect"`, maxMiB: 45},
			{name: "Rust module", id: "rust", code: `wasm = "rust.wasm"`, maxMiB: 45},
			{name: "Go module", id: "go", code: lab.DetectModule, maxMiB: 60},
		}
		for _, r := range all {
			defer r.close()
			if err := r.settle(l, b, *starts); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
		if err := atRest(l, all, *idle); err != nil {
			return err
		}
		return sharing(l, b, *pipelines)
	}
}

// settle starts the pipeline several times on the same state, each time with readings
// waiting in the broker, of which the last is a change. It leaves the last process running.
func (r *resident) settle(l *lab.Lab, b *lab.MQTTBroker, starts int) (err error) {
	lab.Progress("starting with a %s", r.name)
	if r.topic, err = b.NewTopic(r.id); err != nil {
		return err
	}
	if r.results, err = lab.NewInbox(b); err != nil {
		return err
	}
	actor := fmt.Sprintf(lab.DetectActor, r.code)
	if err := l.Pipeline(r.id, lab.Job, b.Input(r.topic, r.id), actor, b.Output(r.results.Topic)); err != nil {
		return err
	}
	p := lab.DEBSPlant(l.Seed)
	p.Machines, p.ChangeEvery = 1, 1
	readings := slices.Collect(p.Readings(1 + starts))
	for i, sent := 1, 0; i <= starts; i, sent = i+1, i+1 {
		if r.process != nil {
			if err := lab.Terminate(r.process); err != nil {
				return err
			}
		}
		if err := b.Publish(r.topic, slices.Values(readings[sent:i+1])); err != nil {
			return err
		}
		began := time.Now()
		if r.process, err = rig.Start(l.Resume(r.id)); err != nil {
			return err
		}
		if err := l.Await(r.process, "results", r.results.Count, i); err != nil {
			return err
		}
		_, arrivals := r.results.Received()
		r.starts = append(r.starts, arrivals[i-1].Sub(began))
	}
	var text strings.Builder
	messages, _ := r.results.Received()
	for _, m := range messages {
		text.WriteString(string(m.Payload) + "\n")
	}
	return lab.PrintsAs[lab.Change](lab.ChangesIn(slices.Values(readings), 1))(text.String())
}

func (r *resident) close() {
	if r.process != nil {
		r.process.Kill()
	}
	if r.results != nil && r.results.Stop != nil {
		r.results.Stop()
	}
}

// atRest watches the processes side by side, once their last commits are done.
func atRest(l *lab.Lab, all []*resident, watch time.Duration) error {
	lab.Progress("idling")
	if err := l.Sleep(settling); err != nil {
		return err
	}
	before := make([]activity, len(all))
	for i, r := range all {
		before[i] = activityOf(r.process)
	}
	if err := l.Sleep(watch); err != nil {
		return err
	}
	l.Say("Change detection from MQTT to MQTT, with state on disk. "+
		"The first result is the median of %d starts on a warm cache.\n"+
		"The last of those processes then idles for %s.", len(all[0].starts), watch)
	rows := [][]string{{"", "First result", "Resident", "Of it heap", "Idle CPU", "Wake-ups a second"}}
	for i, r := range all {
		now, status := activityOf(r.process), lab.ReadProc(r.process, "status")
		if now.cpu == 0 {
			return fmt.Errorf("%s: the process has ended, or the kernel keeps no schedstat%s",
				r.name, lab.LastWords(r.process))
		}
		const share lab.Unit = "%.3f%%"
		first, size := lab.Millis(lab.Median(r.starts)), lab.MiB(status.Number("VmRSS")<<10)
		cpu := 100 * (now.cpu - before[i].cpu).Seconds() / watch.Seconds()
		rows = append(rows, []string{
			r.name, lab.InMillis.Format(first), lab.InMiB.Format(size),
			lab.InMiB.Format(lab.MiB(status.Number("RssAnon") << 10)),
			share.Format(cpu), fmt.Sprintf("%.1f", float64(now.wakeUps-before[i].wakeUps)/watch.Seconds()),
		})
		l.AtMost(r.name+": first result", first, 200, lab.InMillis)
		l.AtMost(r.name+": resident when idle", size, r.maxMiB, lab.InMiB)
		l.AtMost(r.name+": share of a core when idle", cpu, 0.1, share)
		r.process.Kill()
	}
	l.Table(rows)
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
		stat := lab.ReadProc(p, "task/"+thread.Name()+"/schedstat")
		if _, err := fmt.Sscan(string(stat), &ran, &waited, &turns); err == nil {
			a.cpu, a.wakeUps = a.cpu+time.Duration(ran), a.wakeUps+turns
		}
	}
	return a
}
