package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// While "uplink" is a plain file, every reading is in the backlog and in a window that is still open.
const salvagePipeline = `
[input.readings]
file = { paths = ["readings.jsonl"] }
key = "k"
time = "t"

[actor.hourly]
from = ["readings"]
use = "window"
params = { size = "1h", aggregates = { n = "count()", sum = "sum(n)" } }

[output.cloud]
from = ["readings"]
file = { path = "uplink/out.jsonl" }

[output.print]
from = ["hourly"]
stdout = {}
fields = ["key", "n", "sum"]

[state]
store = "local"
`

const (
	salvageStore = "state/p/state.db"
	// The last lateReadings of all are those that a killed store has only in its log.
	allReadings, lateReadings, salvageKeys = 100_000, 4500, 3000
	page                                   = 4096
)

func salvageReadings() (all []string) {
	for n := 1; n <= allReadings; n++ {
		all = append(all, fmt.Sprintf(`{"k":"k%d","t":%d,"n":%d}`, n%salvageKeys, 1700002800+n/100, n))
	}
	return all
}

// newSalvageSite has the pipeline, all readings, and a store with these files.
func newSalvageSite(t *testing.T, store map[string]string) *site {
	s := newSite(t)
	s.write("p.toml", salvagePipeline)
	s.write("readings.jsonl", asLines(salvageReadings()))
	for name, file := range store {
		s.write(salvageStore+"/"+name, file)
	}
	return s
}

// salvageSpecimens returns a store that was stopped, with nothing in its log, and one that was killed.
func salvageSpecimens(t *testing.T) (stopped, killed map[string]string) {
	s, readings := newSalvageSite(t, nil), salvageReadings()
	s.write("uplink", "")
	s.write("readings.jsonl", asLines(readings[:allReadings-lateReadings]))
	p := s.start("run", "p.toml").says("cannot deliver")
	s.killWhenIdle(p)
	rewrite := func() {
		s.run(0, "state", "export", "p.toml", "p.savepoint")
		s.run(0, "state", "import", "--replace", "--as", "move", "p.toml", "p.savepoint")
	}
	rewrite()
	// With two runs, the log's first commit is surely not the last to change the input's position.
	for _, n := range []int{allReadings - salvageKeys/3, allReadings} {
		s.write("readings.jsonl", asLines(readings[:n]))
		s.killWhenIdle(s.start("run", "p.toml").says("cannot deliver"))
	}
	killed = s.files(salvageStore)
	rewrite()
	return s.files(salvageStore), killed
}

// The kinds of damage. Each is given a file and a place in it, and returns what is left.
func flipBit(file string, at int) string {
	return file[:at] + string([]byte{file[at] ^ 4}) + file[at+1:]
}
func cutShort(file string, at int) string { return file[:at] }
func remove(string, int) string           { return "" }
func zeroPage(file string, at int) string {
	at &^= page - 1
	return file[:at] + strings.Repeat("\x00", min(page, len(file)-at)) + file[min(at+page, len(file)):]
}

// These find a file of a store, and a place in it.
func inBacklog(s *site) (string, int) { return s.middleOf(s.tableWith(salvageStore, "ocloud\x00")) }
func inKeys(s *site) (string, int)    { return s.middleOf(s.tableWith(salvageStore, "shourly\x00")) }
func inTimers(s *site) (string, int)  { return s.middleOf(s.tableWith(salvageStore, "thourly\x00")) }
func inManifest(*site) (string, int)  { return "manifest", 50 }
func inLog(key string) func(*site) (string, int) {
	return func(s *site) (string, int) { return "0.log", strings.Index(s.read(salvageStore+"/0.log"), key) }
}

func (s *site) middleOf(name string) (string, int) {
	return name, len(s.read(salvageStore+"/"+name)) / 2
}

func TestSalvage(t *testing.T) {
	t.Parallel()
	stopped, killed := salvageSpecimens(t)
	// A span is the least and the most that some damage may cost.
	type span [2]int
	for _, c := range []struct {
		name          string
		store         map[string]string
		place         func(*site) (string, int)
		harm          func(string, int) string
		records, keys span
	}{
		{"a bit of the backlog", stopped, inBacklog, flipBit, span{}, span{}},
		{"a bit of the keys", stopped, inKeys, flipBit, span{}, span{}},
		{"a bit of the manifest", stopped, inManifest, flipBit, span{}, span{}},
		{"a bit of the log", killed, inLog("ocloud\x00"), flipBit, span{}, span{}},
		{"a page of the backlog", stopped, inBacklog, zeroPage, span{1, allReadings / 20}, span{}},
		{"a page of the keys", stopped, inKeys, zeroPage, span{}, span{1, salvageKeys / 20}},
		{"a cut in the backlog", stopped, inBacklog, cutShort, span{1, allReadings * 6 / 10}, span{}},
		{"a cut in the keys", stopped, inKeys, cutShort, span{}, span{1, salvageKeys * 6 / 10}},
		{"no backlog", stopped, inBacklog, remove, span{1, allReadings}, span{}},
		{"no keys", stopped, inKeys, remove, span{}, span{salvageKeys, salvageKeys}},
		{"no timers", stopped, inTimers, remove, span{}, span{}},
		{"no manifest", killed, inManifest, remove, span{}, span{}},
		{"a page of a killed store's backlog", killed, inBacklog, zeroPage, span{1, allReadings / 20}, span{}},
		{"a page of the backlog in the log", killed, inLog("ocloud\x00"), zeroPage,
			span{1, lateReadings}, span{0, salvageKeys}},
		{"a page of the keys in the log", killed, inLog("shourly\x00"), zeroPage,
			span{0, lateReadings}, span{0, salvageKeys / 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSalvageSite(t, c.store)
			name, at := c.place(s)
			if left := c.harm(c.store[name], at); left == "" {
				s.must(os.Remove(s.path(salvageStore + "/" + name)))
			} else {
				s.write(salvageStore+"/"+name, left)
			}
			damaged := s.files(salvageStore)
			s.run(1, "state", "verify", "p.toml").says("is damaged", name, "brume state salvage")
			if strings.HasPrefix(c.name, "a bit") {
				s.run(0, "state", "p.toml").says("was corrected, and nothing is lost", name)
			} else {
				s.run(1, "run", "p.toml").says("state.db is damaged", name, "brume state salvage").prints()
			}
			salvage := s.run(0, "state", "salvage", "p.toml").says("sound again", "kept as", "state.db.damaged")
			if !maps.Equal(s.files(salvageStore+".damaged"), damaged) {
				t.Error("the original was changed")
			}
			if c.records == (span{}) && c.keys == (span{}) {
				salvage.says("nothing is gone").prints()
			}
			records, keys := s.deliversAllBut(salvage.Stdout.String())
			t.Logf("it cost %d records and %d keys", records, keys)
			if records < c.records[0] || records > c.records[1] || keys < c.keys[0] || keys > c.keys[1] {
				t.Errorf("want %v records and %v keys", c.records, c.keys)
			}
		})
	}
}

// deliversAllBut checks that the pipeline gives exactly what is not listed as gone, and returns how much is.
func (s *site) deliversAllBut(gone string) (records, keys int) {
	s.t.Helper()
	s.run(0, "state", "salvage", "p.toml").says("the store is sound, and was left as it is").prints()
	backlog := salvageReadings()
	for _, gap := range regexp.MustCompile(`gone: cloud: the backlog's records (\d+) to (\d+)`).
		FindAllStringSubmatch(gone, -1) {
		clear(backlog[must.Get(strconv.Atoi(gap[1]))(s.t)-1 : must.Get(strconv.Atoi(gap[2]))(s.t)])
	}
	backlog = slices.DeleteFunc(backlog, func(line string) bool { return line == "" })
	var windows []string
	for k := range salvageKeys {
		if strings.Contains(gone, fmt.Sprintf("gone: hourly: the state of key \"k%d\"\n", k)) {
			continue
		}
		count, sum := 0, 0
		for n := allReadings - (allReadings-k)%salvageKeys; n > 0; n -= salvageKeys {
			count, sum = count+1, sum+n
		}
		windows = append(windows, fmt.Sprintf(`{"key":"k%d","n":%d,"sum":%d}`, k, count, sum))
	}

	var summary struct{ Nodes []struct{ Keys, Backlog int } }
	s.must(json.Unmarshal([]byte(s.run(0, "state", "--json", "p.toml").Stdout.String()), &summary))
	must.Equal(s.t, fmt.Sprint(summary.Nodes), fmt.Sprintf("[{0 0} {%d 0} {0 %d} {0 0}]", len(windows), len(backlog)))

	printed := lines(s.run(0, "run", "--final", "p.toml").says(": 0 records in").neverSaid("WARN").Stdout.String())
	sameLines(s.t, slices.Sorted(slices.Values(printed)), slices.Sorted(slices.Values(windows)))
	sameLines(s.t, lines(s.read("uplink/out.jsonl")), backlog)
	return allReadings - len(backlog), salvageKeys - len(windows)
}

func TestSalvageOfTheFirstFormat(t *testing.T) {
	s := goldenSite(t, 1)
	unpacked := must.Get(gzip.NewReader(bytes.NewReader(must.Read(t, goldenPath("v1.db.gz")))))(t)
	// This is in the backlog's only chunk.
	damaged := strings.ReplaceAll(string(must.Get(io.ReadAll(unpacked))(t)), `"left":{"id":"a"`, `"left":{"id":"c"`)
	s.write(goldenStore, damaged)
	s.run(1, "run", "plant.toml").says("state.db is damaged", "brume state salvage")
	must.Contain(t, s.run(0, "state", "salvage", "plant.toml").Stdout.String(), "gone: cloud: ", "records from 1 on")
	must.Equal(t, s.read(goldenStore+".damaged"), damaged)
	s.run(0, "state", "verify", "plant.toml")
	s.run(0, "state", "--json", "plant.toml", "doors", "d").prints(`{"key":"d","watermark":"1970-01-01T00:00:51Z"}`)
	s.run(0, "run", "plant.toml").says(": 0 records in")
	must.Equal(t, s.read("uplink/out.jsonl"), "")
}
