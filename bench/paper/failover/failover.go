// Package failover kills the owner of a pipeline in a mesh and deletes its disk. The output must equal that of an
// unbroken run.
package failover

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const inSeconds lab.Unit = "%.2f s"

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	records := lab.Count(flags, "records", 50_000, "readings in all; the owner dies after half of their results")
	rate := lab.Count(flags, "rate", 5000, "readings a second")
	return func(l *lab.Lab) error {
		if err := l.Module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		l.Say("Synthetic readings from MQTT through a stateful Go module to MQTT, on three nodes.\n" +
			"The owner, which alone has the pipeline's files, is killed with SIGKILL under load, " +
			"and its disk and those files are deleted.")
		want, err := l.UnbrokenTallies(lab.DEBSPlant(l.Seed).Readings(*records))
		if err != nil {
			return fmt.Errorf("the unbroken run: %w", err)
		}
		results, takeover, err := loseOwner(l, *records, *rate)
		if err != nil {
			return err
		}
		got, repeats, err := lab.DropRepeats(results)
		if err == nil {
			err = lab.SameRecords(got, want)
		}
		if err != nil {
			return fmt.Errorf("the output differs from an unbroken run's: %w", err)
		}
		l.AtMost("From the kill to the first new result", takeover.Seconds(), 3, inSeconds)
		l.Last = fmt.Sprintf("%s records compared and equal, after dropping %s repeats; takeover in %s",
			lab.Grouped(len(got)), lab.Grouped(repeats), inSeconds.Format(takeover.Seconds()))
		return nil
	}
}

// loseOwner returns all that the mesh sent, and how long the results stood still after the kill.
func loseOwner(l *lab.Lab, records, rate int) (results []lab.Message, takeover time.Duration, err error) {
	b, err := l.Mosquitto(false)
	if err != nil {
		return nil, 0, err
	}
	defer b.Close()
	from, err := b.NewTopic("brume")
	if err != nil {
		return nil, 0, err
	}
	in, err := lab.NewInbox(b)
	if err != nil {
		return nil, 0, err
	}
	defer in.Stop()
	if err := l.Pipeline("job", lab.Job, b.Input(from, "brume"), lab.TallyActor, b.Output(in.Topic)); err != nil {
		return nil, 0, err
	}
	site, cmd, err := l.NewMeshSite("job")
	if err != nil {
		return nil, 0, err
	}
	defer site.Stop()
	owner, err := rig.Start(cmd)
	if err != nil {
		return nil, 0, err
	}
	defer owner.Kill()
	if err := l.Await(owner, "starts", func() int { return running(owner) }, 1); err != nil {
		return nil, 0, err
	}

	lab.Progress("publishing %s readings", lab.Grouped(records))
	published := make(chan error, 1)
	go func() { published <- b.Publish(from, lab.AtRate(lab.DEBSPlant(l.Seed).Readings(records), rate)) }()
	distinct := lab.DistinctIDs(in)
	if err := l.Await(owner, "results", distinct, records/2); err != nil {
		return nil, 0, err
	}
	if running(owner) == 0 {
		return nil, 0, fmt.Errorf("the owner lost the pipeline before it was killed%s", lab.LastWords(owner))
	}
	killed := time.Now()
	owner.Kill()
	err = errors.Join(site.Wipe(lab.Gateways[0]), os.Remove(l.Path("job.toml")), os.Remove(l.Path("tally.wasm")))
	if err != nil {
		return nil, 0, err
	}

	// Whatever comes before a standby runs the pipeline was sent by the dead owner.
	if err := l.Await(site.Standbys[0], "takeovers", func() int { return running(site.Standbys...) }, 1); err != nil {
		return nil, 0, err
	}
	before := distinct()
	if before == records {
		return nil, 0, errors.New("the owner had finished when it was killed; raise -records")
	}
	if err := l.Await(site.Standbys[0], "results", distinct, before+1); err != nil {
		return nil, 0, err
	}
	takeover = time.Since(killed)
	if err := errors.Join(l.Await(site.Standbys[0], "results", distinct, records), <-published); err != nil {
		return nil, 0, err
	}
	// The last result may not be the last message, if a reading was counted twice.
	if err := l.Flush(b, in); err != nil {
		return nil, 0, err
	}
	return in.Messages, takeover, nil
}

// running counts the members that run the pipeline.
func running(members ...*rig.Process) int {
	return len(slices.DeleteFunc(slices.Clone(members), func(p *rig.Process) bool {
		return !rig.Runs(p.Stderr.String())
	}))
}
