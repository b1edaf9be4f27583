package sinks

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const postgresJob = `
[input.readings]
file = { paths = ["postgres.jsonl"] }
key = "machine"
time = "ts"

[output.history]
from = ["readings"]
postgres = { url = %q, table = "readings", create = true }
`

// postgres fills one table with Brume and with psql in turns. Brume goes first, and so makes the table.
func postgres(l *lab.Lab, s sizes) error {
	db, err := rig.NewPostgres(rig.PostgresOptions{})
	if err != nil {
		return err
	}
	defer db.Close()
	for _, name := range []string{"postgres.jsonl", "postgres.csv"} {
		if _, err := l.AppendReadings(name, lab.DEBSPlant(l.Seed).Readings(s.records)); err != nil {
			return err
		}
	}
	if err := l.Pipeline("postgres", postgresJob, db.URL()); err != nil {
		return err
	}
	var first string
	check := func(string) error {
		rows, err := db.Query("SELECT count(*), sum(hashtext(r::text)) FROM readings r")
		if err != nil {
			return err
		}
		if first == "" {
			first = rows[0]
		}
		if rows[0] != first || !strings.HasPrefix(first, fmt.Sprint(s.records, "|")) {
			return fmt.Errorf("the table's count and checksum are %s, and were %s after the first run", rows[0], first)
		}
		_, err = db.Query("TRUNCATE readings")
		return err
	}
	brume := &lab.Contender{
		Name: "Brume, from JSON lines", Records: s.records, Check: check,
		Command: func() *exec.Cmd { return l.Fresh("postgres") },
	}
	psql := &lab.Contender{
		Name: `psql \copy, from CSV`, Records: s.records, Check: check,
		Command: func() *exec.Cmd {
			return l.Command(db.Program("psql"), "-X", db.URL(), "-c", `\copy readings FROM postgres.csv CSV HEADER`)
		},
	}
	if err := l.Compare(s.rounds, brume, psql); err != nil {
		return err
	}
	l.Say("Synthetic readings from a file into one table of PostgreSQL. Brume keeps its state on disk. "+
		"Rates include start-up, and are the median of %d runs.", s.rounds)
	l.Contenders(brume, psql)
	l.AtLeast(`PostgreSQL: rate to that of psql \copy`, brume.Rate()/psql.Rate(), 0.7, lab.Times)
	return nil
}
