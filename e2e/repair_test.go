package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// pickyScript numbers each key's records. It fails on those above its limit, and crashes on those marked so.
const pickyScript = `
export function receive(record, ctx) {
  if (record.crash) ctx.state.map = new Map();
  if (record.id > ctx.params.limit) throw new Error("Too high");
  ctx.state.n = (ctx.state.n ?? 0) + 1;
  ctx.emit({ id: record.id, n: ctx.state.n });
}
`

const pickyPipeline = `
[input.readings]
file = { paths = ["readings.jsonl"], follow = true }
key = "machine"

[actor.picky]
from = ["readings"]
script = "picky.js"
params = { limit = 2 }
max_traps = 3

[output.results]
from = ["picky"]
file = { path = "out/results.jsonl" }
`

// A repairSite runs pickyPipeline with its API on.
type repairSite struct {
	*site
	host *process
	url  string
}

func newRepairSite(t *testing.T, readings ...string) *repairSite {
	t.Parallel()
	s := &repairSite{site: newSite(t)}
	s.setenv("BRUME_TOKEN", steerToken)
	s.write("p.toml", pickyPipeline)
	s.write("picky.js", pickyScript)
	s.write("readings.jsonl", asLines(readings))
	return s
}

func (s *repairSite) up() {
	s.host, s.url = s.serve("p.toml")
	s.setenv("BRUME_URL", s.url)
}

func (s *repairSite) ctl(status int, args ...string) *process {
	s.t.Helper()
	return s.run(status, append([]string{"ctl"}, args...)...)
}

func (s *repairSite) api() *client.Client {
	return must.Get(client.New(client.Options{URL: s.url, Token: steerToken}))(s.t)
}

func (s *repairSite) edit(oldAndNew ...string) {
	s.write("p.toml", strings.NewReplacer(oldAndNew...).Replace(s.read("p.toml")))
}

func (s *repairSite) add(readings ...string) {
	file := must.Get(os.OpenFile(s.path("readings.jsonl"), os.O_APPEND|os.O_WRONLY, 0))(s.t)
	defer file.Close()
	must.Get(file.WriteString(asLines(readings)))(s.t)
}

// measures waits for samples, given without their prefix.
func (s *repairSite) measures(samples ...string) {
	s.t.Helper()
	for _, sample := range samples {
		s.host.until(sample, func() bool { return strings.Contains(s.scrape(s.url), "\nbrume_"+sample+"\n") })
	}
}

func (s *repairSite) results(n int) []string {
	s.t.Helper()
	s.host.until(fmt.Sprint(n, " results"), func() bool { return len(lines(s.read("out/results.jsonl"))) >= n })
	return lines(s.read("out/results.jsonl"))
}

// letterNumbers returns the numbers of the dead letters that a command has printed.
func letterNumbers(p *process) (numbers []int64) {
	for _, line := range lines(p.Stdout.String()) {
		var letter client.DeadLetter
		must.OK(p.t, json.Unmarshal([]byte(line), &letter))
		numbers = append(numbers, letter.Number)
	}
	return numbers
}

func (s *repairSite) lists(filter string, want ...int64) {
	s.t.Helper()
	must.Equal(s.t, letterNumbers(s.ctl(0, strings.Fields("dead "+filter)...)), want)
}

const onA, onB = `{"machine":"a","id":%d}`, `{"machine":"b","id":%d}`

func TestDeadLettersAreRepairedWhileItRuns(t *testing.T) {
	s := newRepairSite(t, slices.Concat([]string{"{broken\xff"}, series(onA, 1, 4), series(onB, 5, 6))...)
	s.up()
	s.measures(`dead_letters{pipeline="p",node="readings"} 1`, `dead_letters{pipeline="p",node="picky"} 4`,
		`dead_letters{pipeline="p",node="results"} 0`, `late_records{pipeline="p",node="picky"} 0`)
	s.host.says("`brume ctl dead p` lists them")
	s.lists("", 1, 2, 3, 4, 5)
	s.lists("p 4 2", 2, 4)
	s.lists("--node picky --key b", 4, 5)
	s.lists("--error too --since 1h --late=false", 2, 3, 4, 5)
	s.lists("--until 1h")
	s.lists("--late")
	s.ctl(2, "dead", "--node", "picki").says(`did you mean "picky"`)
	s.ctl(2, "dead", "--discard", "2", "9").says("there is no dead letter 9")
	s.ctl(2, "dead", "--discard", "--key=").says("--key is empty")
	s.run(1, "state", "dead", "p.toml", "--discard", "--node", "picky", "3").
		says("use `brume ctl dead p 3 --discard --node=picky`")

	page := must.Get(s.api().DeadLetters(t.Context(), "p", client.LetterQuery{Newest: true, Limit: 4}))(t)
	must.Equal(t, []int64{page.Letters[0].Number, page.Next}, []int64{5, 2})
	page = must.Get(s.api().DeadLetters(t.Context(),
		"p", client.LetterQuery{Newest: true, Cursor: 2, MaxPayload: 3}))(t)
	if l := page.Letters[0]; len(page.Letters) != 1 || l.PayloadBase64 != "e2Jy" || l.Size != 8 || page.Next != 0 {
		t.Errorf("the last page is %+v", page)
	}
	_, err := s.api().Discard(t.Context(), "p", client.LetterFilter{Numbers: []int64{}})
	must.Fail(t, err, "there are 0 numbers")

	s.ctl(3, "replay", "--key", "a").prints("dead letters: 2 replayed, 2 failed again")
	s.lists("", 1, 4, 5, 6, 7)
	s.ctl(0, "pause")
	s.ctl(2, "replay").says("paused")
	s.ctl(0, "dead", "--discard", "1", "5").prints("dead letters: 2 discarded")
	s.ctl(0, "resume")
	s.edit("limit = 2", "limit = 9")
	s.ctl(0, "reload")
	s.measures(`dead_letters{pipeline="p",node="readings"} 0`, `dead_letters{pipeline="p",node="picky"} 3`)
	s.ctl(0, "replay").prints("dead letters: 3 replayed, 0 failed again")
	sameLines(t, s.results(5)[2:], []string{`{"id":5,"n":1}`, `{"id":3,"n":3}`, `{"id":4,"n":4}`})
	s.lists("")

	// Letters that each crash the actor are in a row only when they are replayed.
	for id := range 4 {
		s.add(`{"machine":"c","crash":true}`, fmt.Sprintf(onA, id))
	}
	s.measures(`dead_letters{pipeline="p",node="picky"} 4`)
	s.ctl(3, "replay").prints("dead letters: 4 replayed, 4 failed again")
	s.add(fmt.Sprintf(onB, 9))
	s.results(10)
	s.host.stop()
	s.run(0, "state", "verify", "p.toml")
}

func TestLateRecordsAreCountedAndCanBeReplayedToTheirPort(t *testing.T) {
	s := newRepairSite(t, `{"machine":"a","ts":1700009000}`)
	s.edit(`key = "machine"`, "key = \"machine\"\ntime = \"ts\"\nmax_delay = \"0s\"",
		`["picky"]`, `["picky", "readings"]`,
		"script = \"picky.js\"\nparams = { limit = 2 }", `use = "window"`+"\n"+
			`params = { size = "1h", aggregates = { n = "count()" } }`)
	s.up()
	s.results(1)
	s.add("{broken", `{"machine":"a","ts":1700000000}`)
	s.measures(`late_records{pipeline="p",node="picky"} 1`, `dead_letters{pipeline="p",node="readings"} 1`)
	s.host.Kill()
	s.edit(`"readings"]`+"\nfile", `"picky.late"]`+"\nfile")
	s.up()
	s.measures(`late_records{pipeline="p",node="picky"} 1`)
	s.ctl(0, "replay", "--late").prints("dead letters: 1 replayed, 0 failed again")
	must.Equal(t, s.results(3)[2], `{"machine":"a","ts":1700000000}`)
	s.measures(`late_records{pipeline="p",node="picky"} 0`, `dead_letters{pipeline="p",node="readings"} 1`)

	// Only Kafka, machines and releases give the rules' other metrics.
	scraped := s.scrape(s.url) + "brume_input_lag_messages brume_input_tags brume_release_attempt_info "
	for _, name := range regexp.MustCompile(`brume_\w+`).
		FindAll(must.Read(t, filepath.Join(root, "deploy/alerts.yml")), -1) {
		must.Contain(t, scraped, string(name)+" ")
	}
}

func TestAReplayIsExactlyOnceThroughKills(t *testing.T) {
	const letters = 6000
	s := newRepairSite(t, series(onA, 1, letters)...)
	s.edit("limit = 2", "limit = 0")
	s.up()
	s.measures(fmt.Sprint(`dead_letters{pipeline="p",node="picky"} `, letters))
	s.edit("limit = 0", "limit = 1000000")
	s.ctl(0, "reload")
	sent := letters
	for round := range 4 {
		// Two replays compete for the letters, beside new records.
		before := len(lines(s.read("out/results.jsonl")))
		api, some := s.api(), client.LetterFilter{Through: int64(round+1) * letters / 4}
		for range 2 {
			go func() { _, _ = api.Replay(t.Context(), "p", some) }() // The kill cuts it short.
		}
		s.results(before + 1)
		s.add(series(onA, sent+1, sent+10)...)
		sent += 10
		s.host.Kill()
		s.up()
		s.results(before + 11)
	}
	s.ctl(0, "replay")
	s.results(sent)
	s.lists("")
	s.host.stop()
	seen := map[int]bool{}
	for i, line := range lines(s.read("out/results.jsonl")) {
		var got struct{ ID, N int }
		if must.OK(t, json.Unmarshal([]byte(line), &got)); seen[got.ID] || got.N != i+1 {
			t.Fatalf("result %d is %s", i+1, line)
		}
		seen[got.ID] = true
	}
	must.Equal(t, len(seen), sent)
}

func TestAReloadKeepsDropsAndRenames(t *testing.T) {
	s := newRepairSite(t, series(onA, 1, 3)...)
	s.write("out", "") // The output has a backlog until this is gone.
	s.up()
	s.measures(`output_backlog_records{pipeline="p",node="results"} 2`, `dead_letters{pipeline="p",node="picky"} 1`)
	s.run(0, "check", "--reload", "p.toml").says("ok, and fits the state in ")
	s.run(2, "check", "--state", "elsewhere", "p.toml").says("there is no store in elsewhere/p")

	s.edit("actor.picky", "actor.fussy", `["picky"]`, `["fussy"]`, "output.results", "output.archive",
		"limit = 2", "limit = 9")
	s.run(0, "check", "p.toml")
	s.run(2, "check", "--reload", "p.toml").says("actor.picky has state", "output.results has a backlog")
	s.ctl(2, "reload").says("`brume ctl rename picky NEW_NAME`", "one reload must settle every node")
	s.ctl(2, "rename", "picky", "fussy").says("output.results has a backlog", "nothing has changed")
	s.ctl(2, "rename", "picky", "fusy").says(`did you mean "fussy"`)
	s.ctl(2, "rename", "picky", "archive").says("picky is an actor, but")
	s.run(1, "state", "rename", "p.toml", "picky", "fussy").says("use `brume ctl rename p/picky fussy`")
	_, err := s.api().Reload(t.Context(), "p")
	must.Equal(t, err.(*client.Error).Decisions, []client.Decision{ //nolint:errorlint
		{Node: "picky", Kind: "actor", Choices: []string{"rename", "drop"}, RenameTo: []string{"fussy"}},
		{Node: "results", Kind: "output", Choices: []string{"rename", "drop"}, RenameTo: []string{"archive"}},
	})
	both := []string{"reload", "--rename", "picky=fussy,results=archive"}
	s.ctl(0, append(both, "--check")...).prints("p can be reloaded; nothing has changed")

	// A version that does not start leaves the old one its state and its position.
	taken := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	good := s.read("p.toml")
	s.write("p.toml", strings.Replace(good, `["readings"]`, `["readings", "web"]`, 1)+
		fmt.Sprintf("[input.web]\nhttp_server = { address = %q }\nkey = \"machine\"\n", taken.Addr()))
	s.ctl(2, "reload", "--drop", "readings,picky", "--rename", "results=archive").says("the old one runs on")
	s.ctl(2, both...).says("the old one runs on")
	s.add(fmt.Sprintf(onA, 0))
	s.measures(`output_backlog_records{pipeline="p",node="results"} 3`, `dead_letters{pipeline="p",node="picky"} 1`)

	s.write("p.toml", good)
	s.ctl(0, both...).prints("p is running")
	s.host.Kill()
	s.must(os.Remove(s.path("out")))
	s.up()
	s.ctl(0, "replay", "--node", "fussy").prints("dead letters: 1 replayed, 0 failed again")

	s.edit(`key = "machine"`, `key = "unit"`)
	s.ctl(2, "reload").says("`brume ctl keep fussy`")
	s.ctl(0, "keep", "fussy")
	s.add(`{"unit":"a","id":4}`)
	s.results(5)
	s.ctl(0, "drop", "p/fussy")
	s.add(`{"unit":"a","id":5}`)
	sameLines(t, s.results(6), []string{
		`{"id":1,"n":1}`, `{"id":2,"n":2}`, `{"id":0,"n":3}`, `{"id":3,"n":4}`, `{"id":4,"n":5}`, `{"id":5,"n":1}`,
	})
	s.host.stop()
	s.run(0, "state", "verify", "p.toml")
}

func TestEachHostRepairsItsOwnPartitions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true})
	file := fleetPipeline[:strings.Index(fleetPipeline, "time =")] + `
[actor.check]
from = ["readings"]
mapping = 'root = if this.id < 100 { throw("too low") } else { this }'

[output.copy]
from = ["check"]
kafka = { seed_brokers = ["${KAFKA}"], topic = "${RESULTS}" }
`
	f.write("fleet.toml", file)
	var records []*kgo.Record
	for id := range 40 {
		records = append(records, &kgo.Record{
			Topic: f.topic, Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, onA, id),
		})
	}
	f.must(f.kafka.Produce(records...))
	a := f.host("a").runs(4)
	list := func(h *fleetHost) *process { return f.run(0, "ctl", "--url", h.url, "dead") }
	a.until("40 dead letters", func() bool { return len(letterNumbers(list(a))) == 40 })
	all := letterNumbers(f.run(0, "state", "dead", "--state", "tool", "fleet.toml"))
	api, paged := must.Get(client.New(client.Options{URL: a.url, Token: fleetToken}))(t), []int64(nil)
	for q := (client.LetterQuery{Limit: 3}); len(paged) == 0 || q.Cursor > 0; {
		page := must.Get(api.DeadLetters(t.Context(), f.name, q))(t)
		for _, letter := range page.Letters {
			paged = append(paged, letter.Number)
		}
		q.Cursor = page.Next
	}
	must.Equal(t, paged, all)
	f.run(2, "ctl", "--url", a.url, "drop", "check").says("its state is in Kafka")
	f.run(2, "check", "--state", "a", "fleet.toml").says("brume ctl reload --check")

	f.write("fleet.toml", strings.Replace(file, "< 100", "< 0", 1))
	f.run(0, "ctl", "--url", a.url, "reload")
	b := f.host("b").runs(2)
	a.runs(2)
	theirs := letterNumbers(list(b).says("only this host's partitions"))
	f.run(2, "ctl", "--url", a.url, "replay", fmt.Sprint(theirs[0])).says("ask the other hosts")
	f.run(0, "ctl", "--url", b.url, "replay").
		prints(fmt.Sprintf("dead letters: %d replayed, 0 failed again", len(theirs)))
	b.Kill()
	f.run(0, "ctl", "--url", a.runs(4).url, "replay").
		prints(fmt.Sprintf("dead letters: %d replayed, 0 failed again", 40-len(theirs)))
	sameLines(t, slices.Sorted(slices.Values(f.byKey(f.results, 40))),
		slices.Sorted(slices.Values(series(`{"id":%d,"machine":"a"}`, 0, 39))))
}

func TestARepairInAMeshOutlivesItsOwner(t *testing.T) {
	w := newWatched(t)
	w.write("readings.jsonl", "{one\n{two\n{three\n{}\n")
	w.write("press.toml", `
[input.readings]
file = { paths = ["readings.jsonl"], follow = true }

[output.away]
from = ["readings"]
drop = {}
`)
	w.up("gw1", "gw2", "gw3")
	owner, others := w.roles()
	w.setenv("BRUME_URL", w.urls[owner])
	w.ctlShows(`three`, "dead")
	w.run(0, "ctl", "dead", "--discard", "1")
	w.run(3, "ctl", "replay", "2").prints("dead letters: 1 replayed, 1 failed again")
	w.run(2, "ctl", "drop", "readings").says("in a mesh a reload cannot change the state")
	w.run(2, "ctl", "reload", "--check").says("run `brume check --state`")
	w.run(0, "check", "--state", owner, "press.toml").says("fits the state")
	w.run(2, "ctl", "--url", w.urls[others[0]], "dead", "press").says(owner + " runs it")
	w.members[owner].Kill()
	var numbers []int64
	w.members[others[0]].until("another owner", func() bool {
		return slices.ContainsFunc(others, func(name string) bool {
			p := w.start("ctl", "--url", w.urls[name], "dead")
			status, _ := p.Wait()
			numbers = letterNumbers(p)
			return status == 0
		})
	})
	must.Equal(t, numbers, []int64{3, 4})
}
