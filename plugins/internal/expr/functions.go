package expr

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/brume-edge/brume/sdk/go/actor"
)

type function struct {
	// usage starts with its name.
	usage string
	op    op
	// takes has the shape of each argument, of which it needs the first least. With repeats, the last may repeat.
	takes   []shape
	least   int
	repeats bool
	gives   shape
	// apply is for the op call. Its arguments are all present, and numbers where it takes those.
	apply func(args []actor.Value) actor.Value
}

// wants returns the shape of argument i of n.
func (f *function) wants(i, n int) shape {
	if f.op == choose && i%2 == 0 && i < n-1 {
		return truthShape
	}
	return f.takes[min(i, len(f.takes)-1)]
}

func (f *function) name() string { return f.usage[:strings.IndexByte(f.usage, '(')] }

func (f function) orMore() function { f.repeats = true; return f }

func (f function) lastOptional() function { f.least--; return f }

func plain(usage string, apply func([]actor.Value) actor.Value, gives shape, takes ...shape) function {
	return function{usage: usage, op: call, takes: takes, least: len(takes), gives: gives, apply: apply}
}

func ofFloat(usage string, f func(float64) float64) function {
	return plain(usage, func(a []actor.Value) actor.Value { return finite(f(float(a[0]))) }, numberShape, numberShape)
}

func ofText(usage string, f func(string) string) function {
	apply := func(a []actor.Value) actor.Value { return actor.StringValue(f(a[0].String())) }
	return plain(usage, apply, textShape, textShape)
}

func textTest(usage string, f func(text, part string) bool) function {
	apply := func(a []actor.Value) actor.Value { return actor.BoolValue(f(a[0].String(), a[1].String())) }
	return plain(usage, apply, truthShape, textShape, textShape)
}

func functions() []function {
	const num, text = numberShape, textShape
	return []function{
		{usage: "if(condition, a, otherwise)", op: choose, takes: []shape{anyShape}, least: 3, repeats: true},
		{usage: "coalesce(a, b, ...)", op: coalesce, takes: []shape{anyShape}, least: 2, repeats: true},
		{usage: "key()", op: recordKey, gives: text},
		{usage: "time()", op: recordTime, gives: timeShape},

		plain("abs(x)", abs, num, num),
		plain("round(x) or round(x, digits)", round, num, num, num).lastOptional(),
		plain("floor(x)", floor, num, num),
		plain("ceil(x)", ceil, num, num),
		plain("min(a, b, ...)", least, num, num, num).orMore(),
		plain("max(a, b, ...)", greatest, num, num, num).orMore(),
		plain("pow(x, y)", func(a []actor.Value) actor.Value {
			return finite(math.Pow(float(a[0]), float(a[1])))
		}, num, num, num),
		ofFloat("sqrt(x)", math.Sqrt),
		ofFloat("exp(x)", math.Exp),
		ofFloat("ln(x)", math.Log),
		ofFloat("log10(x)", log10),
		ofFloat("sin(radians)", math.Sin),
		ofFloat("cos(radians)", math.Cos),
		plain("bit(word, n)", bit, truthShape, num, num),
		plain("number(x)", func(a []actor.Value) actor.Value { return number(a[0]) }, num, text),

		ofText("text(x)", func(s string) string { return s }),
		ofText("lower(text)", strings.ToLower),
		ofText("upper(text)", strings.ToUpper),
		ofText("trim(text)", strings.TrimSpace),
		plain("length(text)", func(a []actor.Value) actor.Value {
			return actor.IntValue(int64(utf8.RuneCountInString(a[0].String())))
		}, num, text),
		textTest("contains(text, part)", strings.Contains),
		textTest("starts_with(text, part)", strings.HasPrefix),
		textTest("ends_with(text, part)", strings.HasSuffix),
		plain("concat(a, b, ...)", concat, text, text, text).orMore(),
		plain("replace(text, old, new)", replace, text, text, text, text),
		plain("substring(text, start) or substring(text, start, length)", substring, text, text, num, num).
			lastOptional(),
		plain("split_part(text, separator, n)", splitPart, text, text, text, num),
	}
}

func findFunction(name token) (*function, error) {
	var names []string
	for _, f := range functions() {
		if f.name() == name.text {
			return &f, nil
		}
		names = append(names, f.name())
	}
	return nil, name.fail(strconv.Quote(name.text) + " is not a function; those are " + strings.Join(names, ", "))
}

// log10 is exact at the powers of ten, where math.Log10 may fall just short.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}
