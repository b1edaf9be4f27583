package main

import (
	"flag"
	"os/exec"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

func mqtt(flags *flag.FlagSet) func(*lab.Lab) error {
	sizes := declareRelaySizes(flags, 200_000, 50_000)
	onlyReplicas := flags.Bool("replicas", false, "measure only what two replicas cost")
	return func(l *lab.Lab) error {
		b, err := l.Mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		r, err := newRace(l, b, sizes, []string{"Bare client", "-mqtt", b.Addr})
		if err != nil {
			return err
		}
		if *onlyReplicas {
			return r.replicas()
		}
		l.Say("Synthetic readings from MQTT to MQTT through Mosquitto, at QoS 1. "+
			"Brume runs a Go module, with state on disk.\n"+
			"Rates include start-up, and are the median of %d runs.", *sizes.rounds)
		rates, err := r.throughput(false)
		if err != nil {
			return err
		}
		l.AtLeast("Rate of change detection to the bare client's", rates[0]/rates[1], 0.8, lab.Times)
		if _, err := r.throughput(true); err != nil {
			return err
		}
		if err := r.latency(); err != nil {
			return err
		}
		return r.replicas()
	}
}

// replicas races a lone host against the owner in a mesh of three.
func (r race) replicas() error {
	lone := r.relays[0]
	var site *lab.MeshSite
	mesh := relay{name: "Brume with two replicas", command: func(to route) (cmd *exec.Cmd, err error) {
		if _, err = lone.command(to); err == nil { // It writes the pipeline.
			site, cmd, err = r.NewMeshSite("relay")
		}
		return cmd, err
	}, after: func() time.Duration {
		if site == nil {
			return 0
		}
		return site.Stop()
	}}
	r.relays, r.steady = []relay{lone, mesh}, true
	r.Say("A lone host beside three nodes, which share this machine's cores and disk. " +
		"Rates are from the first result to the last.\n" +
		"CPU is that of all three, start-up included.")
	for i, what := range []string{"change detection", "passing every record on"} {
		rates, err := r.throughput(i == 1)
		if err != nil {
			return err
		}
		r.AtLeast("Rate of "+what+" with two replicas to a lone host's", rates[1]/rates[0], 0.7, lab.Times)
	}
	return nil
}
