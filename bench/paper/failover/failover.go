package main

import (
	"errors"
	"flag"
	"fmt"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

const inSeconds unit = "%.2f s"

func failover(flags *flag.FlagSet) func(*lab) error {
	records := count(flags, "records", 50_000, "readings in all; the owner dies after half of their results")
	rate := count(flags, "rate", 5000, "readings a second")
	return func(l *lab) error {
		if err := l.module("bench/actors/tally", "tally.wasm"); err != nil {
			return err
		}
		l.say("Synthetic readings from MQTT through a stateful Go module to MQTT, on three nodes.\n" +
			"The owner, which alone has the pipeline's files, is killed with SIGKILL under load, " +
			"and its disk and those files are deleted.")
		want, err := l.unbrokenTallies(*records)
		if err != nil {
			return fmt.Errorf("the unbroken run: %w", err)
		}
		results, takeover, err := l.loseOwner(*records, *rate)
		if err != nil {
			return err
		}
		got, repeats, err := dropRepeats(results)
		if err == nil {
			err = sameRecords(got, want)
		}
		if err != nil {
			return fmt.Errorf("the output differs from an unbroken run's: %w", err)
		}
		l.atMost("From the kill to the first new result", takeover.Seconds(), 3, inSeconds)
		l.last = fmt.Sprintf("%s records compared and equal, after dropping %s repeats; takeover in %s",
			grouped(len(got)), grouped(repeats), inSeconds.format(takeover.Seconds()))
		return nil
	}
}

// loseOwner returns all that the mesh sent, and how long the results stood still after the kill.
func (l *lab) loseOwner(records, rate int) (results []message, takeover time.Duration, err error) {
	b, err := l.mosquitto(false)
	if err != nil {
		return nil, 0, err
	}
	defer b.Close()
	from, err := b.newTopic("brume")
	if err != nil {
		return nil, 0, err
	}
	to, in, err := newInbox(b)
	if err != nil {
		return nil, 0, err
	}
	defer in.stop()
	if err := l.pipeline("job", relayJob, b.input(from, "brume"), tallyActor, b.output(to)); err != nil {
		return nil, 0, err
	}
	site, cmd, err := l.newMeshSite("job")
	if err != nil {
		return nil, 0, err
	}
	defer site.stop()
	owner, err := rig.Start(cmd)
	if err != nil {
		return nil, 0, err
	}
	defer owner.Kill()
	if err := l.await(owner, "starts", func() int { return running(owner) }, 1); err != nil {
		return nil, 0, err
	}

	progress("publishing %s readings", grouped(records))
	published := make(chan error, 1)
	go func() { published <- b.publish(from, atRate(debsPlant(l.seed).readings(records), rate)) }()
	distinct := distinctIDs(in)
	if err := l.await(owner, "results", distinct, records/2); err != nil {
		return nil, 0, err
	}
	if running(owner) == 0 {
		return nil, 0, fmt.Errorf("the owner lost the pipeline before it was killed%s", lastWords(owner))
	}
	killed := time.Now()
	owner.Kill()
	if err := errors.Join(site.Wipe(gateways[0]), os.Remove(l.path("job.toml")),
		os.Remove(l.path("tally.wasm"))); err != nil {
		return nil, 0, err
	}

	// Whatever comes before a standby runs the pipeline was sent by the dead owner.
	if err := l.await(site.standbys[0], "takeovers", func() int { return running(site.standbys...) }, 1); err != nil {
		return nil, 0, err
	}
	before := distinct()
	if before == records {
		return nil, 0, errors.New("the owner had finished when it was killed; raise -records")
	}
	if err := l.await(site.standbys[0], "results", distinct, before+1); err != nil {
		return nil, 0, err
	}
	takeover = time.Since(killed)
	if err := errors.Join(l.await(site.standbys[0], "results", distinct, records), <-published); err != nil {
		return nil, 0, err
	}
	// The last result may not be the last message, if a reading was counted twice.
	if err := l.flush(b, in); err != nil {
		return nil, 0, err
	}
	return in.messages, takeover, nil
}

// running counts the nodes that run the pipeline.
func running(nodes ...*rig.Process) int {
	return len(slices.DeleteFunc(slices.Clone(nodes), func(p *rig.Process) bool {
		return !rig.Runs(p.Stderr.String())
	}))
}

// distinctIDs returns a function that counts the brume_ids in an inbox.
func distinctIDs(in *inbox) func() int {
	ids, read := map[string]bool{}, 0
	return func() int {
		messages, _ := in.received()
		for ; read < len(messages); read++ {
			ids[messages[read].id] = true
		}
		return len(ids)
	}
}

func atRate(readings iter.Seq[reading], rate int) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		began := time.Now()
		for r := range readings {
			time.Sleep(time.Until(began.Add(time.Duration(r.index) * time.Second / time.Duration(rate))))
			if !yield(r) {
				return
			}
		}
	}
}
