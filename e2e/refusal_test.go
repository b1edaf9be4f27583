package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestARefusedSubscriptionIsNamedAndTheOthersFlow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.AllowingOnly(t, "open/#"))
	s.write("p.toml", strings.Replace(printTopic("open/a", ""), `"open/a"`, `"closed/#", "open/a"`, 1))
	p := m.start("open/a", "run", "p.toml").says(`refused the subscription to "closed/#"`, "not authorized")
	m.pub("open/a", numbers(1, 3))
	p.streams(numbers(1, 3)...).stop()
}

func TestARecordThatAServerRefusesBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	var taken rig.Capture
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else {
			fmt.Fprintf(&taken, "%s\n", body)
		}
	}))
	defer server.Close()
	s := newSite(t)
	s.write("p.toml", fmt.Sprintf(`
[input.readings]
file = { paths = ["r.jsonl"] }

[output.cloud]
from = ["readings"]
http_client = { url = %q, drop_on = [413] }
`, server.URL))
	s.write("r.jsonl", `{"n":1}{"note":"too long for the server"}{"n":2}`)
	s.run(3, "run", "--state", "state", "p.toml").says("3 records in, 2 out, 1 set aside")
	sameLines(t, lines(taken.String()), numbers(1, 2))
	if letter := s.run(0, "state", "dead", "--state", "state", "p.toml").
		Stdout.String(); !strings.Contains(letter, "413") || !strings.Contains(letter, "too long for the server") {
		t.Errorf("the dead letters are %s", letter)
	}
}
