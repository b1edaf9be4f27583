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
	connectors *connector.Registry
	// env holds every component, and is used only to describe and lint them.
	env   *service.Environment
	views map[connector.Kind]func() map[string]*service.ConfigView
}

func newCatalog(connectors *connector.Registry) *catalog {
	env := service.NewEnvironment()
	register(connectors, env, nil)
	views := func(walk func(func(string, *service.ConfigView))) func() map[string]*service.ConfigView {
		return sync.OnceValue(func() map[string]*service.ConfigView {
			byName := map[string]*service.ConfigView{}
			walk(func(name string, view *service.ConfigView) { byName[name] = view })
			return byName
		})
	}
	return &catalog{connectors: connectors, env: env, views: map[connector.Kind]func() map[string]*service.ConfigView{
		connector.KindInput: views(env.WalkInputs), connector.KindOutput: views(env.WalkOutputs),
		connector.KindProcessor: views(env.WalkProcessors), connector.KindScanner: views(env.WalkScanners),
	}}
}

// names lists the components of a kind that work in Brume.
func (c *catalog) names(kind connector.Kind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.views[kind]())), func(name string) bool {
		return c.rules(kind, name).unsupported != ""
	})
}

func (c *catalog) find(kind connector.Kind, name string) (Component, bool) {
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
	component.Capabilities, component.stockRules = c.connectors.Capabilities(kind, name), c.rules(kind, name)
	component.Own, component.TopLevel = c.isNative(kind, name), kind == connector.KindInput &&
		component.Capabilities.HasPosition
	component.Config.Fields = append(component.Config.Fields, component.extra...)
	return component, true
}

func (c *catalog) isNative(kind connector.Kind, name string) bool {
	return kind == connector.KindInput && c.connectors.Inputs[name].New != nil ||
		kind == connector.KindOutput && c.connectors.Outputs[name].New != nil
}

// rules has none for a native component that has replaced a stock one.
func (c *catalog) rules(kind connector.Kind, name string) stockRules {
	if c.isNative(kind, name) {
		return stockRules{}
	}
	return rulesOf(kind, name)
}
