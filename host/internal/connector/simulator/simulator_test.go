package simulator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
)

func start(t *testing.T, options string, position []byte) *connectortest.Reader {
	t.Helper()
	return connectortest.New(t).Start(Input(), options, &stream.Resume{Position: position})
}

func run(t *testing.T, options string, position []byte) (readings []string, last []byte) {
	t.Helper()
	in := start(t, options, position)
	readings, err := in.Rest()
	must.Equal(t, err, io.EOF)
	return readings, in.Store.Position
}

func TestReadingsNeverChange(t *testing.T) {
	readings, _ := run(t, "{count: 3000, machines: 3, seed: 7, speed: 0}", nil)
	const want = "5e6cfdf6243fa12b"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(readings, "\n"))))[:16]; got != want {
		t.Errorf("got %s, from readings such as %s", got, readings[4])
	}
	if other, _ := run(t, "{count: 1, machines: 3, seed: 8, speed: 0}", nil); other[0] == readings[0] {
		t.Error("the seed makes no difference")
	}
}

func TestSignals(t *testing.T) {
	const seconds = 300
	p := plant{seed: 1, machines: 1, interval: int64(10 * time.Millisecond)}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(p.appendReading(nil, 1), &fields); err != nil || len(fields) != 56 ||
		string(fields["ts"]) != `"1970-01-01T00:00:00.01Z"` {
		t.Fatalf("got %s, %v", fields, err)
	}
	type reading struct{ MF01, BM05, BM08 int }
	var last reading
	var switched, dips int
	var delays []int
	for tick := range 100 * seconds {
		var r reading
		must.OK(t, json.Unmarshal(p.appendReading(nil, int64(tick)), &r))
		if r.BM05 != last.BM05 {
			switched = tick
		}
		if r.BM08 != last.BM08 && r.BM08 == r.BM05 {
			delays = append(delays, tick-switched)
		}
		if 10*r.MF01 < 7*last.MF01 {
			dips++
		}
		last = r
	}
	if len(delays) != 2*seconds || slices.Min(delays) != 3 || slices.Max(delays) != 25 ||
		dips < 1 || dips > seconds/20 {
		t.Errorf("%d delays from %d to %d ticks, and %d dips",
			len(delays), slices.Min(delays), slices.Max(delays), dips)
	}
}

func TestResumes(t *testing.T) {
	stored, err := os.ReadFile("testdata/position-v1")
	must.OK(t, err)
	const options = "{count: 8, machines: 3, speed: 0}"
	all, _ := run(t, options, nil)
	_, position := run(t, "{count: 5, machines: 3, speed: 0}", nil)
	for _, position := range [][]byte{position, stored} {
		if rest, _ := run(t, options, position); !slices.Equal(rest, all[5:]) {
			t.Errorf("from %x: got %d readings", position, len(rest))
		}
	}
	if again, _ := run(t, "{count: 8, machines: 2, speed: 0}", position); len(again) != 8 {
		t.Errorf("with other options: got %d readings", len(again))
	}
}

func TestPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		readings, position := run(t, "{count: 22, machines: 2, interval: 1s, speed: 4, start: now}", nil)
		if took := time.Since(began); took != 2500*time.Millisecond ||
			!strings.Contains(readings[0], "2000-01-01T00:00:00Z") {
			t.Errorf("took %s, starting with %s", took, readings[0])
		}
		in := start(t, "{machines: 2, interval: 1s, start: now}", position)
		d, err := in.Read(t.Context())
		if err != nil || len(d.Messages) != 2 || d.Messages[0].Time != began.Add(11*time.Second).UnixNano() {
			t.Fatalf("resumed with %+v, %v", d, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := in.Read(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestBadOptions(t *testing.T) {
	for option, value := range map[string]string{
		"machines": "0", "count": "-1", "interval": "0s", "speed": "-1", "start": "soon",
	} {
		_, err := connectortest.New(t).NewInput(Input(), option+": "+value)
		if blamed := new(connector.OptionError); !errors.As(err, &blamed) || blamed.Option != option {
			t.Errorf("%s: got %v", option, err)
		}
	}
}
