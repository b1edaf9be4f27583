package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
)

type schema struct {
	Ref                         string `json:"$ref"`
	Type                        string
	Required                    []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
}

type description struct {
	Paths map[string]map[string]struct {
		Security   *[]struct{}
		Parameters []struct{ Name, In string }
	}
	Components struct{ Schemas map[string]*schema }
}

func readDescription(t *testing.T) (d description) {
	must.OK(t, json.Unmarshal(openAPI, &d))
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllSubmatch(openAPI, -1) {
		if d.Components.Schemas[string(ref[1])] == nil {
			t.Errorf("%s is not defined", ref[0])
		}
	}
	return d
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	described, served := map[string]bool{}, map[string]bool{}
	for path, methods := range readDescription(t).Paths {
		for method, operation := range methods {
			described[strings.ToUpper(method)+" "+path] = operation.Security == nil
			rest := path
			for _, p := range operation.Parameters {
				if p.In == "path" {
					rest = strings.Replace(rest, "{"+p.Name+"}", "", 1)
				}
			}
			if strings.Contains(rest, "{") {
				t.Errorf("%s lacks a parameter", path)
			}
		}
	}
	for _, rt := range new(Server).routes() {
		served[rt.method+" "+strings.Replace(rt.path, "...", "", 1)] = rt.needsToken()
	}
	if !maps.Equal(described, served) {
		t.Errorf("described, and whether guarded:\n%v\nserved:\n%v", described, served)
	}
}

func TestOpenAPIHasExactlyTheFields(t *testing.T) {
	schemas := readDescription(t).Components.Schemas
	unseen := maps.Clone(schemas)
	var compare func(where string, s *schema, of reflect.Type)
	compareStruct := func(of reflect.Type) {
		s := schemas[of.Name()]
		if s == nil {
			t.Fatalf("%s is not described", of.Name())
		}
		delete(unseen, of.Name())
		fields := 0
		for field := range of.Fields() {
			if name, _, optional := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
				if fields++; slices.Contains(s.Required, name) == optional {
					t.Errorf("%s.%s is wrongly required, or not", of.Name(), name)
				}
				compare(of.Name()+"."+name, s.Properties[name], field.Type)
			}
		}
		if fields != len(s.Properties) {
			t.Errorf("%s has %d fields, and %d are described", of.Name(), fields, len(s.Properties))
		}
	}
	types := map[reflect.Kind]string{
		reflect.String: "string", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
		reflect.Bool: "boolean", reflect.Slice: "array", reflect.Map: "object",
	}
	compare = func(where string, s *schema, of reflect.Type) {
		switch kind := of.Kind(); {
		case s == nil:
			t.Errorf("%s is not described", where)
		case of == reflect.TypeFor[json.RawMessage]():
		case of == reflect.TypeFor[time.Time]():
			compare(where, s, reflect.TypeFor[string]())
		case kind == reflect.Pointer:
			compare(where, s, of.Elem())
		case s.Type != types[kind] || kind == reflect.Struct && s.Ref != "#/components/schemas/"+of.Name():
			t.Errorf("%s is %s, not %+v", where, of, s)
		case kind == reflect.Struct:
			compareStruct(of)
		case kind == reflect.Slice:
			compare(where, s.Items, of.Elem())
		case kind == reflect.Map:
			compare(where, s.AdditionalProperties, of.Elem())
		}
	}
	for _, body := range []any{
		client.Pipeline{}, client.Failure{}, client.Sample{}, client.Swap{}, client.Rescale{}, client.Error{},
		client.OperatorNames{}, client.OperatorLatency{}, client.OperatorParallelism{}, client.Mesh{}, client.Member{},
		client.Invitation{}, client.Move{}, client.Moved{}, client.Keys{},
		client.DeadLetters{}, client.LetterFilter{}, client.Replayed{}, client.Discarded{}, client.Reload{},
	} {
		compareStruct(reflect.TypeOf(body))
	}
	if got := slices.Sorted(maps.Keys(unseen)); !slices.Equal(got, []string{"KeyState"}) {
		t.Errorf("these have no type: %v", got)
	}
}
