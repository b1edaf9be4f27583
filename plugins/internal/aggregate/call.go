package aggregate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A function is what an aggregate works out. The numbers are stored, in four bits.
type function uint8

const (
	count function = iota
	sum
	least
	most
	mean
	stddev
	first
	last
	distinct
	collect
	// span is the range of the records' event times. Users can't ask for it.
	span
	// unknown stands for an aggregate that was added after some of the records had come.
	unknown
	// integral also serves time_mean.
	integral
	timeIn
	delta
	quantile
)

// holds reports whether the function follows a field's readings through time. See [Held].
func (f function) holds() bool { return f == integral || f == timeIn || f == delta }

var (
	names = []string{
		"count", "sum", "min", "max", "mean", "stddev", "first", "last", "distinct", "collect",
		"time_mean", "integral", "time_in", "delta", "quantile",
	}
	functions = []function{
		count, sum, least, most, mean, stddev, first, last, distinct, collect,
		integral, integral, timeIn, delta, quantile,
	}
)

type aggregate struct {
	// name is that of the result, and called that of the function as the user wrote it.
	name, called string
	function     function
	fieldName    string // empty where the record itself counts
	field        actor.Field
	// argument is quantile's share, or delta's modulus if it has one.
	argument actor.Value
}

func (a *aggregate) call() string {
	if a.argument.Present() {
		return a.called + "(" + a.fieldName + ", " + a.argument.String() + ")"
	}
	return a.called + "(" + a.fieldName + ")"
}

// stateName says what an aggregate stores, so that it keeps its state if only the result is renamed or read otherwise.
func (a *aggregate) stateName() string {
	switch a.function {
	case integral:
		return "integral(" + a.fieldName + ")"
	case quantile:
		return "quantile(" + a.fieldName + ")"
	}
	return a.call()
}

func parse(s *actor.Setup, p *actor.Param) aggregate {
	text := strings.TrimSpace(p.String())
	called, rest, _ := strings.Cut(text, "(")
	inside, closed := strings.CutSuffix(rest, ")")
	called = strings.TrimSpace(called)
	i := slices.Index(names, called)
	a := aggregate{name: p.Name(), called: called, function: functions[max(i, 0)], fieldName: strings.TrimSpace(inside)}
	var argument string
	var hasArgument bool
	if a.function >= integral {
		a.fieldName, argument, hasArgument = cutArgument(a.fieldName)
		a.argument, _ = actor.StringValue(argument).Number()
	}
	switch x, isNumber := a.argument.Float(); {
	case !closed:
		p.Refuse(`must be a call such as "mean(temp)" or "count()", not ` + strconv.Quote(text))
	case i < 0:
		p.Refuse("calls " + strconv.Quote(called) + ", which is not an aggregate; use one of " +
			strings.Join(names, ", "))
	case a.function == quantile && (a.fieldName == "" || !isNumber || x < 0 || x > 1):
		p.Refuse(`needs a field and a share from 0 to 1, as in "quantile(temp, 0.95)"`)
	case a.fieldName == "" && a.function != count:
		p.Refuse(`needs a field, as in "` + called + `(temp)"`)
	case a.fieldName == "*":
		p.Refuse(`needs the name of a field in place of *; "count()" counts records`)
	case hasArgument && a.function == delta && (x <= 0 || x > 1<<64):
		p.Refuse(`needs as its modulus the number at which the counter wraps to 0, as in "delta(parts, 65536)", not ` +
			strconv.Quote(argument))
	case hasArgument && a.function != delta && a.function != quantile:
		p.Refuse("gives " + called + " more than a field; put a name that has a comma in backticks")
	}
	a.field = s.Field(a.fieldName)
	return a
}

// cutArgument splits "field, argument". The field may be in backticks.
func cutArgument(text string) (field, argument string, found bool) {
	field, argument, found = strings.Cut(text, ",")
	if quoted, ok := strings.CutPrefix(text, "`"); ok {
		if name, rest, ok := strings.Cut(quoted, "`"); ok {
			if argument, found = strings.CutPrefix(strings.TrimSpace(rest), ","); found || argument == "" {
				return name, strings.TrimSpace(argument), found
			}
		}
	}
	return strings.TrimSpace(field), strings.TrimSpace(argument), found
}
