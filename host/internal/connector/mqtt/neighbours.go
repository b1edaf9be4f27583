package mqtt

import (
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// A neighbour is an mqtt input or output, as the others on its broker see it.
type neighbour struct {
	kind    connector.Kind
	name    string
	options pipeline.Table
	from    []pipeline.Port
}

// checkNeighbours compares a node with the pipeline's others that have the same urls and user.
func checkNeighbours(p *pipeline.Pipeline, env connector.Env) error {
	var all []neighbour
	for _, in := range p.Inputs {
		if in.Component.Name == componentName {
			all = append(all, neighbour{connector.KindInput, in.Name, in.Component.Options, nil})
		}
	}
	for _, out := range p.Outputs {
		if out.Component.Name == componentName {
			all = append(all, neighbour{connector.KindOutput, out.Name, out.Component.Options, out.From})
		}
	}
	i := slices.IndexFunc(all, func(n neighbour) bool { return n.name == env.Node })
	if i < 0 {
		return nil
	}
	node := all[i]
	id, _ := node.options["client_id"].(string)
	topic, _ := node.options["topic"].(string)
	// Looking back only, so that a pair is reported once. The inputs come first.
	for _, other := range all[:i] {
		if !node.same(other, "urls") || !node.same(other, "user") {
			continue
		}
		// Each would disconnect the other, and an output would clear an input's queue.
		if id != "" && other.options["client_id"] == id {
			return &connector.OptionError{Option: "client_id", Err: fmt.Errorf("%s %s has %q too, "+
				"and a broker lets only one client have it; change one, or remove both", other.kind, other.name, id)}
		}
		// An echo is seldom meant, but may be.
		if _, err := metaFor(connector.Texts(other.options["topics"]), topic); err == nil && feeds(p, other, node) {
			env.Log.Warn("its input subscribes to the topic that it publishes to, "+
				"so records may go round for ever; narrow that input's topics", "input", other.name, "topic", topic)
		}
	}
	return nil
}

func (n neighbour) same(other neighbour, option string) bool {
	return slices.Equal(connector.Texts(n.options[option]), connector.Texts(other.options[option]))
}

// feeds reports whether an input's records can reach an output.
func feeds(p *pipeline.Pipeline, input, output neighbour) bool {
	return slices.ContainsFunc(output.from, func(port pipeline.Port) bool {
		return slices.ContainsFunc(p.Upstream(port.Node), func(in *pipeline.Input) bool {
			return in.Name == input.name
		})
	})
}
