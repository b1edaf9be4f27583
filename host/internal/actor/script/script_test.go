package script

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	"github.com/brume-edge/brume/internal/must"
)

func TestWhatCannotLoadHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		handler("let a = ;"):               "r.js:2: SyntaxError",
		handler("") + "missing();":         "r.js:4: ReferenceError: missing is not defined",
		"function receive(record, ctx) {}": "r.js: it has no handler; write export function receive",
		"\nmodule.exports = {};": "r.js:2: ReferenceError: module is not defined; " +
			"write export",
		"\nimport os from 'brume:host';":     "r.js:2: a script is one file",
		"export async function receive() {}": "r.js:1: a handler runs to its end at once",
		handler("ctx.emit(record.n === 9007199254740993)"): "r.js:2: the Number 9007199254740993 would " +
			"be rounded",
		handler("ctx.emit(record.n & 0xffffffffffffffff)"):           "write 0xffffffffffffffffn",
		handler("ctx.emit(1, 'errors')"):                             `r.js:2: every actor has the port "errors"`,
		handler("ctx.emit(1, 'a.b')"):                                `r.js:2: "a.b" is no name for a port`,
		handler("") + "export const ports = 'a';":                    "must be a list of names",
		handler("// 20 \xb0C"):                                       "r.js:2: this is not UTF-8",
		"let n = 0;" + handler("if (record.a) n++"):                  "r.js:2: this changes the global n; ",
		"var last;" + handler("ctx.emit(last + 1)\nlast = record.a"): "r.js:3: this changes the global last; ",
		strings.Repeat("(", 100_000):                                 "stack",
		strings.Repeat(" ", MaxSize+1):                               "larger than a script may be",
	} {
		_, err := load(text, nil)
		must.Fail(t, err, want)
	}
}

func TestWordsInTextAreNotCode(t *testing.T) {
	r := start(t, handler("// import\n/* await */ const o = { import: 1, async: 2 };"+
		"ctx.emit([`await ${`import`} ${o.import}`, 'async x', /[/]import/.test('/import'), 4 / 2, "+
		"0.9007199254740993])"),
		roomy, nil)
	must.Equal(t, r.send("{}"), `["await import 1","async x",true,2,0.9007199254740993]`)
}

func TestAScriptAsEditorsSaveIt(t *testing.T) {
	text := "// °C\n" + handler("ctx.emit(`°\n`);\nnull.x")
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + crlf)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, saved := range []string{text, crlf, "\ufeff" + crlf, strings.ReplaceAll(text, "\n", "\r"), string(wide)} {
		must.Contain(t, start(t, saved, roomy, nil).send("{}"), `"°\n"`+"\nrejected: r.js:5: TypeError")
	}
}

func TestExceptionsHaveTheirLine(t *testing.T) {
	for body, want := range map[string]string{
		"record.a.b":                        "r.js:2: TypeError: cannot read property 'b' of undefined",
		"throw new Error('too hot')":        "r.js:2: too hot",
		"if (0) throw 'a';\nthrow 'b'":      "r.js:3: b",
		"const why = 5;\nthrow why":         "r.js:3: 5",
		"const f = () => f();\nf()":         "r.js:2: RangeError: Maximum call stack size exceeded",
		"JSON.parse('['.repeat(1e6))":       "r.js:2: RangeError",
		"record.big + 1":                    "a whole number past 2^53 is a BigInt",
		"\nctx.emit()":                      "r.js:3: the value to emit is undefined",
		"ctx.emit({ a: [new Map()] })":      "r.js:2: the result.a[0] is of the type Map",
		"const a = [];a[0] = a;ctx.emit(a)": "r.js:2: a value holds itself",
		"ctx.emit(new Date(NaN))":           "a Date that is invalid",
		"ctx.emit(1, ['x'][0])":             `there is no port "x"`,
		"ctx.emit(1, null, { kye: 1 })":     "emit has no option kye",
		"ctx.emit(1, null, { key: null })":  "the new key must be a string",
		"ctx.emit(1, '', { time: '5s' })":   "a time must be a Date or a number",
		"return { a: 1 }":                   "send a result with ctx.emit",
		"return record":                     "send a result with ctx.emit",
		"ctx.setTimer('a', 5)":              "has no handler",
		"setTimeout(() => {}, 1)":           "use ctx.setTimer",
	} {
		must.Contain(t, start(t, handler(body), roomy, nil).send(`{"big":9007199254740993}`), "rejected: r.js:", want)
	}
}

func TestAScriptThatKeepsSomethingInAGlobalIsTold(t *testing.T) {
	for _, c := range [][2]string{
		{"let a, n = 0", "n++"},
		{"var last", "(last = record, 1)"},
		{"let s = 'a'.repeat(3); const add = () => s += 'b'", "add()"},
		{"let n = 0; function count() { n += 1 }", "count()"},
		{"let n = 0; const all = { f: [() => n++] }", "all.f[0]()"},
		{"const next = (() => { let n = 0; return () => n++ })()", "next()"},
		{"const o = { n: 0 }", "o.n++"},
		{"const o = { deep: [{}] }", "o.deep[0][ctx.key] = 1"},
		{"const o = { n: 0 }", "delete o.n"},
		{"const list = []", "list.push(1)"},
		{"const list = [2, 1]", "list.sort()"},
		{"const list = [2, 1]", "list.pop()"},
		{"const seen = new Map()", "seen.set(1, 2)"},
		{"const seen = new Map([[1, {}]])", "seen.get(1).n = 2"},
		{"const seen = new Set()", "seen.add(1)"},
		{"const day = new Date(0)", "day.setTime(5)"},
		{"const ring = new Float64Array(4)", "ring[1] = 5"},
		{"const ids = (function* () { yield 1 })()", "ids.next()"},
		{"class C { #n = 0; up() { this.#n++ } }; const c = new C()", "c.up()"},
		{"class C { static n = 0 }", "C.n++"},
		{"globalThis.n = 0", "n++"},
		{"globalThis.o = {}", "o.n = 1"},
		{"", "n = 1"},
		{"", "globalThis.n = 1"},
		{"", "receive.n = 1"},
		{"", "Math.n = 1"},
		{"", "ctx.n = 1"},
		{"", "ctx.params[ctx.key] = 1"},
	} {
		got := start(t, c[0]+";"+handler(c[1]), roomy, nil).send("{}")
		if !strings.Contains(got, "ctx.state") || !strings.Contains(got, "r.js:") {
			t.Errorf("%s; %s: got %q", c[0], c[1], got)
		}
	}
	r := start(t, "\nlet n = 0;"+handler("if (record.bad) [n] = [1]; ctx.emit(n)"), roomy, nil)
	must.Contain(t, r.send("{}", `{"bad":1}`, "{}"), "trap at 1: r.js:2: n has been changed")
}

func TestGlobalsThatStayTheSameAreFine(t *testing.T) {
	r := start(t, `
		let sum = 0; for (const n of [1, 2]) sum += n;
		const names = new Map([[1, "one"]]), table = new Uint8Array([7]), digit = /\d/g;
		class Fault extends Error { constructor() { super(); this.name = "Fault" } }
		class Point { constructor(x) { this.x = x } }
		function* pair() { yield sum; yield 2 }
		`+handler(`[1].map((sum) => sum++); const own = new Map().set(1, 2), o = {}; o.toString = 1;
		ctx.emit([sum, names.get(1), table[0], digit.test("1"), "a1".replace(digit, ""), digit.test("1"),
			new Fault().name, new Point(1), [...pair()], own.get(1), [...names.keys()]])`), roomy, nil)
	const want = `[3,"one",7,true,"a",true,"Fault",{"x":1},[3,2],2,[1]]`
	must.Equal(t, r.send("{}", "{}"), want+"\n"+want)
}

func TestLargeWholeNumbersStayExact(t *testing.T) {
	r := start(t, handler(`
		ctx.emit([record.n, typeof record.n, record.deep, ctx.state.n, typeof ctx.state.n, ctx.params.id]);
		ctx.state.n = BigInt(record.n) + 1n`), roomy, map[string]any{"id": int64(1<<62 + 1)})
	must.Equal(t, r.sendEach(`{"n":9007199254740991}`, `{"n":-9223372036854775808,"deep":[{"n":18446744073709551615}]}`,
		`{"n":4}`, `{"n":9007199254740992}`),
		`[9007199254740991,"number",null,null,"undefined",4611686018427387905]
[-9223372036854775808,"bigint",[{"n":18446744073709551615}],9007199254740992,"bigint",4611686018427387905]
[4,"number",null,-9223372036854775807,"bigint",4611686018427387905]
[9007199254740992,"bigint",null,5,"bigint",4611686018427387905]`)
	must.Equal(t, r.log.String(), "")

	r = start(t, handler(`ctx.state.n = record.n * 3`), roomy, nil)
	r.sendEach(`{"n":9007199254740991}`, `{"n":9007199254740989}`)
	must.Equal(t, strings.Count(r.log.String(), "use BigInt"), 1)
}

func TestResultsDoNotDependOnBatches(t *testing.T) {
	for body, want := range map[string]string{
		`ctx.emit(ctx.state.v?.map((x) => [typeof x, Object.is(x, -0) || String(x)]) ?? 0);
		 ctx.state.v = [NaN, -Infinity, -0, 1n, 1e20, undefined, new Date(0)]`: `["number",true],["bigint","1"]`,
		`ctx.state.a ??= ctx.state.b = []; ctx.state.a.push(1); ctx.emit(ctx.state)`:     `{"b":[1],"a":[1,1,1]}`,
		`if (ctx.state.o) ctx.state.o.n++; else ctx.state.o = zero; ctx.emit(ctx.state)`: `{"o":{"n":2}}`,
		`ctx.emit(ctx.state.last?.[record.name] ?? 0); ctx.state.last = record`:          "0\n7\n7",
		`ctx.emit(ctx.state.l ??= []); ctx.state.l.push(1)`:                              "[]\n[1]\n[1,1]",
		`ctx.emit(ctx.state); ctx.state = ctx.state.n ? null : { n: 1 }`:                 "{}\n" + `{"n":1}` + "\n{}",
	} {
		text, payloads := "const zero = { n: 0 };"+handler(body), slices.Repeat([]string{`{"name":"x","x":7}`}, 3)
		together := start(t, text, roomy, nil).send(payloads...)
		must.Equal(t, together, start(t, text, roomy, nil).sendEach(payloads...))
		must.Contain(t, together, want)
	}
}

func TestStateThatCannotBeStoredIsACrash(t *testing.T) {
	for value, want := range map[string]string{
		"{ seen: new Set() }":                 "ctx.state.a.seen is of the type Set",
		"() => 1":                             "ctx.state.a is of the type function",
		"new (class Mean {})":                 "ctx.state.a is of the type Mean",
		"ctx.state":                           "holds itself",
		"Array(20).fill('x'.repeat(1 << 20))": "ctx.state passes the limit of 16 MiB",
	} {
		r := start(t,
			handler("if (record.bad) ctx.state.a = "+value+"; ctx.emit(ctx.state.n = (ctx.state.n ?? 0) + 1)"),
			roomy, nil)
		must.Contain(t, r.sendEach("{}", `{"bad":1}`, "{}"), "1\ntrap at", want, "\n2")
	}
}

func TestLimitsStopAScript(t *testing.T) {
	for body, want := range map[string]string{
		"for (;;) {}":                                                          "timed out",
		"for (;;) try { for (;;) {} } catch {}":                                "timed out",
		"/(a+)+b/.test('a'.repeat(100))":                                       "timed out",
		"ctx.setTimer('again', -1)":                                            "timed out",
		"'x'.repeat(1 << 28).toUpperCase()":                                    "out of memory (limit 16 MiB)",
		"try { new ArrayBuffer(1 << 30) } catch {}":                            "out of memory",
		"for (const a = []; ; ) a.push(new Float64Array(1e4))":                 "out of memory",
		"for (let i = 0; ; i++) ctx.setTimer(i, 5)":                            "more than 1024 timers",
		"const s = 'x'.repeat(1 << 20); for (;;) try { ctx.emit(s) } catch {}": "limit of 64 MiB",
		"const o = { get a() { ctx.emit(o) } }; ctx.emit(o)":                   "stack overflow",
	} {
		limits := roomy
		if want == "timed out" {
			limits.Timeout = time.Second
		}
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			r := start(t, "export function timer(name, ctx) { ctx.setTimer(name, -1) }"+
				handler("if (record.bad) {"+body+"} ctx.emit(1)"), limits, nil)
			r.key.Watermark = 0
			must.Contain(t, r.send("{}", `{"bad":1}`), "trap at 1: r.js: ", want)
			must.Equal(t, r.send("{}"), "1")
		})
	}
	_, err := Load(box, File{"r.js", []byte("for (;;) {}")}, sandbox.Limits{Timeout: time.Second}, abi.Config{})
	must.Fail(t, err, "timed out")
}

// The stack is in pages that the allocator must never hand out.
func TestDeepCallsLeaveTheHeapAlone(t *testing.T) {
	r := start(t, handler(`
		const kept = Array.from({ length: 5000 }, (_, i) => Array(20).fill(i));
		let depth = 0;
		try { (function down() { depth++; down() })() } catch {}
		ctx.emit([depth > 400, kept.every((list, i) => list.every((n) => n === i))])`), roomy, nil)
	must.Equal(t, r.send("{}"), "[true,true]")
}

func TestPortsAreFoundInTheText(t *testing.T) {
	r := start(t, "export const ports = ['listed'];"+handler(`
		ctx.emit({ a: "x", b: f("y", "z") }, record.mode === "auto" ? "high" : 'low', { key: "k" });
		ctx.emit(1, record.mode); function f() {}`), roomy, nil)
	must.Equal(t, r.actor.Description().Ports, []string{"high", "listed", "low"})
	must.Equal(t, r.actor.Description().Fields, []string{"mode"})
	must.Equal(t, r.send(`{"mode":"listed"}`), `low {"a":"x"}`+"\nlisted 1")
}

func TestFieldsAreFoundInTheText(t *testing.T) {
	for _, text := range []string{
		handler("record.c = record.a; record.hasOwnProperty(record.c + record?.b); ctx.record.d"),
		handler("const { a, b: renamed, c = 1, ...rest } = record; const { d } = record[0]"),
		"export const receive = ({ a, b: { c } }, ctx) => { const { d } = ctx.state }",
		"export const receive = function (r) { r.a + r.b }; const f = (r) => r.c",
	} {
		must.Equal(t, must.Get(readSource(File{Text: []byte(text)}))(t).fields(), []string{"a", "b"})
	}
}

// FuzzReadSource holds the search of a script's text to never failing or hanging.
func FuzzReadSource(f *testing.F) {
	f.Add("let n; export function receive({ a }, ctx) { ctx.emit(`${/[/]/}`, 'p'); ctx.params.x; throw 1 }")
	f.Fuzz(func(_ *testing.T, text string) {
		if s, err := readSource(File{Text: []byte(text)}); err == nil {
			s.fields()
			s.ports()
			s.neededParams()
			s.throwsOf("")
		}
	})
}

func TestParams(t *testing.T) {
	text := "export const params = { limit: 80, on: false, name: 'x', any: null };" + handler("ctx.emit(ctx.params)")
	must.Equal(t, start(t, text, roomy, map[string]any{"limit": "+07.5", "on": "true", "any": []any{1}}).send("{}"),
		`{"any":[1],"limit":7.5,"on":true,"name":"x"}`)
	problems := func(text string, params map[string]any) string {
		actor := must.Get(load(text, params))(t)
		defer actor.Close()
		return fmt.Sprint(actor.Description().Problems)
	}
	must.Equal(t, problems(text, map[string]any{"limit": "warm", "name": 5, "limt": 1}),
		`[{limit must be a number} {name must be text} {limt unknown param; did you mean "limit"?}]`)
	must.Equal(t,
		problems(handler("record.t > ctx.params.limt && f(); if (ctx.params.a) ctx.params.a; ctx.params.b ?? 1"),
			map[string]any{"limit": 1}), `[{ r.js:2 reads the param limt, which is not set; did you mean "limit"?}]`)
}

func TestConsoleGoesToTheLog(t *testing.T) {
	r := start(t, handler(`console.warn("at", record, 5n)`), roomy, nil)
	r.send(`{"n":9007199254740993}`)
	must.Contain(t, r.log.String(), `level=WARN msg="at {\"n\":\"9007199254740993n\"} 5"`)
}
