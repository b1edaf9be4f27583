package kafkastate

import (
	"maps"
	"regexp"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
)

// Kafka allows the same characters in a group instance ID as in a topic's name.
var hostName = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,200}$`)

// check refuses what has no meaning for several tasks.
func check(parts Parts) (problems pipeline.Problems) {
	spec := parts.Spec
	refuse := func(path []string, why string) {
		problems = append(problems, spec.Problem(path, `with store = "kafka", %s`, why))
	}
	if !hostName.MatchString(spec.State.Host) {
		refuse([]string{"state", "host"}, "a host's name has up to 200 letters, digits, dots, hyphens and underscores")
	}
	if spec.State.Final {
		refuse([]string{"state", "final"}, "the inputs never end; remove final")
	}
	first, _ := parts.Inputs[0].(*kafka.Source)
	for i, in := range spec.Inputs {
		switch source, isKafka := parts.Inputs[i].(*kafka.Source); {
		case !isKafka:
			refuse(in.Path(), "hosts share an input by its partitions, so it must be kafka; "+
				"let another pipeline copy this one to a topic")
		case first != nil && !first.SameSeeds(&source.Cluster):
			refuse(in.Path("kafka", "seed_brokers"), "all inputs are in the cluster that holds the state; "+
				"give this the seed_brokers of input "+spec.Inputs[0].Name)
		case in.Dedupe != "" && !byKafkaKey(in):
			refuse(in.Path("dedupe"),
				`a repeat could come in another partition; key the topic, and set key = "@kafka_key"`)
		case in.PerKey() && !byKafkaKey(in):
			refuse(in.Path("watermark"),
				`a key's records could come in several partitions; key the topic, and set key = "@kafka_key"`)
		}
	}
	for i, a := range spec.Actors {
		if len(parts.Actors[i].Description().Expect) > 0 {
			refuse(a.Path("params", "expect"), "each partition would miss the keys of the others; "+
				"remove expect, or run this actor in a pipeline with its state on disk")
		}
		if a.Auto {
			refuse(a.Path("parallelism"),
				"each partition has its own instances already; give a number, or remove parallelism")
		}
	}
	for _, out := range spec.Outputs {
		switch {
		case out.Component.IsChannel():
			refuse(out.Path(), "a channel would have a sender for each partition; use a kafka output")
		case parts.capabilities(out).Sharing == connector.Unshareable:
			refuse(out.Path(),
				"each partition has its own instance of an output, and they cannot share a port; use http_client")
		}
	}
	return problems
}

// matches refuses an actor whose topics could not have equal keys in the same task.
func (l *Topology) matches(partitions map[string]int) (problems pipeline.Problems) {
	for _, node := range slices.Sorted(maps.Keys(l.Homes)) {
		topics := l.Homes[node]
		i := slices.IndexFunc(topics, func(topic string) bool { return partitions[topic] != partitions[topics[0]] })
		if i < 0 {
			continue
		}
		path, remedy := []string{"actor", node}, `give it key = "@kafka_key", which repartitions them`
		if slices.ContainsFunc(l.spec.Inputs, func(in *pipeline.Input) bool { return in.Name == node }) {
			path, remedy = []string{"input", node}, "give each an input of its own"
		}
		problems = append(problems, l.spec.Problem(path, "it joins topic %s, which has %d partitions, with %s, "+
			"which has %d, so equal keys would not meet; give them the same number, or %s",
			topics[0], partitions[topics[0]], topics[i], partitions[topics[i]], remedy))
	}
	return problems
}
