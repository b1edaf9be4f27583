package pipeline

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func expanded(t *testing.T, text string, variables ...string) any {
	t.Helper()
	return mustParse(t, ends+"[actor.a]\nfrom = 'in'\nuse = 'x'\nparams.list = [{ v = '"+text+"' }]", variables...).
		Actors[0].Params["list"].([]any)[0].(Table)["v"]
}

func TestValuesArriveByteForByte(t *testing.T) {
	for _, value := range []string{`a\nb\`, `$$`, `"'`, "${OTHER}", "$${", "x\"\n[input.b]", "\xff"} {
		must.Equal(t, expanded(t, "${P}", "P="+value, "OTHER=no"), any(value))
	}
}

func TestVariables(t *testing.T) {
	for text, want := range map[string]string{
		"${A}/${A}": "1/1", "${NONE:-d}": "d", "${EMPTY:-d}": "d", "${EMPTY}": "",
		"${NONE:-}": "", "${NONE:-${A}}": "1", "${A:-${NONE}}": "1",
		"${NONE:-plant/{machine}/x}!": "plant/{machine}/x!", "$${A}": "${A}", "$A $$ $share/g": "$A $$ $share/g",
		`${! this.x }-${A}`: `${! this.x }-1`, "${{! x }}": "${{! x }}",
	} {
		must.Equal(t, expanded(t, text, "A=1", "EMPTY="), any(want))
	}
	for _, text := range []string{"${A", "${A:d}", "${}", "${a b}"} {
		_, problems := parse("name = '" + text + "'\n" + ends)
		must.Equal(t, problems.Error(),
			"p.toml:1: name: a variable is written ${NAME} or ${NAME:-default}; for a literal ${ write $${")
	}
}

func TestUnsetVariables(t *testing.T) {
	p, problems := parse("# ${IGNORED}\n" + ends + "fields = 'sensors/#'\nmax_backlog = '${ROOM}'")
	must.Equal(t, p.Outputs[0].Fields, []string{"sensors/#"})
	must.Equal(t, problems, Problems{{
		File: "p.toml", Line: 8, Path: "output.out.max_backlog", Unset: true,
		Message: "the variable ROOM is not set; set it, or give it a default as in ${ROOM:-default}",
	}})
	must.Equal(t, p.Unresolved(p.Outputs[0].Path()), problems)
	must.Equal(t, p.Unresolved(p.Inputs[0].Path()), nil)
}

func TestSecretsAreNotEchoed(t *testing.T) {
	p, problems := parse(`[input.token]
x = { password = "${P}", pin_secret = "42", url = "tcp://me:${U}@host", `+
		`headers.X-Api-Key = "written", token_file = "token.txt" }
max_delay = "${MY_TOKEN}"
key = "machine"
[output.out]
from = "token"
stdout = {}`, `P=a"b\c`, "U=with/slash", "MY_TOKEN=sesame")
	must.Equal(t, len(problems), 1)
	must.Equal(t, strings.Contains(problems.Error(), "sesame"), false)
	must.Equal(t,
		p.Problem(nil, "%q %[1]s %q 42 %s", `a"b\c`, "42",
			"tcp://me:with/slash@host written token.txt machine https://u:p@h/?a=1&sig=2").Message,
		`"***" *** "***" 42 tcp://***@host *** token.txt machine https://***@h/?a=1&sig=***`)

	for _, text := range []string{
		"[input.a]\nx.password = hunter", "[input.a.x]\npassword = hunter", "[input.a]\nx = { password = hunter }",
	} {
		_, problems = parse(text)
		if problems[0].Line != 2 || strings.Contains(problems.Error(), "hunter") {
			t.Error(problems)
		}
	}
}
