package opcua

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/tag"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const open = "security: none\n"

// eachMethod runs a test by subscription and by polls. The variables that it names with the prefix are its own.
func eachMethod(t *testing.T, server *rig.OPCUA, test func(p *plant, method, prefix string)) {
	for prefix, method := range map[string]string{"sub": "", "poll": "poll: true\n"} {
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			test(newPlant(t, server), open+method, prefix)
		})
	}
}

func TestReading(t *testing.T) {
	t.Parallel()
	server := rig.StartOPCUA(t, rig.OPCUAOptions{})
	for name, test := range map[string]func(p *plant, method, prefix string){
		"EveryType": readsEveryType, "QualityAndTime": readsQualityAndTime, "OldValue": reportsAnOldValueOnce,
		"MissingNode": waitsForAMissingNode,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachMethod(t, server, func(p *plant, method, prefix string) { test(p, method, prefix+name) })
		})
	}
	for name, test := range map[string]func(*plant){
		"Overflow": countsAnOverflow, "PulledCable": losesNothingToAPulledCable, "MissedPolls": countsMissedPolls,
		"ManyTags": readsManyTags,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newPlant(t, server))
		})
	}
}

func readsEveryType(p *plant, method, prefix string) {
	var names, want []string
	for i, c := range [][3]string{
		{"Boolean", "True", "true"}, {"SByte", "-128", "-128"}, {"Byte", "255", "255"}, {"Int16", "-300", "-300"},
		{"UInt16", "65535", "65535"}, {"Int32", "-70000", "-70000"}, {"UInt32", "2**32-1", "4294967295"},
		{"Int64", "-2**53-1", "-9007199254740993"}, {"UInt64", "2**64-1", "18446744073709551615"},
		{"Float", "0.1", "0.1"}, {"Double", "21.5", "21.5"}, {"Double", "float('nan')", "null"},
		{"String", `'say "é"\n'`, `"say \"é\"\n"`}, {"ByteString", "b'abc'", `"YWJj"`},
		{"DateTime", "dt.datetime(2024, 5, 1, 8, 30, tzinfo=dt.UTC)", `"2024-05-01T08:30:00Z"`},
		{"LocalizedText", "ua.LocalizedText('Ofen', 'de')", `"Ofen"`}, {"NodeId", "ua.NodeId('a', 2)", `"ns=2;s=a"`},
		{"Int16", "[1, 2, 3]", "[1,2,3]"}, {"String", "[]", "[]"},
		{"Double", "[[1.5, 2], [3, 4], [5, 6]]", "[[1.5,2],[3,4],[5,6]]"},
		{"Int32", "[7] * 70000", "[" + strings.Repeat("7,", 69999) + "7]"},
	} {
		name := fmt.Sprint(prefix, i)
		p.do(fmt.Sprintf("await put(%q, %s, kind=%q)", name, c[1], c[0]))
		names, want = append(names, name), append(want, fmt.Sprintf("%s %s good", name, c[2]))
	}
	p.do(fmt.Sprintf("await put(%q, ua.Range(1, 2))", prefix))
	r := p.read(method, append(names, prefix)...)
	p.expect(r, append(want, prefix+" null bad")...)
	p.Logged("tag=" + prefix + " ")
	p.Logged("it holds a structure")
}

func readsQualityAndTime(p *plant, method, name string) {
	p.do(fmt.Sprintf("await put(%q, 1, age=0.5)", name))
	written := p.do(fmt.Sprintf("result = (await nodes[%q].read_data_value()).SourceTimestamp.isoformat()", name))
	r := p.read(method, name)
	first := p.expect(r, name+" 1 good")[0]
	must.Equal(p, first.Time.UnixNano(), must.Get(time.Parse(time.RFC3339, written))(p).UnixNano())
	must.Equal(p, first.event.UnixNano(), first.Time.UnixNano())

	p.do(fmt.Sprintf("await put(%q, 2, status=ua.StatusCodes.UncertainLastUsableValue)", name))
	p.expect(r, name+" 2 uncertain")
	for range 2 {
		p.do(fmt.Sprintf("await put(%q, 3, status=ua.StatusCodes.BadSensorFailure)", name))
		p.expect(r, name+" null bad")
		before := time.Now().Truncate(time.Microsecond)
		p.do(fmt.Sprintf("await put(%q, 4, age=None)", name))
		if got := p.expect(r, name+" 4 good")[0].Time; got.Before(before) || got.After(time.Now()) {
			p.Fatalf("a value with no source time has %v, not the server's time", got)
		}
	}
	must.Equal(p, strings.Count(p.Logs.String(), "BadSensorFailure"), 1)
}

func reportsAnOldValueOnce(p *plant, method, prefix string) {
	slow, fast := prefix+"Slow", prefix+"Fast"
	p.do(fmt.Sprintf("await put(%q, 180, age=90 * 86400); await put(%q, 1)", slow, fast))
	r := p.read(method, fast, slow)
	rows := p.expect(r, slow+" 180 good", fast+" 1 good")
	if old := rows[0]; time.Since(old.Time) < 89*24*time.Hour || rows[1].event.Sub(old.event) > time.Duration(slack) {
		p.Fatalf("an old value has the time %v, and counts from %v", old.Time, old.event)
	}
	r.Stop()

	p.do(fmt.Sprintf("await asyncio.sleep(0.01); await put(%q, 2, 3)", fast))
	r = p.read(method, fast, slow)
	p.expect(r, fast+" null bad", fast+" 3 good")
	p.do(fmt.Sprintf("await put(%q, 4)", fast))
	p.expect(r, fast+" 4 good")
	must.Equal(p, r.Status().Tags.Counts(), tag.Counts{tag.Good: 2})
}

func waitsForAMissingNode(p *plant, method, prefix string) {
	there, absent := prefix+"There", prefix+"Absent"
	p.do(fmt.Sprintf("await put(%q, 1)", there))
	r := p.read(method, there, absent)
	r.Retry = true
	p.expect(r, there+" 1 good", absent+" null bad")
	p.Logged("tag="+absent, "BadNodeIdUnknown")
	p.do(fmt.Sprintf("await put(%q, 5)", absent))
	p.expect(r, absent+" 5 good")
	p.do(fmt.Sprintf("await remove(%q)", absent))
	p.expect(r, absent+" null bad")
	p.do(fmt.Sprintf("await put(%q, 2)", there))
	p.expect(r, there+" 2 good")
	// It is replaced with no moment between.
	p.do(fmt.Sprintf("await remove(%q); await put(%[1]q, 3)", there))
	if got := p.rows(r, 1)[0]; got.Quality == "bad" {
		p.expect(r, there+" 3 good")
	} else {
		must.Equal(p, string(got.Value), "3")
	}
	p.do(fmt.Sprintf("await put(%q, 4)", there))
	p.expect(r, there+" 4 good")
}

func countsAnOverflow(p *plant) {
	p.do("await put('burst', 0)")
	r := p.read(open+"queue_size: 10", "burst")
	p.expect(r, "burst 0 good")
	p.do("await put('burst', *range(1, 51))")
	must.Equal(p, string(p.rows(r, 10)[0].Value), "41")
	must.Equal(p, r.Status().Events["overflows"], 1)
	p.do("await put('burst', 51, status=0x0480)")
	p.expect(r, "burst 51 good")
	must.Equal(p, r.Status().Events["overflows"], 2)
	p.Logged("overflowed", "tag=burst")
}

func losesNothingToAPulledCable(p *plant) {
	p.do("await put('cable', 0); await put('still', 0)")
	r := p.read(open+"timeout: 2s", "cable", "still")
	r.Retry = true
	p.expect(r, "cable 0 good", "still 0 good")
	// The server has a request to answer, and its answer is lost.
	must.OK(p, r.NextUnless(func() bool { return true }))
	p.do("await asyncio.sleep(0.1)")
	p.link.Stall()
	p.do("await put('cable', 1); await asyncio.sleep(0.1); await put('cable', 2)")
	must.Fail(p, r.Failure(), "did not answer")
	must.Equal(p, r.Status().Connected, false)
	must.Equal(p, r.Status().Tags.Counts(), tag.Counts{tag.Stale: 2})
	p.link.Cut()
	p.link.Resume()
	p.expect(r, "cable 1 good", "cable 2 good")
	must.Equal(p, r.Status().Tags.Counts(), tag.Counts{tag.Good: 2})
	must.Equal(p, r.Status().Events["gaps"], 0)
}

func countsMissedPolls(p *plant) {
	p.do("await put('polled', 0)")
	r := p.read(open+"poll: true", "polled")
	p.expect(r, "polled 0 good")
	p.do("await asyncio.sleep(0.25); await put('polled', 1)")
	p.expect(r, "polled 1 good")
	if missed := r.Status().Events["missed_polls"]; missed < 10 {
		p.Fatalf("%d polls count as missed", missed)
	}
}

// They take several requests, each of several chunks.
func readsManyTags(p *plant) {
	var names []string
	for i := range 1200 {
		names = append(names, fmt.Sprint(strings.Repeat("long", 20), i))
	}
	p.do("for i in range(1200): await put(f'many{i % 40}.' + 'long' * 20 + str(i), i)")
	for i := range names {
		names[i] = fmt.Sprintf("many%d.%s", i%40, names[i])
	}
	for i, got := range p.rows(p.read(p.trusting(), names...), len(names)) {
		must.Equal(p, got.Tag+" "+string(got.Value), fmt.Sprint(names[i], " ", i))
	}
}

func TestAServerThatIsOffAndComesBackWithOtherIndexes(t *testing.T) {
	t.Parallel()
	const setup = "await put('temp', %d)"
	server := rig.StartOPCUA(t, rig.OPCUAOptions{Setup: fmt.Sprintf(setup, 1)})
	var plants []*plant
	var readers []*connectortest.Reader
	for _, way := range [][2]string{{"ns=2", ""}, {"nsu=urn:plant", ""}, {"ns=2", "poll: true"}} {
		p := newPlant(t, server)
		p.link.Refuse()
		r := p.Start(Input(), strings.ReplaceAll(options(p.link.Addr, p.trusting()+way[1], "temp"), "ns=2", way[0]),
			p.store)
		must.Fail(t, r.Failure(), p.link.Addr)
		p.link.Resume()
		r.Retry = true
		p.expect(r, "temp 1 good")
		plants, readers = append(plants, p), append(readers, r)
	}
	server.Kill()
	// Another variable now has the old id.
	server.Namespaces = []string{"urn:other"}
	server.Setup = fmt.Sprintf(setup, 2) + "; await server.nodes.objects.add_variable('ns=2;s=temp', '2:temp', 99)"
	must.OK(t, server.Start())
	for i, p := range plants {
		p.expect(readers[i], "temp null bad", "temp 2 good")
		must.Equal(t, readers[i].Status().Events["gaps"], 1)
	}
	plants[0].Logged("a namespace has a new index", "uri=urn:plant")
}

func TestWrongOptionsAreNamed(t *testing.T) {
	h := connectortest.New(t)
	const url, tags = "url: opc.tcp://127.0.0.1\n", "tags: [{node: i=1}]\n"
	for text, want := range map[string]string{
		tags + "url: 127.0.0.1:4840":                        `url: must be like "opc.tcp://`,
		tags + "url: opc.tcp://me:secret@127.0.0.1":         "url: must hold no login",
		url + "tags: []":                                    "tags: must list",
		url + "tags: [{node: i=1}, {node: Oven.Temp}]":      `tags.1.node: "Oven.Temp" is no node id`,
		url + "tags: [{node: ns=2;i=Temp}]":                 "for a name, write s=",
		url + "tags: [{node: 'ns=urn:plant;s=a'}]":          "write nsu=",
		url + "tags: [{node: i=1}, {node: i=2, name: i=1}]": "tags.1.name: an earlier tag",
		url + tags + "trust: [abcd]":                        "trust.0: must be a SHA-256 fingerprint",
		url + tags + "trust_file: absent.der":               "trust_file: open ",
		url + tags + "password: secret":                     "password: needs a username",
		url + tags + "key_file: a.pem":                      "key_file: needs a cert_file",
		url + tags + "every: 1us":                           "every: must be at least",
	} {
		_, err := h.NewInput(Input(), text)
		must.Fail(t, err, want)
	}
}
