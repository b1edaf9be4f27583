package pattern

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actor"
)

var sample = map[string]actor.Value{
	"temp": actor.FloatValue(61.5), "sensor": actor.StringValue("b"), "code": actor.StringValue("0071"),
	"on": actor.BoolValue(true), "bit": actor.IntValue(1), "nothing": actor.NullValue(),
	"big": actor.IntValue(1<<53 + 1), "Motor.Speed": actor.IntValue(-3), "größe": actor.IntValue(2),
}

// evaluate tests the sample, after a step named first that took a like record from sensor a.
func evaluate(source string) (bool, error) {
	p := &plan{steps: []step{{name: "first"}}, names: []string{"first", "gap"}}
	e, err := parse(source, p)
	if err != nil {
		return false, err
	}
	var fields, memory []actor.Value
	for _, name := range p.fields {
		fields = append(fields, sample[name])
	}
	for _, r := range p.recalls {
		if memory = append(memory, fields[r.field]); p.fields[r.field] == "sensor" {
			memory[len(memory)-1] = actor.StringValue("a")
		}
	}
	return e.holds(fields, memory), nil
}

var conditions = map[string]bool{
	`temp > 60 && sensor != first.sensor`: true, `sensor == first.sensor`: false,
	`temp >= 61.5 && temp <= 615e-1`: true, `temp < 61.5 || temp > 61.5`: false,
	`true || false && false`: true, `(true || false) && false`: false,
	`1 + 2 * 3 == 7 && 8 - 2 - 1 == 5 && 7 / 2 == 3.5 && -2 * -2 == 4`: true,
	`sensor == 'b' && sensor < "c"`:                                    true, `sensor == 1`: false,
	`sensor != 1`: true, `sensor > 1`: false,
	`code == 71 && code + 1 == 72`: true, `code == '71'`: false, `'inf' > 1`: false,
	`'+21.50' == '2.15e+01' && '+9' < '+10' && '9' < '10' && ' 21.5' > 21`:                           true,
	`'1.10' == '1.1' || '0E12' == '0E34'`:                                                            false,
	`18446744073709551615 - 18446744073709551613 == 2 && 18446744073709551615 > 9223372036854775808`: true,
	`18446744073709551615 == '18446744073709551614'`:                                                 false,
	`on && bit && bit == true && !temp`:                                                              true,
	`!on`:                                                                                            false,
	`absent != 1`:                                                                                    false,
	`absent == absent`:                                                                               false,
	`!(absent > 1)`:                                                                                  true,
	`abs(absent) >= 0`:                                                                               false,
	`absent == null && nothing == null && temp != null`:                                              true,
	`temp > null`:                                                                                    false,
	`big - 1 == 9007199254740992 && big != 9007199254740992.0`:                                       true,
	`9223372036854775807 + 1 > 0 && -9223372036854775807 - 2 < 0`:                                    true,
	`1 / 0 > 0`: false,
	"abs(`Motor.Speed`) == 3 && first.Motor.Speed < 0 && first.`Motor.Speed` < 0": true, `größe == 2`: true,
}

func TestConditions(t *testing.T) {
	for source, want := range conditions {
		if got, err := evaluate(source); got != want || err != nil {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
}

var mistakes = map[string]string{
	``:            `at character 1: expected a field or a value, but the condition ends`,
	`größe = 1`:   `at character 7: expected an operator, not "="; write ==`,
	`a AND b`:     `at character 3: expected an operator, not "AND"; write &&`,
	`not a`:       `at character 1: expected a field or a value, not "not"; write !`,
	`(a > 1`:      `at character 7: expected an operator or ), but the condition ends`,
	`a == 'b`:     `at character 6: this ' is never closed`,
	`a > 10s`:     `at character 5: "10s" is not a number`,
	`1 < a < 3`:   `at character 7: comparisons do not chain; join them with &&`,
	`a + 1`:       `at character 1: expected a condition, not a number`,
	`a + 'b' > 1`: `at character 5: expected a number, not text`,
	`sqrt(a) > 1`: `at character 1: "sqrt" is not a function; the only one is abs`,
	`first. > 1`:  `at character 8: expected the name of a field, not ">"`,
	`a > gap.a`:   `at character 5: step "gap" is absent, so it has no record to read`,
	`a > frist.a`: "at character 5: \"frist\" names no earlier step (those are first, gap); " +
		"for a field of this record, write `frist.a` in backticks",

	strings.Repeat("(", maxTokens+1): `has more than 256 names, values and operators`,
	strings.Repeat("a", maxLength+1): `is longer than 4096 bytes`,
}

func TestMistakesAreExplained(t *testing.T) {
	for source, want := range mistakes {
		if _, err := evaluate(source); err == nil || err.Error() != want {
			t.Errorf("%.20s: got %v, want %s", source, err, want)
		}
	}
}

// Whatever parses must evaluate, and its negation must give the opposite.
func FuzzCondition(f *testing.F) {
	for source := range conditions {
		f.Add(source)
	}
	for source := range mistakes {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		holds, err := evaluate(source)
		if tokens, _ := scan(source); err != nil || len(source) > maxLength-3 || len(tokens) > maxTokens-3 {
			return
		}
		if negated, err := evaluate("!(" + source + ")"); err != nil || negated == holds {
			t.Errorf("%q gives %v, and its negation %v, %v", source, holds, negated, err)
		}
	})
}
