package engine

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/internal/must"
)

func (b *harness) replayAtInput(payload string) {
	spec := b.spec.Inputs[0]
	decoder := must.Get(decode.New(decode.Options{
		Format: spec.Format, Key: spec.Key, Time: spec.Time, TimeFormat: "unix", Fields: b.Fields(0),
	}))(b.t)
	var batch record.Batch
	msg := record.Message{Payload: []byte(payload), Origin: record.Origin{Source: &record.Source{Name: "a letter"}}}
	must.OK(b.t, decoder.Decode(b.t.Context(), []record.Message{msg}, b.now, &batch))
	must.OK(b.t, b.StepLetter(0, &batch, b.now))
}

func TestAReplayedLetterIsNoPartitionOfItsOwn(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	b.SetPartitions(0, []string{"0", "1"})
	b.send(0, reading{k: "a", t: 1, in: "0"}, reading{k: "a", t: 2, in: "1"})
	b.replayAtInput(`{"k":"a","t":3,"v":0}`)
	b.send(0, reading{k: "a", t: 15, in: "0"}, reading{k: "a", t: 15, in: "1"})
	b.expect("out", window("a", 10, 3))
}

func TestAReplayedLetterIsNoRowOfTheFiles(t *testing.T) {
	b := newHarness(t, fromFiles(`watermark = "input"`))
	rows := []reading{{k: "a", t: 25}, {k: "a", t: 26}, {k: "a", t: 1}}
	b.LookAhead(0, lookahead(rows))
	b.send(0, rows[0])
	for range 3 {
		b.replayAtInput(`{"k":"a","t":27,"v":0}`)
		b.replayAtInput(`{broken`)
	}
	b.send(0, rows[1:]...)
	if _, actors := b.Stats(); actors[0].Late != 0 {
		t.Errorf("%d rows were late", actors[0].Late)
	}
}
