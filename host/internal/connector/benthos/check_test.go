package benthos

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/internal/must"
)

func TestProblems(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"unknown component", "[input.a]\nhttp_srever = {}", `
p.toml:2: input.a.http_srever: unknown input; did you mean "http_server"?`},
		{"options", `[output.a.http_client]
ulr = "http://localhost"
retries = "many"
timeout = 5
tls = true
headers = { A = "${! nope( }" }
backoff_on = [
  429,
  4.5,
]
when_full = "block"
batching.count = 10
rate_limit = "slow"`, `
p.toml:2: output.a.http_client.ulr: unknown option; did you mean "url"?
p.toml:3: output.a.http_client.retries: expected a whole number, not "many"
p.toml:4: output.a.http_client.timeout: "5" is not a duration; write numbers with units (ns, us, ms, s, m, h, d)
	such as "90s" or "1h30m", up to 292 years
p.toml:5: output.a.http_client.tls: expected a table, not true
p.toml:6: output.a.http_client.headers.A: required: expected function argument, got: }
p.toml:9: output.a.http_client.backoff_on.1: expected a whole number, not 4.5
p.toml:11: output.a.http_client.when_full: unknown option; when_full belongs to the input or output, so write it
	beside the component, not inside it
p.toml:12: output.a.http_client.batching: a batch would never fill, since a stock output gets one record at a
	time; remove it
p.toml:13: output.a.http_client.rate_limit: does not work in Brume: it needs a Benthos resource, which a
	pipeline cannot declare`},
		{"missing", "[input.a]\nsocket = { network = 'tpc' }", `
p.toml:2: input.a.socket: address is missing. The address to connect to.
p.toml:2: input.a.socket.network: unknown value "tpc"; did you mean "tcp"?`},
		{"never listens", "[output.a]\nhttp_server = {}\ndelivery = 'best_effort'", `
p.toml:2: output.a.http_server: address is missing, so nothing would listen; add one such as address =
	"127.0.0.1:4195"`},
		{"nested", `[input.a]
broker.inputs = [
  { file = { paths = ["a"] } },
  { generate = { mapping = "root = (" } },
  { stdin = {}, csv = {} },
  { inproc = "x" },
]`, `
p.toml:3: input.a.broker.inputs.0.file: cannot be inside another component, since its position would have no
	place in the commit; make it an input of its own, and name both in a from
p.toml:4: input.a.broker.inputs.1.generate.mapping: expected query, but reached end of input (at 1:9 in the mapping)
p.toml:5: input.a.broker.inputs.2: expected one input in this table, but it has 2: csv, stdin
p.toml:6: input.a.broker.inputs.3.inproc: this input does not work in Brume: nodes are joined with from`},
		{"own output below processors", "[output.a]\nfallback = [{ stdout = {}, processors = [{ noop = {} }] }]", `
p.toml:2: output.a.fallback.0.stdout: cannot take the results of an output's processors, since it tells records
	apart by their place in the outbox; move the processors to an actor`},
		{"an own component's option error", "[output.a.kafka]\nseed_brokers = 'localhost:9092'\ntopic = 'a/{'", `
p.toml:3: output.a.kafka.topic: a "{" is never closed; write "{{" for the brace itself`},
		{"mapping", "[actor.a]\nmapping = '''\nroot.a = 1\n\nroot.b = this.b.nope()\n'''", `
p.toml:5: actor.a.mapping: unrecognised method 'nope' (at 3:23 in the mapping)`},
		{"processors", `[[actor.a.processors]]
jq.query = ".["
[[actor.a.processors]]
mutation = """root.a = 1
root.b = )"""
[[actor.a.processors]]
dedupe = {}`, `
p.toml:2: actor.a.processors.0.jq: error parsing jq query: unexpected EOF
p.toml:5: actor.a.processors.1.mutation: expected query, got: ) (at 2:10 in the mapping)
p.toml:7: actor.a.processors.2.dedupe: this processor does not work in Brume: it needs a Benthos resource, which
	a pipeline cannot declare; use an input's dedupe option`},
		{"unset variables are all that is said", `[output.a]
kafka = { seed_brokers = "${K}", topic = "t", max_message_bytes = "${N}" }`, `
p.toml:2: output.a.kafka.max_message_bytes: the variable N is not set; set it, or give it a default as in ${N:-default}
p.toml:2: output.a.kafka.seed_brokers: the variable K is not set; set it, or give it a default as in ${K:-default}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := setUp(t, c.text)
			want := strings.ReplaceAll(c.want, "\n\t", " ") // An indented line continues the one above.
			must.Equal(t, "\n"+strings.ReplaceAll(f.problems().Error(), f.dir+"/", ""), want)
		})
	}
}

func TestCheckingHasNoSideEffects(t *testing.T) {
	addr := freeAddr(t)
	for _, text := range []string{
		"[input.a]\nhttp_server.address = '${ADDR}'",
		"[output.a]\ndelivery = 'best_effort'\n" +
			"broker.outputs = [{ http_server.address = '${ADDR}' }, { file.path = 'made' }]",
		"[actor.a]\nprocessors = [{ subprocess = { name = './absent' } }]",
	} {
		f := setUp(t, text, "ADDR="+addr)
		f.must(f.problems().Err())
		listener, err := net.Listen("tcp", addr)
		f.must(err)
		f.must(listener.Close())
		_, err = os.Stat(filepath.Join(f.dir, "made"))
		must.Equal(t, os.IsNotExist(err), true)
		must.Equal(t, f.log.String(), "")
	}
}

func TestEveryComponentIsDescribed(t *testing.T) {
	for _, kind := range connector.Kinds() {
		for _, c := range Describe(BuiltIn, kind) {
			if c.Config.Type == "" {
				t.Errorf("%s %s has no description", kind, c.Name)
			}
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	f := setUp(b, "[output.a]\nkafka = { seed_brokers = 'localhost:9092', topic = 't' }")
	for b.Loop() {
		_, problems := New(f.pipeline, Options{}).Output(f.pipeline.Outputs[0])
		f.must(problems.Err())
	}
}
