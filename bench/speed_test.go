package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/brume-edge/brume/internal/must"
)

func TestEveryFormatHasTheSameReadings(t *testing.T) {
	const n = 2000
	file := func(extension string) *bytes.Buffer {
		var b bytes.Buffer
		for piece := range encoded(extension, debsPlant(1).readings(n)) {
			b.Write(piece)
		}
		return &b
	}
	rows, err := csv.NewReader(file(".csv")).ReadAll()
	if err != nil || len(rows) != 1+n {
		t.Fatalf("got %d rows and %v", len(rows), err)
	}
	data, err := ocf.NewReader(file(".avro"))
	must.OK(t, err)
	lines := json.NewDecoder(file(".jsonl"))
	lines.UseNumber()
	for _, row := range rows[1:] {
		var line, datum map[string]any
		must.OK(t, lines.Decode(&line))
		must.OK(t, data.Decode(&datum))
		datum["ts"] = datum["ts"].(time.Time).UTC().Format(time.RFC3339Nano)
		for i, name := range rows[0] {
			if fmt.Sprint(line[name]) != row[i] || fmt.Sprint(datum[name]) != row[i] {
				t.Fatalf("%s is %v in JSON, %v in CSV and %v in Avro", name, line[name], row[i], datum[name])
			}
		}
	}
}

func TestSummariesMustBeExact(t *testing.T) {
	readings := debsPlant(1).readings(2)
	var lines []string
	for r := range readings {
		line, _ := json.Marshal(summaryOf(r))
		lines = append(lines, string(line)+"\n")
	}
	whole, swapped := lines[0]+lines[1], lines[1]+lines[0]
	if err := printsSummaries(readings, false)(swapped); err != nil {
		t.Error(err)
	}
	check := printsSummaries(readings, true)
	if err := check(whole); err != nil {
		t.Error(err)
	}
	if i := slices.IndexFunc([]string{lines[0], whole + lines[1], swapped, strings.Replace(whole, "35.", "36.", 1)},
		func(text string) bool { return check(text) == nil }); i >= 0 {
		t.Errorf("damage %d went unnoticed", i)
	}
}
