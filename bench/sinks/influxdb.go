package sinks

import (
	"fmt"
	"os/exec"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const influxJob = `
[input.readings]
file = { paths = ["influxdb.jsonl"] }
key = "machine"
time = "ts"

[output.graphs]
from = ["readings"]
influxdb = { url = %q, database = "plant", measurement = "readings" }
`

// influxdb fills one measurement.
func influxdb(l *lab.Lab, s sizes) error {
	db, err := rig.NewInfluxDB(l.Dir)
	if err != nil {
		return err
	}
	defer db.Kill()
	if _, err := l.AppendReadings("influxdb.jsonl", lab.DEBSPlant(l.Seed).Readings(s.records)); err != nil {
		return err
	}
	if err := l.Pipeline("influxdb", influxJob, db.URL()); err != nil {
		return err
	}
	brume := &lab.Contender{
		Name: "`influxdb`", Records: s.records, Command: func() *exec.Cmd { return l.Fresh("influxdb") },
		Check: func(string) error {
			rows, err := db.Query(`SELECT count("index") FROM readings`)
			if err != nil {
				return err
			}
			if len(rows) != 1 || rows[0]["count"] != fmt.Sprint(s.records) {
				return fmt.Errorf("InfluxDB has %v, and %d points were sent", rows, s.records)
			}
			_, err = db.Query("DROP MEASUREMENT readings")
			return err
		},
	}
	if err := l.Compare(s.rounds, brume); err != nil {
		return err
	}
	l.Say("Synthetic readings from a file into one measurement of InfluxDB 1, with state on disk and gzip. "+
		"Rates include start-up, and are the median of %d runs.", s.rounds)
	l.Contenders(brume)
	return nil
}
