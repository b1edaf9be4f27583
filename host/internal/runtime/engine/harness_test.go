package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	stdwindow "github.com/brume-edge/brume/plugins/window"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// tally counts each key's records in windows of a number of seconds. Its field v
// tells it to misbehave: 13 traps, 14 is refused, and 15 makes the window's timer trap.
type tally struct {
	v      sdk.Field
	size   time.Duration
	counts sdk.Map[sdk.Time, int64]
	late   sdk.Port
}

const cursed = 1 << 20

func (a *tally) Setup(s *sdk.Setup) error {
	a.v, a.counts, a.late = s.Field("v"), sdk.NewMap[sdk.Time, int64](s, "counts"), s.Port("late")
	a.size = s.Param("size", "").Default("10s").Duration()
	return nil
}

func (a *tally) Receive(ctx *sdk.Context, rec sdk.Record) error {
	v, _ := rec.Int(a.v)
	end := rec.Time().Truncate(a.size).Add(a.size)
	switch {
	case v == 14:
		return errors.New("refused")
	case end <= ctx.Watermark():
		ctx.Emit().To(a.late).Forward()
		return nil
	}
	n, _ := a.counts.Get(ctx, end)
	if n++; v == 15 {
		n |= cursed
	}
	a.counts.Set(ctx, end, n)
	if ctx.SetTimer(sdk.Timer{Time: end}); v == 13 {
		ctx.Emit().String("must", "never be seen").Send()
		panic("unlucky")
	}
	return nil
}

func (a *tally) OnTimer(ctx *sdk.Context, t sdk.Timer) error {
	n, _ := a.counts.Get(ctx, t.Time)
	if n&cursed != 0 {
		panic("cursed")
	}
	a.counts.Delete(ctx, t.Time)
	ctx.Emit().WithTime(t.Time-1).Int("end", int64(t.Time/1e9)).Int("n", n).Int("odd", n%2).Send()
	return nil
}

// number numbers each key's records, so its output shows the order that it saw them in.
type number struct{ n sdk.State[int64] }

func (a *number) Setup(s *sdk.Setup) error {
	a.n = sdk.NewState[int64](s, "n")
	return nil
}

func (a *number) Receive(ctx *sdk.Context, rec sdk.Record) error {
	a.n.Set(ctx, a.n.Get(ctx)+1)
	ctx.Emit().Int("n", a.n.Get(ctx)).Int("t", int64(rec.Time()/1e9)).String("from", rec.Source()).Send()
	return nil
}

// alarm reports a key that has been silent for a minute of the wall clock.
type alarm struct{}

func (alarm) Setup(s *sdk.Setup) error {
	s.WallClockOnly()
	return nil
}

func (alarm) Receive(ctx *sdk.Context, _ sdk.Record) error {
	ctx.CancelTimers()
	ctx.SetTimer(sdk.Timer{Time: ctx.Now().Add(time.Minute), Clock: sdk.WallClock})
	return nil
}

func (alarm) OnTimer(ctx *sdk.Context, _ sdk.Timer) error {
	ctx.Emit().Bool("silent", true).Send()
	return nil
}

var testActors = map[string]func() sdk.Actor{
	"tally":  func() sdk.Actor { return &tally{} },
	"number": func() sdk.Actor { return &number{} },
	"hoard":  func() sdk.Actor { return &hoard{} },
	"pairs":  func() sdk.Actor { return &pairs{} },
	"window": stdwindow.New,
	"alarm":  func() sdk.Actor { return alarm{} },
}

// A harness holds an engine with its store, and is its sink.
type harness struct {
	*Engine
	t      testing.TB
	spec   *pipeline.Pipeline
	store  *counted
	now    int64
	final  bool
	limits limits
	// relieves says that it commits within steps, at every chance.
	relieves bool
	log      bytes.Buffer
	// got has "key payload" for each record of each output, and "node: cause" under "dead NODE".
	got     map[string][]string
	carried []record.Carried
	// committing is a cut that is not committed yet.
	committing []store.Change
}

// newHarness takes a pipeline whose inputs and outputs need not name a component. Unless a comment marks
// an input, it has one watermark, no delay and no idle_after wherever it doesn't say otherwise.
func newHarness(t testing.TB, text string) *harness {
	t.Helper()
	const fields = "key = \"k\"\ntime = \"t\"\n"
	var file strings.Builder
	for line := range strings.Lines(text) {
		file.WriteString(line)
		switch {
		case strings.HasSuffix(line, "# channel\n"):
			file.WriteString("channel = {}\n")
		case strings.HasSuffix(line, "# file\n"):
			file.WriteString("file = {}\n" + fields)
		case strings.HasSuffix(line, "# defaults\n"):
			file.WriteString("stdin = {}\n" + fields)
		case strings.HasPrefix(line, "[input."):
			file.WriteString("stdin = {}\n" + fields)
			_, options, _ := strings.Cut(text, line)
			options, _, _ = strings.Cut(options, "[")
			for name, value := range map[string]string{"watermark": "input", "max_delay": "0s", "idle_after": "0s"} {
				if !strings.Contains(options, name) {
					fmt.Fprintf(&file, "%s = %q\n", name, value)
				}
			}
		case strings.HasPrefix(line, "[output."):
			file.WriteString("stdout = {}\n")
		}
	}
	timing := func(c pipeline.Component) pipeline.Timing { return pipeline.Timing{Files: c.Name == "file"} }
	spec, problems := pipeline.Parser{Timing: timing}.Parse("test.toml", []byte(file.String()))
	b := &harness{
		t: t, spec: spec, store: &counted{Memory: store.NewMemory()}, now: ClockIsSet, got: map[string][]string{},
	}
	must.OK(b.t, problems.Err())
	b.start()
	return b
}

func (b *harness) actors() (actors []abi.Actor) {
	for _, node := range b.spec.Actors {
		cfg := abi.Config{Params: node.Params}
		for _, port := range node.From {
			cfg.Sources = append(cfg.Sources, port.String())
		}
		actor, err := abi.Load(linked.Guest(testActors[node.Use]), cfg)
		must.OK(b.t, err)
		actors = append(actors, actor)
	}
	return actors
}

func (b *harness) start() {
	var err error
	b.Engine, err = New(Config{
		Pipeline: b.spec, Actors: b.actors(), Store: b.store, Final: b.final, Sink: b, Carry: b.carry,
		Log: slog.New(slog.NewTextHandler(&b.log, nil)), limits: b.limits,
		Relieve: func() error {
			if b.relieves {
				b.commit()
			}
			return nil
		},
	})
	must.OK(b.t, err)
}

func (b *harness) Send(output int, rec *record.Record) {
	name := b.spec.Outputs[output].Name
	b.got[name] = append(b.got[name], string(rec.Key)+" "+string(rec.Payload))
}

func (b *harness) carry(_ int, c *record.Carried) {
	kept := *c
	kept.Key, kept.Payload = bytes.Clone(c.Key), bytes.Clone(c.Payload)
	b.carried = append(b.carried, kept)
}

func (b *harness) DeadLetter(letter *store.DeadLetter) {
	cause, _, _ := strings.Cut(letter.Cause, " (in ")
	b.got["dead "+letter.Node] = append(b.got["dead "+letter.Node], string(letter.Key)+" "+cause)
}

// advance takes the commit one stage further: it cuts, or commits what was cut.
func (b *harness) advance() {
	if b.committing == nil {
		b.committing = b.Cut([]store.Change{})
		return
	}
	must.OK(b.t, b.store.Commit(b.committing))
	b.Committed()
	b.committing = nil
}

func (b *harness) commit() {
	if b.committing != nil {
		b.advance()
	}
	b.advance()
	b.advance()
}

func (b *harness) restart() {
	b.commit()
	b.Close()
	b.start()
}

// A reading has a key, a time in seconds, a value and a partition.
type reading struct {
	k    string
	t, v int64
	in   string
}

func (b *harness) try(input int, readings ...reading) error {
	spec := b.spec.Inputs[input]
	decoder, err := decode.New(decode.Options{
		Format: spec.Format, Key: spec.Key, Time: spec.Time, TimeFormat: "unix", Fields: b.Fields(input),
	})
	must.OK(b.t, err)
	var messages []record.Message
	for _, r := range readings {
		messages = append(messages, record.Message{
			Payload: fmt.Appendf(nil, `{"k":%q,"t":%d,"v":%d}`, r.k, r.t, r.v),
			Origin:  record.Origin{Source: &record.Source{Partition: r.in}},
		})
	}
	var batch record.Batch
	must.OK(b.t, decoder.Decode(context.Background(), messages, b.now, &batch))
	return b.Step(input, &batch, b.now)
}

func (b *harness) send(input int, readings ...reading) {
	b.t.Helper()
	must.OK(b.t, b.try(input, readings...))
}

// expect checks what an output has got since the last look.
func (b *harness) expect(output string, want ...string) {
	b.t.Helper()
	if !slices.Equal(b.got[output], want) {
		b.t.Fatalf("%s got\n%s\nwant\n%s", output, strings.Join(b.got[output], "\n"), strings.Join(want, "\n"))
	}
	delete(b.got, output)
}

// stored counts the entries in some spaces, once all is committed.
func (b *harness) stored(spaces ...store.Space) (n int) {
	b.commit()
	for _, space := range spaces {
		must.OK(b.t, b.store.Scan(store.Prefix(space.Key()), func(_, _ []byte) bool { n++; return true }))
	}
	return n
}

func window(key string, end, n int64) string {
	return fmt.Sprintf(`%s {"end":%d,"n":%d,"odd":%d}`, key, end, n, n%2)
}
