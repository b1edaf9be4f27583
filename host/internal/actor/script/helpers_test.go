package script

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

var box = sandbox.New(sandbox.Options{})

func TestMain(m *testing.M) {
	interpreter, err := quickjs.Compile(box)
	if err != nil {
		panic(err)
	}
	m.Run()
	runtime.KeepAlive(interpreter) // The sandbox would compile it again.
}

var roomy = sandbox.Limits{Memory: 16 << 20, Timeout: time.Minute}

// handler makes a script from the body of receive, which is on line 2.
func handler(body string) string { return "export function receive(record, ctx) {\n" + body + "\n}\n" }

func load(text string, params map[string]any) (abi.Actor, error) {
	return Load(box, File{"r.js", []byte(text)}, roomy, abi.Config{Params: params})
}

// A rig runs a script for one key.
type rig struct {
	t        testing.TB
	actor    abi.Actor
	instance abi.Instance
	key      abi.Key
	log      bytes.Buffer
}

func start(t testing.TB, text string, limits sandbox.Limits, params map[string]any) *rig {
	t.Helper()
	r := &rig{t: t, key: abi.Key{Key: []byte("k"), Values: make([][]byte, 2), Watermark: record.NoTime}}
	cfg := abi.Config{Params: params, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	r.actor = must.Get(Load(box, File{"r.js", []byte(text)}, limits, cfg))(t)
	r.instance = must.Get(r.actor.NewInstance())(t)
	t.Cleanup(func() { r.instance.Close(); r.actor.Close() })
	return r
}

// send makes one call, and returns a line for each emit or the trap.
func (r *rig) send(payloads ...string) string {
	call := &abi.Call{Keys: []abi.Key{r.key}}
	for _, payload := range payloads {
		call.Records = append(call.Records,
			abi.Record{Record: &record.Record{Payload: []byte(payload)}, Watermark: r.key.Watermark})
	}
	var effects abi.Effects
	if err := r.instance.Process(call, &effects); err != nil {
		trap, ok := errors.AsType[*abi.Trap](err)
		must.Equal(r.t, ok, true)
		r.instance.Close()
		r.instance = must.Get(r.actor.NewInstance())(r.t)
		return fmt.Sprintf("trap at %d: %v", trap.Suspect, trap)
	}
	for _, set := range effects.Values {
		must.OK(r.t, storable(set.Value))
		r.key.Values[set.Index] = slices.Clone(set.Value)
	}
	for _, set := range effects.Timers {
		r.key.Timers = set.Timers
	}
	var lines []string
	for _, emit := range effects.Emits {
		line := string(emit.Payload)
		if emit.Rejection != "" {
			line = "rejected: " + emit.Rejection
		} else if emit.Forward {
			line = "forwarded"
		}
		if emit.Port > 0 {
			line = r.actor.Description().Ports[emit.Port-1] + " " + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func storable(value []byte) error {
	if len(value) == 0 {
		return nil
	}
	return abi.CheckStored(value)
}

// sendEach makes a call for each payload.
func (r *rig) sendEach(payloads ...string) string {
	var lines []string
	for _, payload := range payloads {
		if got := r.send(payload); got != "" {
			lines = append(lines, got)
		}
	}
	return strings.Join(lines, "\n")
}
