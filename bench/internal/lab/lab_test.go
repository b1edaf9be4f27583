package lab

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

	"github.com/brume-edge/brume/bench/internal/bare"
	"github.com/brume-edge/brume/internal/must"
)

func TestReadingsHave56Fields(t *testing.T) {
	for r := range DEBSPlant(1).Readings(3) {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(r.AppendJSON(nil), &fields); err != nil || len(fields) != 56 {
			t.Fatalf("got %d fields and %v", len(fields), err)
		}
	}
}

func TestBareDetectorAgreesWithThePlainComputation(t *testing.T) {
	const n = 20_000
	readings := ChangedAt(DEBSPlant(1).Readings(n), n/2, n)
	var printed, last []byte
	detector := bare.Detector{}
	for r := range readings {
		if last = detector.Change(r.AppendJSON(nil)); last != nil {
			printed = append(append(printed, last...), '\n')
		}
	}
	if err := PrintsAs[Change](ChangesIn(readings, 1))(string(printed)); err != nil {
		t.Error(err)
	}
	if last == nil {
		t.Error("the last reading is no change")
	}
}

func TestComparisonFindsEveryKindOfDamage(t *testing.T) {
	want := []string{"a 1", "b 1", "a 2", "b 2"}
	for damage, got := range map[string][]string{
		"loss":            {"a 1", "a 2", "b 2"},
		"loss at the end": want[:3],
		"repeat":          append(slices.Clone(want), "b 2"),
		"disorder":        {"a 2", "b 1", "a 1", "b 2"},
	} {
		if SameRecords(ByKey(got), ByKey(want)) == nil {
			t.Errorf("%s went unnoticed", damage)
		}
	}
	if err := SameRecords(ByKey([]string{"b 1", "b 2", "a 1", "a 2"}), ByKey(want)); err != nil {
		t.Errorf("each key is in order, but: %v", err)
	}
	if SameRecords(nil, nil) == nil {
		t.Error("no results passed for right ones")
	}
}

func TestOnlyTrueRepeatsAreDropped(t *testing.T) {
	m := func(id, payload string) Message { return Message{[]byte(payload), id} }
	records, repeats, err := DropRepeats([]Message{m("1", "a"), m("2", "a"), m("1", "a"), m("3", "b")})
	if got := strings.Join(records, ""); got != "a\na\nb\n" || repeats != 1 || err != nil {
		t.Errorf("got %q, %d repeats and %v", got, repeats, err)
	}
	for _, bad := range [][]Message{{m("1", "a"), m("1", "b")}, {m("", "a")}} {
		if _, _, err := DropRepeats(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestPlainWindowsHoldEachReadingOncePerOverlap(t *testing.T) {
	const overlap = 60
	one := Plant{Seed: 1, Machines: 1, ChangeEvery: 1, Step: time.Second}.Readings(1)
	tumbling, sliding := WindowsOf(one, WindowSize), WindowsOf(one, WindowSize/overlap)
	if len(tumbling) != 1 || len(sliding) != overlap {
		t.Errorf("one reading is in %d tumbling and %d sliding windows", len(tumbling), len(sliding))
	}
}

func TestAMissedTargetFails(t *testing.T) {
	var out strings.Builder
	r := Report{Out: &out}
	r.AtLeast("rate", 20, 20, Times)
	if err := r.verdict(); err != nil {
		t.Error(err)
	}
	r.AtMost("memory", 90.5, 90, InMiB)
	if err := r.verdict(); err == nil || !strings.Contains(out.String(), "90.5 MiB | MISSED |") {
		t.Errorf("got %v after:\n%s", err, &out)
	}
}

func TestEveryFormatHasTheSameReadings(t *testing.T) {
	const n = 2000
	file := func(extension string) *bytes.Buffer {
		var b bytes.Buffer
		for piece := range encoded(extension, DEBSPlant(1).Readings(n)) {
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
