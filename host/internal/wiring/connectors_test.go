package wiring

import (
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/internal/must"
)

func TestAnInputIsJudgedByWhatItHolds(t *testing.T) {
	type facts struct {
		finite, stdin, anyOrder bool
		maxDelay                time.Duration
	}
	connectors := Connectors()
	for component, want := range map[string]facts{
		`mqtt = {}`:             {},
		`unknown = {}`:          {},
		`kafka = {}`:            {maxDelay: 5 * time.Second},
		`stdin = {}`:            {finite: true, stdin: true},
		`simulator.count = 0`:   {},
		`generate.count = 3`:    {finite: true},
		"time = 't'\nfile = {}": {finite: true, anyOrder: true},

		`broker.inputs = [{ stdin = {} }, { mqtt = {} }]`:                      {stdin: true},
		"time = 't'\nsequence.inputs = [{ csv = {} }, { csv = {} }]":           {finite: true, anyOrder: true},
		"time = 't'\nread_until = { input.csv = {}, restart_input = true }":    {maxDelay: 5 * time.Second},
		"time = 't'\nbatched.child.broker.inputs = [{ csv = {} }, { x = {} }]": {maxDelay: 5 * time.Second},
	} {
		text := "output.o = { from = 'i', fallback = [] }\n[input.i]\n" + component
		p, problems := connectors.Parser(nil).Parse("p.toml", []byte(text))
		must.OK(t, problems.Err())
		in := p.Inputs[0]
		got := facts{connectors.Finite(in.Component), connectors.ReadsStdin(in.Component), in.AnyOrder, in.MaxDelay}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", component, got, want)
		}
	}
}

// A misspelt name would leave a path unchecked in a pipeline from another host.
func TestRolesNameOptionsThatExist(t *testing.T) {
	connectors := Connectors()
	for _, kind := range connector.Kinds() {
		for _, c := range benthos.Describe(connectors, kind) {
			options := pipeline.Table{}
			for _, field := range c.Config.Fields {
				options[field.Name] = true
			}
			for option := range c.Capabilities.Roles {
				if options[option] == nil {
					t.Errorf("the %s %s has no option %s", kind, c.Name, option)
				}
			}
		}
	}
}
