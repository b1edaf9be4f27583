package cases

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// tally counts a key's records. It reports the count a minute after the first
// by the wall clock, and ten seconds after it in event time.
type tally struct{ n actor.State[int64] }

func (a *tally) Setup(s *actor.Setup) error {
	a.n = actor.NewState[int64](s, "n")
	return nil
}

func (a *tally) Receive(ctx *actor.Context, rec actor.Record) error {
	if a.n.Set(ctx, a.n.Get(ctx)+1); a.n.Get(ctx) == 1 {
		ctx.SetTimer(actor.Timer{Time: rec.Time().Add(10 * time.Second)})
		ctx.SetTimer(actor.Timer{Time: ctx.Now().Add(time.Minute), Clock: actor.WallClock})
	}
	return nil
}

func (a *tally) OnTimer(ctx *actor.Context, t actor.Timer) error {
	name := "event"
	if t.Clock == actor.WallClock {
		name = "wall"
	}
	ctx.Emit().Int(name, a.n.Get(ctx)).Send()
	return nil
}

// through is a pipeline from an input with these options, through an actor with those if there are any.
func through(input, actor string) string {
	if actor == "" {
		return "[input.in]\n" + input + "\n[output.out]\nfrom = ['in']\nstdout = {}\n"
	}
	return "[input.in]\n" + input + "\n[actor.a]\nfrom = ['in']\n" + actor +
		"\n[output.out]\nfrom = ['a']\nstdout = {}\n"
}

func write(t *testing.T, pipeline, cases string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"p.toml": pipeline, "p.test.toml": cases, "in.csv": "a;b\n1,5;x\n"} {
		must.OK(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

// run runs the cases in the current folder, and returns what is wrong.
func run(t *testing.T, update bool) string {
	t.Helper()
	f, err := Open(wiring.Connectors(), "p.toml")
	if err != nil {
		return err.Error()
	}
	a := wiring.NewApp(app.Options{
		Log:    slog.New(slog.DiscardHandler),
		Actors: map[string]func() actor.Actor{"tally": func() actor.Actor { return &tally{} }},
	})
	defer a.Close()
	r, err := f.Start(t.Context(), a)
	must.OK(t, err)
	defer r.Close()
	var all []Difference
	var report strings.Builder
	for _, c := range f.Cases {
		found, err := r.Run(t.Context(), c)
		if err != nil {
			return err.Error()
		}
		for _, d := range found {
			fmt.Fprintln(&report, d)
		}
		all = append(all, found...)
	}
	if update {
		if err := f.Update(all); err != nil {
			return err.Error()
		}
	}
	return report.String()
}

const (
	head      = "[[case]]\nname = 'c'\n"
	stdin     = "stdin = {}"
	raw       = stdin + "\nformat = 'raw'"
	fromMQTT  = "mqtt = { urls = ['${BROKER}'], topics = ['plant/{machine}/{tag}'] }"
	fromKafka = "kafka = { seed_brokers = ['k:9092'], topics = ['t'] }"
	useTally  = "use = 'tally'"
)

func TestCasesThatPass(t *testing.T) {
	for name, c := range map[string]struct{ input, actor, cases string }{
		"JSON values": {stdin, "", `send = '{"a": 1.0, "b": [1e2, -0.0], "c": "\u00e9"}'` + "\n" +
			`expect.out = [{ c = "é", b = [100, 0], a = 1 }]`},
		"CSV text": {"file = { paths = ['*.csv'] }",
			"", "send = '''\na,b\n1,0071\n'''\nexpect.out = [{ a = 1, b = '0071' }]"},
		"CSV tables": {stdin + "\nformat = 'csv'", "", "send = [{ a = 1 }]\nexpect.out = [{ a = 1 }]"},
		"CSV file":   {stdin, "", "file = 'in.csv'\nexpect.out = [{ a = 1.5, b = 'x' }]"},
		"raw lines":  {raw, "", "send = \"ON\\nOFF\"\nexpect.out = ['ON', 'OFF']"},
		"bytes":      {raw, "", "base64 = ['/w==', 'T04=']\nexpect.out = [{ '@base64' = '/w==' }, 'ON']"},
		"Avro with no registry to ask": {fromKafka +
			"\nformat = 'avro'\nschema_registry = { url = 'http://127.0.0.1:1' }", "",
			"send = [{ a = 1 }]\nexpect.out = [{ a = 1 }]"},
		"topic levels": {fromMQTT, "",
			"topic = 'plant/p1/temp'\nsend = [23.5]\nexpect.out = [{ machine = 'p1', tag = 'temp', value = 23.5 }]"},
		"Kafka metadata": {fromKafka,
			`mapping = 'root = [@kafka_topic, @kafka_key, @kafka_partition, @kafka_offset, @unit]'`,
			"key = 'k'\npartition = 2\nmeta = { unit = 'C' }\nsend = [{}, {}]\n" +
				`expect.out = '["t","k","2","0","C"] ["t","k","2","1","C"]'`},
		"the simulator goes on": {"simulator = { interval = '1h' }", "mapping = 'root = this.index'",
			"step = [{ count = 1, expect.out = [0] }, { restart = true }, { count = 2, expect.out = [1, 2] }]"},
		"wall timers outlast a restart": {stdin, useTally,
			"step = [{ send = [{}] }, { restart = '30s' }, { send = [{}], expect.out = [{ event = 1 }] }, " +
				"{ advance = '29.999s', expect = {} }, { advance = '1ms' }]\nexpect.out = [{ wall = 2 }]"},
		"idle_after": {stdin + "\nidle_after = '5s'", useTally,
			"step = [{ send = [{}] }, { advance = '9s', expect = {} }, { advance = '1s', " +
				"expect.out = [{ event = 1 }] }, { advance = '365d', expect.out = [{ wall = 1 }] }]"},
		"the end": {stdin, useTally,
			"step = [{ send = [{}, {}], expect = {} }, { end = true, expect.out = [{ wall = 2 }, { event = 2 }] }]"},
		"a silent partition holds the watermark": {fromKafka + "\ntime = 't'", useTally,
			"step = [{ send = [{ t = 1 }, { t = 20 }], expect = {} }, { partition = 1, send = [{ t = 20 }], " +
				"expect.out = [{ event = 2 }] }]"},
		"max_ahead": {stdin + "\ntime = 't'", "", "clock = 2025-05-01T08:00:00Z\n" +
			"send = [{ t = 2026-01-01T00:00:00 }]\ndead_letters = [{ error = 'max_ahead' }]"},
	} {
		t.Run(name, func(t *testing.T) {
			// The second case shows that the first leaves nothing behind.
			write(t, through(c.input, c.actor), head+c.cases+"\n[[case]]\nname = 'again'\n"+c.cases)
			if report := run(t, false); report != "" {
				t.Error(report)
			}
		})
	}
}

func TestWhatIsWrongIsSaidWithItsLine(t *testing.T) {
	for _, c := range []struct{ input, cases, want string }{
		{raw, "send = [1]", "p.test.toml:1: output out: expected 0 (-), got 1 (+)\n  + 1"},
		{stdin, "send = ['{']", "p.test.toml:1: dead letters: expected 0 (-), got 1 (+)"},
		{stdin, "send = ['{']\ndead_letters = [{ node = 'in', error = 'other' }]",
			"p.test.toml:4: dead letters: expected 1 (-), got 1 (+)"},
		{stdin, "send = [{ n = 9007199254740993 }]\nexpect.out = [{ n = 9007199254740992 }]",
			"n is 9007199254740993, not 9007199254740992"},
		{stdin, "send = [{ n = '1' }]\nexpect.out = [{ n = 1 }]", `n is "1", not 1`},
		{raw, "send = [1, 2, 4]\nexpect.out = '''\n1\n2\n3\n4\n'''",
			"p.test.toml:7: output out: expected 4 (-), got 3 (+)\n    (2 as expected)\n  - 3\n    4\n"},
		{raw, "send = [1, 2]\nexpect.out = [2, 1]", "expected 2 (-), got 2 (+)"},
		{raw, `send = ["\u001b[2J"]`, `+ the text "\x1b[2J"`},
		{stdin, "send = [1]\nexpect.out = '''\n1\n{oops}\n'''", "p.test.toml:6: out: the expected record is not JSON"},
		{stdin, "send = [1]\nexpect.otu = []",
			`p.test.toml:4: otu: the pipeline has no such output; did you mean "out"?`},
		{stdin, "send = [1]\nexpect = [1]", "name the output, as in expect.out"},
		{stdin, "send = [1]\nadvance = '1s'", "p.test.toml:4: advance: a step does one thing"},
		{stdin, "[[case.step]]\nadvance = 5", `p.test.toml:4: advance: expected a length of time such as "90s", not 5`},
		{stdin, "[case.step]\nend = true", "double brackets"},
		{stdin, "step = [{ end = true }, { send = [1] }]", "input in has ended"},
		{stdin, "expect.out = []", "the case does nothing"},
		{stdin, "count = 5", "takes readings from a simulator"},
		{stdin, "file = 'absent.csv'", "absent.csv is not a file"},
		{stdin, "send = [1]\ntopic = 'a'", "whose messages have no topic"},
		{stdin, "send = [1]\ninput = 'inn'", `did you mean "in"?`},
		{stdin, "send = [1]\ndead_letters = [{ eror = 'x' }]", `did you mean "error"?`},
		{stdin, "end = true\n" + head + "end = true", "p.test.toml:5: name: the case on line 1 has the same name"},
		{stdin + "\nkey = '${KEY}'", "send = [1]", "the variable KEY is not set"},
		{fromMQTT, "send = [1]", "topic is missing"},
		{fromMQTT, "send = [1]\ntopic = 'plant/p1'", `p.test.toml:4: topic: the input gets no message on "plant/p1"`},
		{"simulator = { count = 2 }", "count = 5", "the simulator ended 3 readings short"},
	} {
		t.Setenv("KEY", "not for cases")
		write(t, through(c.input, ""), head+c.cases)
		if report := run(t, false); !strings.Contains(report, c.want) {
			t.Errorf("%s\ngave\n%s\nwant\n%s", c.cases, report, c.want)
		}
	}
}

func TestUpdateChangesOnlyExpectations(t *testing.T) {
	const one = "'''\n1\n'''"
	for _, c := range []struct{ before, after string }{
		{"send = [1] # in\n\n# out\nexpect.out  =  [2] # stale\n",
			"send = [1] # in\n\n# out\nexpect.out  =  " + one + " # stale\n"},
		{"send = [1] # in\n\n# next\n", "send = [1] # in\nexpect.out = " + one + "\n\n# next\n"},
		{"send = []\nexpect.out = 2 # gone", "send = []\nexpect.out = [] # gone"},
		{"  [[case.step]]\n  send = [1]\n", "  [[case.step]]\n  send = [1]\n  expect.out = " + one + "\n"},
		{"send = [1]\n[case.expect] # none\n", "send = [1]\n[case.expect] # none\nout = " + one + "\n"},
		{"step = [{ send = [1], expect = {} }, { send = [1] }]",
			"step = [{ send = [1], expect = {out = " + one + "} }, { send = [1], expect.out = " + one + " }]"},
		{"step = [{ send = [1], expect.out = [1] }, { send = [1] }]\nexpect = {}",
			"step = [{ send = [1], expect.out = [1] }, { send = [1] }]\nexpect = {out = " + one + "}"},
		{`send = ["\"'''\""]`, `send = ["\"'''\""]` + "\nexpect.out = [\n  " + `"\"'''\"",` + "\n]"},
	} {
		for _, saved := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			write(t, through(raw, ""), saved(head+c.before))
			run(t, true)
			if got, _ := os.ReadFile("p.test.toml"); string(got) != saved(head+c.after) {
				t.Errorf("got\n%q\nwant\n%q", got, saved(head+c.after))
			}
			if report := run(t, false); report != "" {
				t.Errorf("after the update: %s", report)
			}
		}
	}
}

func TestUpdateOfDeadLettersAndTables(t *testing.T) {
	write(t, through(stdin, ""), head+"send = ['{', '[']\ndead_letters = [{ payload = '{' }]")
	run(t, true)
	if got, _ := os.ReadFile("p.test.toml"); !strings.Contains(string(got),
		"{\"payload\":\"{\"}\n{\"node\":\"in\",\"error\":") || run(t, false) != "" {
		t.Errorf("got\n%s", got)
	}
	write(t, through(stdin, ""), head+"send = [1]\n[[case.expect.out]]\na = 1")
	if report := run(t, true); !strings.Contains(report, "p.test.toml:4: cannot rewrite out") {
		t.Errorf("got %s", report)
	}
}
