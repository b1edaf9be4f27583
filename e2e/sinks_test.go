package e2e

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// landing sends one node's records to InfluxDB, to a web service and to an archive. Each has the field id.
const landing = `
[output.graphs]
from = [%[1]q]
influxdb = { url = "${INFLUX}", database = "plant", max_batch = 200 }
id_field = "id"

[output.api]
from = [%[1]q]
http = { url = %[2]q, max_batch = 200 }
id_field = "id"

[output.archive]
from = [%[1]q]
file = { path = "archive/{date}/{key}.jsonl.gz" }
id_field = "id"
`

// sinks are the receivers of landing.
type sinks struct {
	t  *testing.T
	db *rig.InfluxDB
	// api drops a batch whose key it has seen.
	api *httptest.Server

	mu      sync.Mutex
	batches map[string]string
	posted  []string
}

func newSinks(t *testing.T) *sinks {
	k := &sinks{t: t, db: rig.StartInfluxDB(t), batches: map[string]string{}}
	k.api = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		if earlier, repeated := k.batches[key]; !repeated {
			k.batches[key], k.posted = string(body), append(k.posted, lines(string(body))...)
		} else if earlier != string(body) {
			t.Errorf("two different batches have the key %s", key)
		}
	}))
	t.Cleanup(k.api.Close)
	return k
}

// outputs returns them as text, and gives the site the variable that they need.
func (k *sinks) outputs(s *site, from string) string {
	s.setenv("INFLUX", k.db.URL())
	return fmt.Sprintf(landing, from, k.api.URL)
}

func (k *sinks) requests() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.posted)
}

// values returns a field of each point, and of each record that was posted.
func (k *sinks) values(field string) (points, posted []int) {
	for _, row := range must.Get(k.db.Query(fmt.Sprintf("SELECT %q FROM graphs", field)))(k.t) {
		points = append(points, must.Get(strconv.Atoi(row[field]))(k.t))
	}
	return points, valuesOf(k.t, field, k.requests())
}

func valuesOf(t *testing.T, field string, records []string) (values []int) {
	for _, record := range records {
		var fields map[string]json.RawMessage
		must.OK(t, json.Unmarshal([]byte(record), &fields))
		values = append(values, must.Get(strconv.Atoi(string(fields[field])))(t))
	}
	return values
}

// archived returns the records in the archives below the folders that match a pattern. Nothing may be writing them.
func (s *site) archived(pattern string) (records []string) {
	for _, path := range must.Get(filepath.Glob(s.path(pattern + "/archive/*/*.gz")))(s.t) {
		f := must.Get(os.Open(path))(s.t)
		records = append(records, lines(string(must.Get(io.ReadAll(must.Get(gzip.NewReader(f))(s.t)))(s.t)))...)
		f.Close()
	}
	return records
}

// eachOnce requires that the values are the n numbers from first on.
func eachOnce(t *testing.T, what string, values []int, first, n int) {
	t.Helper()
	values = slices.Sorted(slices.Values(values))
	if len(values) != n || len(slices.Compact(values)) != n || values[0] != first || values[n-1] != first+n-1 {
		t.Errorf("%s has %d records, which are not each of %d once", what, len(values), n)
	}
}

func TestSinksHaveEachRecordOnceThoughEitherSideIsKilled(t *testing.T) {
	t.Parallel()
	s, k := newSite(t), newSinks(t)
	s.write("in.jsonl", "")
	s.write("p.toml", `
[input.rows]
file = { paths = ["in.jsonl"], follow = true }
key = "machine"
time = "ts"
`+k.outputs(s, "rows"))
	const rounds, each = 6, 3000
	var text strings.Builder
	for round := range rounds {
		// Forty machines take turns across a midnight, and five readings of each have the same time.
		for n := round * each; n < (round+1)*each; n++ {
			fmt.Fprintf(&text, `{"machine":"m%d","ts":%d,"n":%d}`+"\n", n%40, 1714607960+n/200, n)
		}
		s.write("in.jsonl", text.String())
		p := s.start("run", "p.toml")
		p.until("more requests", func() bool { return len(k.requests()) > round*each+round*each/rounds })
		if round%3 == 1 {
			k.db.Kill()
		}
		if p.Kill(); round%3 == 1 {
			s.must(k.db.Start())
		}
	}
	k.db.Kill()
	fmt.Fprintf(&text, `{"machine":"last","ts":1714608060,"n":%d}`+"\n", rounds*each)
	s.write("in.jsonl", text.String())
	p := s.start("run", "p.toml").says("cannot deliver", "cannot reach http://"+k.db.Addr)
	s.must(k.db.Start())
	const total = rounds*each + 1
	var points, posted []int
	p.until("all the records", func() bool {
		points, posted = k.values("n")
		return slices.Contains(points, total-1) && len(posted) >= total && s.has("archive/2024-05-02/last.jsonl.gz")
	})
	p.stop().neverSaid(rig.InfluxPassword)
	eachOnce(t, "InfluxDB", points, 0, total)
	eachOnce(t, "the service", posted, 0, total)
	eachOnce(t, "the archive", valuesOf(t, "n", s.archived(".")), 0, total)
	must.Equal(t, slices.IsSorted(posted), true)
}

func TestInfluxDBsRefusalsAreDeadLettersAndAWrongPasswordIsNamed(t *testing.T) {
	t.Parallel()
	s, db := newSite(t), rig.StartInfluxDB(t)
	s.write("in.jsonl", `{"v":21}`+"\n"+`{"v":"off"}`+"\n"+`{"v":21.5}`+"\n")
	s.write("p.toml", fmt.Sprintf(`
[input.rows]
file = { paths = ["in.jsonl"] }

[output.graphs]
from = ["rows"]
influxdb = { url = "http://%s", database = "plant", username = %q, password = "${PASSWORD}" }
`, db.Addr, rig.InfluxUser))
	s.setenv("PASSWORD", "not-the-password")
	s.setenv("BRUME_TOKEN", steerToken)
	p, url := s.serve("--state", "state", "p.toml")
	p.says("records are held", "401 Unauthorized").neverSaid("not-the-password")
	api := must.Get(client.New(client.Options{URL: url, Token: steerToken}))(t)
	must.Contain(t, string(must.Get(json.Marshal(must.Get(api.Pipeline(t.Context(), "p"))(t)))(t)), "401 Unauthorized")
	p.Kill()

	s.setenv("PASSWORD", rig.InfluxPassword)
	s.run(3, "run", "--state", "state", "p.toml")
	letters := s.run(0, "state", "dead", "--state", "state", "p.toml").Stdout.String()
	must.Equal(t, len(lines(letters)), 1)
	must.Contain(t, letters, "field type conflict", "off")
	must.Equal(t, fmt.Sprint(must.Get(db.Query("SELECT count(v), sum(v) FROM graphs"))(t)),
		"[map[count:2 sum:42.5 time:0]]")
}

// distinct returns the values without their repeats.
func distinct(values []int) []int { return slices.Compact(slices.Sorted(slices.Values(values))) }

func TestSinksInAMesh(t *testing.T) {
	g, k := newGateways(t, "gw1", "gw2", "gw3"), newSinks(t)
	g.write("files/p.toml", g.read("files/p.toml")+k.outputs(g.site, "readings"))
	g.boot()
	old := g.owner()
	g.publish(200)
	g.members[old].Kill()
	owner := g.members[g.owner(old)]
	g.flows()
	var points, posted []int
	owner.until("all the readings", func() bool {
		points, posted = k.values("index")
		return slices.Contains(points, g.published) && slices.Contains(posted, g.published)
	})
	owner.stop()
	eachOnce(t, "InfluxDB", points, 1, g.published)
	eachOnce(t, "the service", posted, 1, g.published)
}

func TestSinksWithStateInKafka(t *testing.T) {
	t.Parallel()
	f, k := newFleet(t, 4, rig.KafkaOptions{Own: true}), newSinks(t)
	f.write("fleet.toml", fleetPipeline+k.outputs(f.site, "readings"))
	var a *fleetHost
	f.underLoad(func() {
		a = f.host("a").runs(4)
		a.until("a request", func() bool { return len(k.requests()) > 0 })
		a.Kill()
		a = f.host("a").runs(4)
	})
	var points, posted []int
	a.until("all the readings", func() bool {
		points, posted = k.values("n")
		return len(points) >= f.sent && len(posted) >= f.sent
	})
	a.stop()
	eachOnce(t, "InfluxDB", points, 0, f.sent)
	eachOnce(t, "the service", posted, 0, f.sent)
	eachOnce(t, "the archive", distinct(valuesOf(t, "n", f.archived("."))), 0, f.sent)
}

func TestSinksThroughAMigration(t *testing.T) {
	t.Parallel()
	s, k := newSteered(t, ""), newSinks(t)
	s.pace = 1
	s.write("p.toml", tallyPipeline+k.outputs(s.site, "sensors"))
	var a *mover
	s.broker.subscribed("in", func() *process {
		a = s.mover("a", "p.toml")
		return a.process
	})
	b := s.mover("b", append(slices.Clip(accepting), "--allow-var", "INFLUX")...)
	s.underLoad(100, func() {
		a.moveTo(b).exits(0)
		b.works()
	})
	var points []map[string]string
	b.until("all the readings", func() bool {
		points = must.Get(k.db.Query("SELECT id FROM graphs"))(t)
		return len(points) >= s.sent && len(k.requests()) >= s.sent
	})
	s.endsOn(b)
	must.Equal(t, len(points), s.sent)
	must.Equal(t, len(k.requests()), s.sent)
	must.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(s.archived("."))))), s.sent)
}
