package operators

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// A formula is an expression with its meaning in Go, where NaN stands for a missing value.
type formula[T float64 | bool] struct {
	text string
	of   func(fields map[string]float64) T
}

func randomNumber(rng *rand.Rand, depth int) formula[float64] {
	if depth == 0 {
		if n := rng.IntN(10); n < 3 {
			return formula[float64]{strconv.Itoa(n), func(map[string]float64) float64 { return float64(n) }}
		}
		name := pick(rng, "x", "y", "z")
		return formula[float64]{name, func(fields map[string]float64) float64 { return fields[name] }}
	}
	a, b := randomNumber(rng, depth-1), randomNumber(rng, rng.IntN(depth))
	if rng.IntN(8) == 0 {
		c := randomCondition(rng, depth-1)
		text := fmt.Sprintf("if(%s, %s, %s)", c.text, a.text, b.text)
		return formula[float64]{text, func(fields map[string]float64) float64 {
			if c.of(fields) {
				return a.of(fields)
			}
			return b.of(fields)
		}}
	}
	type operation struct {
		format string
		apply  func(x, y float64) float64
	}
	o := pick(rng, []operation{
		{"(%s + %s)", func(x, y float64) float64 { return x + y }},
		{"(%s - %s)", func(x, y float64) float64 { return x - y }},
		{"(%s * %s)", func(x, y float64) float64 { return x * y }},
		{"(%s %% %s)", func(x, y float64) float64 { return x - y*math.Floor(x/y) }},
		{"floor(%s / %s)", func(x, y float64) float64 { return math.Floor(x / y) }},
		{"round(%s / %s)", func(x, y float64) float64 { return math.Round(x / y) }},
		{"min(%s, %s)", func(x, y float64) float64 { return min(x, y) }},
		{"max(%s, abs(%s))", func(x, y float64) float64 { return max(x, math.Abs(y)) }},
		{"coalesce(%s, %s)", func(x, y float64) float64 {
			if math.IsNaN(x) {
				return y
			}
			return x
		}},
	}...)
	return formula[float64]{fmt.Sprintf(o.format, a.text, b.text), func(fields map[string]float64) float64 {
		if n := o.apply(a.of(fields), b.of(fields)); !math.IsInf(n, 0) {
			return n + 0 // -0 is 0
		}
		return math.NaN()
	}}
}

func randomCondition(rng *rand.Rand, depth int) formula[bool] {
	type fields = map[string]float64
	a, b := randomNumber(rng, depth), randomNumber(rng, 0)
	if depth > 0 && rng.IntN(2) == 0 {
		p, q := randomCondition(rng, depth-1), randomCondition(rng, depth-1)
		return pick(rng,
			formula[bool]{p.text + " || " + q.text, func(f fields) bool { return p.of(f) || q.of(f) }},
			formula[bool]{"(" + p.text + ") && !(" + q.text + ")", func(f fields) bool { return p.of(f) && !q.of(f) }})
	}
	return pick(rng,
		formula[bool]{a.text + " < " + b.text, func(f fields) bool { return a.of(f) < b.of(f) }},
		formula[bool]{a.text + " >= " + b.text, func(f fields) bool { return a.of(f) >= b.of(f) }},
		formula[bool]{a.text + " != " + b.text, func(f fields) bool { return a.of(f) < b.of(f) || a.of(f) > b.of(f) }},
		formula[bool]{a.text + " != null", func(f fields) bool { return !math.IsNaN(a.of(f)) }},
		formula[bool]{a.text + " in (1, " + b.text + ")", func(f fields) bool {
			return a.of(f) == 1 || a.of(f) == b.of(f)
		}})
}

const selectPipeline = `
[input.in]
[actor.chosen]
from = ["in"]
use = "select"
params.where = %q
%s
[output.out]
from = ["chosen"]
`

// selectTrial returns a trial and what it must emit.
func selectTrial(rng *rand.Rand) (tr trial, want outputs) {
	where, value, param := randomCondition(rng, 2), randomNumber(rng, 3), pick(rng, "", "fields", "add")
	results := ""
	if param != "" {
		results = fmt.Sprintf(`params.%s = { of = "key()", r = "%s + 0" }`, param, value.text)
	}
	tr.text, want = fmt.Sprintf(selectPipeline, where.text, results), outputs{}
	for i := range int64(100) {
		key, fields, members := pick(rng, "a", "b", "c", "d"), map[string]float64{}, []string{}
		for _, name := range []string{"x", "y", "z"} {
			n := float64(rng.IntN(21)-10) / pick(rng, 1.0, 4)
			written := pick(rng, fmt.Sprint(n), fmt.Sprint(n), fmt.Sprintf("%.2f", n), fmt.Sprintf(`"%+g"`, n))
			if rng.IntN(10) == 0 {
				n, written = math.NaN(), pick(rng, "null", `"NaN"`, "")
			}
			if fields[name] = n; written != "" {
				members = append(members, fmt.Sprintf("%q:%s", name, written))
			}
		}
		m := sample(key, i, members...)
		if tr.messages = append(tr.messages, m); !where.of(fields) {
			continue
		}
		payload, r := string(m.Payload), "null"
		if n := value.of(fields); !math.IsNaN(n) {
			r = strconv.FormatFloat(n, 'f', -1, 64)
		}
		switch added := fmt.Sprintf(`"of":%q,"r":%s`, key, r); param {
		case "fields":
			payload = "{" + added + "}"
		case "add":
			payload = string(sample(key, i, append(members, added)...).Payload)
		}
		want["out"] = append(want["out"], emitted{key, i, payload, ""})
	}
	return tr, want
}

func TestSelectAgreesWithGo(t *testing.T) {
	eachSeed(t, 150, func(t *testing.T, rng *rand.Rand) {
		tr, want := selectTrial(rng)
		want.mustEqual(t, tr, tr.run(t, rng))
	})
}
