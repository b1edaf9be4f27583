package benthos

import (
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
)

// A neighbour is an mqtt input or output, as the others on its broker see it.
type neighbour struct {
	path    []string
	options pipeline.Table
}

// neighbours lists the mqtt nodes with the same urls and user as a component, inputs first.
func (l *Layer) neighbours(of pipeline.Component) (all []neighbour) {
	add := func(path []string, c pipeline.Component) {
		same := func(option string) bool { return slices.Equal(texts(c.Options[option]), texts(of.Options[option])) }
		if c.Name == "mqtt" && of.Name == "mqtt" && same("urls") && same("user") {
			all = append(all, neighbour{path, c.Options})
		}
	}
	for _, in := range l.pipeline.Inputs {
		add(in.Path(), in.Component)
	}
	for _, out := range l.pipeline.Outputs {
		add(out.Path(), out.Component)
	}
	return all
}

func texts(value any) (list []string) {
	for _, item := range pipeline.AsList(value) {
		list = append(list, fmt.Sprint(item))
	}
	return list
}

// checkClientID refuses the id of an earlier node. Each would disconnect the other, and an output would clear an
// input's queue.
func (c *checker) checkClientID(path []string, component pipeline.Component) {
	id, _ := component.Options["client_id"].(string)
	for _, other := range c.neighbours(component) {
		if slices.Equal(other.path, path) || id == "" {
			return
		}
		if other.options["client_id"] == id {
			c.fail(pipeline.Below(path, "mqtt", "client_id"), "%s %s has %q too, and a broker lets only one client "+
				"have it; change one, or remove both", other.path[0], other.path[1], id)
			return
		}
	}
}

// warnOfEcho names an input that would read what an output publishes. That is seldom meant, but may be.
func (c *checker) warnOfEcho(out *pipeline.Output) {
	topic, _ := out.Component.Options["topic"].(string)
	for _, other := range c.neighbours(out.Component) {
		if _, err := mqtt.Meta(texts(other.options["topics"]), topic); err == nil && other.options["topics"] != nil &&
			c.feeds(other.path[1], out.From) {
			c.env.Log.Warn("its input subscribes to the topic that it publishes to, "+
				"so records may go round for ever; narrow that input's topics",
				"input", other.path[1], "topic", topic)
		}
	}
}

// feeds reports whether an input's records can reach the ports.
func (l *Layer) feeds(input string, ports []pipeline.Port) bool {
	reached := map[string]bool{input: true}
	isReached := func(p pipeline.Port) bool { return reached[p.Node] }
	for _, a := range l.pipeline.Actors {
		reached[a.Name] = slices.ContainsFunc(a.From, isReached)
	}
	return slices.ContainsFunc(ports, isReached)
}
