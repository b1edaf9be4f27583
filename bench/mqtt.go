package main

import "flag"

func mqtt(flags *flag.FlagSet) func(*lab) error {
	sizes := declareRelaySizes(flags, 200_000, 50_000)
	return func(l *lab) error {
		b, err := l.mosquitto(false)
		if err != nil {
			return err
		}
		defer b.Close()
		r, err := l.newRace(b, sizes, []string{"Bare client", "-mqtt", b.Addr})
		if err != nil {
			return err
		}
		l.say("Synthetic readings from MQTT to MQTT through Mosquitto, at QoS 1. Brume runs a Go module, with state on disk.\n"+
			"Rates include start-up, and are the median of %d runs.", *sizes.rounds)
		rates, err := r.throughput(false)
		if err != nil {
			return err
		}
		l.atLeast("Rate of change detection to the bare client's", rates[0]/rates[1], 0.8, times)
		if _, err := r.throughput(true); err != nil {
			return err
		}
		return r.latency()
	}
}
