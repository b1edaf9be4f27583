package connect

import (
	"net"
	"os"
	"path/filepath"
	"testing"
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
rate_limit = "slow"`, ``},
		{"missing", "[input.a]\nsocket = { network = 'tpc' }", ``},
		{"never listens", "[input.a]\nhttp_server = {}", ``},
		{"nested", `[input.a]
broker.inputs = [
  { file = { paths = ["a"] } },
  { generate = { mapping = "root = (" } },
  { stdin = {}, csv = {} },
  { inproc = "x" },
]`, ``},
		{"own output below processors", "[output.a]\nfallback = [{ stdout = {}, processors = [{ noop = {} }] }]", ``},
		{"an own component's option error", "[output.a.kafka]\nseed_brokers = 'localhost:9092'\ntopic = 'a/{'", ``},
		{"mapping", "[actor.a]\nmapping = '''\nroot.a = 1\n\nroot.b = this.b.nope()\n'''", ``},
		{"processors", `[[actor.a.processors]]
jq.query = ".["
[[actor.a.processors]]
mutation = """root.a = 1
root.b = )"""
[[actor.a.processors]]
dedupe = {}`, ``},
		{"unset variables are all that is said", `[output.a]
kafka = { seed_brokers = "${K}", topic = "t", max_message_bytes = "${N}" }`, ``},
	} {
		t.Run(c.name, func(t *testing.T) {
			equal(t, "\n"+setUp(t, c.text).problems().Error(), c.want)
		})
	}
}

func TestCheckingHasNoSideEffects(t *testing.T) {
	addr := freeAddr(t)
	for _, text := range []string{
		"[input.a]\nhttp_server.address = '${ADDR}'",
		"[output.a]\nbroker.outputs = [{ http_server.address = '${ADDR}' }, { file.path = 'made' }]",
		"[actor.a]\nprocessors = [{ subprocess = { name = './absent' } }]",
	} {
		f := setUp(t, text, "ADDR="+addr)
		f.must(f.problems().Err())
		listener, err := net.Listen("tcp", addr)
		f.must(err)
		f.must(listener.Close())
		_, err = os.Stat(filepath.Join(f.dir, "made"))
		equal(t, os.IsNotExist(err), true)
		equal(t, f.log.String(), "")
	}
}

func TestEveryComponentIsDescribed(t *testing.T) {
	for _, kind := range Kinds() {
		for _, c := range Components(kind) {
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
