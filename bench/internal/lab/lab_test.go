package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/bench/internal/bare"
)

func TestReadingsHave56Fields(t *testing.T) {
	for r := range debsPlant(1).readings(3) {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(r.appendJSON(nil), &fields); err != nil || len(fields) != 56 {
			t.Fatalf("got %d fields and %v", len(fields), err)
		}
	}
}

func TestBareDetectorAgreesWithThePlainComputation(t *testing.T) {
	const n = 20_000
	readings := changedAt(debsPlant(1).readings(n), n/2, n)
	var printed, last []byte
	detector := bare.Detector{}
	for r := range readings {
		if last = detector.Change(r.appendJSON(nil)); last != nil {
			printed = append(append(printed, last...), '\n')
		}
	}
	if err := printsAs[change](changesIn(readings, 1))(string(printed)); err != nil {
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
		if sameRecords(byKey(got), byKey(want)) == nil {
			t.Errorf("%s went unnoticed", damage)
		}
	}
	if err := sameRecords(byKey([]string{"b 1", "b 2", "a 1", "a 2"}), byKey(want)); err != nil {
		t.Errorf("each key is in order, but: %v", err)
	}
	if sameRecords(nil, nil) == nil {
		t.Error("no results passed for right ones")
	}
}

func TestOnlyTrueRepeatsAreDropped(t *testing.T) {
	m := func(id, payload string) message { return message{[]byte(payload), id} }
	records, repeats, err := dropRepeats([]message{m("1", "a"), m("2", "a"), m("1", "a"), m("3", "b")})
	if got := strings.Join(records, ""); got != "a\na\nb\n" || repeats != 1 || err != nil {
		t.Errorf("got %q, %d repeats and %v", got, repeats, err)
	}
	for _, bad := range [][]message{{m("1", "a"), m("1", "b")}, {m("", "a")}} {
		if _, _, err := dropRepeats(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestPlainWindowsHoldEachReadingOncePerOverlap(t *testing.T) {
	one := plant{seed: 1, machines: 1, changeEvery: 1, step: time.Second}.readings(1)
	if tumbling, sliding := windowsOf(one, windowSize), windowsOf(one, windowSize/overlap); len(tumbling) != 1 ||
		len(sliding) != overlap {
		t.Errorf("one reading is in %d tumbling and %d sliding windows", len(tumbling), len(sliding))
	}
}

func TestAMissedTargetFails(t *testing.T) {
	var out strings.Builder
	r := report{out: &out}
	r.atLeast("rate", 20, 20, times)
	if err := r.verdict(); err != nil {
		t.Error(err)
	}
	r.atMost("memory", 90.5, 90, inMiB)
	if err := r.verdict(); err == nil || !strings.Contains(out.String(), "90.5 MiB | MISSED |") {
		t.Errorf("got %v after:\n%s", err, &out)
	}
}
