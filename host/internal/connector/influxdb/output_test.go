package influxdb

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A site writes to a measurement of its own.
type site struct {
	*connectortest.Harness
	db  *rig.InfluxDB
	box *connectortest.Outbox
	seq uint64
}

func newSite(t *testing.T, db *rig.InfluxDB) *site {
	s := &site{Harness: connectortest.New(t), db: db, box: &connectortest.Outbox{Store: *connectortest.NewStore()}}
	s.Env.Node = path.Base(t.Name())
	return s
}

func (s *site) add(at int64, key string, payloads ...string) {
	for _, payload := range payloads {
		s.seq++
		s.box.Records = append(s.box.Records,
			stream.Outgoing{Seq: s.seq, Time: at, Key: []byte(key), Payload: []byte(payload)})
	}
}

// try is one run's one try at delivering what waits.
func (s *site) try(options string) error {
	s.Helper()
	out := s.Unopened(Output(), "{"+options+"}")
	must.OK(s, s.box.Open(s.Ctx, out))
	return s.box.Send(s.Ctx, out)
}

func (s *site) send(options string) {
	s.Helper()
	must.OK(s, s.try("url: '"+s.db.URL()+"', database: plant, "+options))
}

// crash forgets what is not stored.
func (s *site) crash() { s.box = &connectortest.Outbox{Store: s.box.Store, Records: s.box.Records} }

func (s *site) rows() []map[string]string {
	return must.Get(s.db.Query(fmt.Sprintf("SELECT * FROM %q", s.Env.Node)))(s)
}

func (s *site) holds(want ...string) {
	s.Helper()
	var got []string
	for _, row := range s.rows() {
		got = append(got, strings.TrimPrefix(fmt.Sprint(row), "map"))
	}
	s.Expect(got, want...)
}

func (s *site) refused(reasons ...string) {
	s.Helper()
	if len(s.box.Refused) != len(reasons) {
		s.Fatalf("refused: %v", s.box.Refused)
	}
	for i, reason := range reasons {
		must.Fail(s, s.box.Refused[i], reason)
	}
}

func TestWithARealServer(t *testing.T) {
	db := rig.StartInfluxDB(t)
	for name, test := range map[string]func(*site){
		"Types":              storesEachType,
		"WrongType":          refusesOnlyTheWrongType,
		"Retention":          refusesWhatIsTooOld,
		"AnyText":            keepsTextAsText,
		"SameTime":           keepsTwins,
		"SameTimeAndCrashes": keepsTwinsThroughCrashes,
		"Replace":            replacesWhenTold,
		"Held":               holdsTheBacklog,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, db)) })
	}
}

func storesEachType(s *site) {
	s.add(1e9, "m1", `{"v":21,"on":true,"none":null,"id":9007199254740993,"time":"1970-01-01T00:00:01Z"}`)
	s.add(2e9, "m1", `{"v":21.5,"a":{"b":1e0,"c":[1, "x"],"site":7},"count":3.0,"time":2000}`)
	s.add(3e9, "", `{"key":"own","time":"noon"}`)
	s.add(4e9, "", `5`, `{"count":1.5}`, `not JSON`, `{}`)
	s.send("tags: [key, a.site], integers: [count]")
	s.holds("[id:9007199254740993 key:m1 on:true time:1000000000 v:21]",
		`[a.b:1 a.c:[1,"x"] a.site:7 count:3 key:m1 time:2000000000 v:21.5]`,
		"[key:own time:3000000000 time_:noon]", "[time:4000000000 value:5]")
	s.refused("listed in integers", "a record that is JSON", "needs a field")
	s.Logged("no value for a tag", "a.site")
}

func refusesOnlyTheWrongType(s *site) {
	for i, v := range []string{"1", "2", `"off"`, "3", "true", "4"} {
		s.add(int64(i), "", `{"v":`+v+`}`)
	}
	s.send("")
	s.holds("[time:0 v:1]", "[time:1 v:2]", "[time:3 v:3]", "[time:5 v:4]")
	s.refused("is type string, already exists as type float", "is type boolean")
}

func refusesWhatIsTooOld(s *site) {
	must.Get(s.db.Query("CREATE RETENTION POLICY day ON plant DURATION 1d REPLICATION 1"))(s)
	s.add(1, "", "1")
	s.add(time.Now().UnixNano(), "", "2")
	s.send("retention_policy: day")
	s.refused("beyond retention policy")
	must.Equal(s, len(must.Get(s.db.Query(`SELECT * FROM day."Retention"`))(s)), 1)
}

func keepsTextAsText(s *site) {
	s.Env.Node = `a, b=c "d"`
	rng, pieces := rand.New(rand.NewPCG(1, 0)), strings.Split("a|é| |,|=|\"|'|\\|\n|\r|\t|\x00|#|../|1i", "|")
	text := func() (text string) {
		for range 1 + rng.IntN(5) {
			text += pieces[rng.IntN(len(pieces))]
		}
		return text
	}
	asName := strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, "\x00", `\x00`).Replace
	var want []map[string]string
	for i := range 400 {
		key, name, value := text(), text(), text()
		s.add(int64(i), key, string(must.Get(json.Marshal(map[string]string{name: value}))(s)))
		want = append(want, map[string]string{"time": fmt.Sprint(i), "key": asName(key), asName(name): value})
	}
	s.send("")
	for i := range s.box.Refused {
		refusal := s.box.Refused[len(s.box.Refused)-1-i]
		must.Fail(s, refusal, "a backslash")
		want = append(want[:refusal.Seq-1], want[refusal.Seq:]...)
	}
	rows := s.rows()
	must.Equal(s, len(rows), len(want))
	must.Equal(s, len(rows) > 300, true)
	for i := range rows {
		must.Equal(s, rows[i], want[i])
	}
}

func keepsTwins(s *site) {
	s.add(10, "a", "1", "2")
	s.add(10, "b", "3")
	s.add(11, "a", "4")
	s.add(999, "a", "5", "6")
	s.send("")
	s.Logged("the same tags and time")
	s.box.Save()
	s.add(10, "a", "7")
	s.send("")
	rows := must.Get(s.db.Query(`SELECT value FROM SameTime WHERE "key" = 'a'`))(s)
	must.Equal(s, fmt.Sprint(rows), "[map[time:10 value:1] map[time:11 value:2] map[time:12 value:4] "+
		"map[time:13 value:7] map[time:998 value:6] map[time:999 value:5]]")
}

// 100 machines take turns, and their clocks tell only seconds.
func keepsTwinsThroughCrashes(s *site) {
	rng, n := rand.New(rand.NewPCG(2, 0)), 0
	for range 30 {
		for range 150 + rng.IntN(100) {
			s.add(int64(n/700)*1e9, fmt.Sprint(n%100), fmt.Sprint(n))
			n++
		}
		if s.send(fmt.Sprint("max_batch: ", 150+rng.IntN(500))); rng.IntN(2) == 0 {
			s.box.Save()
		}
		s.crash()
	}
	seen, rows := map[string]bool{}, s.rows()
	for _, row := range rows {
		seen[row["value"]] = true
	}
	must.Equal(s, [2]int{len(rows), len(seen)}, [2]int{n, n})
}

func replacesWhenTold(s *site) {
	s.add(10, "", "1", "2")
	s.send("same_time: replace")
	s.holds("[time:10 value:2]")
}

func holdsTheBacklog(s *site) {
	s.add(1, "", "1")
	url := "url: 'http://" + s.db.Addr + "', username: " + rig.InfluxUser
	must.Fail(s, s.try(url+", password: wrong, database: plant"), "401", "authorization failed", "password")
	url += ", password: " + rig.InfluxPassword
	must.Fail(s, s.try(url+", database: plnat"), "404", "database not found")
	must.Fail(s, s.try(url+", database: plant, retention_policy: none"), "retention policy not found")
	s.send("")
	s.holds("[time:1 value:1]")
}

func TestMistakenOptions(t *testing.T) {
	const v1 = "url: 'http://a', database: d, "
	for options, want := range map[string]string{
		"url: 'http://a'":                         "set database too",
		"url: 'http://a/api/v2/write', bucket: b": "only the server",
		v1 + "bucket: b":                          "keep one pair",
		v1 + "org: o":                             "keep one pair",
		v1 + "measurement: '#a'":                  "measurement: line protocol takes",
		v1 + "measurement: '{a'":                  "never closed",
		v1 + "tags: [time]":                       "keeps the name",
		v1 + "tags: ['']":                         "empty name",
	} {
		_, err := connectortest.New(t).NewOutput(Output(), "{"+options+"}")
		must.Fail(t, err, want)
	}
}
