package benthos

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

// A catalog knows the components. It describes only those that are asked for, to keep start-up quick.
type catalog struct {
	own *connector.Registry
	// env holds every component, and is used only to describe and lint them.
	env   *service.Environment
	views map[Kind]func() map[string]*service.ConfigView
}

func newCatalog(own *connector.Registry) *catalog {
	env := service.NewEnvironment()
	register(own, env, nil)
	views := func(walk func(func(string, *service.ConfigView))) func() map[string]*service.ConfigView {
		return sync.OnceValue(func() map[string]*service.ConfigView {
			byName := map[string]*service.ConfigView{}
			walk(func(name string, view *service.ConfigView) { byName[name] = view })
			return byName
		})
	}
	return &catalog{own: own, env: env, views: map[Kind]func() map[string]*service.ConfigView{
		KindInput: views(env.WalkInputs), KindOutput: views(env.WalkOutputs),
		KindProcessor: views(env.WalkProcessors), KindScanner: views(env.WalkScanners),
	}}
}

// names lists the components of a kind that work in Brume.
func (c *catalog) names(kind Kind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.views[kind]())), func(name string) bool {
		return unsupported(kind, name) != ""
	})
}

func (c *catalog) find(kind Kind, name string) (Component, bool) {
	view, ok := c.views[kind]()[name]
	if !ok {
		return Component{}, false
	}
	component := Component{Name: name}
	// Only a default or an example that JSON cannot hold makes this fail. The
	// component then has no description, and Benthos alone checks its options.
	if text, err := view.FormatJSON(); err == nil && json.Unmarshal(text, &component) != nil {
		component = Component{Name: name}
	}
	component.Capabilities = c.own.Capabilities(kind, name)
	switch kind {
	case KindInput:
		_, component.Own = c.own.Inputs[name]
		component.TopLevel = component.Capabilities.HasPosition
	case KindOutput:
		_, component.Own = c.own.Outputs[name]
		if name == "http_server" {
			component.Config.Fields = append(component.Config.Fields, anonymous)
		}
	}
	return component, true
}
