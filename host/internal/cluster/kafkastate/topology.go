// Package kafkastate runs a pipeline whose state is in Kafka, on as many hosts as start it.
//
// The pipeline runs once for each partition number, as a task with an engine, a store and
// transactions of its own. A consumer group says which host runs which task, and Kafka's
// fencing makes that safe. docs/scaling.md has the rest.
package kafkastate

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A Topology says in which task each node finds a key's state, and where records must be repartitioned to get there.
type Topology struct {
	// Topics are those of all the inputs.
	Topics []string
	// Homes has the nodes with keyed state. A key's state is in the task that reads the key from the listed topics, or
	// with none listed, in the one that kafka.Murmur2 chooses.
	Homes map[string][]string
	// Links are in the order of the graph.
	Links []Repartition

	spec *pipeline.Pipeline
}

// A Repartition takes a node's records to an actor by way of a repartition topic.
type Repartition struct {
	From  string
	Actor *pipeline.Actor
	// timed says that something after it waits for watermarks.
	timed bool
}

// Name is also that of the input which stands in for From. No node of a file has a dot in its name.
func (l Repartition) Name() string { return l.From + "." + l.Actor.Name }

// Sender is the name of the output that writes to the topic.
func (l Repartition) Sender() string { return l.Name() + ".out" }

// A place says how a port's records are spread over the tasks: as they came from topics, by Murmur2, or, with neither
// set, regardless of their keys.
type place struct {
	topics []string
	hashed bool
}

func (p place) known() bool { return p.hashed || p.topics != nil }

// Parts are a loaded pipeline's nodes. The lists follow those of Spec.
type Parts struct {
	Spec   *pipeline.Pipeline
	Inputs []stream.Input
	Actors []abi.Actor
	// KeepsKeys says of each actor that it is known never to give a record another key.
	KeepsKeys  []bool
	Connectors *connector.Registry
}

func (p Parts) capabilities(out *pipeline.Output) connector.Capabilities {
	return p.Connectors.Capabilities(connector.KindOutput, out.Component.Name)
}

// NewTopology works out a pipeline's Topology, or why its state cannot be in Kafka.
func NewTopology(parts Parts) (*Topology, pipeline.Problems) {
	spec := parts.Spec
	if problems := check(parts); problems != nil {
		return nil, problems
	}
	l := &Topology{spec: spec, Homes: map[string][]string{}}
	places, perKey := map[string]place{}, map[string]bool{}
	for i, in := range spec.Inputs {
		topics := kafka.Topics(parts.Inputs[i])
		if l.Topics, perKey[in.Name] = union(l.Topics, topics), in.PerKey(); byKafkaKey(in) {
			if places[in.Name] = (place{topics: topics}); in.Dedupe != "" || in.PerKey() {
				l.Homes[in.Name] = topics
			}
		}
	}
	var problems pipeline.Problems
	timed := timedActors(parts)
	for i, a := range spec.Actors {
		here := meeting(a, places)
		if a.Mapping == "" && a.Processors == nil || a.OrderByTime {
			for _, from := range a.From {
				link := Repartition{from.Node, a, timed[a.Name]}
				if here.known() || len(a.Key) == 0 && placeOf(from, places).hashed || slices.Contains(l.Links, link) {
					continue
				}
				if l.Links = append(l.Links, link); link.timed && perKey[from.Node] {
					problems = append(problems, spec.Problem(a.Path("from"), `with store = "kafka" the records of %s `+
						`are repartitioned on their way here, which watermark = "per_key" cannot follow; `+
						`remove that from the input`, from.Node))
				}
			}
			here.hashed = here.topics == nil
			l.Homes[a.Name] = here.topics
		}
		if parts.KeepsKeys[i] {
			places[a.Name] = here
		}
		perKey[a.Name] = slices.ContainsFunc(a.From, func(from pipeline.Port) bool { return perKey[from.Node] })
	}
	return l, problems
}

func byKafkaKey(in *pipeline.Input) bool { return slices.Equal(in.Key, []string{"@kafka_key"}) }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func placeOf(port pipeline.Port, places map[string]place) place {
	if port.Name == pipeline.ErrorsPort { // Its records may never have got their keys.
		return place{}
	}
	return places[port.Node]
}

// meeting returns how an actor's records would be spread if none were repartitioned.
func meeting(a *pipeline.Actor, places map[string]place) (all place) {
	for i, from := range a.From {
		p := placeOf(from, places)
		if len(a.Key) > 0 || !p.known() || i > 0 && p.hashed != all.hashed {
			return place{}
		}
		if all.hashed = p.hashed; !p.hashed {
			all.topics = union(all.topics, p.topics)
		}
	}
	return all
}

// timedActors names those that wait for watermarks, or that feed one which does.
func timedActors(parts Parts) map[string]bool {
	timed := map[string]bool{}
	for i, a := range slices.Backward(parts.Spec.Actors) {
		if timed[a.Name] || a.OrderByTime || a.StateTTL > 0 || parts.Actors[i].Description().EventTimers {
			timed[a.Name] = true
			for _, from := range a.From {
				timed[from.Node] = true
			}
		}
	}
	return timed
}

const (
	// minCache is the least of the option cache that a task gets, and the same goes for max_dead_letters.
	minCache = 1 << 20
	// linkLead is the max_lead of a link.
	linkLead = 100_000
)

// graph returns the pipeline that each of so many tasks runs: the file's, with an output and an input after its own for
// each link.
func (l *Topology) graph(tasks int) *pipeline.Pipeline {
	g := *l.spec
	g.Inputs, g.Actors, g.Outputs = slices.Clone(g.Inputs), slices.Clone(g.Actors), slices.Clone(g.Outputs)
	for _, bound := range []*int64{&g.State.Cache, &g.State.MaxDeadLetters} {
		*bound = max(*bound/int64(tasks), min(*bound, minCache))
	}
	channel := pipeline.Component{Name: "channel"}
	for _, link := range l.Links {
		out := &pipeline.Output{Name: link.Sender(), Component: channel, Scatters: true, MaxBacklog: 1 << 40}
		if link.timed { // Each task tells every other, so the more there are, the more seldom.
			out.WatermarkEvery = max(100*time.Millisecond, time.Duration(tasks)*10*time.Millisecond)
		}
		for _, from := range link.Actor.From {
			if from.Node == link.From {
				out.From = append(out.From, from)
			}
		}
		in := &pipeline.Input{
			Name: link.Name(), Component: channel, MaxLead: linkLead, Watermark: pipeline.InputWatermark,
		}
		for _, source := range l.spec.Upstream(link.From) {
			in.MaxDelay, in.KeyIdleAfter = max(in.MaxDelay, source.MaxDelay), max(in.KeyIdleAfter, source.KeyIdleAfter)
			if source.Watermark == pipeline.AutoWatermark {
				in.Watermark = pipeline.AutoWatermark
			}
		}
		g.Inputs, g.Outputs = append(g.Inputs, in), append(g.Outputs, out)

		i := slices.Index(l.spec.Actors, link.Actor)
		if g.Actors[i] == link.Actor {
			g.Actors[i] = new(*link.Actor)
			g.Actors[i].Via = map[string]string{}
		}
		g.Actors[i].Via[link.From] = link.Name()
	}
	return &g
}
