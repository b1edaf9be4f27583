package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// do makes a reading from an op and the other members of its payload.
func do(op string, members ...string) reading {
	return reading{payload: "{" + strings.Join(append([]string{`"op":"` + op + `"`}, members...), ",") + "}"}
}

func (r reading) of(key string) reading { r.key = key; return r }

// at gives the reading a time, and moves the watermark there.
func (r reading) at(time int64) reading { r.time, r.watermark = time, time; return r }

func arg(json string) string  { return `"arg":` + json }
func name(text string) string { return `"name":"` + text + `"` }

// long passes the size of any first buffer.
var long = strings.Repeat("long", 5000)

// A script is a run of readings and all that they emit.
type script struct {
	name     string
	readings []reading
	want     []string
}

var scripts = []script{
	{"about", []reading{
		do("about"), {key: "é", payload: do("about").payload, time: 50, watermark: 40, source: 1},
	}, []string{
		`k {"key":"k","source":"left","time":0,"arrival":1,"now":7}`,
		`é record@50 {"key":"é","source":"right.late","time":50,"arrival":51,"now":7,"watermark":40}`,
	}},
	{"D3 fields of every kind", []reading{
		do("echo"), do("echo", arg("null")), do("echo", arg("true")),
		do("echo", arg("-9007199254740993")), do("echo", arg("0.1")),
		do("echo", arg(`"a\n\u00e9"`)), do("echo", arg(`""`)), do("echo", arg(`{"a": [1]}`)),
		do("echo", arg("123456789012345678901")),
		do("value", arg(`"`+long+`"`)), do("value"),
	}, []string{
		`k {}`, `k {"arg":null}`, `k {"arg":true}`, `k {"arg":-9007199254740993}`, `k {"arg":0.1}`,
		`k {"arg":"a\né"}`, `k {"arg":""}`, `k {"arg":{"a":[1]}}`, `k {"arg":123456789012345678901}`,
		`k "` + long + `"`, `k null`,
	}},
	{"NaN in quotes is null", []reading{
		do("echo", arg(`"NaN"`)), do("echo", arg(`"-Infinity"`)), do("echo", arg(`"INF"`)),
	}, []string{`k {"arg":null}`, `k {"arg":null}`, `k {"arg":"INF"}`}},
	{"typed reads", []reading{
		do("read", name("float"), arg("2")), do("read", name("float"), arg(`"0071"`)),
		do("read", name("float"), arg("10000000000000000000")),
		do("read", name("int"), arg("2.0")), do("read", name("int"), arg(`"-5"`)),
		do("read", name("bool"), arg("1")), do("read", name("bool"), arg(`"False"`)),
		do("read", name("time"), arg(`"2024-07-01T02:00:00.25+02:00"`)), do("read", name("time"), arg("1719792000123")),
	}, []string{
		`k {"float":2}`, `k {"float":71}`, `k {"float":10000000000000000000}`, `k {"int":2}`, `k {"int":-5}`,
		`k {"bool":true}`, `k {"bool":false}`,
		`k {"time":"2024-07-01T00:00:00.25Z"}`, `k {"time":"2024-07-01T00:00:00.123Z"}`,
	}},
	{"failed reads", []reading{
		do("read", name("float")), do("read", name("float"), arg("null")), do("read", name("float"), arg(`"warm"`)),
		do("read", name("int"), arg("2.5")), do("read", name("int"), arg("9223372036854775808")),
		do("read", name("bool"), arg("2")), do("read", name("time"), arg(`"soon"`)), do("echo"),
	}, slices.Concat(
		[]string{`k rejected: field "arg" is missing`, `k rejected: field "arg" is null…`},
		slices.Repeat([]string{`k rejected: field "arg" is …`}, 5), []string{"k {}"},
	)},
	{"D4 values of every kind", []reading{do("kinds")}, []string{
		`k {"nan":null,"time":"1970-01-01T00:00:01.5Z","bytes":"/w==","json":[1,2],"list":[null,{"deep":true}]}`,
	}},
	{"unfolding JSON", []reading{
		do("member", name("b"), arg(`{"a":[[1],{"b":0}],"b":{"c":["\t",null,1.5]},"z":1}`)),
		do("member", name("b"), arg(`{"b":1,"b":2}`)), do("member", name("b"), arg(`{}`)),
		do("member", name("b"), arg(`{"a":[`+strings.Repeat("1,", 3000)+`1],"b":true}`)),
	}, []string{`k {"c":["\t",null,1.5]}`, `k 2`, `k null`, `k true`}},
	{"zones", []reading{
		do("zone", name("Europe/Berlin"), `"at":1719792000000000000`), do("zone", name("America/New_York")),
		do("zone", name("Mars/Base")),
	}, []string{"k 7200", "k -18000", "k rejected: no such zone"}},
	{"payloads", []reading{do("payload", `"x": 1`), {payload: do("payload").payload, tombstone: true}}, []string{
		`k {"op":"payload","x": 1}`, "k tombstone",
	}},
	{"K2 metadata", []reading{
		{payload: do("meta").payload, meta: record.Meta{
			{Name: "topic", Value: []byte("a/b"), Local: true}, {Name: "h"}, {Name: "h", Value: []byte{}},
		}},
		do("meta"),
	}, []string{`k local:topic="a/b" h=null h="" {"names":["topic","h","h"]}`, `k {"names":[]}`}},
	{"ports, keys and times", []reading{
		do("route", name("new"), `"at":-5`), do("route", name("")), do("echo"),
	}, []string{
		`k port=alarm key=new time=-5 h="v" forwarded`, `k port=alarm key= time=0 h="v" forwarded`, "k {}",
	}},
	{"keyed values", []reading{
		do("get"), do("set", arg("9007199254740993")), do("get").of("other"), do("get"),
		do("swap", name("x"), arg(`"one"`)), do("swap", name("xyz"), arg(`"two"`)),
		do("swap", name(""), arg(`"`+long+`"`)),
		do("swap", name(""), arg("[1]")), do("get"), do("set"), do("get"),
	}, []string{
		"k {}", "other {}", `k {"cell":9007199254740993}`, `k {"cell":9007199254740993}`,
		`k {"cell":"one"}`, `k {"cell":"two"}`,
		`k {"cell":"` + long + `"}`, `k {"cell":[1]}`, "k {}",
	}},
	{"numbers compare by value", []reading{
		do("set", arg("1")), do("equal", arg("1.0")), do("equal", arg("1.5")),
		do("equal", arg("true")), do("equal", arg(`"1"`)),
		do("set", arg("9007199254740993")), do("equal", arg("9007199254740992.0")),
		do("set", arg("9223372036854775807")), do("equal", arg("9223372036854775808.0")),
	}, []string{"k true", "k false", "k false", "k false", "k false", "k false"}},
	{"collections", []reading{
		do("all"), do("put", name("b"), arg(`"2"`)), do("put", name(""), arg(`"0"`)),
		do("put", name("a"), arg(`"old"`)),
		do("put", name("a"), arg(`"1"`)), do("put", name("ab"), arg(`"gone"`)), do("delete", name("ab")),
		do("delete", name("never")),
		do("lookup", name("a")), do("lookup", name("ab")), do("all").of("other"),
		do("all"), do("from", name("a")), do("from", name("c")),
		do("back"), do("before", name("b")), do("before", name("")),
	}, []string{
		"k {}", `k {"word":"1"}`, "k {}", "other {}",
		`k {"":"0","a":"1","b":"2"}`, `k {"a":"1","b":"2"}`, "k {}", `k {"b":"2","a":"1","":"0"}`,
		`k {"a":"1","":"0"}`, "k {}",
	}},
	{"large entries", []reading{
		do("put", name("a"), arg(`"1"`)), do("put", name(long[:abi.MaxEntryKey]), arg(`"`+long+`"`)),
		do("put", name("z"), arg(`"2"`)),
		do("lookup", name(long[:abi.MaxEntryKey])), do("all"),
	}, []string{`k {"word":"` + long + `"}`, `k {"a":"1","` + long[:abi.MaxEntryKey] + `":"` + long + `","z":"2"}`}},
	{"numbers as keys, removed during a walk", []reading{
		do("number", `"at":256`, `"id":3`), do("number", `"at":-1`, `"id":1`), do("number", `"at":1`, `"id":2`),
		do("drain"), do("drain"),
	}, []string{`k {"at":-1,"id":1}`, `k {"at":1,"id":2}`, `k {"at":256,"id":3}`}},
	{"an error keeps what was done", []reading{do("fail", name("no good"), arg("1")), do("get")}, []string{
		"k 1", "k rejected: no good", `k {"cell":1}`,
	}},
}

// play runs the script as one batch, and a record at a time with one change of instance.
func (s script) play(start func() *model) {
	for _, size := range []int{len(s.readings), 1} {
		m := start()
		m.now = 7
		for i := 0; i < len(s.readings); i += size {
			if i == (len(s.readings)+1)/2 {
				m.replace()
			}
			m.send(s.readings[i : i+size]...)
		}
		m.expect(s.want...)
	}
}

func TestScripts(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		for _, s := range slices.Concat(scripts, timerScripts) {
			t.Run(s.name, func(t *testing.T) {
				s.play(func() *model { return start(t, newGuest, enough) })
			})
		}
	})
}
