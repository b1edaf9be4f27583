package expr

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actor"
)

var sample = map[string]actor.Value{
	"temp": actor.FloatValue(61.5), "sensor": actor.StringValue("b"), "code": actor.StringValue("0071"),
	"on": actor.BoolValue(true), "bit": actor.IntValue(1), "nothing": actor.NullValue(),
	"big": actor.IntValue(1<<53 + 1), "Motor.Speed": actor.IntValue(-3), "größe": actor.IntValue(2),
	"@topic": actor.StringValue("plant/hall 2/press"), "in": actor.IntValue(4),
}

// scopeOver reads the sample, after a step named first that took a like record from sensor a.
func scopeOver(env *Env) Scope {
	return Scope{
		Field: func(name string, _ bool) int {
			env.Fields = append(env.Fields, sample[name])
			return len(env.Fields) - 1
		},
		Recall: func(step, name string, _ bool) (int, error) {
			if step != "first" {
				return 0, errors.New("no such step")
			}
			if env.Recalled = append(env.Recalled, sample[name]); name == "sensor" {
				env.Recalled[len(env.Recalled)-1] = actor.StringValue("a")
			}
			return len(env.Recalled) - 1, nil
		},
	}
}

func evaluate(source string) (bool, error) {
	var env Env
	e, err := Condition(source, scopeOver(&env))
	return err == nil && e.Holds(&env), err
}

// calculated gives "missing" for that, and text in quotes.
func calculated(t *testing.T, source string) string {
	t.Helper()
	env := Env{Key: "press-1", Time: 1e9}
	e, err := Calculation(source, scopeOver(&env))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	switch v := e.Value(&env); v.Kind() {
	case actor.KindMissing:
		return "missing"
	case actor.KindString:
		return "'" + v.String() + "'"
	default:
		return v.String()
	}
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

func TestCalculations(t *testing.T) {
	for _, c := range [][2]string{
		{`7 % 3 + 10 * 2 % 3`, `3`}, {`(2 - 65530) % 65536`, `8`}, {`7 % -3`, `-2`}, {`-90.5 % 360`, `269.5`},
		{`1 % 0`, `missing`}, {`1.5 % 0`, `missing`}, {`18446744073709551615 % 10`, `5`},
		{`big * 2`, `18014398509481986`}, {`big * 1000 / 1000`, `9007199254740993`}, {`7 / 2`, `3.5`},
		{`0 * -1.5`, `0`}, {`1e300 * 1e300`, `missing`}, {`sensor * 2`, `missing`}, {`code * 2`, `142`},
		{`round(2.5)`, `3`}, {`round(-2.5)`, `-3`}, {`round(-0.4)`, `0`}, {`round(2.675, 2)`, `2.68`},
		{`round(1.005, 2)`, `1.01`}, {`round(-0.001, 2)`, `0`}, {`round(1250, -2)`, `1300`},
		{`round(big, 2)`, `9007199254740993`}, {`round(1e300, 20)`, `1e+300`}, {`round(1.5, 0.5)`, `missing`},
		{`floor(-1.5)`, `-2`}, {`ceil(temp)`, `62`}, {`floor(big)`, `9007199254740993`},
		{`min(temp, code, 100)`, `61.5`}, {`max(temp, code)`, `71`}, {`max(temp, absent)`, `missing`},
		{`sqrt(16)`, `4`}, {`sqrt(-1)`, `missing`}, {`pow(2, 10)`, `1024`}, {`ln(0)`, `missing`},
		{`ln(1) + exp(0) + sin(0) + cos(0)`, `2`}, {`log10(1e15)`, `15`},
		{`bit(5, 2)`, `true`}, {`bit(5, 1)`, `false`}, {`bit(-32768, 15)`, `true`}, {`bit(1.5, 0)`, `missing`},
		{`bit(18446744073709551615, 63)`, `true`}, {`bit(1, 64)`, `missing`},
		{`if(temp > 60, 'hot', 'ok')`, `'hot'`}, {`if(absent > 60, 'hot', null)`, `null`},
		{`if(temp > 90, 3, temp > 60, 2, 1)`, `2`}, {`if(bit, 1, 1 / 0)`, `1`}, {`if(on, null, 1) == null`, `true`},
		{`coalesce(absent, nothing, code)`, `'0071'`}, {`coalesce(absent, nothing)`, `missing`},
		{`sensor in ('a', 'b')`, `true`}, {`code in (70, 72)`, `false`}, {`absent in (1, null)`, `true`},
		{`in in (2 + 2) && on`, `true`}, {`number(code)`, `71`}, {`number(sensor)`, `missing`},
		{`text(temp)`, `'61.5'`}, {`upper(trim(' é '))`, `'É'`}, {`lower('ON')`, `'on'`}, {`length('größe')`, `5`},
		{`contains(@topic, 'hall')`, `true`}, {`starts_with(code, '00') && !ends_with(code, 7)`, `true`},
		{`concat(key(), '/', bit + 1, '@', time())`, `'press-1/2@1970-01-01T00:00:01Z'`},
		{`concat('a', nothing)`, `missing`}, {`replace(@topic, '/', '.')`, `'plant.hall 2.press'`},
		{`replace('ab', '', 'x')`, `'ab'`}, {`substring('größe', 3, 2)`, `'öß'`}, {`substring('größe', -2)`, `'ße'`},
		{`substring('ab', 9, 9223372036854775807)`, `''`}, {`substring('ab', 0)`, `missing`},
		{`split_part(@topic, '/', 2)`, `'hall 2'`}, {`split_part(@topic, '/', -1)`, `'press'`},
		{`split_part(@topic, '/', 4)`, `missing`}, {`split_part(@topic, '/', -4)`, `missing`},
		{strings.Repeat("replace(", 7) + "'a'" + strings.Repeat(", 'a', 'aaaaaaaaaa')", 7), `missing`},
	} {
		if got := calculated(t, c[0]); got != c[1] {
			t.Errorf("%s gives %.40s, want %s", c[0], got, c[1])
		}
	}
}

func TestWholeNumbersAgreeWithBigIntegers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	whole := func() *big.Int {
		if size := rng.Uint64() >> rng.IntN(64); rng.IntN(2) == 0 {
			return new(big.Int).SetUint64(size)
		}
		return big.NewInt(-rng.Int64() >> rng.IntN(64))
	}
	for range 2000 {
		a, b := whole(), whole()
		results := map[string]*big.Int{
			"+": new(big.Int).Add(a, b), "-": new(big.Int).Sub(a, b), "*": new(big.Int).Mul(a, b),
		}
		if b.Sign() != 0 {
			quotient, rest := new(big.Int).QuoRem(a, b, new(big.Int))
			if rest.Sign() == 0 {
				results["/"] = quotient
			} else if rest.Sign() != b.Sign() {
				rest.Add(rest, b)
			}
			results["%"] = rest
		}
		for operator, want := range results {
			source := fmt.Sprintf("(%d) %s (%d)", a, operator, b)
			if got := calculated(t, source); (want.IsInt64() || want.IsUint64()) && got != want.String() {
				t.Fatalf("%s gives %s, want %d", source, got, want)
			}
		}
	}
}

func TestRoundAgreesWithDecimals(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		places := 1 + rng.IntN(6)
		written := fmt.Sprintf("%de-%d", 5*(rng.Int64N(2e9)-1e9)>>rng.IntN(25), places)
		exact, _ := new(big.Rat).SetString(written)
		digits := rng.IntN(places)
		want, _ := strconv.ParseFloat(exact.FloatString(digits), 64) // It rounds halves away from zero.
		source := fmt.Sprintf("round(%s, %d)", written, digits)
		if got, _ := strconv.ParseFloat(calculated(t, source), 64); got != want {
			t.Fatalf("%s gives %v, want %v", source, got, want)
		}
	}
}

var mistakes = map[string]string{
	``:                        `at character 1: expected a field or a value, but the expression ends`,
	`größe = 1`:               `at character 7: expected an operator, not "="; write ==`,
	`a AND b`:                 `at character 3: expected an operator, not "AND"; write &&`,
	`not a`:                   `at character 1: expected a field or a value, not "not"; write !`,
	`(a > 1`:                  `at character 7: expected an operator or ), but the expression ends`,
	`a == 'b`:                 `at character 6: this ' is never closed`,
	`a > 10s`:                 `at character 5: "10s" is not a number`,
	`1 < a < 3`:               `at character 7: comparisons do not chain; join them with &&`,
	`a + 1`:                   `at character 1: expected a condition, not a number`,
	`a + 'b' > 1`:             `at character 5: expected a number, not text`,
	`first. > 1`:              `at character 8: expected the name of a field, not ">"`,
	`a > gap.a`:               `at character 5: no such step`,
	`a ? b : c`:               `at character 3: expected an operator, not "?"; write if(condition, a, b)`,
	`a ** 2 > 1`:              `at character 3: expected an operator, not "**"; write pow(x, y)`,
	`a <> 1`:                  `at character 3: expected an operator, not "<>"; write !=`,
	`a in [1]`:                `at character 6: expected a list such as (1, 2), not "["`,
	`min(a) > 1`:              `at character 1: write this as min(a, b, ...)`,
	`abs(a, b) > 1`:           `at character 1: write this as abs(x)`,
	`if(a, b, c, d)`:          `at character 1: write this as if(condition, a, otherwise)`,
	`if(a + 1, b, c)`:         `at character 4: expected a condition, not a number`,
	`round('a') > 1`:          `at character 7: expected a number, not text`,
	`max(a b)`:                `at character 7: expected an operator, a comma or ), not "b"`,
	`upper(a)`:                `at character 1: expected a condition, not text`,
	`time() > a`:              `at character 8: time() cannot be compared; compare a field of the record`,
	`coalesce(a, time()) > a`: `at character 21: time() cannot be compared; compare a field of the record`,
	`key(a) == b`:             `at character 1: write this as key()`,
	`log(a) > 1`: `at character 1: "log" is not a function; those are if, coalesce, key, time, abs, round, floor, ` +
		`ceil, min, max, pow, sqrt, exp, ln, log10, sin, cos, bit, number, text, lower, upper, trim, length, ` +
		`contains, starts_with, ends_with, concat, replace, substring, split_part`,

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
