package pipeline

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

const ends = "[input.in]\nstdin = {}\n[output.out]\nfrom = 'in'\nstdout = {}\n" // five lines

func TestProblems(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"empty", "", `
p.toml: the pipeline has no input; add [input.NAME] with, say, stdin = {}
p.toml: the pipeline has no output; add [output.NAME] with, say, from = ["NODE"] and stdout = {}`},
		{"misspelt table, with no more noise", strings.Replace(ends, "input", "inputs", 1), `
p.toml:1: inputs: unknown key; did you mean "input"?`},
		{"nameless node", "[input]\nstdin = {}\n[output.out]\nfrom = 'stdin'\nstdout = {}", `
p.toml:2: input.stdin: the input names no component; add one as a table, such as mqtt = { ... } or stdin = {}`},
		{"list of nodes", "[[actor]]\nuse = 'x'\n" + ends, `
p.toml:1: actor: each actor is a table with a name of its own: write [actor.NAME]`},
		{"values", ends + `[actor.a]
form = "in"
use = "x"
parallelism = 200
timeout = 5
memory = "lots"
order = "timed"
key = [
  "a",
  "a",
]
source = "src"`, `
p.toml:7: actor.a.form: unknown key; did you mean "from"?
p.toml:9: actor.a.parallelism: 200 is out of range; choose from 1 to 128
p.toml:10: actor.a.timeout: expected a duration with its unit, such as "5s", not 5
p.toml:11: actor.a.memory: "lots" is not a size; write it as "64MiB", "1GB" or a number of bytes
p.toml:12: actor.a.order: unknown value "timed"; did you mean "time"?
p.toml:15: actor.a.key: "a" is listed twice
p.toml:17: actor.a.source: works only with wasm; add that, or remove source`},
		{"edges", ends + `[actor.edges]
use = "x"
from = [
  "inn",
  "out",
  "in.late",
  "in.",
]`, `
p.toml:9: actor.edges: from = "inn" names no node; did you mean "in"?
p.toml:10: actor.edges: from = "out" names an output, which passes nothing on; read what that output reads
p.toml:11: actor.edges: from = "in.late" names no port; an input has only "in" and "in.errors"
p.toml:12: actor.edges: from = "in." has no port after its dot; the main port is just "in"`},
		{"cycles", ends + `[actor]
a = { use = "x", from = ["in", "c"] }
b = { use = "x", from = "a.errors" }
c = { use = "x", from = "b" }
d = { use = "x", from = "d" }`, `
p.toml:8: actor.b: from = "a.errors" closes the cycle a -> b -> c -> a; records flow only one way
p.toml:10: actor.d: from = "d" closes the cycle d -> d; records flow only one way`},
		{"names",
			"name = '../up'\n" + ends + "[actor.in]\nuse = 'x'\nfrom = 'in'\n[actor.'a.b']\nuse = 'x'\nfrom = 'in'", `
p.toml:1: name: "../up" cannot name the pipeline's state folder; use up to 64 letters, digits, - and _, as in "-up"
p.toml:7: actor.in: the input on line 2 has this name too; rename one of them
p.toml:10: actor."a.b": "a.b" is not a valid name; use up to 64 letters (a to z), digits, - and _`},
		{"bodies", ends + "[actor.a]\nfrom = 'in'\n[actor.b]\nfrom = 'a'\nuse = 'x'\nwasm = 'y'\n[actor.c]\n" +
			"from = 'b'\nmaping = 'root = 1'", `
p.toml:6: actor.a: the actor has nothing to run; give it one of wasm, script, use, mapping, processors
p.toml:11: actor.b.wasm: an actor runs one thing, but this has use and wasm; make an actor of each
p.toml:14: actor.c.maping: unknown key; did you mean "mapping"?`},
		{"components and formats",
			ends + "file = {}\nformat = 'json'\ncolumns = 'a'\nschema_regstry = { url = 'x' }\nprocessors = []", `
p.toml:6: output.out.file: an output has one component, but this has stdout and file; make an output of each
p.toml:8: output.out.columns: is an option of format "csv", but the format is "json"
p.toml:9: output.out.schema_regstry: unknown key; did you mean "schema_registry"?
p.toml:10: output.out.processors: processors belong to an actor; move them to an [actor.NAME] table`},
		{"unread input", ends + "[input.lost]\nstdin = {}", `
p.toml:6: input.lost: nothing reads this input, so its records would be lost; add "lost" to a from, or remove it`},
		{"too deep", "a = " + strings.Repeat("{a=", 100000), `
p.toml:1: tables and lists are nested more than 64 deep`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, problems := parse(c.text)
			must.Equal(t, "\n"+problems.Error(), c.want)
		})
	}
}

func TestSyntaxHints(t *testing.T) {
	for line, hint := range map[string]string{
		`dir = "C:\Users\me"`: "single quotes", `dir = “x”`: "straight quotes",
		`dir = ${D}`: "inside quotes", `input:`: "not YAML",
		"```toml": "remove the ```", "dir =\u00a0'x'": "special space", "dir = 'gr\xf6\xdfe'": "UTF-8",
	} {
		p, problems := parse("\n" + line)
		if p != nil || problems[0].Line != 2 || !strings.Contains(problems[0].Message, hint) {
			t.Errorf("%s: %v", line, problems)
		}
	}
}

func TestUsableNodesSurviveProblems(t *testing.T) {
	p, problems := parse(ends +
		"[actor.broken]\nfrom = 'in'\n[actor.a]\nfrom = ['broken', 'in']\nuse = 'x'\ntimeout = 'soon'")
	must.Equal(t, len(problems), 2)
	must.Equal(t, len(p.Actors), 1)
	must.Equal(t, p.Actors[0].From, []Port{{"in", ""}})
}

const placesSample = `# [decoy] = "x"
a.b."c.d" = "] # }"
text = """
[decoy]
\""" = 1 """"
list = [ # comment
  1, [2,
  3], { x = 1 },
  { x = '''
''', y = 1979-05-27 07:32:00 },
]
[[t]]
x = 1
[[t]]
[t.sub]
x = 2
[[t.deep]]
[[t.deep]]
'x' = 3
[ actor . "\u0061" ]
inline = {
  x = 1,
}`

func TestLines(t *testing.T) {
	p, _ := parse(placesSample)
	for path, line := range map[string]int{
		"decoy": 0, "a/b/c.d": 2, "text": 3, "list": 6, "list/0": 7, "list/1/1": 8,
		"list/2/x": 8, "list/3/x": 9, "list/3/y": 10,
		"list/9": 6, "t/0/x": 13, "t/1": 14, "t/1/sub/x": 16, "t/1/deep/1/x": 19,
		"actor/a/missing/more": 20, "actor/a/inline/x": 22,
	} {
		if got := p.Problem(strings.Split(path, "/"), "").Line; got != line {
			t.Errorf("%s is on line %d, not %d", path, line, got)
		}
	}
	must.Equal(t, p.TextLine([]string{"text"}, 2), 5)
	must.Equal(t, p.TextLine([]string{"text"}, 9), 5)
	must.Equal(t, p.TextLine([]string{"a", "b", "c.d"}, 3), 2)
}
