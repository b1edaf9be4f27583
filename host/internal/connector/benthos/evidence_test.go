package benthos

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// evidenceRows returns the cell on evidence for each output in the table of docs/delivery.md.
func evidenceRows(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../../../docs/delivery.md")
	must.OK(t, err)
	_, table, _ := strings.Cut(string(page), "\n| Output | A record leaves the outbox on |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]string{}
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		for _, name := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(cells[1], -1) {
			rows[name[1]] = strings.TrimSpace(cells[2])
		}
	}
	return rows
}

func TestTheDocsGiveTheEvidenceOfEveryOutput(t *testing.T) {
	rows := evidenceRows(t)
	for _, c := range Describe(BuiltIn, connector.KindOutput) {
		evidence, listed := rows[c.Name]
		if delete(rows, c.Name); !listed && c.Name != "embedded" { // Another test registers that one.
			t.Errorf("docs/delivery.md does not say what takes a record out of the outbox of %s", c.Name)
		}
		if none := strings.HasPrefix(evidence, "No evidence"); none != (c.unconfirmed != "") {
			t.Errorf("the docs and the check disagree on %s: %s", c.Name, evidence)
		}
	}
	for name := range rows {
		t.Errorf("there is no output %s", name)
	}
}

func TestAnOutputWithNoEvidenceIsRefusedAtAnyDepth(t *testing.T) {
	advice := regexp.MustCompile(`records can be lost unnoticed; to accept that, add (.*) to \[output\.a\]$`)
	for _, leaf := range []string{
		`socket = { network = "tcp", address = "127.0.0.1:1" }`,
		`websocket.url = "ws://127.0.0.1:1"`,
		`http_server.address = "127.0.0.1:1"`,
		`http_client = { url = "http://127.0.0.1:1", follow_redirects = true }`,
	} {
		for _, around := range []string{
			`@`,
			`broker.outputs = [{ stdout = {} }, { @ }]`,
			`fallback = [{ stdout = {} }, { retry.output = { @ } }]`,
			`switch.cases = [{ check = "true", output.stdout = {} }, { output.reject_errored = { @ } }]`,
			`drop_on = { error = true, output = { @ } }`,
		} {
			text := "[output.a]\n" + strings.Replace(around, "@", leaf, 1) + "\n"
			problems := setUp(t, text).problems()
			if len(problems) != 1 || !advice.MatchString(problems[0].Message) {
				t.Errorf("%sgot %v", text, problems)
				continue
			}
			f := setUp(t, text+advice.FindStringSubmatch(problems[0].Message)[1])
			f.must(f.problems().Err())
		}
	}
}

func TestARedirectThatIsNotFollowedHoldsARecordToo(t *testing.T) {
	f := setUp(t, `[output.up]
http_client = { url = "${URL}", retries = 0, follow_redirects = false, successful_on = [303] }`, "URL="+echoStatus(t))
	progress, err := f.open().Write(f.ctx, outgoings("303", "302"))
	if must.Equal(t, progress.Through, 1); err == nil || !strings.Contains(err.Error(), "302") {
		t.Errorf("got %v", err)
	}
}

// refuses writes the records, and expects the last alone to be refused for a reason with that text.
func (f *fixture) refuses(out stream.Output, why string, payloads ...string) {
	f.t.Helper()
	progress, err := out.Write(f.ctx, outgoings(payloads...))
	must.Equal(f.t, progress.Through, uint64(len(payloads)-1))
	if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != progress.Through+1 ||
		!strings.Contains(err.Error(), why) {
		f.t.Errorf("expected a refusal with %q, got %v", why, err)
	}
}

func TestARecordThatNoCaseTakesIsADeadLetter(t *testing.T) {
	const cases = `cases = [{ check = "this.n < 2", output.stdout = {}, continue = true }, { check = "this.n > 5", ` +
		`output.drop = {} }]`
	for _, text := range []string{"switch." + cases, "broker.outputs = [{ drop = {} }, { switch." + cases + " }]"} {
		for _, stray := range []string{`{"n":3}`, `{"n":"no number"}`} {
			f := setUp(t, "[output.a]\n"+text)
			f.refuses(f.open(), "no case of the switch", `{"n":1}`, `{"n":9}`, stray)
			must.Equal(t, f.stdout.String(), `{"n":1}`+"\n")
		}
	}
	for _, text := range []string{
		"switch." + cases + "\nswitch.strict_mode = false",
		"switch." + strings.TrimSuffix(cases, "]") + ", { output.drop = {} }]",
	} {
		f := setUp(t, "[output.a]\n"+text)
		_, err := f.open().Write(f.ctx, outgoings(`{"n":3}`))
		f.must(err)
	}
}

func TestARecordThatAnOutputsProcessorsFailOnIsADeadLetter(t *testing.T) {
	f := setUp(t, `[output.a]
[[output.a.broker.outputs]]
subprocess = { name = "tee", args = ["-a", "got"] }
processors = [{ mapping = "root = this.n * 2" }]`)
	f.refuses(f.open(), "cannot multiply", `{"n":1}`, `{"n":2}`, `{"n":"no number"}`)
	must.Equal(t, f.read("got"), "2\n4\n")
}
