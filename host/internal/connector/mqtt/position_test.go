package mqtt

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func goldenPosition(t testing.TB) []byte {
	t.Helper()
	golden, err := os.ReadFile("testdata/position-v1.bin")
	must.OK(t, err)
	return golden
}

func (p *position) String() (text string) {
	for _, s := range p.subscriptions {
		text += fmt.Sprintf("%s %s; ", s.subscription,
			[...]string{asked: "asked", settled: "settled", retired: "retired"}[s.stage])
	}
	return text
}

func TestPositionVersion1Opens(t *testing.T) {
	p, err := decodePosition(goldenPosition(t))
	if err != nil || p.String() != "plant/+/+ settled; old/# retired; $share/g/t asked; " {
		t.Fatalf("%v, %v", &p, err)
	}
	if !p.retained.has(hashText("plant/press/temp"), crc32.Checksum([]byte("123456789"), castagnoli)) {
		t.Error("the retained message is not recognised")
	}
	if id := p.subscriptions[0].id(); id != 242172815 {
		t.Errorf("the subscription identifier has changed to %d", id)
	}
	if !bytes.Equal(p.encode(), goldenPosition(t)) {
		t.Error("it is written differently")
	}
}

func TestPositionKeepsTheOldestSubscriptionFirst(t *testing.T) {
	p, _ := decodePosition(goldenPosition(t))
	p.adopt([]filter{splitFilter("new"), splitFilter("old/#"), splitFilter("plant/+/+"), splitFilter("new")})
	if want := "plant/+/+ settled; $share/g/t retired; new asked; old/# asked; "; p.String() != want {
		t.Errorf("got %v, want %s", &p, want)
	}
}

func TestDamagedPositionIsRefused(t *testing.T) {
	golden := goldenPosition(t)
	for _, b := range [][]byte{{2, 0, 0}, {1}, {1, 0, 1, 9, 0, 0}, golden[:10], golden[:len(golden)-1]} {
		if _, err := decodePosition(b); err == nil {
			t.Errorf("% x was accepted", b)
		}
	}
}

func TestDigestsAreBounded(t *testing.T) {
	d := digests{}
	for topic := range uint64(maxDigests + 10) {
		d.put(topic, 1)
	}
	if d.put(0, 2); len(d) != maxDigests || !d.has(0, 2) {
		t.Errorf("%d digests; a known topic was updated: %v", len(d), d.has(0, 2))
	}
}

// FuzzPosition holds that what is accepted is stored again with nothing lost.
func FuzzPosition(f *testing.F) {
	f.Add((&position{
		subscriptions: []*subscription{{splitFilter("$share/g/a/+"), settled}}, retained: digests{1: 2},
	}).encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := decodePosition(stored)
		if err != nil {
			return
		}
		newRoute("a/b", nil, p.subscriptions)
		if again, err := decodePosition(p.encode()); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
	})
}
