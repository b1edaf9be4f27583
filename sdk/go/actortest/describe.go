package actortest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A description is an actor's reply to its set-up.
type description struct {
	Fields, Values, Collections, Ports, Counters []string
	Identifiers                                  []int
	Tables                                       []struct{ Param string }
	Payload, Metadata, Merges                    bool

	StateVersion uint32   `json:"state_version"`
	UpgradesFrom []uint32 `json:"upgrades_from"`
	Params       []struct{ Name string }
	Problems     []struct{ Param, Message string }
}

func describe(runner *actor.Runner, setup []byte) (d description, err error) {
	reply, err := runner.Configure(setup)
	if err != nil {
		return d, err
	}
	r := reader(reply)
	text, err := r.appendJSON(nil)
	if err != nil {
		return d, err
	}
	err = json.Unmarshal(text, &d)
	return d, err
}

// problems returns the actor's objections, and those that a host adds.
func (d *description) problems(params Params) (problems []string) {
	for _, p := range d.Problems {
		problems = append(problems, strings.TrimPrefix(p.Param+": "+p.Message, ": "))
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(d.Params, struct{ Name string }{name}) {
			problems = append(problems, name+": unknown param")
		}
	}
	for _, port := range d.Ports {
		if port == "errors" || strings.Contains(port, ".") {
			problems = append(problems, fmt.Sprintf("a port cannot be named %q", port))
		}
	}
	return problems
}

func appendParam(dst []byte, param any) (_ []byte, err error) {
	if d, ok := param.(time.Duration); ok {
		param = d.String()
	}
	switch v := reflect.ValueOf(param); {
	case v.Kind() == reflect.String:
		return scalar{kind: actor.KindString, text: v.String()}.append(dst), nil
	case v.Kind() == reflect.Bool:
		return boolScalar(v.Bool()).append(dst), nil
	case v.CanInt():
		return intScalar(v.Int()).append(dst), nil
	case v.CanFloat():
		return floatScalar(v.Float()).append(dst), nil
	case v.Kind() == reflect.Slice:
		dst = append(dst, byte(actor.KindList))
		for i := 0; i < v.Len() && err == nil; i++ {
			dst, err = appendParam(dst, v.Index(i).Interface())
		}
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, byte(actor.KindTable))
		for i := 0; i < len(names) && err == nil; i++ {
			dst = scalar{kind: actor.KindString, text: names[i].String()}.append(dst)
			dst, err = appendParam(dst, v.MapIndex(names[i]).Interface())
		}
	default:
		return nil, fmt.Errorf("a param cannot be a %T", param)
	}
	return append(dst, byte(kindEnd)), err
}
